//! The things that states make and that outlast their states, so that `status` can name them.

use serde::{Deserialize, Serialize};

use super::drafts_of;
use crate::engine::RunReport;
use crate::output::ChangeKind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MadeThing {
    Qube {
        qube: String,
    },
    Tag {
        qube: String,
        name: String,
    },
    /// A service is the feature `service.NAME`.
    Feature {
        qube: String,
        name: String,
    },
    File {
        path: String,
    },
}

pub enum Making {
    Made {
        thing: MadeThing,
        /// The SLS of the state that made it.
        sls: String,
        /// That state ran inside another, so no top and no command line names its SLS.
        is_nested: bool,
    },
    Removed(MadeThing),
}

impl MadeThing {
    pub fn qube(&self) -> Option<&str> {
        match self {
            Self::Qube { qube } | Self::Tag { qube, .. } | Self::Feature { qube, .. } => Some(qube),
            Self::File { .. } => None,
        }
    }
}

/// A file that was only edited is not the tree's: to remove it would lose what was there before.
pub fn makings_of(report: &RunReport) -> Vec<Making> {
    let of_states = report.states.iter().flat_map(|state| {
        drafts_of(state).into_iter().flat_map(|draft| {
            let is_nested = draft.inner_sls.is_some();
            let sls = draft.inner_sls.unwrap_or_else(|| state.sls.clone());
            (draft.things.into_iter()).map(move |thing| match draft.kind {
                ChangeKind::Remove => Making::Removed(thing),
                _ => Making::Made {
                    thing,
                    sls: sls.clone(),
                    is_nested,
                },
            })
        })
    });
    of_states.collect()
}
