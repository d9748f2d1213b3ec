//! Finding the top files of a tree, and deciding which of their sections count.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::cache::remembered;
use super::{Part, Top, TopFile, TopKind, TopRequest, TopSource, drop_ins, environment_order};
use crate::data::{Map, Value};
use crate::map;
use crate::render::Environment;
use crate::system::glob;
use crate::tree::{Config, Files, matchers, sls};

/// What `top.get_top` returns. A merged mapping could keep neither the drop-ins' order nor their
/// separate matchers, so it is a top that includes their directory, and we read that ourselves.
pub fn drop_in_request(directory: &str) -> Map {
    map! { "include" => vec![format!("salt://{directory}")] }
}

/// Whether the drop-ins count, judged without rendering anything.
pub fn reads_drop_ins(files: &dyn Files, config: &Config) -> Result<bool> {
    let top = source(files, "base", &top_path(config, None))?;
    Ok(top
        .first()
        .map_or(config.is_qubes(), |top| top.mentions("get_top")))
}

fn top_path(config: &Config, chosen: Option<&str>) -> String {
    let path = chosen
        .map(str::to_owned)
        .or_else(|| config.text("state_top"));
    let path = path.as_deref().unwrap_or("top.sls");
    let path = path.strip_prefix("salt://").unwrap_or(path);
    path.trim_start_matches('/').to_owned()
}

/// The file, or nothing.
fn source(files: &dyn Files, saltenv: &str, path: &str) -> Result<Arc<[TopSource]>> {
    remembered(files, format!("{saltenv}:{path}"), || {
        Ok(Vec::from_iter(TopSource::read(files, saltenv, path)?))
    })
}

type Excuse<'a> = &'a dyn Fn(&str, anyhow::Error) -> Result<()>;

struct Gatherer<'a> {
    machine: &'a dyn Environment,
    files: &'a dyn Files,
    config: &'a Config,
    excuse: Excuse<'a>,
    nodegroups: Map,
    /// Each `top.sls` and include, with the environment that it is in.
    found: Vec<(String, Arc<TopFile>)>,
    drop_in_directory: Option<String>,
}

impl Top {
    pub fn read(
        kind: TopKind,
        machine: &dyn Environment,
        files: &dyn Files,
        config: &Config,
        request: &TopRequest,
    ) -> Result<Self> {
        Self::read_excusing(kind, machine, files, config, request, &|_, error| {
            Err(error)
        })
    }

    /// Like [`Top::read`], but a file that fails is left out if `excuse` takes its origin and error.
    pub fn read_excusing(
        kind: TopKind,
        machine: &dyn Environment,
        files: &dyn Files,
        config: &Config,
        request: &TopRequest,
        excuse: Excuse,
    ) -> Result<Self> {
        let order = environment_order(files, config);
        let only_saltenv = request.saltenv.clone().or_else(|| match kind {
            TopKind::States => config.text("saltenv"),
            TopKind::Pillar => None,
        });
        let searched = match &only_saltenv {
            Some(only) => vec![only.clone()],
            None => searched_environments(kind, config, &order),
        };
        let mut gatherer = Gatherer {
            machine,
            files,
            config,
            excuse,
            nodegroups: matchers::nodegroups(&config.opts),
            found: Vec::new(),
            drop_in_directory: None,
        };
        let path = top_path(config, request.top_file.as_deref());
        for saltenv in &searched {
            gatherer.add_with_includes(saltenv, &path)?;
        }
        // With no `top.sls` of `base` rendered, nothing could ask for the drop-ins.
        if request.top_file.is_none() && !gatherer.has_top("base") && reads_drop_ins(files, config)?
        {
            gatherer.drop_in_directory = Some(drop_ins::directory_name(config));
        }

        let part = |(home, file): &(String, Arc<TopFile>)| Part {
            ignored: match kind {
                TopKind::States if only_saltenv.is_none() => gatherer.ignored_sections(home, file),
                _ => Vec::new(),
            },
            file: file.clone(),
        };
        let mut parts: Vec<_> = gatherer.found.iter().map(part).collect();
        parts.extend(gatherer.drop_ins()?);
        Ok(Self {
            kind,
            order,
            only_saltenv,
            parts,
        })
    }

    /// The files that were read: every `top.sls` with its includes, then the drop-ins.
    pub fn files(&self) -> impl Iterator<Item = &TopFile> {
        self.parts.iter().map(|part| &*part.file)
    }
}

/// The environments whose `top.sls` is read.
fn searched_environments(kind: TopKind, config: &Config, order: &[String]) -> Vec<String> {
    let listed = config.list("env_order");
    match (kind, config.text("state_top_saltenv")) {
        (TopKind::States, Some(only)) => vec![only],
        (TopKind::States, None) if !listed.is_empty() => {
            let is_listed = |name: &&String| listed.contains(&Value::from(*name));
            order.iter().filter(is_listed).cloned().collect()
        }
        _ => order.to_vec(),
    }
}

impl Gatherer<'_> {
    fn render(&self, source: &TopSource) -> Result<Arc<TopFile>> {
        let leave_out = |error| (self.excuse)(source.origin(), error).map(|()| Arc::default());
        source
            .render(self.machine, &self.nodegroups)
            .or_else(leave_out)
    }

    fn has_top(&self, saltenv: &str) -> bool {
        self.found.iter().any(|(home, _)| home == saltenv)
    }

    fn add_with_includes(&mut self, saltenv: &str, top_path: &str) -> Result<()> {
        let mut seen = vec![top_path.to_owned()];
        let mut unread = VecDeque::from([top_path.to_owned()]);
        while let Some(path) = unread.pop_front() {
            for source in source(self.files, saltenv, &path)?.iter() {
                let file = self.render(source)?;
                for included in self.included_paths(saltenv, &file)? {
                    if !seen.contains(&included) {
                        seen.push(included.clone());
                        unread.push_back(included);
                    }
                }
                self.found.push((saltenv.to_owned(), file));
            }
        }
        Ok(())
    }

    fn included_paths(&mut self, saltenv: &str, file: &TopFile) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for include in &file.includes {
            if let Some(directory) = include.strip_prefix("salt://") {
                self.drop_in_directory = Some(directory.to_owned());
                continue;
            }
            let names = sls::expand(self.files, saltenv, include)?;
            if names.is_empty() && !glob::has_wildcard(include) {
                let origin = &file.origin;
                let fault = anyhow!("{origin}: the include '{include}' names no file");
                (self.excuse)(origin, fault)?;
            }
            for name in names {
                paths.extend(sls::find(self.files, saltenv, &name)?);
            }
        }
        Ok(paths)
    }

    fn ignored_sections(&self, home: &str, file: &TopFile) -> Vec<(String, String)> {
        let with_reason = |section: &str| Some((section.to_owned(), self.why_not(home, section)?));
        file.sections()
            .into_iter()
            .filter_map(with_reason)
            .collect()
    }

    /// Salt's `top_file_merging_strategy`, for a section of a `top.sls` in the environment `home`.
    fn why_not(&self, home: &str, section: &str) -> Option<String> {
        let is_in_base = || {
            let mut tops = self.found.iter();
            tops.any(|(home, file)| home == "base" && file.sections().contains(&section))
        };
        let only_own = || format!("the top of '{home}' speaks for '{home}:' only");
        match self.config.text("top_file_merging_strategy").as_deref() {
            Some("merge_all") => None,
            Some("same") => {
                let is_default = self.config.text("default_top").as_deref() == Some(home);
                let stands_in = is_default && !self.has_top(section);
                (section != home && !stands_in).then(only_own)
            }
            _ if home == "base" => None,
            _ if section != home => Some(only_own()),
            _ if home == "user" && self.config.is_qubes() => None,
            _ => is_in_base().then(|| "the top of 'base' has that section too".to_owned()),
        }
    }

    fn drop_ins(&self) -> Result<Vec<Part>> {
        let Some(directory) = &self.drop_in_directory else {
            return Ok(Vec::new());
        };
        let sources = remembered(self.files, format!("{directory}/*"), || {
            TopSource::read_drop_ins(self.files, self.config, directory)
        })?;
        let part = |source: &TopSource| {
            let file = self.render(source)?;
            if !file.includes.is_empty() {
                let origin = &file.origin;
                bail!("{origin}: a drop-in cannot have 'include'; enable the other top instead");
            }
            let ignored = Vec::new();
            Ok(Part { file, ignored })
        };
        sources.iter().map(part).collect()
    }
}
