//! Fetching a script into a temporary file, and running it.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempPath;

use super::invocation::{self, Line, Ran, option, runas, split_words};
use crate::data::{Map, Value};
use crate::engine::{Machine, Params};
use crate::map;
use crate::modules::file::source::Source;

/// Salt's answer when there is no such script.
pub fn not_found() -> Map {
    map! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true }
}

/// `None` when there is no such script.
pub fn run(
    machine: &Machine,
    params: &Params,
    source: &str,
    arguments: Option<&Value>,
) -> Result<Option<Ran>> {
    let source = Source::new(machine, params, source)?;
    if source.find()?.is_none() {
        return Ok(None);
    }
    let script = stage(params, source.file_name(), |file| {
        if params.flag("template", false) {
            return Ok(file.write_all(source.render(&Map::new(), None)?.as_bytes())?);
        }
        source.copy_to(file, None)
    })?;
    // Through `sh`, which also runs a script that has no `#!` line. In the background nobody
    // else is left to remove the file.
    let is_detached = params.flag("bg", false);
    let starter = if is_detached {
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
    let ran = invocation::run(&Line::Words(words), params, false)?;
    if is_detached {
        script.keep()?;
    }
    Ok(Some(ran))
}

/// A file in `cwd` or the temporary directory that only the `runas` user may read and run.
pub fn stage(
    params: &Params,
    name: &str,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<TempPath> {
    let directory = option(params, "cwd")?.map_or_else(std::env::temp_dir, Into::into);
    let extension = Path::new(name)
        .extension()
        .map_or(String::new(), |ending| format!(".{}", ending.display()));
    let created = tempfile::Builder::new()
        .prefix("qubesctl-")
        .suffix(&extension)
        .tempfile_in(&directory);
    let mut file =
        created.with_context(|| format!("cannot put the script in {}", directory.display()))?;
    fill(&mut file)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(0o500))?;
    if let Some(user) = runas(params)? {
        fchown(file.as_file(), Some(user.uid.as_raw()), None)?;
    }
    Ok(file.into_temp_path())
}
