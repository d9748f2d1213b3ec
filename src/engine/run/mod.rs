//! Running compiled states on a host.

mod accumulator;
mod arguments;
mod call;
mod conditions;
mod graph;
mod hints;
mod index;
mod inspect;
mod listen;
mod old_secrets;
mod record;
mod retry;
mod schedule;
mod slots;
mod strays;
mod verdict;

use std::collections::HashSet;

pub use accumulator::Accumulators;
pub use call::{REQUIRED_FILES, WATCHED_CHANGES};
pub use slots::function_of as slot_function;

use super::compile::{High, Low};
use super::{RunReport, Session};
use call::Caller;
use schedule::Schedule;

/// What to run, and how.
pub struct StateRun {
    /// In order.
    pub states: Vec<Low>,
    /// Every SLS that was rendered, for `sls:` requisites.
    pub sls_names: HashSet<String>,
    /// Only the states under this ID, and what they depend on.
    pub only_id: Option<String>,
}

impl StateRun {
    /// All the states of resolved high data.
    pub fn of(high: High) -> Self {
        Self {
            sls_names: high.sls_names(),
            states: high.into_low(),
            only_id: None,
        }
    }

    /// If the host is lost, the report ends with the state that found it so, as a failure.
    /// Also returns whether the run counts as failed.
    pub fn execute(mut self, session: &Session) -> (RunReport, bool) {
        drop_repeats(&mut self.states);
        let caller = Caller::new(session, &self.states);
        let mut finished = Vec::new();
        let records =
            Schedule::new(&caller, &self.states, &self.sls_names, 0).run(self.only_id.as_deref());

        let mut listeners = listen::triggered(&self.states, &records, &self.sls_names);
        drop_repeats(&mut listeners.reactions);
        let reactions = Schedule::new(
            &caller,
            &listeners.reactions,
            &self.sls_names,
            records.len(),
        )
        .run(None);

        for (states, records) in [(self.states, records), (listeners.reactions, reactions)] {
            let mut states: Vec<_> = states.into_iter().map(Some).collect();
            finished.extend(
                records
                    .into_iter()
                    .filter_map(|(state, record)| Some((states[state].take()?, record))),
            );
        }
        finished.extend(listeners.errors);
        if !session.context().is_nested() {
            session.accumulators().clear();
        }
        let has_failed = record::has_failed(&finished);
        let states = finished
            .into_iter()
            .map(|(low, record)| record.report_on(low));
        let report = RunReport {
            mode: session.mode(),
            states: states.collect(),
            vacancy: None,
        };
        (report, has_failed)
    }
}

/// Results are keyed by tag, so of the states that share one, only the first runs.
fn drop_repeats(states: &mut Vec<Low>) {
    let mut tags = HashSet::with_capacity(states.len());
    states.retain(|low| tags.insert(low.tag()));
}
