//! What the `qvm` states and functions of one run share, and how each of them is carried out.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use super::actions::{Work, WorkReport};
use super::{Admin, Editor, Foresight, Plan};
use crate::system::Permit;

/// A run keeps one in its memory.
#[derive(Default)]
pub struct Ledger {
    plan: RefCell<Plan>,
    deferred: Rc<RefCell<Deferred>>,
    /// The next work is the first change of a dry run.
    is_first_change: Cell<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateMove {
    pub qube: String,
    pub from: String,
    pub to: String,
}

/// What the caller of a real run has kept for itself: some writes, and the say on removals.
#[derive(Default)]
pub(super) struct Deferred {
    pub is_wanted: bool,
    /// The qubes that this run made. They have nothing to lose on a bare template.
    pub new_qubes: BTreeSet<String>,
    pub moves: Vec<TemplateMove>,
    /// Templates that only the qubes of `moves` still use.
    pub removals: Vec<String>,
    /// If given, no other qube that has disks of its own may be removed.
    pub allowed_removals: Option<Vec<String>>,
}

impl Ledger {
    /// Does `work` to the qube `name`. Without a permit it goes to the plan.
    ///
    /// Work of several writes is first tried on a plan of its own, so that a refusal that can be
    /// foreseen comes before the first write.
    pub fn perform(
        &self,
        admin: &Admin,
        permit: Option<Permit>,
        name: &str,
        work: &Work,
    ) -> WorkReport {
        let sharing = |editor: Editor| editor.deferring(self.deferred.clone());
        let is_certain = self.is_first_change.take();
        let Some(permit) = permit else {
            let plan = self.plan.borrow().clone();
            let preview = sharing(match is_certain {
                true => Editor::rehearsing(admin.clone(), plan),
                false => Editor::previewing(admin.clone(), plan),
            });
            let report = work.perform(&preview, name);
            if report.has_failed() {
                return report.without_effect();
            }
            self.plan.replace(preview.into_plan());
            return report;
        };
        // What a `prereq` or a nested dry run planned is now out of date.
        self.plan.take();
        if work.needs_rehearsal() {
            let rehearsal = sharing(Editor::rehearsing(admin.clone(), Plan::default()));
            let report = work.perform(&rehearsal, name);
            if report.has_failed() {
                return report.without_effect();
            }
            if rehearsal.into_plan().qubes().next().is_none() {
                return report;
            }
        }
        work.perform(&sharing(Editor::writing(admin.clone(), permit)), name)
    }

    /// No earlier state would change anything, so what is in the way of the next work will be.
    pub fn note_first_change(&self) {
        self.is_first_change.set(true);
    }

    /// What the dry run so far would leave.
    pub fn foresight(&self, admin: &Admin) -> Foresight {
        Foresight::new(admin.clone(), self.plan.borrow().clone())
    }

    /// From now on, a qube that existed before the run is not moved to another template. The caller
    /// does that once the template is ready, and then removes the templates that this sets free.
    pub fn defer_moves(&self) {
        self.deferred.borrow_mut().is_wanted = true;
    }

    /// Those of a dry run are in [`Foresight::moved`], so that nothing can take them for orders.
    pub fn pending_moves(&self) -> Vec<TemplateMove> {
        self.deferred.borrow().moves.clone()
    }

    pub fn move_done(&self, qube: &str) {
        let moves = &mut self.deferred.borrow_mut().moves;
        moves.retain(|pending| pending.qube != qube);
    }

    /// From now on, a qube with disks of its own that existed before the run is removed only if it
    /// is among `names`.
    pub fn allow_removals(&self, names: Vec<String>) {
        self.deferred.borrow_mut().allowed_removals = Some(names);
    }

    pub fn pending_removals(&self) -> Vec<String> {
        self.deferred.borrow().removals.clone()
    }
}
