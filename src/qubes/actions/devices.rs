//! Assigning devices.

use anyhow::{Context, Result, bail, ensure};

use super::job::only_lists;
use super::{Action, BareWords, QubeJob};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{FromValue, Given};
use crate::qubes::{ANY_DEVICE, DeviceAssignment, Qube, REQUIRED, Release};

const MODES: [&str; 3] = [REQUIRED, "auto-attach", "ask-to-attach"];

arguments! {
    pub struct Devices {
        attach: Option<Vec<DeviceAssignment>>,
        detach: Option<Vec<DeviceAssignment>>,
        list: Given,
    }
}

impl Devices {
    fn only_lists(&self) -> Result<bool> {
        only_lists(&self.list, self.attach.is_some() || self.detach.is_some())
    }
}

impl Action for Devices {
    const NAME: &str = "qvm.devices";
    const SUMMARY: &str = "Assign devices to a qube or take them away, or list them";
    const BARE_WORDS: BareWords = BareWords::VerbFirst;
    const NEEDS_REHEARSAL: bool = true;
    type Flags = ();

    fn check(&self) -> Result<()> {
        self.only_lists().map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        let qube = job.qube()?;
        if !self.only_lists()? {
            let (attach, detach) = (self.attach.as_deref(), self.detach.as_deref());
            return change(
                job,
                &qube,
                attach.unwrap_or_default(),
                detach.unwrap_or_default(),
            );
        }
        job.say("[ATTACHED]:");
        for class in job.editor.device_classes()? {
            for device in job.editor.assignments(&qube, &class)? {
                job.say(format!("    {device} {}", options(&device)));
            }
        }
        Ok(())
    }
}

fn change(
    job: &mut QubeJob,
    qube: &Qube,
    attach: &[DeviceAssignment],
    detach: &[DeviceAssignment],
) -> Result<()> {
    let in_port = |job: &QubeJob, device: &DeviceAssignment| -> Result<Vec<DeviceAssignment>> {
        let assigned = job.editor.assignments(qube, &device.class)?;
        Ok(assigned
            .into_iter()
            .filter(|other| device.names(other))
            .collect())
    };

    for device in attach
        .iter()
        .filter(|device| !detach.iter().any(|other| other.names(device)))
    {
        let old = in_port(job, device)?.into_iter().next();
        if old
            .as_ref()
            .is_some_and(|old| (&old.options, &old.mode) == (&device.options, &device.mode))
        {
            job.skip(format!(
                "Device already attached: {device} {}",
                options(device)
            ));
            continue;
        }
        let is_required = device.mode == REQUIRED;
        ensure!(
            qube.release() == Release::R4_3 || (is_required && device.device_id == ANY_DEVICE),
            "{device}: R4.2 assigns a device only by its port, and only as required"
        );
        // On R4.3 this is for the client to refuse.
        let can_be_required =
            qube.release() == Release::R4_2 || matches!(device.class.as_str(), "pci" | "block");
        ensure!(
            can_be_required || !is_required,
            "{device}: only pci and block devices can be assigned as required; give another mode"
        );
        replace(job, qube, old.as_ref(), device)?;
        let attached = |device: &DeviceAssignment| format!("[ATTACHED] {}", options(device));
        job.changed(
            &device.to_string(),
            old.as_ref().map(attached),
            attached(device),
        );
    }
    for device in detach {
        let assigned = in_port(job, device)?;
        if assigned.is_empty() {
            job.skip(format!("Device already detached: {device}"));
        }
        for old in &assigned {
            job.editor.set_assigned(qube, old, false)?;
            job.changed(&device.to_string(), "[ATTACHED]", "[DETACHED]");
        }
    }
    Ok(())
}

/// `CLASS:BACKEND:PORT[:DEVICE_ID]`, alone or as the key of a list of options.
impl FromValue for DeviceAssignment {
    const TYPE_NAME: &str = "device";

    fn from_value(_: &str, item: &Value) -> Result<Self> {
        let (name, options) = match item.as_map().map(|map| (map.iter().next(), map.len())) {
            Some((Some((name, options)), 1)) => (name.to_string(), options),
            _ => (item.to_string(), &Value::Null),
        };
        let [class, backend, port, ref identity @ ..] = name.splitn(4, ':').collect::<Vec<_>>()[..]
        else {
            bail!("'{name}' is not of the form CLASS:BACKEND:PORT, such as pci:dom0:00_14.0");
        };
        let mut device = DeviceAssignment::of_port(class, backend, port);
        if let [device_id] = identity {
            device.device_id = (*device_id).to_owned();
        }
        for option in options
            .as_list()
            .unwrap_or(std::slice::from_ref(options))
            .iter()
            .filter(|option| !option.is_null())
        {
            let option = option.as_map().with_context(|| {
                format!("{name}: '{option}' is not of the form 'option: value'")
            })?;
            device.options.extend(
                option
                    .iter()
                    .map(|(key, value)| (key.to_string(), value.to_string())),
            );
        }
        if let Some(mode) = device.options.remove("mode") {
            ensure!(
                MODES.contains(&mode.as_str()),
                "{name}: the mode must be one of {}",
                MODES.join(", ")
            );
            device.mode = mode;
        }
        Ok(device)
    }
}

fn options(device: &DeviceAssignment) -> String {
    let pairs: Vec<_> = device
        .options
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    format!("({})", pairs.join(", "))
}

/// qubesd cannot change the options of an assignment.
pub(super) fn replace(
    job: &QubeJob,
    qube: &Qube,
    old: Option<&DeviceAssignment>,
    new: &DeviceAssignment,
) -> Result<()> {
    let Some(old) = old else {
        return job.editor.set_assigned(qube, new, true);
    };
    job.editor.set_assigned(qube, old, false)?;
    job.editor.set_assigned(qube, new, true).map_err(|error| {
        match job.editor.set_assigned(qube, old, true) {
            Ok(()) => error.context(format!("{old} keeps its old options")),
            Err(_) => error.context(format!("{old} is no longer assigned")),
        }
    })
}
