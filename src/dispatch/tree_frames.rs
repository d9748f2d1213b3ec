//! The grammar in which a qube sends a tree to `qubesctl pull`.
//!
//! After [`SENDER_MARKER`], frames have the header of `frames.rs`. A directory comes before what is
//! in it, and a file's `Content` frames follow it.

pub const SENDER_MARKER: &[u8] = b"\x01qubesctl sender 1\n";

/// Files and directories.
pub const MAX_ENTRIES: usize = 10_000;
pub const MAX_TREE_BYTES: usize = 64 << 20;
pub const MAX_PATH: usize = 1024;
const MAX_NAME: usize = 255;

/// git runs commands that are configured in it.
pub const LEFT_OUT: &str = ".git";

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum TreeFrameKind {
    /// The path.
    Directory = 1,
    /// Whether it is executable `u8`, the path.
    File = 2,
    /// At least one more byte of the latest file.
    Content = 3,
    /// Nothing: the tree is whole.
    End = 4,
    /// The cause as text.
    Failed = 5,
}

impl TreeFrameKind {
    pub const ALL: [Self; 5] = [
        Self::Directory,
        Self::File,
        Self::Content,
        Self::End,
        Self::Failed,
    ];
}

/// A path of printable ASCII that stays inside the tree.
#[derive(Clone, Debug, PartialEq)]
pub struct SafePath(String);

impl SafePath {
    pub fn check(untrusted_path: &[u8]) -> Option<Self> {
        let is_allowed = |byte: &u8| matches!(byte, b' '..=b'~') && *byte != b'\\';
        if untrusted_path.len() > MAX_PATH || !untrusted_path.iter().all(is_allowed) {
            return None;
        }
        let path = str::from_utf8(untrusted_path).ok()?;
        let is_name =
            |name: &str| !matches!(name, "" | "." | ".." | LEFT_OUT) && name.len() <= MAX_NAME;
        path.split('/').all(is_name).then(|| Self(path.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
