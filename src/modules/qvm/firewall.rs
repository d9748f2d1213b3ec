//! A qube's firewall rules.

use anyhow::{Context, Result, ensure};

use super::{Action, Job};
use crate::qubes::firewall::{has_expired, normal_rule};

pub const FIREWALL: Action = Action {
    arguments: "set list",
    ..Action::new(
        "qvm.firewall",
        "Replace a qube's firewall rules, or list them",
        firewall,
    )
};

fn firewall(job: &mut Job) -> Result<()> {
    job.qube()?;
    let old = job.editor.firewall(job.name)?;
    if job.only_lists(&["set"]) {
        job.say(old.join("\n"));
        return Ok(());
    }
    let given = job.params.texts("set")?;
    ensure!(
        !given.is_empty(),
        "'set' holds no rule; to block everything, write action=drop"
    );
    let normal = |rule: &String| normal_rule(rule).with_context(|| format!("in the rule {rule:?}"));
    let mut new = given.iter().map(normal).collect::<Result<Vec<_>>>()?;
    new.retain(|rule| !has_expired(rule));

    if new == old {
        job.skip(format!(
            "All requested rules already set:\n{}",
            old.join("\n")
        ));
        return Ok(());
    }
    job.editor.set_firewall(job.name, &new)?;
    job.record("old", old.join("\n"));
    job.record("new", new.join("\n"));
    Ok(())
}
