//! What `qubes-vm-update` does inside a qube. It needs no file from the roots, and no pillar.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use crate::data::{Args, Map, Value};
use crate::dispatch::{Phase, UpdateOptions};
use crate::engine::{Observer, Outcome, Session, Setting};
use crate::map;
use crate::system::packages;
use crate::system::process::{Program, which};

const UPDATES_PROXY: &str = "/etc/qubes-rpc/qubes.UpdatesProxy";
/// Makes qubesd write `updates-available`, `last-updates-check` and `last-update`.
const NOTIFIER: &str = "/usr/lib/qubes/upgrades-status-notify";

pub struct Updated {
    /// How many packages were installed, upgraded or removed.
    pub changed: u32,
    /// Of several, the one with the highest exit code.
    pub failure: Option<(Phase, String)>,
}

struct Update<'a> {
    session: Session<'a>,
    options: UpdateOptions,
    family: String,
    /// `old` and `new` by package.
    changes: Map,
}

/// The steps are what is reported, not the states that they are made of.
struct OnlyProgress<'a>(&'a dyn Observer);

impl Observer for OnlyProgress<'_> {
    fn progress(&self, percent: f32) {
        self.0.progress(percent);
    }
}

/// `show` gets the package manager's lines as they come.
pub fn perform(setting: Setting, options: UpdateOptions, show: &dyn Fn(&str)) -> Result<Updated> {
    let observer = setting.observer;
    let only_progress = OnlyProgress(observer);
    let grains = setting.host.grains()?;
    let family = grains.get("os_family").unwrap_or(&Value::Null);
    let mut update = Update {
        session: Session::new(
            Setting {
                observer: &only_progress,
                ..setting
            },
            crate::system::Mode::Real,
        ),
        options,
        family: family.to_string(),
        changes: Map::new(),
    };
    let mut steps = vec![Phase::Repair];
    steps.extend(options.refreshes.then_some(Phase::Refresh));
    steps.extend([Phase::Upgrade, Phase::Clean]);

    let mut failure = None;
    for (index, &step) in steps.iter().enumerate() {
        observer.state_started(step.name(), index + 1, steps.len());
        if observer.is_cancelled() {
            bail!("the stream to dom0 is lost");
        }
        let began = Instant::now();
        let result = packages::showing_output(show, || update.take(step, show));
        let outcome = match &result {
            Ok(()) if step == Phase::Upgrade => Outcome::changed("", update.changes.clone()),
            Ok(()) => Outcome::unchanged(""),
            Err(_) => Outcome::failed(""),
        };
        observer.state_finished(step.name(), index + 1, &outcome, began.elapsed());
        if let Err(error) = result {
            failure = Some((step, format!("{error:#}")));
            if !options.is_forced || step == Phase::Upgrade {
                break;
            }
        }
    }
    update.list_changes(show);
    // After a failure too: dom0 is to know that updates are still pending.
    if let Err(error) = Program::new(NOTIFIER).output(crate::system::Permit::unconverted()) {
        tracing::warn!("dom0 was not told whether updates are pending: {error:#}");
    }
    Ok(Updated {
        changed: u32::try_from(update.changes.len()).unwrap_or(u32::MAX),
        failure,
    })
}

impl Update<'_> {
    fn take(&mut self, step: Phase, show: &dyn Fn(&str)) -> Result<()> {
        match step {
            Phase::Repair => self.repair_proxy(),
            Phase::Refresh => {
                show("Refreshing package info");
                self.call("pkg.refresh_db", Map::new()).map(drop)
            }
            Phase::Upgrade => self.upgrade(),
            _ => self.remove_old_kernels().and_then(|()| self.clean_cache()),
        }
    }

    /// Early Fedora templates of R4.2 look for the proxy on `::1`, where it does not listen.
    fn repair_proxy(&self) -> Result<()> {
        if self.family != "RedHat" || !Path::new(UPDATES_PROXY).is_file() {
            return Ok(());
        }
        let arguments = map! {
            "path" => UPDATES_PROXY, "backup" => false,
            "pattern" => "STDIO TCP:localhost:8082", "repl" => "STDIO TCP4:127.0.0.1:8082",
        };
        self.call("file.replace", arguments).map(drop)
    }

    /// Through the state, which also checks that every pending package did change.
    fn upgrade(&mut self) -> Result<()> {
        let mut arguments = self.manager_arguments();
        arguments.extend(map! { "fun" => "pkg.uptodate", "name" => "update", "refresh" => false });
        let results = self.call("state.single", arguments)?;
        let state = results.as_map().and_then(|states| states.values().next());
        let state = state.with_context(|| format!("the upgrade did not run: {results}"))?;
        let field = |name| state.get(name).unwrap_or(&Value::Null);
        self.note_changes(field("changes"));
        for warning in field("warnings").as_list().unwrap_or_default() {
            tracing::warn!("{warning}");
        }
        if *field("result") != Value::Bool(true) {
            bail!("{}", field("comment"));
        }
        // The state goes by dnf's list of upgrades, which leaves out a package that replaces another.
        if self.changes.is_empty() && self.family == "RedHat" && self.options.removes_obsolete {
            let mut arguments = self.manager_arguments();
            arguments.insert("refresh", false);
            let replaced = self.call("pkg.upgrade", arguments)?;
            self.note_changes(&replaced);
        }
        Ok(())
    }

    fn manager_arguments(&self) -> Map {
        let removes_obsolete = self.options.removes_obsolete;
        if self.family != "RedHat" {
            return map! { "dist_upgrade" => removes_obsolete };
        }
        let mut setopt = vec![format!("obsoletes={}", u8::from(removes_obsolete))];
        // dnf 4 takes a delta apart before its signature is checked. dnf 5 has no deltas.
        if which("dnf5").is_none() {
            setopt.push("deltarpm=0".to_owned());
        }
        if self.options.is_forced {
            setopt.extend(["skip_if_unavailable=1", "*.skip_if_unavailable=1"].map(str::to_owned));
        }
        map! { "setopt" => setopt }
    }

    /// apt never does by itself, and a whole `autoremove` can take packages that a qube needs.
    fn remove_old_kernels(&mut self) -> Result<()> {
        if self.family != "Debian" || !self.options.removes_obsolete {
            return Ok(());
        }
        let unneeded = self.call("pkg.autoremove", map! { "list_only" => true })?;
        let mut kernels = unneeded.as_list().unwrap_or_default().to_vec();
        kernels.retain(|name| name.to_string().starts_with("linux-image"));
        if !kernels.is_empty() {
            let removed = self.call("pkg.remove", map! { "pkgs" => kernels })?;
            self.note_changes(&removed);
        }
        Ok(())
    }

    fn clean_cache(&self) -> Result<()> {
        if !self.options.cleans_cache {
            return Ok(());
        }
        let command = match self.family.as_str() {
            "Debian" => Program::new("apt-get").arg("clean"),
            "RedHat" => Program::new("dnf").args(["clean", "packages"]),
            _ => Program::new("pacman").args(["--noconfirm", "-Sc"]),
        };
        command
            .output(crate::system::Permit::unconverted())
            .map(drop)
    }

    fn note_changes(&mut self, changes: &Value) {
        self.changes.extend(changes.as_map().into_iter().flatten());
    }

    fn list_changes(&self, show: &dyn Fn(&str)) {
        let mut lists = ["Installed", "Updated", "Removed"].map(|title| (title, Vec::new()));
        for (name, change) in &self.changes {
            let version = |which| change.get(which).map(Value::to_string).unwrap_or_default();
            let (list, versions) = match (version("old"), version("new")) {
                (old, new) if old.is_empty() => (0, new),
                (old, new) if new.is_empty() => (2, old),
                (old, new) => (1, format!("{old} -> {new}")),
            };
            lists[list].1.push(format!("{name} {versions}"));
        }
        for (title, lines) in lists {
            show(&format!("{title} packages:"));
            if lines.is_empty() {
                show("None");
            }
            lines.iter().for_each(|line| show(line));
        }
    }

    fn call(&self, function: &str, keyword: Map) -> Result<Value> {
        let args = Args {
            keyword,
            ..Args::default()
        };
        Ok(self.session.execute(function, args)?.answer.into_value())
    }
}
