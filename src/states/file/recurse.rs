//! `file.recurse`: a directory of the state roots, file by file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::clean::{self, Cleaning, PathPattern};
use super::combined::CombinedOutcome;
use super::content::{Content, ContentRendering};
use super::symlink::{Displacing, WantedLink};
use super::writing::{ManagedFile, Writing};
use super::{ahead, directory, target_of};
use crate::arguments;
use crate::data::Map;
use crate::data::arguments::{Arguments, Given, Truthy};
use crate::engine::{Machine, Outcome, StateCall, Supplier};
use crate::system::disk::LastLink;
use crate::system::files::mode::{ModeOrKeep, OptionalMode};
use crate::system::paths;
use crate::system::source::FileSource;
use crate::tree::{EntryKind, RootEntry};

arguments! {
    pub struct Recurse {
        source: Vec<String> = [],
        file_mode: ModeOrKeep,
        sym_mode: OptionalMode,
        // Salt refuses it, even as a null.
        mode: Given,
        rendering: ContentRendering,
        replace: bool = true,
        include_empty: bool = false,
        include_pat: Truthy<Vec<PathPattern>>,
        maxdepth: Option<usize>,
        keep_symlinks: bool = false,
        force_symlinks: bool = false,
        cleaning: Cleaning,
        writing: Writing,
    }
    ignored ["keep_source"] "no copy of a source is kept";
    ignored ["win_owner", "win_perms", "win_deny_perms", "win_inheritance"] "it is for Windows";
}

/// A directory of the roots.
struct SourceDirectory {
    url: String,
    /// `?saltenv=ENV`, or nothing.
    query: String,
}

/// What the directory should hold, by paths relative to it.
#[derive(Default)]
struct WantedTree {
    links: Vec<(String, String)>,
    directories: BTreeSet<PathBuf>,
    files: Vec<RootEntry>,
    /// Links that lead to no file or directory of the roots, and are not to be kept as links.
    left_out: Vec<String>,
}

pub fn recurse(machine: &Machine, call: &StateCall, asked: Recurse) -> Result<Outcome> {
    let root = target_of(call, LastLink::Follow)?;
    if asked.mode.0.is_some() {
        bail!("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
    }
    clean::refuse_root(&root, &asked.cleaning)?;
    let mut file = ManagedFile::new(machine, &asked.writing, root.clone(), asked.file_mode)?;
    (file.creates_parents, file.is_copy) = (true, true);
    let for_directories = asked
        .writing
        .ownership
        .look_up()
        .with_mode(asked.writing.dir_mode.0);
    let for_links = for_directories
        .with_mode(asked.sym_mode.0)
        .or_default_owner();
    let origin = SourceDirectory::choose(machine.supplier(), &asked.source)?;
    let plan = WantedTree::new(
        machine
            .supplier()
            .list(&format!("{}{}", origin.url, origin.query))?,
        &asked,
    )?;
    let is_new = directory::is_made_anew(machine, &root) || !root.exists();
    if !is_new && !root.is_dir() {
        bail!("The path {} exists and is not a directory", root.display());
    }
    for link in &plan.left_out {
        machine.warn(format!("{}/{link} is a link to no file, and is left out. 'keep_symlinks: True' copies it as a link.", origin.url));
    }
    let mut report = CombinedOutcome::default();
    // As in Salt, the directory itself goes unmentioned when what it holds is new too.
    if plan.links.is_empty() && plan.directories.is_empty() && is_new {
        report.add(&root, directory::ensure(machine, &root, &for_directories));
    } else if let Some(permit) = machine.permit() {
        for_directories.create_directories(permit, &root)?;
    }

    let inside = |relative: &Path| -> PathBuf { root.join(relative).components().collect() };
    let mut managed = Vec::new();
    let displacing = &Displacing {
        force: asked.force_symlinks,
        ..Displacing::default()
    };
    for (relative, target) in &plan.links {
        let path = inside(relative.as_ref());
        let link = WantedLink {
            path: &path,
            target,
            owner: &for_links,
            displacing,
            creates_parents: true,
        };
        report.add(&path, link.settle(machine));
        managed.push(path);
    }
    for path in plan.directories.iter().map(|relative| inside(relative)) {
        let cleared = clear_other_kind(machine, &path, true, &asked);
        report.add(
            &path,
            cleared.unwrap_or_else(|| directory::ensure(machine, &path, &for_directories)),
        );
        managed.push(path);
    }
    for entry in &plan.files {
        file.path = inside(entry.path.as_ref());
        file.follow_source_mode(Some(entry.mode & 0o7777));
        let cleared = clear_other_kind(machine, &file.path, false, &asked);
        report.add(
            &file.path,
            cleared.unwrap_or_else(|| settle_file(machine, &asked, &file, &origin, entry)),
        );
        managed.push(file.path.clone());
    }
    let cleaned = clean::strays(&root, &managed, &asked.cleaning)
        .and_then(|strays| report.clean(machine, &strays));
    if let Err(error) = cleaned {
        report.add(&root, Err(error));
    }
    Ok(report.finish(&root))
}

pub fn ask_ahead(call: &StateCall, supplier: &dyn Supplier) -> Result<()> {
    let asked = Recurse::parse(&call.params)?;
    let origin = SourceDirectory::choose(supplier, &asked.source)?;
    let plan = WantedTree::new(
        supplier.list(&format!("{}{}", origin.url, origin.query))?,
        &asked,
    )?;
    for entry in plan
        .files
        .iter()
        .filter(|_| asked.replace && call.name.starts_with('/'))
    {
        let path: PathBuf = Path::new(&call.name)
            .join(&entry.path)
            .components()
            .collect();
        let variables = || asked.writing.template_variables(&path, asked.file_mode);
        let variables = asked.rendering.templating.is_asked_for().then(variables);
        ahead::comparison(supplier, origin.url_of(entry), entry.size, variables)?;
    }
    Ok(())
}

fn settle_file(
    machine: &Machine,
    asked: &Recurse,
    file: &ManagedFile,
    origin: &SourceDirectory,
    entry: &RootEntry,
) -> Result<Outcome> {
    if !asked.replace
        && let Some(outcome) = file.keep_contents()?
    {
        return Ok(outcome);
    }
    let source = FileSource::new(machine, &origin.url_of(entry))?;
    let variables = || {
        asked
            .writing
            .template_variables(&file.path, asked.file_mode)
    };
    file.settle(Some(&Content::of_source(
        source,
        Some(entry.size),
        &file.path,
        &asked.rendering,
        variables,
    )?))
}

/// Under `clean`, a file gives way to a directory and the reverse. `None` lets the work go on.
fn clear_other_kind(
    machine: &Machine,
    path: &Path,
    wants_directory: bool,
    asked: &Recurse,
) -> Option<Result<Outcome>> {
    let may_clear = asked.cleaning.clean && (wants_directory || asked.replace);
    if !may_clear || path.metadata().ok()?.is_dir() == wants_directory {
        return None;
    }
    if let Some(permit) = machine.permit() {
        return clean::remove(permit, path).err().map(Err);
    }
    clean::note_removals(machine, &[path.to_owned()]);
    let comment = match wants_directory {
        true => format!("Replacing {} with a directory", path.display()),
        false => format!("Replacing directory {} with a file", path.display()),
    };
    Some(Ok(Outcome::would_change(comment, Map::new())))
}

impl SourceDirectory {
    fn url_of(&self, entry: &RootEntry) -> String {
        format!("{}/{}{}", self.url, entry.path, self.query)
    }

    /// Of a list, the first that exists.
    fn choose(supplier: &dyn Supplier, sources: &[String]) -> Result<Self> {
        if let Some(other) = sources.iter().find(|source| !source.starts_with("salt://")) {
            bail!(
                "Invalid source '{}' (must be a salt:// URI)",
                other.trim_end_matches('/')
            );
        }
        for source in sources {
            match supplier.stat(source)? {
                Some(entry) if entry.kind == EntryKind::Directory => {
                    let (url, query) =
                        source.split_at(source.find("?saltenv=").unwrap_or(source.len()));
                    let path = url.trim_start_matches("salt://").trim_matches('/');
                    return Ok(Self {
                        url: format!("salt://{path}"),
                        query: query.to_owned(),
                    });
                }
                Some(_) => bail!("The source {source} is not a directory"),
                None => {}
            }
        }
        bail!("Recurse failed: none of the specified sources were found")
    }
}

impl WantedTree {
    fn new(entries: Vec<RootEntry>, asked: &Recurse) -> Result<Self> {
        let mut plan = Self::default();
        let mut linked = BTreeSet::new();
        for entry in entries {
            let relative = Path::new(&entry.path);
            let included = asked
                .include_pat
                .0
                .as_ref()
                .map(|patterns| clean::matches_any(patterns, &entry.path));
            let is_wanted = asked
                .maxdepth
                .is_none_or(|limit| entry.path.matches('/').count() <= limit)
                && included.unwrap_or(Ok(true))?
                && !clean::matches_any(&asked.cleaning.exclude_pat, &entry.path)?;
            if !is_wanted
                || relative
                    .ancestors()
                    .any(|ancestor| linked.contains(ancestor))
            {
                continue;
            }
            match (&entry.link_target, entry.kind) {
                (Some(target), _) if asked.keep_symlinks => {
                    linked.insert(relative.to_owned());
                    plan.links.push((entry.path.clone(), target.clone()));
                }
                (_, EntryKind::File) => {
                    plan.directories.insert(paths::parent(relative).to_owned());
                    plan.files.push(entry);
                }
                (_, EntryKind::Directory) if asked.include_empty => {
                    plan.directories
                        .extend([PathBuf::new(), relative.to_owned()]);
                }
                (_, EntryKind::Directory) => {}
                _ => plan.left_out.push(entry.path),
            }
        }
        Ok(plan)
    }
}
