//! Where a qube's text is kept: its log, and its output until it can be printed in one piece.

#![expect(clippy::disallowed_methods, reason = "these are our own logs")]

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};
use tempfile::SpooledTempFile;

use super::SafeText;
use crate::data::secrets;
use crate::dispatch::frames::OUTPUT_BUDGET;
use crate::output::Style;
use crate::system::clock;

pub const LOG_DIRECTORY: &str = "/var/log/qubes";

/// A command line as a log may quote it: without the values that are likely to be secrets.
pub fn without_secrets(command_line: &str) -> String {
    const SECRET_KEYS: [&str; 10] = [
        "pillar", "contents", "stdin", "env", "pass", "secret", "token", "key", "psk", "pin",
    ];
    let is_secret = |key: &str| {
        key != "saltenv" && key != "pillarenv" && SECRET_KEYS.iter().any(|part| key.contains(part))
    };
    let mut words = shlex::split(command_line).unwrap_or_default();
    // A function such as `shadow.set_password` takes its secret by position.
    let takes_password = |word: &String| word.contains("_password") && !word.contains('=');
    if let Some(function) = words.iter().position(takes_password) {
        words.splice(function + 1.., ["...".to_owned()]);
    }
    let shown = words.iter().map(|word| match word.split_once('=') {
        _ if word.trim_start().starts_with('{') => "{...}".to_owned(),
        Some((key, _)) if is_secret(&key.to_lowercase()) => format!("{key}=..."),
        _ if word.contains(char::is_whitespace) => format!("'{word}'"),
        _ => word.clone(),
    });
    shown.collect::<Vec<_>>().join(" ")
}

pub struct Log {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Log {
    /// Results hold secrets, so a log is for root and the group `qubes` only, also one that the
    /// original made.
    pub fn open(name: &str) -> Result<Self> {
        let path = Path::new(LOG_DIRECTORY).join(name);
        let open = || -> io::Result<File> {
            fs::create_dir_all(LOG_DIRECTORY)?;
            if fs::symlink_metadata(&path).is_ok_and(|old| old.len() > OUTPUT_BUDGET as u64) {
                fs::rename(&path, path.with_added_extension("old"))?;
            }
            let mut options = OpenOptions::new();
            options
                .create(true)
                .append(true)
                .mode(0o660)
                .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
            let file = options.open(&path)?;
            if !file.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            // Only its owner may; to others in the group it is no obstacle.
            let _ = file.set_permissions(Permissions::from_mode(0o660));
            Ok(file)
        };
        let file = open().with_context(|| format!("cannot open the log {}", path.display()))?;
        Ok(Self {
            path,
            file: BufWriter::new(file),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A full disk is reported by [`Log::flush`], and does not stop a running qube.
    pub fn write(&mut self, label: &'static str, text: &SafeText) {
        let text = secrets::mask(text.as_str());
        let now = clock::local_zone().to_datetime(jiff::Timestamp::now());
        let _ = writeln!(self.file, "{} {label}{text}", now.strftime("%F %T,%3f"));
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file
            .flush()
            .with_context(|| format!("cannot write the log {}", self.path.display()))
    }
}

/// Styled lines, which go to an unlinked file when they are many.
pub struct Transcript {
    spool: BufWriter<SpooledTempFile>,
    is_empty: bool,
}

impl Default for Transcript {
    fn default() -> Self {
        // Not /tmp, which is memory in dom0.
        let spool = match access(LOG_DIRECTORY, AccessFlags::W_OK) {
            Ok(()) => tempfile::spooled_tempfile_in(1 << 20, LOG_DIRECTORY),
            Err(_) => tempfile::spooled_tempfile(1 << 20),
        };
        Self {
            spool: BufWriter::new(spool),
            is_empty: true,
        }
    }
}

impl Transcript {
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn push(&mut self, style: Style, text: &SafeText) -> io::Result<()> {
        self.is_empty = false;
        writeln!(self.spool, "{}{text}", char::from(b'a' + style as u8))
    }

    pub fn replay(&mut self, mut on_line: impl FnMut(Style, &SafeText)) -> io::Result<()> {
        self.spool.rewind()?;
        for line in BufReader::new(self.spool.get_mut()).split(b'\n') {
            if let Some((code, text)) = line?.split_first() {
                let style = Style::ALL
                    .into_iter()
                    .find(|style| b'a' + *style as u8 == *code);
                on_line(style.unwrap_or(Style::Plain), &SafeText::clean(text));
            }
        }
        Ok(())
    }
}
