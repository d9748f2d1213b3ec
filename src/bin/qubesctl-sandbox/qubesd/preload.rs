//! `admin.vm.CreateDisposable`, and R4.3's disposables that are booted ahead of need.

use std::sync::Arc;
use std::thread;

use super::Qubesd;
use super::call::{Call, Refusal, Reply, refuse, require};
use super::model::{DOM0, Model, Qube};
use crate::release::Release;

/// The features of a disposable template: how many to keep ready, and their names.
pub const MAXIMUM: &str = "preload-dispvm-max";
pub const LIST: &str = "preload-dispvm";
const IN_PROGRESS: &str = "preload-dispvm-in-progress";
const COMPLETED: &str = "preload-dispvm-completed";
/// qubesd's limit.
const MOST_PRELOADED: usize = 50;

fn preloaded(template: &Qube) -> Vec<String> {
    template
        .features
        .get(LIST)
        .map(|names| names.split_whitespace().map(str::to_owned).collect())
        .unwrap_or_default()
}

impl Model {
    pub fn is_preloaded(&self, qube: &Qube) -> bool {
        self.template_of(qube)
            .is_some_and(|template| preloaded(template).contains(&qube.name))
    }

    /// Takes a disposable off its template's list.
    pub fn forget_preloaded(&mut self, name: &str) {
        let template = self
            .qubes
            .get(name)
            .filter(|qube| self.is_preloaded(qube))
            .map(|qube| self.value(qube, "template"));
        if let Some(template) = template.and_then(|template| self.qubes.get_mut(&template)) {
            let mut names = preloaded(template);
            names.retain(|other| other != name);
            template.features.insert(LIST.into(), names.join(" "));
        }
    }

    /// Preloaded disposables are the host's own, so they do not outlive a run.
    pub fn remove_preloaded(&mut self) {
        let names: Vec<String> = self
            .qubes
            .values()
            .filter(|qube| self.is_preloaded(qube))
            .map(|qube| qube.name.clone())
            .collect();
        for name in names {
            self.forget_preloaded(&name);
            self.qubes.remove(&name);
        }
    }

    /// Makes the list as long as the maximum asks; returns the qubes to boot and those to kill.
    fn resize_preloaded(&mut self, template: &str) -> Result<(Vec<String>, Vec<String>), Refusal> {
        let qube = self.qube(template)?;
        let wanted = qube
            .features
            .get(MAXIMUM)
            .and_then(|number| number.parse().ok())
            .unwrap_or(0)
            .min(MOST_PRELOADED);
        let mut names = preloaded(qube);
        let surplus = names.split_off(wanted.min(names.len()));
        let mut added = Vec::new();
        for _ in names.len()..wanted {
            let name = self.add_unnamed_disposable(template)?;
            self.qube_mut(&name)?
                .features
                .extend(["internal", IN_PROGRESS].map(|feature| (feature.into(), "1".into())));
            added.push(name);
        }
        if !added.is_empty() || !surplus.is_empty() {
            self.qube_mut(template)?
                .features
                .insert(LIST.into(), [names, added.clone()].concat().join(" "));
        }
        Ok((added, surplus))
    }

    /// Takes a preloaded disposable that is ready, if there is one.
    fn claim_preloaded(&mut self, template: &str) -> Result<Option<String>, Refusal> {
        let is_internal = self.qube(template)?.has_feature("internal");
        let is_ready = |name: &String| {
            self.qubes
                .get(name)
                .is_some_and(|qube| qube.has_feature(COMPLETED) && !self.is_outdated(qube))
        };
        let Some(name) = preloaded(self.qube(template)?).into_iter().find(is_ready) else {
            return Ok(None);
        };
        self.forget_preloaded(&name);
        self.qube_mut(&name)?
            .features
            .retain(|feature, _| feature != IN_PROGRESS && (is_internal || feature != "internal"));
        Ok(Some(name))
    }
}

impl Qubesd {
    pub(super) fn create_disposable(self: &Arc<Self>, call: &Call) -> Reply {
        let mut model = self.model();
        require(
            call.argument.is_empty() && (call.payload.is_empty() || model.release == Release::R43),
        )?;
        if !["", "uuid"].contains(&call.payload.as_str()) {
            return refuse(
                "QubesValueError",
                "Invalid payload for admin.vm.CreateDisposable: expected the empty string or 'uuid'",
            );
        }
        let template = if call.qube == DOM0 {
            model.value(model.qube(DOM0)?, "default_dispvm")
        } else {
            call.qube.clone()
        };
        let claimed = model.claim_preloaded(&template)?;
        let name = claimed
            .clone()
            .map_or_else(|| model.add_unnamed_disposable(&template), Ok)?;
        let uuid = model.value(model.qube(&name)?, "uuid");
        if claimed.is_some() {
            model.qube_mut(&name)?.set_paused(false)?;
            drop(model);
            self.adjust_preloaded(&template);
        }
        Ok(if call.payload.is_empty() {
            name
        } else {
            format!("uuid:{uuid}")
        })
    }

    /// A template's preloaded disposables go with it.
    pub(super) fn remove(self: &Arc<Self>, call: &Call) -> Reply {
        let mut model = self.model();
        let names = preloaded(model.qube(&call.qube)?);
        model.answer(call)?;
        drop(model);
        for name in names {
            // One that has not booted yet cannot, without its template.
            let _ = self.kill(&name);
            self.model().qubes.remove(&name);
        }
        super::call::done()
    }

    /// Boots and kills disposables in the background until `template` has as many as it asks for.
    pub fn adjust_preloaded(self: &Arc<Self>, template: &str) {
        let mut model = self.model();
        if model.release == Release::R42 {
            return;
        }
        // A qube that is no disposable template has none, whatever its features say.
        let (added, surplus) = model.resize_preloaded(template).unwrap_or_default();
        drop(model);
        for name in added {
            let qubesd = Arc::clone(self);
            thread::spawn(move || qubesd.preload(&name));
        }
        for name in surplus {
            // One that has not booted yet finds itself off the list and goes by itself.
            let _ = self.kill(&name);
        }
    }

    fn preload(self: &Arc<Self>, name: &str) -> Reply {
        self.start(name)?;
        let mut model = self.model();
        if !model.is_preloaded(model.qube(name)?) {
            drop(model);
            return self.kill(name);
        }
        // Both under one lock, so that nobody is handed a disposable that is about to pause.
        let qube = model.qube_mut(name)?;
        qube.features.insert(COMPLETED.into(), "1".into());
        qube.set_paused(true)
    }
}
