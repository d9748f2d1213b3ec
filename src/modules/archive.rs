//! `archive.*`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::data::Value;
use crate::data::arguments::{CommaList, Ignored};
use crate::engine::Function;
use crate::function;
use crate::system::archive::{
    Archive, ArchiveFormat, ArchiveListing, MemberSelection, NameLimit, StagedArchive,
    refuse_escapes, write_zip,
};
use crate::system::command::split_words;
use crate::system::disk::{self, Fence, LastLink};
use crate::system::files::HomePath;
use crate::system::process::Program;
use crate::system::source::FileSource;
use crate::system::{Permit, glob, running_as};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "archive.list", "The members of a tar or zip archive.",
        (name: String, archive_format: Option<String>, _options: Ignored, strip_components: usize = 0usize, _clean: Ignored,
         verbose: bool = false, saltenv: String = "base", source_hash: Option<String>), |machine| {
        let source = FileSource::new(machine, &name)?.with_hash(source_hash);
        source.require(&saltenv)?;
        let format = ArchiveFormat::choose(archive_format.as_deref(), source.file_name())?;
        let demanded = if source.has_hash() { source.demanded_checksum(None)? } else { None };
        let members = Archive::fetch(&source, demanded.as_ref(), format, None, Path::new("/var/tmp"))?.members();
        let selection = MemberSelection { stripped_components: strip_components, ..MemberSelection::default() };
        let listing = ArchiveListing::of(&members.with_context(|| format!("cannot read {}", source.shown))?, &selection, format);
        Ok(if verbose { listing.to_map().into() } else { BTreeSet::from_iter(listing.all()).into_iter().collect() })
    }).reading_sources(),
    function!(Changing, "archive.unzip", "Unpack a zip archive.",
        (zip_file: String, dest: HomePath, excludes: CommaList = [], trim_output: NameLimit = false, password: Option<String>,
         extract_perms: bool = true), |machine, permit| {
        let source = FileSource::new(machine, &zip_file)?;
        let archive = Archive::fetch(&source, None, ArchiveFormat::Zip, password, &dest)?;
        let selection = MemberSelection { excluded: excludes.0, ignores_modes: !extract_perms, ..MemberSelection::default() };
        let members = archive.members().with_context(|| format!("cannot read {}", source.shown))?;
        let chosen = selection.choose(&members)?;
        refuse_escapes(&chosen, &dest, &[])?;
        let staged = StagedArchive::unpack(permit, &archive, &selection, &dest)?;
        disk::create_dir_all(permit, &*dest, 0o777)?;
        staged.place(&dest)?;
        Ok(chosen.iter().map(|(_, member)| member.shown()).take(trim_output.0).collect())
    }).reading_sources(),
    function!(Changing, "archive.tar", "Run tar.",
        (options: String, tarfile: PathBuf, sources: CommaList = [], dest: Option<PathBuf>, cwd: Option<PathBuf>, runas: Option<String>), |_, permit| {
        let mut site = WorkSite::new(cwd, runas)?;
        let tar = Program::new("tar").args(options.split_whitespace()).arg(site.path(&tarfile)?);
        let dest = dest.map(|dest| site.path(&dest)).transpose()?;
        let tar = tar.args(dest.iter().flat_map(|dest| [Path::new("-C"), dest])).args(site.members(sources, dest.as_deref())?);
        site.run(permit, tar)
    }),
    function!(Changing, "archive.zip", "Create a zip archive.",
        (zip_file: HomePath, sources: CommaList, template: Option<String>, cwd: Option<PathBuf>, runas: Option<String>, _zip64: Ignored), |_, permit| {
        refuse_template(template)?;
        ensure!(runas.is_none(), "archive.zip runs no program, so it has no 'runas'; archive.cmd_zip has");
        ensure!(cwd.iter().all(|cwd| cwd.is_absolute()), "cwd must be absolute");
        let sources = Vec::from_iter(expanded(sources).iter().map(|source| cwd.clone().unwrap_or_default().join(source)));
        ensure!(sources.iter().all(|source| source.is_absolute()), "Relative paths require the 'cwd' parameter");
        Ok(write_zip(permit, &zip_file, &sources, cwd.as_deref().unwrap_or("/".as_ref()))?.into())
    }),
    function!(Changing, "archive.cmd_zip", "Run zip.",
        (zip_file: PathBuf, sources: CommaList, template: Option<String>, cwd: Option<PathBuf>, runas: Option<String>), |_, permit| {
        refuse_template(template)?;
        let mut site = WorkSite::new(cwd, runas)?;
        // Without `-y`, zip would follow each link that it meets.
        let zip = Program::new("zip").arg("-ry").arg(site.path(&zip_file)?).arg("--").args(site.members(sources, None)?);
        site.run(permit, zip)
    }),
    function!(Changing, "archive.cmd_unzip", "Run unzip.",
        (zip_file: PathBuf, dest: PathBuf, excludes: CommaList = [], options: String = "", template: Option<String>, runas: Option<String>,
         trim_output: NameLimit = false, password: Option<String>), |_, permit| {
        refuse_template(template)?;
        ensure!(password.is_none(), "unzip would show the password to every user; archive.unzip takes it");
        let mut site = WorkSite::new(None, runas)?;
        let unzip = Program::new("unzip").args(split_words(&options)?).arg(site.path(&zip_file)?).arg("-d").arg(site.path(&dest)?);
        let unzip = unzip.args((!excludes.0.is_empty()).then_some("-x")).args(excludes.0);
        Ok(site.run(permit, unzip)?.one_or_many().iter().take(trim_output.0).collect())
    }),
    function!(Changing, "archive.gzip", "Run gzip.", (sourcefile: PathBuf, runas: Option<String>, options: Option<String>), |_, permit| {
        compress(permit, "gzip", &sourcefile, runas, options)
    }),
    function!(Changing, "archive.gunzip", "Run gunzip.", (gzipfile: PathBuf, runas: Option<String>, options: Option<String>), |_, permit| {
        compress(permit, "gunzip", &gzipfile, runas, options)
    }),
];

fn compress(
    permit: Permit,
    program: &str,
    file: &Path,
    runas: Option<String>,
    options: Option<String>,
) -> Result<Value> {
    let mut site = WorkSite::new(None, runas)?;
    let file = site.reach(file, LastLink::Keep)?;
    site.run(
        permit,
        Program::new(program).args(options).arg("--").arg(file),
    )
}

fn refuse_template(template: Option<String>) -> Result<()> {
    ensure!(
        template.is_none(),
        "'template' is not supported here; the SLS can render the names"
    );
    Ok(())
}

fn expanded(sources: CommaList) -> Vec<PathBuf> {
    // Whoever can name a file there must not choose the program's options by that.
    let as_operand = |path: PathBuf| match path.as_os_str().as_encoded_bytes() {
        [b'-', ..] => Path::new(".").join(path),
        _ => path,
    };
    let expand = |source: String| match glob::expand(source.as_ref()) {
        matches if matches.is_empty() => vec![source.into()],
        matches => matches.into_iter().map(as_operand).collect(),
    };
    sources.0.into_iter().flat_map(expand).collect()
}

/// Where a program works, and as whom. As root, it is kept from users' links.
struct WorkSite {
    cwd: Option<PathBuf>,
    runas: Option<String>,
    fence: Fence,
}

impl WorkSite {
    fn new(cwd: Option<PathBuf>, runas: Option<String>) -> Result<Self> {
        let mut site = Self {
            cwd: None,
            runas,
            fence: Fence::default(),
        };
        site.cwd = cwd.map(|cwd| site.path(&cwd)).transpose()?;
        Ok(site)
    }

    fn path(&mut self, path: &Path) -> Result<PathBuf> {
        self.reach(path, LastLink::Follow)
    }

    /// The path to give to the program: as it is written, unless a user's own link is in it.
    fn reach(&mut self, path: &Path, last: LastLink) -> Result<PathBuf> {
        if !running_as::is_ourselves(self.runas.as_deref()) {
            return Ok(path.to_owned());
        }
        let whole = std::path::absolute(self.cwd.clone().unwrap_or_default().join(path))?;
        disk::check(&whole, LastLink::Follow)?;
        let real = self.fence.around(&whole, last)?;
        Ok(
            if real == crate::system::paths::normalize(&whole) || real == whole {
                path.to_owned()
            } else {
                real
            },
        )
    }

    /// Their names go into the archive. Relative ones are below `directory`, if there is one.
    fn members(&mut self, sources: CommaList, directory: Option<&Path>) -> Result<Vec<PathBuf>> {
        let member = |source: PathBuf| {
            let path = directory.unwrap_or("".as_ref()).join(&source);
            let real = self.reach(&path, LastLink::Keep)?;
            Ok(if real == path { source } else { real })
        };
        expanded(sources).into_iter().map(member).collect()
    }

    /// Returns the lines of its output.
    fn run(self, permit: Permit, program: Program) -> Result<Value> {
        let program = self
            .cwd
            .iter()
            .fold(program, Program::cwd)
            .user(self.runas.as_deref());
        Ok(program
            .fenced(self.fence)
            .merge_stderr(true)
            .output(permit)?
            .lines()
            .collect())
    }
}
