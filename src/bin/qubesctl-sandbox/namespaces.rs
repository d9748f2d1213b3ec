//! Getting the right to make namespaces and mounts, as root or without it.

use std::fs;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{Gid, Uid, getegid, geteuid};

/// Becomes root, in a user namespace if need be, and checks that mounting works.
/// The process must have one thread.
pub fn acquire() -> Result<()> {
    let was_root = geteuid().is_root();
    let attempt = || {
        if !was_root {
            pose_as(Uid::from_raw(0), Gid::from_raw(0))?;
        }
        private_mounts()
    };
    attempt().with_context(|| {
        if was_root {
            return "this system refuses namespaces even to root; a container needs --privileged".to_owned();
        }
        let program = std::env::current_exe().unwrap_or_default().display().to_string();
        let words: Vec<String> = std::iter::once(program).chain(std::env::args().skip(1)).collect();
        let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        format!("this system refuses namespaces to ordinary users. Run it as root:\n\n    sudo {command}\n\nThe cause")
    })
}

/// Enters a new user namespace in which our own ids show as these.
pub fn pose_as(user: Uid, group: Gid) -> Result<()> {
    let (real_user, real_group) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER).context("cannot create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {real_user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {real_group} 1")))
        .context("cannot map ids in a user namespace")
}

/// Enters a mount namespace from which no mount spreads to the machine.
pub fn private_mounts() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNS).context("cannot create a mount namespace")?;
    mount(
        None::<&str>,
        "/",
        None::<&str>,
        MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        None::<&str>,
    )
    .context("cannot change mounts")
}

/// Leaves this process and its children with a loopback interface of their own and no other.
pub fn leave_network() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNET).context("cannot create a network namespace")?;
    crate::sys::raise_loopback().context("cannot bring up the loopback interface")
}

/// Whether root is only an ordinary user in disguise. Meaningful after [`acquire`].
pub fn is_rootless() -> bool {
    static ROOTLESS: LazyLock<bool> = LazyLock::new(|| {
        let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        !map.split_whitespace().eq(["0", "0", "4294967295"])
    });
    *ROOTLESS
}
