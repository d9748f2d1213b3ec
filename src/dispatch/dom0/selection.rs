//! Which qubes a command is for.

use anyhow::{Result, bail};

use crate::qubes::{Admin, DOM0, Foresight, Qube};
use crate::system::glob;

/// qubesd, or a preview of what it will hold.
pub trait QubeSettings: Sync {
    fn tags(&self, qube: &str) -> Result<Vec<String>>;

    /// The qube that a property such as `netvm` names, if any.
    fn linked_qube(&self, qube: &str, property: &str) -> Result<Option<String>>;

    /// The qube's own, or else its template's.
    fn inherited_feature(&self, qube: &str, name: &str) -> Result<Option<String>>;
}

impl QubeSettings for Admin {
    fn tags(&self, qube: &str) -> Result<Vec<String>> {
        Ok(Admin::tags(self, qube)?)
    }

    fn linked_qube(&self, qube: &str, property: &str) -> Result<Option<String>> {
        match self.property(qube, property) {
            // A disposable can go at any moment.
            Err(error) if error.is_no_such_qube() => Ok(None),
            found => Ok(Some(found?.value).filter(|name| !name.is_empty())),
        }
    }

    fn inherited_feature(&self, qube: &str, name: &str) -> Result<Option<String>> {
        Ok(self.feature_with_template(qube, name)?)
    }
}

impl QubeSettings for Foresight {
    fn tags(&self, qube: &str) -> Result<Vec<String>> {
        Foresight::tags(self, qube)
    }

    fn linked_qube(&self, qube: &str, property: &str) -> Result<Option<String>> {
        let properties = match self.properties(qube) {
            Err(_) if self.editor().qube(qube)?.is_none() => return Ok(None),
            properties => properties?,
        };
        let name = properties.get(property).map(|found| found.value.clone());
        Ok(name.filter(|name| !name.is_empty()))
    }

    fn inherited_feature(&self, qube: &str, name: &str) -> Result<Option<String>> {
        let mut layer = Some(qube.to_owned());
        // A disposable, its disposable template, and that one's template.
        for _ in 0..3 {
            let Some(qube) = layer else { break };
            if let Some(value) = self.feature(&qube, name)? {
                return Ok(Some(value));
            }
            layer = self.linked_qube(&qube, "template")?;
        }
        Ok(None)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Names and globs. Like `all`, they override `classes`.
    pub targets: Vec<String>,
    /// All but disposables.
    pub all: bool,
    pub classes: Vec<&'static str>,
    /// Only qubes with one of these tags.
    pub tags: Vec<String>,
    /// Only qubes that get their root from one of these templates.
    pub based_on: Vec<String>,
    /// Names and globs.
    pub exclude: Vec<String>,
}

pub struct Selected {
    pub qubes: Vec<Qube>,
    /// Names that no qube has, and globs that match none.
    pub unknown: Vec<String>,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        !self.all
            && self.targets.is_empty()
            && self.classes.is_empty()
            && self.tags.is_empty()
            && self.based_on.is_empty()
    }

    pub fn choose(&self, settings: &dyn QubeSettings, all: &[Qube]) -> Result<Selected> {
        if let Some(template) = self
            .based_on
            .iter()
            .find(|name| all.iter().all(|qube| qube.name != **name))
        {
            bail!("--based-on: there is no qube '{template}'");
        }
        if !self.tags.is_empty() && !self.is_any_tagged(settings, all)? {
            bail!("--tags: no qube has the tag '{}'", self.tags.join("' or '"));
        }
        let qubes = self.choose_known(settings, all)?;
        let mut unknown = Vec::new();
        for target in &self.targets {
            if !self.is_excluded(target)
                && !unknown.contains(target)
                && !all.iter().any(|qube| names(target, qube))
            {
                unknown.push(target.clone());
            }
        }
        Ok(Selected { qubes, unknown })
    }

    /// Without the complaints about a name or a tag that no qube has.
    pub fn choose_known(&self, settings: &dyn QubeSettings, all: &[Qube]) -> Result<Vec<Qube>> {
        let mut qubes = Vec::new();
        for qube in all
            .iter()
            .filter(|qube| qube.name != DOM0 && self.is_candidate(qube))
        {
            if !self.is_excluded(&qube.name)
                && self.has_tag(settings, qube)?
                && self.has_base(settings, qube, all)?
            {
                qubes.push(qube.clone());
            }
        }
        Ok(qubes)
    }

    /// Names under `exclude` that no qube has. If one is a typo, the qube that was meant is run.
    pub fn unknown_exclusions<'a>(&'a self, all: &'a [Qube]) -> impl Iterator<Item = &'a String> {
        self.exclude.iter().filter(|name| {
            !name.is_empty()
                && !glob::has_wildcard(name)
                && all.iter().all(|qube| qube.name != **name)
        })
    }

    fn is_candidate(&self, qube: &Qube) -> bool {
        if !self.targets.is_empty() {
            self.targets.iter().any(|target| names(target, qube))
        } else if self.all || self.classes.is_empty() {
            !self.is_empty() && qube.class != "DispVM"
        } else {
            self.classes.contains(&qube.class.as_str())
        }
    }

    pub fn is_excluded(&self, name: &str) -> bool {
        self.exclude
            .iter()
            .any(|pattern| glob::matches(pattern, name))
    }

    fn has_tag(&self, settings: &dyn QubeSettings, qube: &Qube) -> Result<bool> {
        Ok(self.tags.is_empty()
            || settings
                .tags(&qube.name)?
                .iter()
                .any(|tag| self.tags.contains(tag)))
    }

    fn is_any_tagged(&self, settings: &dyn QubeSettings, all: &[Qube]) -> Result<bool> {
        for qube in all {
            if self.has_tag(settings, qube)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A disposable is based on its disposable template, and on that one's template.
    fn has_base(&self, settings: &dyn QubeSettings, qube: &Qube, all: &[Qube]) -> Result<bool> {
        if self.based_on.is_empty() {
            return Ok(true);
        }
        Ok(bases_of(settings, qube, all)?
            .iter()
            .any(|base| self.based_on.contains(base)))
    }
}

/// As with `--all`, a disposable is never chosen by accident: only its full name does it.
fn names(target: &str, qube: &Qube) -> bool {
    target == qube.name || (qube.class != "DispVM" && glob::matches(target, &qube.name))
}

/// The qube's template, and that one's.
pub fn bases_of(settings: &dyn QubeSettings, qube: &Qube, all: &[Qube]) -> Result<Vec<String>> {
    let mut bases = Vec::new();
    let mut layer = Some(qube);
    while let Some(qube) = layer.filter(|qube| matches!(qube.class.as_str(), "AppVM" | "DispVM")) {
        let template = settings
            .linked_qube(&qube.name, "template")?
            .unwrap_or_default();
        layer = all
            .iter()
            .find(|candidate| candidate.name == template && !bases.contains(&template));
        bases.push(template);
    }
    Ok(bases)
}
