//! What can be said of one state from its arguments alone.

use std::path::Path;

use crate::data::{Value, python};
use crate::engine::{DeclaredFiles, Fault, Low, Session, SlsFile, Supplier};

/// What an app qube keeps over a restart.
const PERSISTENT: [&str; 3] = ["/home", "/rw", "/usr/local"];

/// The `salt://` files that a state needs and the roots lack.
pub fn missing_sources(session: &Session, low: &Low) -> Vec<Fault> {
    let mut arguments = low.arguments.clone();
    arguments.insert("name", &low.name);
    let files = DeclaredFiles::of_function(session, &low.sls.saltenv, &arguments);
    let is_missing = |url: &str| url.starts_with("salt://") && matches!(files.stat(url), Ok(None));
    let values = |argument| arguments.get(argument).map_or(&[][..], Value::one_or_many);

    let mut missing = Vec::new();
    // Of a list of sources the first that exists is taken, and each may come with its hash.
    let choices: Vec<_> = values("source")
        .iter()
        .flat_map(|source| entry_of(source).0.as_str())
        .collect();
    if choices.iter().all(|url| is_missing(url)) {
        missing.extend(choices.first());
    }
    let script = values("name")
        .iter()
        .filter(|_| low.module == "cmd" && choices.is_empty());
    let needed = ["sources", "source_hash", "key_url"]
        .into_iter()
        .flat_map(values)
        .map(|item| entry_of(item).1);
    let script = script.filter_map(|name| name.as_str()?.split_whitespace().next());
    missing.extend(
        needed
            .filter_map(Value::as_str)
            .chain(script)
            .filter(|url| is_missing(url)),
    );

    let fault = |url: &str| {
        low.place
            .mentioning(url)
            .fault(format!("Source file {url} of '{}' was not found", low.id))
    };
    missing.into_iter().map(fault).collect()
}

/// The key and the value of a mapping of one; anything else is both.
fn entry_of(item: &Value) -> (&Value, &Value) {
    item.as_map()
        .and_then(|entry| entry.iter().next())
        .unwrap_or((item, item))
}

/// A warning if the state writes where an app qube forgets it.
pub fn volatile_write(low: &Low) -> Option<Fault> {
    let path = match (low.module.as_str(), low.function.as_str()) {
        ("file", "absent" | "accumulated" | "exists" | "missing" | "tidied") => return None,
        ("file" | "archive" | "ini", _) => low.name.as_str()?,
        ("git", "latest" | "cloned") => low.arguments.get("target")?.as_str()?,
        _ => return None,
    };
    let normal = python::normalize_path(path);
    let is_kept = PERSISTENT
        .iter()
        .any(|kept| Path::new(&normal).starts_with(kept));
    (path.starts_with('/') && !is_kept).then(|| {
        low.place.fault(format!(
            "{path} will not survive a restart: an app qube keeps only /home, /rw and /usr/local"
        ))
    })
}

/// Whether the text of a file that did not compile has `name` as an ID or as a `name`.
pub fn seems_to_declare(file: &SlsFile, name: &str) -> bool {
    String::from_utf8_lossy(&file.source).lines().any(|line| {
        let line = line.replace(['"', '\''], "");
        let is_id = line
            .strip_prefix(name)
            .is_some_and(|rest| rest.starts_with(':'));
        is_id
            || line
                .split_once("name:")
                .is_some_and(|(_, value)| value.trim() == name)
    })
}
