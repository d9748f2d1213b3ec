//! systemd as the first process of a qube.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, process};

use anyhow::{Context, Result, ensure};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::SigSet;
use walkdir::WalkDir;

use super::job::Job;
use super::wire::{self, Request};
use super::{Machine, agent, mounts};
use crate::namespaces;

const PROGRAM: &str = "/usr/lib/systemd/systemd";
/// A distribution's own boot sets up hardware and the kernel, which a qube here must leave alone.
const HIDDEN_TARGETS: [&str; 6] = [
    "sysinit",
    "local-fs",
    "sockets",
    "timers",
    "multi-user",
    "graphical",
];
const AWAIT_BOOT: &str = "timeout 30 sh -c 'until [ -S /run/systemd/private ]; do sleep 0.02; done
    exec systemctl start multi-user.target'";

/// A control group for one qube, below our own; removed when dropped.
pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn create(number: u32) -> Result<Self> {
        ensure!(
            !namespaces::is_rootless(),
            "systemd in a qube needs a sandbox that runs as root"
        );
        let mounts = fs::read_to_string("/proc/self/mounts")?;
        let hierarchy =
            mounts
                .lines()
                .find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                    [_, point, "cgroup2", ..] => Some(point),
                    _ => None,
                });
        let groups = fs::read_to_string("/proc/self/cgroup")?;
        let own = groups.lines().find_map(|line| line.strip_prefix("0::/"));
        let (hierarchy, own) = hierarchy
            .zip(own)
            .context("systemd in a qube needs cgroup2")?;
        let path = Path::new(hierarchy)
            .join(own)
            .join(format!("qubesctl-sandbox-{}-{number}", process::id()));
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> PathBuf {
        self.0.clone()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let entries = WalkDir::new(&self.0)
            .contents_first(true)
            .into_iter()
            .flatten();
        for group in entries.filter(|entry| entry.file_type().is_dir()) {
            let _ = fs::remove_dir(group.path());
        }
    }
}

/// Moves into `cgroup` and makes it all that the machine at `root` sees.
pub fn join(cgroup: &Path, root: &Path) -> Result<()> {
    fs::write(cgroup.join("cgroup.procs"), "0")?;
    unshare(CloneFlags::CLONE_NEWCGROUP)?;
    // A bind, since a new cgroup2 mount would reset the options of the real one.
    mounts::bind(cgroup, &root.join("sys/fs/cgroup"))
}

pub fn hide_hardware_units() -> Result<()> {
    ensure!(Path::new(PROGRAM).exists(), "{PROGRAM} is not installed");
    for target in HIDDEN_TARGETS {
        mounts::tmpfs(
            Path::new(&format!("/usr/lib/systemd/system/{target}.target.wants")),
            "mode=755",
        )?;
    }
    Ok(())
}

pub fn become_init(listener: UnixListener) -> Result<u8> {
    super::own_program(agent::NAME)
        .stdin(OwnedFd::from(listener))
        .stdout(Stdio::null())
        .spawn()?;
    SigSet::empty().thread_set_mask()?;
    let mut systemd = Command::new(PROGRAM);
    systemd
        .arg("--unit=multi-user.target")
        .env("container", "other")
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    Err(systemd.exec().into())
}

pub fn await_boot(machine: &Machine) -> Result<()> {
    let null = fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    let connection = machine.connect()?;
    wire::send(
        &connection,
        &Request::Run(Job::shell("root", AWAIT_BOOT)),
        &[null.as_fd(); 3],
    )?;
    ensure!(
        wire::exit_code(&connection) == Some(0),
        "systemd did not reach multi-user.target"
    );
    Ok(())
}
