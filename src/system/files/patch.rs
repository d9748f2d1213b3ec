//! Applying a patch. The program `patch` works on copies in a scratch directory, so it follows no
//! link, and a patch that does not fit changes nothing.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::disclosure::FileSecrecy;
use super::document::{read_whole, read_with_secrecy};
use super::planned::{PathKind, Planned, PlannedFiles, not_known_yet};
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::command::split_words;
use crate::system::disk::{self, LastLink};
use crate::system::process::{Finished, Program, which};
use crate::system::{Permit, Purpose, atomic, paths, running_as, scratch};

/// Those that keep to the files that are patched.
const FLAGS: &str = "-b --backup --binary -c --context -E --remove-empty-files -f --force -l --ignore-whitespace \
    -n --normal --no-backup-if-mismatch --posix -R --reverse -s --silent --quiet -t --batch -u --unified --verbose";

/// The argument `options`.
#[derive(Clone, Debug, Default)]
pub struct PatchOptions {
    words: Vec<String>,
    pub strip: Option<usize>,
}

impl FromValue for PatchOptions {
    const TYPE_NAME: &'static str = "text";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let words = match value {
            Value::List(_) => Vec::from_value(name, value)?,
            text => split_words(&text.to_string())?,
        };
        let (mut options, mut refused, mut words) =
            (Self::default(), Vec::new(), words.into_iter());
        while let Some(word) = words.next() {
            let mut number_of = |short: &str, long: &str| {
                let rest = word
                    .strip_prefix(long)
                    .or(word.strip_prefix(short))?
                    .trim_start_matches('=');
                let digits = if rest.is_empty() {
                    words.next().unwrap_or_default()
                } else {
                    rest.to_owned()
                };
                let shown = if word.starts_with(long) {
                    &long[1..]
                } else {
                    short
                };
                Some(
                    digits
                        .parse::<usize>()
                        .with_context(|| format!("Invalid format for '{shown}' CLI option")),
                )
            };
            if let Some(strip) = number_of("-p", "--strip") {
                options.strip = Some(strip?);
            } else if let Some(fuzz) = number_of("-F", "--fuzz") {
                options.words.push(format!("-F{}", fuzz?));
            } else if FLAGS.split(' ').any(|flag| flag == word) {
                options.words.push(word);
            } else if word.starts_with('-') || refused.is_empty() {
                refused.push(word);
            }
        }
        ensure!(
            refused.is_empty(),
            "The following CLI options are not allowed: {}",
            refused.join(", ")
        );
        Ok(options)
    }
}

pub enum PatchTrial {
    Applies(Finished, Vec<PatchedFile>),
    AlreadyApplied,
    /// With the hunks that do not fit.
    Rejected(Finished, Vec<u8>),
}

/// `None` stands for a file that is not there.
pub struct PatchedFile {
    pub path: PathBuf,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    pub secrecy: FileSecrecy,
    /// Of a new file, or where the patch names another.
    mode: Option<u32>,
}

struct UnpatchedFile {
    bytes: Vec<u8>,
    secrecy: FileSecrecy,
}

/// The mode of each copy, by which one that the patch sets can be told.
const MODE_OF_COPIES: u32 = 0o600;

/// `target` is a file, or a directory below which the patch names its files.
pub fn try_patch(
    target: &Path,
    patch: &[u8],
    options: &PatchOptions,
    planned: &PlannedFiles,
) -> Result<PatchTrial> {
    ensure!(
        which("patch").is_some(),
        "patch executable not found on minion"
    );
    let strip = options.strip.unwrap_or(0);
    let (base, only) = match planned.kind(target, LastLink::Follow)? {
        Some(PathKind::Directory) => (target, None),
        _ => (paths::parent(target), target.file_name().map(Path::new)),
    };
    let mut originals = BTreeMap::new();
    for name in only.map_or_else(|| names_in(patch, strip), |only| vec![only.to_owned()]) {
        let found = original(&base.join(&name), planned)?;
        originals.extend(found.map(|found| (name, found)));
    }
    let run = |more: &[&str]| -> Result<(TempDir, Finished)> {
        let (work, permit) = (scratch::directory()?, scratch::permit_for_own_files());
        let (tree, rejects) = (work.path().join("tree"), work.path().join("rejects"));
        disk::create_dir(permit, &tree, 0o700)?;
        for (name, original) in &originals {
            disk::create_dir_all(permit, paths::parent(&tree.join(name)), 0o700)?;
            atomic::write(permit, &tree.join(name), &original.bytes, MODE_OF_COPIES)?;
        }
        let program = running_as::as_ourselves(|| Program::new("patch"))
            .args(["--no-backup-if-mismatch", &format!("-p{strip}")])
            .arg("-r")
            .arg(&rejects)
            .args(&options.words)
            .args(more)
            .args(only.map(|only| Path::new(".").join(only)));
        let mut ran = program
            .cwd(&tree)
            .env("LC_ALL", "C")
            .stdin(patch)
            .run(Purpose::Look)?;
        ran.stdout = ran.stdout.trim_end().replace(
            "patching file ./",
            &format!("patching file {}/", base.display()),
        );
        ran.stdout = ran.stdout.replace(
            &format!(" -- saving rejects to file {}", rejects.display()),
            "",
        );
        Ok((work, ran))
    };
    let (work, ran) = run(&["-N", "-t"])?;
    // A hunk that only adds can fit a second time, if some of its context is passed over.
    let is_doubtful = ran.retcode != 0 || ran.stdout.contains("with fuzz");
    let exactly = if ran.retcode == 0 { "-F0" } else { "-f" };
    if is_doubtful && !options.is_reversed() && run(&["-R", "-f", exactly])?.1.retcode == 0 {
        return Ok(PatchTrial::AlreadyApplied);
    }
    match ran.retcode {
        0 => Ok(PatchTrial::Applies(
            ran,
            compare(base, &work.path().join("tree"), originals)?,
        )),
        1 if options.is_reversed() && ran.stdout.contains("Unreversed patch detected") => {
            Ok(PatchTrial::AlreadyApplied)
        }
        1 => Ok(PatchTrial::Rejected(
            ran,
            disk::read(work.path().join("rejects")).unwrap_or_default(),
        )),
        _ => bail!("{}", ran.stderr.trim_end()),
    }
}

impl PatchOptions {
    fn is_reversed(&self) -> bool {
        self.words
            .iter()
            .any(|word| word == "-R" || word == "--reverse")
    }
}

fn original(path: &Path, planned: &PlannedFiles) -> Result<Option<UnpatchedFile>> {
    let (bytes, secrecy) = match planned.at(path, LastLink::Follow) {
        Some(Planned::File {
            contents: Some(bytes),
            secrecy,
        }) => (bytes.to_vec(), secrecy),
        Some(Planned::File { .. }) => return Err(not_known_yet(path)),
        _ if planned.kind(path, LastLink::Follow)? != Some(PathKind::File) => return Ok(None),
        _ => read_with_secrecy(path).with_context(|| format!("cannot read {}", path.display()))?,
    };
    Ok(Some(UnpatchedFile { bytes, secrecy }))
}

/// Every name that the patch may mean. One too many does no harm.
fn names_in(patch: &[u8], strip: usize) -> Vec<PathBuf> {
    let mut names = Vec::new();
    for line in String::from_utf8_lossy(patch).lines() {
        let starts = ["--- ", "+++ ", "*** ", "Index: ", "diff --git "];
        let Some(rest) = starts
            .into_iter()
            .find_map(|start| line.strip_prefix(start))
        else {
            continue;
        };
        for name in rest
            .split('\t')
            .take(1)
            .chain(rest.split_whitespace().take(2))
        {
            let name = Path::new(name.trim().trim_matches('"'));
            let name = PathBuf::from_iter(name.iter().skip(strip));
            let name = name.strip_prefix(".").unwrap_or(&name);
            let stays_below = name
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            if stays_below && name.iter().all(|part| part.len() < 256) {
                names.push(name.to_owned());
            }
        }
    }
    names.sort();
    names.dedup();
    names
}

fn compare(
    base: &Path,
    tree: &Path,
    mut originals: BTreeMap<PathBuf, UnpatchedFile>,
) -> Result<Vec<PatchedFile>> {
    let mut changed = Vec::new();
    for copy in disk::below(tree, None)? {
        let (name, found) = (copy.strip_prefix(tree)?, copy.symlink_metadata()?);
        if found.is_dir() {
            continue;
        }
        ensure!(
            found.is_file(),
            "The patch would make a link of {}",
            name.display()
        );
        let (old, new) = (originals.remove(name), read_whole(&copy)?);
        let (path, mut mode) = (base.join(name), Some(found.mode() & 0o777));
        // A backup has the mode of its copy.
        let secrecy = old
            .as_ref()
            .map_or(FileSecrecy::of_mode(found.mode()), |old| old.secrecy);
        mode.take_if(|mode| old.is_some() && *mode == MODE_OF_COPIES);
        let old = old.map(|old| old.bytes);
        if old.as_ref() != Some(&new) || mode.is_some() {
            changed.push(PatchedFile {
                path,
                old,
                new: Some(new),
                secrecy,
                mode,
            });
        }
    }
    changed.extend(originals.into_iter().map(|(name, old)| PatchedFile {
        path: base.join(name),
        old: Some(old.bytes),
        new: None,
        secrecy: old.secrecy,
        mode: None,
    }));
    Ok(changed)
}

/// Every file is written out before the first takes its place, so a full disk changes none.
pub fn commit(permit: Permit, files: &[PatchedFile]) -> Result<()> {
    let cannot_write = |file: &PatchedFile| format!("cannot write {}", file.path.display());
    let stage = |file: &PatchedFile, new: &[u8]| -> std::io::Result<atomic::Replacement> {
        let mut staged = atomic::Replacement::begin(&disk::resolve(&file.path)?)?;
        std::io::Write::write_all(&mut staged, new)?;
        Ok(staged)
    };
    let mut staged = Vec::new();
    for file in files {
        let new = file.new.as_ref().map(|new| stage(file, new));
        staged.push(new.transpose().with_context(|| cannot_write(file))?);
    }
    for (file, staged) in files.iter().zip(staged) {
        let overrides = atomic::Overrides {
            mode: file.mode,
            ..Default::default()
        };
        let placed = match staged {
            Some(staged) => disk::create_dir_all(permit, paths::parent(&file.path), 0o777)
                .and_then(|()| staged.commit(permit, overrides, 0o644)),
            None => disk::remove_file(permit, &file.path),
        };
        placed.with_context(|| cannot_write(file))?;
    }
    Ok(())
}
