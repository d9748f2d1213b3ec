//! From what a `state.*` function names to high data.

use anyhow::{Result, bail};

use super::Rejection;
use crate::engine::{Fault, High, Loader, RunArguments, Session};
use crate::tree::tops::{self, TopMatch, TopRequest};

#[derive(Clone, Copy)]
pub enum SlsChoice<'a> {
    Highstate,
    /// Another top file.
    Top(&'a str),
    Named(&'a [String]),
    Text(&'a str),
}

impl<'a> SlsChoice<'a> {
    pub fn named_or_highstate(names: &'a [String]) -> Self {
        match names {
            [] => Self::Highstate,
            names => Self::Named(names),
        }
    }

    /// `None` when the tops have no say.
    pub fn top_matches(
        self,
        session: &Session,
        run: &RunArguments,
    ) -> Result<Option<Vec<TopMatch>>> {
        let top_file = match self {
            Self::Highstate => None,
            Self::Top(file) => Some(file.to_owned()),
            Self::Named(_) | Self::Text(_) => return Ok(None),
        };
        let saltenv = saltenv(session, run);
        let request = TopRequest { saltenv, top_file };
        let matches = tops::matches(session, session.files(), session.config(), &request);
        let mut matches = matches.map_err(|error| {
            Rejection::from(&[Fault::from_error("Unable to render top file", &error)][..])
        })?;
        let whitelist = &run.whitelist.0;
        matches.retain(|entry| whitelist.is_empty() || whitelist.contains(&entry.sls));
        Ok(Some(matches))
    }

    pub fn load(self, session: &Session, run: &RunArguments) -> Result<High> {
        let mut loader = Loader::new(session);
        let chosen = saltenv(session, run);
        match self {
            Self::Highstate | Self::Top(_) => {
                let matches = self.top_matches(session, run)?.unwrap_or_default();
                return Ok(Loader::highstate(session, &matches));
            }
            Self::Text(text) => {
                let saltenv = chosen.as_deref().unwrap_or("base");
                loader.add_text(saltenv, "<template-str>", text.into());
            }
            Self::Named([]) => bail!("no SLS is named"),
            Self::Named(names) => {
                for name in names {
                    loader.add_named(chosen.as_deref(), name)?;
                }
            }
        }
        Ok(loader.finish())
    }
}

pub fn saltenv(session: &Session, run: &RunArguments) -> Option<String> {
    let configured = || session.config().text("saltenv");
    run.saltenv.clone().or_else(configured)
}

pub fn sound(high: High) -> Result<High> {
    if !high.faults.is_empty() {
        bail!(Rejection::from(&high.faults[..]));
    }
    Ok(high)
}

/// Files that failed to load would make later faults out of sound states, so they are reported alone.
pub fn resolved(high: High) -> Result<High> {
    let mut high = sound(high)?;
    high.resolve();
    sound(high)
}

pub fn verified(session: &Session, run: &RunArguments, names: &[String]) -> Result<High> {
    let mut high = SlsChoice::Named(names).load(session, run)?;
    high.verify();
    sound(high)
}
