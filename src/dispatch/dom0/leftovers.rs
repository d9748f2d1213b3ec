//! What a killed run has left. Its disposables are removed. A qube that it started may have been
//! used since, so the user is told what to run, and the qube is left as it is.

use anyhow::Result;

use super::claims::{self, Claim, ClaimRecord};
use super::probe::{self, AgentStatus};
use super::{disposable, power, root_volume};
use crate::qubes::{Admin, DOM0, Power, Qube};

pub enum Leftover {
    None,
    /// What was done about it, or what the user can do.
    Found(String),
    /// An agent of the dead run is still in a state, so its record stays.
    StillBusy,
}

/// A live run holds the claims on its qubes, so they are never touched. `tell` gets a qube's
/// name and what there is to say about it.
pub fn sweep(admin: &Admin, qubes: &[Qube], is_dry_run: bool, tell: impl Fn(&str, &str)) {
    let mut names = claims::claimed_qubes();
    let ours = qubes.iter().filter(|qube| is_named_as_ours(qube));
    names.extend(ours.map(|qube| qube.name.clone()));
    names.extend(disposable::with_logs());
    names.retain(|name| name != DOM0);
    names.sort();
    names.dedup();
    for name in names {
        let settled = Claim::try_take(&name).and_then(|claim| match claim {
            Some(claim) => settle(admin, &claim, is_dry_run),
            None => Ok(Leftover::None),
        });
        match settled {
            Ok(Leftover::None) => {}
            Ok(Leftover::Found(text)) => tell(&name, &text),
            Ok(Leftover::StillBusy) => {
                tell(&name, "it is still finishing a state of an earlier run")
            }
            Err(error) => tell(
                &name,
                &format!("cannot clean up after an earlier run: {error:#}"),
            ),
        }
    }
}

fn is_named_as_ours(qube: &Qube) -> bool {
    qube.class == "DispVM" && disposable::is_our_name(&qube.name)
}

/// Also called for a target whose claim was waited for, since its holder may have been killed.
pub fn settle(admin: &Admin, claim: &Claim, is_dry_run: bool) -> Result<Leftover> {
    let (name, record) = (claim.qube(), claim.record());
    if record.is_none() && !disposable::is_our_name(name) {
        return Ok(Leftover::None);
    }
    if matches!(record, Some(ClaimRecord::Started { xid: None, .. })) {
        power::await_start(admin, name);
    }
    let leftover = match (admin.qube(name)?, record) {
        (Some(qube), Some(ClaimRecord::Started { xid, revisions })) => {
            advise(admin, &qube, xid, revisions.is_some())?
        }
        (Some(_), Some(ClaimRecord::Reverting { revisions }))
            if root_volume::revisions(admin, name)? == revisions =>
        {
            advise_revert(name)
        }
        (Some(qube), Some(ClaimRecord::Preloaded { uuid })) if uuid == qube.uuid => {
            remove(admin, name, is_dry_run)?
        }
        (Some(qube), _) if is_named_as_ours(&qube) => remove(admin, name, is_dry_run)?,
        (None, _) if disposable::is_our_name(name) && !is_dry_run => {
            disposable::remove_logs(name);
            Leftover::None
        }
        _ => Leftover::None,
    };
    if !is_dry_run && !matches!(leftover, Leftover::StillBusy) {
        claim.clear_record();
    }
    Ok(leftover)
}

fn remove(admin: &Admin, name: &str, is_dry_run: bool) -> Result<Leftover> {
    let text = if is_dry_run {
        "an earlier run left it behind; the next real run removes it"
    } else {
        disposable::remove(admin, name)?;
        "removed; an earlier run left it behind"
    };
    Ok(Leftover::Found(text.to_owned()))
}

/// `was_changing_root`: the run died before it knew that its work in the root was to stay.
fn advise(
    admin: &Admin,
    qube: &Qube,
    xid: Option<String>,
    was_changing_root: bool,
) -> Result<Leftover> {
    let (name, revert) = (&qube.name, root_volume::revert_command(&qube.name));
    let is_same_boot =
        qube.state != Power::Halted && (xid.is_none() || power::current_boot(admin, name)? == xid);
    if !is_same_boot {
        return Ok(if was_changing_root {
            advise_revert(name)
        } else {
            Leftover::None
        });
    }
    if qube.state == Power::Running && probe::ask(name) == Some(AgentStatus::Busy) {
        return Ok(Leftover::StillBusy);
    }
    let mut text = format!(
        "a run that was killed started it, and it may be in use by now; \
         to shut it down, run `qvm-shutdown --wait {name}`"
    );
    if was_changing_root {
        text += &format!(", and then {revert} to undo all that was done in its root");
    }
    Ok(Leftover::Found(text))
}

fn advise_revert(qube: &str) -> Leftover {
    Leftover::Found(format!(
        "a run was killed while it changed this qube's root, which is left as it is, since it may \
         have been used since; if it was not, {} undoes that run",
        root_volume::revert_command(qube)
    ))
}
