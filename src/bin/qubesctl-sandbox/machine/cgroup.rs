//! The control group that systemd needs in a qube.
//!
//! It is the one thing of a run that the kernel does not take away with the run's processes. So a
//! process of its own removes it, and does so even when the run is killed.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, io, process, thread};

use anyhow::{Context, Result, ensure};
use nix::sched::{CloneFlags, unshare};
use walkdir::WalkDir;

use super::mounts;
use crate::namespaces;

pub const REMOVER: &str = "qubes-cgroup-remover";
/// How long the processes of a killed run may take to leave the group.
const PATIENCE: Duration = Duration::from_secs(30);

/// A control group for one qube, below our own.
pub struct Cgroup {
    path: PathBuf,
    remover: Mutex<Child>,
}

impl Cgroup {
    pub fn create(number: u32) -> Result<Self> {
        ensure!(
            !namespaces::is_rootless(),
            "systemd in a qube needs a sandbox that runs as root"
        );
        let path = own_group()?.join(format!("qubesctl-sandbox-{}-{number}", process::id()));
        let remover = super::own_program(REMOVER)
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = Self {
            path,
            remover: Mutex::new(remover),
        };
        fs::create_dir_all(&group.path)
            .with_context(|| format!("cannot create {}", group.path.display()))?;
        Ok(group)
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

    pub fn remove(&self) {
        let mut remover = self.remover.lock().unwrap_or_else(PoisonError::into_inner);
        // Waiting closes its input, which is what it waits for.
        let _ = remover.wait();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove();
    }
}

fn own_group() -> Result<PathBuf> {
    let mounts = fs::read_to_string("/proc/self/mounts")?;
    let hierarchy = mounts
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
    Ok(Path::new(hierarchy).join(own))
}

/// Removes the group named by the argument, with those below it, once standard input ends.
pub fn remover_main() -> Result<u8> {
    let group = PathBuf::from(env::args_os().nth(1).context("no group is named")?);
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let began = Instant::now();
    loop {
        let entries = WalkDir::new(&group).contents_first(true).into_iter();
        for entry in entries.flatten().filter(|entry| entry.file_type().is_dir()) {
            let _ = fs::remove_dir(entry.path());
        }
        if !group.exists() {
            return Ok(0);
        }
        ensure!(
            began.elapsed() < PATIENCE,
            "{} is still in use",
            group.display()
        );
        thread::sleep(Duration::from_millis(10));
    }
}

/// Moves into `cgroup` and makes it all that the machine at `root` sees.
pub fn join(cgroup: &Path, root: &Path) -> Result<()> {
    fs::write(cgroup.join("cgroup.procs"), "0")?;
    unshare(CloneFlags::CLONE_NEWCGROUP)?;
    // A bind, since a new cgroup2 mount would reset the options of the real one.
    mounts::bind(cgroup, &root.join("sys/fs/cgroup"))
}
