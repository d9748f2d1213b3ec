//! Lasting assignments of devices to qubes, in R4.2's calls and in R4.3's.

use std::collections::BTreeMap;
use std::fmt;

use super::reply::{self, Malformed};
use super::{Admin, AdminError, Cause, DOM0, Qube};
use crate::system::Permit;

/// The identity that matches whatever device is in the port.
pub const ANY_DEVICE: &str = "*";
/// The mode of an assignment without which the qube does not start. R4.2 has no other.
pub const REQUIRED: &str = "required";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    R4_2,
    R4_3,
}

impl Qube {
    /// The release of the qubesd that listed this qube.
    pub fn release(&self) -> Release {
        if self.uuid.is_some() {
            Release::R4_3
        } else {
            Release::R4_2
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceAssignment {
    pub class: String,
    pub backend: String,
    pub port: String,
    pub device_id: String,
    pub mode: String,
    pub options: BTreeMap<String, String>,
}

impl fmt::Display for DeviceAssignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.class, self.backend, self.port)?;
        match self.port.as_str() {
            ANY_DEVICE => write!(f, ":{}", self.device_id),
            _ => Ok(()),
        }
    }
}

impl DeviceAssignment {
    /// Whatever device is in this port, as a requirement and without options.
    pub fn of_port(class: &str, backend: &str, port: &str) -> Self {
        Self {
            class: class.to_owned(),
            backend: backend.to_owned(),
            port: port.to_owned(),
            device_id: ANY_DEVICE.to_owned(),
            mode: REQUIRED.to_owned(),
            options: BTreeMap::new(),
        }
    }

    pub fn has_port_of(&self, other: &Self) -> bool {
        (&self.class, &self.backend, &self.port) == (&other.class, &other.backend, &other.port)
    }

    /// Whether this, as a state gives it, means the `assigned` one.
    pub fn names(&self, assigned: &Self) -> bool {
        self.has_port_of(assigned)
            && [ANY_DEVICE, &assigned.device_id].contains(&self.device_id.as_str())
    }

    fn argument(&self, release: Release) -> String {
        let Self {
            backend,
            port,
            device_id,
            ..
        } = self;
        match release {
            Release::R4_2 => format!("{backend}+{port}"),
            Release::R4_3 => format!("{backend}+{port}+{device_id}")
                .replace(':', "+")
                .replace(['*', '?'], "_"),
        }
    }

    /// `None` if some text could be read as a further field.
    fn payload(&self, qube: &str, release: Release) -> Option<String> {
        let Self {
            class,
            backend,
            port,
            device_id,
            mode,
            options,
        } = self;
        let plain = |text: &String| {
            text.bytes().all(|b| {
                (b.is_ascii_graphic() && !b"'=\\".contains(&b))
                    || (b == b' ' && release == Release::R4_3)
            })
        };
        [backend, port, device_id, mode]
            .into_iter()
            .chain(options.keys())
            .chain(options.values())
            .all(plain)
            .then_some(())?;
        Some(match release {
            Release::R4_2 => {
                options
                    .iter()
                    .map(|(key, value)| format!("{key}={value} "))
                    .collect::<String>()
                    + "persistent=True"
            }
            Release::R4_3 => {
                let options: String = options
                    .iter()
                    .map(|(key, value)| format!(" _{key}='{value}'"))
                    .collect();
                format!(
                    "device_id='{device_id}' port_id='{port}' devclass='{class}' backend_domain='{backend}' \
                     mode='{mode}' frontend_domain='{qube}'{options}"
                )
            }
        })
    }
}

/// A PCI device of dom0, as R4.3 lists it.
pub struct PciDevice {
    /// The path through the bridges, such as `00_1c.0-00_00.0`.
    pub port: String,
    pub device_id: String,
    /// The address as `lspci -D` prints it.
    pub address: String,
}

impl Admin {
    pub fn device_classes(&self) -> Result<Vec<String>, AdminError> {
        self.names(DOM0, "admin.deviceclass.List", "")
    }

    pub fn pci_devices(&self) -> Result<Vec<PciDevice>, AdminError> {
        let device = |line: &str| {
            let mut fields = quoted_fields(line.split_once(' ')?.1);
            Some(PciDevice {
                port: fields.remove("port_id")?,
                device_id: fields.remove("device_id")?,
                address: fields.remove("_sbdf").unwrap_or_default(),
            })
        };
        self.query(DOM0, "admin.vm.device.pci.Available", "", |data| {
            reply::lines(data)
                .map(|line| device(line).ok_or(Malformed("a device has no port or identity")))
                .collect()
        })
    }

    pub fn assignments(
        &self,
        qube: &Qube,
        class: &str,
    ) -> Result<Vec<DeviceAssignment>, AdminError> {
        let verb = by_release(qube, "List", "Assigned");
        self.query(
            &qube.name,
            &format!("admin.vm.device.{class}.{verb}"),
            "",
            |data| {
                reply::lines(data)
                    .filter_map(|line| assignment(class, line, qube.release()).transpose())
                    .collect()
            },
        )
    }

    pub fn assign(
        &self,
        permit: Permit,
        qube: &Qube,
        device: &DeviceAssignment,
    ) -> Result<(), AdminError> {
        let method = format!(
            "admin.vm.device.{}.{}",
            device.class,
            by_release(qube, "Attach", "Assign")
        );
        let argument = device.argument(qube.release());
        let Some(payload) = device.payload(&qube.name, qube.release()) else {
            let why = "a device and its options must be ASCII without quotes, '=' or '\\' (and, on R4.2, spaces)";
            return Err(AdminError::new(
                &qube.name,
                &method,
                &argument,
                Cause::BadRequest(why.to_owned()),
            ));
        };
        self.call(permit, &qube.name, &method, &argument, payload)
            .map(drop)
    }

    pub fn unassign(
        &self,
        permit: Permit,
        qube: &Qube,
        device: &DeviceAssignment,
    ) -> Result<(), AdminError> {
        let method = format!(
            "admin.vm.device.{}.{}",
            device.class,
            by_release(qube, "Detach", "Unassign")
        );
        self.call(
            permit,
            &qube.name,
            &method,
            &device.argument(qube.release()),
            "",
        )
        .map(drop)
    }
}

fn by_release(qube: &Qube, r4_2: &'static str, r4_3: &'static str) -> &'static str {
    match qube.release() {
        Release::R4_2 => r4_2,
        Release::R4_3 => r4_3,
    }
}

/// A line `BACKEND+PORT[:DEVICE] FIELDS`. R4.2 also lists devices that are attached only for now: they give `None`.
fn assignment(
    class: &str,
    line: &str,
    release: Release,
) -> Result<Option<DeviceAssignment>, Malformed> {
    let (device, fields) = line.split_once(' ').unwrap_or((line, ""));
    let (backend, port) = device
        .split_once('+')
        .ok_or(Malformed("a device has no backend"))?;
    let mut found = DeviceAssignment::of_port(class, backend, port);
    if release == Release::R4_2 {
        let pairs = fields.split(' ').filter_map(|word| word.split_once('='));
        found.options = pairs
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        return Ok(found
            .options
            .remove("persistent")
            .is_some_and(|value| value == "yes")
            .then_some(found));
    }
    for (key, value) in quoted_fields(fields) {
        match (key.as_str(), key.strip_prefix('_')) {
            ("port_id", _) => found.port = value,
            ("device_id", _) => found.device_id = value,
            ("mode", _) => found.mode = value,
            (_, Some(option)) => drop(found.options.insert(option.to_owned(), value)),
            _ => {}
        }
    }
    Ok(Some(found))
}

/// Fields of the form `key='value'`, where a quote in a value is `\'`.
fn quoted_fields(mut text: &str) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    while let Some((key, rest)) = text.split_once("='") {
        let closing = rest
            .match_indices('\'')
            .map(|(at, _)| at)
            .find(|&at| !rest[..at].ends_with('\\'));
        let Some(end) = closing else { break };
        fields.insert(key.trim().to_owned(), rest[..end].replace("\\'", "'"));
        text = &rest[end + 1..];
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_releases_describe_the_same_assignment() {
        let mut wanted = DeviceAssignment::of_port("pci", "dom0", "00_14.0");
        wanted
            .options
            .insert("no-strict-reset".into(), "True".into());
        let old = "dom0+00_14.0 no-strict-reset=True persistent=yes";
        let new = format!(
            "dom0+00_14.0:* {}",
            wanted.payload("work", Release::R4_3).unwrap()
        );
        assert_eq!(
            assignment("pci", old, Release::R4_2),
            Ok(Some(wanted.clone()))
        );
        assert_eq!(
            assignment("pci", &new, Release::R4_3),
            Ok(Some(wanted.clone()))
        );
        assert_eq!(
            assignment("pci", "dom0+00_14.0 ro=1", Release::R4_2),
            Ok(None)
        );
        assert_eq!(wanted.argument(Release::R4_3), "dom0+00_14.0+_");
    }

    #[test]
    fn an_option_cannot_add_a_field() {
        let mut device = DeviceAssignment::of_port("block", "sys-usb", "sda");
        device
            .options
            .insert("read-only".into(), "yes' mode='auto-attach".into());
        assert_eq!(
            (
                device.payload("work", Release::R4_2),
                device.payload("work", Release::R4_3)
            ),
            (None, None)
        );
    }

    #[test]
    fn quoted_values_keep_spaces_and_quotes() {
        let fields = quoted_fields(r"vendor='O\'Brien and Sons' port_id='1' cut='x");
        assert_eq!(Vec::from_iter(fields.values()), ["1", "O'Brien and Sons"]);
    }
}
