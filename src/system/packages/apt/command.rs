//! The command lines of apt-get and dpkg, and waiting for their locks.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::output::parse_status;
use crate::system::Purpose;
use crate::system::packages::run::ManagerInvocation;
use crate::system::packages::{ManagerOptions, Progress, UpgradeOptions};

/// What apt and dpkg say while another one is at work.
const LOCKED: [&str; 2] = ["E: Could not get lock", " locked by another process"];
/// Otherwise apt-get reads an unknown name as a regular expression, and takes all that it matches.
pub const NO_GUESSING: [&str; 2] = ["-o", "APT::Cmd::Pattern-Only=true"];
/// Qubes checks for updates some minutes after boot, and holds apt's locks meanwhile.
const LOCK_PATIENCE: Duration = Duration::from_secs(600);

pub fn unattended(program: &'static str, options: &ManagerOptions) -> ManagerInvocation {
    let conffiles = match options.force_conf_new {
        true => "UCF_FORCE_CONFFNEW",
        false => "UCF_FORCE_CONFFOLD",
    };
    ManagerInvocation::new(program, [])
        .env(options.variables())
        .env([
            ("DEBIAN_FRONTEND", "noninteractive"),
            ("APT_LISTBUGS_FRONTEND", "none"),
            ("APT_LISTCHANGES_FRONTEND", "none"),
            (conffiles, "1"),
        ])
}

pub fn apt_get(options: &ManagerOptions) -> ManagerInvocation {
    unattended("apt-get", options).args(["-q"])
}

pub fn conffile_switches(options: &ManagerOptions) -> &'static [&'static str] {
    match options.force_conf_new {
        true => &["--force-confnew"],
        false => &["--force-confold", "--force-confdef"],
    }
}

/// apt-get with the options that installing and upgrading share.
pub fn changing(options: &ManagerOptions) -> ManagerInvocation {
    let for_dpkg = conffile_switches(options).iter();
    apt_get(options)
        .args(["-y", "-o", "Dpkg::Use-Pty=0"])
        .args(NO_GUESSING)
        .args(for_dpkg.flat_map(|switch| ["-o".to_owned(), format!("DPkg::Options::={switch}")]))
        .args(release(options))
        .flag("--force-yes", options.force_yes)
        .flag("--allow-unauthenticated", options.skip_verify)
        .flag("--download-only", options.only_downloads())
}

pub fn release(options: &ManagerOptions) -> Option<String> {
    let release = options.only_repository();
    release.map(|release| format!("--target-release={release}"))
}

pub fn upgrade_verb(upgrade: &UpgradeOptions) -> &'static str {
    match upgrade.dist_upgrade {
        Some(true) => "dist-upgrade",
        _ => "upgrade",
    }
}

/// Runs apt-get or dpkg, waiting for its turn if another one is at work.
pub fn transact(
    purpose: impl Into<Purpose>,
    invocation: &ManagerInvocation,
    progress: Progress,
) -> Result<()> {
    let (purpose, started) = (purpose.into(), Instant::now());
    loop {
        let mut locked = false;
        let outcome = invocation.transact(purpose, &mut |line| {
            locked |= LOCKED.iter().any(|words| line.contains(words));
            let percent = parse_status(line).inspect(|&percent| progress(percent));
            // Of these a refresh has dozens, which would crowd the cause out of its error.
            percent.is_none() && !line.starts_with("Ign:")
        });
        if outcome.is_ok() || !locked || started.elapsed() > LOCK_PATIENCE {
            return outcome;
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}
