//! The state of the second pass, which prints a parsed template again.

use std::collections::{BTreeSet, VecDeque};

use minijinja::machinery::Span;

use super::tags::ImportNote;
use crate::data::ParseError;

pub type Printed = Result<(), ParseError>;

pub struct TemplatePrinter<'s> {
    pub out: String,
    /// The line that `out` has reached.
    line: usize,
    pub notes: VecDeque<ImportNote>,
    pub all_names: BTreeSet<&'s str>,
    /// The variables that the innermost macro has read so far.
    pub names_read: BTreeSet<&'s str>,
    /// Whether an import or include in the innermost macro can read any variable at all.
    pub shares_context: bool,
    /// Under an `if`, Jinja reports an unknown filter only when it is reached.
    pub is_conditional: bool,
    pub may_leave_loop: bool,
    /// Whether the innermost loop has asked `loop` for more than its depth.
    pub reads_loop: bool,
}

impl<'s> TemplatePrinter<'s> {
    pub fn new(notes: VecDeque<ImportNote>, all_names: BTreeSet<&'s str>) -> Self {
        Self {
            out: String::new(),
            line: 1,
            notes,
            all_names,
            names_read: BTreeSet::new(),
            shares_context: false,
            is_conditional: false,
            may_leave_loop: false,
            reads_loop: false,
        }
    }

    pub fn push(&mut self, code: &str) {
        self.out.push_str(code);
    }

    /// Inside a tag, moves down to the line on which `span` starts.
    pub fn reach(&mut self, span: Span) {
        while self.line < usize::from(span.start_line) {
            self.out.push('\n');
            self.line += 1;
        }
    }

    /// The same between tags, where the newlines must be in a comment.
    pub fn reach_outside_tag(&mut self, span: Span) {
        if self.line < usize::from(span.start_line) {
            self.push("{#");
            self.reach(span);
            self.push("#}");
        }
    }

    pub fn literal_text(&mut self, text: &str) {
        /// Shorter pieces are held in check by the limit on steps.
        const WORTH_COUNTING: usize = 32;
        if text.len() >= WORTH_COUNTING {
            self.push(&format!("{{% set __done = {}|__printing %}}", text.len()));
        }
        if text.ends_with('{')
            || ["{{", "{%", "{#"]
                .iter()
                .any(|marker| text.contains(marker))
        {
            self.push(&format!("{{{{ {} }}}}", string_literal(text)));
        } else {
            self.push(text);
            self.line += text.matches('\n').count();
        }
    }

    pub fn refuse(&self, cause: impl Into<String>) -> Printed {
        Err(ParseError::at(self.line, cause))
    }
}

/// `text` as minijinja reads it, on one line.
pub fn string_literal(text: &str) -> String {
    let mut literal = String::with_capacity(text.len() + 2);
    literal.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' => literal.extend(character.escape_default()),
            _ => literal.push(character),
        }
    }
    literal.push('"');
    literal
}
