//! Assigning devices: `qvm.devices`, and the `pcidevs` of `qvm.prefs`.

use anyhow::{Context, Result, bail, ensure};

use super::prefs::{boolean, line};
use super::{Action, Job};
use crate::data::Value;
use crate::qubes::{ANY_DEVICE, Assignment, DOM0, PciDevice, Qube, REQUIRED, Release};

pub const DEVICES: Action = Action {
    arguments: "attach detach list",
    ..Action::new(
        "qvm.devices",
        "Assign devices to a qube or take them away, or list them",
        devices,
    )
};

const NO_STRICT_RESET: &str = "no-strict-reset";

fn devices(job: &mut Job) -> Result<()> {
    let qube = job.qube()?;
    if job.only_lists(&["attach", "detach"]) {
        job.say("[ATTACHED]:");
        for class in job.editor.device_classes()? {
            for device in job.editor.assignments(&qube, &class)? {
                job.say(format!("    {device} {}", options(&device)));
            }
        }
        return Ok(());
    }
    let parsed = |verb| {
        job.params
            .list(verb)
            .iter()
            .map(parse)
            .collect::<Result<Vec<_>>>()
    };
    let (attach, detach) = (parsed("attach")?, parsed("detach")?);
    let in_port = |job: &Job, device: &Assignment| -> Result<Vec<Assignment>> {
        let assigned = job.editor.assignments(&qube, &device.class)?;
        Ok(assigned
            .into_iter()
            .filter(|other| other.has_port_of(device))
            .collect())
    };

    for device in attach
        .iter()
        .filter(|device| !detach.iter().any(|other| other.has_port_of(device)))
    {
        let old = in_port(job, device)?.into_iter().next();
        if old
            .as_ref()
            .is_some_and(|old| old.options == device.options)
        {
            job.skip(format!(
                "Device already attached: {device} {}",
                options(device)
            ));
            continue;
        }
        // On R4.3 this is for the client to refuse.
        let can_be_required =
            qube.release() == Release::R4_2 || matches!(device.class.as_str(), "pci" | "block");
        ensure!(
            can_be_required,
            "{device}: only pci and block devices can be assigned as required"
        );
        replace(job, &qube, old.as_ref(), device)?;
        let attached = |device: &Assignment| format!("[ATTACHED] {}", options(device));
        job.changed(
            &device.to_string(),
            old.as_ref().map(attached),
            attached(device),
        );
    }
    for device in &detach {
        let assigned = in_port(job, device)?;
        if assigned.is_empty() {
            job.skip(format!("Device already detached: {device}"));
        }
        for old in &assigned {
            job.editor.unassign(&qube, old)?;
            job.changed(&device.to_string(), "[ATTACHED]", "[DETACHED]");
        }
    }
    Ok(())
}

/// `CLASS:BACKEND:PORT`, alone or as the key of a list of options.
fn parse(item: &Value) -> Result<Assignment> {
    let (name, options) = match item.as_map().map(|map| (map.iter().next(), map.len())) {
        Some((Some((name, options)), 1)) => (name.to_string(), options),
        _ => (item.to_string(), &Value::Null),
    };
    let [class, backend, port] = name.split(':').collect::<Vec<_>>()[..] else {
        bail!("'{name}' is not of the form CLASS:BACKEND:PORT, such as pci:dom0:00_14.0");
    };
    let mut device = Assignment::of_port(class, backend, port);
    for option in options
        .as_list()
        .unwrap_or(std::slice::from_ref(options))
        .iter()
        .filter(|option| !option.is_null())
    {
        let option = option
            .as_map()
            .with_context(|| format!("{name}: '{option}' is not of the form 'option: value'"))?;
        device.options.extend(
            option
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string())),
        );
    }
    Ok(device)
}

fn options(device: &Assignment) -> String {
    let pairs: Vec<_> = device
        .options
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    format!("({})", pairs.join(", "))
}

/// qubesd cannot change the options of an assignment.
fn replace(job: &Job, qube: &Qube, old: Option<&Assignment>, new: &Assignment) -> Result<()> {
    let Some(old) = old else {
        return job.editor.assign(qube, new);
    };
    job.editor.unassign(qube, old)?;
    job.editor
        .assign(qube, new)
        .map_err(|error| match job.editor.assign(qube, old) {
            Ok(()) => error.context(format!("{old} keeps its old options")),
            Err(_) => error.context(format!("{old} is no longer assigned")),
        })
}

pub(super) fn required_pci(job: &Job, qube: &Qube) -> Result<Vec<Assignment>> {
    let mut assigned = job.editor.assignments(qube, "pci")?;
    assigned.retain(|device| device.mode == REQUIRED);
    Ok(assigned)
}

pub(super) fn ports(devices: &[Assignment]) -> Value {
    devices
        .iter()
        .map(|device| device.port.replacen('_', ":", 1))
        .collect()
}

fn resets_strictly(device: &Assignment) -> bool {
    !device
        .options
        .get(NO_STRICT_RESET)
        .is_some_and(|value| boolean(value).unwrap_or(true))
}

pub(super) fn all_reset_strictly(devices: &[Assignment]) -> bool {
    devices.iter().all(resets_strictly)
}

pub(super) fn check_strict_reset(job: &mut Job, qube: &Qube, wanted: &Value) -> Result<()> {
    let strict = all_reset_strictly(&required_pci(job, qube)?);
    ensure!(
        boolean(&wanted.to_string())? == strict,
        "Setting 'pci_strictreset' works only together with 'pcidevs'"
    );
    job.skip(line("pci_strictreset", Value::from(strict)));
    Ok(())
}

/// Adds devices and sets how they are reset. It never takes one away.
pub(super) fn add_pci(
    job: &mut Job,
    qube: &Qube,
    addresses: &Value,
    strict: Option<&Value>,
) -> Result<()> {
    let addresses = addresses.as_list().context("'pcidevs' must be a list")?;
    let strict = strict
        .filter(|value| !value.is_null())
        .map(|value| boolean(&value.to_string()))
        .transpose()
        .context("pci_strictreset")?;
    let present = match qube.release() {
        Release::R4_3 if !addresses.is_empty() => Some(job.editor.pci_devices()?),
        _ => None,
    };
    let before = required_pci(job, qube)?;
    let mut assigned = before.clone();
    for address in addresses {
        let mut device = pci_assignment(address, present.as_deref())?;
        let is_same = |old: &Assignment| {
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
            job.changed("pci_strictreset", !strict, strict);
        }
        assigned.retain(|other| Some(other) != old.as_ref());
        assigned.push(device);
        if old.is_none() {
            job.changed("pcidevs", ports(&before), ports(&assigned));
        }
    }
    if assigned == before {
        job.skip(line("pcidevs", ports(&assigned)));
    }
    Ok(())
}

/// `00:14.0` as `lspci` prints it, with an optional `:DEVICE_ID`; or `*:DEVICE_ID` for any port.
/// On R4.3, which lists the `present` devices, an assignment names the device that is in the port now.
fn pci_assignment(address: &Value, present: Option<&[PciDevice]>) -> Result<Assignment> {
    // YAML reads an unquoted 00:14.0 as a number in base 60.
    let address = address
        .as_str()
        .with_context(|| format!("the PCI address {address} must be written in quotes"))?
        .trim();
    let is_lspci_form = address
        .split_once(':')
        .is_some_and(|(bus, _)| !bus.contains(['*', '_']));
    let spelt = if is_lspci_form {
        address.replacen(':', "_", 1)
    } else {
        address.to_owned()
    };
    let (port, device_id) = spelt.split_once(':').unwrap_or((&spelt, ""));
    let mut device = Assignment::of_port("pci", DOM0, port);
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
            pci_assignment(&address.into(), present)
                .map(|it| format!("{} {}", it.port, it.device_id))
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
        assert!(pci_assignment(&Value::Float(14.0), None).is_err());
    }
}
