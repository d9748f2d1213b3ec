//! What can be said of one state from its arguments alone.

use std::path::Path;

use crate::data::{Map, Value, python};
use crate::engine::run::slot_function;
use crate::engine::{CallError, DeclaredFiles, Fault, Low, Session, Supplier, keywords};
use crate::render::Environment;
use crate::system::download;
use crate::tree::EntryKind;

/// What an app qube keeps over a restart.
const PERSISTENT: [&str; 3] = ["/home", "/rw", "/usr/local"];

pub fn faults(session: &Session, low: &Low) -> Vec<Fault> {
    let is_own = |(key, _): &(&Value, &Value)| !key.as_str().is_some_and(keywords::is_requisite);
    let mut arguments: Map = low.arguments.iter().filter(is_own).collect();
    arguments.insert("name", &low.name);
    let files = DeclaredFiles::of_function(session, &low.sls.saltenv, &arguments);
    let mut faults = missing_functions(session, low);
    let source = chosen_source(&files, low);
    let others = ["sources", "source_hash", "key_url"]
        .into_iter()
        .flat_map(|argument| values(low, argument))
        .filter_map(|item| entry_of(item).1.as_str());
    for url in source.into_iter().chain(others) {
        if is_missing(&files, url) {
            let message = format!("Source file {url} of '{}' was not found", low.id);
            faults.push(low.place.mentioning(url).fault(message));
        }
    }
    if matches!(low.module.as_str(), "file" | "cmd" | "archive") {
        faults.extend(source.and_then(|url| unfetchable(low, url)));
        faults.extend(template_fault(&files, low, source));
    }
    faults
}

fn values<'a>(low: &'a Low, argument: &str) -> &'a [Value] {
    low.arguments.get(argument).map_or(&[], Value::one_or_many)
}

fn is_missing(files: &DeclaredFiles, url: &str) -> bool {
    url.starts_with("salt://") && matches!(files.stat(url), Ok(None))
}

/// Of a list of sources the first that may exist, else the first. A script may go by its name.
fn chosen_source<'a>(files: &DeclaredFiles, low: &'a Low) -> Option<&'a str> {
    let choices = values(low, "source").iter();
    let mut choices = choices.filter_map(|source| entry_of(source).0.as_str());
    let is_script = low.module == "cmd" && low.function.ends_with("script");
    let script = || {
        low.name
            .as_str()?
            .split_whitespace()
            .next()
            .filter(|_| is_script)
    };
    let existing = choices.clone().find(|url| !is_missing(files, url));
    existing.or_else(|| choices.next()).or_else(script)
}

fn unfetchable(low: &Low, url: &str) -> Option<Fault> {
    let (scheme, _) = url.split_once("://")?;
    let is_known = matches!(scheme, "salt" | "file") || download::is_web_url(url);
    (!is_known && scheme.chars().all(char::is_alphanumeric)).then(|| {
        let message = format!("The {scheme}:// source of '{}' is not supported", low.id);
        low.place.mentioning(url).fault(message)
    })
}

/// A template is only parsed: its variables and commands belong to the moment when its state runs.
fn template_fault(files: &DeclaredFiles, low: &Low, source: Option<&str>) -> Option<Fault> {
    // Another language is a fault of the argument, which the state's declaration finds.
    let is_jinja = low.arguments.get("template")?.as_str()? == "jinja";
    let is_file =
        |url: &&str| matches!(files.stat(url), Ok(Some(found)) if found.kind == EntryKind::File);
    let url = source.filter(|_| is_jinja).filter(is_file)?;
    let error = files.parse_template(url).err()?;
    Some(Fault::from_error(
        &format!("The template {url} is broken"),
        &error,
    ))
}

/// The functions that `module.run`, a condition or a slot would call, and that there are not.
fn missing_functions(session: &Session, low: &Low) -> Vec<Fault> {
    let mut called = Vec::new();
    if low.module == "module" {
        let keys = low.arguments.keys().filter_map(Value::as_str);
        called.extend(
            keys.filter(|key| key.contains('.'))
                .flat_map(|key| key.split(':').next()),
        );
        if called.is_empty() {
            called.extend(low.name.as_str());
        }
    }
    let conditions = values(low, "onlyif").iter().chain(values(low, "unless"));
    called.extend(conditions.filter_map(|condition| condition.get("fun")?.as_str()));
    let arguments = low.arguments.values().chain([&low.name]);
    called.extend(arguments.filter_map(slot_function));

    called.retain(|name| !name.starts_with("__slot__") && session.function(name).is_none());
    let fault = |name: &str| {
        let known = session.catalog().all_functions();
        low.place
            .mentioning(name)
            .fault(CallError::Unavailable(name.to_owned()).to_string())
            .suggesting(name, known.map(|function| function.name))
    };
    called.into_iter().map(fault).collect()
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

/// A warning, for a qube, if the state cannot work there. A condition may still keep it from running.
pub fn needs_dom0(low: &Low) -> Option<Fault> {
    let Low {
        module, function, ..
    } = low;
    matches!(
        (module.as_str(), function.as_str()),
        ("qvm", _) | ("schedule", "present")
    )
    .then(|| {
        let message = format!("{module}.{function} works only in dom0, and fails in a qube");
        low.place.fault(message)
    })
}
