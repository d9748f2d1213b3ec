//! The properties of qubes and of the host: which exist, their defaults, and reading them.

use super::call::{Call, Refusal, Reply, done, lines, refuse};
use super::model::{Class, DOM0, Model, Qube};
use crate::release::Release;

/// The one kernel that dom0 has.
pub const KERNEL: &str = "6.6.48-1.fc37";

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    Integer,
    Boolean,
    Qube,
    Label,
}

/// Which qubes have a property.
#[derive(Clone, Copy)]
enum Scope {
    All,
    Guests,
    Only(&'static [Class]),
}

use Scope::{All, Guests, Only};

/// In qubesd's order.
const OF_QUBES: &[(&str, Type, Scope)] = &[
    ("auto_cleanup", Type::Boolean, Only(&[Class::Disposable])),
    ("autostart", Type::Boolean, Guests),
    ("backup_timestamp", Type::Integer, Guests),
    ("debug", Type::Boolean, Guests),
    ("default_user", Type::Text, Guests),
    ("devices_denied", Type::Text, All),
    ("dispid", Type::Integer, Only(&[Class::Disposable])),
    ("dns", Type::Text, Guests),
    ("gateway", Type::Text, Guests),
    ("gateway6", Type::Text, Guests),
    ("icon", Type::Text, All),
    ("include_in_backups", Type::Boolean, All),
    ("installed_by_rpm", Type::Boolean, Guests),
    ("ip", Type::Text, Guests),
    ("ip6", Type::Text, Guests),
    ("is_preload", Type::Boolean, Only(&[Class::Disposable])),
    ("kernel", Type::Text, Guests),
    ("keyboard_layout", Type::Text, All),
    ("klass", Type::Text, All),
    ("label", Type::Label, All),
    ("mac", Type::Text, Guests),
    ("maxmem", Type::Integer, Guests),
    ("memory", Type::Integer, Guests),
    ("name", Type::Text, All),
    ("provides_network", Type::Boolean, Guests),
    ("qid", Type::Integer, All),
    ("qrexec_timeout", Type::Integer, Guests),
    ("shutdown_timeout", Type::Integer, Guests),
    ("start_time", Type::Text, Guests),
    ("stubdom_mem", Type::Integer, Guests),
    ("stubdom_uuid", Type::Text, Guests),
    ("stubdom_xid", Type::Integer, Guests),
    (
        "template_for_dispvms",
        Type::Boolean,
        Only(&[Class::App, Class::Standalone]),
    ),
    ("updateable", Type::Boolean, All),
    ("uuid", Type::Text, All),
    ("vcpus", Type::Integer, Guests),
    ("virt_mode", Type::Text, Guests),
    ("visible_gateway", Type::Text, Guests),
    ("visible_gateway6", Type::Text, Guests),
    ("visible_ip", Type::Text, Guests),
    ("visible_ip6", Type::Text, Guests),
    ("visible_netmask", Type::Text, Guests),
    ("xid", Type::Integer, Guests),
    (
        "appvm_default_bootmode",
        Type::Text,
        Only(&[Class::Template]),
    ),
    ("audiovm", Type::Qube, Guests),
    ("bootmode", Type::Text, Guests),
    ("default_dispvm", Type::Qube, All),
    ("guivm", Type::Qube, Guests),
    ("kernelopts", Type::Text, Guests),
    ("management_dispvm", Type::Qube, Guests),
    ("netvm", Type::Qube, Guests),
    (
        "template",
        Type::Qube,
        Only(&[Class::App, Class::Disposable]),
    ),
];
const NEW_IN_R43: [&str; 5] = [
    "devices_denied",
    "is_preload",
    "stubdom_uuid",
    "appvm_default_bootmode",
    "bootmode",
];
const WITHOUT_DEFAULT: [&str; 6] = ["dispid", "label", "name", "qid", "template", "uuid"];

pub const OF_HOST: &[(&str, Type)] = &[
    ("check_updates_vm", Type::Boolean),
    ("clockvm", Type::Qube),
    ("default_audiovm", Type::Qube),
    ("default_dispvm", Type::Qube),
    ("default_guivm", Type::Qube),
    ("default_kernel", Type::Text),
    ("default_netvm", Type::Qube),
    ("default_pool", Type::Text),
    ("default_pool_kernel", Type::Text),
    ("default_pool_private", Type::Text),
    ("default_pool_root", Type::Text),
    ("default_pool_volatile", Type::Text),
    ("default_qrexec_timeout", Type::Integer),
    ("default_shutdown_timeout", Type::Integer),
    ("default_template", Type::Qube),
    ("management_dispvm", Type::Qube),
    ("stats_interval", Type::Integer),
    ("updatevm", Type::Qube),
];

pub fn boolean(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

impl Type {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "str",
            Self::Integer => "int",
            Self::Boolean => "bool",
            Self::Qube => "vm",
            Self::Label => "label",
        }
    }
}

impl Model {
    pub fn properties_of(&self, qube: &Qube) -> impl Iterator<Item = (&'static str, Type)> + use<> {
        let (class, is_r42) = (qube.class, self.release == Release::R42);
        OF_QUBES.iter().filter_map(move |&(name, kind, scope)| {
            let applies = match scope {
                All => true,
                Guests => class != Class::Admin,
                Only(classes) => classes.contains(&class),
            };
            let kind = if is_r42 && name.ends_with("xid") {
                Type::Text
            } else {
                kind
            };
            (applies && !(is_r42 && NEW_IN_R43.contains(&name))).then_some((name, kind))
        })
    }

    /// A property as qubesd prints it; empty for no value.
    pub fn value(&self, qube: &Qube, name: &str) -> String {
        qube.own(name)
            .map_or_else(|| self.default_of(qube, name), str::to_owned)
    }

    pub fn is_on(&self, qube: &Qube, name: &str) -> bool {
        self.value(qube, name) == "True"
    }

    pub fn number(&self, qube: &Qube, name: &str) -> u64 {
        self.value(qube, name).parse().unwrap_or(0)
    }

    pub fn global(&self, name: &str) -> String {
        self.globals
            .get(name)
            .cloned()
            .unwrap_or_else(|| self.global_default(name))
    }

    fn global_default(&self, name: &str) -> String {
        match name {
            "check_updates_vm" => "True".into(),
            "default_pool" => super::volumes::POOL.into(),
            "default_qrexec_timeout" | "default_shutdown_timeout" => "60".into(),
            "stats_interval" => "3".into(),
            _ if name.starts_with("default_pool_") => self.global("default_pool"),
            _ => String::new(),
        }
    }

    fn default_of(&self, qube: &Qube, name: &str) -> String {
        let template = self.template_of(qube);
        let inherited = |fallback: &str| {
            template.map_or_else(
                || fallback.to_owned(),
                |template| self.value(template, name),
            )
        };
        // A disposable follows its template in more things than an app qube does.
        let as_disposable = |global: &str| match qube.class {
            Class::Disposable => inherited(""),
            _ => self.global(global),
        };
        let has_pci = || qube.devices.iter().any(|device| device.class == "pci");
        match name {
            "auto_cleanup" | "autostart" | "debug" | "installed_by_rpm" => "False".into(),
            "provides_network" | "template_for_dispvms" => "False".into(),
            "appvm_default_bootmode" | "bootmode" => "default".into(),
            "audiovm" => as_disposable("default_audiovm"),
            "default_dispvm" if qube.class == Class::Disposable => self.value(qube, "template"),
            "default_dispvm" => self.global(name),
            "default_user" => inherited("user"),
            "guivm" => as_disposable("default_guivm"),
            "icon" => format!("{}-{}", self.icon_kind(qube), self.value(qube, "label")),
            "include_in_backups" => boolean(qube.own("auto_cleanup") != Some("True")).into(),
            "is_preload" => boolean(self.is_preloaded(qube)).into(),
            "kernel" => inherited(&self.global("default_kernel")),
            "kernelopts" if has_pci() || self.value(qube, "kernel").is_empty() => String::new(),
            "kernelopts" => inherited("swiotlb=2048"),
            "keyboard_layout" => "us++".into(),
            "klass" => qube.class.name().into(),
            "mac" => "00:16:3e:5e:6c:00".into(),
            "management_dispvm" => inherited(&self.global(name)),
            "maxmem" if has_pci() => "0".into(),
            "maxmem" => inherited("4000"),
            "memory" => inherited("400"),
            "name" => DOM0.into(),
            "netvm" if matches!(qube.class, Class::Template | Class::Admin) => String::new(),
            "netvm" => as_disposable("default_netvm"),
            "qid" => "0".into(),
            "qrexec_timeout" => inherited(&self.global("default_qrexec_timeout")),
            "shutdown_timeout" => inherited(&self.global("default_shutdown_timeout")),
            "start_time" => qube
                .domain
                .as_ref()
                .map(|domain| format!("{:.2}", domain.start_time))
                .unwrap_or_default(),
            "stubdom_xid" => "-1".into(),
            "updateable" => boolean(!qube.class.has_template()).into(),
            "uuid" => "00000000-0000-0000-0000-000000000000".into(),
            "vcpus" => inherited("2"),
            "virt_mode" if has_pci() => "hvm".into(),
            "virt_mode" => inherited("pvh"),
            "xid" => qube
                .domain
                .as_ref()
                .map_or_else(|| "-1".into(), |domain| domain.xid.to_string()),
            _ => self.network_default(qube, name),
        }
    }

    fn network_default(&self, qube: &Qube, name: &str) -> String {
        let netvm = || self.follow(qube, "netvm");
        let is_networked = || netvm().is_some() || self.is_on(qube, "provides_network");
        match name {
            "dns" if is_networked() => "10.139.1.1 10.139.1.2".into(),
            "gateway" if self.is_on(qube, "provides_network") => self.value(qube, "ip"),
            "ip" if is_networked() => match self.number(qube, "dispid") {
                0 => format!(
                    "10.137.{}.{}",
                    self.number(qube, "qid") / 256,
                    self.number(qube, "qid") % 256
                ),
                dispid => format!("10.138.{}.{}", dispid / 254, dispid % 254),
            },
            "visible_gateway" => netvm()
                .map(|netvm| self.value(netvm, "gateway"))
                .unwrap_or_default(),
            "visible_ip" => self.value(qube, "ip"),
            "visible_ip6" => self.value(qube, "ip6"),
            "visible_netmask" if netvm().is_some() => "255.255.255.255".into(),
            _ => String::new(),
        }
    }

    fn icon_kind(&self, qube: &Qube) -> String {
        if self.is_on(qube, "template_for_dispvms") {
            "templatevm".into()
        } else if qube.has_feature("servicevm") {
            "servicevm".into()
        } else {
            qube.class.name().to_lowercase()
        }
    }
}

/// The type of the property that a call names.
pub fn type_in(
    mut properties: impl Iterator<Item = (&'static str, Type)>,
    name: &str,
    holder: &str,
) -> Result<Type, Refusal> {
    match properties.find(|&(known, _)| known == name) {
        Some((_, kind)) => Ok(kind),
        None => refuse(
            "QubesNoSuchPropertyError",
            format!("Invalid property '{name}' of {holder}"),
        ),
    }
}

pub fn of_qube(model: &Model, call: &Call, action: &str) -> Reply {
    let qube = model.qube(&call.qube)?;
    if action == "GetDefault" && WITHOUT_DEFAULT.contains(&call.argument.as_str()) {
        return done();
    }
    // The default keyboard layout is the guivm's, so here qubesd recurses until it gives up.
    let is_endless = qube.name != DOM0
        && qube.own("keyboard_layout").is_none()
        && model.value(qube, "guivm") == qube.name;
    if is_endless && (action == "GetAll" || call.argument == "keyboard_layout") {
        return Err(Refusal::Silence);
    }
    read(
        call,
        action,
        &qube.name,
        model.properties_of(qube),
        |name| qube.own(name),
        |name| model.default_of(qube, name),
    )
}

pub fn of_host(model: &Model, call: &Call, action: &str) -> Reply {
    let own = |name: &str| model.globals.get(name).map(String::as_str);
    read(
        call,
        action,
        "Qubes",
        OF_HOST.iter().copied(),
        own,
        |name| model.global_default(name),
    )
}

fn read<'a>(
    call: &Call,
    action: &str,
    holder: &str,
    properties: impl Iterator<Item = (&'static str, Type)>,
    own: impl Fn(&str) -> Option<&'a str>,
    default: impl Fn(&str) -> String,
) -> Reply {
    call.no_payload()?;
    let describe = |name: &str, kind: Type| match own(name) {
        Some(value) => format!("default=False type={} {value}", kind.name()),
        None => format!("default=True type={} {}", kind.name(), default(name)),
    };
    let name = call.argument.as_str();
    match action {
        "List" if name.is_empty() => lines(properties.map(|(name, _)| name)),
        "GetAll" if name.is_empty() => lines(properties.map(|(name, kind)| {
            format!(
                "{name} {}",
                describe(name, kind)
                    .replace('\\', "\\\\")
                    .replace('\n', "\\n")
            )
        })),
        "Get" => Ok(describe(name, type_in(properties, name, holder)?)),
        "GetDefault" => Ok(format!(
            "type={} {}",
            type_in(properties, name, holder)?.name(),
            default(name)
        )),
        _ => Err(Refusal::Silence),
    }
}
