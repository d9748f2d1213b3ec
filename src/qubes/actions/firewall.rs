//! A qube's firewall rules.

use anyhow::{Context, Result, ensure};

use super::job::only_lists;
use super::{Action, BareWords, QubeJob};
use crate::arguments;
use crate::data::arguments::{FromValue, Given};
use crate::qubes::firewall::{DROP_ALL, has_expired, normal_rule};

arguments! {
    pub struct Firewall {
        set: Given,
        list: Given,
    }
}

impl Firewall {
    /// `None` asks for a list.
    fn rules(&self) -> Result<Option<Vec<String>>> {
        only_lists(&self.list, self.set.0.is_some())?;
        let Some(given) = &self.set.0 else {
            return Ok(None);
        };
        ensure!(
            given.is_true(),
            "'set' holds no rule; to block everything, write {DROP_ALL}"
        );
        let normal =
            |rule: String| normal_rule(&rule).with_context(|| format!("in the rule {rule:?}"));
        let rules = Vec::<String>::from_value("set", given)?.into_iter();
        rules.map(normal).collect::<Result<_>>().map(Some)
    }
}

impl Action for Firewall {
    const NAME: &str = "qvm.firewall";
    const SUMMARY: &str = "Replace a qube's firewall rules, or list them";
    const BARE_WORDS: BareWords = BareWords::VerbFirst;
    type Flags = ();

    fn check(&self) -> Result<()> {
        self.rules().map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        job.qube()?;
        let old = job.editor.firewall(job.name)?;
        let Some(mut new) = self.rules()? else {
            job.say(old.join("\n"));
            return Ok(());
        };
        for rule in new.extract_if(.., |rule| has_expired(rule)) {
            job.warn(format!("the rule '{rule}' has expired, and is left out"));
        }
        if new.is_empty() {
            new.push(DROP_ALL.to_owned());
        }
        let (old_text, new_text) = (old.join("\n"), new.join("\n"));
        if new == old {
            job.skip(format!("All requested rules already set:\n{old_text}"));
            return Ok(());
        }
        job.editor.set_firewall(job.name, new)?;
        job.record("old", old_text);
        job.record("new", new_text);
        Ok(())
    }
}
