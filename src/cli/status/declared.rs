//! What the tree declares for dom0 today, and what it has made and no longer declares.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use super::made::Provenance;
use crate::data::Value;
use crate::dispatch::dom0::local::Tree;
use crate::engine::{High, Loader, Low, Session, Unobserved};
use crate::output::MadeThing;
use crate::qubes::Qube;
use crate::system::Mode;
use crate::tree::tops::{self, TopRequest};

#[derive(Default)]
pub struct DeclaredByTree {
    /// Every word in a state about qubes, and in the target of a step.
    pub mentions: HashSet<String>,
    /// By qube: the words under `tags`, and under `features` or `service`.
    qubes: HashMap<String, [HashSet<String>; 2]>,
    /// Each state's name, and the directories above it.
    paths: HashSet<String>,
    /// Directories whose contents a state brings along.
    filled: HashSet<String>,
}

impl DeclaredByTree {
    /// An error if any of it cannot be rendered: what is in there may well be declared.
    pub fn read(tree: &Tree, made: &BTreeMap<MadeThing, Provenance>) -> Result<Self> {
        let named = made
            .values()
            .flat_map(|by| by.named.iter().map(|sls| (&by.saltenv, sls)));
        let named = BTreeSet::from_iter(named);
        tree.with_local_session(Mode::Dry, &Unobserved, |session: &Session| {
            let (files, mut declared) = (session.files(), Self::default());
            let matches = tops::matches(session, files, session.config(), &TopRequest::default())?;
            declared.add(Loader::highstate(session, &matches))?;
            for (saltenv, sls) in named {
                if Loader::environment_of(files, saltenv.as_deref(), sls)?.is_some() {
                    let mut loader = Loader::new(session);
                    loader.add_named(saltenv.as_deref(), sls)?;
                    declared.add(loader.finish())?;
                }
            }
            Ok(declared)
        })
    }

    fn add(&mut self, mut high: High) -> Result<()> {
        if high.faults.is_empty() {
            high.resolve();
        }
        if let Some(fault) = high.faults.first() {
            bail!("{fault}");
        }
        high.into_low().iter().for_each(|low| self.add_state(low));
        Ok(())
    }

    fn add_state(&mut self, low: &Low) {
        let name = low.name.to_string();
        let arguments = Value::from(crate::data::Map::clone(&low.arguments));
        match low.module.as_str() {
            "qvm" => {
                add_words(&arguments, &mut self.mentions);
                self.mentions.insert(name.clone());
                let [tags, features] = self.qubes.entry(name).or_default();
                let section = |action| match low.function == action {
                    true => &arguments,
                    false => arguments.get(action).unwrap_or(&Value::Null),
                };
                add_words(section("tags"), tags);
                add_words(section("features"), features);
                add_words(section("service"), features);
            }
            "salt" => add_words(
                arguments.get("tgt").unwrap_or(&Value::Null),
                &mut self.mentions,
            ),
            _ => {
                if matches!(low.function.as_str(), "recurse" | "extracted") {
                    self.filled.insert(plain(&name));
                }
                let above = Path::new(&name).ancestors();
                self.paths
                    .extend(above.map(|path| plain(&path.to_string_lossy())));
            }
        }
    }

    fn has(&self, thing: &MadeThing) -> bool {
        match thing {
            MadeThing::Qube { qube } => self.qubes.contains_key(qube),
            MadeThing::Tag { qube, name } => {
                (self.qubes.get(qube)).is_some_and(|[tags, _]| tags.contains(name))
            }
            MadeThing::Feature { qube, name } => self.qubes.get(qube).is_some_and(|[_, words]| {
                words.contains(name) || words.contains(name.trim_start_matches("service."))
            }),
            MadeThing::File { path } => {
                let mut above = Path::new(path).ancestors();
                self.paths.contains(&plain(path))
                    || above.any(|above| self.filled.contains(&plain(&above.to_string_lossy())))
            }
        }
    }

    /// What is still there, less what would go with a qube that is listed itself.
    pub fn leftovers<'a>(
        &self,
        tree: &Tree,
        all: &[Qube],
        made: &'a BTreeMap<MadeThing, Provenance>,
    ) -> Result<Vec<(&'a MadeThing, &'a Provenance)>> {
        let mut left = Vec::new();
        let mut whole_qubes = HashSet::new();
        for (thing, provenance) in made.iter().filter(|(thing, _)| !self.has(thing)) {
            let is_gone = |qube: &str| all.iter().all(|its| its.name != qube);
            if (thing.qube()).is_some_and(|qube| is_gone(qube) || whole_qubes.contains(qube)) {
                continue;
            }
            let is_there = match thing {
                MadeThing::Qube { qube } => whole_qubes.insert(qube.as_str()),
                MadeThing::Tag { qube, name } => tree.admin.tags(qube)?.contains(name),
                MadeThing::Feature { qube, name } => tree.admin.feature(qube, name)?.is_some(),
                MadeThing::File { path } => fs::symlink_metadata(path).is_ok(),
            };
            left.extend(is_there.then_some((thing, provenance)));
        }
        Ok(left)
    }
}

/// Without doubled and closing slashes.
fn plain(path: &str) -> String {
    let parts = std::path::PathBuf::from_iter(Path::new(path).components());
    parts.to_string_lossy().into_owned()
}

fn add_words(value: &Value, words: &mut HashSet<String>) {
    match value {
        Value::Null => {}
        Value::List(items) => items.iter().for_each(|item| add_words(item, words)),
        Value::Map(map) => map.iter().for_each(|(key, inner)| {
            add_words(key, words);
            add_words(inner, words);
        }),
        other => words.extend(other.to_string().split([',', ' ']).map(str::to_owned)),
    }
}

/// In words, and as the state that would remove it.
pub fn describe(thing: &MadeThing) -> (String, String) {
    // JSON's quoting is YAML's too.
    let quoted = |text: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_./-".contains(c);
        match text.chars().all(is_plain) && crate::data::parse_word(text).as_str() == Some(text) {
            true => text.to_owned(),
            false => serde_json::Value::from(text).to_string(),
        }
    };
    let with = |state: &str, qube: &str, verb: &str, name: &str| {
        let id = quoted(&format!("{qube}-without-{name}"));
        format!(
            "{id}: {{{state}: [name: {}, {verb}: [{}]]}}",
            quoted(qube),
            quoted(name)
        )
    };
    match thing {
        MadeThing::Qube { qube } => (
            format!("qube {qube}"),
            format!("{}: qvm.absent", quoted(qube)),
        ),
        MadeThing::Tag { qube, name } => (
            format!("tag {name} of {qube}"),
            with("qvm.tags", qube, "del", name),
        ),
        MadeThing::Feature { qube, name } => (
            format!("feature {name} of {qube}"),
            with("qvm.features", qube, "default", name),
        ),
        MadeThing::File { path } => (
            format!("file {path}"),
            format!("{}: file.absent", quoted(path)),
        ),
    }
}
