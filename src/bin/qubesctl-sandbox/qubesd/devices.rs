//! Three invented PCI devices, and assigning them through the API of either release.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::call::{Call, Refusal, Reply, done, lines, refuse, require};
use super::model::{DOM0, Model, Qube};
use crate::release::Release;

pub const CLASSES: [&str; 2] = ["pci", "block"];

struct PciDevice {
    port: &'static str,
    product_id: &'static str,
    interface: &'static str,
    kind: &'static str,
    product: &'static str,
}

const PCI_DEVICES: [PciDevice; 3] = [
    PciDevice {
        port: "00_14.0",
        product_id: "0x9d2f",
        interface: "p0c0330",
        kind: "USB controller",
        product: "USB 3.0 xHCI Controller",
    },
    PciDevice {
        port: "00_1b.0",
        product_id: "0x9d71",
        interface: "p040300",
        kind: "Audio device",
        product: "HD Audio",
    },
    PciDevice {
        port: "00_1f.6",
        product_id: "0x15d7",
        interface: "p020000",
        kind: "Ethernet controller",
        product: "Ethernet Connection I219-LM",
    },
];

/// Each device's address and class, as `/sys/bus/pci/devices` has them.
pub fn pci_classes() -> impl Iterator<Item = (String, String)> {
    PCI_DEVICES.iter().map(|device| {
        let address = format!("0000:{}", device.port.replace('_', ":"));
        (address, device.interface.replacen('p', "0x", 1))
    })
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub class: String,
    backend: String,
    port: String,
    /// `*` for whatever is in the port.
    device_id: String,
    /// R4.3's mode, or R4.2's `yes` or `no` for persistence.
    mode: String,
    frontend: Option<String>,
    #[serde(default)]
    options: IndexMap<String, String>,
}

impl PciDevice {
    fn describe(&self, release: Release) -> String {
        let Self {
            port,
            product_id,
            interface,
            kind,
            product,
        } = self;
        let (bus, device, function) = (&port[..2], &port[3..5], &port[6..]);
        let id = format!("0x8086:{product_id}::{interface}");
        release.pick(
            format!(
                "{port} function={function} bus={bus} device={device} libvirt_name=pci_0000_{bus}_{device}_{function} \
                 description={kind}: Intel Corporation {product}"
            ),
            format!(
                "{port}:{id} device_id='{id}' port_id='{port}' devclass='pci' backend_domain='dom0' \
                 vendor='Intel Corporation' product='{product}' interfaces='{interface}' _sbdf='0000:{bus}:{device}.{function}'"
            ),
        )
    }
}

impl Assignment {
    /// One from a host's description, which has R4.3's words. Its device need not be there.
    pub fn described_for(self, qube: &str, release: Release) -> Self {
        Self {
            mode: release.pick("yes".to_owned(), self.mode),
            frontend: Some(qube.to_owned()),
            ..self
        }
    }

    /// From a call's `BACKEND+PORT[+DEVICE_ID]`, where `+` stands for `:` and `_` for `*`.
    fn named(model: &Model, class: &str, argument: &str) -> Result<Self, Refusal> {
        let (backend, rest) = argument.split_once('+').ok_or(Refusal::Silence)?;
        let (port, device_id) = rest.split_once('+').unwrap_or((rest, "_"));
        Ok(Self {
            class: class.into(),
            backend: model.qube(backend)?.name.clone(),
            port: port.into(),
            device_id: device_id.replace('+', ":").replace('_', "*"),
            mode: String::new(),
            frontend: None,
            options: IndexMap::new(),
        })
    }

    fn is_present(&self) -> bool {
        self.class == "pci"
            && self.backend == DOM0
            && PCI_DEVICES.iter().any(|device| device.port == self.port)
    }

    fn position_in(&self, qube: &Qube) -> Option<usize> {
        qube.devices.iter().position(|other| {
            (&other.class, &other.backend, &other.port, &other.device_id)
                == (&self.class, &self.backend, &self.port, &self.device_id)
        })
    }

    fn describe(&self, release: Release) -> String {
        let Self {
            class,
            backend,
            port,
            device_id,
            mode,
            ..
        } = self;
        if release == Release::R42 {
            let options: String = self
                .options
                .iter()
                .map(|(key, value)| format!(" {key}={value}"))
                .collect();
            return format!("{backend}+{port}{options} persistent={mode}");
        }
        let frontend: String = self
            .frontend
            .iter()
            .map(|name| format!(" frontend_domain='{name}'"))
            .collect();
        let options: String = self
            .options
            .iter()
            .map(|(key, value)| format!(" _{key}='{value}'"))
            .collect();
        format!(
            "{backend}+{port}:{device_id} device_id='{device_id}' port_id='{port}' devclass='{class}' \
             backend_domain='{backend}' mode='{mode}'{frontend}{options}"
        )
    }
}

impl Qube {
    /// A qube does not start without a PCI device that it requires.
    pub fn check_devices(&self) -> Result<(), Refusal> {
        if self.devices.iter().any(|device| {
            device.class == "pci" && device.mode == "required" && !device.is_present()
        }) {
            let log = "/var/log/libvirt/libxl/libxl-driver.log";
            return refuse(
                "QubesException",
                format!("Start failed: Node device not found, see {log} for details"),
            );
        }
        Ok(())
    }

    pub fn detach_temporary_devices(&mut self) {
        self.devices.retain(|device| device.mode != "no");
    }
}

pub fn answer(model: &mut Model, call: &Call, class: &str, action: &[&str]) -> Reply {
    require(CLASSES.contains(&class))?;
    let (release, qube) = (model.release, model.qube(&call.qube)?);
    let assigned = qube.devices.iter().filter(|device| device.class == class);
    match (release, action) {
        (_, ["Available"]) => {
            let devices = PCI_DEVICES
                .iter()
                .filter(|_| class == "pci" && call.qube == DOM0);
            lines(
                devices
                    .filter(|device| [device.port, ""].contains(&call.argument.as_str()))
                    .map(|device| device.describe(release)),
            )
        }
        (Release::R42, ["List"]) | (Release::R43, ["Assigned"]) => {
            lines(assigned.map(|device| device.describe(release)))
        }
        (Release::R43, ["Attached"]) => lines(
            assigned
                .filter(|device| qube.domain.is_some() && device.is_present())
                .map(|device| device.describe(release)),
        ),
        (Release::R42, _) => change_on_r42(
            model,
            call,
            Assignment::named(model, class, &call.argument)?,
            action,
        ),
        (Release::R43, _) => change_on_r43(
            model,
            call,
            Assignment::named(model, class, &call.argument)?,
            action,
        ),
    }
}

fn change_on_r42(model: &mut Model, call: &Call, mut device: Assignment, action: &[&str]) -> Reply {
    let is_pvh = model.value(model.qube(&call.qube)?, "virt_mode") == "pvh";
    let qube = model.qube_mut(&call.qube)?;
    let (class, backend, port) = (
        device.class.clone(),
        device.backend.clone(),
        device.port.clone(),
    );
    match (action, device.position_in(qube)) {
        (["Attach"], Some(_)) => refuse(
            "DeviceAlreadyAttached",
            format!(
                "'device {backend}:{port} of class {class} already attached to {}'",
                qube.name
            ),
        ),
        (["Attach"], None) => {
            device.options = options(call.payload.split_whitespace().map(str::to_owned))?;
            let is_persistent = matches!(
                device.options.shift_remove("persistent").as_deref(),
                Some("True" | "true" | "yes" | "1")
            );
            if !is_persistent && qube.domain.is_none() {
                return refuse(
                    "QubesVMNotRunningError",
                    "VM not running, can only attach device with persistent flag",
                );
            }
            if class == "pci" && !device.is_present() {
                return refuse("QubesException", format!("Invalid PCI device: {port}"));
            }
            if class == "pci" && is_pvh {
                return refuse(
                    "QubesException",
                    "Can't attach PCI device to VM in pvh mode",
                );
            }
            device.mode = if is_persistent { "yes" } else { "no" }.into();
            qube.devices.push(device);
            done()
        }
        (["Detach"], Some(position)) => {
            qube.devices.remove(position);
            done()
        }
        (["Detach"], None) => refuse(
            "DeviceNotAttached",
            format!(
                "'device {port} of class {class} not attached to {}'",
                qube.name
            ),
        ),
        _ => Err(Refusal::Silence),
    }
}

fn change_on_r43(model: &mut Model, call: &Call, mut device: Assignment, action: &[&str]) -> Reply {
    let qube = model.qube_mut(&call.qube)?;
    let name = format!(
        "{} device {}:{}:{}",
        device.class, device.backend, device.port, device.device_id
    );
    let is_mode = |mode: &str| matches!(mode, "required" | "auto-attach" | "ask-to-attach");
    match (action, device.position_in(qube)) {
        (["Assign"], Some(_)) => {
            return refuse(
                "DeviceAlreadyAssigned",
                format!("'{name} already assigned to {}'", qube.name),
            );
        }
        (["Assign"], None) => {
            let mut fields = options(shlex::split(&call.payload).ok_or(Refusal::Silence)?)?;
            device.mode = fields
                .shift_remove("mode")
                .filter(|mode| is_mode(mode))
                .ok_or(Refusal::Silence)?;
            device.frontend = fields.shift_remove("frontend_domain");
            device.options = fields
                .into_iter()
                .filter_map(|(key, value)| Some((key.strip_prefix('_')?.to_owned(), value)))
                .collect();
            qube.devices.push(device);
        }
        (["Set", "assignment"], Some(position)) if is_mode(&call.payload) => {
            qube.devices[position].mode.clone_from(&call.payload)
        }
        (["Unassign"], Some(position)) => drop(qube.devices.remove(position)),
        (["Unassign"], None) => {
            return refuse(
                "DeviceNotAssigned",
                format!("'{name} not assigned to {}'", qube.name),
            );
        }
        _ => return Err(Refusal::Silence),
    }
    done()
}

fn options(words: impl IntoIterator<Item = String>) -> Result<IndexMap<String, String>, Refusal> {
    let pair = |word: String| {
        word.split_once('=')
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
    };
    words
        .into_iter()
        .map(pair)
        .collect::<Option<_>>()
        .ok_or(Refusal::Silence)
}
