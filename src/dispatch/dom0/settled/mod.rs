//! Whether a qube is as its last run left it, and would be given the same again. It boots nothing.

mod answers;
pub mod fingerprint;
mod record;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::local::Tree;
use super::offer::OfferedRoots;
use super::{Ending, Jobs, QubeReport, power_permit, preparation};
use crate::dispatch::Task;
use crate::dispatch::inquiries::TracedFiles;
use crate::dispatch::schedule::locked;
use crate::engine::{AbsentHost, Session, Unobserved};
use crate::qubes::{Admin, Power, Qube};
use crate::system::Mode;
use crate::tree::Files;
use answers::RootAnswers;
use fingerprint::Fingerprint;
use record::{MachineFingerprint, SettledRecord, SettledTask};

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Settled,
    /// What it would be given is no longer the same, such as "its pillar has changed".
    Changed(String),
    /// It would be given the same, but only a boot can tell whether that is still in place.
    Unknown(String),
    /// It has no successful run of this task on record.
    NeverRun,
}

/// Reads each file of the roots once, however many qubes it is asked about.
pub struct Settledness<'a> {
    tree: &'a Tree,
    /// Whose listing of the roots the controllers get, if any run.
    jobs: Option<&'a Jobs<'a>>,
    /// By the `saltenv` that a task asks for.
    answers: Mutex<HashMap<Option<String>, Arc<RootAnswers>>>,
    began: SystemTime,
}

/// A qube's disks just before its run.
pub(super) struct DisksBefore {
    own: Option<String>,
    template: Option<String>,
}

impl<'a> Settledness<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            jobs: None,
            answers: Mutex::default(),
            began: SystemTime::now(),
        }
    }

    pub(super) fn of_jobs(jobs: &'a Jobs<'a>) -> Self {
        Self {
            jobs: Some(jobs),
            ..Self::new(jobs.tree())
        }
    }

    pub fn standing(&self, task: &Task, qube: &Qube) -> Standing {
        let standing = self.compare(task, qube);
        standing.unwrap_or_else(|error| Standing::Unknown(format!("{error:#}")))
    }

    fn compare(&self, task: &Task, qube: &Qube) -> Result<Standing> {
        let changed = |what: &str| Ok(Standing::Changed(format!("{what} has changed")));
        let unknown = |why: &str| Ok(Standing::Unknown(why.to_owned()));
        let record = SettledRecord::read(&qube.name);
        let Some(last) = record.tasks.get(&fingerprint::of_task(task)?) else {
            return Ok(Standing::NeverRun);
        };
        if last.program != fingerprint::of_program(self.tree, &qube.name)? {
            return changed("qubesctl or its configuration");
        }
        let answers = self.answers(task)?;
        for (question, answer) in &last.answers {
            if answers.to(*question)? != *answer {
                return match answers.subject(*question) {
                    Some(subject) => changed(&subject),
                    None => Ok(Standing::Changed("a file that it read is gone".to_owned())),
                };
            }
        }
        // For this qube alone, since its template may be configured before the next one's turn.
        let admin = &self.tree.admin.remembering();
        let (tops, pillar) = self.as_qube(admin, task, &qube.name, |session, absent| {
            let tops = last
                .tops
                .as_ref()
                .map(|_| tops_of(session, session.files(), task, absent));
            anyhow::Ok((tops.transpose()?.flatten(), session.pillar_for_qube()?))
        })?;
        if tops != last.tops {
            return changed("what the tops give it");
        }
        if Fingerprint::of(&pillar)? != last.pillar {
            return changed("its pillar");
        }
        if admin.power(&qube.name)? != Power::Halted {
            return unknown("it is running");
        }
        let template = fingerprint::of_template_disk(admin, qube)?;
        match (machine(admin, qube, template)?, &record.machine) {
            (None, _) => unknown("a volume of it keeps no revision to tell by"),
            (_, None) => unknown("it was running after its last run"),
            (Some(now), Some(then)) if now.own_disks != then.own_disks => {
                unknown("it has run since")
            }
            (Some(now), Some(then)) if now.settings != then.settings => {
                changed("one of its settings")
            }
            (Some(now), Some(then)) if now != *then => unknown("its template has run since"),
            _ if !last.is_repeatable => {
                unknown("its states may do more when they are applied again")
            }
            _ => Ok(Standing::Settled),
        }
    }

    pub(super) fn disks_before(&self, qube: &Qube) -> DisksBefore {
        let admin = &self.tree.admin;
        let has_record = SettledRecord::read(&qube.name).machine.is_some();
        DisksBefore {
            own: has_record
                .then(|| fingerprint::of_own_disks(admin, qube).ok())
                .flatten()
                .flatten(),
            template: fingerprint::of_template_disk(admin, qube).ok().flatten(),
        }
    }

    /// After a real run. What cannot be recorded only costs a boot next time.
    pub(super) fn remember(
        &self,
        task: &Task,
        qube: &Qube,
        before: DisksBefore,
        report: &QubeReport,
    ) {
        if matches!(report.ending, Ending::Skipped(_) | Ending::Cancelled) || report.is_dry_run {
            return;
        }
        let record = self.record(task, qube, before, report);
        if let Err(error) = record.and_then(|it| it.write(power_permit(), &qube.name)) {
            tracing::debug!("--changed will not leave out {}: {error:#}", qube.name);
            SettledRecord::remove(power_permit(), &qube.name);
        }
    }

    fn record(
        &self,
        task: &Task,
        qube: &Qube,
        before: DisksBefore,
        report: &QubeReport,
    ) -> Result<SettledRecord> {
        ensure!(matches!(report.ending, Ending::Succeeded), "it failed");
        let inquiries = report
            .inquiries
            .as_ref()
            .context("it asked for too many files")?;
        let answers = self.answers(task)?;
        // dom0 matches the tops itself where it can, so that another qube's entry is no change.
        let for_tops = TracedFiles::new(&self.tree.states);
        let tops = match task.is_highstate() {
            true => self.as_qube(&self.tree.admin, task, &qube.name, |it, absent| {
                tops_of(it, &for_tops, task, absent)
            })?,
            false => None,
        };
        let for_tops = for_tops.asked();
        let mut settled = SettledTask {
            program: fingerprint::of_program(self.tree, &qube.name)?,
            pillar: report
                .pillar_fingerprint
                .clone()
                .context("it had no pillar")?,
            answers: Default::default(),
            is_repeatable: inquiries.is_repeatable,
            tops,
        };
        for &question in &inquiries.numbers {
            if settled.tops.is_none() || !for_tops.contains(&question) {
                settled.answers.insert(question, answers.to(question)?);
            }
        }
        let mut read = inquiries.numbers.iter().chain(&for_tops);
        let was_edited = read.any(|question| answers.was_touched_since(*question, self.began));
        ensure!(!was_edited, "a file was edited during the run");

        let mut record = SettledRecord::read(&qube.name);
        let is_halted = self.tree.admin.power(&qube.name)? == Power::Halted;
        let machine = if is_halted {
            machine(&self.tree.admin, qube, before.template)?
        } else {
            None
        };
        let is_as_it_was =
            record
                .machine
                .as_ref()
                .zip(machine.as_ref())
                .is_some_and(|(then, now)| {
                    before.own.as_ref() == Some(&then.own_disks)
                        && (&then.settings, &then.template_disk)
                            == (&now.settings, &now.template_disk)
                });
        record
            .tasks
            .retain(|_, _| is_as_it_was && report.changed == 0);
        record.tasks.insert(fingerprint::of_task(task)?, settled);
        record.machine = machine;
        Ok(record)
    }

    fn as_qube<T>(
        &self,
        admin: &Admin,
        task: &Task,
        qube: &str,
        work: impl FnOnce(&Session, &AbsentHost) -> T,
    ) -> T {
        let absent = AbsentHost::default();
        // With a real run's mode, since pillar can ask for it.
        self.tree.with_qube_session_asking(
            admin,
            qube,
            &absent,
            Mode::Real,
            &Unobserved,
            |session| {
                let request = task.pillar_request(session.config());
                work(&session.without_writes().with_pillar(request), &absent)
            },
        )
    }

    fn answers(&self, task: &Task) -> Result<Arc<RootAnswers>> {
        let saltenv = task.keyword_text("saltenv");
        let mut known = locked(&self.answers);
        if let Some(answers) = known.get(&saltenv) {
            return Ok(answers.clone());
        }
        let answers = Arc::new(RootAnswers::of(match self.jobs {
            Some(jobs) => jobs.offer(task)?,
            None => Arc::new(OfferedRoots::of(&self.tree.config, saltenv.clone())?),
        }));
        known.insert(saltenv, answers.clone());
        Ok(answers)
    }
}

fn machine(
    admin: &Admin,
    qube: &Qube,
    template_disk: Option<String>,
) -> Result<Option<MachineFingerprint>> {
    let own_disks = fingerprint::of_own_disks(admin, qube)?;
    let Some((own_disks, template_disk)) = own_disks.zip(template_disk) else {
        return Ok(None);
    };
    Ok(Some(MachineFingerprint {
        settings: fingerprint::of_settings(admin, &qube.name)?,
        own_disks,
        template_disk,
    }))
}

/// `None` when only the running qube can tell.
fn tops_of(
    session: &Session,
    files: &dyn Files,
    task: &Task,
    absent: &AbsentHost,
) -> Result<Option<String>> {
    let matches = preparation::top_matches(session, files, task, absent)?;
    let given = matches.map(|all| Vec::from_iter(all.into_iter().map(|it| (it.saltenv, it.sls))));
    given.map(|given| Fingerprint::of(&given)).transpose()
}
