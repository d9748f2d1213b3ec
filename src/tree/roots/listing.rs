//! Walking the roots, links included.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::hidden::resolve;
use super::{Located, Roots};
use crate::tree::{EntryKind, warn_once};

/// Links between directories can multiply a small tree without ever looping.
pub const MAX_ENTRIES: usize = 1_000_000;

struct Walk<'a> {
    roots: &'a Roots,
    limit: usize,
    found: BTreeMap<String, Located>,
    /// The resolved directories that the walk is inside; meeting one again is a loop.
    inside: Vec<PathBuf>,
}

pub fn list(roots: &Roots, saltenv: &str, directory: &str, limit: usize) -> Result<Vec<Located>> {
    let mut walk = Walk {
        roots,
        limit,
        found: BTreeMap::new(),
        inside: Vec::new(),
    };
    for root in roots.directories(saltenv) {
        if let Some(start) = roots.locate_in(&root, directory)?
            && start.entry.kind == EntryKind::Directory
        {
            walk.visit(&root, directory, resolve(&start.path)?)?;
        }
    }
    Ok(walk.found.into_values().collect())
}

impl Walk<'_> {
    fn visit(&mut self, root: &Path, directory: &str, resolved: PathBuf) -> Result<()> {
        if self.inside.contains(&resolved) {
            return Ok(());
        }
        // Read whole, so that a deep tree does not hold a descriptor open for each level.
        let children = fs::read_dir(&resolved).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let children = children.with_context(|| format!("cannot list {}", resolved.display()))?;
        let children: Vec<_> = children.into_iter().map(|child| child.path()).collect();
        self.inside.push(resolved);
        for child in children {
            self.visit_child(root, directory, child)?;
        }
        self.inside.pop();
        Ok(())
    }

    fn visit_child(&mut self, root: &Path, directory: &str, child: PathBuf) -> Result<()> {
        let Some(name) = child.file_name().and_then(|name| name.to_str()) else {
            warn_once(format!("{child:?} is left out: its name is not UTF-8"));
            return Ok(());
        };
        let relative = match directory {
            "" => name.to_owned(),
            _ => format!("{directory}/{name}"),
        };
        let own = child.symlink_metadata();
        let own = own.with_context(|| format!("cannot read {}", child.display()))?;
        let resolved = match own.is_symlink() {
            true => resolve(&child)?,
            false => child,
        };
        let is_hidden = self
            .roots
            .hidden
            .as_ref()
            .map_or(Ok(false), |hidden| hidden.contains(&resolved, &own))?;
        let Some(mut entry) = self.roots.describe(root, &relative, &own)? else {
            return Ok(());
        };
        match (is_hidden, own.is_symlink()) {
            (true, true) => (entry.kind, entry.size, entry.mode) = (EntryKind::BareLink, 0, 0),
            (true, false) => return Ok(()),
            (false, _) => {}
        }
        let is_directory = entry.kind == EntryKind::Directory;
        self.add(Located {
            entry,
            path: root.join(&relative),
        });
        ensure!(
            self.found.len() <= self.limit,
            "{} has more than the limit of {} files when its links are followed",
            root.display(),
            self.limit
        );
        if is_directory {
            self.visit(root, &relative, resolved)?;
        }
        Ok(())
    }

    /// An earlier root wins, unless all it has is a link to no file.
    fn add(&mut self, found: Located) {
        let is_supplied = |earlier: &Located| {
            matches!(earlier.entry.kind, EntryKind::File | EntryKind::Directory)
        };
        if !self.found.get(&found.entry.path).is_some_and(is_supplied) {
            self.found.insert(found.entry.path.clone(), found);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::map;
    use crate::tree::Config;

    #[test]
    fn what_links_lead_to_counts_towards_the_limit() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("real")).unwrap();
        fs::write(root.path().join("real/file"), "").unwrap();
        symlink("real", root.path().join("link")).unwrap();
        let path = root.path().to_str().unwrap();
        let roots = Roots::states(&Config {
            id: "dom0".to_owned(),
            opts: map! { "file_roots" => map! { "base" => vec![path] } },
        });
        let count = |limit| list(&roots, "base", "", limit).map(|found| found.len());
        assert_eq!(count(4).unwrap(), 4);
        let refusal = count(3).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("{path} has more than the limit of 3 ")));
    }
}
