//! The grammar of what a controller may say to dom0.
//!
//! After [`CONTROLLER_MARKER`], each frame is a kind byte, a little-endian `u32` length and that
//! many bytes. [`FrameKind`] lists the payloads. Numbers are little-endian.

/// Login scripts print before we start, so each stream's real beginning is marked.
pub const CONTROLLER_MARKER: &[u8] = b"\x01qubesctl controller 1\n";
pub const AGENT_MARKER: &[u8] = b"\x01qubesctl agent 1\n";

/// The most that a qube may print before its marker.
pub const MAX_NOISE: usize = 64 << 10;

/// The longest payload, and the size of a block of a file.
pub const MAX_PAYLOAD: usize = 256 << 10;

/// The most that one qube may add to its log in one run, in output, progress and standard error.
pub const OUTPUT_BUDGET: usize = 32 << 20;

/// What each line or event counts beyond its text: a log's time, label and newline, at most.
pub const LINE_OVERHEAD: usize = 48;

/// The most standard error that either qube may write in one run.
pub const MAX_ERROR_OUTPUT: usize = 4 << 20;

/// Begins a line of standard error that is for `-l debug` alone.
pub const DEBUG_PREFIX: &str = "[DEBUG   ] ";

/// The most relay bytes that a controller may send ahead of what its target has taken. dom0
/// always has room for them, so a target that stops reading holds up no other frame.
pub const RELAY_WINDOW: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum FrameKind {
    /// Nothing: the agent has answered. The controller goes on once dom0 has answered this.
    Ready = 1,
    /// Style `u8`, text.
    Line = 2,
    /// Number `u32`, total `u32`, the state's ID as text.
    StateStarted = 3,
    /// Number `u32`, status `u8`, changed `u8`, microseconds `u64`.
    StateFinished = 4,
    /// Tenths of a percent, `u16`.
    Percent = 5,
    /// A file's number in dom0's list `u32`, offset `u64`.
    WantBlock = 6,
    /// A file's number `u32`.
    WantDigest = 7,
    /// Bytes for the target.
    Relay = 8,
    /// Changed `u32`: the run succeeded.
    Succeeded = 9,
    /// Nothing: no state applies.
    NothingToDo = 10,
    /// Changed `u32`, phase `u8`, the cause as text.
    Failed = 11,
    /// The cause as text: the stream to the agent broke.
    LostTarget = 12,
    /// The number of the running state that it belongs to, or 0, `u32`; text.
    Warning = 13,
    /// Kind `u8`, sensitive `u8`, lines of text: one change, as a short plan shows it.
    Change = 14,
    /// Text: the latest output of a running program.
    Activity = 15,
    /// Repeatable `u8`, then any number of `u64`: what the run asked of the state roots.
    Inquiries = 16,
    /// Style `u8`, text: a line that is not for the log.
    UnloggedLine = 17,
    /// Text: a line for the log alone.
    LogLine = 18,
    /// Nothing: the pillar of a roster's host asks for a dry run. From a qube it is a breach.
    Dry = 19,
}

impl FrameKind {
    pub const ALL: [Self; 19] = [
        Self::Ready,
        Self::Line,
        Self::StateStarted,
        Self::StateFinished,
        Self::Percent,
        Self::WantBlock,
        Self::WantDigest,
        Self::Relay,
        Self::Succeeded,
        Self::NothingToDo,
        Self::Failed,
        Self::LostTarget,
        Self::Warning,
        Self::Change,
        Self::Activity,
        Self::Inquiries,
        Self::UnloggedLine,
        Self::LogLine,
        Self::Dry,
    ];
}

/// The five bytes before a payload, in either direction.
pub fn header(kind: u8, length: usize) -> [u8; 5] {
    let [a, b, c, d] = u32::try_from(length).unwrap_or(u32::MAX).to_le_bytes();
    [kind, a, b, c, d]
}

/// The steps of configuring one qube, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Phase {
    Prepare,
    Wait,
    Create,
    Boot,
    Push,
    Render,
    Apply,
    Shutdown,
    Rollback,
    Remove,
    // The steps into which `qubes-vm-update` divides `Apply`.
    Repair,
    Refresh,
    Upgrade,
    Clean,
    /// Logging in to a host, in place of `Wait`, `Create` and `Boot`.
    Connect,
}

impl Phase {
    /// Those in which a controller may say that it failed.
    pub const OF_CONTROLLER: [Self; 7] = [
        Self::Push,
        Self::Render,
        Self::Apply,
        Self::Repair,
        Self::Refresh,
        Self::Upgrade,
        Self::Clean,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Wait => "wait",
            Self::Create => "create",
            Self::Boot => "boot",
            Self::Push => "push",
            Self::Render => "render",
            Self::Apply => "apply",
            Self::Shutdown => "shutdown",
            Self::Rollback => "rollback",
            Self::Remove => "remove",
            Self::Repair => "repair",
            Self::Refresh => "refresh",
            Self::Upgrade => "upgrade",
            Self::Clean => "clean",
            Self::Connect => "connect",
        }
    }
}

/// What the binary is when dom0 has pushed it into a qube.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Controller,
    Agent,
    /// For `pull`. `tree_frames.rs` has what it says.
    Sender,
    /// An agent on a roster's host, where nothing of ours may stay.
    Visitor,
}

impl Role {
    /// The only argument that the pushed binary gets.
    pub fn argument(self) -> &'static str {
        match self {
            Self::Controller => "--as-controller",
            Self::Agent => "--as-agent",
            Self::Sender => "--as-sender",
            Self::Visitor => "--as-visitor",
        }
    }

    pub fn from_argument(argument: &str) -> Option<Self> {
        [Self::Controller, Self::Agent, Self::Sender, Self::Visitor]
            .into_iter()
            .find(|role| role.argument() == argument)
    }
}
