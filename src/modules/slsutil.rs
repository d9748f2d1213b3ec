//! `slsutil.*`: helpers for templates.

use anyhow::{Context, Result, bail, ensure};

use super::cp::InRoots;
use crate::data::arguments::{Given, Keywords, Truthy};
use crate::data::merge::{self, Strategy};
use crate::data::python::{center, normalize_path};
use crate::data::wrap::Wrapper;
use crate::data::{Args, Map, Value};
use crate::engine::{Function, Session};
use crate::render::{self, Environment};
use crate::system::serializer::Serializer;
use crate::tree::EntryKind;
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "slsutil.update", "Merges `upd` into `dest`.", (dest: Value, upd: Value, recursive_update: bool = true, merge_lists: bool = false), |_| {
        let (mut dest, overlay) = (mapping(dest)?, mapping(upd)?);
        match recursive_update {
            true => merge::update(&mut dest, overlay, merge_lists),
            false => dest.extend(overlay),
        }
        Ok(dest.into())
    }),
    function!(Anywhere, "slsutil.merge", "Two mappings, merged by a strategy.", (obj_a: Value, obj_b: Value, how: Merging), |_| how.merged(mapping(obj_a)?, [obj_b])),
    function!(Anywhere, "slsutil.merge_all", "A list of mappings, merged in order.", (lst: Vec<Value>, how: Merging), |_| how.merged(Map::new(), lst)),
    function!(Controller, "slsutil.renderer", "Renders a file or a text.", (asked: RendererArguments), |session| renderer(session, asked)),
    function!(Anywhere, "slsutil.serialize", "Data as `yaml` or `json`.", (serializer: String, obj: Value, kwargs: Keywords), |_| {
        Ok(Serializer::named(&serializer)?.write(&obj, &kwargs.0)?.into())
    }),
    function!(Anywhere, "slsutil.deserialize", "The data in a `yaml` or `json` text.", (serializer: String, stream_or_string: String), |_| {
        match &*serializer.to_lowercase() {
            "yaml" => render::hearing::note_load(&stream_or_string, crate::data::yaml::parse),
            "json" => render::hearing::note_load(&stream_or_string, crate::data::json::parse),
            _ => false,
        };
        Ok(Serializer::named(&serializer)?.parse(&stream_or_string)?)
    }),
    function!(Anywhere, "slsutil.banner", "A comment block that says that a file is managed.", (banner: Banner), |_| banner.draw()),
    function!(Anywhere, "slsutil.boolstr", "One of two texts, by a value's truth.", (value: bool, if_true as "true": Given, if_false as "false": Given), |_| {
        Ok(if value { if_true } else { if_false }.0.unwrap_or(value.to_string().into()))
    }),
    function!(Controller, "slsutil.file_exists", "Whether the roots have a file.", (path: String, saltenv: String = "base"), |session| {
        Ok(has(session, &saltenv, &path, &[EntryKind::File])?.into())
    }),
    function!(Controller, "slsutil.dir_exists", "Whether the roots have a directory.", (path: String, saltenv: String = "base"), |session| {
        Ok(has(session, &saltenv, &path, &[EntryKind::Directory])?.into())
    }),
    function!(Controller, "slsutil.path_exists", "Whether the roots have either.", (path: String, saltenv: String = "base"), |session| {
        Ok(has(session, &saltenv, &path, ANY_KIND)?.into())
    }),
    function!(Controller, "slsutil.findup", "The nearest of some names at or above a directory of the roots.", (startpath: Option<String>, filenames: Vec<String>, saltenv: String = "base"), |session| {
        findup(session, &saltenv, &startpath.unwrap_or_default(), &filenames)
    }),
];

const ANY_KIND: &[EntryKind] = &[EntryKind::File, EntryKind::Directory];

fn mapping(value: Value) -> Result<Map> {
    match value {
        Value::Map(map) => Ok(map),
        other => bail!("only mappings can be merged, not a {}", other.type_name()),
    }
}

arguments! {
    struct Merging {
        strategy: String = "smart",
        renderer: String = "yaml",
        merge_lists: bool = false,
    }
}

impl Merging {
    fn merged(&self, mut base: Map, overlays: impl IntoIterator<Item = Value>) -> Result<Value> {
        let strategy = Strategy::from_name(match self.strategy.as_str() {
            "smart" if self.renderer.contains("yamlex") => "aggregate",
            name => name,
        })?;
        for overlay in overlays {
            merge::merge(&mut base, mapping(overlay)?, strategy, self.merge_lists);
        }
        Ok(base.into())
    }
}

arguments! {
    struct RendererArguments {
        path: Truthy<String>,
        string: Truthy<String>,
        default_renderer: Truthy<String>,
        context: Option<Map>,
        /// The template's variables.
        kwargs: Keywords,
    }
}

fn renderer(session: &Session, asked: RendererArguments) -> Result<Value> {
    let chosen = asked.kwargs.0.get("saltenv").and_then(Value::as_str);
    let mut saltenv = chosen.map_or_else(|| session.saltenv(), str::to_owned);
    let (mut path, mut renderer) = (String::new(), session.clone());
    let (origin, bytes) = match (asked.path.0, asked.string.0) {
        (None, None) => bail!("Must pass either path or string"),
        (Some(_), Some(_)) => bail!("Must not pass both path and string"),
        (None, Some(text)) => ("<string>".to_owned(), text.into_bytes()),
        (Some(url), None) => {
            let (origin, bytes) = match InRoots::of(session, chosen, &url)? {
                Some(found) => {
                    InRoots { saltenv, path } = found;
                    (
                        session.origin(&saltenv, &path),
                        session.load(&saltenv, &path)?,
                    )
                }
                None => {
                    if session.distrusts_host() {
                        renderer = session.without_roots();
                    }
                    let text = session.call("cp.get_file_str", Args::new().with(&url))?;
                    (url.clone(), text.as_str().map(Vec::from))
                }
            };
            if bytes.is_none() {
                tracing::error!("Template does not exist: {url}");
            }
            (origin, bytes.unwrap_or_default())
        }
    };
    let mut variables = asked.context.unwrap_or_default();
    variables.extend(&asked.kwargs.0);
    let source = render::TemplateFile {
        saltenv: &saltenv,
        path: &path,
        origin: &origin,
        sls: None,
        bytes: &bytes,
    };
    let renderers = asked.default_renderer.0.as_deref().unwrap_or("jinja|yaml");
    Ok(render::render_with(&renderer, &source, &variables, renderers)?.data)
}

arguments! {
    struct Banner {
        width: i64 = 72,
        commentchar: String = "#",
        borderchar: String = "#",
        blockstart: Option<String>,
        blockend: Option<String>,
        title: Option<String>,
        text: Option<String>,
        newline: bool = false,
    }
}

impl Banner {
    fn draw(self) -> Result<Value> {
        const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
        const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file \
            may be overwritten automatically and without warning.";
        const WIDEST: usize = 1000;
        let length = |text: &str| text.chars().count();

        let width = usize::try_from(self.width).unwrap_or(0);
        ensure!(width <= WIDEST, "a banner is at most {WIDEST} wide");
        let comment = self.commentchar;
        let (left, right) = (comment.trim_end(), comment.trim());
        let room = width.saturating_sub(length(left) + length(right) + 2);
        ensure!(room > 0, "Width is too small to render banner");
        let border: String = self.borderchar.chars().take(1).collect();
        let border = format!("{comment}{}{right}", border.repeat(room + 2));
        let gap = " ".repeat(width.saturating_sub(2 * length(&comment)));
        let spacer = format!("{comment}{gap}{comment}");

        let mut lines = Vec::from_iter(self.blockstart);
        lines.extend([border.clone(), spacer.clone()]);
        for line in Wrapper::new(room).wrap(self.title.as_deref().unwrap_or(TITLE)) {
            lines.push(format!("{left} {} {right}", center(&line, room, ' ')));
        }
        lines.push(spacer);
        for line in Wrapper::new(room).wrap(self.text.as_deref().unwrap_or(TEXT)) {
            lines.push(format!("{left} {line:room$} {right}"));
        }
        lines.push(border);
        lines.extend(self.blockend);
        lines.extend(self.newline.then(String::new));
        Ok(lines.join("\n").into())
    }
}

/// Salt looks the path up in a listing, so only its plainest spelling is found.
fn has(session: &Session, saltenv: &str, path: &str, kinds: &[EntryKind]) -> Result<bool> {
    if path.starts_with('/') || normalize_path(path) != path {
        return Ok(false);
    }
    let entry = session.files().stat(saltenv, path)?;
    Ok(entry.is_some_and(|entry| kinds.contains(&entry.kind)))
}

fn findup(session: &Session, saltenv: &str, start: &str, names: &[String]) -> Result<Value> {
    let start = normalize_path(start);
    ensure!(
        start == "." || has(session, saltenv, &start, ANY_KIND)?,
        "Starting path not found in the state tree: {start}"
    );
    let mut directory = start.as_str();
    loop {
        for name in names {
            let path = normalize_path(&format!("./{directory}/{name}"));
            if has(session, saltenv, &path, ANY_KIND)? {
                return Ok(path.into());
            }
        }
        let above = directory.rsplit_once('/').map_or("", |(above, _)| above);
        directory = Some(above)
            .filter(|_| !directory.is_empty())
            .context("File pattern(s) not found in path ancestry")?;
    }
}
