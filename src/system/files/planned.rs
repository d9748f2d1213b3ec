//! What the earlier states of a dry run would have done to the disk, so that a later one is judged
//! by that. In a real run there are no notes, and every answer is the disk's.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Error, Result};

use super::disclosure::FileSecrecy;
use super::permissions::Permissions;
use crate::data::Map;
use crate::system::disk::{self, LastLink};
use crate::system::paths;

/// Of all planned files together. Further ones are noted without their contents.
const CONTENTS_LIMIT: usize = 64 << 20;

/// Whether the states of a module note here what they would do, or touch no file.
pub fn is_foreseen(module: &str) -> bool {
    ["file", "archive", "ini", "host", "ssh_auth", "qvm", "test"].contains(&module)
}

/// Stops a state of a dry run without failing it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotKnownYet(pub String);

#[derive(Clone, Debug)]
pub enum Planned {
    Absent,
    /// A new one, which holds only what is planned.
    Directory,
    Link(PathBuf),
    File {
        contents: Option<Rc<[u8]>>,
        secrecy: FileSecrecy,
    },
    /// Anything may be at it and below it.
    Unknown,
}

impl Planned {
    pub const SOME_FILE: Self = Self::File {
        contents: None,
        secrecy: FileSecrecy::Open,
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathKind {
    Directory,
    Link,
    File,
    Other,
}

impl PathKind {
    pub fn of(found: &Metadata) -> Self {
        match found.file_type() {
            kind if kind.is_dir() => Self::Directory,
            kind if kind.is_symlink() => Self::Link,
            kind if kind.is_file() => Self::File,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Default)]
pub struct PlannedFiles {
    /// By real path.
    notes: RefCell<BTreeMap<PathBuf, Planned>>,
    /// Of what is on the disk already.
    permissions: RefCell<HashMap<PathBuf, Permissions>>,
    kept_bytes: Cell<usize>,
    /// By module, the last state that would change something and cannot say what.
    pending: RefCell<Vec<(String, String)>>,
    /// Function, ID and name.
    states: RefCell<HashSet<[String; 3]>>,
}

impl PlannedFiles {
    /// Puts back what a clone has kept.
    pub fn restore(&self, earlier: Self) {
        self.notes.replace(earlier.notes.into_inner());
        self.permissions.replace(earlier.permissions.into_inner());
        self.kept_bytes.set(earlier.kept_bytes.get());
        self.pending.replace(earlier.pending.into_inner());
        self.states.replace(earlier.states.into_inner());
    }

    /// A state that comes again belongs to another dry run, and must not meet its own notes.
    pub fn begin_state(&self, state: [String; 3]) {
        if self.states.borrow().contains(&state) {
            self.restore(Self::default());
        }
        self.states.borrow_mut().insert(state);
    }

    /// To be told of each state that would change something.
    pub fn note_state(&self, function: &str, id: &str, is_unknown: bool) {
        let module = function.split('.').next().unwrap_or_default();
        if is_unknown || !is_foreseen(module) {
            let mut pending = self.pending.borrow_mut();
            pending.retain(|(earlier, _)| earlier != module);
            pending.push((module.to_owned(), format!("{function} '{id}'")));
        }
    }

    /// A file is noted where a link at `path` leads; anything else takes the link's place.
    pub fn note(&self, path: &Path, planned: Planned) {
        let is_file = matches!(planned, Planned::File { .. });
        let key = match self.at(path, LastLink::Keep) {
            Some(Planned::Directory) if matches!(planned, Planned::Directory) => return,
            Some(Planned::Link(target)) if is_file => {
                key_of(&paths::parent(path).join(target), LastLink::Follow)
            }
            None if is_file => key_of(path, LastLink::Follow),
            _ => key_of(path, LastLink::Keep),
        };
        let Some(key) = key else {
            return;
        };
        let is_missing = |above: &&Path| match self.noted(above) {
            Some(planned) => matches!(planned, Planned::Absent),
            None => !above.is_dir(),
        };
        let missing = Vec::from_iter(
            key.ancestors()
                .skip(1)
                .take_while(is_missing)
                .map(Path::to_owned),
        );
        let mut notes = self.notes.borrow_mut();
        if !matches!(planned, Planned::Absent) {
            notes.extend(missing.into_iter().map(|above| (above, Planned::Directory)));
        }
        let inside = notes.range(key.clone()..).map(|(noted, _)| noted);
        for noted in Vec::from_iter(inside.take_while(|noted| noted.starts_with(&key)).cloned()) {
            notes.remove(&noted);
        }
        notes.insert(key, planned);
    }

    pub fn note_file(&self, path: &Path, contents: Option<&[u8]>, secrecy: FileSecrecy) {
        let kept = self.kept_bytes.get();
        let contents = contents.filter(|bytes| kept + bytes.len() <= CONTENTS_LIMIT);
        self.kept_bytes.set(kept + contents.map_or(0, <[u8]>::len));
        let contents = contents.map(Rc::from);
        self.note(path, Planned::File { contents, secrecy });
    }

    /// How the owner and mode that `path` would have by now differ from `wanted`, which is noted.
    pub fn plan_permissions(&self, path: &Path, wanted: &Permissions, on_disk: &Metadata) -> Map {
        let mut noted = self.permissions.borrow_mut();
        let differences = wanted.differences(on_disk);
        let last = if on_disk.is_symlink() {
            LastLink::Keep
        } else {
            LastLink::Follow
        };
        let needs_key = !(differences.is_empty() && noted.is_empty());
        let Some(key) = needs_key.then(|| key_of(path, last)).flatten() else {
            return differences;
        };
        let earlier = noted.remove(&key).unwrap_or_default();
        let differences = wanted.differences_after(&earlier, on_disk);
        noted.insert(key, wanted.over(earlier));
        differences
    }

    /// `None` where the disk has the answer.
    pub fn at(&self, path: &Path, last: LastLink) -> Option<Planned> {
        if self.notes.borrow().is_empty() {
            return None;
        }
        let mut key = key_of(path, LastLink::Keep)?;
        match self.noted(&key) {
            None if last == LastLink::Follow => self.noted(&key_of(path, last)?),
            Some(Planned::Link(target)) if last == LastLink::Follow => {
                key.pop();
                let behind = self.noted(&key_of(&key.join(target), last)?);
                Some(
                    behind
                        .filter(|planned| !matches!(planned, Planned::Link(_)))
                        .unwrap_or(Planned::Unknown),
                )
            }
            planned => planned,
        }
    }

    fn noted(&self, key: &Path) -> Option<Planned> {
        let notes = self.notes.borrow();
        let (path, planned) = key.ancestors().find_map(|path| notes.get_key_value(path))?;
        Some(match planned {
            _ if path == key => planned.clone(),
            Planned::Link(_) | Planned::Unknown => Planned::Unknown,
            _ => Planned::Absent,
        })
    }

    /// What would be at `path` by now.
    pub fn kind(&self, path: &Path, last: LastLink) -> Result<Option<PathKind>> {
        Ok(match self.at(path, last) {
            None => disk::look(path, last)?.as_ref().map(PathKind::of),
            Some(Planned::Absent) => None,
            Some(Planned::Directory) => Some(PathKind::Directory),
            Some(Planned::Link(_)) => Some(PathKind::Link),
            Some(Planned::File { .. }) => Some(PathKind::File),
            Some(Planned::Unknown) => return Err(not_known_yet(path)),
        })
    }

    /// Whether a state that needs `path` can go on.
    pub fn has(&self, path: &Path, last: LastLink) -> Result<bool> {
        match self.kind(path, last)? {
            Some(_) => Ok(true),
            None => self.doubt_absence(path).map(|()| false),
        }
    }

    /// Stops the state if an earlier one, such as `pkg.installed`, may yet make what is missing.
    pub fn doubt_absence(&self, path: &Path) -> Result<()> {
        let Some((_, state)) = self.pending.borrow().last().cloned() else {
            return Ok(());
        };
        let path = path.display();
        Err(NotKnownYet(format!(
            "{path} is not there yet. An earlier state, such as {state}, may create it, so a dry run cannot tell more"
        )).into())
    }

    /// Stops a state that goes through a directory in which an earlier one would change something.
    pub fn require_nothing_within(&self, directory: &Path) -> Result<()> {
        let notes = self.notes.borrow();
        let key = if notes.is_empty() {
            None
        } else {
            key_of(directory, LastLink::Follow)
        };
        match key.and_then(|key| {
            notes
                .range(key.clone()..)
                .next()
                .filter(|(noted, _)| noted.starts_with(&key))
        }) {
            Some((noted, _)) => Err(not_known_yet(noted)),
            None => Ok(()),
        }
    }

    /// Makes a failure unknown if an earlier state of one of these modules would have run first.
    pub fn excuse(&self, error: Error, modules: &[&str]) -> Error {
        let pending = self.pending.borrow();
        match pending
            .iter()
            .rfind(|(module, _)| modules.contains(&module.as_str()))
        {
            Some((_, state)) => NotKnownYet(format!(
                "A dry run cannot tell before {state} has run. As things are: {error:#}"
            ))
            .into(),
            None => error,
        }
    }
}

pub fn not_known_yet(path: &Path) -> Error {
    let path = path.display();
    NotKnownYet(format!(
        "An earlier state would write {path}, so a dry run cannot tell more"
    ))
    .into()
}

fn key_of(path: &Path, last: LastLink) -> Option<PathBuf> {
    Some(paths::normalize(&disk::real_path(path, last).ok()?))
}
