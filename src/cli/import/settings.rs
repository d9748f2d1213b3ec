//! One qube's settings as the actions of `qvm.vm`: what differs from a new qube like it.

use super::inventory::{is_bookkeeping, own_tags, settable, system_of};
use crate::data::{Map, Value};
use crate::map;
use crate::qubes::{
    ANY_DEVICE, DOM0, DeviceAssignment, Property, PropertyType, REQUIRED, Snapshot,
};

const GIB: u64 = 1 << 30;
const NEW_VOLUMES: [(&str, u64); 2] = [("private", 2 * GIB), ("root", 10 * GIB)];

pub struct ImportedSettings<'a> {
    pub qube: &'a Snapshot,
    /// What a new qube would have been copied from. Its settings that this qube lacks are undone.
    pub model: Option<&'a Snapshot>,
}

/// The options of an action, or the actions of a state: a list of mappings of one.
pub fn options(entries: impl IntoIterator<Item = (impl Into<Value>, Value)>) -> Vec<Value> {
    let entries = entries.into_iter();
    let filled = entries.filter(|(_, value)| value.as_list().is_none_or(|items| !items.is_empty()));
    filled
        .map(|(key, value)| map! { key => value }.into())
        .collect()
}

impl ImportedSettings<'_> {
    /// `is_due` chooses among the settings that name another qube. It gets `None` for the others.
    pub fn actions(&self, is_due: impl Fn(Option<&str>) -> bool) -> Vec<Value> {
        let plain = |items: Vec<Value>| Value::from(if is_due(None) { items } else { Vec::new() });
        options([
            ("prefs", self.prefs(&is_due).into()),
            ("volume", plain(self.volumes())),
            ("devices", self.devices(&is_due).into()),
            ("service", plain(self.features(true))),
            ("features", plain(self.features(false))),
            ("firewall", plain(self.firewall())),
            ("tags", plain(self.tags())),
        ])
    }

    fn prefs(&self, is_due: impl Fn(Option<&str>) -> bool) -> Vec<Value> {
        let mut prefs = Vec::new();
        for (name, property) in settable(self.qube) {
            let inherited = self.model.and_then(|model| model.properties.get(name));
            let is_passed_on = !matches!(
                (self.qube.qube.class.as_str(), name),
                ("DispVM", "autostart" | "template_for_dispvms")
            );
            let value = match property.is_default {
                false
                    if (&*self.qube.qube.name, name, &*property.value)
                        == (DOM0, "label", "black") =>
                {
                    continue;
                }
                false => typed(property),
                true if is_passed_on && inherited.is_some_and(|it| !it.is_default) => {
                    "*default*".into()
                }
                true => continue,
            };
            let names_qube = property.kind == PropertyType::Qube && !property.is_default;
            if is_due(Some(&*property.value).filter(|qube| names_qube && !qube.is_empty())) {
                prefs.push((name, value));
            }
        }
        prefs.sort_by_key(|(name, _)| (*name != "template", *name != "label", *name));
        // Salt would run such a text as a slot, but looks no deeper than this list.
        let slots = prefs.extract_if(.., |(_, value)| value.to_string().starts_with("__slot__"));
        let nested = options(slots);
        prefs.push(("set", nested.into()));
        options(prefs)
    }

    fn volumes(&self) -> Vec<Value> {
        options(NEW_VOLUMES.into_iter().filter_map(|(name, new_size)| {
            let volume = self.qube.volumes.get(name)?;
            (volume.save_on_stop && volume.size > new_size).then(|| (name, size(volume.size)))
        }))
    }

    fn devices(&self, is_due: impl Fn(Option<&str>) -> bool) -> Vec<Value> {
        let own = &self.qube.devices;
        let model = self
            .model
            .filter(|_| self.qube.qube.class != "DispVM" && is_due(None));
        let inherited = model.into_iter().flat_map(|model| &model.devices);
        let lacking = inherited.filter(|device| !own.iter().any(|it| it.has_port_of(device)));
        let due = own.iter().filter(|device| is_due(Some(&device.backend)));
        options([
            ("attach", due.map(assignment).collect()),
            ("detach", lacking.map(device_name).collect()),
        ])
    }

    fn features(&self, wants_services: bool) -> Vec<Value> {
        let as_name = |feature: &str, value: &str| {
            let service = feature
                .strip_prefix("service.")
                .filter(|_| matches!(value, "" | "1"));
            (service.is_some() == wants_services).then(|| Value::from(service.unwrap_or(feature)))
        };
        let (mut enable, mut disable, mut set) = (Vec::new(), Vec::new(), Vec::new());
        for (feature, value) in chosen_features(self.qube) {
            match (as_name(feature, value), value) {
                (None, _) => {}
                (Some(name), "1") => enable.push(name),
                (Some(name), "") => disable.push(name),
                _ if is_private(feature, value) => {}
                (Some(name), _) => set.push((name, value.into())),
            }
        }
        let lacking = self.model.into_iter().flat_map(chosen_features);
        let lacking = lacking.filter(|(feature, _)| !self.qube.features.contains_key(*feature));
        options([
            ("enable", enable.into()),
            ("disable", disable.into()),
            (
                "default",
                lacking
                    .filter_map(|(feature, _)| as_name(feature, ""))
                    .collect(),
            ),
            ("set", options(set).into()),
        ])
    }

    fn firewall(&self) -> Vec<Value> {
        let is_open = |qube: &Snapshot| qube.firewall == ["action=accept"];
        match is_open(self.qube) && self.model.is_none_or(is_open) {
            true => Vec::new(),
            false => options([("set", self.qube.firewall.clone().into())]),
        }
    }

    fn tags(&self) -> Vec<Value> {
        let own = own_tags(self.qube);
        let mut lacking = self.model.map(own_tags).unwrap_or_default();
        lacking.retain(|tag| !own.contains(tag));
        options([("add", own.into()), ("del", lacking.into())])
    }
}

/// `vm-config.*` is how a qube is handed a password or a key. A mere switch is neither.
pub fn is_private(feature: &str, value: &str) -> bool {
    feature.starts_with("vm-config.") && !matches!(value, "" | "1")
}

/// As `set` takes them.
pub fn private_features(qube: &Snapshot) -> Vec<Value> {
    let features = chosen_features(qube).into_iter();
    let private = features.filter(|(feature, value)| is_private(feature, value));
    options(private.map(|(feature, value)| (feature, value.into())))
}

/// By name, without those that mirror a property, or that an installed system announces.
fn chosen_features(qube: &Snapshot) -> Vec<(&str, &str)> {
    const ANNOUNCED: [&str; 5] = [
        "template-",
        "supported-",
        "os-",
        "boot-mode.",
        "qubes-agent-",
    ];
    const ABILITIES: [&str; 5] = ["qrexec", "gui", "vmexec", "qubes-firewall", "selinux"];
    let is_announced = |name: &str, value: &str| {
        name == "os"
            || ANNOUNCED.iter().any(|start| name.starts_with(start))
            || (value == "1" && ABILITIES.contains(&name))
    };
    let provides_network = qube.property_value("provides_network") == Some("True");
    let mut features = Vec::from_iter(
        qube.features
            .iter()
            .map(|(name, value)| (&**name, &**value)),
    );
    features.retain(|&(name, value)| match (name, value) {
        ("servicevm", "1") => !provides_network,
        _ if system_of(qube).is_some() && is_announced(name, value) => false,
        _ => !is_bookkeeping(name),
    });
    features.sort();
    features
}

pub fn typed(property: &Property) -> Value {
    match (property.kind, property.value.parse::<i64>()) {
        (PropertyType::Bool, _) => (property.value == "True").into(),
        (PropertyType::Int, Ok(number)) => number.into(),
        (PropertyType::Qube, _) if property.value.is_empty() => "none".into(),
        _ => property.value.as_str().into(),
    }
}

fn size(bytes: u64) -> Value {
    match [(30, "GiB"), (20, "MiB")]
        .iter()
        .find(|(bits, _)| bytes.trailing_zeros() >= *bits)
    {
        Some((bits, unit)) => format!("{}{unit}", bytes >> bits).into(),
        None => bytes.to_string().into(),
    }
}

fn device_name(device: &DeviceAssignment) -> String {
    let name = [&*device.class, &device.backend, &device.port].join(":");
    match device.device_id.as_str() {
        ANY_DEVICE => name,
        identity => format!("{name}:{identity}"),
    }
}

fn assignment(device: &DeviceAssignment) -> Value {
    let mut given = Map::from_iter(&device.options);
    if device.mode != REQUIRED {
        given.insert("mode", &device.mode);
    }
    match options(given) {
        given if given.is_empty() => device_name(device).into(),
        given => map! { device_name(device) => given }.into(),
    }
}
