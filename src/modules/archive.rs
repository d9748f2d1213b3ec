//! `archive.*`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::data::Value;
use crate::data::arguments::{CommaList, Ignored};
use crate::engine::Function;
use crate::function;
use crate::system::archive::{
    Archive, ArchiveFormat, ArchiveListing, MemberSelection, NameLimit, StagedArchive,
    refuse_escapes,
};
use crate::system::disk::{self, LastLink};
use crate::system::files::HomePath;
use crate::system::process::Program;
use crate::system::source::FileSource;
use crate::system::{Permit, glob};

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
        let mut tar = Program::new("tar").args(options.split_whitespace()).arg(&tarfile);
        tar = tar.args(dest.iter().flat_map(|dest| [Path::new("-C"), dest]));
        let mut named = Vec::from_iter(dest.into_iter().chain([tarfile]).map(|path| (path, LastLink::Follow)));
        for source in sources.0 {
            let matches = Some(glob::expand(source.as_ref())).filter(|matches| !matches.is_empty()).unwrap_or(vec![source.into()]);
            tar = tar.args(&matches);
            named.extend(matches.into_iter().map(|path| (path, LastLink::Keep)));
        }
        for (path, last) in named.iter().filter(|_| runas.is_none()) {
            disk::check(cwd.clone().unwrap_or_default().join(path), *last)?;
        }
        output_lines(permit, cwd.iter().fold(tar, Program::cwd), runas)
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
    if runas.is_none() {
        disk::check(file, LastLink::Follow)?;
    }
    output_lines(
        permit,
        Program::new(program).args(options).arg("--").arg(file),
        runas,
    )
}

fn output_lines(permit: Permit, program: Program, runas: Option<String>) -> Result<Value> {
    Ok(program
        .user(runas.as_deref())
        .merge_stderr(true)
        .output(permit)?
        .lines()
        .collect())
}
