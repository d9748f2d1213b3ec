//! The `file.*` functions that read what a file or directory holds.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::Value;
use crate::data::arguments::{Ignored, Rest};
use crate::data::regex::{Regex, RegexFlags};
use crate::engine::Function;
use crate::system::checksum::{Algorithm, Checksum};
use crate::system::disk::{self, LastLink};
use crate::system::files::disclosure::Disclosure;
use crate::system::files::document::{Document, read_whole};
use crate::system::files::edit::{self, PatternFlags};
use crate::system::files::{HomePath, shown, text};
use crate::system::process::Program;
use crate::system::source::FileSource;
use crate::system::{Purpose, glob};
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "file.read", "A file's contents.", (path: HomePath, binary: bool = false), |_| {
        let bytes = whole(&path)?;
        if binary {
            return Ok(Value::Bytes(bytes));
        }
        Ok(String::from_utf8(bytes).with_context(|| format!("{} is not UTF-8; pass binary=True", path.display()))?.into())
    }),
    function!(Host, "file.readdir", "The names in a directory.", (path: HomePath), |_| {
        if !path.absolute()?.is_dir() {
            bail!("A valid directory was not specified: {}", path.display());
        }
        let entries = disk::below(&path, Some(1))?;
        let names = entries.iter().filter_map(|entry| Some(shown(entry.file_name()?.as_ref())));
        Ok([".".to_owned(), "..".to_owned()].into_iter().chain(names).collect())
    }),
    function!(Host, "file.get_hash", "A file's checksum.", (path: HomePath, form: String = "sha256", _chunk_size: Ignored), |_| {
        Ok(checksum(&path, Algorithm::named(&form)?)?.hex().into())
    }),
    function!(Host, "file.get_sum", "Another name for file.get_hash.", (path: HomePath, form: String = "sha256"), |_| {
        Ok(checksum(&path, Algorithm::named(&form)?)?.hex().into())
    }),
    function!(Host, "file.check_hash", "Whether a file has a checksum.", (path: HomePath, file_hash: String), |_| {
        let expected = Checksum::parse(&file_hash.replace(':', "="))?;
        Ok((checksum(&path, expected.algorithm)? == expected).into())
    }),
    function!(Host, "file.get_diff", "The unified diff of two files.",
        (file1: String, file2: String, _saltenv: Option<String>, show_filenames: bool = true, show_changes: Disclosure), |machine| {
        let (first, second) = (FileSource::new(machine, &file1)?, FileSource::new(machine, &file2)?);
        let (old, new) = (first.read(None)?, second.read(None)?);
        let names = if show_filenames { (&*first.shown, &*second.shown) } else { ("", "") };
        let diff = || show_changes.show(first.secrecy().max(second.secrecy()), || text::describe_replacement(&old, &new, names));
        Ok(if old == new { String::new() } else { diff() }.into())
    }).reading_sources(),
    function!(Host, "file.search", "Whether a regular expression is found in a file.",
        (path: HomePath, pattern: String, flags: Option<PatternFlags>, _bufsize: Ignored, ignore_if_missing: bool = false, multiline: bool = false), |_| {
        if ignore_if_missing && !path.exists() {
            return Ok(false.into());
        }
        let flags = edit::flags_or_multiline(flags) | if multiline { RegexFlags::MULTILINE } else { RegexFlags::NONE };
        Ok(edit::file_regex(&pattern, flags)?.is_found_in(&Document::open(&path, Default::default())?.text)?.into())
    }),
    function!(Host, "file.contains", "Whether a file holds a text.", (path: HomePath, text: String), |_| {
        Ok(text_if_present(&path)?.is_some_and(|whole| whole.contains(text.trim())).into())
    }),
    function!(Host, "file.contains_regex", "Whether a regular expression is found in a line of a file.", (path: HomePath, regex: String, lchar: String = ""), |_| {
        let regex = Regex::new(&regex)?;
        for line in text::lines(&text_if_present(&path)?.unwrap_or_default()) {
            if regex.is_found_in(line.trim_start_matches(|letter| lchar.contains(letter)))? {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }),
    function!(Host, "file.grep", "Run grep on the files that a shell pattern matches.", (path: HomePath, pattern: String, opts: Rest), |_| grep(&path, &pattern, &opts.0)),
];

fn whole(path: &Path) -> Result<Vec<u8>> {
    read_whole(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn checksum(path: &Path, algorithm: Algorithm) -> Result<Checksum> {
    algorithm
        .of_file(path)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn text_if_present(path: &Path) -> Result<Option<String>> {
    let bytes = path.is_file().then(|| whole(path)).transpose()?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// `grep` is handed each file's contents, so that it follows no link which we would not.
fn grep(path: &Path, pattern: &str, options: &[Value]) -> Result<Value> {
    let files = Some(glob::expand(path))
        .filter(|files| !files.is_empty())
        .unwrap_or_else(|| vec![path.to_owned()]);
    let (mut pid, mut codes, mut stdout, mut stderr) =
        (0, Vec::new(), String::new(), String::new());
    for file in &files {
        let grep = Program::new("grep").args((files.len() > 1).then_some("-H"));
        let grep = grep
            .args(options.iter().map(Value::to_string))
            .args(["-e", pattern]);
        let grep = match disk::look(file, LastLink::Follow)? {
            Some(found) if found.is_file() => {
                grep.arg("--label").arg(file).arg("-").stdin(whole(file)?)
            }
            Some(_) => grep.arg("--").arg(file),
            None => {
                stderr += &format!("grep: {}: No such file or directory\n", file.display());
                codes.push(2);
                continue;
            }
        };
        let ran = grep.run(Purpose::Look)?;
        (pid, stdout, stderr) = (ran.pid, stdout + &ran.stdout, stderr + &ran.stderr);
        codes.push(ran.retcode);
    }
    let retcode = codes
        .iter()
        .find(|&&code| !matches!(code, 0 | 1))
        .or(codes.iter().min())
        .copied();
    Ok(map! { "pid" => pid, "retcode" => retcode, "stdout" => stdout.trim_end(), "stderr" => stderr.trim_end() }.into())
}
