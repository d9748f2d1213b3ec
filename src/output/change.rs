//! One line of a short plan, with what stands under it.

use crate::data::SafeText;

/// The number is what a frame carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ChangeKind {
    Add,
    Modify,
    Remove,
    /// A command or a function, whose effect we cannot name.
    Run,
    /// A dry run could not tell what the state would do.
    Unknown,
    Failed,
}

impl ChangeKind {
    pub const ALL: [Self; 6] = [
        Self::Add,
        Self::Modify,
        Self::Remove,
        Self::Run,
        Self::Unknown,
        Self::Failed,
    ];

    pub fn sign(self) -> char {
        ['+', '~', '-', '>', '?', 'x'][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["add", "change", "remove", "run", "unknown", "failed"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub kind: ChangeKind,
    /// A removal, or a change to networks, firewalls or policy.
    pub is_sensitive: bool,
    /// The ID of the state that makes it. One state can make several.
    pub state: SafeText,
    pub function: SafeText,
    /// Where the state is written, as `FILE:LINE`.
    pub place: SafeText,
    pub summary: SafeText,
    /// A diff, or the text of a new file.
    pub details: Vec<SafeText>,
}

impl Change {
    /// More than a controller of ours sends.
    const MAX_DETAILS: usize = 256;
    /// What one machine's changes may add up to, in [`Change::size`].
    pub const BUDGET: usize = 2 << 20;

    /// `lines` are those of [`Change::lines`].
    pub fn from_lines(
        kind: ChangeKind,
        is_sensitive: bool,
        mut lines: impl Iterator<Item = SafeText>,
    ) -> Option<Self> {
        Some(Self {
            kind,
            is_sensitive,
            state: lines.next()?,
            function: lines.next()?,
            place: lines.next()?,
            summary: lines.next()?,
            details: lines.take(Self::MAX_DETAILS).collect(),
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let fields = [&self.state, &self.function, &self.place, &self.summary];
        (fields.into_iter().chain(&self.details)).map(SafeText::as_str)
    }

    /// About the memory that it takes.
    pub fn size(&self) -> usize {
        self.lines().map(|line| line.len() + 32).sum()
    }
}

/// Without its details: `~ work netvm: sys-firewall -> none`.
impl std::fmt::Display for Change {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.kind.sign(), self.summary)
    }
}
