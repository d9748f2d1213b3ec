//! The checks on the form of declarations that Salt makes before anything runs.

use std::collections::HashMap;

use super::high::{Clause, High};
use super::inverse::REWRITTEN;
use crate::data::Value;
use crate::engine::fault::Fault;

/// Only for these does Salt check the form when it compiles.
const CHECKED_REQUISITES: [&str; 4] = ["require", "watch", "prereq", "onchanges"];

impl High {
    /// Returns the positions of the declarations that change other states, since it sees them all.
    pub fn verify(&mut self) -> Vec<usize> {
        let (mut verifier, mut changing_others) = (Verifier::default(), Vec::new());
        for (position, (id, declaration)) in self.declarations.iter().enumerate() {
            for clause in &declaration.clauses {
                verifier.check_function(id, clause);
                verifier.check_arguments(id, clause);
            }
            let mut arguments = declaration.clauses.iter().flat_map(Clause::arguments);
            if arguments.any(|(key, _)| REWRITTEN.contains(&key)) {
                changing_others.push(position);
            }
        }
        self.faults.extend(verifier.faults);
        self.warnings.extend(verifier.warnings);
        changing_others
    }
}

#[derive(Default)]
struct Verifier<'a> {
    /// By ID: its module, and the module of each name in its last list of requisites.
    requisites: HashMap<&'a str, (&'a str, HashMap<&'a str, &'a str>)>,
    faults: Vec<Fault>,
    warnings: Vec<Fault>,
}

impl<'a> Verifier<'a> {
    fn check_function(&mut self, id: &str, clause: &Clause) {
        let (place, sls) = (&clause.place, &clause.place.sls.name);
        for function in clause
            .functions()
            .filter(|function| function.trim().contains(' '))
        {
            self.faults.push(place.mentioning(function).fault(format!(
                "The function \"{function}\" in state \"{id}\" in SLS \"{sls}\" has whitespace, a function with \
                 whitespace is not supported, perhaps this is an argument that is missing a \":\""
            )));
        }
        match clause.functions().count() {
            0 if matches!(clause.module.as_str(), "require" | "watch") => self.warnings.push(place.fault(format!(
                "'{}' is ignored, because it is not indented as an argument of a state of '{id}'",
                clause.module
            ))),
            0 => self.faults.push(place.fault(format!("No function declared in state '{id}' in SLS '{sls}'"))),
            1 => {}
            _ => self.faults.push(place.fault(format!(
                "Too many functions declared in state '{id}' in SLS '{sls}'. Please choose one of the following: {}",
                clause.functions().collect::<Vec<_>>().join(", ")
            ))),
        }
    }

    fn check_arguments(&mut self, id: &'a str, clause: &'a Clause) {
        let sls = &clause.place.sls.name;
        for item in &clause.items {
            let Some((key, value)) = super::first_entry(item) else {
                continue;
            };
            let is_requisite = CHECKED_REQUISITES.contains(&key);
            let mut refuse = |message| {
                self.faults
                    .push(clause.place.mentioning(key).fault(message))
            };
            if is_requisite && item.as_map().is_some_and(|entries| entries.len() > 1) {
                refuse(format!(
                    "Multiple dictionaries defined in argument of state '{id}' in SLS '{sls}'"
                ));
            }
            match value.as_list() {
                None if key == "names" => {
                    refuse(format!(
                        "The 'names' argument in state '{id}' in SLS '{sls}' needs to be formed as a list"
                    ));
                }
                None if is_requisite => {
                    refuse(format!(
                        "The {key} statement in state '{id}' in SLS '{sls}' needs to be formed as a list"
                    ));
                }
                Some(entries) if is_requisite => {
                    self.requisites.insert(id, (&clause.module, HashMap::new()));
                    for message in entries
                        .iter()
                        .filter_map(|entry| self.requisite_fault(id, clause, entry))
                        .collect::<Vec<_>>()
                    {
                        self.faults
                            .push(clause.place.mentioning(key).fault(message));
                    }
                }
                _ => {}
            }
        }
    }

    fn requisite_fault(
        &mut self,
        id: &'a str,
        clause: &'a Clause,
        entry: &'a Value,
    ) -> Option<String> {
        let sls = &clause.place.sls.name;
        let Some((module, target)) = entry
            .as_str()
            .map(|_| ("id", entry))
            .or(super::first_entry(entry))
        else {
            return Some(format!(
                "Requisite declaration {entry} in SLS {sls} is not formed as a single key dictionary"
            ));
        };
        if let Some((meant, _)) = module.split_once('.') {
            return Some(format!(
                "Invalid requisite type '{module}' in state '{id}', in SLS '{sls}'. \
                 Requisite types must not contain dots, did you mean '{meant}'?"
            ));
        }
        if matches!(target, Value::List(_) | Value::Map(_) | Value::Null) {
            return Some(format!(
                "Illegal requisite \"{target}\", please check your syntax."
            ));
        }
        // Two states that name each other. Longer cycles fail the states when they run.
        let target = target.as_str()?;
        self.requisites.get_mut(id)?.1.insert(target, module);
        let (their_module, theirs) = self.requisites.get(target)?;
        (*their_module == module && theirs.get(id) == Some(&clause.module.as_str())).then(|| {
            format!("A recursive requisite was found, SLS \"{sls}\" ID \"{id}\" ID \"{target}\"")
        })
    }
}
