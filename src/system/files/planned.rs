//! What the earlier states of a dry run would have done to the disk.

/// Stops a state of a dry run without failing it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotKnownYet(pub String);
