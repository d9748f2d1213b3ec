//! The settings of `jinja_env`, `jinja_sls_env` and a `#jinja2:` first line.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use minijinja::syntax::SyntaxConfig;

use super::context::is_sls_file;
use crate::data::{Map, ParseError, Value, json};
use crate::render::TemplateFile;
use crate::render::pipeline::renderer_line;

const FLAGS: [&str; 3] = ["trim_blocks", "lstrip_blocks", "keep_trailing_newline"];

/// Each with Jinja's default.
const MARKERS: [(&str, &str); 8] = [
    ("block_start_string", "{%"),
    ("block_end_string", "%}"),
    ("variable_start_string", "{{"),
    ("variable_end_string", "}}"),
    ("comment_start_string", "{#"),
    ("comment_end_string", "#}"),
    ("line_statement_prefix", ""),
    ("line_comment_prefix", ""),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JinjaOptions {
    /// Only those that were set; a flag that is off is empty.
    settings: BTreeMap<&'static str, String>,
    pub allows_undefined: bool,
}

impl JinjaOptions {
    /// The options for `template`, and where its `#jinja2:` line is, if it has one.
    pub fn read<'t>(
        opts: &Map,
        source: &TemplateFile,
        template: &'t str,
    ) -> Result<(Self, Option<Range<usize>>)> {
        let is_on = |name| opts.get(name).is_some_and(Value::is_true);
        let mut options = Self {
            allows_undefined: is_on("allow_undefined"),
            ..Self::default()
        };
        let section = if is_sls_file(source) {
            "jinja_sls_env"
        } else {
            "jinja_env"
        };
        if let Some(Value::Map(settings)) = opts.get(section) {
            options.apply(settings, section)?;
        }
        for (old, new) in [
            ("jinja_trim_blocks", "trim_blocks"),
            ("jinja_lstrip_blocks", "lstrip_blocks"),
        ] {
            if is_on(old) {
                options.settings.insert(new, "on".to_owned());
            }
        }

        let first_line = |text: &'t str| text.split_inclusive('\n').next().unwrap_or_default();
        let start = renderer_line(template).map_or(0, |_| first_line(template).len());
        let header = first_line(&template[start..]);
        match header.strip_prefix("#jinja2:").map(json::parse) {
            Some(Ok(Value::Map(settings))) => {
                options.apply(&settings, source.origin)?;
                return Ok((options, Some(start..start + header.len())));
            }
            Some(_) => tracing::warn!(
                "{}: Ignoring '#jinja2:' header that is not a JSON object",
                source.origin
            ),
            None => {}
        }
        Ok((options, None))
    }

    fn apply(&mut self, settings: &Map, origin: &str) -> Result<()> {
        for (name, value) in settings {
            let name = name.to_string().to_lowercase();
            let mut known = FLAGS.into_iter().chain(MARKERS.map(|(name, _)| name));
            if let Some(name) = known.find(|known| *known == name) {
                let text = if value.is_true() {
                    value.to_string()
                } else {
                    String::new()
                };
                self.settings.insert(name, text);
            } else if name != "newline_sequence" {
                tracing::warn!("{origin}: Jinja2 environment {name} is not recognized");
            } else if value.as_str() != Some("\n") {
                bail!("{origin}: a newline_sequence other than '\\n' is not supported");
            }
        }
        Ok(())
    }

    /// Whether Jinja could change `template` at all.
    pub fn finds_syntax_in(&self, template: &str) -> bool {
        let is_marker =
            |(start, _): (usize, &str)| template[start + 1..].starts_with(['{', '%', '#']);
        !self.settings.is_empty() || template.match_indices('{').any(is_marker)
    }

    /// minijinja would join such a line with the next, which changes what YAML reads.
    pub fn refuse_line_comments(&self, template: &str) -> Result<(), ParseError> {
        let prefix = self.settings.get("line_comment_prefix");
        let found = prefix
            .filter(|prefix| !prefix.is_empty())
            .and_then(|prefix| template.lines().position(|line| line.contains(prefix)));
        found.map_or(Ok(()), |index| {
            Err(ParseError::at(
                index + 1,
                "line comments are not supported; use {# #}",
            ))
        })
    }

    pub fn syntax(&self) -> Result<SyntaxConfig, minijinja::Error> {
        let [trim, lstrip, keep_newline] =
            FLAGS.map(|name| self.settings.get(name).is_some_and(|text| !text.is_empty()));
        let [
            block,
            block_end,
            variable,
            variable_end,
            comment,
            comment_end,
            line,
            line_comment,
        ] = MARKERS
            .map(|(name, default)| self.settings.get(name).cloned().unwrap_or(default.into()));
        SyntaxConfig::builder()
            .trim_blocks(trim)
            .lstrip_blocks(lstrip)
            .keep_trailing_newline(keep_newline)
            .block_delimiters(block, block_end)
            .variable_delimiters(variable, variable_end)
            .comment_delimiters(comment, comment_end)
            .line_statement_prefix(line)
            .line_comment_prefix(line_comment)
            .build()
    }
}
