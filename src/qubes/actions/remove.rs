//! Removing a qube.

use anyhow::{Result, ensure};

use super::power::{self, Manner};
use super::{Action, QubeJob};
use crate::arguments;
use crate::data::Value;
use crate::qubes::{DOM0, Power, Qube};

arguments! {
    pub struct QubeAbsent {}
    unsupported ["just-db"] "since Qubes 4.0 a qube cannot be removed without its disks";
}

arguments! {
    pub struct AbsentFlags {}
    ignored ["force", "force-root"] "nothing is asked";
}

impl Action for QubeAbsent {
    const NAME: &str = "qvm.absent";
    const SUMMARY: &str = "Shut a qube down and remove it with its disks";
    const CHANGES_KEY: Option<&str> = Some("qvm.remove");
    type Flags = AbsentFlags;

    fn perform(&self, _: &AbsentFlags, job: &mut QubeJob) -> Result<()> {
        let name = job.name;
        let Some(qube) = job.editor.qube(name)? else {
            job.skip(format!("The VM with the name '{name}' is already missing."));
            return Ok(());
        };
        ensure!(name != DOM0, "dom0 cannot be removed");
        ensure!(
            job.editor.may_remove(&qube),
            "apply did not foresee the removal of {name}; give --yes to allow it"
        );
        if let Some(obstacle) = obstacle(job, &qube)? {
            let complaint = format!("'{name}' cannot be removed while it is {obstacle}");
            job.editor.obstruct(complaint)?;
        }
        let is_deferred = job.editor.defers_removal(name);
        if qube.state != Power::Halted && !is_deferred {
            power::stop(job, &qube, Manner::Force)?;
        }
        job.editor.remove(name)?;
        job.changed(name, qube.class, Value::Null);
        if is_deferred {
            job.say(format!(
                "'{name}' is to be removed once its qubes have moved."
            ));
        } else {
            job.say_done("removed");
        }
        Ok(())
    }
}

/// What would make qubesd refuse, found while the qube still runs.
fn obstacle(job: &QubeJob, qube: &Qube) -> Result<Option<String>> {
    let properties = job.editor.properties(job.name)?;
    if properties
        .get("installed_by_rpm")
        .is_some_and(|it| it.value == "True")
    {
        return Ok(Some("installed by a package".to_owned()));
    }
    let mut uses = job.editor.uses_of(job.name)?;
    // This takes many calls, and the refusal of a halted qube's removal costs nothing.
    if qube.state != Power::Halted {
        uses.extend(job.editor.uses_of_devices(job.name)?);
    }
    let uses: Vec<_> = uses.iter().map(ToString::to_string).collect();
    Ok((!uses.is_empty()).then(|| format!("in use as {}", uses.join(", "))))
}
