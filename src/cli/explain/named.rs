//! Whether one SLS applies, and why or why not.

use anyhow::Result;

use super::{Applied, Explanation};
use crate::data::spelling::nearest_sls;
use crate::engine::Loader;
use crate::render::Environment;
use crate::system::glob;
use crate::tree::tops::drop_ins::DropIns;
use crate::tree::tops::{TopEntry, TopKind, TopMatch, TopSource};
use crate::tree::{matchers, sls};

impl Explanation<'_> {
    pub(super) fn of_one(&self, name: &str) -> Result<Vec<String>> {
        let is_it = |applied: &&Applied| applied.found.sls == name;
        let (direct, others): (Vec<_>, Vec<_>) = self.applied.iter().partition(is_it);
        let mut is_certain = direct.iter().any(|applied| applied.is_certain);
        let causes = direct.iter().map(|applied| self.cause_of(applied));
        let mut reasons = causes.collect::<Result<Vec<_>>>()?;
        let mut unjudged = Vec::new();
        for applied in if is_certain { Vec::new() } else { others } {
            let includer = applied.found.sls.as_str();
            if sls::find(self.session.files(), &applied.found.saltenv, includer)?.is_none() {
                continue;
            }
            match self.includes(&applied.found, name) {
                Some(true) => {
                    is_certain |= applied.is_certain;
                    let cause = self.cause_of(applied)?;
                    reasons.push(format!("included by {includer}: {cause}"));
                }
                Some(false) => {}
                None => unjudged.push(includer),
            }
        }

        let verdict = match reasons.is_empty() {
            false if is_certain => "applies to",
            false => "may apply to",
            true if unjudged.is_empty() && self.unread.is_empty() => "does not apply to",
            true => "is not known to apply to",
        };
        if reasons.is_empty() {
            reasons = self.why_not(name)?;
        }
        let mut lines = vec![format!("{name} {verdict} {}:", self.session.id())];
        lines.extend(reasons.iter().map(|reason| format!("  {reason}")));
        if !is_certain && !unjudged.is_empty() {
            let names = unjudged.join(", ");
            lines.push(format!(
                "Not judged: {names} cannot be compiled here, and may include it."
            ));
        }
        Ok(lines)
    }

    /// `None` when the includer has a fault or needs the running qube.
    fn includes(&self, includer: &TopMatch, name: &str) -> Option<bool> {
        let high = Loader::highstate(self.session, std::slice::from_ref(includer));
        let is_included = high.sls_names().contains(name);
        (is_included || high.faults.is_empty()).then_some(is_included)
    }

    fn why_not(&self, name: &str) -> Result<Vec<String>> {
        let mut reasons = Vec::new();
        let entries = self.top.entries().into_iter();
        for entry in entries.filter(|entry| names(entry, name)) {
            let (place, target, matcher) = (entry.place(), &entry.target, entry.matcher());
            let mut reason = format!("{place}  '{target}' ({matcher}) in {} ", entry.saltenv);
            if self.judge(entry)? == Some(false) {
                reason += &format!("does not match {}", self.session.id());
            } else {
                reason += "matches, but does not give it";
            }
            reasons.push(reason);
        }
        let ignored = self.top.ignored_entries();
        for (entry, why) in ignored.filter(|(entry, _)| names(entry, name)) {
            let (place, saltenv) = (entry.place(), &entry.saltenv);
            reasons.push(format!(
                "{place}  the '{saltenv}:' section is ignored: {why}"
            ));
        }
        reasons.extend(self.disabled_tops(name)?);
        if reasons.is_empty() {
            reasons.push("no top entry names it".to_owned());
        }
        reasons.extend(self.absence(name)?);
        Ok(reasons)
    }

    /// A top that is not enabled must run nothing, so one with Jinja is judged by its text.
    fn disabled_tops(&self, name: &str) -> Result<Vec<String>> {
        let config = self.session.config();
        let nodegroups = matchers::nodegroups(&config.opts);
        let place_in = |source: TopSource| match source.parse_plain(&nodegroups) {
            Some(file) => (file.entries.iter())
                .find(|entry| names(entry, name))
                .map(TopEntry::place),
            None => source.mentions(name).then(|| source.origin().to_owned()),
        };
        let mut reasons = Vec::new();
        for top in DropIns::of(TopKind::States, config)?.disabled()? {
            let source = TopSource::read(self.session.files(), &top.saltenv, &top.relative)?;
            reasons.extend(source.and_then(place_in).map(|place| {
                let top = top.name.trim_end_matches(".top");
                format!("{place}  is not enabled; run `qubesctl top.enable {top}`")
            }));
        }
        Ok(reasons)
    }

    /// Says so if there is no such file.
    fn absence(&self, name: &str) -> Result<Option<String>> {
        let files = self.session.files();
        let mut known = Vec::new();
        for saltenv in files.environments() {
            known.extend(sls::matching(files, &saltenv, "*")?);
        }
        if known.iter().any(|known| known == name) {
            return Ok(None);
        }
        let hint = nearest_sls(name, &known).map(|near| format!("; did you mean '{near}'?"));
        let hint = hint.unwrap_or_default();
        Ok(Some(format!(
            "there is no such SLS in any environment{hint}"
        )))
    }
}

fn names(entry: &TopEntry, name: &str) -> bool {
    let mut mentions = entry.mentions().into_iter();
    mentions.any(|(_, pattern)| glob::matches(pattern, name))
}
