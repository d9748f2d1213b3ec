//! `file.append` and `file.prepend`: text that must be somewhere in a file.

use anyhow::{Context, Result, bail};

use super::{shown, target_of};
use crate::data::{Map, Value, python};
use crate::engine::{Machine, Outcome, Params, StateCall};
use crate::map;
use crate::modules::file::document::Document;
use crate::modules::file::edit;
use crate::modules::file::permissions::Permissions;
use crate::modules::file::source::Source;
use crate::modules::file::text::{self, DIFF_LIMIT};
use crate::system::{diff, paths};

pub const APPEND: &str = "text source source_hash sources source_hashes template context defaults makedirs \
    ignore_whitespace encoding encoding_errors";
pub const PREPEND: &str = "text source source_hash sources source_hashes template context defaults makedirs header \
    encoding encoding_errors";

pub fn append(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (document, chunks) = observe(machine, call)?;
    let mut missing = Vec::new();
    for chunk in &chunks {
        let is_there = match call.params.flag("ignore_whitespace", true) {
            true => holds_words(&document.text, chunk),
            // Salt reads the text as a pattern, and so never finds one like `$PATH` again.
            false => {
                document.text.contains(chunk)
                    || edit::search(&document.text, chunk).unwrap_or(false)
            }
        };
        if !is_there {
            missing.extend(python::lines(chunk));
        }
    }
    let edited = if missing.is_empty() {
        document.text.clone()
    } else {
        edit::appended(&document.text, &joined(&missing, &document))
    };
    conclude(
        &document,
        call,
        "Appended",
        missing.len(),
        || append_diff(&document.text, &edited),
        || document.append(&edited[document.text.len()..]),
    )
}

pub fn prepend(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (document, chunks) = observe(machine, call)?;
    let is_header = call.params.flag("header", false);
    let wanted = chunks
        .iter()
        .filter(|chunk| is_header || !holds_words(&document.text, chunk));
    let mut missing: Vec<&str> = wanted.flat_map(|chunk| python::lines(chunk)).collect();
    if is_header
        && python::lines(&document.text)
            .take(missing.len())
            .eq(missing.iter().copied())
    {
        missing.clear();
    }
    let edited = joined(&missing, &document) + &document.text;
    conclude(
        &document,
        call,
        "Prepended",
        missing.len(),
        || text::diff(&document.text, &edited),
        || document.save(&edited),
    )
}

/// The file, which need not exist, and the pieces of text that it should hold.
fn observe(machine: &Machine, call: &StateCall) -> Result<(Document, Vec<String>)> {
    let (params, path) = (&call.params, target_of(call)?);
    let mut chunks = source_texts(machine, call)?;
    if chunks.is_empty() {
        params
            .get("text")
            .context("No text found to add: give 'text', 'source' or 'sources'")?;
        chunks = params.list("text").iter().map(Value::to_string).collect();
    }
    if !call.test && !params.flag("makedirs", false) && !paths::parent(&path).is_dir() {
        bail!("{}: file not found", path.display());
    }
    Ok((Document::open_or_empty(&path, params)?, chunks))
}

/// From `source` or `sources`, which are Jinja templates unless `template` says otherwise.
pub fn source_texts(machine: &Machine, call: &StateCall) -> Result<Vec<String>> {
    let params = &call.params;
    for (one, many) in [("source", "sources"), ("source_hash", "source_hashes")] {
        if params.flag(one, false) && params.flag(many, false) {
            bail!("{one} and {many} are mutually exclusive");
        }
    }
    let given =
        |params: &Params, one, many| params.texts(if params.flag(one, false) { one } else { many });
    let mut hashes = given(params, "source_hash", "source_hashes")?.into_iter();
    let read = |url: String| {
        let source = Source::new(machine, params, &url)?.with_hash(hashes.next());
        source
            .find()?
            .with_context(|| format!("Failed to load template file {}", source.shown))?;
        let demanded = if source.has_hash() && !source.is_in_the_roots() {
            source.demanded_checksum(None)?
        } else {
            None
        };
        if params.flag("template", true) {
            return source.render(&Map::new(), demanded.as_ref());
        }
        String::from_utf8(source.read(demanded.as_ref())?)
            .with_context(|| format!("{} is not UTF-8", source.shown))
    };
    given(params, "source", "sources")?
        .into_iter()
        .map(read)
        .collect()
}

fn joined(lines: &[&str], document: &Document) -> String {
    let ending = text::ending_of(&document.text);
    lines.iter().flat_map(|line| [line, ending]).collect()
}

fn conclude(
    document: &Document,
    call: &StateCall,
    verb: &str,
    count: usize,
    diff: impl FnOnce() -> String,
    write: impl FnOnce() -> Result<()>,
) -> Result<Outcome> {
    let name = shown(&document.path);
    if count == 0 && document.exists {
        return Ok(Outcome::unchanged(format!(
            "File {name} is in correct state"
        )));
    }
    if call.test {
        return Ok(match document.exists {
            true => Outcome::would_change(
                format!("File {name} is set to be updated"),
                map! { "diff" => diff() },
            ),
            false => Outcome::would_change(
                format!("File {name} is set to be created"),
                map! { "new" => name },
            ),
        });
    }
    Permissions::default().create_directories(paths::parent(&document.path))?;
    write()?;
    let changes = if count == 0 {
        map! { "new" => name }
    } else {
        map! { "diff" => diff() }
    };
    Ok(Outcome::changed(format!("{verb} {count} lines"), changes))
}

/// Salt compares lines without their endings here, and joins the diff with newlines.
fn append_diff(old: &str, new: &str) -> String {
    if new.len() > DIFF_LIMIT {
        return text::diff(old, new);
    }
    let (old, new): (Vec<_>, Vec<_>) = (python::lines(old).collect(), python::lines(new).collect());
    text::displayable(&diff::unified_with(&old, &new, ("", ""), "\n"))
}

/// Whether whole lines of `text` consist of the words of `chunk`, with any white space or none
/// between them.
fn holds_words(text: &str, chunk: &str) -> bool {
    let is_space = |letter: char| letter.is_ascii_whitespace();
    let words: Vec<&str> = chunk.split_ascii_whitespace().collect();
    if words.is_empty() {
        return text
            .split('\n')
            .any(|line| line.trim_matches(is_space).is_empty());
    }
    let follows = |start: usize| {
        let rest = words.iter().try_fold(&text[start..], |rest, word| {
            rest.trim_start_matches(is_space).strip_prefix(word)
        });
        rest.is_some_and(|rest| {
            rest.chars()
                .take_while(|&letter| letter != '\n')
                .all(is_space)
        })
    };
    let mut start = 0;
    text.split_inclusive('\n').any(|line| {
        start += line.len();
        !line.trim_matches(is_space).is_empty() && follows(start - line.len())
    })
}

#[cfg(test)]
mod tests {
    use super::holds_words;

    #[test]
    fn words_count_only_as_whole_lines() {
        assert!(holds_words("x\n\t a=  b \r\n\nc\ny", "a = b\nc"));
        assert!(!holds_words("# a = b\n", "a = b"));
        assert!(!holds_words("a = bc\n", "a = b"));
    }
}
