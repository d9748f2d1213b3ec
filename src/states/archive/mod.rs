//! `archive.extracted`: a directory that holds what an archive does.

mod destination;
mod index;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::destination::Destination;
use self::index::Index;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, State, StateCall, Status};
use crate::modules::archive::{self, Listing};
use crate::modules::file::permissions::Permissions;
use crate::modules::file::source::Source;
use crate::system::archive::{Archive, Format, Member, Selection, Staged, refuse_escapes};
use crate::system::checksum::Checksum;
use crate::system::paths;

pub const STATES: &[State] = &[State::host(
    "archive.extracted",
    "A directory that holds what a tar or zip archive does.",
    // The last four tune Salt's cache and the programs that it runs.
    "source source_hash source_hash_name source_hash_update skip_verify skip_files_list_verify verify_ssl \
     archive_format options password force overwrite clean clean_parent user group if_missing trim_output \
     extract_perms enforce_toplevel enforce_ownership_on keep_source keep list_options use_cmd_unzip",
    extracted,
)
.unsupported("excludes use_etag signature source_hash_sig signed_by_any signed_by_all keyring gnupghome")];

fn extracted(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let directory = check_arguments(call)?;
    if let Some(path) = params
        .text("if_missing")?
        .filter(|path| Path::new(path).exists())
    {
        return Ok(Outcome::unchanged(format!("Path {path} exists")));
    }
    let extraction = Extraction::new(machine, call, directory)?;
    let location = Index::location(machine, &extraction.source.shown, &extraction.directory);
    let earlier = Index::load(&location);
    let follows_hash = params.flag("source_hash_update", false) && extraction.demanded.is_some();
    if let Some(index) = &earlier
        && extraction
            .checksum()?
            .is_some_and(|checksum| index.describes(&checksum))
    {
        if follows_hash && params.flag("skip_files_list_verify", false) {
            return Ok(Outcome::unchanged(format!(
                "Archive {} has the same hash as when it was extracted",
                extraction.source.shown
            )));
        }
        return extraction.settle(&index.members, false);
    }
    let index = Index::of(extraction.archive()?, extraction.demanded.as_ref())
        .with_context(|| extraction.cannot_extract())?;
    let has_changed = earlier.is_some_and(|earlier| earlier.sha256 != index.sha256);
    let mut outcome = extraction.settle(&index.members, follows_hash && has_changed)?;
    if !call.test
        && outcome.status == Status::Succeeded
        && let Err(error) = index.save(&location)
    {
        outcome = outcome.with_warning(format!(
            "The archive's hash could not be kept for the next run: {error:#}"
        ));
    }
    Ok(outcome)
}

/// Returns the directory, with a slash at its end.
fn check_arguments(call: &StateCall) -> Result<PathBuf> {
    let (params, name) = (&call.params, call.name.trim_end_matches('/'));
    for (one, other) in [
        ("skip_files_list_verify", "skip_verify"),
        ("clean", "clean_parent"),
    ] {
        if params.flag(one, false) && params.flag(other, false) {
            bail!("Only one of '{one}' and '{other}' can be set to True");
        }
    }
    if !call.name.starts_with('/') {
        bail!("{} is not an absolute path", call.name);
    }
    if Path::new(name).is_file() {
        bail!("{name} exists and is not a directory");
    }
    let directory = PathBuf::from(format!("{name}/"));
    for argument in ["if_missing", "enforce_ownership_on"] {
        if params
            .text(argument)?
            .is_some_and(|path| !path.starts_with('/'))
        {
            bail!("Value for '{argument}' is not an absolute path");
        }
    }
    let is_within =
        |path: &String| paths::normalize(path.as_ref()).starts_with(paths::normalize(&directory));
    if !params.text("enforce_ownership_on")?.iter().all(is_within) {
        bail!("Value for 'enforce_ownership_on' must be within {name}/");
    }
    if params.flag("clean_parent", false) && paths::is_root(&directory) {
        bail!("Refusing to remove / for 'clean_parent'");
    }
    Ok(directory)
}

struct Extraction<'a> {
    params: &'a Params,
    is_dry_run: bool,
    directory: PathBuf,
    source: crate::system::source::FileSource<'a>,
    demanded: Option<Checksum>,
    format: Format,
    selection: Selection,
    owner: Permissions,
    /// Fetched only when it is needed.
    archive: OnceCell<Archive>,
}

impl<'a> Extraction<'a> {
    fn new(machine: &'a Machine<'a>, call: &'a StateCall, directory: PathBuf) -> Result<Self> {
        let params = &call.params;
        let owner = Permissions::owner_from(params);
        if let Some(account) = owner.unknown_accounts().first().filter(|_| !call.test) {
            bail!("{account} does not exist");
        }
        let source = Source::choose(machine, params)?;
        source.require(&call.saltenv)?;
        let format = Format::choose(
            params.text("archive_format")?.as_deref(),
            source.file_name(),
        )?;
        if format != Format::Zip && params.flag("password", false) {
            bail!("The 'password' argument is only supported for zip archives");
        }
        let mut selection =
            archive::selection_from(&params.text("options")?.unwrap_or_default(), format)?;
        selection.ignores_modes = format == Format::Zip && !params.flag("extract_perms", true);
        Ok(Self {
            params,
            is_dry_run: call.test,
            directory,
            demanded: source.demanded_checksum(None)?,
            source,
            format,
            selection,
            owner,
            archive: OnceCell::new(),
        })
    }

    /// `None` when only a download could tell.
    fn checksum(&self) -> Result<Option<Checksum>> {
        match &self.demanded {
            Some(demanded) => Ok(Some(demanded.clone())),
            None => self.source.checksum(),
        }
    }

    fn archive(&self) -> Result<&Archive> {
        if let Some(archive) = self.archive.get() {
            return Ok(archive);
        }
        let opened = archive::open(
            &self.source,
            self.demanded.as_ref(),
            self.format,
            self.params,
            &self.directory,
        )?;
        Ok(self.archive.get_or_init(|| opened))
    }

    fn flag(&self, name: &str) -> bool {
        self.params.flag(name, false)
    }

    fn cannot_extract(&self) -> String {
        format!("Cannot extract {}", self.source.shown)
    }

    fn settle(&self, members: &[Member], has_new_hash: bool) -> Result<Outcome> {
        let destination = Destination {
            directory: &self.directory,
            members: self.selection.choose(members)?,
        };
        let (source, directory) = (&self.source.shown, self.directory.display());
        if destination.members.is_empty() {
            bail!("No files were extracted from {source}");
        }
        if self.params.flag("enforce_toplevel", true)
            && !Listing::of(members, &self.selection, self.format).has_one_top_directory()
        {
            bail!(
                "Archive does not have a single top-level directory. To extract it anyway, set 'enforce_toplevel' to False, \
                 and perhaps 'name' to a directory of its own below {directory}"
            );
        }
        let found = destination.compare()?;
        let reason = if found.lacks_members {
            ", due to absence of one or more files/dirs"
        } else if self.flag("overwrite") || !found.of_wrong_type.is_empty() {
            ""
        } else if has_new_hash {
            ", due to source_hash update"
        } else {
            return self.keep(&destination);
        };
        let in_the_way = self.in_the_way(&destination, found.of_wrong_type)?;
        refuse_escapes(&destination.members, &self.directory, &in_the_way)?;
        if self.is_dry_run {
            let cleaning = if self.flag("clean") {
                ", after cleaning destination path(s)"
            } else {
                ""
            };
            let comment =
                format!("Archive {source} would be extracted to {directory}{cleaning}{reason}");
            return Ok(Outcome::would_change(comment, Map::new()));
        }
        let near = if self.flag("clean_parent") {
            paths::parent(&self.directory)
        } else {
            &self.directory
        };
        let staged = Staged::unpack(self.archive()?, &self.selection, near)
            .with_context(|| self.cannot_extract())?;
        let mut changes = Map::new();
        Ok(
            match self.replace(&destination, &in_the_way, staged, &mut changes) {
                Ok(()) => Outcome::changed(
                    format!("{source} extracted to {directory}{reason}"),
                    changes,
                ),
                Err(error) => Outcome::from(error).with_changes(changes),
            },
        )
    }

    /// Nothing is missing, so only the owner can be wrong.
    fn keep(&self, destination: &Destination) -> Result<Outcome> {
        const PRESENT: &str = "All files in archive are already present";
        let mut changes = Map::new();
        self.enforce_owner(destination, &mut changes)?;
        Ok(if self.is_dry_run && !changes.is_empty() {
            Outcome::would_change(
                format!("{PRESENT}. Ownership would be updated on one or more files/directories."),
                changes,
            )
        } else {
            Outcome::changed(PRESENT, changes)
        })
    }

    /// What has to be removed first.
    fn in_the_way(
        &self,
        destination: &Destination,
        of_wrong_type: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        if self.flag("clean_parent") {
            return Ok(vec![self.directory.clone()]);
        }
        if self.flag("clean") {
            return Ok(destination.top_level());
        }
        if !of_wrong_type.is_empty() && !self.flag("force") {
            let listed: String = of_wrong_type
                .iter()
                .map(|path| format!("\n- {}", path.display()))
                .collect();
            bail!(
                "These paths exist, but as another type of file than in the archive. Set 'force' to True to remove them.\n{listed}"
            );
        }
        // What lies behind a link is not ours to remove.
        let root = self.directory.canonicalize().unwrap_or_default();
        let is_inside = |path: &PathBuf| {
            paths::parent(path)
                .canonicalize()
                .is_ok_and(|parent| parent.starts_with(&root))
        };
        Ok(of_wrong_type.into_iter().filter(is_inside).collect())
    }

    /// Notes each step in `changes`, so that a failure reports what was done before it.
    fn replace(
        &self,
        destination: &Destination,
        in_the_way: &[PathBuf],
        staged: Staged,
        changes: &mut Map,
    ) -> Result<()> {
        let mut removed = Vec::new();
        for path in in_the_way {
            if paths::remove(path).with_context(|| format!("cannot remove {}", path.display()))? {
                removed.push(path.to_string_lossy().into_owned());
                if self.flag("clean_parent") {
                    changes.insert(
                        "removed",
                        format!(
                            "Directory {} was removed prior to the extraction",
                            path.display()
                        ),
                    );
                } else {
                    changes.insert("removed", removed.clone());
                }
            }
        }
        if !self.directory.is_dir() {
            Permissions {
                user: self.owner.user.clone(),
                ..Permissions::default()
            }
            .create_directories(&self.directory)?;
            changes.insert(
                "directories_created",
                vec![self.directory.to_string_lossy().into_owned()],
            );
        }
        staged.place(&self.directory)?;
        // Salt lists what Python's tarfile says, which has no slashes, unless there are options.
        let has_slashes = self.format == Format::Zip || self.params.get("options").is_some();
        let names = destination
            .members
            .iter()
            .map(|(_, member)| match member.shown() {
                name if has_slashes => name,
                name => name.trim_end_matches('/').to_owned(),
            });
        let limit = archive::trim_limit(self.params)?.unwrap_or(usize::MAX);
        changes.insert("extracted_files", Value::from_iter(names.take(limit)));
        self.enforce_owner(destination, changes)
    }

    fn enforce_owner(&self, destination: &Destination, changes: &mut Map) -> Result<()> {
        let only = self.params.text("enforce_ownership_on")?.map(PathBuf::from);
        if (self.owner.user.is_some() || self.owner.group.is_some())
            && destination.enforce(&self.owner, only.as_deref(), self.is_dry_run)?
        {
            changes.insert("updated ownership", true);
        }
        Ok(())
    }
}
