//! `file.recurse`: a directory of the state roots, file by file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::content::Content;
use super::managed::Managed;
use super::symlink::Link;
use super::{clean, directory, shown, target_of};
use crate::data::Map;
use crate::engine::{Machine, Outcome, Params, StateCall, Status};
use crate::map;
use crate::modules::file::permissions::{Permissions, mode_argument};
use crate::modules::file::source::Source;
use crate::system::paths;
use crate::tree::{Entry, EntryKind};

pub const ARGUMENTS: &str = "source user owner group dir_mode file_mode sym_mode mode makedirs template context defaults \
    replace include_empty include_pat exclude_pat maxdepth keep_symlinks force_symlinks clean backup keep_source \
    show_changes follow_symlinks check_cmd tmp_dir tmp_ext encoding encoding_errors __required_files__";

/// A directory of the roots.
struct Origin {
    url: String,
    /// `?saltenv=ENV`, or nothing.
    query: String,
}

/// What the directory should hold, by paths relative to it.
#[derive(Default)]
struct Plan {
    links: Vec<(String, String)>,
    directories: BTreeSet<PathBuf>,
    files: Vec<Entry>,
}

pub fn recurse(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, root) = (&call.params, target_of(call)?);
    if params.named.contains("mode") {
        bail!("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
    }
    clean::refuse_root(&root, params)?;
    let mut file = Managed::new(machine, call, root.clone(), "file_mode")?;
    file.creates_parents = true;
    let for_directories =
        Permissions::owner_from(params).with_mode(mode_argument(params, "dir_mode")?);
    let for_links = for_directories
        .with_mode(mode_argument(params, "sym_mode")?)
        .or_default_owner();
    let origin = Origin::choose(machine, params)?;
    let plan = Plan::new(
        machine
            .supplier()
            .list(&format!("{}{}", origin.url, origin.query))?,
        params,
    )?;
    if root.exists() && !root.is_dir() {
        bail!("The path {} exists and is not a directory", root.display());
    }
    let mut report = Report::default();
    // As in Salt, the directory itself goes unmentioned when what it holds is new too.
    if plan.links.is_empty() && plan.directories.is_empty() && !root.exists() {
        report.add(&root, directory::ensure(&root, &for_directories, call));
    } else if !call.test {
        for_directories.create_directories(&root)?;
    }

    let inside = |relative: &Path| -> PathBuf { root.join(relative).components().collect() };
    let mut managed = Vec::new();
    for (relative, target) in &plan.links {
        let path = inside(relative.as_ref());
        let is_forced = params.flag("force_symlinks", false);
        report.add(
            &path,
            Link {
                path: &path,
                target,
                owner: &for_links,
                is_forced,
                creates_parents: true,
            }
            .settle(call),
        );
        managed.push(path);
    }
    for path in plan.directories.iter().map(|relative| inside(relative)) {
        let cleared = clear_other_kind(&path, true, call);
        report.add(
            &path,
            cleared.unwrap_or_else(|| directory::ensure(&path, &for_directories, call)),
        );
        managed.push(path);
    }
    for entry in &plan.files {
        file.path = inside(entry.path.as_ref());
        file.follow_source_mode(Some(entry.mode & 0o7777));
        let cleared = clear_other_kind(&file.path, false, call);
        report.add(
            &file.path,
            cleared.unwrap_or_else(|| settle_file(machine, call, &file, &origin, entry)),
        );
        managed.push(file.path.clone());
    }
    if params.flag("clean", false) {
        let cleaned = clean::strays(&root, &managed, params)
            .and_then(|strays| report.clean(&strays, call.test));
        if let Err(error) = cleaned {
            report.add(&root, Err(error));
        }
    }
    Ok(report.finish(&root))
}

fn settle_file(
    machine: &Machine,
    call: &StateCall,
    file: &Managed,
    origin: &Origin,
    entry: &Entry,
) -> Result<Outcome> {
    if !call.params.flag("replace", true)
        && let Some(outcome) = file.keep_contents()?
    {
        return Ok(outcome);
    }
    let source = Source::new(
        machine,
        &call.params,
        &format!("{}/{}{}", origin.url, entry.path, origin.query),
    )?;
    file.settle(Some(&Content::of_source(
        source,
        Some(entry.size),
        call,
        &file.path,
    )?))
}

/// Under `clean`, a file gives way to a directory and the reverse. `None` lets the work go on.
fn clear_other_kind(
    path: &Path,
    wants_directory: bool,
    call: &StateCall,
) -> Option<Result<Outcome>> {
    let may_clear =
        call.params.flag("clean", false) && (wants_directory || call.params.flag("replace", true));
    if !may_clear || path.metadata().ok()?.is_dir() == wants_directory {
        return None;
    }
    if !call.test {
        return clean::remove(path).err().map(Err);
    }
    let comment = match wants_directory {
        true => format!("Replacing {} with a directory", path.display()),
        false => format!("Replacing directory {} with a file", path.display()),
    };
    Some(Ok(Outcome::would_change(comment, Map::new())))
}

impl Origin {
    /// Of a list, the first that exists.
    fn choose(machine: &Machine, params: &Params) -> Result<Self> {
        let sources = params.texts("source")?;
        if let Some(other) = sources.iter().find(|source| !source.starts_with("salt://")) {
            bail!(
                "Invalid source '{}' (must be a salt:// URI)",
                other.trim_end_matches('/')
            );
        }
        for source in &sources {
            match machine.supplier().stat(source)? {
                Some(entry) if entry.kind == EntryKind::Directory => {
                    let (url, query) =
                        source.split_at(source.find("?saltenv=").unwrap_or(source.len()));
                    let path = url.trim_start_matches("salt://").trim_end_matches('/');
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

impl Plan {
    fn new(entries: Vec<Entry>, params: &Params) -> Result<Self> {
        let max_depth = params
            .int("maxdepth")?
            .map(|depth| usize::try_from(depth).unwrap_or(0));
        let mut plan = Self::default();
        let mut linked = BTreeSet::new();
        for entry in entries {
            let relative = Path::new(&entry.path);
            let is_wanted = max_depth.is_none_or(|limit| entry.path.matches('/').count() <= limit)
                && (!params.flag("include_pat", false)
                    || clean::matches_any(params, "include_pat", &entry.path)?)
                && !clean::matches_any(params, "exclude_pat", &entry.path)?;
            if !is_wanted
                || relative
                    .ancestors()
                    .any(|ancestor| linked.contains(ancestor))
            {
                continue;
            }
            match (&entry.link_target, entry.kind) {
                (Some(target), _) if params.flag("keep_symlinks", false) => {
                    linked.insert(relative.to_owned());
                    plan.links.push((entry.path.clone(), target.clone()));
                }
                (_, EntryKind::File) => {
                    plan.directories.insert(paths::parent(relative).to_owned());
                    plan.files.push(entry);
                }
                (_, EntryKind::Directory) if params.flag("include_empty", false) => {
                    plan.directories
                        .extend([PathBuf::new(), relative.to_owned()]);
                }
                _ => {}
            }
        }
        Ok(plan)
    }
}

/// The outcomes of the parts, as one.
#[derive(Default)]
struct Report {
    has_failed: bool,
    would_change: bool,
    comments: Vec<String>,
    changes: Map,
}

impl Report {
    fn add(&mut self, path: &Path, outcome: Result<Outcome>) {
        let outcome = outcome.unwrap_or_else(Outcome::from);
        self.has_failed |= outcome.status == Status::Failed;
        self.would_change |= outcome.status == Status::WouldChange;
        if outcome.status != Status::Succeeded {
            self.comments
                .push(format!("#### {} ####\n{}", path.display(), outcome.comment));
        }
        if !outcome.changes.is_empty() {
            self.changes.insert(shown(path), outcome.changes);
        }
    }

    fn clean(&mut self, strays: &[PathBuf], is_dry_run: bool) -> Result<()> {
        if strays.is_empty() {
            return Ok(());
        }
        if is_dry_run {
            let listed = strays
                .iter()
                .map(|stray| shown(stray))
                .collect::<Vec<_>>()
                .join("\n");
            self.add(
                Path::new("removed"),
                Ok(Outcome::would_change(listed, map! {})),
            );
            return Ok(());
        }
        clean::remove_each(clean::outermost(strays), &mut self.changes)
    }

    fn finish(self, root: &Path) -> Outcome {
        let comment = self.comments.join("\n\n").trim().to_owned();
        if self.has_failed {
            Outcome::failed(comment).with_changes(self.changes)
        } else if self.would_change {
            Outcome::would_change(comment, self.changes)
        } else if self.changes.is_empty() {
            Outcome::unchanged(format!(
                "The directory {} is in the correct state",
                root.display()
            ))
        } else {
            Outcome::changed(
                format!("Recursively updated {}", root.display()),
                self.changes,
            )
        }
    }
}
