//! Salt's renderers: Jinja, YAML, JSON, GPG, stateconf and the three of Python.

mod answers;
pub mod chance;
mod environment;
mod error;
mod gpg;
pub mod hearing;
mod jinja;
mod line_map;
mod pipeline;
mod python;
mod stateconf;

use anyhow::Result;

use crate::data::yaml::KeyLines;
use crate::data::{Map, Value, text};
pub use environment::{Environment, Returns};
pub use error::{LINES_BEFORE, SourceError, excerpt, excerpt_of};
pub use jinja::FactEdits;
pub use jinja::check_syntax as check_jinja_syntax;
use line_map::LineMap;
pub use python::render_python_text;
pub use stateconf::StateconfSettings;

/// A file to render.
pub struct TemplateFile<'a> {
    pub saltenv: &'a str,
    /// Relative to the roots, as in a `salt://` URL. Relative imports start here.
    pub path: &'a str,
    /// How messages name the file: its path in dom0.
    pub origin: &'a str,
    /// The dotted name, where an SLS is being rendered or its state is running.
    pub sls: Option<&'a str>,
    pub bytes: &'a [u8],
}

/// The data of an SLS, top or pillar file. A file with nothing in it gives an empty mapping.
pub struct Rendered {
    pub data: Value,
    keys: KeyLines,
    lines: LineMap,
}

impl Rendered {
    /// The source line, from 1, of the key that `keys` lead to. Two levels are kept: an ID and
    /// its state, or an environment and its target.
    pub fn line_of(&self, keys: &[&Value]) -> Option<u32> {
        // stateconf has made `SLS::a` of `.a`.
        let as_written = || {
            let id = Value::from(format!(".{}", keys.first()?.as_str()?.split_once("::")?.1));
            self.keys.find(&[&[&id], &keys[1..]].concat())
        };
        Some(
            self.lines
                .source_line(self.keys.find(keys).or_else(as_written)?),
        )
    }
}

/// Runs the file's renderer line, by default Jinja and then YAML.
pub fn render_data(
    env: &dyn Environment,
    source: &TemplateFile,
    variables: &Map,
) -> Result<Rendered> {
    let opts = env.opts();
    let default = opts.get("renderer").and_then(Value::as_str);
    pipeline::run(
        env,
        &opts,
        source,
        variables,
        default.unwrap_or("jinja|yaml"),
    )
}

/// Like [`render_data`], with other renderers for a file that names none. The data is text when
/// the last of them is `jinja`.
pub fn render_with(
    env: &dyn Environment,
    source: &TemplateFile,
    variables: &Map,
    default_renderers: &str,
) -> Result<Rendered> {
    pipeline::run(env, &env.opts(), source, variables, default_renderers)
}

/// Runs Jinja alone, as for `template: jinja`.
pub fn render_text(
    env: &dyn Environment,
    source: &TemplateFile,
    variables: &Map,
) -> Result<String> {
    let template = SourceError::decode(source.origin, source.bytes)?;
    let template = text::unix_newlines(&template);
    let (mut rendered, _) =
        answers::render_text_vetted(env, &env.opts(), source, &template, variables)?;
    // The result is somebody else's file, which may need its mark.
    if source.bytes.starts_with("\u{feff}".as_bytes()) {
        rendered.insert(0, '\u{feff}');
    }
    Ok(rendered)
}

/// Parses a template for [`render_text`] without running it.
pub fn parse_text(opts: &Map, source: &TemplateFile) -> Result<()> {
    let template = SourceError::decode(source.origin, source.bytes)?;
    jinja::parse(opts, source, &text::unix_newlines(&template))
}
