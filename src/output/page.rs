//! Passes an outputter's lines on, one at a time: a result can have millions.

use super::{Line, Style};
use crate::data::text::is_printable_ascii;

/// Blank lines past this are no longer held back for [`Page::trim_end`].
const MAX_HELD: usize = 4096;

pub struct Page<'a> {
    sink: &'a mut dyn FnMut(Line),
    /// The last line with text in it, and the blank ones after it.
    held: Vec<Line>,
}

impl<'a> Page<'a> {
    pub fn new(sink: &'a mut dyn FnMut(Line)) -> Self {
        let held = Vec::new();
        Self { sink, held }
    }

    /// Adds a line, or several when `text` holds newlines. As in Salt, an escape becomes `?`.
    pub fn push(&mut self, style: Style, text: &str) {
        self.push_joined(style, &[text]);
    }

    pub fn push_joined(&mut self, style: Style, parts: &[&str]) {
        let text = parts.concat();
        if is_printable_ascii(&text) {
            return self.hold(Line { style, text });
        }
        for line in text.split('\n') {
            self.hold(Line::new(style, line.replace('\x1b', "?")));
        }
    }

    fn hold(&mut self, line: Line) {
        if !line.text.trim_end().is_empty() || self.held.len() == MAX_HELD {
            self.held.drain(..).for_each(&mut self.sink);
        }
        self.held.push(line);
    }

    /// Drops the white space at the very end, as Salt does after each outputter.
    pub fn trim_end(&mut self) {
        while self
            .held
            .pop_if(|line| line.text.trim().is_empty())
            .is_some()
        {}
        if let Some(last) = self.held.last_mut() {
            last.text.truncate(last.text.trim_end().len());
        }
    }

    pub fn finish(mut self) {
        self.trim_end();
        self.held.into_iter().for_each(self.sink);
    }
}
