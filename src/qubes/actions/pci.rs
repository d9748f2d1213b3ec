//! The `pcidevs` and `pci_strictreset` of `qvm.prefs`, which are assignments and not properties.

use anyhow::{Context, Result, ensure};

use super::QubeJob;
use super::devices::replace;
use super::settings::line;
use crate::data::Value;
use crate::qubes::properties::boolean;
use crate::qubes::{ANY_DEVICE, DOM0, DeviceAssignment, PciDevice, Qube, REQUIRED, Release};

pub(super) const DEVICES: &str = "pcidevs";
pub(super) const STRICT_RESET: &str = "pci_strictreset";
const NO_STRICT_RESET: &str = "no-strict-reset";

pub(super) struct PciDevices {
    addresses: Option<Vec<String>>,
    strict: Option<bool>,
}

impl PciDevices {
    pub fn read(addresses: Option<&Value>, strict: Option<&Value>) -> Result<Self> {
        // YAML reads an unquoted 00:14.0 as a number in base 60.
        let quoted = |address: &Value| {
            let text = address.as_str().map(|text| text.trim().to_owned());
            text.with_context(|| format!("the PCI address {address} must be written in quotes"))
        };
        let addresses = addresses.map(|list| {
            let list = list.as_list().context("'pcidevs' must be a list")?;
            list.iter().map(quoted).collect::<Result<_>>()
        });
        let strict = strict.filter(|value| !value.is_null());
        let strict = strict.map(|value| boolean(&value.to_string()).context(STRICT_RESET));
        Ok(Self {
            addresses: addresses.transpose()?,
            strict: strict.transpose()?,
        })
    }

    pub fn apply(&self, job: &mut QubeJob, qube: &Qube) -> Result<()> {
        if let Some(addresses) = &self.addresses {
            return add(job, qube, addresses, self.strict);
        }
        let current = all_reset_strictly(&required(job, qube)?);
        ensure!(
            self.strict.map(Value::from).as_ref() == Some(&current),
            "Setting 'pci_strictreset' works only together with 'pcidevs'"
        );
        job.skip(line(STRICT_RESET, current));
        Ok(())
    }
}

pub(super) fn required(job: &QubeJob, qube: &Qube) -> Result<Vec<DeviceAssignment>> {
    let mut assigned = job.editor.assignments(qube, "pci")?;
    assigned.retain(|device| device.mode == REQUIRED);
    Ok(assigned)
}

pub(super) fn ports(devices: &[DeviceAssignment]) -> Value {
    devices
        .iter()
        .map(|device| device.port.replacen('_', ":", 1))
        .collect()
}

fn resets_strictly(device: &DeviceAssignment) -> bool {
    !device
        .options
        .get(NO_STRICT_RESET)
        .is_some_and(|value| boolean(value).unwrap_or(true))
}

pub(super) fn all_reset_strictly(devices: &[DeviceAssignment]) -> Value {
    devices.iter().all(resets_strictly).into()
}

/// Adds devices and sets how they are reset. It never takes one away.
fn add(job: &mut QubeJob, qube: &Qube, addresses: &[String], strict: Option<bool>) -> Result<()> {
    let present = match qube.release() {
        Release::R4_3 if !addresses.is_empty() => Some(job.editor.pci_devices()?),
        _ => None,
    };
    let before = required(job, qube)?;
    let mut assigned = before.clone();
    for address in addresses {
        let mut device = pci_assignment(address, present.as_deref())?;
        let is_same = |old: &DeviceAssignment| {
            old.has_port_of(&device)
                && [ANY_DEVICE, &device.device_id].contains(&old.device_id.as_str())
        };
        let old = assigned.iter().find(|old| is_same(old)).cloned();
        if let Some(old) = &old {
            if strict.is_none_or(|strict| strict == resets_strictly(old)) {
                continue;
            }
            device = old.clone();
        }
        device.options.extend(
            strict.map(|strict| (NO_STRICT_RESET.to_owned(), Value::from(!strict).to_string())),
        );
        replace(job, qube, old.as_ref(), &device)?;

        if let Some(strict) = strict.filter(|&strict| old.is_some() || !strict) {
            job.changed(STRICT_RESET, !strict, strict);
        }
        assigned.retain(|other| Some(other) != old.as_ref());
        assigned.push(device);
        if old.is_none() {
            job.changed(DEVICES, ports(&before), ports(&assigned));
        }
    }
    if assigned == before {
        job.skip(line(DEVICES, ports(&assigned)));
    }
    Ok(())
}

/// `00:14.0` as `lspci` prints it, with an optional `:DEVICE_ID`; or `*:DEVICE_ID` for any port.
/// On R4.3, which lists the `present` devices, an assignment names the device that is in the port now.
fn pci_assignment(address: &str, present: Option<&[PciDevice]>) -> Result<DeviceAssignment> {
    let is_lspci_form = address
        .split_once(':')
        .is_some_and(|(bus, _)| !bus.contains(['*', '_']));
    let spelt = if is_lspci_form {
        address.replacen(':', "_", 1)
    } else {
        address.to_owned()
    };
    let (port, device_id) = spelt.split_once(':').unwrap_or((&spelt, ""));
    let mut device = DeviceAssignment::of_port("pci", DOM0, port);
    if !device_id.is_empty() {
        device.device_id = device_id.to_owned();
    } else if let Some(present) = present {
        let in_port = present.iter().find(|it| it.port == port);
        let found = in_port.or_else(|| {
            present
                .iter()
                .find(|it| it.address.strip_prefix("0000:") == Some(address))
        });
        let found = found.with_context(|| format!("PCI device {address} does not exist"))?;
        device.port.clone_from(&found.port);
        device.device_id.clone_from(&found.device_id);
    }
    Ok(device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pci_address_finds_its_port_and_device() {
        let present = [PciDevice {
            port: "00_1c.0-00_00.0".into(),
            device_id: "0x1:0x2::p028000".into(),
            address: "0000:02:00.0".into(),
        }];
        let found = |address: &str, present| {
            pci_assignment(address, present).map(|it| format!("{} {}", it.port, it.device_id))
        };
        assert_eq!(found("02:00.0", None).unwrap(), "02_00.0 *");
        assert_eq!(
            found("02:00.0", Some(&present)).unwrap(),
            "00_1c.0-00_00.0 0x1:0x2::p028000"
        );
        assert_eq!(
            found("00_1c.0-00_00.0", Some(&present)).unwrap(),
            "00_1c.0-00_00.0 0x1:0x2::p028000"
        );
        assert_eq!(found("*:0x3:0x4", Some(&present)).unwrap(), "* 0x3:0x4");
        assert_eq!(
            found("00:14.0:0x3:0x4", Some(&present)).unwrap(),
            "00_14.0 0x3:0x4"
        );
        assert!(found("00:09.0", Some(&present)).is_err());
        assert!(PciDevices::read(Some(&vec![Value::Float(14.0)].into()), None).is_err());
    }
}
