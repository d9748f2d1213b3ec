//! The machine as it will be once dom0's states have run.

use anyhow::Result;
use indexmap::IndexMap;

use super::{Admin, Editor, Plan, Property, Qube, Snapshot, TemplateMove};

/// qubesd's qubes, seen through the plan of a dry run.
#[derive(Clone)]
pub struct Foresight {
    admin: Admin,
    plan: Plan,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RemovedQube {
    pub name: String,
    pub class: String,
    /// Its removal loses data, which that of a disposable does not.
    pub has_own_disks: bool,
}

impl Foresight {
    pub(super) fn new(admin: Admin, plan: Plan) -> Self {
        Self { admin, plan }
    }

    /// For any other question about a qube.
    pub fn editor(&self) -> Editor {
        Editor::previewing(self.admin.clone(), self.plan.clone())
    }

    /// Every qube that there will be.
    pub fn list(&self) -> Result<Vec<Qube>> {
        self.editor().list()
    }

    /// A new qube's property that follows its default has an empty value.
    pub fn properties(&self, qube: &str) -> Result<IndexMap<String, Property>> {
        self.editor().properties(qube)
    }

    pub fn tags(&self, qube: &str) -> Result<Vec<String>> {
        self.editor().tags(qube)
    }

    pub fn feature(&self, qube: &str, name: &str) -> Result<Option<String>> {
        let features = self.editor().features(qube, |other| other == name)?;
        Ok(features.into_values().next())
    }

    pub fn created(&self) -> Vec<&Snapshot> {
        let new = self.plan.qubes().filter(|planned| planned.is_new);
        new.filter_map(|planned| planned.after.as_deref()).collect()
    }

    /// A qube that is removed and then made again is among these too.
    pub fn removed(&self) -> Vec<RemovedQube> {
        let qubes = self.plan.qubes();
        let gone = qubes.filter(|planned| planned.is_new || planned.after.is_none());
        gone.filter_map(|planned| planned.before.as_deref())
            .map(|old| RemovedQube {
                name: old.qube.name.clone(),
                class: old.qube.class.clone(),
                has_own_disks: old.qube.has_own_disks(),
            })
            .collect()
    }

    /// The existing qubes that get another template.
    pub fn moved(&self) -> Vec<TemplateMove> {
        let kept = self.plan.qubes().filter(|planned| !planned.is_new);
        kept.filter_map(|planned| {
            let (before, after) = (planned.before.as_ref()?, planned.after.as_ref()?);
            let from = before.property_value("template")?;
            let to = after.property_value("template")?;
            (from != to).then(|| TemplateMove {
                qube: before.qube.name.clone(),
                from: from.to_owned(),
                to: to.to_owned(),
            })
        })
        .collect()
    }
}
