//! Features, and services, which are the features named `service.*`.

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::{Action, Job};
use crate::data::Value;

pub const FEATURES: Action = Action {
    arguments: "enable disable default set list",
    ..Action::new(
        "qvm.features",
        "Set or remove a qube's features, or list them",
        |job| apply(job, Kind::Feature),
    )
};
pub const SERVICE: Action = Action {
    arguments: "enable disable default list",
    ..Action::new(
        "qvm.service",
        "Enable or disable a qube's services, or list them",
        |job| apply(job, Kind::Service),
    )
};

/// qubesd never stores this one. It turns it into a value of `maxmem`.
const MEMORY_BALANCING: &str = "service.meminfo-writer";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Feature,
    Service,
}

struct Wanted {
    verb: &'static str,
    /// `None` removes the feature.
    value: Option<String>,
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Feature => "",
            Self::Service => "service.",
        }
    }

    fn in_changes(self, value: Option<&str>) -> Value {
        match self {
            Self::Feature => value.into(),
            Self::Service => in_words(value).into(),
        }
    }
}

fn in_words(value: Option<&str>) -> &str {
    match value {
        Some("1") => "Enabled",
        Some("") => "Disabled",
        Some(other) => other,
        None => "Missing",
    }
}

fn apply(job: &mut Job, kind: Kind) -> Result<()> {
    job.qube()?;
    if job.only_lists(&["enable", "disable", "default", "set"]) {
        return list(job, kind);
    }
    let wanted = wanted(job, kind)?;
    for name in wanted.keys() {
        ensure!(
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic()),
            "the name {name:?} must be printable ASCII without spaces"
        );
    }
    let current = job.editor.features(job.name, |feature| {
        feature
            .strip_prefix(kind.prefix())
            .is_some_and(|name| wanted.contains_key(name))
    })?;
    for (name, Wanted { verb, value }) in &wanted {
        let feature = format!("{}{name}", kind.prefix());
        let new = value.as_deref();
        let mut old = current.get(&feature).map(String::as_str);
        if let (MEMORY_BALANCING, Some(value)) = (feature.as_str(), new) {
            old = if balance_memory(job, !value.is_empty())? {
                None
            } else {
                new
            };
        } else if old != new {
            job.editor.set_feature(job.name, &feature, new)?;
        }
        if old == new {
            job.skip(format!(
                "{kind:?} already in desired state: {} '{name}' = {}",
                verb.to_uppercase(),
                in_words(old)
            ));
        } else {
            job.changed(name, kind.in_changes(old), kind.in_changes(new));
        }
    }
    Ok(())
}

/// Does to `maxmem` what qubesd would, and tells whether that was a change.
fn balance_memory(job: &Job, enable: bool) -> Result<bool> {
    let properties = job.editor.properties(job.name)?;
    match properties.get("maxmem") {
        Some(maxmem) if enable && !maxmem.is_default => {
            job.editor.reset_property(job.name, "maxmem")?
        }
        Some(maxmem) if !enable && (maxmem.is_default || maxmem.value != "0") => {
            job.editor.set_property(job.name, "maxmem", "0")?
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Where a name is in several lists, the later of `enable`, `disable`, `default` and `set` wins.
fn wanted(job: &Job, kind: Kind) -> Result<IndexMap<String, Wanted>> {
    let mut wanted = IndexMap::new();
    for (verb, value) in [
        ("enable", Some("1")),
        ("disable", Some("")),
        ("default", None),
    ] {
        for name in job.params.texts(verb)? {
            wanted.insert(
                name,
                Wanted {
                    verb,
                    value: value.map(str::to_owned),
                },
            );
        }
    }
    let Some(set) = job.params.get("set").filter(|_| kind == Kind::Feature) else {
        return Ok(wanted);
    };
    let Some(items) = set.as_list() else {
        bail!("'set' must be a list, with one 'feature: value' in each item")
    };
    for item in items {
        let entries: Vec<_> = item.as_map().into_iter().flatten().collect();
        let [(name, value)] = entries[..] else {
            bail!("each item of 'set' must be one 'feature: value', and {item} is not")
        };
        let value = match value {
            Value::Null => None,
            Value::Bool(on) => Some(if *on { "1" } else { "" }.to_owned()),
            other => Some(other.to_string()),
        };
        ensure!(
            value.as_ref().is_none_or(|value| value.is_ascii()),
            "the value of the feature '{name}' must be ASCII"
        );
        wanted.insert(name.to_string(), Wanted { verb: "set", value });
    }
    Ok(wanted)
}

fn list(job: &mut Job, kind: Kind) -> Result<()> {
    for (feature, value) in job
        .editor
        .features(job.name, |feature| feature.starts_with(kind.prefix()))?
    {
        let name = feature.strip_prefix(kind.prefix()).unwrap_or(&feature);
        job.say(match (kind, value.as_str()) {
            (_, "") => format!("[DISABLED] {name}"),
            (Kind::Service, _) | (_, "1") => format!("[ENABLED]  {name}"),
            // A qube chooses the values of some of its features.
            _ => format!("[SET]      {name}: {}", crate::qubes::printable(&value)),
        });
    }
    Ok(())
}
