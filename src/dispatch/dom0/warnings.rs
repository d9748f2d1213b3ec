//! A machine's warnings, on their way to whoever shows the run.

use std::cell::RefCell;
use std::fmt;

use crate::data::SafeText;

/// The most that one report holds. The formatted result has those of states in any case.
const MAX_WARNINGS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct QubeWarning {
    /// The ID of the state that it belongs to, if any.
    pub state: Option<SafeText>,
    /// At least one line.
    pub text: Vec<SafeText>,
}

impl QubeWarning {
    /// One that belongs to no state.
    pub fn general(text: &str) -> Self {
        Self {
            state: None,
            text: SafeText::clean_lines(text),
        }
    }
}

/// On one line: `ID: TEXT`.
impl fmt::Display for QubeWarning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(state) = &self.state {
            write!(out, "{state}: ")?;
        }
        let lines: Vec<_> = self.text.iter().map(|line| line.as_str().trim()).collect();
        out.write_str(&lines.join(" "))
    }
}

/// Each warning once, up to a limit.
#[derive(Default)]
pub(super) struct Warnings(RefCell<Vec<QubeWarning>>);

impl Warnings {
    /// `on_new` gets what was added, if anything.
    pub fn add(&self, warning: QubeWarning, on_new: impl FnOnce(&QubeWarning)) {
        let warning = QubeWarning {
            state: warning.state.as_ref().map(SafeText::masked),
            text: SafeText::masked_lines(&warning.text),
        };
        let mut kept = self.0.borrow_mut();
        if kept.len() > MAX_WARNINGS || kept.contains(&warning) {
            return;
        }
        let warning = if kept.len() == MAX_WARNINGS {
            QubeWarning::general(&format!(
                "there are over {MAX_WARNINGS} warnings; the others are only in the full output"
            ))
        } else {
            warning
        };
        on_new(&warning);
        kept.push(warning);
    }

    pub fn take(&self) -> Vec<QubeWarning> {
        self.0.take()
    }
}
