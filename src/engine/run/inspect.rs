//! What would go wrong in a run, as far as that shows without running anything.

use super::call::{Caller, REACTION};
use super::graph::{self, RequisiteGraph, RequisiteKind};
use super::hints::Hints;
use super::{StateRun, listen};
use crate::engine::Session;
use crate::engine::compile::Low;
use crate::engine::fault::Fault;

#[derive(Default)]
pub struct Inspection {
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    /// The states that only the user's modules on an absent host could vouch for.
    pub unjudged: Vec<Fault>,
}

impl StateRun {
    /// `excuse` is asked after each state, as by [`crate::engine::Loader::excusing`].
    pub fn inspect(&self, session: &Session, excuse: &dyn Fn() -> Option<String>) -> Inspection {
        let (caller, states) = (Caller::new(session, &self.states), &self.states[..]);
        let mut inspection = Inspection::default();
        for low in states {
            match caller
                .signature(low)
                .and_then(|signature| signature.sort(session, low))
            {
                Ok(sorted) => {
                    inspection.faults.extend(sorted.value_fault(low));
                    let warning =
                        |(key, text): (String, String)| low.place.mentioning(&key).fault(text);
                    inspection
                        .warnings
                        .extend(sorted.ignored.into_iter().map(warning));
                }
                Err(fault) => match excuse() {
                    Some(excuse) => {
                        let message = format!("State '{}' {excuse}", low.id);
                        inspection.unjudged.push(low.place.fault(message));
                    }
                    None => inspection.faults.push(*fault),
                },
            }
        }

        let graph = RequisiteGraph::new(states, &self.sls_names, |low| caller.reacts_to_watch(low));
        let hints = Hints::new(states, &self.sls_names);
        let (links, unheard) = listen::links(states);
        let of_requisites = graph
            .requisites
            .iter()
            .enumerate()
            .flat_map(|(state, requisites)| {
                requisites.dangling.iter().map(move |one| (state, one))
            });
        for (state, dangling) in
            of_requisites.chain(unheard.iter().map(|(state, one)| (*state, one)))
        {
            let low = &states[state];
            let message = format!(
                "The requisite '{}: {}: {}' of '{}' was not found",
                dangling.key, dangling.module, dangling.name, low.id
            );
            inspection.faults.push(hints.fault(low, dangling, message));
        }
        for low in links
            .iter()
            .flat_map(|link| &link.listeners)
            .map(|&listener| &states[listener])
        {
            if caller.signature(low).is_ok() && !caller.reacts_to_watch(low) {
                inspection.faults.push(low.place.fault(format!(
                    "'{}' listens, but {} has no {REACTION}",
                    low.id,
                    low.full_name()
                )));
            }
        }
        inspection.faults.extend(cycles(&graph, states));
        inspection
    }
}

/// A depth-first search over the states and, numbered after them, the groups.
fn cycles(graph: &RequisiteGraph, states: &[Low]) -> Vec<Fault> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        Unseen,
        /// At this depth.
        OnPath(usize),
        Cleared,
    }
    let needs = |node: usize| -> Vec<usize> {
        match graph.requisites.get(node) {
            // A `prereq` waits only for a preview; its order is in the other side's `prerequired`.
            Some(requisites) => requisites
                .edges
                .iter()
                .filter(|edge| edge.kind != RequisiteKind::Prereq)
                .map(|edge| states.len() + edge.group)
                .collect(),
            None => graph.groups[node - states.len()].clone(),
        }
    };
    let mut marks = vec![Mark::Unseen; states.len() + graph.groups.len()];
    let mut faults = Vec::new();
    for start in 0..states.len() {
        if marks[start] != Mark::Unseen {
            continue;
        }
        marks[start] = Mark::OnPath(0);
        let mut path = vec![(start, needs(start).into_iter())];
        while let Some((node, needed)) = path.last_mut() {
            match needed.next().map(|next| (next, marks[next])) {
                None => {
                    marks[*node] = Mark::Cleared;
                    path.pop();
                }
                Some((next, Mark::Unseen)) => {
                    marks[next] = Mark::OnPath(path.len());
                    path.push((next, needs(next).into_iter()));
                }
                Some((_, Mark::OnPath(depth))) => {
                    let around = path[depth..].iter().map(|(node, _)| *node);
                    let mut members = around.filter(|&node| node < states.len());
                    let closed = members.clone().chain(members.clone().take(1));
                    let cycle = graph::describe_cycle(states, closed);
                    let message = format!("Recursive requisite found: {cycle}");
                    faults.extend(
                        members
                            .next_back()
                            .map(|last| states[last].place.fault(message)),
                    );
                }
                Some((_, Mark::Cleared)) => {}
            }
        }
    }
    faults
}
