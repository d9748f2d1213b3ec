//! Creating a Python environment.

use std::path::Path;

use anyhow::Result;

use super::is_python;
use crate::arguments;
use crate::data::arguments::CommaList;
use crate::system::Permit;
use crate::system::process::{Finished, Program, which};

arguments! {
    pub struct VirtualenvOptions {
        venv_bin: Option<String>,
        system_site_packages: bool = false,
        clear: bool = false,
        python: Option<String>,
        prompt: Option<String>,
        user: Option<String>,
        extra_search_dir: CommaList = [],
        never_download: bool = false,
        symlinks: bool = false,
        upgrade: bool = false,
    }
    ignored ["distribute"] "distribute became setuptools in 2013";
}

impl VirtualenvOptions {
    /// With `virtualenv` where the machine has it, as Salt does, and else with Python's own `venv`.
    pub fn create(&self, permit: Permit, path: &str) -> Result<Finished> {
        let default = if which("virtualenv").is_some() {
            "virtualenv"
        } else {
            "venv"
        };
        // Each has switches for what the other does unasked.
        let venv = |python: &str| {
            Program::new(python)
                .args(["-m", "venv"])
                .args(self.upgrade.then_some("--upgrade"))
        };
        let creator = match self.venv_bin.as_deref().unwrap_or(default) {
            "venv" => venv(self.python.as_deref().unwrap_or("python3")),
            program if is_python(Path::new(program)) => venv(program),
            program => Program::new(program)
                .args(
                    self.python
                        .iter()
                        .map(|python| format!("--python={python}")),
                )
                .args(
                    self.extra_search_dir
                        .0
                        .iter()
                        .map(|directory| format!("--extra-search-dir={directory}")),
                )
                .args(self.never_download.then_some("--no-download")),
        };
        creator
            .user(self.user.as_deref())
            .cwd("/")
            .args(
                self.system_site_packages
                    .then_some("--system-site-packages"),
            )
            .args(self.symlinks.then_some("--symlinks"))
            .args(self.clear.then_some("--clear"))
            .args(
                self.prompt
                    .iter()
                    .map(|prompt| format!("--prompt={prompt}")),
            )
            .args(["--", path])
            .run(permit)
    }
}
