//! `sysctl.*`: the kernel's settings, now and at boot.

use crate::engine::Function;
use crate::system::sysctl::{self, KernelSetting};
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "sysctl.get", "A setting's present value.", (name: String), |_| Ok(sysctl::get(&name)?.into())),
    function!(Changing, "sysctl.assign", "Changes a setting until the next boot.", (name: String, value: String), |_, permit| {
        KernelSetting::new(&name, &value, None)?.assign(permit)?;
        Ok(map! { name => value }.into())
    }),
    function!(Changing, "sysctl.persist", "Changes a setting, also for later boots.", (name: String, value: String, config: Option<String>), |_, permit| {
        let setting = KernelSetting::new(&name, &value, config)?;
        if setting.is_active() && setting.new_lines()?.is_none() {
            return Ok("Already set".into());
        }
        setting.persist(permit).map(|()| "Updated".into())
    }),
    function!(Host, "sysctl.default_config", "The file that settings are kept in.", (), |_| Ok(sysctl::DEFAULT_CONFIG.into())),
];
