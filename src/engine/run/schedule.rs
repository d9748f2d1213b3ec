//! Takes the states in order, and before each one those that it depends on.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::call::Caller;
use super::graph::{Edge, RequisiteGraph, RequisiteKind};
use super::hints::Hints;
use super::record::Record;
use super::verdict::{self, Tally, Verdict};
use crate::data::Value;
use crate::engine::compile::Low;
use crate::engine::{Outcome, Status};
use crate::system::Mode;

const RECURSIVE: &str = "Recursive requisite found";

/// The target of a `prereq` is visited twice: a dry run decides whether the state that names it
/// is needed, and the real run follows that state.
#[derive(Clone, Copy, PartialEq)]
enum SchedulePass {
    Real,
    Preview,
}

#[derive(Default)]
enum StateProgress {
    #[default]
    Pending,
    /// At this depth of the stack.
    Waiting(usize),
    Done(Box<Record>),
}

/// How far the states of a group have come. Each is counted once, however many depend on it.
#[derive(Default)]
struct GroupProgress {
    done: usize,
    tally: Tally,
}

/// What is known of one kind of pass.
struct StateLedger {
    states: Vec<StateProgress>,
    groups: Vec<GroupProgress>,
}

/// A state that waits for its requisites. They are on a stack of our own, as chains can be long.
struct ScheduleFrame {
    state: usize,
    pass: SchedulePass,
    next_edge: usize,
    has_waited: bool,
    /// The edges of a preview that lead to states which must wait for the state that asked for it.
    previewed_edges: HashSet<usize>,
}

pub struct Schedule<'a> {
    caller: &'a Caller<'a>,
    states: &'a [Low],
    hints: Hints<'a>,
    graph: RequisiteGraph,
    /// By [`SchedulePass`].
    ledgers: [StateLedger; 2],
    finished: Vec<usize>,
    finished_earlier: usize,
    has_failed_hard: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(
        caller: &'a Caller<'a>,
        states: &'a [Low],
        sls_names: &'a HashSet<String>,
        finished_earlier: usize,
    ) -> Self {
        let graph = RequisiteGraph::new(states, sls_names, |low| caller.reacts_to_watch(low));
        let ledgers = [(); 2].map(|()| StateLedger {
            states: states.iter().map(|_| StateProgress::default()).collect(),
            groups: graph
                .groups
                .iter()
                .map(|_| GroupProgress::default())
                .collect(),
        });
        Self {
            caller,
            states,
            hints: Hints::new(states, sls_names),
            graph,
            ledgers,
            finished: Vec::new(),
            finished_earlier,
            has_failed_hard: false,
        }
    }

    /// Returns each state's position and record, in the order in which they finished.
    pub fn run(mut self, only_id: Option<&str>) -> Vec<(usize, Box<Record>)> {
        for (state, low) in self.states.iter().enumerate() {
            if only_id.is_none_or(|id| id == low.id)
                && matches!(
                    self.progress(state, SchedulePass::Real),
                    StateProgress::Pending
                )
            {
                self.visit(state);
            }
        }
        let [mut real, _] = self.ledgers;
        let take = |state: usize| match std::mem::take(&mut real.states[state]) {
            StateProgress::Done(record) => Some((state, record)),
            _ => None,
        };
        self.finished.into_iter().filter_map(take).collect()
    }

    fn progress(&mut self, state: usize, pass: SchedulePass) -> &mut StateProgress {
        &mut self.ledgers[pass as usize].states[state]
    }

    fn enter(&mut self, state: usize, pass: SchedulePass, depth: usize) -> ScheduleFrame {
        *self.progress(state, pass) = StateProgress::Waiting(depth);
        let edges = self.graph.requisites[state].edges.iter().enumerate();
        let previewed_edges = edges
            .filter(|(_, edge)| pass == SchedulePass::Preview && self.cannot_run_yet(edge.group))
            .map(|(number, _)| number)
            .collect();
        ScheduleFrame {
            state,
            pass,
            next_edge: 0,
            has_waited: false,
            previewed_edges,
        }
    }

    /// Whether a state of the group needs, at any remove, one that is waiting for a preview.
    fn cannot_run_yet(&self, group: usize) -> bool {
        let (mut unseen, mut seen) = (vec![group], HashSet::from([group]));
        while let Some(group) = unseen.pop() {
            for &state in &self.graph.groups[group] {
                match self.ledgers[SchedulePass::Real as usize].states[state] {
                    StateProgress::Waiting(_) => return true,
                    StateProgress::Done(_) => {}
                    StateProgress::Pending => {
                        let edges = self.graph.requisites[state].edges.iter();
                        let needed = edges.filter(|edge| edge.kind != RequisiteKind::Prereq);
                        unseen.extend(
                            needed
                                .map(|edge| edge.group)
                                .filter(|&next| seen.insert(next)),
                        );
                    }
                }
            }
        }
        false
    }

    fn visit(&mut self, state: usize) {
        let mut stack = vec![self.enter(state, SchedulePass::Real, 0)];
        while let Some(mut frame) = stack
            .pop()
            .filter(|_| !self.has_failed_hard && !self.caller.is_host_lost())
        {
            if !self.graph.requisites[frame.state].dangling.is_empty() {
                let comment = self.describe_dangling(frame.state);
                self.settle(&frame, Record::new(Outcome::failed(comment)));
                continue;
            }
            let Some((state, pass)) = self.next_unfinished(&mut frame) else {
                self.decide(&frame);
                continue;
            };
            let is_asker = frame.previewed_edges.contains(&frame.next_edge)
                && matches!(
                    self.progress(state, SchedulePass::Real),
                    StateProgress::Waiting(_)
                );
            if is_asker && matches!(self.progress(state, pass), StateProgress::Pending) {
                // It runs first whatever the preview says, so the preview may count on it.
                let record = Record::new(Outcome::unchanged(""));
                *self.progress(state, pass) = StateProgress::Done(Box::new(record));
                stack.push(frame);
            } else if let StateProgress::Waiting(depth) = *self.progress(state, pass) {
                let comment = self.describe_cycle(&stack[depth..], frame.state, state);
                self.settle(&frame, Record::new(Outcome::failed(comment)));
            } else {
                frame.has_waited = true;
                stack.push(frame);
                stack.push(self.enter(state, pass, stack.len()));
            }
        }
    }

    fn next_unfinished(&mut self, frame: &mut ScheduleFrame) -> Option<(usize, SchedulePass)> {
        while let Some(&edge) = self.graph.requisites[frame.state]
            .edges
            .get(frame.next_edge)
        {
            if let Some(pass) = frame.pass_needed(frame.next_edge, edge) {
                let ledger = &mut self.ledgers[pass as usize];
                let group = &mut ledger.groups[edge.group];
                while let Some(&member) = self.graph.groups[edge.group].get(group.done) {
                    let StateProgress::Done(record) = &ledger.states[member] else {
                        return Some((member, pass));
                    };
                    group.tally.count(member, record);
                    group.done += 1;
                }
            }
            frame.next_edge += 1;
        }
        None
    }

    fn tallies(&self, frame: &ScheduleFrame) -> Vec<(RequisiteKind, &Tally)> {
        let tally = |(number, &edge): (usize, &Edge)| {
            Some((
                edge.kind,
                &self.ledgers[frame.pass_needed(number, edge)? as usize].groups[edge.group].tally,
            ))
        };
        self.graph.requisites[frame.state]
            .edges
            .iter()
            .enumerate()
            .filter_map(tally)
            .collect()
    }

    /// All that the state depends on has finished: runs it, or says why not.
    fn decide(&mut self, frame: &ScheduleFrame) {
        let tallies = self.tallies(frame);
        let record = match verdict::decide(&tallies) {
            Verdict::Run => return self.call(frame, None),
            Verdict::RunAndReact => {
                let wants_to_know = self.caller.lists_changes(&self.states[frame.state]);
                let changed = tallies
                    .iter()
                    .filter(|(kind, _)| wants_to_know && *kind == RequisiteKind::Watch)
                    .flat_map(|(_, tally)| &tally.changed)
                    .map(|&state| &self.states[state])
                    .collect();
                return self.call(frame, Some(changed));
            }
            Verdict::RequisiteFailed => {
                Record::new(Outcome::failed(self.describe_failures(&tallies)))
            }
            // As in Salt, a preview that set off its own requisites is made whatever they changed.
            _ if frame.pass == SchedulePass::Preview && frame.has_waited => {
                return self.call(frame, None);
            }
            Verdict::NothingWillChange => Record::new(Outcome::unchanged("No changes detected")),
            Verdict::NothingFailed => {
                Record::passed_over("State was not run because onfail req did not change")
            }
            Verdict::NothingChanged => {
                Record::passed_over("State was not run because none of the onchanges reqs changed")
            }
        };
        self.settle(frame, record);
    }

    /// `watched` is there when a watched state has changed.
    fn call(&mut self, frame: &ScheduleFrame, watched: Option<Vec<&Low>>) {
        let low = &self.states[frame.state];
        if frame.pass == SchedulePass::Preview {
            let mut record = self.caller.preview(low);
            // As in Salt, a reaction is foreseen only if the preview itself set off the watched state.
            if watched.is_some() && frame.has_waited && record.outcome.changes.is_empty() {
                record.outcome.status = Status::WouldChange;
            }
            *self.progress(frame.state, SchedulePass::Preview) =
                StateProgress::Done(Box::new(record));
            return;
        }
        self.announce(low);
        let mut record = self.caller.call(low);
        if let Some(watched) =
            watched.filter(|_| record.outcome.changes.is_empty() && !record.is_held_back)
        {
            let first = record;
            record = self.caller.react(low, &watched);
            record.has_reacted = true;
            let mut earlier = first.outcome.warnings.clone();
            earlier.retain(|warning| !record.outcome.warnings.contains(warning));
            record.outcome.warnings.splice(..0, earlier);
            (record.started, record.took) = (first.started, first.took + record.took);
            if first.outcome.status == Status::Failed {
                record.outcome.keep_failure_of(first.outcome);
            }
        }
        self.finish(frame.state, record);
    }

    /// Records the result of a state that was not called. What stops a preview stops the real run.
    fn settle(&mut self, frame: &ScheduleFrame, record: Record) {
        if frame.pass == SchedulePass::Preview {
            *self.progress(frame.state, SchedulePass::Preview) =
                StateProgress::Done(Box::new(record.clone()));
            if !matches!(
                self.progress(frame.state, SchedulePass::Real),
                StateProgress::Pending
            ) {
                return;
            }
        }
        self.announce(&self.states[frame.state]);
        self.finish(frame.state, record);
    }

    fn announce(&self, low: &Low) {
        let (number, total) = (self.finished.len() + 1, self.states.len());
        self.caller.session.observer().state_started(
            &low.id,
            self.finished_earlier + number,
            self.finished_earlier + total,
        );
    }

    fn finish(&mut self, state: usize, record: Record) {
        let (low, session) = (&self.states[state], self.caller.session);
        session.observer().state_finished(
            &low.id,
            self.finished_earlier + self.finished.len() + 1,
            &record.outcome,
            record.took,
        );
        if record.outcome.status == Status::Failed && session.mode() == Mode::Real {
            let failhard = low
                .arguments
                .get("failhard")
                .or(session.config().opts.get("failhard"));
            self.has_failed_hard = failhard.is_some_and(Value::is_true);
        }
        *self.progress(state, SchedulePass::Real) = StateProgress::Done(Box::new(record));
        self.finished.push(state);
    }

    fn describe_failures(&self, tallies: &[(RequisiteKind, &Tally)]) -> String {
        const MOST_NAMED: usize = 20;
        let mut failed = tallies
            .iter()
            .flat_map(|(_, tally)| &tally.failed)
            .map(|&state| &self.states[state])
            .map(|low| format!("{}.{}", low.sls.name, low.id));
        let mut names: IndexSet<_> = failed.by_ref().take(MOST_NAMED).collect();
        names.extend(failed.next().map(|_| "...".to_owned()));
        let mut comment = format!(
            "One or more requisite failed: {}",
            Vec::from_iter(names).join(", ")
        );
        // A preview has no result of its own, in which the cycle would be named.
        let previews = &self.ledgers[SchedulePass::Preview as usize].states;
        let mut failed = tallies.iter().flat_map(|(_, tally)| &tally.failed);
        comment.extend(failed.find_map(|&state| match &previews[state] {
            StateProgress::Done(record) => {
                let cycle = &record.outcome.comment;
                Some(format!("\n{}", &cycle[cycle.find(RECURSIVE)?..]))
            }
            _ => None,
        }));
        comment
    }

    fn describe_dangling(&self, state: usize) -> String {
        let dangling = &self.graph.requisites[state].dangling;
        let mut comment = "The following requisites were not found:\n".to_owned();
        for same_key in dangling.chunk_by(|left, right| left.key == right.key) {
            comment += &format!("{:19}{}:\n", "", same_key[0].key);
            for requisite in same_key {
                comment += &format!("{:23}{}: {}\n", "", requisite.module, requisite.name);
            }
        }
        let fault = self.hints.fault(&self.states[state], &dangling[0], comment);
        fault.to_string()
    }

    fn describe_cycle(&self, waiting: &[ScheduleFrame], state: usize, needed: usize) -> String {
        let waiting = waiting.iter().map(|frame| frame.state);
        let cycle = super::graph::describe_cycle(self.states, waiting.chain([state, needed]));
        self.states[state]
            .place
            .fault(format!("{RECURSIVE}: {cycle}"))
            .to_string()
    }
}

impl ScheduleFrame {
    /// Which pass of a requisite's states this one waits for, if any.
    fn pass_needed(&self, number: usize, edge: Edge) -> Option<SchedulePass> {
        match edge.kind {
            RequisiteKind::Prereq => Some(SchedulePass::Preview),
            RequisiteKind::Prerequired if self.pass == SchedulePass::Preview => None,
            _ if self.previewed_edges.contains(&number) => Some(SchedulePass::Preview),
            _ => Some(SchedulePass::Real),
        }
    }
}
