//! Files as text: lines and diffs.

use super::encoding::{decode_keeping_bytes, displayable};
use crate::data::text::looks_binary;
use crate::system::diff;

/// Larger files are compared and replaced like any other, but `changes` has no diff of them.
pub const DIFF_LIMIT: usize = 2 << 20;

/// The lines of a file, with their endings.
pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn without_ending(line: &str) -> &str {
    line.trim_end_matches(['\n', '\r'])
}

/// The line ending that a text uses, by its first line.
pub fn ending_of(text: &str) -> &'static str {
    if text
        .split_once('\n')
        .is_some_and(|(first, _)| first.ends_with('\r'))
    {
        "\r\n"
    } else {
        "\n"
    }
}

/// Salt's guess, from the first 512 bytes.
pub fn is_binary(bytes: &[u8]) -> bool {
    looks_binary(&bytes[..bytes.len().min(512)])
}

/// What `changes` says of a replaced file. Either side may be just the start of one that is
/// larger than [`DIFF_LIMIT`].
pub fn describe_replacement(old: &[u8], new: &[u8], names: (&str, &str)) -> String {
    match (is_binary(old), is_binary(new)) {
        (true, true) => "Replace binary file".to_owned(),
        (true, false) => "Replace binary file with text file".to_owned(),
        (false, true) => "Replace text file with binary file".to_owned(),
        (false, false) => diff_named(
            &decode_keeping_bytes(old),
            &decode_keeping_bytes(new),
            names,
        ),
    }
}

pub fn diff(old: &str, new: &str) -> String {
    diff_named(old, new, ("", ""))
}

fn diff_named(old: &str, new: &str, names: (&str, &str)) -> String {
    if old.len().max(new.len()) > DIFF_LIMIT {
        return format!("Replace text file (no diff above {} MiB)", DIFF_LIMIT >> 20);
    }
    displayable(&diff::unified_with(&lines(old), &lines(new), names, ""))
}
