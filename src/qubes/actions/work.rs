//! All that one state or function does to a qube, and its report.

use anyhow::Result;

use super::Action;
use super::create::{QubeCloned, QubePresent};
use super::job::{JobNotes, QubeJob};
use super::power::POWER_OF_OTHER;
use super::programs::RunCommand;
use super::step::ActionStep;
use super::volume::VolumeSizes;
use crate::data::Map;
use crate::data::arguments::Params;
use crate::map;
use crate::qubes::Editor;
use crate::system::disk;

pub struct Work {
    pub(super) steps: Vec<ActionStep>,
    /// It is a `qvm.vm`, whose report has a section for each step.
    pub(super) has_sections: bool,
    pub(super) set_by_prefs: Vec<String>,
}

pub struct WorkReport {
    steps: Vec<StepReport>,
    has_sections: bool,
    /// What became of the changes before a failure.
    sequel: Option<String>,
    /// Why a previewed state would fail, unless an earlier one clears the way.
    pub doubts: Vec<String>,
}

struct StepReport {
    action: &'static str,
    changes_key: Option<&'static str>,
    may_fail: bool,
    notes: JobNotes,
    error: Option<String>,
}

impl StepReport {
    fn has_failed(&self) -> bool {
        self.error.is_some() || self.notes.answered_no
    }
}

impl Work {
    pub fn of<A: Action>(params: &Params) -> Result<Self> {
        Ok(Self {
            steps: vec![ActionStep::read::<A>(params.clone())?],
            has_sections: false,
            set_by_prefs: Vec::new(),
        })
    }

    pub(in crate::qubes) fn needs_rehearsal(&self) -> bool {
        self.steps.len() > 1 || self.steps.iter().any(|step| step.needs_rehearsal)
    }

    pub(in crate::qubes) fn perform(&self, editor: &Editor, name: &str) -> WorkReport {
        let mut report = WorkReport {
            steps: Vec::new(),
            has_sections: self.has_sections,
            sequel: None,
            doubts: Vec::new(),
        };
        let mut made_by = None;
        for (number, step) in self.steps.iter().enumerate() {
            let notes = JobNotes {
                warnings: step.warnings.clone(),
                ..JobNotes::default()
            };
            let mut job = QubeJob {
                editor,
                name,
                left_to_prefs: &self.set_by_prefs,
                notes,
            };
            let (mut error, written_before) = (None, editor.settings_written());
            if report.has_failed() {
                job.skip("Skipping due to previous failure!");
            } else {
                error = (step.body)(&mut job).err();
            }
            let is_half_set = error.is_some() && sets_something(step.name);
            let is_maker_failing = error.is_some() && made_by.is_none();
            made_by = made_by.or(editor.has_made_qube().then_some(number));
            report.steps.push(StepReport {
                action: step.name,
                changes_key: step.changes_key,
                may_fail: step.may_fail,
                notes: job.notes,
                error: error.map(|error| format!("{error:#}")),
            });
            // A later run would take half a qube for a whole one.
            if let Some(first) = made_by.take_if(|_| is_maker_failing || report.has_failed()) {
                report.take_back(editor, name, first);
            } else if is_half_set {
                let (first, kept) = match step.may_fail {
                    true => (number, written_before),
                    false => (0, 0),
                };
                report.restore_settings(editor, name, first, kept);
            }
        }
        report.doubts = editor.take_doubts();
        report.remove_spent_images(editor);
        report
    }
}

/// Its writes can be undone. A volume that has grown cannot shrink again.
fn is_undoable(action: &str) -> bool {
    let undoable = [
        "prefs", "devices", "service", "features", "firewall", "tags",
    ];
    undoable.contains(&super::vm::keyword(action))
}

/// After the failure of any other action, such as `start`, the settings are whole and stay.
fn sets_something(action: &str) -> bool {
    is_undoable(action) || action == VolumeSizes::NAME
}

impl WorkReport {
    /// Undoes the settings of the steps from `first` on, before which `kept` had been written.
    fn restore_settings(&mut self, editor: &Editor, name: &str, first: usize, kept: usize) {
        if editor.settings_written() == kept {
            return;
        }
        if let Err(error) = editor.restore_settings(name, kept) {
            self.sequel = Some(format!("'{name}' keeps some of these changes: {error:#}"));
            return;
        }
        self.sequel = Some(format!("The settings of '{name}' were put back."));
        for step in &mut self.steps[first..] {
            if is_undoable(step.action) {
                step.notes.changes = Map::new();
            } else if [QubePresent::NAME, QubeCloned::NAME].contains(&step.action) {
                // Of a qube that was there, these only cut a link.
                let changes = &mut step.notes.changes;
                *changes = changes.iter().filter(|_| changes.contains(name)).collect();
            }
        }
    }

    /// Removes the qube that the step `first` made, and with it what was done to it.
    fn take_back(&mut self, editor: &Editor, name: &str, first: usize) {
        for step in &mut self.steps[first..] {
            step.notes.spent_image = None;
        }
        if let Err(error) = editor.discard(name) {
            let sequel = format!("'{name}' is incomplete; remove it by hand: {error:#}");
            self.sequel = Some(sequel);
            return;
        }
        self.sequel = Some(format!("'{name}' was removed again."));
        let steps = self.steps[first..].iter_mut();
        for step in steps.filter(|step| step.action != RunCommand::NAME) {
            let changes = step.notes.changes.iter();
            let lasting = changes.filter(|(key, _)| key.to_string().starts_with(POWER_OF_OTHER));
            step.notes.changes = lasting.collect();
        }
    }

    fn remove_spent_images(&mut self, editor: &Editor) {
        for notes in self.steps.iter_mut().map(|step| &mut step.notes) {
            if let Some((permit, image)) = editor.permit().zip(notes.spent_image.take())
                && let Err(error) = disk::remove_file(permit, &image)
            {
                let warning = format!("cannot remove {}: {error}", image.display());
                notes.warnings.push(warning);
            }
        }
    }

    /// The report of failed work that was only tried on a plan.
    pub(in crate::qubes) fn without_effect(mut self) -> Self {
        let had_changes = self.sequel.is_some() || !self.changes().is_empty();
        for step in &mut self.steps {
            if step.error.is_some() {
                step.notes.lines.clear();
            } else if had_changes && !step.has_failed() {
                step.notes.lines = vec!["[SKIP] Skipping, since another action fails.".to_owned()];
            }
            step.notes.changes = Map::new();
        }
        self.sequel = had_changes.then(|| "Nothing was changed.".to_owned());
        self
    }

    pub fn has_failed(&self) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|step| step.has_failed() && !step.may_fail)
    }

    /// It failed, and not by answering a question with "no".
    pub fn has_error(&self) -> bool {
        self.steps.iter().any(|step| step.error.is_some())
    }

    pub fn comment(&self) -> String {
        let section = |step: &StepReport| {
            let keyword = super::vm::keyword(step.action);
            let heading = self
                .has_sections
                .then(|| format!("====== ['{keyword}'] ======"));
            let lines = heading.iter().chain(&step.notes.lines).chain(&step.error);
            Vec::from_iter(lines.map(String::as_str)).join("\n")
        };
        let sections = self.steps.iter().map(section).chain(self.sequel.clone());
        Vec::from_iter(sections).join(if self.has_sections { "\n\n" } else { "\n" })
    }

    /// What a function prints.
    pub fn stdout(&self) -> String {
        let own = self.steps.iter().find_map(|step| step.notes.stdout.clone());
        own.unwrap_or_else(|| self.comment())
    }

    pub fn changes(&self) -> Map {
        let mut all = Map::new();
        for step in &self.steps {
            let changes = match step.changes_key {
                _ if step.notes.changes.is_empty() => continue,
                Some(key) => map! { key => step.notes.changes.clone() },
                None => step.notes.changes.clone(),
            };
            if self.has_sections {
                all.insert(step.action, changes);
            } else {
                all = changes;
            }
        }
        all
    }

    pub fn particulars(&self) -> Map {
        let steps = self.steps.iter();
        steps.flat_map(|step| &step.notes.particulars).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let steps = self.steps.iter();
        steps.flat_map(|step| step.notes.warnings.clone()).collect()
    }
}
