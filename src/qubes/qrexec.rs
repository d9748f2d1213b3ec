//! The `qrexec-client` command line.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// A bash in a running qube that reads its commands from standard input. It is asked for as
/// root, since an R4.2 guest does not make it so by itself.
pub fn root_shell(qube: &str) -> Command {
    let mut command = Command::new("qrexec-client");
    command.args(["-d", qube, "root:QUBESRPC qubes.VMRootShell dom0"]);
    // Out of reach of the terminal's Ctrl-C, which must not cut a running state short.
    command.process_group(0);
    command
}
