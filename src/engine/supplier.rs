//! What a host may ask of the controller while it runs one state or function.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Session, StateCall};
use crate::data::{Map, Value};
use crate::render::{self, Environment, Source};
use crate::tree::{Entry, Sha256};

/// What to render with the running call's `defaults`, `context` and other arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Template {
    /// A `salt://` URL.
    Source(String),
    /// Text that the host has: `contents`, a file of its own or a download.
    Text(String),
}

/// A `url` is `salt://PATH` or `salt://PATH?saltenv=ENV`. It must stand in the running call's
/// arguments, or lie below a directory that does.
pub trait Supplier {
    fn stat(&self, url: &str) -> Result<Option<Entry>>;

    /// Everything below a directory, with paths relative to it.
    fn list(&self, url: &str) -> Result<Vec<Entry>>;

    fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()>;

    /// Reads the whole file, so compare sizes first.
    fn digest(&self, url: &str) -> Result<Sha256>;

    /// Jinja. Refused unless the call has a `template` argument. `variables` are those that
    /// only the host knows; the call's own win over them.
    fn render(&self, template: &Template, variables: &Map) -> Result<String>;

    /// The host's own pillar.
    fn pillar(&self) -> Result<Map>;

    /// How far a long call has come, from 0 to 100.
    fn report_progress(&self, percent: f32);
}

/// Serves the files that one call names, and never a path that the host picks: the host may be
/// hostile, and the roots hold other qubes' files.
pub struct DeclaredFiles<'a> {
    session: &'a Session<'a>,
    saltenv: &'a str,
    name: Option<&'a str>,
    sls: Option<&'a str>,
    arguments: &'a Map,
    renders_by_default: bool,
    /// The URLs in the text of the user's modules, while one of them runs.
    named_by_modules: Vec<String>,
    /// Its name may be its source.
    is_script: bool,
}

impl<'a> DeclaredFiles<'a> {
    pub fn of_state(session: &'a Session<'a>, call: &'a StateCall) -> Self {
        Self {
            name: Some(&call.name),
            sls: Some(&call.sls),
            renders_by_default: matches!(
                call.function.as_str(),
                "file.append" | "file.prepend" | "file.blockreplace"
            ),
            is_script: call.function.ends_with("script"),
            ..Self::of_function(session, &call.saltenv, &call.params.named)
        }
    }

    pub fn of_function(session: &'a Session<'a>, saltenv: &'a str, arguments: &'a Map) -> Self {
        let saltenv = arguments
            .get("saltenv")
            .and_then(Value::as_str)
            .unwrap_or(saltenv);
        Self {
            session,
            saltenv,
            name: None,
            sls: None,
            arguments,
            renders_by_default: false,
            is_script: false,
            named_by_modules: Vec::new(),
        }
    }

    /// A user's module names files, and asks for templates, in its own text too.
    pub fn for_own_module(self) -> Self {
        let sources = self.session.own_modules();
        Self {
            renders_by_default: sources.mention("template"),
            named_by_modules: sources.urls(),
            ..self
        }
    }

    /// Fails if the file, where there is one, has a fault of Jinja syntax.
    pub fn parse_template(&self, url: &str) -> Result<()> {
        let (saltenv, path) = self.permit(url)?;
        let files = self.session.files();
        let Some(bytes) = files.read(saltenv, path)? else {
            return Ok(());
        };
        let source = Source {
            saltenv,
            path,
            origin: &files.origin(saltenv, path),
            sls: self.sls,
            bytes: &bytes,
        };
        render::parse_text(&self.session.config().opts, &source)
    }

    fn split<'u>(&self, url: &'u str) -> Option<(&'u str, &'u str)>
    where
        'a: 'u,
    {
        let rest = url.strip_prefix("salt://")?;
        let (path, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, self.saltenv));
        Some((saltenv, path.trim_matches('/')))
    }

    fn covers(&self, declared: &str, saltenv: &str, path: &str) -> bool {
        self.split(declared)
            .is_some_and(|(declared_env, declared_path)| {
                let is_below = |rest: &str| {
                    (rest.starts_with('/') || declared_path.is_empty())
                        && !rest.split('/').any(|part| part == "..")
                };
                declared_env == saltenv
                    && path
                        .strip_prefix(declared_path)
                        .is_some_and(|rest| rest.is_empty() || is_below(rest))
            })
    }

    fn declares(&self, value: &Value, saltenv: &str, path: &str) -> bool {
        let inside = |item| self.declares(item, saltenv, path);
        match value {
            Value::Str(declared) => self.covers(declared, saltenv, path),
            Value::List(items) => items.iter().any(inside),
            Value::Map(map) => map.keys().chain(map.values()).any(inside),
            _ => false,
        }
    }

    /// The environment and path of a URL that the call declares.
    fn permit<'u>(&self, url: &'u str) -> Result<(&'u str, &'u str)>
    where
        'a: 'u,
    {
        if let Some((saltenv, path)) = self.split(url)
            && (self
                .name
                .into_iter()
                .chain(self.named_by_modules.iter().map(String::as_str))
                .any(|declared| self.covers(declared, saltenv, path))
                || self
                    .arguments
                    .values()
                    .any(|value| self.declares(value, saltenv, path)))
        {
            return Ok((saltenv, path));
        }
        bail!("'{url}' is not among the files that this state names")
    }

    /// A template can read the roots, so the host may write its own only where the call says that
    /// the template is the host's: a file of its own, a download or a grain.
    fn names_template_text(&self, text: &str) -> Result<bool> {
        let has = |name| self.arguments.get(name).is_some_and(Value::is_true);
        let name = self.name.map(Value::from);
        let sources = ["source", "sources"].map(|name| self.arguments.get(name));
        let script = name.as_ref().filter(|_| self.is_script && !has("source"));
        let mut sources = sources.into_iter().flatten().chain(script);
        if has("contents_grains") || sources.any(is_outside_the_roots) {
            return Ok(true);
        }
        let mut lines = HashSet::from([String::new()]);
        for value in self.arguments.values().chain(&name) {
            collect_lines(value, &mut lines);
        }
        if has("contents_pillar") {
            for value in self.session.pillar()?.values() {
                collect_lines(value, &mut lines);
            }
        }
        Ok(text.lines().all(|line| lines.contains(line)))
    }

    fn template_variables(&self, from_host: &Map) -> Map {
        let mut variables = from_host.clone();
        variables
            .retain(|key, _| !matches!(key.as_str(), Some("salt" | "grains" | "pillar" | "opts")));
        for argument in ["defaults", "context"] {
            if let Some(Value::Map(map)) = self.arguments.get(argument) {
                variables.extend(map);
            }
        }
        variables
    }
}

/// A list of sources may pair each with its hash.
fn is_outside_the_roots(source: &Value) -> bool {
    match source {
        Value::Str(url) => !url.starts_with("salt://"),
        Value::List(sources) => sources.iter().any(is_outside_the_roots),
        Value::Map(hashes) => hashes.keys().any(is_outside_the_roots),
        _ => false,
    }
}

fn collect_lines(value: &Value, lines: &mut HashSet<String>) {
    match value {
        Value::List(items) => items.iter().for_each(|item| collect_lines(item, lines)),
        Value::Map(map) => map.values().for_each(|item| collect_lines(item, lines)),
        Value::Bytes(bytes) => lines.extend(String::from_utf8_lossy(bytes).lines().map(Into::into)),
        scalar => lines.extend(scalar.to_string().lines().map(Into::into)),
    }
}

impl Supplier for DeclaredFiles<'_> {
    fn stat(&self, url: &str) -> Result<Option<Entry>> {
        let (saltenv, path) = self.permit(url)?;
        self.session.files().stat(saltenv, path)
    }

    fn list(&self, url: &str) -> Result<Vec<Entry>> {
        let (saltenv, directory) = self.permit(url)?;
        let mut entries = self.session.files().list(saltenv, directory)?;
        for entry in &mut entries {
            if let Some(relative) = entry.path.strip_prefix(directory) {
                entry.path = relative.trim_start_matches('/').to_owned();
            }
        }
        Ok(entries)
    }

    fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()> {
        let (saltenv, path) = self.permit(url)?;
        self.session.files().copy_to(saltenv, path, sink)
    }

    fn digest(&self, url: &str) -> Result<Sha256> {
        let (saltenv, path) = self.permit(url)?;
        self.session.files().digest(saltenv, path)
    }

    fn render(&self, template: &Template, variables: &Map) -> Result<String> {
        if !self
            .arguments
            .get("template")
            .map_or(self.renders_by_default, Value::is_true)
        {
            bail!("this state names no template");
        }
        let variables = self.template_variables(variables);
        let render = |saltenv, path, origin: &str, bytes: &[u8]| {
            let source = Source {
                saltenv,
                path,
                origin,
                sls: self.sls,
                bytes,
            };
            render::render_text(self.session, &source, &variables)
        };
        match template {
            Template::Source(url) => {
                let (saltenv, path) = self.permit(url)?;
                let files = self.session.files();
                let Some(bytes) = files.read(saltenv, path)? else {
                    bail!("Source file {url} not found in saltenv '{saltenv}'");
                };
                render(saltenv, path, &files.origin(saltenv, path), &bytes)
            }
            Template::Text(text) if !self.names_template_text(text)? => {
                bail!("this is not the template that the state names")
            }
            Template::Text(text) => render(
                self.saltenv,
                "",
                self.name.unwrap_or("<template>"),
                text.as_bytes(),
            ),
        }
    }

    fn pillar(&self) -> Result<Map> {
        Ok(Map::clone(&*self.session.pillar()?))
    }

    fn report_progress(&self, percent: f32) {
        self.session.observer().progress(percent);
    }
}
