//! The proof that a run may change its machine.
//!
//! Whatever writes to the disk or to qubesd, or starts a program that does, takes a [`Permit`].
//! `clippy.toml` bans the ways around that, so a dry run, which is given none, cannot write.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    Real,
    /// Observe and decide, but write nothing.
    #[default]
    Dry,
}

#[derive(Clone, Copy, Debug)]
pub struct Permit(());

impl Permit {
    /// Only the few places where a run begins may call this; each says why.
    pub fn grant() -> Self {
        Self(())
    }
}

/// Why a program is started.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Change(Permit),
    /// It only reports, as `systemctl is-active` does, or works in our own scratch directory.
    Look,
    /// The tree's author wrote it, to run in a dry run too: a guard, or a command in a template.
    AuthorsOwn,
}

impl From<Permit> for Purpose {
    fn from(permit: Permit) -> Self {
        Self::Change(permit)
    }
}
