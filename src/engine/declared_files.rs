//! The supplier of one call, which refuses whatever that call does not name.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Result, bail};

use super::{Function, Session, SourceRendering, StateCall, Supplier, Template};
use crate::data::path::traverse;
use crate::data::{Map, Value, harmless, python};
use crate::extensions::ModuleKind;
use crate::render::{self, Environment, TemplateFile};
use crate::tree::{RootEntry, Sha256};

/// Serves the files that one call names, and never a path that the host picks: the host may be
/// hostile, and the roots hold other qubes' files.
pub struct DeclaredFiles<'a> {
    session: &'a Session<'a>,
    saltenv: &'a str,
    call: Option<&'a StateCall>,
    name: Option<&'a str>,
    sls: Option<&'a str>,
    arguments: &'a Map,
    rendering: SourceRendering,
    serves_urls: bool,
    /// The URLs in the text of the user's modules, while one of them runs.
    named_by_modules: Option<Vec<String>>,
}

/// The variables that a built-in state gives its template, besides those of its own arguments.
const HOST_VARIABLES: [&str; 5] = ["name", "source", "user", "group", "mode"];

impl<'a> DeclaredFiles<'a> {
    pub fn of_state(
        session: &'a Session<'a>,
        call: &'a StateCall,
        rendering: SourceRendering,
    ) -> Self {
        Self {
            call: Some(call),
            name: Some(&call.name),
            sls: Some(&call.sls),
            rendering,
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
            call: None,
            name: None,
            sls: None,
            arguments,
            rendering: SourceRendering::WhenAsked,
            serves_urls: true,
            named_by_modules: None,
        }
    }

    /// A URL that is given to any other function may be the target's own answer, passed back to it.
    pub fn if_it_reads_sources(self, function: &Function) -> Self {
        Self {
            serves_urls: function.reads_sources,
            ..self
        }
    }

    /// For a state of the user's own modules.
    pub fn for_own_module(self) -> Self {
        let function = self.call.map_or("", |call| &call.function);
        self.for_own(ModuleKind::States, function)
    }

    /// A user's module names files, and asks for templates, in its own text too.
    pub fn for_own(self, kind: ModuleKind, function: &str) -> Self {
        let needed = self.session.own_modules().needed_for(kind, function, false);
        Self {
            named_by_modules: Some(needed.urls()),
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
        let source = TemplateFile {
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
        // Salt's escape for a name that has a `?`.
        let rest = rest.strip_prefix('|').unwrap_or(rest);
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
        if let Some((saltenv, path)) = self.split(url).filter(|_| self.serves_urls)
            && (self
                .name
                .into_iter()
                .chain(self.named_by_modules.iter().flatten().map(String::as_str))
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

    fn may_render(&self, template: &Template) -> bool {
        match (self.arguments.get("template"), template) {
            (Some(language), _) => language.is_true(),
            _ if self.named_by_modules.is_some() => self.session.own_modules().mention("template"),
            (None, Template::Source(_)) => self.rendering == SourceRendering::RootsByDefault,
            (None, Template::Text(_)) => false,
        }
    }

    fn has(&self, argument: &str) -> bool {
        self.arguments.get(argument).is_some_and(Value::is_true)
    }

    /// Whether the call says that its template is the host's: a file there, a download or a grain.
    fn names_text_of_host(&self) -> bool {
        let is_script = self.rendering == SourceRendering::Script && !self.has("source");
        let script = self.name.filter(|_| is_script).map(Value::from);
        let sources = ["source", "sources"].map(|name| self.arguments.get(name));
        let mut sources = sources.into_iter().flatten().chain(&script);
        self.has("contents_grains") || sources.any(is_outside_the_roots)
    }

    /// Whether each line is from the call's arguments, or from the pillar that they name.
    fn is_authors_text(&self, text: &str) -> Result<bool> {
        let mut lines = HashSet::from([String::new()]);
        for value in self.arguments.values().chain(&self.name.map(Value::from)) {
            collect_lines(value, &mut lines);
        }
        let delimiter = self
            .arguments
            .get("contents_delimiter")
            .and_then(Value::as_str);
        for key in self
            .arguments
            .get("contents_pillar")
            .into_iter()
            .flat_map(Value::one_or_many)
        {
            if let Some(value) = self.pillar_value(&key.to_text(), delimiter.unwrap_or(":"))? {
                collect_lines(&value, &mut lines);
                collect_lines(&value.to_string().into(), &mut lines);
            }
        }
        Ok(text.lines().all(|line| lines.contains(line)))
    }

    /// A template builds paths from `tpldir`, `sls` and its own variables, so the host must not
    /// be the one to set those.
    fn template_variables(&self, untrusted_variables: &Map) -> Map {
        let mut variables = untrusted_variables.clone();
        variables.retain(|key, value| match key.as_str() {
            Some("salt" | "grains" | "pillar" | "opts") => false,
            _ if self.named_by_modules.is_some() || !self.session.distrusts_host() => true,
            Some(name) if HOST_VARIABLES.contains(&name) => self.is_plausible(name, value),
            name => name.is_some_and(|name| self.arguments.get(name) == Some(value)),
        });
        for argument in ["defaults", "context"] {
            if let Some(Value::Map(map)) = self.arguments.get(argument) {
                variables.extend(map);
            }
        }
        variables
    }

    /// Whether one of [`HOST_VARIABLES`] is what the call's own arguments would make it.
    fn is_plausible(&self, variable: &str, untrusted: &Value) -> bool {
        let text = untrusted.to_text();
        let given = self
            .arguments
            .get(variable)
            .filter(|given| !given.is_null());
        match variable {
            _ if untrusted.is_null() => true,
            "source" => self.permit(&text).is_ok() || !text.contains("salt://"),
            "name" => self.name.is_some_and(|name| {
                let name = python::normalize_path(name);
                text == name
                    || (name.starts_with('~') || text.starts_with(&name))
                        && harmless::text(&text) == text
            }),
            "mode" => text.bytes().all(|byte| byte.is_ascii_digit()),
            _ => given.is_some_and(|given| given.to_text() == text),
        }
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
    fn stat(&self, url: &str) -> Result<Option<RootEntry>> {
        let (saltenv, path) = self.permit(url)?;
        self.session.files().stat(saltenv, path)
    }

    fn list(&self, url: &str) -> Result<Vec<RootEntry>> {
        let (saltenv, directory) = self.permit(url)?;
        let mut entries = self.session.files().list(saltenv, directory)?;
        let directory = crate::tree::normalise(directory).unwrap_or_default();
        for entry in &mut entries {
            if let Some(relative) = entry.path.strip_prefix(&directory) {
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
        if !self.may_render(template) {
            bail!("this state names no template");
        }
        let variables = self.template_variables(variables);
        let render = |session: &Session, saltenv, path, origin: &str, bytes: &[u8]| {
            let source = TemplateFile {
                saltenv,
                path,
                origin,
                sls: self.sls,
                bytes,
            };
            match self.arguments.get("template").and_then(Value::as_str) {
                Some("py") => render::render_python_text(session, &source, &variables),
                _ => render::render_text(session, &source, &variables),
            }
        };
        match template {
            Template::Source(url) => {
                let (saltenv, path) = self.permit(url)?;
                let files = self.session.files();
                let Some(bytes) = files.read(saltenv, path)? else {
                    bail!("Source file {url} not found in saltenv '{saltenv}'");
                };
                render(
                    self.session,
                    saltenv,
                    path,
                    &files.origin(saltenv, path),
                    &bytes,
                )
            }
            Template::Text(text) => {
                let session = match (self.is_authors_text(text)?, self.names_text_of_host()) {
                    (false, false) => bail!("this is not the template that the state names"),
                    (false, true) if self.session.distrusts_host() => &self.session.without_roots(),
                    // A function's arguments, unlike a state's, have not been vetted for answers.
                    _ if self.name.is_none() && self.session.distrusts_host() => {
                        &self.session.without_roots()
                    }
                    _ => self.session,
                };
                let origin = self.name.unwrap_or("<template>");
                render(session, self.saltenv, "", origin, text.as_bytes())
            }
        }
    }

    fn pillar(&self) -> Result<Map> {
        Ok(Map::clone(&*self.session.pillar()?))
    }

    fn pillar_value(&self, key: &str, delimiter: &str) -> Result<Option<Value>> {
        Ok(traverse(&*self.session.pillar()?, key, delimiter).cloned())
    }

    fn ask_ahead(&self, listener: &dyn Supplier) {
        if let Some(call) = self
            .call
            .filter(|call| self.named_by_modules.is_none() && !call.is_watch_reaction)
            && let Some(state) = self.session.catalog().state(&call.function)
        {
            // The state itself meets the same fault, and reports it.
            let _ = (state.asks_ahead)(call, listener);
        }
    }

    fn report_progress(&self, percent: f32) {
        self.session.observer().progress(percent);
    }
}
