//! What a requisite that names no state may have meant.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};

use super::graph::Dangling;
use super::index::{id_and_name, is_of};
use crate::data::spelling::MOST_SUGGESTIONS;
use crate::engine::compile::Low;
use crate::engine::fault::Fault;

pub struct Hints<'a> {
    states: &'a [Low],
    sls_names: &'a HashSet<String>,
    given: Cell<usize>,
}

impl<'a> Hints<'a> {
    pub fn new(states: &'a [Low], sls_names: &'a HashSet<String>) -> Self {
        Self {
            states,
            sls_names,
            given: Cell::new(0),
        }
    }

    /// A fault at the line of `low` that has the requisite.
    pub fn fault(&self, low: &Low, dangling: &Dangling, message: String) -> Fault {
        let Dangling { module, name, .. } = dangling;
        let mut fault = low.place.lacking(name, message);
        if self.given.replace(self.given.get() + 1) >= MOST_SUGGESTIONS {
            return fault;
        }
        if module == "sls" {
            return fault.suggesting(name, BTreeSet::from_iter(self.sls_names));
        }
        let has_the_name = |other: &&Low| id_and_name(other).any(|own| own == name);
        if let Some(other) = self.states.iter().find(has_the_name) {
            let message = fault.message.trim_end();
            fault.message = format!("{message}\nDid you mean '{}: {name}'?", other.module);
            return fault;
        }
        let of_the_module = self.states.iter().filter(|other| is_of(other, module));
        fault.suggesting(name, of_the_module.flat_map(id_and_name))
    }
}
