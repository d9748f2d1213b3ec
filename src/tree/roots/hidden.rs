//! The pillar, which no disposable may reach through the state roots.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use walkdir::WalkDir;

use super::is_absence;

/// All paths here have their links resolved, so it does not matter by which name a file is asked for.
pub struct HiddenPillar {
    pillar_roots: Vec<PathBuf>,
    state_roots: Vec<PathBuf>,
    /// The pillar roots and what their links lead to. Finding it takes a walk, so it waits for
    /// the first question.
    places: OnceLock<Result<HashSet<PathBuf>, String>>,
    /// The devices and inodes of the files there that have another name.
    hard_links: OnceLock<HashSet<(u64, u64)>>,
}

impl HiddenPillar {
    pub fn new(pillar_roots: &[PathBuf], state_roots: &[PathBuf]) -> Result<Self> {
        for state in state_roots {
            if let Some(pillar) = pillar_roots.iter().find(|root| state.starts_with(root)) {
                bail!(
                    "the state root {} lies in the pillar root {}, so a qube cannot be given its \
                     states without every qube's pillar; move one of them",
                    state.display(),
                    pillar.display()
                );
            }
        }
        Ok(Self {
            pillar_roots: pillar_roots.to_vec(),
            state_roots: state_roots.to_vec(),
            places: OnceLock::new(),
            hard_links: OnceLock::new(),
        })
    }

    /// `own` is of the name that led to `resolved`.
    pub fn contains(&self, resolved: &Path, own: &Metadata) -> Result<bool> {
        let find = || self.find_places().map_err(|error| format!("{error:#}"));
        let places = self.places.get_or_init(find).as_ref();
        let places = places.map_err(|cause| anyhow!("cannot tell what is pillar: {cause}"))?;
        let find_hard_links = || {
            let files = places.iter().flat_map(WalkDir::new).flatten();
            files
                .filter_map(|file| hard_link(&file.path().symlink_metadata().ok()?))
                .collect()
        };
        let identity = match own.is_symlink() {
            true => resolved.metadata().ok().as_ref().and_then(hard_link),
            false => hard_link(own),
        };
        let is_linked = |it| self.hard_links.get_or_init(find_hard_links).contains(&it);
        Ok(resolved.ancestors().any(|at| places.contains(at)) || identity.is_some_and(is_linked))
    }

    fn find_places(&self) -> Result<HashSet<PathBuf>> {
        let mut places: HashSet<_> = self.pillar_roots.iter().cloned().collect();
        let mut unread = self.pillar_roots.clone();
        while let Some(directory) = unread.pop() {
            let entries = match fs::read_dir(&directory) {
                Err(error) if is_absence(&error) => continue,
                other => other.with_context(|| format!("cannot list {}", directory.display()))?,
            };
            for entry in entries {
                let entry = entry?;
                let kind = entry.file_type()?;
                if kind.is_dir() {
                    unread.push(entry.path());
                } else if kind.is_symlink()
                    && let Ok(target) = entry.path().canonicalize()
                    && !target.ancestors().any(|at| places.contains(at))
                    // A link to a whole state root lends states to the pillar, not the reverse.
                    && !self.state_roots.iter().any(|root| root.starts_with(&target))
                {
                    places.insert(target.clone());
                    unread.push(target);
                }
            }
        }
        Ok(places)
    }
}

fn hard_link(file: &Metadata) -> Option<(u64, u64)> {
    (file.is_file() && file.nlink() > 1 && file.len() > 0).then(|| (file.dev(), file.ino()))
}

/// A link that leads nowhere counts as lying where the link itself does.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let of_parent = |error: io::Error| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if is_absence(&error) => Ok(parent.canonicalize()?.join(name)),
        _ => Err(error),
    };
    let resolved = path.canonicalize().or_else(of_parent);
    resolved.with_context(|| format!("cannot read {}", path.display()))
}
