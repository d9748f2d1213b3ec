//! Writing a zip archive.

use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::system::atomic::{Overrides, Replacement};
use crate::system::disk::{self, LastLink};
use crate::system::files::shown;
use crate::system::{Permit, paths, scratch};

/// Returns the names of the members, which are relative to `base` where they lie below it.
pub fn write_zip(
    permit: Permit,
    archive: &Path,
    sources: &[PathBuf],
    base: &Path,
) -> Result<Vec<String>> {
    let (mut zip, mut names) = (
        ZipWriter::new(scratch::large_file_near(paths::parent(archive))?),
        Vec::new(),
    );
    for source in sources {
        let inside = if source.is_dir() {
            disk::below(source, None)?
        } else {
            Vec::new()
        };
        for path in std::iter::once(source).chain(&inside) {
            let cannot_read = || format!("cannot read {}", path.display());
            let found = disk::look(path, LastLink::Follow)?.with_context(cannot_read)?;
            let normal = paths::normalize(path);
            let name = shown(normal.strip_prefix(base).or(normal.strip_prefix("/"))?);
            let options = SimpleFileOptions::default()
                .unix_permissions(found.mode())
                .large_file(found.len() >> 31 > 0);
            if found.is_file() {
                zip.start_file(&name, options)?;
                io::copy(
                    &mut disk::open_to_read(path).with_context(cannot_read)?,
                    &mut zip,
                )?;
                names.push(name);
            } else if found.is_dir() && !name.is_empty() {
                zip.add_directory(&name, options)?;
                names.push(name + "/");
            }
        }
    }
    let mut whole = zip.finish()?;
    let mut place = || -> io::Result<()> {
        let mut staged = Replacement::begin(&disk::resolve(archive)?)?;
        whole.rewind()?;
        io::copy(&mut whole, &mut staged)?;
        staged.commit(permit, Overrides::default(), paths::masked(0o666))
    };
    place().with_context(|| format!("cannot write {}", archive.display()))?;
    Ok(names)
}
