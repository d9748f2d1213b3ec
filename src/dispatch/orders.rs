//! What dom0 says to a controller. The framing is that of `frames`; since a controller trusts
//! dom0, payloads may be larger and structured.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::data::Map;
use crate::tree::{Config, RootEntry};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Order {
    /// A [`Briefing`]; always the first.
    Briefing,
    /// An [`Offer`]; always the second.
    Offer,
    /// The block or digest that was asked for. A short block is a file's last. An empty one
    /// also answers the frame `Ready`.
    Answer,
    /// Why it cannot be had, as text.
    Refusal,
    /// Bytes from the target.
    Relay,
    /// How many more relay bytes the target has taken, `u32`.
    Credit,
    /// The stream to or from the target has ended.
    RelayClosed,
}

impl Order {
    pub const ALL: [Self; 7] = [
        Self::Briefing,
        Self::Offer,
        Self::Answer,
        Self::Refusal,
        Self::Relay,
        Self::Credit,
        Self::RelayClosed,
    ];
}

/// What dom0 has found out about the target.
#[derive(Default, Serialize, Deserialize)]
pub struct Dossier {
    /// The target's own.
    pub pillar: Map,
    /// dom0 has seen a top entry match, so a controller that sees none is missing a file.
    pub is_named_by_top: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub task: Task,
    pub config: Config,
    pub dossier: Dossier,
    /// The controller is in the target, and needs no agent.
    pub is_direct: bool,
    /// It is to update the target, in place of the task.
    pub update: Option<UpdateOptions>,
    /// The target has only just been started: how long the end of its boot is waited for.
    pub boot_limit: Option<Duration>,
    /// The target is a roster's host, and the controller is on the calling machine.
    pub visit: Option<Visit>,
    /// `-l debug`
    pub is_debugging: bool,
}

/// What a controller needs to render a host's pillar by itself. None of it goes to the host.
#[derive(Serialize, Deserialize)]
pub struct Visit {
    pub pillar_config: Config,
    /// The roster's, which win over the host's own.
    pub grains: Map,
    /// The IDs of the roster's other machines.
    pub others: Vec<String>,
}

/// What `qubes-vm-update` is to do in a qube.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UpdateOptions {
    pub refreshes: bool,
    /// Upgrade after a failed refresh too. The update has failed all the same.
    pub is_forced: bool,
    pub removes_obsolete: bool,
    pub cleans_cache: bool,
}

/// The files that a controller may ask for, by their place in `files`.
#[derive(Default, Serialize, Deserialize)]
pub struct Offer {
    pub environments: Vec<String>,
    pub files: Vec<OfferedFile>,
}

#[derive(Serialize, Deserialize)]
pub struct OfferedFile {
    pub saltenv: String,
    pub origin: String,
    pub entry: RootEntry,
}
