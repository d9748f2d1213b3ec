//! Gives states and functions the machine's package manager.

use anyhow::Result;

use super::Machine;
use crate::render::Environment;
use crate::system::packages::{ManagerOptions, Packages};

impl Machine<'_> {
    /// The manager's warnings become the call's, also when `work` fails.
    pub fn with_packages<T>(
        &self,
        options: ManagerOptions,
        work: impl FnOnce(&Packages) -> Result<T>,
    ) -> Result<T> {
        let packages = Packages::new(&*self.grains()?, self.memory(), self.permit(), options)?;
        let result = work(&packages);
        for warning in packages.take_warnings() {
            self.warn(warning);
        }
        result
    }
}
