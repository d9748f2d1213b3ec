//! What a dry run would have done so far, so that each state sees the work of those before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Qube, Snapshot};

/// The qubes that a dry run has touched. It is cheap to copy.
#[derive(Clone, Default)]
pub struct Plan(BTreeMap<String, PlannedQube>);

#[derive(Clone)]
pub(super) struct PlannedQube {
    /// As qubesd has it. `None` for a new qube.
    pub before: Option<Arc<Snapshot>>,
    /// `None` once it is removed.
    pub after: Option<Arc<Snapshot>>,
    /// `after` is another qube than `before`, though it may have its name.
    pub is_new: bool,
}

impl Plan {
    pub(super) fn get(&self, name: &str) -> Option<&PlannedQube> {
        self.0.get(name)
    }

    pub(super) fn qubes(&self) -> impl Iterator<Item = &PlannedQube> {
        self.0.values()
    }

    pub(super) fn create(&mut self, new: Snapshot) {
        let name = new.qube.name.clone();
        let planned = PlannedQube {
            before: self.0.remove(&name).and_then(|removed| removed.before),
            after: Some(Arc::new(new)),
            is_new: true,
        };
        self.0.insert(name, planned);
    }

    /// `now` is the qube before this change. `after` is `None` for its removal.
    pub(super) fn change(&mut self, now: Snapshot, after: Option<Snapshot>) {
        let planned = self.0.entry(now.qube.name.clone());
        let planned = planned.or_insert_with(|| PlannedQube {
            before: Some(Arc::new(now)),
            after: None,
            is_new: false,
        });
        planned.after = after.map(Arc::new);
    }

    /// qubesd's list as it would be, with the new qubes last.
    pub(super) fn amend(&self, mut qubes: Vec<Qube>) -> Vec<Qube> {
        qubes.retain_mut(|qube| match self.get(&qube.name) {
            Some(PlannedQube { after: None, .. } | PlannedQube { is_new: true, .. }) => false,
            Some(PlannedQube {
                after: Some(after), ..
            }) => {
                qube.clone_from(&after.qube);
                true
            }
            None => true,
        });
        let new = self.qubes().filter(|planned| planned.is_new);
        qubes.extend(new.filter_map(|planned| Some(planned.after.as_ref()?.qube.clone())));
        qubes
    }
}
