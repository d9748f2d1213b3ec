//! `file.managed`: one file with the right contents, owner and mode.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::content::{Content, INLINE_ARGUMENTS, start_of};
use super::{shown, target_of};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, StateCall};
use crate::map;
use crate::modules::cmd::invocation::{self, Line, option};
use crate::modules::file::document::copy_with_owner;
use crate::modules::file::permissions::{Permissions, mode_argument, searchable};
use crate::modules::file::source::Source;
use crate::modules::file::text::{self, HIDDEN_DIFF};
use crate::system::atomic::Replacement;
use crate::system::checksum::Algorithm;
use crate::system::paths;

pub const ARGUMENTS: &str = "source source_hash source_hash_name skip_verify verify_ssl keep_source contents \
    contents_pillar contents_grains contents_newline contents_delimiter allow_empty encoding encoding_errors template \
    context defaults user owner group mode makedirs dir_mode create replace follow_symlinks backup show_changes \
    check_cmd tmp_dir tmp_ext";

pub const UNSUPPORTED: &str = "attrs selinux use_etag signature source_hash_sig signed_by_any signed_by_all keyring gnupghome";

pub fn managed(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    let has_source = params.flag("source", false);
    check_combination(params, has_source)?;
    let inline = Content::inline(machine, params)?;
    if !params.flag("create", true) && !path.is_file() {
        return Ok(not_created(&path));
    }
    let mut file = Managed::new(machine, call, path, "mode")?;
    if (!params.flag("replace", true) || (inline.is_none() && !has_source))
        && let Some(outcome) = file.keep_contents()?
    {
        return Ok(outcome);
    }
    if !has_source {
        return file.settle(inline.as_ref());
    }
    let content = Source::choose(machine, params).and_then(|source| {
        let found = source.require(&call.saltenv)?;
        file.follow_source_mode(found.mode);
        Content::of_source(source, found.size, call, &file.path)
    });
    // A dry run of Salt gives the cause alone.
    let content = if call.test {
        content?
    } else {
        content.context("Unable to manage file")?
    };
    file.settle(Some(&content))
}

pub fn not_created(path: &Path) -> Outcome {
    Outcome::unchanged(format!(
        "File {} is not present and is not set for creation",
        path.display()
    ))
}

fn is_keep(mode: Option<&Value>) -> bool {
    mode.and_then(Value::as_str)
        .is_some_and(|mode| mode.eq_ignore_ascii_case("keep"))
}

fn check_combination(params: &Params, has_source: bool) -> Result<()> {
    const INLINE: &str = "'contents', 'contents_pillar', or 'contents_grains'";
    match INLINE_ARGUMENTS
        .iter()
        .filter(|name| params.get(name).is_some())
        .count()
    {
        1.. if has_source => bail!("'source' cannot be used in combination with {INLINE}"),
        1.. if is_keep(params.get("mode")) => {
            bail!("Mode preservation cannot be used in combination with {INLINE}")
        }
        2.. => {
            bail!("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted")
        }
        _ => Ok(()),
    }
}

/// A file, and how a state wants it apart from its contents.
#[derive(Clone)]
pub struct Managed<'a> {
    machine: &'a Machine<'a>,
    call: &'a StateCall,
    pub path: PathBuf,
    permissions: Permissions,
    follows_source_mode: bool,
    pub creates_parents: bool,
}

/// What is at the path now.
struct Current {
    /// Where a link leads, if it is to be followed.
    path: PathBuf,
    metadata: Option<Metadata>,
}

impl<'a> Managed<'a> {
    pub fn new(
        machine: &'a Machine<'a>,
        call: &'a StateCall,
        path: PathBuf,
        mode_name: &str,
    ) -> Result<Self> {
        let params = &call.params;
        let follows_source_mode = is_keep(params.get(mode_name));
        let mut permissions = Permissions::owner_from(params);
        if !follows_source_mode {
            permissions.mode = mode_argument(params, mode_name)?;
        }
        if !call.test {
            permissions.require_accounts()?;
        }
        Ok(Self {
            machine,
            call,
            path,
            permissions,
            follows_source_mode,
            creates_parents: params.flag("makedirs", false),
        })
    }

    /// For `mode: keep`.
    pub fn follow_source_mode(&mut self, mode: Option<u32>) {
        if self.follows_source_mode {
            self.permissions.mode = mode;
        }
    }

    fn observe(&self) -> Result<Current> {
        let mut current = Current {
            path: self.path.clone(),
            metadata: self.path.symlink_metadata().ok(),
        };
        if current.metadata.as_ref().is_some_and(Metadata::is_symlink)
            && self.call.params.flag("follow_symlinks", true)
        {
            current.path = paths::resolve(&self.path);
            current.metadata = current.path.symlink_metadata().ok();
            if current.metadata.as_ref().is_some_and(Metadata::is_symlink) {
                bail!("{} is a loop of symbolic links", self.path.display());
            }
        }
        if current
            .metadata
            .as_ref()
            .is_some_and(|found| !found.is_file())
            && self.path.is_dir()
        {
            bail!("Specified target {} is a directory", self.path.display());
        }
        Ok(current)
    }

    /// Sees to the owner and mode alone. `None` when there is no such file yet.
    pub fn keep_contents(&self) -> Result<Option<Outcome>> {
        let Current {
            path,
            metadata: Some(metadata),
        } = self.observe()?
        else {
            return Ok(None);
        };
        let (name, changes) = (self.path.display(), self.permissions.differences(&metadata));
        Ok(Some(match (changes.is_empty(), self.call.test) {
            (true, true) => Outcome::unchanged(format!("File {name} not updated")),
            (true, false) => Outcome::unchanged(format!(
                "File {name} exists with proper permissions. No changes made."
            )),
            (false, true) => self.preview(changes),
            (false, false) => {
                self.permissions.apply(&path, &metadata)?;
                Outcome::changed("", changes)
            }
        }))
    }

    /// With no content, the file must not exist yet, and is created empty.
    pub fn settle(&self, content: Option<&Content>) -> Result<Outcome> {
        let current = self.observe()?;
        let (Some(metadata), Some(content)) = (&current.metadata, content) else {
            return self.create(&current.path, content);
        };
        if !metadata.is_file() && !metadata.is_symlink() {
            bail!(
                "Specified target {} is not a regular file",
                self.path.display()
            );
        }
        let mut changes = self.permissions.differences(metadata);
        if (metadata.is_symlink() || !content.is_in(&current.path, metadata)?)
            && let Some(diff) = self.replace(&current.path, metadata, content)?
        {
            changes = [("diff".into(), diff.into())]
                .into_iter()
                .chain(changes)
                .collect();
        } else if !changes.is_empty() && !self.call.test {
            self.permissions.apply(&current.path, metadata)?;
        }
        let name = self.path.display();
        Ok(match (changes.is_empty(), self.call.test) {
            (true, true) => Outcome::unchanged(format!("The file {name} is in the correct state")),
            (true, false) => Outcome::unchanged(format!("File {name} is in the correct state")),
            (false, true) => self.preview(changes),
            (false, false) => Outcome::changed(format!("File {name} updated"), changes),
        })
    }

    fn preview(&self, changes: Map) -> Outcome {
        let note = "Note: No changes made, actual changes may\nbe different due to other states.";
        Outcome::would_change(
            format!(
                "The file {} is set to be changed\n{note}",
                self.path.display()
            ),
            changes,
        )
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    fn create(&self, path: &Path, content: Option<&Content>) -> Result<Outcome> {
        if self.call.test {
            if let Some(content) = content.filter(|content| content.needs_trying()) {
                content.write_to(&mut io::sink())?;
            }
            return Ok(self.preview(map! { "newfile" => shown(&self.path) }));
        }
        let parent = paths::parent(path);
        if !self.creates_parents && !parent.is_dir() {
            bail!("Parent directory not present");
        }
        let mut staged = Replacement::begin(path).with_context(|| self.cannot_write())?;
        let (comment, mut changes) = match content {
            Some(content) => {
                content.write_to(&mut staged)?;
                (
                    format!("File {} updated", self.path.display()),
                    map! { "diff" => "New file" },
                )
            }
            None => (
                "Empty file".to_owned(),
                map! { "new" => format!("file {} created", self.path.display()) },
            ),
        };
        self.run_check(&staged.staged_path())?;

        // Salt reports what differs from a private file of its own, and a default mode only for a copy.
        let default_mode = paths::masked(0o666);
        let reported_mode = self.permissions.mode.or(self
            .call
            .params
            .flag("source", false)
            .then_some(default_mode));
        changes.extend(
            self.permissions
                .with_mode(reported_mode)
                .differences(&staged.staged_path().metadata()?),
        );

        let directory_mode =
            mode_argument(&self.call.params, "dir_mode")?.or(self.permissions.mode.map(searchable));
        self.permissions
            .with_mode(directory_mode)
            .create_directories(parent)?;
        staged
            .commit(
                crate::system::Permit::unconverted(),
                self.permissions.overrides(),
                default_mode,
            )
            .with_context(|| self.cannot_write())?;
        Ok(Outcome::changed(comment, changes))
    }

    /// Returns the diff; `None` when a download turns out to be what is there.
    fn replace(
        &self,
        path: &Path,
        current: &Metadata,
        content: &Content,
    ) -> Result<Option<String>> {
        let mut staged = (!self.call.test)
            .then(|| Replacement::begin(path))
            .transpose()
            .with_context(|| self.cannot_write())?;
        let mut hasher = Algorithm::Sha256.hasher();
        let sink: &mut dyn Write = match &mut staged {
            Some(staged) => staged,
            None => &mut hasher,
        };
        let new = content.write_to(sink)?;
        if content.is_unknown_until_fetched() && current.is_file() {
            let fetched = match &staged {
                Some(staged) => Algorithm::Sha256.of_file(&staged.staged_path())?,
                None => hasher.finish(),
            };
            if fetched.matches_file(path)? {
                return Ok(None);
            }
        }
        let is_only_a_link = current.is_symlink() && (!path.is_file() || start_of(path)? == new);
        let diff = if is_only_a_link {
            "Replace symbolic link with regular file".to_owned()
        } else if self.machine.config().flag("obfuscate_templates") {
            "<Obfuscated Template>".to_owned()
        } else if self.call.params.flag("show_changes", true) {
            text::describe_replacement(&start_of(path)?, &new, ("", ""))
        } else {
            HIDDEN_DIFF.to_owned()
        };
        if let Some(staged) = staged {
            self.run_check(&staged.staged_path())?;
            if current.is_file() {
                self.back_up(path)?;
            }
            staged
                .commit(
                    crate::system::Permit::unconverted(),
                    self.permissions.overrides(),
                    paths::masked(0o666),
                )
                .with_context(|| self.cannot_write())?;
        }
        Ok(Some(diff))
    }

    /// `check_cmd` judges a copy, with the final owner and mode, before anything is replaced.
    fn run_check(&self, staged: &Path) -> Result<()> {
        let params = &self.call.params;
        for command in params.texts("check_cmd")? {
            let directory =
                option(params, "tmp_dir")?.map_or_else(std::env::temp_dir, PathBuf::from);
            let suffix = params.text("tmp_ext")?.unwrap_or_default();
            let mut copy = tempfile::Builder::new()
                .prefix("qubesctl-")
                .suffix(&suffix)
                .tempfile_in(directory)?;
            io::copy(&mut File::open(staged)?, &mut copy)?;
            let copy = copy.into_temp_path();
            self.permissions.apply(&copy, &copy.metadata()?)?;
            let mut words = invocation::split_words(&command)?;
            words.push(shown(&copy));
            let ran = invocation::run(&Line::Words(words), &Params::default(), false)?;
            if ran.has_failed() {
                let said = ["check_cmd execution failed", &ran.stdout, &ran.stderr];
                bail!(
                    "{}",
                    said.into_iter()
                        .filter(|text| !text.is_empty())
                        .collect::<Vec<_>>()
                        .join("\n")
                );
            }
        }
        Ok(())
    }

    /// `backup: minion` keeps the old file below the cache directory, under Salt's name for it.
    fn back_up(&self, path: &Path) -> Result<()> {
        let options = &self.machine.config().opts;
        let wanted = self
            .call
            .params
            .get("backup")
            .filter(|mode| mode.is_true())
            .or(options.get("backup_mode"));
        if !matches!(wanted.and_then(Value::as_str), Some("minion" | "both")) {
            return Ok(());
        }
        let store = crate::modules::file::cache_directory(self.machine).join("file_backup");
        let stamp = jiff::ZonedDateTime::now()
            .strftime("%a_%b_%d_%H:%M:%S_%6f_%Y")
            .to_string();
        let copy = PathBuf::from(format!(
            "{}{}_{stamp}",
            store.display(),
            paths::normalize(path).display()
        ));
        Permissions::default().create_directories(paths::parent(&store))?;
        // The original's directory may have been all that kept it secret.
        Permissions::default()
            .with_mode(Some(0o700))
            .create_directories(paths::parent(&copy))?;
        copy_with_owner(path, &copy)
    }
}
