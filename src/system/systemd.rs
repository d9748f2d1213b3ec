//! systemd's units, through `systemctl`.

use std::path::Path;

use anyhow::{Result, bail};

use super::process::Program;

const UNIT_TYPES: &[&str] = &[
    "service",
    "socket",
    "device",
    "mount",
    "automount",
    "swap",
    "target",
    "path",
    "timer",
    "slice",
    "scope",
];

/// Without a running systemd, units can be enabled and masked but not started.
pub fn is_running() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

pub fn systemctl<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Program {
    Program::new("systemctl")
        .env("LC_ALL", "C")
        .args(["--no-pager", "--no-ask-password"])
        .args(arguments)
}

pub fn daemon_reload() -> Result<()> {
    if is_running() {
        systemctl(["daemon-reload"]).output(crate::system::Permit::unconverted())?;
    }
    Ok(())
}

/// Whether a unit starts at boot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Startup {
    Enabled,
    Disabled,
    /// Static or generated: `enable` and `disable` do nothing to it.
    Fixed,
    NoUnitFile,
}

impl Startup {
    /// As `systemctl is-enabled` answers by its exit code.
    pub fn counts_as_enabled(self) -> bool {
        matches!(self, Self::Enabled | Self::Fixed)
    }
}

pub struct Unit {
    /// With its type: `cups.service`.
    name: String,
}

impl Unit {
    pub fn new(name: &str) -> Result<Self> {
        // systemctl would take a pattern for every unit that it matches.
        if name.is_empty() || name.contains(['/', '*', '?', '[']) {
            bail!("{name:?} is not the name of a unit");
        }
        let has_type = name
            .rsplit_once('.')
            .is_some_and(|(_, ending)| UNIT_TYPES.contains(&ending));
        Ok(Self {
            name: if has_type {
                name.to_owned()
            } else {
                format!("{name}.service")
            },
        })
    }

    fn command(&self, verb: &str, flags: &[&str]) -> Program {
        systemctl([verb]).args(flags).args(["--", &self.name])
    }

    /// Empty when systemd is not running.
    pub fn property(&self, name: &str) -> Result<String> {
        if !is_running() {
            return Ok(String::new());
        }
        let shown = self
            .command("show", &["--value", "--property", name])
            .run(crate::system::Permit::unconverted())?;
        Ok(shown.stdout.trim().to_owned())
    }

    pub fn startup(&self) -> Result<Startup> {
        let answer = self
            .command("is-enabled", &[])
            .run(crate::system::Permit::unconverted())?;
        Ok(match answer.stdout.trim() {
            "" if !answer.stderr.contains("No such file") => {
                bail!("cannot ask about {}: {}", self.name, answer.stderr.trim())
            }
            "" | "not-found" => Startup::NoUnitFile,
            "static" | "generated" | "transient" => Startup::Fixed,
            "alias" => match self.property("Id")? {
                name if name.is_empty() || name == self.name => Startup::Enabled,
                name => Self { name }.startup()?,
            },
            _ if answer.retcode == 0 => Startup::Enabled,
            _ => Startup::Disabled,
        })
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.startup()? != Startup::NoUnitFile || self.property("LoadState")? == "loaded")
    }

    pub fn is_active(&self) -> Result<bool> {
        Ok(is_running()
            && self
                .command("is-active", &["--quiet"])
                .run(crate::system::Permit::unconverted())?
                .retcode
                == 0)
    }

    pub fn is_masked(&self, runtime: bool) -> bool {
        let directory = Path::new(if runtime {
            "/run/systemd/system"
        } else {
            "/etc/systemd/system"
        });
        directory
            .join(&self.name)
            .read_link()
            .is_ok_and(|target| target == Path::new("/dev/null"))
    }

    pub fn set_masked(&self, masked: bool, runtime: bool) -> Result<()> {
        self.change(
            if masked { "mask" } else { "unmask" },
            runtime.then_some("--runtime").as_slice(),
        )
    }

    /// `start`, `stop`, `restart` and the like. systemd first rereads a unit file that has changed.
    pub fn control(&self, verb: &str, wait: bool) -> Result<()> {
        if self.property("NeedDaemonReload")? == "yes" || self.property("LoadState")? == "not-found"
        {
            daemon_reload()?;
        }
        if !is_running() {
            bail!("cannot {verb} {}: systemd is not running", self.name);
        }
        self.change(verb, (!wait).then_some("--no-block").as_slice())
    }

    pub fn set_enabled(&self, enabled: bool) -> Result<()> {
        self.change(if enabled { "enable" } else { "disable" }, &[])
    }

    fn change(&self, verb: &str, flags: &[&str]) -> Result<()> {
        let finished = self
            .command(verb, flags)
            .run(crate::system::Permit::unconverted())?;
        if finished.retcode != 0 {
            bail!("{}", finished.stderr.trim());
        }
        Ok(())
    }
}
