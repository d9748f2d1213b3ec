//! What the tree declares for dom0 today, and what it has made and no longer declares.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use super::made::Provenance;
use crate::data::Value;
use crate::dispatch::dom0::local::Tree;
use crate::engine::check::{AssignedSls, CheckAssignment, DEEPEST_STEP, DeclaredStep};
use crate::engine::{High, Loader, Low, Observer, Session, SlsFile};
use crate::output::MadeThing;
use crate::qubes::Qube;
use crate::render::Environment;
use crate::system::Mode;
use crate::tree::tops::{self, TopRequest};

/// By their functions a template finds out whether something is there already.
const PROBING_MODULES: [&str; 3] = ["cmd", "file", "qvm"];

/// The words that templates have put to the machine, and those of its answers.
#[derive(Default)]
struct ProbedWords(RefCell<HashSet<String>>);

impl Observer for ProbedWords {
    fn function_handled(&self, function: &str, value: &Value) {
        if PROBING_MODULES.contains(&function.split('.').next().unwrap_or_default()) {
            let text = value.to_text();
            let words = text.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c));
            (self.0.borrow_mut()).extend(words.chain([&*text]).map(plain));
        }
    }
}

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
    /// The SLS that may still want what they no longer give.
    unsure: HashSet<String>,
    probed: HashSet<String>,
    followed: HashSet<String>,
}

impl DeclaredByTree {
    /// An error if any of it cannot be rendered: what is in there may well be declared.
    pub fn read(tree: &Tree, made: &BTreeMap<MadeThing, Provenance>) -> Result<Self> {
        let named = made
            .values()
            .flat_map(|by| by.named.iter().map(|sls| (&by.saltenv, sls)));
        let named = BTreeSet::from_iter(named);
        let probed = ProbedWords::default();
        tree.with_local_session(Mode::Dry, &probed, |session: &Session| {
            let mut declared = Self::default();
            declared.add_run(session, &CheckAssignment::of(AssignedSls::ByTops(None)))?;
            for (saltenv, sls) in named {
                let run = CheckAssignment {
                    saltenv: saltenv.clone(),
                    ..CheckAssignment::of(AssignedSls::Together(vec![sls.clone()]))
                };
                declared.add_run(session, &run)?;
            }
            declared.probed = probed.0.take();
            Ok(declared)
        })
    }

    fn add_run(&mut self, session: &Session, run: &CheckAssignment) -> Result<()> {
        let with_pillar = run.pillar.clone().map(|it| session.with_pillar(it));
        let session = with_pillar.as_ref().unwrap_or(session);
        let mut high = load(session, run)?;
        if high.faults.is_empty() {
            high.resolve();
        }
        if let Some(fault) = high.faults.first() {
            bail!("{fault}");
        }
        let unsure = high.files.iter().filter(|file| goes_by_machine(file));
        self.unsure.extend(unsure.map(|file| file.name.clone()));
        for low in high.into_low() {
            self.add_state(&low);
            // With a pillar of its own, an SLS declares other things than by itself.
            if let Some(Ok(step)) = DeclaredStep::of(&low, session.config(), run.depth)
                && step.target.names_dom0(session.id())
                && let Some(inner) = step.assignment.filter(|it| it.pillar.is_some())
                && run.depth < DEEPEST_STEP
                && self.followed.insert(format!("{:?}", low.arguments))
            {
                self.add_run(session, &inner)?;
            }
        }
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

    /// A macro, a top or an including SLS may give its state only while it is missing.
    fn is_probed(&self, thing: &MadeThing) -> bool {
        let name = match thing {
            MadeThing::Qube { qube } => qube,
            MadeThing::Tag { name, .. } | MadeThing::Feature { name, .. } => name,
            MadeThing::File { path } => path,
        };
        self.probed.contains(&plain(name))
            || self.probed.contains(name.trim_start_matches("service."))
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
        for (thing, provenance) in made {
            if self.has(thing) || self.is_probed(thing) || self.unsure.contains(&provenance.sls) {
                continue;
            }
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

fn load(session: &Session, run: &CheckAssignment) -> Result<High> {
    let (files, saltenv) = (session.files(), run.saltenv.as_deref());
    let mut loader = Loader::new(session);
    if let AssignedSls::ByTops(top_file) = &run.sls {
        let request = TopRequest {
            saltenv: run.saltenv.clone(),
            top_file: top_file.clone(),
        };
        let matches = tops::matches(session, files, session.config(), &request)?;
        matches.iter().for_each(|sls| loader.add_from_top(sls));
    } else if let AssignedSls::Together(names) = &run.sls {
        for sls in names {
            if Loader::environment_of(files, saltenv, sls)?.is_some() {
                loader.add_named(saltenv, sls)?;
            }
        }
    }
    Ok(loader.finish())
}

/// As `{% if not salt['qvm.exists'](name) %}` does, whose states vanish once they have done their
/// work. A slot gives its name only while the state runs.
fn goes_by_machine(file: &SlsFile) -> bool {
    let text = String::from_utf8_lossy(&file.source.bytes);
    let calls = |module: &&str| {
        let starts = ["salt['", "salt[\"", "salt."];
        (starts.iter()).any(|start| text.contains(&format!("{start}{module}.")))
    };
    let chooses = text.split("{%").skip(1).any(|tag| {
        let code = tag.split("%}").next().unwrap_or_default();
        code.split([' ', '-', '+']).any(|word| word == "if")
    });
    text.contains("__slot__") || (chooses && PROBING_MODULES.iter().any(calls))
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
