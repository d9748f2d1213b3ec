//! `--apply-to-sys` and `--apply-to-all`: a running qube sees its template's update only after
//! a restart.

use anyhow::{Context, Result};

use super::choice::is_set;
use super::exit;
use crate::dispatch::dom0::order::restart::{self, vanishes_when_halted};
use crate::dispatch::dom0::{bases_of, power_permit};
use crate::qubes::{Admin, Power, Qube};

#[derive(Default)]
pub struct Restarts {
    /// Updated templates that are running. Their new root exists once they are down.
    pub templates: Vec<String>,
    /// Service qubes, which are started again.
    pub services: Vec<String>,
    pub others: Vec<String>,
}

impl Restarts {
    /// `updated` are the qubes whose packages changed. One that was updated in place is left alone.
    pub fn after(admin: &Admin, updated: &[String]) -> Result<Self> {
        let all = admin.list()?;
        let is_updated_template =
            |qube: &Qube| qube.class == "TemplateVM" && updated.contains(&qube.name);
        let templates = Vec::from_iter(all.iter().filter(|qube| is_updated_template(qube)));
        let mut restarts = Self::default();
        for qube in all.iter().filter(|qube| qube.state != Power::Halted) {
            let name = qube.name.clone();
            if is_updated_template(qube) {
                restarts.templates.push(name);
                continue;
            }
            let bases = bases_of(admin, qube, &all)?;
            let is_outdated = templates.iter().any(|base| bases.contains(&base.name));
            if !is_outdated || updated.contains(&name) || vanishes_when_halted(admin, qube)? {
                continue;
            }
            if is_set(admin, &name, "servicevm")? {
                restarts.services.push(name);
            } else {
                restarts.others.push(name);
            }
        }
        Ok(restarts)
    }
}

/// Calls `fail` with the qube, the exit code and the cause of everything that goes wrong.
pub fn apply_updates(
    admin: &Admin,
    updated: &[String],
    includes_others: bool,
    mut fail: impl FnMut(&str, u8, anyhow::Error),
) -> Result<()> {
    let mut committed = updated.to_vec();
    for (template, halted) in halt(admin, Restarts::after(admin, updated)?.templates) {
        if let Err(error) = halted {
            committed.retain(|name| *name != template);
            let error = error.context("it was not shut down, so its qubes are not restarted");
            fail(&template, exit::TEMPLATE_SHUTDOWN, error);
        }
    }
    let Restarts {
        services, others, ..
    } = Restarts::after(admin, &committed)?;
    let mut outdated = services.clone();
    outdated.extend(others.into_iter().filter(|_| includes_others));
    for (qube, halted) in halt(admin, outdated) {
        match halted {
            Err(error) => fail(
                &qube,
                exit::APP_SHUTDOWN,
                error.context("it was not shut down"),
            ),
            Ok(()) if services.contains(&qube) => {
                if let Err(error) = admin
                    .start(power_permit(), &qube)
                    .context("it did not start again")
                {
                    fail(&qube, exit::APP_START, error);
                }
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

/// All at once, and also those that provide a network. None is killed: it may hold unsaved work.
fn halt(admin: &Admin, qubes: Vec<String>) -> Vec<(String, Result<()>)> {
    let names = Vec::from_iter(qubes.iter().map(String::as_str));
    let results = restart::side_by_side(&names, |qube| {
        let _claim = restart::claim(qube)?;
        restart::halt(admin, qube)
    });
    let owned = |(qube, result): (&str, _)| (qube.to_owned(), result);
    results.into_iter().map(owned).collect()
}
