//! The state or pillar roots on this machine.

mod hidden;
mod listing;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::Digest;

use super::tops::{TopCache, TopKind};
use super::{Config, EntryKind, Files, RootEntry, Sha256};
use crate::data::Value;
use crate::data::regex::Regex;
use crate::system::glob;
use hidden::HiddenPillar;

/// Salt's name for "any other environment", in `file_roots` and in the paths below it.
const ANY_ENVIRONMENT: &str = "__env__";

/// `Send` and `Sync`: the qubes of one run share it.
pub struct Roots {
    environments: Vec<(String, Vec<PathBuf>)>,
    ignored_globs: Vec<String>,
    ignored_regexes: Vec<String>,
    hidden: Option<HiddenPillar>,
    top_cache: Option<TopCache>,
}

pub struct Located {
    pub entry: RootEntry,
    /// The root and the entry's path joined, with no link resolved.
    pub path: PathBuf,
}

impl Located {
    /// How messages name the file. An enabled top is a link, and people edit what it leads to.
    pub fn origin(&self) -> String {
        let is_top = self.entry.kind == EntryKind::File && self.entry.path.ends_with(".top");
        let target = is_top.then(|| fs::read_link(&self.path).ok()).flatten();
        let target = target.and_then(|target| match target.is_absolute() {
            true => Some(target),
            false => self.path.canonicalize().ok(),
        });
        let path = target.as_ref().unwrap_or(&self.path);
        path.to_string_lossy().into_owned()
    }
}

impl Roots {
    pub fn states(config: &Config) -> Self {
        let patterns = |option| config.list(option).iter().map(Value::to_string).collect();
        Self {
            ignored_globs: patterns("file_ignore_glob"),
            ignored_regexes: patterns("file_ignore_regex"),
            ..Self::of(config, "file_roots")
        }
    }

    pub fn pillar(config: &Config) -> Self {
        Self::of(config, "pillar_roots")
    }

    pub fn of_kind(kind: TopKind, config: &Config) -> Self {
        match kind {
            TopKind::States => Self::states(config),
            TopKind::Pillar => Self::pillar(config),
        }
    }

    fn of(config: &Config, option: &str) -> Self {
        Self {
            environments: config.roots(option),
            ignored_globs: Vec::new(),
            ignored_regexes: Vec::new(),
            hidden: None,
            top_cache: None,
        }
    }

    /// The state roots less everything that resolves into the pillar roots: all that a
    /// disposable may list or read.
    pub fn offered_to_qubes(config: &Config) -> Result<Self> {
        let mut roots = Self::states(config);
        let hidden = HiddenPillar::new(&Self::pillar(config).existing(), &roots.existing())?;
        roots.hidden = Some(hidden);
        Ok(roots)
    }

    /// Reads each top file once, however many qubes are matched against it. For use after
    /// dom0's own states have run, since those may enable a top.
    #[must_use]
    pub fn remembering_tops(mut self) -> Self {
        self.top_cache = Some(TopCache::default());
        self
    }

    /// The roots of all environments that are there, with links resolved.
    fn existing(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (name, roots) in &self.environments {
            for root in roots {
                if name == ANY_ENVIRONMENT {
                    found.extend(glob::expand(&for_environment(root, "*")));
                } else {
                    found.push(root.clone());
                }
            }
        }
        found.iter().flat_map(fs::canonicalize).collect()
    }

    pub fn directories(&self, saltenv: &str) -> Vec<PathBuf> {
        let named = |wanted| self.environments.iter().find(|(name, _)| name == wanted);
        if let Some((_, roots)) = named(saltenv) {
            return roots.clone();
        }
        // The name becomes part of a path, and it may come from a disposable.
        let is_plain = !saltenv.is_empty() && !saltenv.starts_with('.') && !saltenv.contains('/');
        let roots = named(ANY_ENVIRONMENT).filter(|_| is_plain).into_iter();
        let roots = roots.flat_map(|(_, roots)| roots);
        roots.map(|root| for_environment(root, saltenv)).collect()
    }

    /// Where a file or directory is on this machine.
    pub fn path_of(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        Ok(self.locate(saltenv, path)?.map(|located| located.path))
    }

    pub fn open(&self, saltenv: &str, path: &str) -> Result<File> {
        let file = self.locate(saltenv, path)?;
        let file = file.filter(|located| located.entry.kind == EntryKind::File);
        let file = file.with_context(|| format!("salt://{path} is no file in '{saltenv}'"))?;
        File::open(&file.path).with_context(|| format!("cannot open {}", file.path.display()))
    }

    /// Like [`Files::list`], with each entry's place on this machine.
    pub fn list_located(&self, saltenv: &str, directory: &str) -> Result<Vec<Located>> {
        match normalise(directory) {
            Some(directory) => listing::list(self, saltenv, &directory, listing::MAX_ENTRIES),
            None => Ok(Vec::new()),
        }
    }

    fn locate(&self, saltenv: &str, path: &str) -> Result<Option<Located>> {
        let Some(relative) = normalise(path) else {
            return Ok(None);
        };
        let mut dangling = None;
        for root in self.directories(saltenv) {
            match self.locate_in(&root, &relative)? {
                Some(found) if found.entry.kind == EntryKind::DanglingLink => {
                    dangling.get_or_insert(found);
                }
                Some(found) if found.entry.kind != EntryKind::BareLink => return Ok(Some(found)),
                _ => {}
            }
        }
        Ok(dangling)
    }

    fn locate_in(&self, root: &Path, relative: &str) -> Result<Option<Located>> {
        let path = root.join(relative);
        let metadata = match path.symlink_metadata() {
            Err(error) if is_absence(&error) => return Ok(None),
            other => other.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if let Some(hidden) = &self.hidden
            && hidden.contains(&hidden::resolve(&path)?, &metadata)?
        {
            return Ok(None);
        }
        let entry = self.describe(root, relative, &metadata)?;
        Ok(entry.map(|entry| Located { entry, path }))
    }

    /// Salt tries the patterns on the relative path when it lists, and on the whole when it reads.
    fn is_ignored(&self, root: &Path, relative: &str) -> Result<bool> {
        if self.ignored_globs.is_empty() && self.ignored_regexes.is_empty() {
            return Ok(false);
        }
        for path in [relative, &root.join(relative).to_string_lossy()] {
            for pattern in &self.ignored_regexes {
                if Regex::new(pattern)?.is_found_in(path)? {
                    return Ok(true);
                }
            }
            if self
                .ignored_globs
                .iter()
                .any(|pattern| glob::matches(pattern, path))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` for what is ignored, and for a pipe or device, which would block its reader.
    fn describe(&self, root: &Path, relative: &str, own: &Metadata) -> Result<Option<RootEntry>> {
        if self.is_ignored(root, relative)? {
            return Ok(None);
        }
        let (mut followed, mut link_target) = (Some(own.clone()), None);
        if own.is_symlink() {
            let path = root.join(relative);
            link_target = fs::read_link(&path).ok();
            followed = match path.metadata() {
                Err(error) if is_absence(&error) => None,
                other => Some(other.with_context(|| format!("cannot read {}", path.display()))?),
            };
        }
        let kind = match &followed {
            None => EntryKind::DanglingLink,
            Some(metadata) if metadata.is_dir() => EntryKind::Directory,
            Some(metadata) if metadata.is_file() => EntryKind::File,
            Some(_) if own.is_symlink() => EntryKind::BareLink,
            Some(_) => return Ok(None),
        };
        Ok(Some(RootEntry {
            path: relative.to_owned(),
            kind,
            size: followed.as_ref().map_or(0, Metadata::len),
            mode: followed.map_or(0, |metadata| metadata.mode() & 0o7777),
            leaves_root: link_target
                .as_ref()
                .is_some_and(|target| !stays_inside(root, &root.join(relative), target)),
            link_target: link_target.map(|target| target.to_string_lossy().into_owned()),
        }))
    }
}

fn for_environment(root: &Path, name: &str) -> PathBuf {
    root.to_string_lossy().replace(ANY_ENVIRONMENT, name).into()
}

/// Without `.`, `..` and empty parts; `None` for a path that would leave its root.
pub fn normalise(path: &str) -> Option<String> {
    if path.starts_with('/') || path.contains('\0') {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

fn is_absence(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
        || error.raw_os_error() == Some(libc::ELOOP)
}

fn stays_inside(root: &Path, link: &Path, target: &Path) -> bool {
    // Salt takes a leading `..` from the link itself, so one step out of the root passes.
    let mut leads_to = link.to_owned();
    if !target.starts_with("..") {
        leads_to.pop();
    }
    for part in target {
        if part == ".." {
            leads_to.pop();
        } else {
            leads_to.push(part);
        }
    }
    let resolved = leads_to.ancestors().find_map(|at| at.canonicalize().ok());
    resolved
        .zip(root.canonicalize().ok())
        .is_some_and(|(resolved, root)| resolved.starts_with(root))
}

impl Files for Roots {
    fn environments(&self) -> Vec<String> {
        let names = self.environments.iter().map(|(name, _)| name.clone());
        names.filter(|name| name != ANY_ENVIRONMENT).collect()
    }

    fn stat(&self, saltenv: &str, path: &str) -> Result<Option<RootEntry>> {
        Ok(self.locate(saltenv, path)?.map(|located| located.entry))
    }

    fn list(&self, saltenv: &str, directory: &str) -> Result<Vec<RootEntry>> {
        let found = self.list_located(saltenv, directory)?;
        Ok(found.into_iter().map(|located| located.entry).collect())
    }

    fn copy_to(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<()> {
        io::copy(&mut self.open(saltenv, path)?, sink)
            .with_context(|| format!("cannot copy {}", self.origin(saltenv, path)))?;
        Ok(())
    }

    fn digest(&self, saltenv: &str, path: &str) -> Result<Sha256> {
        let mut hasher = DigestWriter(sha2::Sha256::new());
        self.copy_to(saltenv, path, &mut hasher)?;
        Ok(hasher.0.finalize().into())
    }

    fn origin(&self, saltenv: &str, path: &str) -> String {
        match self.locate(saltenv, path) {
            Ok(Some(located)) => located.origin(),
            _ => format!("{saltenv}:{path}"),
        }
    }

    fn top_cache(&self) -> Option<&TopCache> {
        self.top_cache.as_ref()
    }
}

struct DigestWriter(sha2::Sha256);

impl Write for DigestWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
