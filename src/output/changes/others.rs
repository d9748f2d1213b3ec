//! The short form of packages, commands, steps, and every state that has no form of its own.

use super::{Draft, Reported, files, old_and_new, setting, word};
use crate::data::{Map, Value};
use crate::output::ChangeKind;

/// With more, the packages of one state share a line.
const MAX_PACKAGES: usize = 5;
const WIDTH: usize = 70;
const REMOVING: [&str; 4] = ["absent", "purged", "removed", "unmounted"];

pub(super) fn packages(state: &Reported) -> Vec<Draft> {
    if matches!(state.function, "held" | "unheld") {
        return Vec::new();
    }
    // Purging reports removed and installed packages apart.
    let listed = state
        .changes
        .iter()
        .filter(|(key, value)| repairs_in(key, value).is_none())
        .flat_map(|(key, value)| match value.as_map() {
            Some(inner) if old_and_new(value).is_none() => Vec::from_iter(inner.iter()),
            _ => vec![(key, value)],
        });
    let described = listed.map(|(name, versions)| {
        let Some((old, new)) = old_and_new(versions) else {
            return (ChangeKind::Modify, setting(name, versions));
        };
        match (&*old.to_text(), &*new.to_text()) {
            (_, "" | "removed" | "purged") => (ChangeKind::Remove, name.to_string()),
            ("", "installed" | "latest") => (ChangeKind::Add, name.to_string()),
            ("", new) => (ChangeKind::Add, format!("{name} {new}")),
            (old, new) => (ChangeKind::Modify, format!("{name}: {old} -> {new}")),
        }
    });
    let described = Vec::from_iter(described);
    let repairs = state.changes.iter();
    let repairs = repairs.filter_map(|(key, value)| repairs_in(key, value));
    let repair = |line: &Value| Draft::new(ChangeKind::Modify, line.to_text());
    let mut drafts = Vec::from_iter(repairs.flatten().map(repair));
    for kind in [ChangeKind::Remove, ChangeKind::Add, ChangeKind::Modify] {
        let texts = described.iter().filter(|(its, _)| *its == kind);
        let texts = Vec::from_iter(texts.map(|(_, text)| text.as_str()));
        if texts.len() <= MAX_PACKAGES {
            drafts.extend(
                texts
                    .iter()
                    .map(|text| Draft::new(kind, format!("package {text}"))),
            );
        } else {
            let all = Draft::new(kind, format!("{} packages", texts.len()));
            drafts.push(all.with_details(wrapped(&texts)));
        }
    }
    drafts
}

/// The lines of the updater's repairs.
fn repairs_in<'a>(key: &Value, value: &'a Value) -> Option<&'a [Value]> {
    value.as_list().filter(|_| key.as_str() == Some("repairs"))
}

pub(super) fn wrapped(items: &[&str]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() + 2 <= WIDTH => line.extend([", ", item]),
            _ => lines.push((*item).to_owned()),
        }
    }
    lines
}

pub(super) fn command(state: &Reported) -> Draft {
    let name = state.name.trim();
    let text = match state.module {
        "module" if state.changes.is_empty() => format!("{}: {}", state.id, state.comment),
        "module" => {
            // The old form of the state has one function, and calls its result `ret`.
            let function = |key| {
                Some(word(key))
                    .filter(|key| key != "ret")
                    .unwrap_or(name.to_owned())
            };
            let functions = Vec::from_iter(state.changes.keys().map(function)).join(", ");
            format!("{}: {functions}", state.id)
        }
        _ if name.contains('\n') && state.id.trim() != name => format!("{}:\n{name}", state.id),
        _ if state.function.ends_with("script") => format!("script {name}"),
        _ => name.to_owned(),
    };
    Draft::new(ChangeKind::Run, text)
}

/// A step's qubes report for themselves. What it did on this machine stands in its changes.
pub(super) fn step(state: &Reported) -> Vec<Draft> {
    let machines = state.changes.get("ret").and_then(Value::as_map);
    let results = machines
        .into_iter()
        .flat_map(Map::values)
        .filter_map(Value::as_map);
    let inner = results.flat_map(Map::iter).filter_map(|(tag, result)| {
        let [module, id, _, function] = Vec::from_iter(tag.as_str()?.split("_|-"))[..] else {
            return None;
        };
        let changes = result.get("changes")?.as_map()?;
        let has_work = !changes.is_empty() || result.get("result")?.is_null();
        let sls = result.get("__sls__").map(word);
        let inner = Reported {
            id,
            name: result.get("name")?.to_text(),
            module,
            function,
            comment: result.get("comment")?.to_text(),
            changes,
            previews: state.previews,
            particulars: state.particulars,
        };
        has_work.then_some((inner, sls))
    });
    let mut drafts = Vec::from_iter(inner.flat_map(|(mut inner, sls)| {
        // Of the previews of the whole step, a state gets only its own.
        let own = inner
            .previews
            .iter()
            .position(|preview| preview.path == inner.name);
        if inner.function != "recurse" {
            inner.previews = own.map_or(&[], |own| &inner.previews[own..=own]);
        }
        let of_inner = move |draft: Draft| Draft {
            inner_sls: draft.inner_sls.or_else(|| sls.clone()),
            ..draft
        };
        inner.drafts().into_iter().map(of_inner)
    }));
    if drafts.is_empty() {
        let names = Vec::from_iter(machines.into_iter().flat_map(Map::keys).map(word));
        let what = match names.is_empty() {
            true => state.comment.to_string(),
            false => names.join(", "),
        };
        drafts.push(Draft::new(
            ChangeKind::Run,
            format!("step {}: {what}", state.id),
        ));
    }
    drafts
}

/// A state's comment says what it does, in its own words.
pub(super) fn any(state: &Reported) -> Draft {
    let comment = state.comment.trim();
    let first_line = comment.lines().next().unwrap_or_default().to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| first_line.contains(word));
    let kind = match () {
        () if REMOVING.iter().any(|verb| state.function.ends_with(verb)) => ChangeKind::Remove,
        () if says(&[
            "added",
            "created",
            "cloned",
            "extracted",
            "installed",
            "new ",
        ]) =>
        {
            ChangeKind::Add
        }
        () => ChangeKind::Modify,
    };
    let names_it = comment
        .lines()
        .next()
        .is_some_and(|line| line.contains(&*state.name));
    let text = match names_it {
        true => comment.to_owned(),
        false => format!(
            "{} {}: {comment}",
            state.module,
            state.name.replace('\n', " ")
        ),
    };
    let draft = Draft::new(kind, text).sensitive_if(files::is_sensitive(&state.name));
    // A dry run's comment lists them itself, if it has several lines.
    if !draft.details.is_empty() {
        return draft;
    }
    let pairs = state
        .changes
        .iter()
        .filter(|(_, value)| old_and_new(value).is_some());
    draft.with_details(pairs.map(|(key, value)| setting(key, value)))
}
