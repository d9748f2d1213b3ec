//! `slsutil.*`: helpers for templates.

use anyhow::{Context, Result, bail, ensure};

use super::cp::InRoots;
use super::serializer::Serializer;
use crate::data::merge::{self, Strategy};
use crate::data::python::{center, normalize_path};
use crate::data::wrap::Wrapper;
use crate::data::{Args, Map, Value};
use crate::engine::{Function, Params, Session};
use crate::render::{self, Environment, Source};
use crate::tree::EntryKind;

const PATH: &str = "path, saltenv=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("slsutil.update", "dest, upd, recursive_update=, merge_lists=", "Merges `upd` into `dest`.", update),
    Function::anywhere("slsutil.merge", "obj_a, obj_b, strategy=, renderer=, merge_lists=", "Two mappings, merged by a strategy.", |_, params| merged(mapping(params.get("obj_a"))?, [params.get("obj_b")], params)),
    Function::anywhere("slsutil.merge_all", "lst, strategy=, renderer=, merge_lists=", "A list of mappings, merged in order.", |_, params| merged(Map::new(), params.list("lst").iter().map(Some), params)),
    Function::controller("slsutil.renderer", "path=, string=, default_renderer=, **kwargs", "Renders a file or a text.", renderer),
    Function::anywhere("slsutil.serialize", "serializer, obj, **kwargs", "Data as `yaml` or `json`.", serialize),
    Function::anywhere("slsutil.deserialize", "serializer, stream_or_string", "The data in a `yaml` or `json` text.", deserialize),
    Function::anywhere("slsutil.banner", "width=, commentchar=, borderchar=, blockstart=, blockend=, title=, text=, newline=", "A comment block that says that a file is managed.", banner),
    Function::anywhere("slsutil.boolstr", "value, true=, false=", "One of two texts, by a value's truth.", boolstr),
    Function::controller("slsutil.file_exists", PATH, "Whether the roots have a file.", |session, params| exists(session, params, &[EntryKind::File])),
    Function::controller("slsutil.dir_exists", PATH, "Whether the roots have a directory.", |session, params| exists(session, params, &[EntryKind::Directory])),
    Function::controller("slsutil.path_exists", PATH, "Whether the roots have either.", |session, params| exists(session, params, ANY_KIND)),
    Function::controller("slsutil.findup", "startpath, filenames, saltenv=", "The nearest of some names at or above a directory of the roots.", findup),
];

const ANY_KIND: &[EntryKind] = &[EntryKind::File, EntryKind::Directory];

fn mapping(value: Option<&Value>) -> Result<Map> {
    match value.unwrap_or(&Value::Null) {
        Value::Map(map) => Ok(map.clone()),
        other => bail!("only mappings can be merged, not a {}", other.type_name()),
    }
}

fn update(_: &dyn Environment, params: &Params) -> Result<Value> {
    let (mut dest, overlay) = (mapping(params.get("dest"))?, mapping(params.get("upd"))?);
    if params.flag("recursive_update", true) {
        merge::update(&mut dest, overlay, params.flag("merge_lists", false));
    } else {
        dest.extend(overlay);
    }
    Ok(dest.into())
}

fn merged<'a>(
    mut base: Map,
    overlays: impl IntoIterator<Item = Option<&'a Value>>,
    params: &Params,
) -> Result<Value> {
    let is_yamlex = params
        .text("renderer")?
        .unwrap_or_default()
        .contains("yamlex");
    let strategy = match params.text("strategy")?.as_deref() {
        None | Some("smart") if is_yamlex => Strategy::from_name("aggregate")?,
        name => Strategy::from_name(name.unwrap_or("smart"))?,
    };
    let joins_lists = params.flag("merge_lists", false);
    for overlay in overlays {
        merge::merge(&mut base, mapping(overlay)?, strategy, joins_lists);
    }
    Ok(base.into())
}

/// The arguments that it does not know are the template's variables.
fn renderer(session: &Session, params: &Params) -> Result<Value> {
    let given = |name| anyhow::Ok(params.text(name)?.filter(|text| !text.is_empty()));
    let mut saltenv = params.text("saltenv")?.unwrap_or_else(|| session.saltenv());
    let mut path = String::new();
    let (origin, bytes) = match (given("path")?, given("string")?) {
        (None, None) => bail!("Must pass either path or string"),
        (Some(_), Some(_)) => bail!("Must not pass both path and string"),
        (None, Some(text)) => ("<string>".to_owned(), text.into_bytes()),
        (Some(url), None) => {
            let (origin, bytes) =
                match InRoots::of(session, params.text("saltenv")?.as_deref(), &url)? {
                    Some(found) => {
                        InRoots { saltenv, path } = found;
                        (
                            session.origin(&saltenv, &path),
                            session.load(&saltenv, &path)?,
                        )
                    }
                    None => {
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
    let mut variables = params.map("context")?.cloned().unwrap_or_default();
    let is_variable = |(name, _): &(&Value, &Value)| {
        !matches!(
            name.as_str(),
            Some("path" | "string" | "default_renderer" | "context")
        )
    };
    variables.extend(params.named.iter().filter(is_variable));
    let source = Source {
        saltenv: &saltenv,
        path: &path,
        origin: &origin,
        sls: None,
        bytes: &bytes,
    };
    let renderers = given("default_renderer")?.unwrap_or("jinja|yaml".to_owned());
    Ok(render::render_with(session, &source, &variables, &renderers)?.data)
}

fn serialize(_: &dyn Environment, params: &Params) -> Result<Value> {
    let serializer = Serializer::named(&params.required_text("serializer")?)?;
    let mut options = params.clone();
    options.named.remove("serializer");
    let data = options.named.remove("obj").unwrap_or_default();
    Ok(serializer.write(&data, &options)?.into())
}

fn deserialize(_: &dyn Environment, params: &Params) -> Result<Value> {
    let serializer = Serializer::named(&params.required_text("serializer")?)?;
    Ok(serializer.parse(&params.required_text("stream_or_string")?)?)
}

fn banner(_: &dyn Environment, params: &Params) -> Result<Value> {
    const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
    const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file \
        may be overwritten automatically and without warning.";
    const WIDEST: usize = 1000;
    let text_or = |name, default: &str| anyhow::Ok(params.text(name)?.unwrap_or(default.into()));
    let length = |text: &str| text.chars().count();

    let width = usize::try_from(params.int("width")?.unwrap_or(72)).unwrap_or(0);
    ensure!(width <= WIDEST, "a banner is at most {WIDEST} wide");
    let comment = text_or("commentchar", "#")?;
    let (left, right) = (comment.trim_end(), comment.trim());
    let room = width.saturating_sub(length(left) + length(right) + 2);
    ensure!(room > 0, "Width is too small to render banner");
    let border: String = text_or("borderchar", "#")?.chars().take(1).collect();
    let border = format!("{comment}{}{right}", border.repeat(room + 2));
    let gap = " ".repeat(width.saturating_sub(2 * length(&comment)));
    let spacer = format!("{comment}{gap}{comment}");

    let mut lines = Vec::from_iter(params.text("blockstart")?);
    lines.extend([border.clone(), spacer.clone()]);
    for line in Wrapper::new(room).wrap(&text_or("title", TITLE)?) {
        lines.push(format!("{left} {} {right}", center(&line, room, ' ')));
    }
    lines.push(spacer);
    for line in Wrapper::new(room).wrap(&text_or("text", TEXT)?) {
        lines.push(format!("{left} {line:room$} {right}"));
    }
    lines.push(border);
    lines.extend(params.text("blockend")?);
    lines.extend(params.flag("newline", false).then(String::new));
    Ok(lines.join("\n").into())
}

fn boolstr(_: &dyn Environment, params: &Params) -> Result<Value> {
    let name = params.flag("value", false).to_string();
    Ok(params.named.get(&name).cloned().unwrap_or(name.into()))
}

/// Salt looks the path up in a listing, so only its plainest spelling is found.
fn has(session: &Session, params: &Params, path: &str, kinds: &[EntryKind]) -> Result<bool> {
    if path.starts_with('/') || normalize_path(path) != path {
        return Ok(false);
    }
    let saltenv = params.text("saltenv")?.unwrap_or("base".to_owned());
    let entry = session.files().stat(&saltenv, path)?;
    Ok(entry.is_some_and(|entry| kinds.contains(&entry.kind)))
}

fn exists(session: &Session, params: &Params, kinds: &[EntryKind]) -> Result<Value> {
    Ok(has(session, params, &params.required_text("path")?, kinds)?.into())
}

fn findup(session: &Session, params: &Params) -> Result<Value> {
    let start = normalize_path(&params.text("startpath")?.unwrap_or_default());
    ensure!(
        start == "." || has(session, params, &start, ANY_KIND)?,
        "Starting path not found in the state tree: {start}"
    );
    let names = params.texts("filenames")?;
    let mut directory = start.as_str();
    loop {
        for name in &names {
            let path = normalize_path(&format!("./{directory}/{name}"));
            if has(session, params, &path, ANY_KIND)? {
                return Ok(path.into());
            }
        }
        let above = directory.rsplit_once('/').map_or("", |(above, _)| above);
        directory = Some(above)
            .filter(|_| !directory.is_empty())
            .context("File pattern(s) not found in path ancestry")?;
    }
}
