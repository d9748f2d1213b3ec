//! `listen` and `listen_in`: reactions that wait until all other states have run.

use std::collections::HashSet;
use std::rc::Rc;

use super::call::REACTION;
use super::graph::{self, Dangling};
use super::hints::Hints;
use super::index::Index;
use super::record::Record;
use crate::data::Value;
use crate::engine::compile::Low;
use crate::engine::{Outcome, keywords};

/// In a reaction, the function of the state that listens. The name is Salt's.
const ORIGINAL_FUNCTION: &str = "sfun";

/// A `listen` or `listen_in` that is written in one state.
pub struct ListenLink {
    pub listeners: Vec<usize>,
    speakers: Vec<usize>,
}

/// Every link, and every reference that names no state with the position of the state that has it.
pub fn links(states: &[Low]) -> (Vec<ListenLink>, Vec<(usize, Dangling)>) {
    let index = Index::new(states);
    let (mut links, mut dangling) = (Vec::new(), Vec::new());
    for (state, low) in states.iter().enumerate() {
        for key in ["listen", "listen_in"] {
            for (module, name) in graph::entries(low, key) {
                let name = name.to_string();
                let others = index.matching(module, &name);
                if others.is_empty() {
                    dangling.push((
                        state,
                        Dangling {
                            key,
                            module: module.to_owned(),
                            name,
                        },
                    ));
                } else if key == "listen" {
                    links.push(ListenLink {
                        listeners: vec![state],
                        speakers: others,
                    });
                } else {
                    links.push(ListenLink {
                        listeners: others,
                        speakers: vec![state],
                    });
                }
            }
        }
    }
    (links, dangling)
}

pub struct Triggered {
    pub reactions: Vec<Low>,
    pub errors: Vec<(Low, Record)>,
}

pub fn triggered(
    states: &[Low],
    records: &[(usize, Box<Record>)],
    sls_names: &HashSet<String>,
) -> Triggered {
    let hints = Hints::new(states, sls_names);
    let mut has_changed = vec![false; states.len()];
    for (state, record) in records {
        has_changed[*state] = !record.outcome.changes.is_empty();
    }
    let (links, dangling) = links(states);
    let fired = links
        .into_iter()
        .filter(|link| link.speakers.iter().any(|&speaker| has_changed[speaker]));
    Triggered {
        reactions: fired
            .flat_map(|link| link.listeners)
            .map(|listener| reaction(&states[listener]))
            .collect(),
        // Salt notices a `listen_in` that names nothing only when there is something to tell.
        errors: dangling
            .iter()
            .filter(|(state, reference)| reference.key == "listen" || has_changed[*state])
            .map(|(state, reference)| error(&states[*state], reference, &hints))
            .collect(),
    }
}

fn reaction(listener: &Low) -> Low {
    let mut low = Low {
        id: format!("listener_{}", listener.id),
        function: REACTION.to_owned(),
        ..listener.clone()
    };
    let arguments = Rc::make_mut(&mut low.arguments);
    arguments.retain(|key, _| !key.as_str().is_some_and(keywords::is_requisite));
    arguments.insert(ORIGINAL_FUNCTION, &listener.function);
    low
}

/// The state whose reaction `low` is, if it is one.
pub fn original(low: &Low) -> Option<Low> {
    let function = low
        .arguments
        .get(ORIGINAL_FUNCTION)
        .filter(|_| low.function == REACTION)?;
    let mut original = Low {
        function: function.to_string(),
        ..low.clone()
    };
    Rc::make_mut(&mut original.arguments).remove(ORIGINAL_FUNCTION);
    Some(original)
}

fn error(low: &Low, dangling: &Dangling, hints: &Hints) -> (Low, Record) {
    let Dangling { module, name, .. } = dangling;
    let message = format!("Referenced state {module}: {name} does not exist");
    let fault = hints.fault(low, dangling, message);
    let outcome = Outcome {
        name: Some(Value::from(format!("listen_{module}:{name}"))),
        ..Outcome::failed(fault.to_string())
    };
    let stand_in = Low {
        module: "Listen_Error".to_owned(),
        function: "Listen_Error".to_owned(),
        id: format!("listen_{name}"),
        name: format!("listen_{module}").into(),
        arguments: Rc::default(),
        order: Value::Null,
        sls: low.sls.clone(),
        place: low.place.clone(),
    };
    (stand_in, Record::new(outcome))
}
