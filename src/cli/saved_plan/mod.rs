//! `plan --save FILE` and `apply --plan FILE`: apply only what was previewed.

mod premises;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::flags::{Flags, QubeChoice};
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Selection, power_permit};
use crate::qubes::DOM0;
use crate::system::atomic;
use premises::{PlanKey, Premises};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;
const MOST_DIFFERENCES: usize = 20;

#[derive(Args)]
pub struct SaveFlags {
    /// Record in FILE what the plan was made from, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

#[derive(Args)]
pub struct PlanFlags {
    /// Apply what `plan --save FILE` previewed; refuse if the tree, the pillar or a qube's settings differ
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
}

/// Names and keyed digests, and no value.
#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    version: u32,
    /// Tells the dom0 that saved it from another.
    machine: String,
    sls: Vec<String>,
    choice: SavedChoice,
    tree: Premises,
    machines: Premises,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedChoice {
    has_dom0: bool,
    targets: Vec<String>,
    all: bool,
    classes: Vec<String>,
    tags: Vec<String>,
    based_on: Vec<String>,
    exclude: Vec<String>,
}

impl SavedChoice {
    fn of(flags: &Flags) -> Self {
        let Selection {
            targets,
            all,
            classes,
            tags,
            based_on,
            exclude,
        } = flags.selection();
        Self {
            has_dom0: !flags.run.skip_dom0,
            classes: classes.into_iter().map(str::to_owned).collect(),
            targets,
            all,
            tags,
            based_on,
            exclude,
        }
    }

    fn to_flags(&self) -> QubeChoice {
        let has = |class: &str| self.classes.iter().any(|it| it == class);
        let has_no_qube = !self.all
            && [&self.targets, &self.classes, &self.tags, &self.based_on]
                .iter()
                .all(|it| it.is_empty());
        QubeChoice {
            targets: match has_no_qube {
                true => Some(DOM0.to_owned()),
                false => Some(self.targets.join(",")).filter(|names| !names.is_empty()),
            },
            all: self.all,
            templates: has("TemplateVM"),
            standalones: has("StandaloneVM"),
            app: has("AppVM"),
            tags: self.tags.clone(),
            based_on: self.based_on.clone(),
            exclude: self.exclude.clone(),
            ..QubeChoice::default()
        }
    }
}

/// A plan whose preview is under way.
pub struct PlanInProgress {
    path: PathBuf,
    key: PlanKey,
    tree: Premises,
}

impl PlanInProgress {
    pub fn begin(path: PathBuf, tree: &Tree, task: &Task) -> Result<Self> {
        let key = PlanKey::read_or_create()?;
        Ok(Self {
            tree: Premises::of_tree(tree, task, &key, &path)?,
            path,
            key,
        })
    }

    /// The settings are read last, since a qube sets some of its features when it first boots.
    pub fn save(self, tree: &Tree, task: &Task, flags: &Flags) -> Result<()> {
        let edits =
            Premises::of_tree(tree, task, &self.key, &self.path)?.differences_from(&self.tree);
        ensure!(
            edits.is_empty(),
            "the tree was edited during the preview:{}",
            listed(&edits)
        );
        let plan = SavedPlan {
            version: VERSION,
            machine: self.key.digest(&())?,
            sls: task.named_sls(),
            choice: SavedChoice::of(flags),
            machines: Premises::of_machines(tree, task, &self.key)?,
            tree: self.tree,
        };
        let text = serde_json::to_string_pretty(&plan)? + "\n";
        atomic::write(power_permit(), &self.path, text.as_bytes(), 0o600)
    }
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read the plan {}", path.display()))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let is_no_plan = || format!("{} is not a file from `plan --save`", path.display());
        let Versioned { version } = serde_json::from_slice(bytes).with_context(is_no_plan)?;
        ensure!(
            version == VERSION,
            "{} is a plan of version {version}, which this release does not know",
            path.display()
        );
        serde_json::from_slice(bytes).with_context(is_no_plan)
    }

    /// `given` with the plan's SLS and machines. A retry keeps its own, narrower choice.
    pub fn bind(&self, given: &Flags, task: &Task) -> Result<Flags> {
        let mut bound = Flags::parse_quietly(&given.words)
            .ok_or_else(|| anyhow!("cannot read the command line again"))?;
        bound.retry_of.clone_from(&given.retry_of);
        let named = task.named_sls();
        if named.is_empty() && !self.sls.is_empty() {
            bound.command.insert(1, self.sls.join(","));
        } else if named != self.sls {
            bail!("the plan was saved for other SLS; leave them out, since it names its own");
        }
        let chooses = given.dom0_only
            || bound.run.skip_dom0
            || given
                .given_options()
                .iter()
                .any(|word| QubeChoice::is_made_by(word));
        if given.retry_of.is_some() && bound.run.skip_dom0 {
            return Ok(bound);
        }
        bound.run.skip_dom0 |= given.qubes.exclude.iter().any(|name| name == DOM0);
        bound.spare_dom0();
        ensure!(
            !chooses || SavedChoice::of(&bound) == self.choice,
            "the plan was saved for other machines; leave the choice out, since it names its own"
        );
        if !chooses {
            (bound.qubes, bound.run.skip_dom0) = (self.choice.to_flags(), !self.choice.has_dom0);
        }
        Ok(bound)
    }

    /// A retry finds the qubes as the first attempt left them, so only the tree is held to the plan.
    pub fn verify(&self, path: &Path, tree: &Tree, task: &Task, is_retry: bool) -> Result<()> {
        let key = PlanKey::read().filter(|key| key.digest(&()).is_ok_and(|it| it == self.machine));
        let key =
            key.with_context(|| format!("{} was saved on another machine", path.display()))?;
        let mut differences =
            Premises::of_tree(tree, task, &key, path)?.differences_from(&self.tree);
        if !is_retry {
            differences
                .extend(Premises::of_machines(tree, task, &key)?.differences_from(&self.machines));
        }
        ensure!(
            differences.is_empty(),
            "nothing was changed, since this is no longer what {} previewed:{}",
            path.display(),
            listed(&differences)
        );
        Ok(())
    }
}

fn listed(differences: &[String]) -> String {
    let shown = differences.iter().take(MOST_DIFFERENCES);
    let mut text = String::from_iter(shown.map(|line| format!("\n  {line}")));
    if differences.len() > MOST_DIFFERENCES {
        text += &format!("\n  and {} more", differences.len() - MOST_DIFFERENCES);
    }
    text
}
