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
mod record;
mod retry;
mod schedule;
mod slots;
mod verdict;

use std::collections::HashSet;

pub use accumulator::Accumulators;
pub use call::{REQUIRED_FILES, WATCHED_CHANGES};
pub use record::Report;
pub use slots::function_of as slot_function;

use super::Session;
use super::compile::{High, Low};
use call::Caller;
use schedule::Schedule;

/// What to run, and how.
pub struct Run {
    /// In order.
    pub states: Vec<Low>,
    /// Every SLS that was rendered, for `sls:` requisites.
    pub sls_names: HashSet<String>,
    /// Only the states under this ID, and what they depend on.
    pub only_id: Option<String>,
    pub test: bool,
}

impl Run {
    /// All the states of resolved high data.
    pub fn of(high: High, test: bool) -> Self {
        Self {
            sls_names: high.sls_names(),
            states: high.into_low(),
            only_id: None,
            test,
        }
    }

    /// If the host is lost, the report ends with the state that found it so, as a failure.
    pub fn execute(mut self, session: &Session) -> Report {
        drop_repeats(&mut self.states);
        let caller = Caller::new(session, &self.states, self.test);
        let mut report = Report::default();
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
            report.finished.extend(
                records
                    .into_iter()
                    .filter_map(|(state, record)| Some((states[state].take()?, record))),
            );
        }
        report.finished.extend(listeners.errors);
        if !session.is_in_nested_call() {
            session.accumulators().clear();
        }
        report
    }
}

/// Results are keyed by tag, so of the states that share one, only the first runs.
fn drop_repeats(states: &mut Vec<Low>) {
    let mut tags = HashSet::with_capacity(states.len());
    states.retain(|low| tags.insert(low.tag()));
}
