//! Setting and resetting properties: what qubesd checks first, and what else changes.

use std::net::Ipv4Addr;

use super::call::{Call, Refusal, Reply, done, refuse, require};
use super::model::{Class, Model, Qube};
use super::properties::{KERNEL, OF_HOST, Type, boolean, type_in};

const VALUE_ERROR: &str = "QubesValueError";
const PROPERTY_ERROR: &str = "QubesPropertyValueError";
const WRITE_ONCE: [&str; 4] = ["dispid", "name", "qid", "uuid"];
const COMPUTED: [&str; 16] = [
    "dns",
    "gateway",
    "gateway6",
    "icon",
    "is_preload",
    "klass",
    "start_time",
    "stubdom_uuid",
    "stubdom_xid",
    "updateable",
    "visible_gateway",
    "visible_gateway6",
    "visible_ip",
    "visible_ip6",
    "visible_netmask",
    "xid",
];
const USER_NAME_CHARACTERS: &str =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+,.";

pub fn of_qube(model: &mut Model, call: &Call, action: &str) -> Reply {
    let (qube, name) = (model.qube(&call.qube)?, call.argument.as_str());
    let kind = type_in(model.properties_of(qube), name, &qube.name)?;
    if action == "Set" {
        let value = parse(model, name, kind, &call.payload)?;
        check(model, qube, name, &value)?;
        model.qube_mut(&call.qube)?.set(name, value);
    } else {
        require(call.payload.is_empty() && !WRITE_ONCE.contains(&name))?;
        if name == "template" {
            let default = model.global("default_template");
            return refuse(
                VALUE_ERROR,
                format!(
                    "Cannot unset template. You can set it to the current default ({default}) instead"
                ),
            );
        }
        if name == "template_for_dispvms" {
            check_has_no_disposables(model, qube)?;
        }
        if name == "netvm" {
            check_no_loop(model, qube, &model.global("default_netvm"))?;
        }
        model.qube_mut(&call.qube)?.properties.remove(name);
    }
    follow_up(model, &call.qube, name)?;
    done()
}

pub fn of_host(model: &mut Model, call: &Call, action: &str) -> Reply {
    let name = call.argument.as_str();
    let kind = type_in(OF_HOST.iter().copied(), name, "Qubes")?;
    if action == "Reset" {
        call.no_payload()?;
        model.globals.remove(name);
        return done();
    }
    let value = parse(model, name, kind, &call.payload)?;
    if let Some(qube) = model.qubes.get(&value) {
        let follows_default =
            |qube: &Qube| qube.own("netvm").is_none() && qube.class != Class::Template;
        if name == "default_netvm" && model.network_path(qube).any(follows_default) {
            return refuse(PROPERTY_ERROR, format!("Network loop on '{value}'"));
        }
        if name == "default_template" {
            check_is_template(qube)?;
        }
    }
    model.globals.insert(name.to_owned(), value);
    done()
}

/// Keeps the tags and features that mirror a property in step with it.
pub fn follow_up(model: &mut Model, qube: &str, name: &str) -> Result<(), Refusal> {
    let value = model.value(model.qube(qube)?, name);
    let qube = model.qube_mut(qube)?;
    match name {
        "guivm" | "audiovm" => {
            let prefix = format!("{name}-");
            qube.tags.retain(|tag| !tag.starts_with(&prefix));
            qube.tags
                .extend((!value.is_empty()).then(|| prefix + &value));
        }
        "provides_network" if value == "True" => {
            drop(qube.features.insert("servicevm".into(), "1".into()))
        }
        "provides_network" => drop(qube.features.shift_remove("servicevm")),
        _ => {}
    }
    Ok(())
}

/// Turns a payload into the value as qubesd would print it.
fn parse(model: &Model, name: &str, kind: Type, text: &str) -> Reply {
    if !text.is_ascii() {
        return refuse(VALUE_ERROR, "Non-ASCII bytes in property value");
    }
    if !text
        .chars()
        .all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
    {
        return refuse(VALUE_ERROR, "Invalid characters in property value");
    }
    let unparsable = |python_type| {
        Refusal::error(
            VALUE_ERROR,
            format!("Failed to parse property value as {python_type}"),
        )
    };
    match kind {
        Type::Integer => text
            .trim()
            .parse::<i64>()
            .map(|number| number.to_string())
            .map_err(|_| unparsable("int")),
        Type::Boolean => match text.to_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(boolean(true).into()),
            "0" | "false" | "no" | "off" => Ok(boolean(false).into()),
            _ => refuse(
                VALUE_ERROR,
                format!("Invalid literal for boolean property: '{text}'"),
            ),
        },
        Type::Label => model.label(text).map(|label| label.name.clone()),
        Type::Qube if text.is_empty() || model.qubes.contains_key(text) => Ok(text.into()),
        Type::Qube => {
            model.check_name(text)?;
            refuse(
                PROPERTY_ERROR,
                format!("Can't set {name} to non-existing qube {text}"),
            )
        }
        Type::Text => match name {
            "ip" if text.parse::<Ipv4Addr>().is_err() => Err(unparsable("IPv4Address")),
            "uuid" if text.len() != 36 => Err(unparsable("UUID")),
            "mac" | "virt_mode" => Ok(text.to_lowercase()),
            _ => Ok(text.into()),
        },
    }
}

fn check(model: &Model, qube: &Qube, name: &str, value: &str) -> Result<(), Refusal> {
    let problem = match name {
        _ if WRITE_ONCE.contains(&name) => return Err(Refusal::Silence),
        _ if COMPUTED.contains(&name) => format!(
            "property '{name}' on {} instance cannot be set",
            qube.class.name()
        ),
        "memory" | "vcpus" | "qrexec_timeout" | "shutdown_timeout"
            if value.starts_with(['-', '0']) =>
        {
            format!("{name} must be positive")
        }
        "maxmem" if value.starts_with('-') => "maxmem must be positive or zero".into(),
        "virt_mode" if !matches!(value, "hvm" | "pv" | "pvh") => {
            "Invalid virtualization mode, supported values: hvm, pv, pvh".into()
        }
        "kernel" if value.contains('/') => "Kernel name cannot contain '/'".into(),
        "kernel" if !value.is_empty() && value != KERNEL => {
            format!("Kernel '{value}' not installed")
        }
        "default_user" if !value.chars().all(|c| USER_NAME_CHARACTERS.contains(c)) => {
            format!("Username can contain only those characters: {USER_NAME_CHARACTERS}")
        }
        "mac" => return require(is_mac_address(value)),
        "netvm" => return check_netvm(model, qube, value),
        "template" => return check_template(model, qube, value),
        "template_for_dispvms" if value == "False" => return check_has_no_disposables(model, qube),
        "provides_network"
            if value == "False" && model.users("netvm", &qube.name).next().is_some() =>
        {
            return refuse(
                VALUE_ERROR,
                "The qube is still used by other qubes, change theirs 'netvm' first",
            );
        }
        _ => return Ok(()),
    };
    refuse(PROPERTY_ERROR, problem)
}

fn check_has_no_disposables(model: &Model, qube: &Qube) -> Result<(), Refusal> {
    if model
        .users("template", &qube.name)
        .all(|user| model.is_preloaded(user))
    {
        return Ok(());
    }
    refuse(
        "QubesVMInUseError",
        "Cannot change template_for_dispvms to False while there are some DispVMs based on this DVM template",
    )
}

fn is_mac_address(text: &str) -> bool {
    text.len() == 17
        && text
            .split(':')
            .all(|pair| pair.len() == 2 && pair.chars().all(|c| c.is_ascii_hexdigit()))
}

fn check_netvm(model: &Model, qube: &Qube, value: &str) -> Result<(), Refusal> {
    let Some(netvm) = model.qubes.get(value) else {
        return Ok(());
    };
    require(netvm.class != Class::Admin)?;
    if !model.is_on(netvm, "provides_network") {
        return refuse(
            VALUE_ERROR,
            format!("The {value} qube does not provide network"),
        );
    }
    check_no_loop(model, qube, value)?;
    if qube.domain.is_some() && netvm.domain.is_none() {
        return refuse(
            "QubesVMNotStartedError",
            format!("Cannot dynamically attach to stopped qube {value}"),
        );
    }
    Ok(())
}

fn check_no_loop(model: &Model, qube: &Qube, netvm: &str) -> Result<(), Refusal> {
    match model.qubes.get(netvm) {
        Some(netvm) if model.network_path(netvm).any(|hop| hop.name == qube.name) => {
            refuse(VALUE_ERROR, "Loops in network are unsupported")
        }
        _ => Ok(()),
    }
}

fn check_template(model: &Model, qube: &Qube, value: &str) -> Result<(), Refusal> {
    if !qube.is_halted() {
        return refuse(
            "QubesVMNotHaltedError",
            "Cannot change template while qube is running",
        );
    }
    if model
        .users("template", &qube.name)
        .any(|disposable| !disposable.is_halted())
    {
        let (kind, message) = model.release.pick(
            ("QubesVMNotHaltedError", "Cannot change template while there are running DispVMs based on this DVM template"),
            (
                "QubesVMInUseError",
                "('Cannot change template while there are running disposables based on this disposable template',)",
            ),
        );
        return refuse(kind, message);
    }
    match model.qubes.get(value) {
        None => refuse(
            PROPERTY_ERROR,
            format!(
                "Invalid value None for property 'template' of {}",
                python_repr(model, qube)
            ),
        ),
        Some(template) if qube.class == Class::Disposable => {
            check_is_disposable_template(model, template)
        }
        Some(template) => check_is_template(template),
    }
}

fn check_is_template(qube: &Qube) -> Result<(), Refusal> {
    if qube.class == Class::Template {
        Ok(())
    } else {
        Err(not_a_template(qube, &format!("'{}'", qube.name)))
    }
}

pub fn not_a_template(qube: &Qube, shown_as: &str) -> Refusal {
    let class = qube.class.name();
    Refusal::error(
        PROPERTY_ERROR,
        format!("wrong VM class: domains[{shown_as}] is of type {class} and not TemplateVM"),
    )
}

pub fn check_is_disposable_template(model: &Model, qube: &Qube) -> Result<(), Refusal> {
    if model.is_on(qube, "template_for_dispvms") {
        return Ok(());
    }
    let word = model.release.pick("DispVM", "disposable");
    refuse(
        VALUE_ERROR,
        format!(
            "template for {word} ({}) needs to be an AppVM with template_for_dispvms=True",
            qube.name
        ),
    )
}

/// The dump of a Python object that some of qubesd's messages hold.
pub fn python_repr(model: &Model, qube: &Qube) -> String {
    let properties = model
        .properties_of(qube)
        .filter(|&(name, _)| name != "name");
    let fields: String = properties
        .map(|(name, _)| format!(" {name}={}", model.value(qube, name)))
        .collect();
    format!(
        "<{} at 0x0 name='{}'{fields}>",
        qube.class.name(),
        qube.name
    )
}

impl Model {
    /// The qube, its netvm, and so on to the outside.
    pub fn network_path<'a>(&'a self, qube: &'a Qube) -> impl Iterator<Item = &'a Qube> {
        std::iter::successors(Some(qube), |qube| self.follow(qube, "netvm")).take(self.qubes.len())
    }
}
