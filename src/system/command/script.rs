//! Fetching a script into a temporary file, and running it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::Uid;
use tempfile::TempPath;

use super::{CommandLine, CommandOptions, Ran, split_words};
use crate::data::{Map, Value};
use crate::map;
use crate::system::source::{FileSource, Templating};
use crate::system::{Purpose, running_as, scratch};

/// Salt's answer when there is no such script.
pub fn not_found() -> Map {
    map! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true }
}

/// `None` when there is no such script.
pub fn run(
    purpose: Purpose,
    source: &FileSource,
    templating: &Templating,
    arguments: Option<&Value>,
    options: &CommandOptions,
) -> Result<Option<Ran>> {
    if source.find()?.is_none() {
        return Ok(None);
    }
    let script = stage(options, source.file_name(), |file| {
        if templating.is_asked_for() {
            return Ok(file.write_all(source.render(&Map::new(), None)?.as_bytes())?);
        }
        source.copy_to(file, None)
    })?;
    // Through `sh`, which also runs a script that has no `#!` line. In the background nobody
    // else is left to remove the file.
    let starter = if options.bg {
        r#""$0" "$@"; rm -f -- "$0""#
    } else {
        r#"exec "$0" "$@""#
    };
    let mut words: Vec<String> = ["/bin/sh", "-c", starter, &script.to_string_lossy()]
        .map(str::to_owned)
        .into();
    match arguments {
        Some(Value::List(items)) => words.extend(items.iter().map(Value::to_string)),
        Some(text) => words.extend(split_words(&text.to_string())?),
        None => {}
    }
    let ran = CommandLine::Words(words).run(purpose, options)?;
    if options.bg {
        script.keep()?;
    }
    Ok(Some(ran))
}

/// A file that only the `runas` user may read and run. It is in `cwd`, as in Salt, unless another
/// user could swap it there for a script of their own.
pub fn stage(
    options: &CommandOptions,
    name: &str,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<TempPath> {
    ensure!(
        options.root.0.is_none(),
        "'root' is for a command; a script is not copied into another system"
    );
    let uid = options.user()?.map(|user| user.uid);
    let cwd = options.cwd.0.as_ref().map(PathBuf::from);
    let cwd =
        cwd.filter(|cwd| running_as::is_safe_from_others(cwd, uid.unwrap_or_else(Uid::effective)));
    let directory = cwd.unwrap_or_else(std::env::temp_dir);
    let extension = Path::new(name).extension();
    let suffix = extension.map_or(String::new(), |ending| format!(".{}", ending.display()));
    let mut file = scratch::file_in(&directory, &suffix)
        .with_context(|| format!("cannot put the script in {}", directory.display()))?;
    fill(&mut file)?;
    undo_windows_saving(file.as_file_mut())?;
    scratch::hand_over(&file, 0o500, uid.map(Uid::as_raw))?;
    Ok(file.into_temp_path())
}

/// No interpreter is found behind a byte order mark, or with a carriage return in its name. Only
/// the first line decides, since a script that starts well may carry an archive.
fn undo_windows_saving(file: &mut File) -> Result<()> {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    let mut bytes = Vec::new();
    file.rewind()?;
    BufReader::new((&*file).take(4096)).read_until(b'\n', &mut bytes)?;
    let has_crlf = bytes.ends_with(b"\r\n");
    if bytes.contains(&0) || !(has_crlf || bytes.starts_with(MARK)) {
        return Ok(());
    }
    bytes.clear();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let mut clean = Vec::with_capacity(bytes.len());
    for line in bytes
        .strip_prefix(MARK)
        .unwrap_or(&bytes)
        .split_inclusive(|byte| *byte == b'\n')
    {
        match line.strip_suffix(b"\r\n").filter(|_| has_crlf) {
            Some(text) => clean.extend(text.iter().chain(b"\n")),
            None => clean.extend(line),
        }
    }
    file.rewind()?;
    file.set_len(0)?;
    Ok(file.write_all(&clean)?)
}
