//! Keeps the stock programs whole after we have taken over their names.
//!
//! They call one another through `PATH`, and so reach us: `/usr/bin/qubesctl` for dom0's states and
//! for each qube's pillar, and `qubes-dom0-update` for its downloads. Such a call goes back to them.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};

use crate::system::Purpose;
use crate::system::descent::ancestors;
use crate::system::process::Program;

/// Each stock program, and those whose calls are meant for it.
const MEANT_BY: [(&str, &[&str]); 2] = [
    ("/usr/bin/qubesctl", &["/usr/bin/qubesctl"]),
    (
        "/usr/bin/qubes-vm-update",
        &[
            "/usr/bin/qubesctl",
            "/usr/bin/qubes-vm-update",
            "/usr/bin/qubes-dom0-update",
        ],
    ),
];

/// Returns only if the call is ours. `called_as` is the name that started us.
pub fn hand_back(called_as: &OsStr, words: &[String]) -> Result<()> {
    let has_name = |stock: &str| Path::new(stock).file_name() == Path::new(called_as).file_name();
    let Some((stock, callers)) = MEANT_BY.into_iter().find(|(stock, _)| has_name(stock)) else {
        return Ok(());
    };
    let is_caller = |script: PathBuf| callers.iter().any(|caller| script == Path::new(caller));
    // The stock programs are scripts. One at that path that is not may be we ourselves.
    if !is_script(stock) || !ancestors().filter_map(script_of).any(is_caller) {
        return Ok(());
    }
    let mut command = Program::new(stock)
        .args(words)
        .command(Purpose::AuthorsOwn)?;
    Err(command.stdin(Stdio::inherit()).exec()).with_context(|| format!("cannot run {stock}"))
}

fn is_script(path: &str) -> bool {
    let mut start = [0; 2];
    let read = fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

/// The script that a process of Python or of a shell is running.
fn script_of(process: i32) -> Option<PathBuf> {
    let line = fs::read(format!("/proc/{process}/cmdline")).ok()?;
    let line = String::from_utf8_lossy(&line);
    let mut words = line.split('\0');
    let interpreter = words.next()?.rsplit('/').next()?;
    if !interpreter.starts_with("python") && !["sh", "bash"].contains(&interpreter) {
        return None;
    }
    let script = words.find(|word| !word.starts_with('-'))?;
    Path::new(&format!("/proc/{process}/cwd"))
        .join(script)
        .canonicalize()
        .ok()
}
