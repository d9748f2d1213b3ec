//! The clock and the dice, as templates get them. `--changed` must know that one has.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use jiff::Timestamp;

use crate::system::random::{self, Dice};

static WAS_USED: AtomicBool = AtomicBool::new(false);

/// Whether any template of this process may render differently next time.
pub fn was_used() -> bool {
    WAS_USED.load(Ordering::Relaxed)
}

fn note_use() {
    WAS_USED.store(true, Ordering::Relaxed);
    super::jinja::remembered::spoil();
}

pub(super) fn now() -> Timestamp {
    note_use();
    Timestamp::now()
}

pub(super) fn bytes(count: usize) -> Result<Vec<u8>> {
    note_use();
    random::bytes(count)
}

pub(super) fn below(limit: u64) -> Result<u64> {
    note_use();
    random::below(limit)
}

/// Every use of dice in a template or function goes through here.
pub fn noting(dice: Dice) -> Dice {
    if !dice.is_seeded() {
        note_use();
    }
    dice
}
