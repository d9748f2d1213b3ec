//! What a `qvm` state and the function of the same name share: actions on one qube.
//!
//! Reading an action's arguments gives a [`Work`] and asks nothing of qubesd, so `check` finds what
//! a run would. [`Ledger::perform`](super::Ledger::perform) carries the work out.

pub mod checks;
pub mod create;
pub mod devices;
pub mod features;
pub mod firewall;
mod job;
mod pci;
pub mod power;
pub mod prefs;
pub mod programs;
pub mod remove;
mod settings;
mod step;
pub mod tags;
pub mod vm;
pub mod volume;
mod work;

use anyhow::Result;

use crate::data::arguments::Arguments;
use job::QubeJob;
pub use work::{Work, WorkReport};

/// Implemented by the struct of the action's arguments.
pub trait Action: Arguments + 'static {
    /// The name of its state, such as `qvm.present`.
    const NAME: &'static str;
    const SUMMARY: &'static str;
    /// The key that the original nests this action's changes under.
    const CHANGES_KEY: Option<&'static str> = Some(Self::NAME);
    const BARE_WORDS: BareWords = BareWords::Ignored;
    /// It makes several writes, of which a later one may be refused.
    const NEEDS_REHEARSAL: bool = false;
    /// What its argument `flags` may hold, each declared as a `bool`.
    type Flags: Arguments + 'static;

    /// Finds the faults that the types of the arguments let through.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn perform(&self, flags: &Self::Flags, job: &mut QubeJob) -> Result<()>;
}

/// What the words after a function's qube mean, and those among the options of a part of `qvm.vm`.
pub enum BareWords {
    Ignored,
    /// `enable a b` is the argument `enable: [a, b]`.
    VerbFirst,
    /// They are items of this argument.
    ItemsOf(&'static str),
}
