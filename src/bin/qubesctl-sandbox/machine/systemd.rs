//! systemd as the first process of a qube.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use nix::sys::signal::SigSet;

use super::job::Job;
use super::wire::{self, Request};
use super::{Machine, agent, mounts};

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

pub fn await_boot(machine: &Machine, is_answer_enough: bool) -> Result<()> {
    let target = if is_answer_enough {
        "basic"
    } else {
        "multi-user"
    };
    let script = format!(
        "timeout 30 sh -c 'until [ -S /run/systemd/private ]; do sleep 0.02; done
         exec systemctl start {target}.target'"
    );
    let null = fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    let connection = machine.connect()?;
    wire::send(
        &connection,
        &Request::Run(Job::shell("root", &script)),
        &[null.as_fd(); 3],
    )?;
    ensure!(
        wire::exit_code(&connection) == Some(0),
        "systemd did not reach {target}.target"
    );
    Ok(())
}
