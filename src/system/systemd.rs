//! systemd's units, through `systemctl`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::process::Program;
use super::{Permit, Purpose};
use crate::arguments;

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

pub fn daemon_reload(permit: Permit) -> Result<()> {
    if is_running() {
        systemctl(["daemon-reload"]).output(permit)?;
    }
    Ok(())
}

/// Services go by their bare names, other units with their type.
pub fn unit_files(state: Option<&str>) -> Result<BTreeSet<String>> {
    let listing = systemctl(["list-unit-files", "--full", "--no-legend"])
        .args(state.map(|state| format!("--state={state}")))
        .output(Purpose::Look)?;
    let names = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    Ok(names
        .map(|name| name.strip_suffix(".service").unwrap_or(name).to_owned())
        .collect())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Running,
    Starting,
    /// On its way down, or waiting for its `Restart=`.
    InBetween,
    Stopped,
}

arguments! {
    #[derive(Default)]
    pub struct MasksToLift {
        unmask: bool = false,
        unmask_runtime: bool = false,
    }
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
    /// The system that it belongs to, if not the running one.
    root: Option<String>,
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
            root: None,
        })
    }

    /// Such a unit can only be enabled and disabled.
    #[must_use]
    pub fn under_root(self, root: Option<String>) -> Self {
        Self { root, ..self }
    }

    fn command(&self, verb: &str, flags: &[&str]) -> Program {
        let root = self.root.iter().map(|root| format!("--root={root}"));
        systemctl([verb])
            .args(root)
            .args(flags)
            .args(["--", &self.name])
    }

    /// Empty when systemd is not running.
    pub fn property(&self, name: &str) -> Result<String> {
        if !is_running() || self.root.is_some() {
            return Ok(String::new());
        }
        let shown = self
            .command("show", &["--value", "--property", name])
            .run(Purpose::Look)?;
        Ok(shown.stdout.trim().to_owned())
    }

    pub fn startup(&self) -> Result<Startup> {
        let answer = self.command("is-enabled", &[]).run(Purpose::Look)?;
        Ok(match answer.stdout.trim() {
            "" if !answer.stderr.contains("No such file") => {
                bail!("cannot ask about {}: {}", self.name, answer.stderr.trim())
            }
            "" | "not-found" => Startup::NoUnitFile,
            "static" | "generated" | "transient" => Startup::Fixed,
            "alias" => match self.property("Id")? {
                name if name.is_empty() || name == self.name => Startup::Enabled,
                name => Self { name, root: None }.startup()?,
            },
            _ if answer.retcode == 0 => Startup::Enabled,
            _ => Startup::Disabled,
        })
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.startup()? != Startup::NoUnitFile || self.property("LoadState")? == "loaded")
    }

    pub fn activity(&self) -> Result<Activity> {
        // A template has no state of its own.
        if self.name.contains("@.") {
            return Ok(Activity::Stopped);
        }
        Ok(match self.property("ActiveState")?.as_str() {
            "active" | "reloading" | "refreshing" => Activity::Running,
            "activating" if !self.property("SubState")?.starts_with("auto-restart") => {
                Activity::Starting
            }
            "activating" | "deactivating" | "maintenance" => Activity::InBetween,
            "" if is_running() => bail!("systemd does not say whether {} is running", self.name),
            _ => Activity::Stopped,
        })
    }

    /// Not so a unit that has done its work and ended.
    pub fn has_crashed(&self) -> Result<bool> {
        let result = self.property("Result")?;
        Ok(!matches!(result.as_str(), "" | "success") && !self.is_up()?)
    }

    /// It runs, or is about to.
    pub fn is_up(&self) -> Result<bool> {
        Ok(matches!(
            self.activity()?,
            Activity::Running | Activity::Starting
        ))
    }

    pub fn is_masked(&self, runtime: bool) -> bool {
        let place = if runtime {
            "run/systemd/system"
        } else {
            "etc/systemd/system"
        };
        let directory = Path::new(self.root.as_deref().unwrap_or("/")).join(place);
        directory
            .join(&self.name)
            .read_link()
            .is_ok_and(|target| target == Path::new("/dev/null"))
    }

    pub fn lift_masks(&self, permit: Permit, masks: &MasksToLift) -> Result<()> {
        for (runtime, is_asked) in [(false, masks.unmask), (true, masks.unmask_runtime)] {
            if is_asked && self.is_masked(runtime) {
                self.set_masked(permit, false, runtime)?;
            }
        }
        Ok(())
    }

    pub fn set_masked(&self, permit: Permit, masked: bool, runtime: bool) -> Result<()> {
        self.change(
            permit,
            if masked { "mask" } else { "unmask" },
            runtime.then_some("--runtime").as_slice(),
        )
    }

    /// `start`, `stop`, `restart` and the like. systemd first rereads a unit file that has changed.
    pub fn control(&self, permit: Permit, verb: &str, wait: bool) -> Result<()> {
        if self.property("NeedDaemonReload")? == "yes" || self.property("LoadState")? == "not-found"
        {
            daemon_reload(permit)?;
        }
        if !is_running() {
            bail!("cannot {verb} {}: systemd is not running", self.name);
        }
        self.change(permit, verb, (!wait).then_some("--no-block").as_slice())
    }

    pub fn set_enabled(&self, permit: Permit, enabled: bool) -> Result<()> {
        self.change(permit, if enabled { "enable" } else { "disable" }, &[])
    }

    fn change(&self, permit: Permit, verb: &str, flags: &[&str]) -> Result<()> {
        let finished = self.command(verb, flags).run(permit)?;
        if finished.retcode != 0 {
            bail!("{}", finished.stderr.trim());
        }
        Ok(())
    }
}
