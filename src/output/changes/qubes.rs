//! The short form of what `qvm` states do.

use super::{Draft, MadeThing, Reported, files, old_and_new, word};
use crate::data::{Map, Value};
use crate::output::ChangeKind;
use crate::system::diff;

const OF_NETWORK: [&str; 6] = [
    "default_netvm",
    "ip",
    "ip6",
    "mac",
    "netvm",
    "provides_network",
];

pub(super) fn drafts(state: &Reported) -> Vec<Draft> {
    let mut drafts = Vec::new();
    add(&mut drafts, state, state.function, state.changes);
    let is_new_qube =
        |draft: &Draft| draft.kind == ChangeKind::Add && draft.summary.starts_with("qube ");
    let Some(place) = drafts.iter().position(is_new_qube) else {
        return drafts;
    };
    let made_of =
        ["template", "label"].map(|key| Some(format!("{key}: {}", state.particulars.get(key)?)));
    drafts[place].details.extend(made_of.into_iter().flatten());
    // A new qube's settings replace nothing, so they stand under it.
    let (mut after, own) = (drafts.split_off(place + 1), format!("{} ", state.name));
    let is_plain = |draft: &mut Draft| {
        !draft.is_sensitive && draft.kind != ChangeKind::Run && draft.summary.starts_with(&own)
    };
    for mut draft in after.extract_if(.., is_plain) {
        if draft.kind != ChangeKind::Remove {
            drafts[place].things.append(&mut draft.things);
        }
        let setting = &draft.summary[own.len()..];
        let without_old = || Some((setting.split_once(": ")?.0, setting.split_once(" -> ")?.1));
        drafts[place].details.push(match without_old() {
            Some((key, new)) => format!("{key}: {new}"),
            None => setting.to_owned(),
        });
    }
    drafts.append(&mut after);
    drafts
}

/// Each action's changes stand under its name, and in `qvm.vm` under it twice.
fn add(drafts: &mut Vec<Draft>, state: &Reported, action: &str, changes: &Map) {
    let qube = &*state.name;
    let sections = changes.iter().filter_map(|(key, inner)| {
        let action = key.as_str()?.strip_prefix("qvm.")?;
        Some((
            action,
            inner.as_map().filter(|_| {
                old_and_new(inner).is_none() || action == "firewall" || action == "tags"
            })?,
        ))
    });
    let sections = Vec::from_iter(sections);
    if !sections.is_empty() {
        return (sections.into_iter())
            .for_each(|(action, inner)| add(drafts, state, action, inner));
    }
    let side = |key| changes.get(key).unwrap_or(&Value::Null);
    match action {
        _ if changes.is_empty() => {}
        "firewall" => drafts.push(firewall(
            qube,
            &side("old").to_text(),
            &side("new").to_text(),
        )),
        "tags" => {
            let (old, new) = (side("old").one_or_many(), side("new").one_or_many());
            for (kind, these, those) in
                [(ChangeKind::Remove, old, new), (ChangeKind::Add, new, old)]
            {
                let only_here = these.iter().filter(|tag| !those.contains(tag));
                drafts.extend(only_here.map(|tag| {
                    let (qube, name) = (qube.to_owned(), tag.to_string());
                    Draft::new(kind, format!("{qube} tag {name}"))
                        .about(Some(MadeThing::Tag { qube, name }))
                }));
            }
        }
        "run" => {
            let command = (state.particulars.get("cmd").or(changes.get("cmd")))
                .map_or("a command".into(), Value::to_text);
            drafts.push(Draft::new(ChangeKind::Run, format!("in {qube}: {command}")));
        }
        "template_installed" => drafts.push(
            Draft::new(ChangeKind::Add, format!("template {qube}")).about(Some(MadeThing::Qube {
                qube: qube.to_owned(),
            })),
        ),
        _ => drafts.extend(
            changes
                .iter()
                .map(|(key, value)| one(state, action, &key.to_text(), value)),
        ),
    }
}

fn one(state: &Reported, action: &str, key: &str, value: &Value) -> Draft {
    let qube = &*state.name;
    let (old, new) = old_and_new(value).unwrap_or((&Value::Null, value));
    let is_whole_qube = key == qube && matches!(action, "create" | "clone" | "remove");
    let is_absent = |side: &Value| match action {
        "features" | "devices" => side.is_null() || side.as_str() == Some("[DETACHED]"),
        "service" => side.as_str() == Some("Missing"),
        _ => false,
    };
    let shown = |side: &Value| match (action, side) {
        ("volume", Value::Int(bytes)) => format!("{} MiB", bytes >> 20),
        ("service", _) => word(side).to_lowercase(),
        _ if side.as_str() == Some("*default*") => "default".to_owned(),
        _ if key == "netvm" && side.as_str() == Some("") => "none".to_owned(),
        _ => word(side),
    };
    let was = match state.particulars.get(&format!("default {key}")) {
        Some(default) if default.is_true() => format!("{default} (default)"),
        Some(_) => "none (default)".to_owned(),
        None => shown(old),
    };
    let subject = match (action, key.strip_prefix("power_state")) {
        ("features", _) => format!("{qube} feature {key}"),
        ("service", _) => format!("{qube} service {key}"),
        ("devices", _) => format!("{qube} device {key}"),
        ("volume", _) => format!("{qube} volume {key}"),
        (_, Some(whose)) => format!("{} power", whose.strip_prefix(" of ").unwrap_or(qube)),
        (_, None) => format!("{qube} {key}"),
    };
    let (kind, text) = match () {
        () if is_whole_qube && new.is_null() => {
            (ChangeKind::Remove, format!("qube {qube} ({old})"))
        }
        () if is_whole_qube => (ChangeKind::Add, format!("qube {qube} ({new})")),
        () if is_absent(new) => (ChangeKind::Remove, subject),
        () if is_absent(old) => (ChangeKind::Add, format!("{subject}: {}", shown(new))),
        () => (
            ChangeKind::Modify,
            format!("{subject}: {was} -> {}", shown(new)),
        ),
    };
    let is_of_network =
        OF_NETWORK.contains(&key) || (action == "service" && key.contains("firewall"));
    let (qube, name) = (qube.to_owned(), key.to_owned());
    let thing = match action {
        _ if is_whole_qube => Some(MadeThing::Qube { qube }),
        "features" => Some(MadeThing::Feature { qube, name }),
        "service" => Some(MadeThing::Feature {
            qube,
            name: format!("service.{name}"),
        }),
        _ => None,
    };
    Draft::new(kind, text)
        .sensitive_if(is_of_network)
        .about(thing)
}

fn firewall(qube: &str, old: &str, new: &str) -> Draft {
    let [old, new] =
        [old, new].map(|rules| String::from_iter(rules.lines().flat_map(|rule| [rule, "\n"])));
    let [old, new] = [&old, &new].map(|rules| Vec::from_iter(rules.split_inclusive('\n')));
    let details = files::diff_lines(&diff::unified(&old, &new), true);
    let draft = Draft::new(ChangeKind::Modify, format!("{qube} firewall"));
    draft.sensitive_if(true).with_details(details)
}
