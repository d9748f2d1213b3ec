//! `qubesctl explain QUBE [SLS]`: which SLS the tops give to a qube, or why one is not among them.

mod named;

use std::cell::RefCell;

use anyhow::{Result, bail};

use super::flags::Flags;
use super::{check, doctor, document};
use crate::dispatch::dom0::local::Tree;
use crate::engine::{AbsentHost, Session, Unobserved};
use crate::output::{Line, Style};
use crate::render::Environment;
use crate::system::Mode;
use crate::tree::sls;
use crate::tree::tops::{Top, TopEntry, TopKind, TopMatch, TopRequest};

pub fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    let words = flags.arguments().split_first();
    let Some((qube, sls)) = words.and_then(|(qube, rest)| Some((qube, named_sls(rest)?))) else {
        return document::usage_error("the form is `qubesctl explain QUBE [SLS]`");
    };
    if matches!(flags.salt.out.as_deref(), Some("json" | "yaml")) {
        return document::usage_error("explain prints text; for data, use state.show_top");
    }
    if !doctor::preflight(&tree.config, "explain") {
        return Ok(1);
    }
    document::deliver(flags, &lines(tree, qube, sls)?).map(|()| 0)
}

/// `None` unless the words are `[SLS]`. An argument such as `saltenv=user` is no name.
pub fn named_sls(words: &[String]) -> Option<Option<&str>> {
    match words {
        [] => Some(None),
        [name] if !name.contains('=') => Some(Some(name)),
        _ => None,
    }
}

/// Starts no qube. What only a running qube could tell is said to be so.
pub fn lines(tree: &Tree, qube: &str, named: Option<&str>) -> Result<Vec<Line>> {
    let explain = |session: &Session, absent: Option<&AbsentHost>| {
        let explanation = Explanation::of(session, absent)?;
        let mut lines = match named {
            Some(name) => explanation.of_one(name)?,
            None => explanation.of_all()?,
        };
        lines.extend(explanation.unread);
        anyhow::Ok(lines)
    };
    let lines = if qube == tree.config.id {
        tree.with_local_session(Mode::Dry, &Unobserved, |session| explain(session, None))?
    } else {
        let is_missing = tree.config.is_qubes() && matches!(tree.admin.qube(qube), Ok(None));
        let foreseeing = is_missing.then(|| check::foreseeing(tree)).transpose()?;
        let tree = foreseeing.as_ref().unwrap_or(tree);
        if is_missing && !tree.is_only_foreseen(qube) {
            bail!("there is no qube '{qube}', and no qvm state of dom0's highstate creates it");
        }
        let preface =
            is_missing.then(|| format!("{qube} does not exist yet; dom0's highstate creates it."));
        let absent = AbsentHost::default();
        tree.with_qube_session(qube, &absent, Mode::Dry, &Unobserved, |session| {
            // A qube's templates must not reach `top.enable` and the like, which change dom0.
            let pillar = session.pillar_for_qube()?;
            let lines = explain(&session.as_in_disposable(&pillar), Some(&absent))?;
            anyhow::Ok(preface.into_iter().chain(lines).collect())
        })?
    };
    Ok(Vec::from_iter(
        lines.into_iter().map(|text| Line::new(Style::Plain, text)),
    ))
}

struct Explanation<'a> {
    session: &'a Session<'a>,
    top: Top,
    /// In order, with globs expanded.
    applied: Vec<Applied>,
    /// A line for each top file that only the running qube can render.
    unread: Vec<String>,
    is_running_here: bool,
}

struct Applied {
    found: TopMatch,
    /// False where it depends on the qube's grains.
    is_certain: bool,
}

impl<'a> Explanation<'a> {
    fn of(session: &'a Session<'a>, absent: Option<&AbsentHost>) -> Result<Self> {
        let unread = RefCell::new(Vec::new());
        let excuse = |origin: &str, error: anyhow::Error| {
            if absent.and_then(AbsentHost::take_question).is_none() {
                return Err(error);
            }
            let cause = error.root_cause().to_string();
            let cause = cause.lines().next().unwrap_or_default();
            let line = format!("Not judged: {origin} may add more ({cause}).");
            unread.borrow_mut().push(line);
            Ok(())
        };
        let (files, config, request) = (session.files(), session.config(), TopRequest::default());
        let mut explanation = Self {
            session,
            top: Top::read_excusing(TopKind::States, session, files, config, &request, &excuse)?,
            applied: Vec::new(),
            unread: unread.into_inner(),
            is_running_here: absent.is_none(),
        };
        explanation.applied = explanation.find_applied()?;
        Ok(explanation)
    }

    /// `None` when only the running qube can tell.
    fn judge(&self, entry: &TopEntry) -> Result<Option<bool>> {
        match self.is_running_here {
            true => entry.rule.matches(self.session).map(Some),
            false => entry.rule.matches_without_grains(self.session),
        }
    }

    fn find_applied(&self) -> Result<Vec<Applied>> {
        let certain = self.expanded_matches(false)?;
        let with_certainty = |possible: TopMatch| {
            let certain = certain.iter().find(|found| is_same_sls(found, &possible));
            Applied {
                is_certain: certain.is_some(),
                found: certain.cloned().unwrap_or(possible),
            }
        };
        let possible = self.expanded_matches(true)?;
        Ok(possible.into_iter().map(with_certainty).collect())
    }

    fn expanded_matches(&self, if_unknown: bool) -> Result<Vec<TopMatch>> {
        let applies = |entry: &TopEntry| Ok(self.judge(entry)?.unwrap_or(if_unknown));
        let mut expanded: Vec<TopMatch> = Vec::new();
        for found in self.top.matches_by(&applies)? {
            for sls in sls::expand_or_keep(self.session.files(), &found.saltenv, &found.sls)? {
                let found = TopMatch {
                    sls,
                    ..found.clone()
                };
                if !expanded.iter().any(|known| is_same_sls(known, &found)) {
                    expanded.push(found);
                }
            }
        }
        Ok(expanded)
    }

    fn of_all(&self) -> Result<Vec<String>> {
        let qube = self.session.id();
        if self.applied.is_empty() {
            let verb = match self.unread.is_empty() {
                true => "matches",
                false => "is known to match",
            };
            return Ok(vec![format!("No top entry {verb} {qube}.")]);
        }
        let mut lines = vec![format!("The tops give {qube} these SLS, in this order:")];
        let names = self.applied.iter().map(|applied| applied.found.sls.len());
        let width = names.max().unwrap_or(0);
        for (number, applied) in (1..).zip(&self.applied) {
            let (name, cause) = (&applied.found.sls, self.cause_of(applied)?);
            lines.push(format!("{number:>3}. {name:width$}  {cause}"));
        }
        Ok(lines)
    }

    fn cause_of(&self, Applied { found, is_certain }: &Applied) -> Result<String> {
        let TopMatch {
            saltenv,
            target,
            matcher,
            ..
        } = found;
        let mut cause = format!("{}  '{target}' ({matcher}) in {saltenv}", found.place());
        if !is_certain {
            cause += "; only if the running qube's grains match";
        }
        if sls::find(self.session.files(), saltenv, &found.sls)?.is_none() {
            cause += &format!("; but {saltenv} has no such SLS");
        }
        Ok(cause)
    }
}

fn is_same_sls(one: &TopMatch, other: &TopMatch) -> bool {
    (&one.saltenv, &one.sls) == (&other.saltenv, &other.sls)
}
