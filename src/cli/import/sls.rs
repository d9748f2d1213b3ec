//! The chosen qubes as states.

use std::collections::BTreeSet;

use super::inventory::{MachineInventory, system_of};
use super::settings::{ImportedSettings, options, private_features};
use super::{ordering, text};
use crate::data::Value;
use crate::qubes::{DOM0, Property, PropertyType, Snapshot};

const HEADING: &str = "\
# Written by `qubesctl import`: the settings of these qubes, but not their files.
# `present` and `clone` only make a missing qube; `prefs` also changes one that exists.
";

/// Words that mean something else as the ID of a state.
const RESERVED_IDS: [&str; 3] = ["include", "extend", "exclude"];

pub fn write(inventory: &MachineInventory, chosen: &[&str]) -> String {
    let mut sls = HEADING.to_owned();
    let ordered = ordering::in_order(inventory, chosen);
    for (label, colour) in &inventory.labels {
        let has_it = |qube: &&Snapshot| qube.property_value("label") == Some(label);
        if chosen.contains(&DOM0) || ordered.iter().any(has_it) {
            sls += &new_label(label, colour);
        }
    }
    let mut globals = Vec::from_iter(inventory.globals.iter().filter(|_| chosen.contains(&DOM0)));
    let mut unmade = BTreeSet::from_iter(chosen.iter().copied().filter(|name| *name != DOM0));
    let mut links = String::new();
    for qube in ordered {
        let name = qube.qube.name.as_str();
        let model = inventory.model_of(qube);
        let settings = ImportedSettings { qube, model };
        let must_wait = |other: Option<&str>| other.is_some_and(|other| unmade.contains(other));
        let (remark, making) = making(inventory, qube);
        let actions = [making, settings.actions(|other| !must_wait(other))].concat();
        sls += &vm_state(name, name, remark, actions);
        if !private_features(qube).is_empty() {
            sls += &from_pillar(name);
        }
        let remark = Some("These settings name qubes that come after this one.".to_owned());
        links += &vm_state(
            &format!("{name} links"),
            name,
            remark,
            settings.actions(must_wait),
        );

        unmade.remove(name);
        // At once, since the qubes below may follow it.
        for (global, property) in globals.extract_if(.., |(_, it)| it.value == name) {
            sls += &set_global(global, property);
        }
    }
    sls += &links;
    sls.extend(globals.iter().map(|(global, it)| set_global(global, it)));
    sls
}

/// The values that [`write`] leaves out, as a pillar file for dom0.
pub fn write_pillar(inventory: &MachineInventory, chosen: &[&str]) -> String {
    let mut entries = String::new();
    for qube in ordering::in_order(inventory, chosen) {
        entries += &text::entry(&qube.qube.name, &private_features(qube));
    }
    let empty = if entries.is_empty() { " {}" } else { "" };
    format!(
        "# Written by `qubesctl import --private`, for dom0's pillar.\nvm-config:{empty}\n{entries}"
    )
}

/// A qube's name has no character that means anything between quotes.
fn from_pillar(qube: &str) -> String {
    let key = format!("salt['pillar.get']('vm-config:{qube}')");
    format!(
        "
# Its vm-config features may be secrets. `qubesctl import --private` prints them as pillar.
{{% if {key} %}}
{qube} vm-config:
  qvm.vm:
    - name: '{qube}'
    - features:
      - set: {{{{ {key} | json }}}}
{{% endif %}}
"
    )
}

/// The action that makes the qube, and what a reader should know of it.
fn making(inventory: &MachineInventory, qube: &Snapshot) -> (Option<String>, Vec<Value>) {
    let (name, class) = (qube.qube.name.as_str(), qube.qube.class.as_str());
    let action = |action: &str, given: Vec<(&str, Option<&str>)>| {
        let given = given
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?.into())));
        vec![crate::map! { action => options(given) }.into()]
    };
    let present = |template| {
        let class = Some(class).filter(|class| *class != "AppVM");
        let label = qube.property_value("label");
        action(
            "present",
            vec![("class", class), ("template", template), ("label", label)],
        )
    };
    let lacking = |source: &str| {
        let is_gone = inventory.model_of(qube).is_none();
        is_gone.then(|| format!("It was copied from {source}, which is no longer installed."))
    };
    match (class, system_of(qube)) {
        ("AdminVM", _) => (None, Vec::new()),
        ("TemplateVM", Some(system)) if system == name => {
            let repository = qube.features.get("template-reponame").map(String::as_str);
            let other =
                repository.filter(|it| !it.starts_with('@') && *it != "qubes-templates-itl");
            (
                None,
                action("template_installed", vec![("fromrepo", other)]),
            )
        }
        ("TemplateVM", Some(source)) => (
            lacking(source),
            action("clone", vec![("source", Some(source))]),
        ),
        ("StandaloneVM", Some(source)) => (lacking(source), present(Some(source))),
        ("TemplateVM" | "StandaloneVM", None) => {
            let remark = "Its system is of no known template, so a new one has an empty disk.";
            (Some(remark.to_owned()), present(None))
        }
        _ => (None, present(qube.property_value("template"))),
    }
}

fn vm_state(id: &str, qube: &str, remark: Option<String>, actions: Vec<Value>) -> String {
    if actions.is_empty() {
        return String::new();
    }
    let id = match RESERVED_IDS.contains(&id) {
        true => format!("{id} qube"),
        false => id.to_owned(),
    };
    let name = options((id != qube).then(|| ("name", qube.into())));
    text::state(remark.as_deref(), &id, "qvm.vm", &[name, actions].concat())
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn command(id: &str, command: String, unless: String) -> String {
    let arguments = options([("name", command.into()), ("unless", unless.into())]);
    text::state(None, id, "cmd.run", &arguments)
}

fn set_global(name: &str, property: &Property) -> String {
    let (get, value) = (
        format!("qubes-prefs {}", quoted(name)),
        quoted(&property.value),
    );
    let unless = match property.kind {
        // Some versions print `None` for no qube.
        PropertyType::Qube if property.value.is_empty() => {
            format!("! {get} | grep -qvxE '(None)?'")
        }
        _ => format!("{get} | grep -qxF -- {value}"),
    };
    command(&format!("global {name}"), format!("{get} {value}"), unless)
}

fn new_label(label: &str, colour: &str) -> String {
    let (word, colour) = (quoted(label), quoted(colour));
    command(
        &format!("label {label}"),
        format!("printf %s {colour} | qubesd-query --fail dom0 admin.label.Create dom0 {word}"),
        format!("qubesd-query --fail --empty dom0 admin.label.Get dom0 {word}"),
    )
}
