//! What one state did.

use serde::{Deserialize, Serialize};

use crate::data::{Map, Value};
use crate::system::files::planned::NotKnownYet;

/// Salt's `result`: `True`, `None` and `False`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Succeeded,
    WouldChange,
    Failed,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::Succeeded, Self::WouldChange, Self::Failed];

    pub fn to_value(self) -> Value {
        match self {
            Self::Succeeded => Value::Bool(true),
            Self::WouldChange => Value::Null,
            Self::Failed => Value::Bool(false),
        }
    }
}

#[must_use]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    /// Where Salt reports another `name` than the one it was given.
    pub name: Option<Value>,
    /// A dry run could not tell what the state would do. The comment says why.
    pub is_unknown: bool,
    /// What people should read of files, where Salt's `changes` has no text.
    pub previews: Vec<FilePreview>,
    /// What a short plan shows and Salt's `changes` leaves out, such as the value of a default.
    pub particulars: Map,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilePreview {
    pub path: String,
    pub is_new: bool,
    /// The start of a new file, or else a unified diff. One line in `<>` stands for what is
    /// secret, binary or not at hand.
    pub text: String,
}

impl Outcome {
    fn new(status: Status, comment: String, changes: Map) -> Self {
        Self {
            status,
            comment,
            changes,
            warnings: Vec::new(),
            name: None,
            is_unknown: false,
            previews: Vec::new(),
            particulars: Map::new(),
        }
    }

    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::changed(comment, Map::new())
    }

    pub fn changed(comment: impl Into<String>, changes: Map) -> Self {
        Self::new(Status::Succeeded, comment.into(), changes)
    }

    pub fn would_change(comment: impl Into<String>, changes: Map) -> Self {
        Self::new(Status::WouldChange, comment.into(), changes)
    }

    /// In a dry run: it depends on what an earlier state has yet to do.
    pub fn unknown(comment: impl Into<String>) -> Self {
        Self {
            is_unknown: true,
            ..Self::would_change(comment, Map::new())
        }
    }

    pub fn failed(comment: impl Into<String>) -> Self {
        Self::new(Status::Failed, comment.into(), Map::new())
    }

    /// A reaction to `watch` does not do the work that its state has failed to do.
    pub(super) fn keep_failure_of(&mut self, state: Self) {
        (self.status, self.is_unknown) = (Status::Failed, false);
        if self.comment != state.comment {
            self.comment = format!("{}\n{}", state.comment, self.comment);
        }
    }

    pub fn with_changes(mut self, changes: Map) -> Self {
        self.changes = changes;
        self
    }

    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }
}

impl From<anyhow::Error> for Outcome {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<NotKnownYet>() {
            Some(cause) => Self::unknown(cause.to_string()),
            None => Self::failed(format!("{error:#}")),
        }
    }
}
