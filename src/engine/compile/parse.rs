//! Reads one rendered SLS: its includes, extensions, exclusions and declarations.

use std::collections::HashSet;
use std::rc::Rc;

use super::high::{Clause, Declaration};
use crate::data::{Map, Value};
use crate::engine::fault::{Fault, Place, SlsFile};
use crate::render::Rendered;

#[derive(Default)]
pub(super) struct Contents {
    pub includes: Vec<Value>,
    pub include_line: Option<u32>,
    pub declarations: Vec<(String, Declaration)>,
    pub extensions: Vec<(String, Declaration)>,
    pub exclusions: Vec<Value>,
    pub faults: Vec<Fault>,
}

pub(super) fn parse(sls: &Rc<SlsFile>, mut rendered: Rendered) -> Contents {
    let data = std::mem::take(&mut rendered.data);
    let mut parser = Parser {
        sls,
        rendered: &rendered,
        contents: Contents::default(),
    };
    match data {
        Value::Map(entries) => {
            parser.contents.declarations.reserve(entries.len());
            (entries.into_iter()).for_each(|(key, body)| parser.entry(&key, body));
        }
        nothing if !nothing.is_true() => {}
        _ => parser.refuse(
            &[],
            format!("SLS {} does not render to a dictionary", sls.name),
        ),
    }
    parser.contents
}

struct Parser<'a> {
    sls: &'a Rc<SlsFile>,
    rendered: &'a Rendered,
    contents: Contents,
}

impl Parser<'_> {
    fn place(&self, keys: &[&Value]) -> Place {
        // Lines are known two keys deep, so the states of an extension take the line of their ID.
        let line = self.rendered.line_of(keys);
        Place {
            sls: self.sls.clone(),
            line,
        }
    }

    fn refuse(&mut self, keys: &[&Value], message: String) {
        self.contents.faults.push(self.place(keys).fault(message));
    }

    fn entry(&mut self, key: &Value, body: Value) {
        let sls = &self.sls.name;
        match (key.as_str(), body) {
            (Some("include"), Value::List(includes)) => {
                self.contents.includes = includes;
                self.contents.include_line = self.place(&[key]).line;
            }
            (Some("include"), _) => self.refuse(&[key], format!("Include Declaration in SLS {sls} is not formed as a list")),
            (Some("exclude"), Value::List(exclusions)) => self.contents.exclusions = exclusions,
            (Some("exclude"), _) => self.refuse(&[key], format!("Exclude Declaration in SLS {sls} is not formed as a list")),
            (Some("extend"), Value::Map(extensions)) => {
                extensions.into_iter().for_each(|(id, body)| self.extension(&[key, &id], &id.to_string(), body));
            }
            (Some("extend"), _) => self.refuse(&[key], format!("Extension value in SLS '{sls}' is not a dictionary")),
            (Some(id), Value::Str(short)) if short.contains('.') => {
                self.declare(key, id, crate::map! { short => Value::List(Vec::new()) });
            }
            (Some(id), Value::Map(body)) => self.declare(key, id, body),
            (Some(id), _) => self.refuse(&[key], format!("ID {id} in SLS {sls} is not a dictionary")),
            (None, _) => self.refuse(
                &[key],
                format!("ID '{key}' in SLS '{sls}' is not formed as a string, but is a {}. It may need to be quoted.", key.type_name()),
            ),
        }
    }

    fn declare(&mut self, key: &Value, id: &str, body: Map) {
        // Salt keeps such names for itself.
        if !id.starts_with("__") {
            let declaration = self.declaration(&[key], id, body);
            self.contents
                .declarations
                .push((id.to_owned(), declaration));
        }
    }

    fn extension(&mut self, keys: &[&Value], id: &str, body: Value) {
        let Value::Map(body) = body else {
            let sls = &self.sls.name;
            return self.refuse(
                keys,
                format!("Extension name '{id}' in SLS '{sls}' is not a dictionary"),
            );
        };
        let declaration = self.declaration(keys, id, body);
        self.contents.extensions.push((id.to_owned(), declaration));
    }

    fn declaration(&mut self, keys: &[&Value], id: &str, body: Map) -> Declaration {
        let sls = &self.sls.name;
        let (mut plain, mut dotted) = (Vec::with_capacity(body.len()), Vec::new());
        for (key, items) in body {
            let keys = [keys, &[&key]].concat();
            let (name, mut items) = match (key.as_str(), items) {
                (Some(name), _) if name.starts_with("__") => continue,
                (Some(name), Value::List(items)) => (name, items),
                (Some(_), Value::Null) => {
                    self.refuse(&keys, format!(
                        "ID '{id}' in SLS '{sls}' contains a short declaration ({key}) with a trailing colon. \
                         When not passing any arguments to a state, the colon must be omitted."
                    ));
                    continue;
                }
                _ => {
                    self.refuse(
                        &keys,
                        format!("State '{id}' in SLS '{sls}' is not formed as a list"),
                    );
                    continue;
                }
            };
            let mut parts = name.split('.');
            let module = parts.next().unwrap_or_default().to_owned();
            let function = parts.next();
            items.extend(function.map(Value::from));
            let clause = Clause {
                module,
                items,
                by_entry: Default::default(),
                place: self.place(&keys),
            };
            if function.is_some() {
                &mut dotted
            } else {
                &mut plain
            }
            .push(clause);
        }
        // Salt moves a dotted key to the end as it splits it, and the order of states follows.
        plain.append(&mut dotted);
        let mut seen = HashSet::new();
        for clause in plain.iter().filter(|_| plain.len() > 1) {
            if !seen.insert(&clause.module) {
                let message = format!(
                    "ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"
                );
                self.contents.faults.push(clause.place.fault(message));
            }
        }
        Declaration {
            place: self.place(keys),
            clauses: plain,
        }
    }
}
