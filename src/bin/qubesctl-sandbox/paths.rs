//! Where things are: in the sandbox's directory, and as dom0 and the qubes see them.

// Relative to the sandbox's directory, which is the working directory of `init` and `run`.
// Relative paths keep socket addresses and mount options short, and the directory movable.

/// The qubes and their settings.
pub const STATE: &str = "state.json";
/// Numbered directories, each the changes that one boot made to one volume.
pub const LAYERS: &str = "layers";
/// The files that make a system a qube.
pub const GUEST_LAYER: &str = "guest";
/// dom0's own files.
pub const DOM0_LAYER: &str = "dom0";
/// What dom0 has changed in the directories that are mounted into it.
pub const MOUNT_CHANGES: &str = "mounts";
/// The last run's Admin API calls and recorded streams.
pub const LOG: &str = "log";
/// What lasts for one run only.
pub const SCRATCH: &str = "run";
/// dom0's `/run`.
pub const DOM0_RUN: &str = "run/dom0";
/// Where qubes ask for qrexec calls.
pub const UPLINK: &str = "run/uplink.sock";

/// Paths inside dom0 or a qube.
pub mod inside {
    /// This program; every tool that the sandbox supplies is a link to it.
    pub const PROGRAM: &str = "/usr/lib/qubes/sandbox";
    pub const QUBESD: &str = "/var/run/qubesd.sock";
    pub const AGENT: &str = "/run/qubes/agent.sock";
    pub const UPLINK: &str = "/run/qubes/uplink.sock";
    pub const QUBESDB: &str = "/run/qubes/qubesdb.json";
    pub const RELEASE: &str = "/etc/qubes-release";
    pub const FAULTS: &str = "/etc/qubesctl-sandbox/faults.yaml";
    pub const LOG: &str = "/var/log/qubesctl-sandbox";
}
