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
use std::hash::BuildHasher;

use foldhash::fast::RandomState;

pub use accumulator::Accumulators;
pub use call::{REQUIRED_FILES, WATCHED_CHANGES};
pub use slots::function_of as slot_function;

use super::compile::{High, Low};
use super::{RunReport, Session};
use call::Caller;
use record::Record;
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

        let passes = [(self.states, records), (listeners.reactions, reactions)];
        let finished = Vec::from_iter(
            (passes.iter())
                .flat_map(|(states, done)| {
                    done.iter().map(|(at, record)| (&states[*at], &**record))
                })
                .chain(listeners.errors.iter().map(|(low, record)| (low, record))),
        );
        let has_failed = record::has_failed(&finished);
        if !session.context().is_nested() {
            session.accumulators().clear();
            // A process makes few such runs, so these can wait for its exit, which frees them at once.
            (finished.iter()).for_each(|(low, _)| std::mem::forget(low.arguments.clone()));
        }
        let mut reports = Vec::with_capacity(finished.len());
        for (states, records) in passes {
            let mut states: Vec<_> = states.into_iter().map(Some).collect();
            let report =
                |(at, record): (usize, Box<Record>)| Some(record.report_on(states[at].take()?));
            reports.extend(records.into_iter().filter_map(report));
        }
        reports.extend((listeners.errors.into_iter()).map(|(low, record)| record.report_on(low)));
        let report = RunReport {
            mode: session.mode(),
            states: reports,
            vacancy: None,
        };
        (report, has_failed)
    }
}

/// Results are keyed by tag, so of the states that share one, only the first runs.
fn drop_repeats(states: &mut Vec<Low>) {
    // There are seldom any, which the hashes show without keeping every tag.
    let mut hashes = HashSet::with_capacity_and_hasher(states.len(), RandomState::default());
    let hasher = RandomState::default();
    if !(states.iter()).all(|low| hashes.insert(hasher.hash_one(low.tag()))) {
        let mut tags = HashSet::new();
        states.retain(|low| tags.insert(low.tag()));
    }
}
