//! Whether a result may show what a file holds. Results end up in logs and on screens.

use anyhow::Result;

use super::text;
use crate::data::arguments::{Declared, Field, FromValue, Params, Shape};

/// What stands for a diff under `show_changes: False`.
pub const HIDDEN_DIFF: &str = "<show_changes=False>";

/// How much of a new file a plan shows.
pub const PREVIEW_LIMIT: usize = 8 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileSecrecy {
    #[default]
    Open,
    OwnersOnly,
    FromPillar,
}

impl FileSecrecy {
    pub fn of_mode(mode: u32) -> Self {
        if mode & 0o044 == 0 {
            Self::OwnersOnly
        } else {
            Self::Open
        }
    }
}

/// The argument `show_changes`. Without it, secrets are hidden and the rest is shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disclosure(Option<bool>);

impl Field for Disclosure {
    const SHAPE: Shape = <Option<bool>>::SHAPE;

    fn read(params: &Params, name: &str, _: &[Declared]) -> Result<Option<Self>> {
        let given = params.named.get(name);
        let flag = given.map(|value| bool::from_value(name, value));
        Ok(Some(Self(flag.transpose()?)))
    }
}

impl Disclosure {
    pub fn is_switched_off(self) -> bool {
        self.0 == Some(false)
    }

    /// What stands for the contents, if they must not be shown.
    pub fn stand_in(self, secrecy: FileSecrecy) -> Option<&'static str> {
        match (self.0, secrecy) {
            (Some(false), _) => Some(HIDDEN_DIFF),
            (Some(true), _) | (None, FileSecrecy::Open) => None,
            (None, FileSecrecy::OwnersOnly) => Some("<hidden: only its owner may read the file>"),
            (None, FileSecrecy::FromPillar) => Some("<hidden: the contents come from pillar>"),
        }
    }

    pub fn show(self, secrecy: FileSecrecy, text: impl FnOnce() -> String) -> String {
        self.stand_in(secrecy).map_or_else(text, str::to_owned)
    }
}

/// The first lines of a new file. `start` must be longer than [`PREVIEW_LIMIT`] if the file is.
pub fn preview_of(start: &[u8]) -> String {
    if text::is_binary(start) {
        return "<binary>".to_owned();
    }
    if start.len() <= PREVIEW_LIMIT {
        return String::from_utf8_lossy(start).into_owned();
    }
    let head = &start[..PREVIEW_LIMIT];
    let end = head
        .iter()
        .rposition(|&byte| byte == b'\n')
        .unwrap_or(PREVIEW_LIMIT);
    format!(
        "{}\n<the rest is left out>",
        String::from_utf8_lossy(&head[..end])
    )
}
