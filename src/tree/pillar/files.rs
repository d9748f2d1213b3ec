//! Pillar SLS files and their includes.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::Compiler;
use crate::data::limits::MAX_ALIAS_BYTES;
use crate::data::spelling::{MOST_SUGGESTIONS, mentions, nearest_sls};
use crate::data::{Map, Value};
use crate::map;
use crate::render::{self, FactEdits, SourceError, TemplateFile};
use crate::tree::sls;
use crate::tree::tops::TopMatch;

const MAX_INCLUDE_DEPTH: usize = 100;
const MAX_KEY_DEPTH: usize = 16;

/// The files of one environment.
pub struct PillarFiles<'a> {
    compiler: &'a Compiler<'a>,
    /// The environments and names under `ignore_missing`.
    optional: &'a [(&'a str, &'a str)],
    /// Each file's own data, without what it includes: all that Salt gives a second includer.
    rendered: HashMap<String, Map>,
    fact_edits: FactEdits,
    depth: usize,
    /// The weight of what was taken from `rendered`.
    copied: usize,
    missing: usize,
}

/// An SLS, and the file that names it.
#[derive(Clone, Copy)]
struct WantedSls<'a> {
    saltenv: &'a str,
    name: &'a str,
    as_written: &'a str,
    origin: &'a str,
    source: &'a [u8],
    /// The name is on this line or below it.
    line: Option<u32>,
}

impl<'a> PillarFiles<'a> {
    pub fn new(compiler: &'a Compiler<'a>, optional: &'a [(&'a str, &'a str)]) -> Self {
        Self {
            compiler,
            optional,
            rendered: HashMap::new(),
            fact_edits: FactEdits::default(),
            depth: 0,
            copied: 0,
            missing: 0,
        }
    }

    pub fn merge_into(&mut self, pillar: &mut Map, found: &TopMatch) -> Result<()> {
        for name in &sls::expand_or_keep(self.compiler.roots, &found.saltenv, &found.sls)? {
            let wanted = WantedSls {
                saltenv: &found.saltenv,
                name,
                as_written: &found.sls,
                origin: &found.origin,
                source: &found.source,
                line: found.line,
            };
            let data = self.render(wanted, &Map::new())?;
            self.compiler.merger.merge(pillar, data);
        }
        Ok(())
    }

    fn render(&mut self, wanted: WantedSls, variables: &Map) -> Result<Map> {
        let WantedSls { saltenv, name, .. } = wanted;
        let roots = self.compiler.roots;
        let Some(path) = sls::find(roots, saltenv, name)? else {
            if !self.optional.contains(&(saltenv, name)) {
                bail!(self.not_found(wanted)?);
            }
            return Ok(Map::new());
        };
        let origin = roots.origin(saltenv, &path);
        let bytes = roots.read(saltenv, &path)?;
        let source = TemplateFile {
            saltenv,
            path: &path,
            origin: &origin,
            sls: Some(name),
            bytes: &bytes.with_context(|| format!("{origin} has just been removed"))?,
        };
        let machine = self.compiler.machine;
        let rendered = (self.fact_edits)
            .around(&source, || render::render_data(machine, &source, variables))
            .with_context(|| format!("Rendering SLS '{name}' failed"))?;
        let include_line = rendered.line_of(&[&"include".into()]);
        let mut own = match rendered.data {
            Value::Map(data) => data,
            Value::Null => Map::new(),
            _ => bail!("{origin}: SLS '{name}' does not render to a dictionary"),
        };
        let includes = own.remove("include");
        self.rendered.insert(name.to_owned(), own.clone());
        match includes {
            None => Ok(own),
            Some(Value::List(includes)) => {
                ensure!(
                    self.depth < MAX_INCLUDE_DEPTH,
                    "{origin}: includes go deeper than the limit of {MAX_INCLUDE_DEPTH}"
                );
                self.depth += 1;
                let included = self.render_includes(&source, include_line, &includes, variables);
                self.depth -= 1;
                Ok(self.combine(own, included?))
            }
            Some(_) => {
                bail!("{origin}: Include Declaration in SLS '{name}' is not formed as a list")
            }
        }
    }

    fn not_found(&mut self, wanted: WantedSls) -> Result<SourceError> {
        let WantedSls { saltenv, name, .. } = wanted;
        let mut error = SourceError {
            origin: wanted.origin.to_owned(),
            line: wanted.line,
            cause: format!("Specified SLS '{name}' in environment '{saltenv}' is not available"),
            excerpt: String::new(),
        };
        self.missing += 1;
        if self.missing > MOST_SUGGESTIONS {
            return Ok(error);
        }
        if let Some(near) = nearest_sls(name, &sls::matching(self.compiler.roots, saltenv, "*")?) {
            error.cause += &format!("\nDid you mean '{near}'?");
        }
        if let Some(first) = wanted.line {
            let text = SourceError::decode(wanted.origin, wanted.source)?;
            let line = (1..)
                .zip(text.lines())
                .find(|&(number, line)| number >= first && mentions(line, wanted.as_written))
                .map_or(first, |(number, _)| number);
            (error.line, error.excerpt) = (Some(line), render::excerpt(&text, line));
        }
        Ok(error)
    }

    fn render_includes(
        &mut self,
        includer: &TemplateFile,
        include_line: Option<u32>,
        includes: &[Value],
        inherited: &Map,
    ) -> Result<Vec<Map>> {
        let mut included = Vec::new();
        // As in Salt, `defaults` stay in force for the plain includes that follow.
        let mut variables = inherited.clone();
        for include in includes {
            let (pattern, key) = read_include(include, &mut variables)
                .with_context(|| format!("{}: cannot include '{include}'", includer.origin))?;
            for name in &self.names_for(includer, pattern)? {
                let wanted = WantedSls {
                    saltenv: includer.saltenv,
                    name,
                    as_written: pattern,
                    origin: includer.origin,
                    source: includer.bytes,
                    line: include_line,
                };
                let data = match self.rendered.get(name) {
                    Some(own) => {
                        self.copied += own.weight();
                        ensure!(
                            self.copied <= MAX_ALIAS_BYTES,
                            "{}: repeated includes add more than the limit of {MAX_ALIAS_BYTES} bytes",
                            includer.origin
                        );
                        own.clone()
                    }
                    None => self.render(wanted, &variables)?,
                };
                if !data.is_empty() {
                    let keys = key.iter().flat_map(|key| key.rsplit(':'));
                    included.push(keys.fold(data, |inner, key| map! { key => inner }));
                }
            }
        }
        Ok(included)
    }

    /// Salt takes `.name` to mean both the top-level `name` and the one beside the includer.
    fn names_for(&self, includer: &TemplateFile, pattern: &str) -> Result<Vec<String>> {
        let expand = |pattern: &str| sls::expand(self.compiler.roots, includer.saltenv, pattern);
        let mut meant = pattern.to_owned();
        let mut names = expand(&pattern.trim_start_matches('.').replace('/', "."))?;
        if let Some(relative) = pattern.strip_prefix('.') {
            meant = match includer.path.rsplit_once('/') {
                Some((directory, _)) => format!("{}.{relative}", directory.replace('/', ".")),
                None => relative.to_owned(),
            };
            names.extend(expand(&meant)?);
        }
        if names.is_empty() {
            names.push(meant);
        }
        Ok(names)
    }

    fn combine(&self, own: Map, mut layers: Vec<Map>) -> Map {
        let includes_win = self.compiler.config.flag("pillar_includes_override_sls");
        layers.insert(if includes_win { 0 } else { layers.len() }, own);
        let merged = layers.into_iter().reduce(|mut merged, layer| {
            self.compiler.merger.merge(&mut merged, layer);
            merged
        });
        merged.unwrap_or_default()
    }
}

/// The name or glob, and the `key` to put its data under.
fn read_include<'v>(include: &'v Value, variables: &mut Map) -> Result<(&'v str, Option<String>)> {
    let (pattern, settings) = match include {
        Value::Str(pattern) => return Ok((pattern, None)),
        Value::Map(map) => map.iter().next().context("it is empty")?,
        _ => bail!("it is not the name of an SLS"),
    };
    let (Value::Str(pattern), Value::Map(settings)) = (pattern, settings) else {
        bail!("the form is NAME: {{key: KEY, defaults: {{...}}}}");
    };
    *variables = match settings.get("defaults") {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Map(defaults)) => defaults.clone(),
        Some(_) => bail!("'defaults' must be a mapping"),
    };
    let key = settings.get("key").filter(|key| key.is_true());
    let key = key.map(Value::to_string);
    ensure!(
        key.iter().flat_map(|key| key.split(':')).count() <= MAX_KEY_DEPTH,
        "'key' has more than the limit of {MAX_KEY_DEPTH} parts"
    );
    Ok((pattern, key))
}
