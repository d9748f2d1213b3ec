//! The first pass: edits inside tags, for what minijinja's parser lacks or forgets.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::printer::string_literal;
use super::syntax_error;
use crate::data::limits::{MAX_EXPRESSION_DEPTH, MAX_TEMPLATE_TOKENS};
use crate::data::{ParseError, python};

type Tokens<'t, 's> = &'t [(Token<'s>, Span)];

pub struct Edited<'s> {
    pub text: String,
    /// One for each `import`, `from` and `include`, in order.
    pub notes: VecDeque<ImportNote>,
    /// Every name that the template mentions.
    pub names: BTreeSet<&'s str>,
}

#[derive(Default)]
pub struct ImportNote {
    pub has_context: bool,
    /// The filter that `import_yaml` and its like apply.
    pub load_with: Option<String>,
}

pub fn edit(template: &str, syntax: SyntaxConfig) -> Result<Edited<'_>, ParseError> {
    let mut editor = TagEditor {
        template,
        edits: Vec::new(),
        notes: VecDeque::new(),
        names: BTreeSet::new(),
        open_branches: Vec::new(),
    };
    let mut tag = Vec::new();
    let mut read = 0;
    for (count, token) in tokenize(template, false, syntax.clone()).enumerate() {
        let (token, span) = token.map_err(|error| {
            unclosed_comment(&error, template, read as usize, &syntax)
                .unwrap_or_else(|| syntax_error(&error))
        })?;
        let skipped = std::mem::replace(&mut read, span.end_offset)..span.start_offset;
        editor.keep_newline_after_raw(skipped, syntax.block_delimiters().1);
        match (token, span) {
            (_, span) if count == MAX_TEMPLATE_TOKENS => {
                let cause = format!(
                    "the template has more than the limit of {MAX_TEMPLATE_TOKENS} words and signs"
                );
                return Err(ParseError::at(span.start_line, cause));
            }
            (Token::TemplateData(_) | Token::BlockStart | Token::VariableStart, _) => tag.clear(),
            (Token::BlockEnd, _) => editor.tag(&std::mem::take(&mut tag), true)?,
            (Token::VariableEnd, _) => editor.tag(&std::mem::take(&mut tag), false)?,
            token => tag.push(token),
        }
    }
    editor.check_depth(&tag)?;
    Ok(editor.finish())
}

/// minijinja blames the end of the file. `read` is where its last token ended.
fn unclosed_comment(
    error: &minijinja::Error,
    template: &str,
    read: usize,
    syntax: &SyntaxConfig,
) -> Option<ParseError> {
    error.detail()?.ends_with("end of comment").then_some(())?;
    let (open, close) = syntax.comment_delimiters();
    let past_closed = read + template.get(read..)?.rfind(close).unwrap_or(0);
    let start = past_closed + template[past_closed..].find(open)?;
    Some(ParseError::at(
        template[..start].matches('\n').count() + 1,
        format!(
            "Jinja syntax error: '{open}' opens a comment that never ends; \
             if it is text, put it between {{% raw %}} and {{% endraw %}}"
        ),
    ))
}

struct TagEditor<'s> {
    template: &'s str,
    edits: Vec<(Range<usize>, String)>,
    notes: VecDeque<ImportNote>,
    names: BTreeSet<&'s str>,
    /// How many branches each open `if` has had.
    open_branches: Vec<usize>,
}

impl<'s> TagEditor<'s> {
    fn tag(&mut self, tokens: Tokens<'_, 's>, is_statement: bool) -> Result<(), ParseError> {
        self.check_depth(tokens)?;
        if is_statement {
            self.statement(tokens);
        } else {
            self.bracket_bare_tuple(tokens);
        }
        let mut follows_operand = false;
        for (place, (token, span)) in tokens.iter().enumerate() {
            match token {
                Token::Plus if !follows_operand => self.replace(span, " - -"),
                Token::String(_) => self.reread_string(span)?,
                Token::Ident(name) => drop(self.names.insert(name)),
                _ => {}
            }
            follows_operand = is_attribute(tokens, place)
                || (ends_operand(token) && !(is_statement && place == 0));
        }
        Ok(())
    }

    fn statement(&mut self, mut tokens: Tokens) {
        // Jinja allows Python's colon.
        if let [
            (Token::Ident("if" | "elif" | "else" | "for" | "macro" | "call"), _),
            ..,
            (Token::Colon, colon),
        ] = tokens
        {
            self.replace(colon, " ");
            tokens = &tokens[..tokens.len() - 1];
        }
        let [(Token::Ident(keyword), span), rest @ ..] = tokens else {
            return;
        };
        if matches!(*keyword, "if" | "elif") {
            self.bracket_bare_tuple(rest);
        }
        match (*keyword, rest) {
            ("do", _) => self.replace(span, "set __done ="),
            ("for", _) => self.for_loop(rest),
            ("if", _) => self.open_branches.push(1),
            ("elif", _) => self
                .open_branches
                .last_mut()
                .into_iter()
                .for_each(|branches| *branches += 1),
            ("endif", _) => drop(self.open_branches.pop()),
            (
                "load_yaml" | "load_json" | "load_text",
                [(Token::Ident("as"), as_word), .., (_, last)],
            ) => {
                self.replace(span, "set");
                self.replace(as_word, "");
                self.insert(last.end_offset, &format!("|{keyword}"));
            }
            ("endload", _) => self.replace(span, "endset"),
            ("profile", [(Token::Ident("as"), as_word), ..]) => {
                self.replace(span, "if true");
                self.replace(as_word, "or");
            }
            ("endprofile", _) => self.replace(span, "endif"),
            ("import" | "from" | "include", _) => {
                self.note_import(rest, *keyword == "include", None)
            }
            ("import_yaml" | "import_json" | "import_text", _) => {
                self.replace(span, "import");
                self.note_import(rest, false, Some(keyword.replace("import", "load")));
            }
            _ => {}
        }
    }

    fn note_import(&mut self, tokens: Tokens, context_by_default: bool, load_with: Option<String>) {
        let stated = tokens.windows(2).find_map(|pair| match pair {
            [
                (Token::Ident(word @ ("with" | "without")), _),
                (Token::Ident("context"), _),
            ] => Some(*word == "with"),
            _ => None,
        });
        let has_context = stated.unwrap_or(context_by_default);
        self.notes.push_back(ImportNote {
            has_context,
            load_with,
        });
    }

    fn for_loop(&mut self, tokens: Tokens) {
        let Some(word_in) =
            find_outside_brackets(tokens, |token| matches!(token, Token::Ident("in")))
        else {
            return;
        };
        let rest = &tokens[word_in + 1..];
        let end = find_outside_brackets(rest, |token| {
            matches!(token, Token::Ident("if" | "recursive"))
        });
        self.bracket_bare_tuple(&rest[..end.unwrap_or(rest.len())]);
    }

    fn bracket_bare_tuple(&mut self, tokens: Tokens) {
        if let [(_, first), .., (_, last)] = tokens
            && find_outside_brackets(tokens, |token| matches!(token, Token::Comma)).is_some()
        {
            self.insert(first.start_offset, "(");
            self.insert(last.end_offset, ")");
        }
    }

    /// In Jinja, `trim_blocks` spares the newline after `raw`, a tag that lies between two tokens.
    fn keep_newline_after_raw(&mut self, skipped: Range<u32>, block_end: &str) {
        let tag = (self
            .template
            .get(skipped.start as usize..skipped.end as usize))
        .and_then(|text| text.strip_suffix('\n')?.strip_suffix(block_end));
        if let Some(tag) = tag
            && tag.trim_end().ends_with("raw")
            && !tag.trim_end().ends_with("endraw")
        {
            self.insert(skipped.start + tag.len() as u32, "+");
        }
    }

    /// minijinja reads escapes as JSON does; Jinja reads them as Python does.
    fn reread_string(&mut self, span: &Span) -> Result<(), ParseError> {
        let body = &self.template[span.start_offset as usize + 1..span.end_offset as usize - 1];
        let text = python::unescape(body).ok_or_else(|| {
            ParseError::at(
                span.start_line,
                "Jinja syntax error: bad escape in a string",
            )
        })?;
        let newlines = "\n".repeat(body.matches('\n').count());
        self.replace(span, &(string_literal(&text) + &newlines));
        Ok(())
    }

    /// The parser and the compiler recurse once for each chained operator and each `elif`.
    fn check_depth(&self, tokens: Tokens) -> Result<(), ParseError> {
        let branches: usize = self.open_branches.iter().sum();
        // For each open bracket: the depth of the item being read, and of the deepest before it.
        let mut outer = Vec::new();
        let (mut depth, mut deepest) = (0, 0);
        for (token, span) in tokens {
            match (bracket_step(token), token) {
                (1, _) => outer.push((std::mem::take(&mut depth), std::mem::take(&mut deepest))),
                (-1, _) => {
                    let inside = depth.max(deepest);
                    (depth, deepest) = outer.pop().unwrap_or_default();
                    depth = depth.max(inside) + 1;
                }
                (_, Token::Comma) => deepest = deepest.max(std::mem::take(&mut depth)),
                _ => depth += usize::from(!ends_operand(token)),
            }
            if branches + outer.len() + depth > MAX_EXPRESSION_DEPTH {
                let cause = format!(
                    "operators, brackets and branches nest deeper than the limit of {MAX_EXPRESSION_DEPTH}"
                );
                return Err(ParseError::at(span.start_line, cause));
            }
        }
        Ok(())
    }

    fn replace(&mut self, span: &Span, text: &str) {
        self.edits.push((
            span.start_offset as usize..span.end_offset as usize,
            text.to_owned(),
        ));
    }

    fn insert(&mut self, offset: u32, text: &str) {
        self.edits
            .push((offset as usize..offset as usize, text.to_owned()));
    }

    fn finish(mut self) -> Edited<'s> {
        self.edits
            .sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = String::with_capacity(self.template.len());
        let mut copied = 0;
        for (range, replacement) in &self.edits {
            text.push_str(&self.template[copied..range.start]);
            text.push_str(replacement);
            copied = range.end;
        }
        text.push_str(&self.template[copied..]);
        Edited {
            text,
            notes: self.notes,
            names: self.names,
        }
    }
}

fn bracket_step(token: &Token) -> i32 {
    match token {
        Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => 1,
        Token::ParenClose | Token::BracketClose | Token::BraceClose => -1,
        _ => 0,
    }
}

fn ends_operand(token: &Token) -> bool {
    match token {
        Token::Ident(word) => !matches!(*word, "and" | "or" | "not" | "in" | "is" | "if" | "else"),
        Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) | Token::Float(_) => {
            true
        }
        _ => bracket_step(token) < 0,
    }
}

/// After a dot, a word such as `in` is only a name.
fn is_attribute(tokens: Tokens, place: usize) -> bool {
    matches!(tokens[..place], [.., (Token::Dot, _)])
}

fn find_outside_brackets(tokens: Tokens, is_wanted: impl Fn(&Token) -> bool) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().enumerate().position(|(place, (token, _))| {
        depth += bracket_step(token);
        depth == 0 && is_wanted(token) && !is_attribute(tokens, place)
    })
}
