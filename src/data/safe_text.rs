//! Text from another machine, made fit to show.

use std::fmt;

/// Printable ASCII: no escape sequence, and no line break with which to pose as another qube.
/// Terminals, logs and events take a qube's text in this form only.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SafeText(String);

impl SafeText {
    /// Anything that is not printable ASCII is dropped; a tab becomes a space.
    pub fn clean(untrusted_bytes: impl AsRef<[u8]>) -> Self {
        let mut text = untrusted_bytes.as_ref().to_vec();
        text.retain_mut(|byte| {
            if *byte == b'\t' {
                *byte = b' ';
            }
            matches!(*byte, b' '..=b'~')
        });
        Self(String::from_utf8(text).unwrap_or_default())
    }

    /// For text of several lines, such as an error with an excerpt.
    pub fn clean_lines(untrusted_bytes: impl AsRef<[u8]>) -> Vec<Self> {
        let lines = untrusted_bytes
            .as_ref()
            .trim_ascii_end()
            .split(|&byte| byte == b'\n');
        lines.map(Self::clean).collect()
    }

    /// Without what is known to be in a pillar.
    #[must_use]
    pub fn masked(&self) -> Self {
        Self::clean(&*super::secrets::mask(&self.0))
    }

    /// Without the pillar's names and short values either.
    #[must_use]
    pub fn for_keeping(&self) -> Self {
        Self::clean(&*super::secrets::mask_all(&self.0))
    }

    pub fn masked_lines(lines: &[Self]) -> Vec<Self> {
        lines.iter().map(Self::masked).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SafeText {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
