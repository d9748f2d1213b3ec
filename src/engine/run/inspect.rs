//! What would go wrong in a run, as far as that shows without running anything.

use super::call::{Caller, REACTION};
use super::graph::{self, Graph, Kind};
use super::{Run, listen};
use crate::engine::Session;
use crate::engine::compile::Low;
use crate::engine::fault::Fault;

#[derive(Default)]
pub struct Inspection {
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

impl Run {
    pub fn inspect(&self, session: &Session) -> Inspection {
        let (caller, states) = (Caller::new(session, &self.states, true), &self.states[..]);
        let mut inspection = Inspection::default();
        for low in states {
            match caller
                .signature(low)
                .and_then(|signature| signature.sort(low))
            {
                Ok(sorted) => {
                    let warning =
                        |(key, text): (String, String)| low.place.mentioning(&key).fault(text);
                    inspection
                        .warnings
                        .extend(sorted.ignored.into_iter().map(warning));
                }
                Err(fault) => inspection.faults.push(*fault),
            }
        }

        let graph = Graph::new(states, &self.sls_names, |low| caller.reacts_to_watch(low));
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
            inspection
                .faults
                .push(dangling.fault(message, low, states, &self.sls_names));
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
fn cycles(graph: &Graph, states: &[Low]) -> Vec<Fault> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        Unseen,
        OnPath,
        Cleared,
    }
    let needs = |node: usize| -> Vec<usize> {
        match graph.requisites.get(node) {
            // A `prereq` waits only for a preview; its order is in the other side's `prerequired`.
            Some(requisites) => requisites
                .edges
                .iter()
                .filter(|edge| edge.kind != Kind::Prereq)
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
        marks[start] = Mark::OnPath;
        let mut path = vec![(start, needs(start).into_iter())];
        while let Some((node, needed)) = path.last_mut() {
            match needed.next().map(|next| (next, marks[next])) {
                None => {
                    marks[*node] = Mark::Cleared;
                    path.pop();
                }
                Some((next, Mark::Unseen)) => {
                    marks[next] = Mark::OnPath;
                    path.push((next, needs(next).into_iter()));
                }
                Some((next, Mark::OnPath)) => {
                    let around = path
                        .iter()
                        .map(|(node, _)| *node)
                        .skip_while(|&node| node != next);
                    let members: Vec<_> = around.filter(|&node| node < states.len()).collect();
                    let cycle = graph::describe_cycle(
                        states,
                        members.iter().chain(members.first()).copied(),
                    );
                    faults.extend(members.last().map(|&last| {
                        states[last]
                            .place
                            .fault(format!("Recursive requisite found: {cycle}"))
                    }));
                }
                Some((_, Mark::Cleared)) => {}
            }
        }
    }
    faults
}
