//! Which line of a template each line of its rendering came from.

use std::ops::Range;

/// Empty when the rendering is the template itself.
#[derive(Debug, Default)]
pub struct LineMap {
    sources: Vec<u32>,
    /// Whether the last line has had more than indentation, which settles its source.
    is_settled: bool,
    is_mid_line: bool,
    printed: Vec<Range<usize>>,
}

impl LineMap {
    /// Records the next piece of the rendering. The lines of literal text follow those of the
    /// template; all that an expression printed belongs to the expression's line.
    pub fn push(&mut self, text: &str, first_line: u32, is_literal: bool) {
        for (offset, piece) in (0..).zip(text.split_inclusive('\n')) {
            let line = first_line + if is_literal { offset } else { 0 };
            if !self.is_mid_line {
                self.sources.push(line);
                self.is_settled = false;
            }
            if let Some(source) = self.sources.last_mut()
                && !self.is_settled
                && !piece.trim().is_empty()
            {
                *source = line;
                self.is_settled = true;
            }
            self.is_mid_line = !piece.ends_with('\n');
        }
    }

    pub fn push_printed(&mut self, range: Range<usize>) {
        self.printed.push(range);
    }

    /// Where in the rendering expressions printed something, in order.
    pub fn printed(&self) -> &[Range<usize>] {
        &self.printed
    }

    pub fn source_line(&self, rendered_line: u32) -> u32 {
        let source = self.sources.get(rendered_line.saturating_sub(1) as usize);
        source
            .or(self.sources.last())
            .copied()
            .unwrap_or(rendered_line)
    }

    pub fn is_identity(&self) -> bool {
        self.sources.is_empty()
    }
}
