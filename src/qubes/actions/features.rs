//! Features, and services, which are the features named `service.*`.

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::job::only_lists;
use super::{Action, BareWords, QubeJob};
use crate::arguments;
use crate::data::arguments::Given;
use crate::data::{SafeText, Value};

arguments! {
    pub struct QubeServices {
        enable: Option<Vec<String>>,
        disable: Option<Vec<String>>,
        default: Option<Vec<String>>,
        list: Given,
    }
}

arguments! {
    pub struct Features {
        switches: QubeServices,
        set: Option<Value>,
    }
}

/// qubesd never stores this one. It turns it into a value of `maxmem`.
const MEMORY_BALANCING: &str = "service.meminfo-writer";

#[derive(Clone, Copy, Debug, PartialEq)]
enum FeatureFamily {
    Feature,
    Service,
}

struct WantedFeature {
    verb: &'static str,
    /// `None` removes the feature.
    value: Option<String>,
}

type WantedFeatures = IndexMap<String, WantedFeature>;

impl Action for QubeServices {
    const NAME: &str = "qvm.service";
    const SUMMARY: &str = "Enable or disable a qube's services, or list them";
    const BARE_WORDS: BareWords = BareWords::VerbFirst;
    const NEEDS_REHEARSAL: bool = true;
    type Flags = ();

    fn check(&self) -> Result<()> {
        self.wanted(None).map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        apply(job, FeatureFamily::Service, self.wanted(None)?)
    }
}

impl Action for Features {
    const NAME: &str = "qvm.features";
    const SUMMARY: &str = "Set or remove a qube's features, or list them";
    const BARE_WORDS: BareWords = BareWords::VerbFirst;
    const NEEDS_REHEARSAL: bool = true;
    type Flags = ();

    fn check(&self) -> Result<()> {
        self.switches.wanted(self.set.as_ref()).map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        apply(
            job,
            FeatureFamily::Feature,
            self.switches.wanted(self.set.as_ref())?,
        )
    }
}

impl QubeServices {
    /// `None` asks for a list. Where a name is given twice, the later of `enable`, `disable`,
    /// `default` and `set` wins.
    fn wanted(&self, set: Option<&Value>) -> Result<Option<WantedFeatures>> {
        let switches = [
            ("enable", &self.enable, Some("1")),
            ("disable", &self.disable, Some("")),
            ("default", &self.default, None),
        ];
        let has_changes = set.is_some() || switches.iter().any(|(_, names, _)| names.is_some());
        if only_lists(&self.list, has_changes)? {
            return Ok(None);
        }
        let mut wanted = IndexMap::new();
        for (verb, names, value) in switches {
            for name in names.iter().flatten() {
                let value = value.map(str::to_owned);
                wanted.insert(name.clone(), WantedFeature { verb, value });
            }
        }
        let Some(items) = set.map_or(Some(&[][..]), Value::as_list) else {
            bail!("'set' must be a list, with one 'feature: value' in each item")
        };
        for item in items {
            let entries: Vec<_> = item.as_map().into_iter().flatten().collect();
            let [(name, value)] = entries[..] else {
                bail!("each item of 'set' must be one 'feature: value', and {item} is not")
            };
            let (verb, name) = ("set", name.to_string());
            let value = stored_form(&name, value)?;
            wanted.insert(name, WantedFeature { verb, value });
        }
        for name in wanted.keys() {
            ensure!(
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic()),
                "the name {name:?} must be printable ASCII without spaces"
            );
        }
        Ok(Some(wanted))
    }
}

fn stored_form(name: &str, value: &Value) -> Result<Option<String>> {
    let text = match value {
        Value::Null => return Ok(None),
        Value::Bool(on) => if *on { "1" } else { "" }.to_owned(),
        // Qubes reads these as names with spaces between them.
        Value::List(items) if name.ends_with("menu-items") || name == "tag-created-vm-with" => {
            let words: Vec<_> = items.iter().map(ToString::to_string).collect();
            if let Some(word) = words.iter().find(|word| word.contains(char::is_whitespace)) {
                bail!("the item {word:?} of the feature '{name}' must be one word");
            }
            words.join(" ")
        }
        other => other.to_string(),
    };
    ensure!(
        text.is_ascii(),
        "the value of the feature '{name}' must be ASCII"
    );
    ensure!(
        name != "preload-dispvm-max" || text.bytes().all(|byte| byte.is_ascii_digit()),
        "the feature '{name}' must be a whole number, not '{text}'"
    );
    Ok(Some(text))
}

impl FeatureFamily {
    fn prefix(self) -> &'static str {
        match self {
            Self::Feature => "",
            Self::Service => "service.",
        }
    }

    /// A qube chooses the values of some of its features.
    fn in_changes(self, value: Option<&str>) -> Value {
        match self {
            Self::Feature => value.map(safe).into(),
            Self::Service => in_words(value).into(),
        }
    }
}

fn safe(value: &str) -> String {
    SafeText::clean(value).to_string()
}

fn in_words(value: Option<&str>) -> String {
    safe(match value {
        Some("1") => "Enabled",
        Some("") => "Disabled",
        Some(other) => other,
        None => "Missing",
    })
}

fn apply(job: &mut QubeJob, family: FeatureFamily, wanted: Option<WantedFeatures>) -> Result<()> {
    job.qube()?;
    let Some(wanted) = wanted else {
        return list(job, family);
    };
    let current = job.editor.features(job.name, |feature| {
        let name = feature.strip_prefix(family.prefix());
        name.is_some_and(|name| wanted.contains_key(name))
    })?;
    for (name, WantedFeature { verb, value }) in &wanted {
        let feature = format!("{}{name}", family.prefix());
        let new = value.as_deref();
        let mut old = current.get(&feature).map(String::as_str);
        if let (MEMORY_BALANCING, Some(value)) = (feature.as_str(), new) {
            let has_changed = balance_memory(job, !value.is_empty())?;
            old = new.filter(|_| !has_changed);
        } else if old != new {
            job.editor.set_feature(job.name, &feature, new)?;
        }
        if old == new {
            job.skip(format!(
                "{family:?} already in desired state: {} '{name}' = {}",
                verb.to_uppercase(),
                in_words(old)
            ));
        } else {
            job.changed(name, family.in_changes(old), family.in_changes(new));
        }
    }
    Ok(())
}

/// Does to `maxmem` what qubesd would, and tells whether that was a change.
fn balance_memory(job: &QubeJob, enable: bool) -> Result<bool> {
    let properties = job.editor.properties(job.name)?;
    let new = match properties.get("maxmem") {
        Some(maxmem) if enable && !maxmem.is_default => None,
        Some(maxmem) if !enable && (maxmem.is_default || maxmem.value != "0") => Some("0"),
        _ => return Ok(false),
    };
    job.editor.set_property(job.name, "maxmem", new)?;
    Ok(true)
}

fn list(job: &mut QubeJob, family: FeatureFamily) -> Result<()> {
    let prefix = family.prefix();
    for (feature, value) in job.editor.features(job.name, |it| it.starts_with(prefix))? {
        let name = safe(feature.strip_prefix(prefix).unwrap_or(&feature));
        job.say(match (family, value.as_str()) {
            (_, "") => format!("[DISABLED] {name}"),
            (FeatureFamily::Service, _) | (_, "1") => format!("[ENABLED]  {name}"),
            _ => format!("[SET]      {name}: {}", safe(&value)),
        });
    }
    Ok(())
}
