//! The qube's side of `qubesctl pull`. dom0 checks all of this again, but could not name the file.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::wire;
use crate::dispatch::frames::MAX_PAYLOAD;
use crate::dispatch::tree_frames::{LEFT_OUT, MAX_PATH, SENDER_MARKER, SafePath, TreeFrameKind};

/// dom0 sends the directory's path, and then reads.
pub fn run(mut input: File, output: File) -> Result<()> {
    let mut directory = Vec::new();
    wire::read(&mut input, MAX_PAYLOAD, &mut directory)?;
    let mut output = BufWriter::new(output);
    output.write_all(SENDER_MARKER)?;
    let (kind, payload) = match send_tree(Path::new(str::from_utf8(&directory)?), &mut output) {
        Ok(()) => (TreeFrameKind::End, String::new()),
        Err(error) => (TreeFrameKind::Failed, format!("{error:#}")),
    };
    wire::write(&mut output, kind as u8, payload.as_bytes())?;
    Ok(output.flush()?)
}

fn send_tree(directory: &Path, output: &mut impl Write) -> Result<()> {
    ensure!(
        directory.is_dir(),
        "{} is not a directory",
        directory.display()
    );
    let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name();
    for entry in entries
        .into_iter()
        .filter_entry(|it| it.file_name() != LEFT_OUT)
    {
        let entry = entry?;
        let path = entry.path().strip_prefix(directory)?;
        send_entry(&entry, path, output).with_context(|| {
            format!(
                "{:?}",
                path.as_os_str().as_bytes().escape_ascii().to_string()
            )
        })?;
    }
    Ok(())
}

fn send_entry(entry: &DirEntry, path: &Path, output: &mut impl Write) -> Result<()> {
    let path = path.as_os_str().as_bytes();
    ensure!(
        SafePath::check(path).is_some(),
        "a path must be printable ASCII without '\\', and at most {MAX_PATH} bytes long"
    );
    if entry.file_type().is_dir() {
        return Ok(wire::write(output, TreeFrameKind::Directory as u8, path)?);
    }
    ensure!(
        !entry.path_is_symlink(),
        "it is a link; put a copy in its place"
    );
    ensure!(entry.file_type().is_file(), "it is not a plain file");
    let mut file = File::open(entry.path())?;
    let is_executable = u8::from(file.metadata()?.permissions().mode() & 0o100 != 0);
    wire::write(
        output,
        TreeFrameKind::File as u8,
        &[&[is_executable], path].concat(),
    )?;
    let mut block = Vec::new();
    while (&mut file)
        .take(MAX_PAYLOAD as u64)
        .read_to_end(&mut block)?
        > 0
    {
        wire::write(output, TreeFrameKind::Content as u8, &block)?;
        block.clear();
    }
    Ok(())
}
