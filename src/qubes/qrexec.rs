//! The `qrexec-client` command line.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// The client's own 5 s are too few for a qube that boots beside several others.
const CONNECT_SECONDS: &str = "60";

/// A bash in a running qube that reads its commands from standard input. It is asked for as
/// root, since an R4.2 guest does not make it so by itself.
#[expect(
    clippy::disallowed_methods,
    reason = "the shell is idle until its caller gives it work"
)]
pub fn root_shell(qube: &str) -> Command {
    let mut command = Command::new("qrexec-client");
    command.args(["-w", CONNECT_SECONDS]);
    command.args(["-d", qube, "root:QUBESRPC qubes.VMRootShell dom0"]);
    // Out of reach of the terminal's Ctrl-C, which must not cut a running state short.
    command.process_group(0);
    command
}
