//! `archive.*`, and what `archive.extracted` shares with it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::cmd::invocation::split_words;
use super::file::path_argument;
use super::file::source::Source;
use crate::data::Value;
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::archive::{Archive, Format, Kind, Member, Selection, Staged, refuse_escapes};
use crate::system::checksum::Checksum;
use crate::system::process::Program;
use crate::system::{glob, paths};

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "archive.list",
        "name, archive_format=, options=, strip_components=, clean=, verbose=, saltenv=, source_hash=",
        "The members of a tar or zip archive.",
        list,
    ),
    Function::host(
        "archive.unzip",
        "zip_file, dest, excludes=, trim_output=, password=, extract_perms=",
        "Unpack a zip archive.",
        unzip,
    ),
    Function::host(
        "archive.tar",
        "options, tarfile, sources=, dest=, cwd=, runas=",
        "Run tar.",
        tar,
    ),
    Function::host(
        "archive.gzip",
        "sourcefile, runas=, options=",
        "Run gzip.",
        |_, params| compress("gzip", "sourcefile", params),
    ),
    Function::host(
        "archive.gunzip",
        "gzipfile, runas=, options=",
        "Run gunzip.",
        |_, params| compress("gunzip", "gzipfile", params),
    ),
];

/// A source that is not on this machine is fetched into a file with no name, on the disk of `near`.
pub fn open(
    source: &crate::system::source::FileSource,
    demanded: Option<&Checksum>,
    format: Format,
    params: &Params,
    near: &Path,
) -> Result<Archive> {
    let file = if let Some(path) = source.local_path() {
        if demanded.is_some() {
            source.copy_to(&mut io::sink(), demanded)?;
        }
        File::open(path).with_context(|| format!("cannot read {}", path.display()))?
    } else {
        let mut file = tempfile::tempfile_in(paths::nearest_directory(near))
            .or_else(|_| tempfile::tempfile())?;
        source.copy_to(&mut file, demanded)?;
        file
    };
    Ok(Archive {
        file,
        format,
        password: params.text("password")?,
    })
}

/// What the options of `tar` or `unzip` ask for. Neither program is run.
pub fn selection_from(options: &str, format: Format) -> Result<Selection> {
    let mut selection = Selection::default();
    let mut words = split_words(options)?.into_iter();
    while let Some(word) = words.next() {
        let (option, attached) = word
            .split_once('=')
            .map_or((&*word, None), |(option, value)| (option, Some(value)));
        let mut value = || {
            attached
                .map(str::to_owned)
                .or_else(|| words.next())
                .with_context(|| format!("{option} needs a value"))
        };
        let has_only = |letters: &str| {
            !option.starts_with("--") && word.chars().all(|letter| letters.contains(letter))
        };
        match (format, option) {
            (Format::Tar, "--strip-components" | "--strip") => {
                selection.stripped_components = value()?
                    .parse()
                    .with_context(|| format!("{option} needs a number"))?;
            }
            (Format::Tar, "--exclude") => selection.excluded.push(value()?),
            (Format::Tar, "--no-same-owner" | "-o") => selection.ignores_owners = true,
            // The compression is recognised, and the others say what happens anyway.
            (
                Format::Tar,
                "--gzip"
                | "--gunzip"
                | "--bzip2"
                | "--xz"
                | "--lzma"
                | "--zstd"
                | "--auto-compress"
                | "--extract"
                | "--verbose"
                | "--overwrite"
                | "--same-owner"
                | "--same-permissions"
                | "--preserve-permissions",
            ) => {}
            (Format::Tar, _) if has_only("-xvfzjJap") => {}
            (Format::Zip, _) if has_only("-oq") => {}
            _ => bail!("'{word}' in 'options' is not supported"),
        }
    }
    Ok(selection)
}

/// Salt's `trim_output`.
pub fn trim_limit(params: &Params) -> Result<Option<usize>> {
    Ok(
        match params.get("trim_output").filter(|limit| limit.is_true()) {
            None => None,
            Some(Value::Bool(_)) => Some(100),
            Some(_) => params
                .int("trim_output")?
                .map(usize::try_from)
                .transpose()?,
        },
    )
}

/// An archive's names by kind, as Salt lists them: sorted, and with a slash after a directory.
#[derive(Default)]
pub struct Listing {
    directories: BTreeSet<String>,
    files: BTreeSet<String>,
    links: BTreeSet<String>,
}

impl Listing {
    pub fn of(members: &[Member], selection: &Selection, format: Format) -> Self {
        let mut listing = Self::default();
        for member in members {
            let Some(name) = selection.name_of(member).map(String::from_utf8_lossy) else {
                continue;
            };
            if let (Format::Zip, Some((parent, _))) = (format, name.rsplit_once('/')) {
                listing.directories.insert(format!("{parent}/"));
            }
            match member.kind {
                Kind::Directory => listing
                    .directories
                    .insert(format!("{}/", name.trim_end_matches('/'))),
                Kind::Link(_) => listing.links.insert(name.into_owned()),
                _ => listing.files.insert(name.into_owned()),
            };
        }
        listing
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.directories
            .iter()
            .chain(&self.files)
            .chain(&self.links)
    }

    /// Those that are listed, or else the one that holds everything.
    fn top_directories(&self) -> BTreeSet<&str> {
        let first = self
            .all()
            .next()
            .and_then(|name| Some(&name[..=name.find('/')?]));
        let common = first.filter(|first| self.all().all(|name| name.starts_with(first)));
        let listed = self
            .directories
            .iter()
            .filter(|name| name.matches('/').count() == 1);
        listed.map(String::as_str).chain(common).collect()
    }

    pub fn has_one_top_directory(&self) -> bool {
        self.top_directories().len() <= 1 && at_the_top(&self.files).next().is_none()
    }
}

fn at_the_top(names: &BTreeSet<String>) -> impl Iterator<Item = &String> {
    names.iter().filter(|name| !name.contains('/'))
}

fn list(machine: &Machine, params: &Params) -> Result<Value> {
    let source = Source::new(machine, params, &params.required_text("name")?)?
        .with_hash(params.text("source_hash")?);
    source.require(&params.text("saltenv")?.unwrap_or_else(|| "base".to_owned()))?;
    let format = Format::choose(
        params.text("archive_format")?.as_deref(),
        source.file_name(),
    )?;
    let demanded = if source.has_hash() {
        source.demanded_checksum(None)?
    } else {
        None
    };
    let members = open(
        &source,
        demanded.as_ref(),
        format,
        params,
        Path::new("/var/tmp"),
    )?
    .members();
    let selection = Selection {
        stripped_components: usize::try_from(params.int("strip_components")?.unwrap_or(0))
            .context("'strip_components' must be a positive integer")?,
        ..Selection::default()
    };
    let listing = Listing::of(
        &members.with_context(|| format!("cannot read {}", source.shown))?,
        &selection,
        format,
    );
    if !params.flag("verbose", false) {
        return Ok(BTreeSet::from_iter(listing.all()).into_iter().collect());
    }
    Ok(map! {
        "dirs" => Value::from_iter(&listing.directories),
        "files" => Value::from_iter(&listing.files),
        "links" => Value::from_iter(&listing.links),
        "top_level_dirs" => Value::from_iter(listing.top_directories()),
        "top_level_files" => Value::from_iter(at_the_top(&listing.files)),
        "top_level_links" => Value::from_iter(at_the_top(&listing.links)),
    }
    .into())
}

fn unzip(machine: &Machine, params: &Params) -> Result<Value> {
    let source = Source::new(machine, params, &params.required_text("zip_file")?)?;
    let destination = path_argument(params, "dest")?;
    let archive = open(&source, None, Format::Zip, params, &destination)?;
    let selection = Selection {
        excluded: comma_separated(params, "excludes")?,
        ignores_modes: !params.flag("extract_perms", true),
        ..Selection::default()
    };
    let members = archive
        .members()
        .with_context(|| format!("cannot read {}", source.shown))?;
    let chosen = selection.choose(&members)?;
    refuse_escapes(&chosen, &destination, &[])?;
    let staged = Staged::unpack(&archive, &selection, &destination)?;
    fs::create_dir_all(&destination)?;
    staged.place(&destination)?;
    let names = chosen.iter().map(|(_, member)| member.shown());
    Ok(names
        .take(trim_limit(params)?.unwrap_or(usize::MAX))
        .collect())
}

fn comma_separated(params: &Params, name: &str) -> Result<Vec<String>> {
    Ok(match params.get(name) {
        Some(Value::Str(text)) => text.split(',').map(|part| part.trim().to_owned()).collect(),
        _ => params.texts(name)?,
    })
}

fn tar(_: &Machine, params: &Params) -> Result<Value> {
    let mut tar = Program::new("tar")
        .args(params.required_text("options")?.split_whitespace())
        .arg(params.required_text("tarfile")?);
    if let Some(destination) = params.text("dest")? {
        tar = tar.arg("-C").arg(destination);
    }
    for source in comma_separated(params, "sources")? {
        let matches = glob::expand(source.as_ref());
        tar = if matches.is_empty() {
            tar.arg(source)
        } else {
            tar.args(matches)
        };
    }
    if let Some(directory) = params.text("cwd")? {
        tar = tar.cwd(directory);
    }
    output_lines(tar, params)
}

fn compress(program: &str, argument: &str, params: &Params) -> Result<Value> {
    let program = Program::new(program)
        .args(params.text("options")?)
        .arg("--");
    output_lines(program.arg(params.required_text(argument)?), params)
}

fn output_lines(program: Program, params: &Params) -> Result<Value> {
    let program = program
        .user(params.text("runas")?.as_deref())
        .merge_stderr(true);
    Ok(program
        .output(crate::system::Permit::unconverted())?
        .lines()
        .collect())
}
