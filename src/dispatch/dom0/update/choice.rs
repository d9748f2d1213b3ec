//! Which qubes to update: first by class and name, then by what their features say.

use anyhow::{Context, Result};
use jiff::civil::DateTime;

use crate::qubes::{Admin, DOM0, Power, Qube};

const STALE_AFTER_SETTING: &str = "qubes-vm-update-update-if-stale";
const STALE_AFTER_DAYS: u32 = 7;

pub struct Choice {
    /// Every updateable qube.
    pub all: bool,
    pub templates: bool,
    pub standalones: bool,
    /// The running app qubes.
    pub apps: bool,
    pub targets: Vec<String>,
    pub skip: Vec<String>,
    pub need: UpdateNeed,
    pub is_after_r4_3: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UpdateNeed {
    Regardless,
    KnownUpdates,
    /// Known updates, or no check for more than this many days; `None` asks dom0's setting.
    Stale(Option<u32>),
}

#[derive(Default)]
pub struct Chosen {
    pub has_dom0: bool,
    /// Templates and standalones.
    pub independent: Vec<String>,
    pub derived: Vec<String>,
    /// Qubes that were asked for, each with the reason to leave it out.
    pub left_out: Vec<(String, &'static str)>,
}

#[derive(Debug, thiserror::Error)]
#[error("Unknown qube name{}: {}", if .0.len() == 1 { "" } else { "s" }, .0.join(", "))]
pub struct UnknownQubes(Vec<String>);

impl Chosen {
    pub fn is_empty(&self) -> bool {
        !self.has_dom0 && self.qubes().is_empty()
    }

    /// All but dom0.
    pub fn qubes(&self) -> Vec<String> {
        [&self.independent[..], &self.derived].concat()
    }
}

impl Choice {
    pub fn choose(&self, admin: &Admin) -> Result<Chosen> {
        let all = admin.list()?;
        let mut unknown = self.targets.clone();
        unknown.retain(|name| all.iter().all(|qube| qube.name != *name));
        if !unknown.is_empty() {
            return Err(UnknownQubes(unknown).into());
        }
        let need = match self.need {
            UpdateNeed::Stale(None) => UpdateNeed::Stale(stale_after_setting(admin)?),
            given => given,
        };
        let mut chosen = Chosen::default();
        for qube in all {
            if self.skip.contains(&qube.name) || !self.is_asked_for(admin, &qube)? {
                continue;
            }
            match (self.objection(admin, &qube.name, need)?, &*qube.class) {
                (Some(reason), _) => chosen.left_out.push((qube.name, reason)),
                (None, "AdminVM") => chosen.has_dom0 = true,
                (None, "TemplateVM" | "StandaloneVM") => chosen.independent.push(qube.name),
                (None, _) => chosen.derived.push(qube.name),
            }
        }
        Ok(chosen)
    }

    fn is_asked_for(&self, admin: &Admin, qube: &Qube) -> Result<bool> {
        if self.targets.contains(&qube.name) {
            return Ok(true);
        }
        let is_of_class = match &*qube.class {
            "AppVM" => return Ok(self.apps && qube.state != Power::Halted),
            "AdminVM" => self.all && self.is_after_r4_3,
            "TemplateVM" => self.all || self.templates,
            "StandaloneVM" => self.all || self.standalones,
            _ => false,
        };
        Ok(is_of_class && admin.property(&qube.name, "updateable")?.value == "True")
    }

    fn objection(
        &self,
        admin: &Admin,
        qube: &str,
        need: UpdateNeed,
    ) -> Result<Option<&'static str>> {
        let is_set = |feature| is_set(admin, qube, feature);
        let heeds_marks = self.is_after_r4_3 && need != UpdateNeed::Regardless;
        if qube == DOM0 && !self.is_after_r4_3 {
            return Ok(Some("it is updated with qubes-dom0-update"));
        }
        if (self.targets.is_empty() || heeds_marks) && is_set("skip-update")? {
            return Ok(Some("skip-update is set"));
        }
        if heeds_marks && is_set("prohibit-start")? {
            return Ok(Some("prohibit-start is set"));
        }
        Ok(match need {
            UpdateNeed::Regardless => None,
            _ if is_set("updates-available")? => None,
            UpdateNeed::Stale(days) if is_stale(admin, qube, days.unwrap_or(STALE_AFTER_DAYS))? => {
                None
            }
            _ => Some("no updates are known; --force-update looks for them"),
        })
    }
}

pub(super) fn is_set(admin: &Admin, qube: &str, feature: &str) -> Result<bool> {
    let value = admin.feature(qube, feature)?;
    Ok(value.is_some_and(|value| !value.is_empty()))
}

fn stale_after_setting(admin: &Admin) -> Result<Option<u32>> {
    let days = admin.feature(DOM0, STALE_AFTER_SETTING)?;
    let parsed = days.map(|days| days.trim().parse()).transpose();
    parsed.with_context(|| format!("dom0's feature {STALE_AFTER_SETTING} is not a number of days"))
}

/// A time that cannot be read counts as never, so that the qube is checked.
fn is_stale(admin: &Admin, qube: &str, days: u32) -> Result<bool> {
    let is_linux = admin.feature(qube, "os")?.is_some_and(|os| os == "Linux");
    if !is_linux || admin.feature(qube, "qrexec")?.is_none() {
        return Ok(false);
    }
    let checked = admin.feature_with_template(qube, "last-updates-check")?;
    let checked = checked.and_then(|time| time.parse::<DateTime>().ok());
    let now = jiff::ZonedDateTime::now().datetime();
    Ok(checked.is_none_or(|time| now.duration_since(time).as_hours() / 24 > i64::from(days)))
}
