//! The list of what dom0's states have made: qubes, tags, features and files.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::cli::console;
use crate::cli::flags::Flags;
use crate::data::secrets;
use crate::dispatch::{Performed, Task};
use crate::output::{MadeThing, Making, makings_of};
use crate::system::{Mode, Permit, atomic, disk};

const FILE: &str = "/var/lib/qubesctl/made.json";
const VERSION: u32 = 1;
/// Past this, no more are noted.
const MAX_THINGS: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub sls: String,
    /// What must be rendered besides the highstate, to see whether the tree still declares it.
    pub named: Vec<String>,
    pub saltenv: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    things: Vec<(MadeThing, Provenance)>,
}

pub fn read() -> Result<BTreeMap<MadeThing, Provenance>> {
    let read = || {
        let bytes = match fs::read(FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
            bytes => bytes?,
        };
        let stored: Stored = serde_json::from_slice(&bytes)?;
        let version = stored.version;
        ensure!(
            version == VERSION,
            "it is of version {version}, which this release does not know"
        );
        Ok(stored.things.into_iter().collect())
    };
    read().with_context(|| format!("cannot read {FILE}"))
}

/// dom0's lock keeps two runs from doing this at once.
pub fn remember(flags: &Flags, task: &Task, performed: &Performed) {
    let salt = &flags.salt;
    let places = [&salt.config_dir, &salt.file_root, &salt.pillar_root];
    let is_usual_tree = places.iter().all(|place| place.is_none()) && salt.id.is_none();
    let Some(report) = performed.execution.answer.report() else {
        return;
    };
    if report.mode == Mode::Dry || performed.changed == 0 || !is_usual_tree {
        return;
    }
    if let Err(error) = update(makings_of(report), task) {
        console::complain(&format!(
            "status will not know what this run made: {error:#}"
        ));
    }
}

fn holds_secret(thing: &MadeThing) -> bool {
    let text = format!("{thing:?}");
    secrets::mask_certain(&text) != text
}

fn update(makings: Vec<Making>, task: &Task) -> Result<()> {
    if makings.is_empty() {
        return Ok(());
    }
    // What a command line asked for was never the tree's to declare.
    let is_of_tree = !["pillar", "pillarenv"]
        .iter()
        .any(|key| task.args.keyword.contains(key))
        && (task.is_highstate() || !task.named_sls().is_empty());
    let mut things = read()?;
    for making in makings {
        match making {
            Making::Removed(MadeThing::Qube { qube }) => {
                things.retain(|thing, _| thing.qube() != Some(&qube));
            }
            Making::Removed(thing) => drop(things.remove(&thing)),
            Making::Made {
                thing,
                sls,
                is_nested,
            } if is_of_tree && !holds_secret(&thing) && things.len() < MAX_THINGS => {
                let mut named = task.named_sls();
                named.extend(is_nested.then(|| sls.clone()));
                let saltenv = task.keyword_text("saltenv");
                things.insert(
                    thing,
                    Provenance {
                        sls,
                        named,
                        saltenv,
                    },
                );
            }
            Making::Made { .. } => {}
        }
    }
    things.retain(|thing, _| !matches!(thing, MadeThing::File { path } if fs::symlink_metadata(path).is_err()));
    let things = things.into_iter().collect();
    let bytes = serde_json::to_vec(&Stored {
        version: VERSION,
        things,
    })?;
    #[expect(clippy::disallowed_methods, reason = "our own record, of a real run")]
    let permit = Permit::grant();
    disk::create_dir_all(permit, Path::new(FILE).with_file_name(""), 0o700)?;
    atomic::write(permit, Path::new(FILE), &bytes, 0o600)
}
