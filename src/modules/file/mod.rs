//! `file.*`.

pub mod change;
pub mod edit;
pub mod inspect;
pub mod read;
