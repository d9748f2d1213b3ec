//! Collects an outputter's lines.

use super::{Line, Style};

#[derive(Default)]
pub struct Page(Vec<Line>);

impl Page {
    /// Adds a line, or several when `text` holds newlines. As in Salt, an escape becomes `?`.
    pub fn push(&mut self, style: Style, text: &str) {
        self.0.extend(text.split('\n').map(|line| Line {
            style,
            text: if line.contains('\x1b') {
                line.replace('\x1b', "?")
            } else {
                line.to_owned()
            },
        }));
    }

    /// Drops the white space at the very end, as Salt does after each outputter.
    pub fn trim_end(&mut self) {
        while self.0.pop_if(|line| line.text.trim().is_empty()).is_some() {}
        if let Some(last) = self.0.last_mut() {
            last.text.truncate(last.text.trim_end().len());
        }
    }

    pub fn finish(mut self) -> Vec<Line> {
        self.trim_end();
        self.0
    }
}
