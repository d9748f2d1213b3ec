//! What the `file.*` states and functions share.

pub mod document;
pub mod edit;
pub mod line;
pub mod permissions;
pub mod planned;
pub mod text;
pub mod transfer;
