//! Arguments that a state does not declare. One that is a slip for a real one fails the state:
//! to go on without `mode`, `unless` or `replace` would do what the author ruled out.

use crate::data::spelling::{mentions, nearest};
use crate::data::{Map, Value};
use crate::engine::compile::{FIRST_AUTOMATIC_ORDER, Low};
use crate::engine::fault::Fault;
use crate::engine::{DeclaredFiles, Function, Session, Supplier, keywords};
use crate::tree::EntryKind;

/// The built-in function that an old-style `module.run` calls.
pub fn called_function(session: &Session, low: &Low) -> Option<&'static Function> {
    let name = low.name.as_str().filter(|_| low.module == "module")?;
    session.catalog().function(name)
}

pub struct Stray<'a> {
    pub session: &'a Session<'a>,
    pub low: &'a Low,
    pub key: String,
    pub is_users_own: bool,
    /// The state shows it to its template.
    pub is_variable: bool,
}

impl Stray<'_> {
    /// Returns the warning for an argument that nothing will read.
    pub fn judge<'n>(
        &self,
        declared: impl Iterator<Item = &'n str>,
    ) -> Result<Option<String>, Box<Fault>> {
        let (key, state) = (&self.key, self.low.full_name());
        let mut known: Vec<_> = declared.filter(|name| !name.starts_with("__")).collect();
        // The order of a hash set must not choose between two that are equally near.
        known.sort_unstable();
        let of_function = called_function(self.session, self.low).map(Function::arguments);
        known.extend(of_function.iter().flatten().map(|argument| argument.name));
        if known.contains(&key.strip_prefix("m_").unwrap_or(key)) {
            return Ok(None);
        }
        known.extend(["name", "names"].into_iter().chain(keywords::REQUISITES));
        // `user` is far more often misplaced than a misspelling of `use`.
        known.extend(keywords::OTHER_GLOBALS.iter().filter(|key| **key != "use"));

        let lower = key.to_lowercase();
        let in_other_case = known.contains(&lower.as_str()).then(|| lower.clone());
        let Some(meant) = in_other_case.or_else(|| nearest(&lower, known)) else {
            return Ok(Some(format!(
                "'{key}' is not an argument of {state}, and is ignored."
            )));
        };
        if self.is_given(&meant) {
            return Ok(Some(format!(
                "'{key}' is not an argument of {state}, and is ignored. Did you mean '{meant}'?"
            )));
        }
        if self.is_read_by_author() {
            return Ok(None);
        }
        let mut message = format!("'{key}' is not an argument of {state}. Did you mean '{meant}'?");
        if self.is_variable {
            message += " If it is a variable for the template, put it under `context`.";
        }
        Err(self.low.place.mentioning(key).fault(message).into())
    }

    fn is_given(&self, argument: &str) -> bool {
        match argument {
            "name" | "names" => self.low.name.as_str() != Some(&self.low.id),
            "order" => self
                .low
                .order
                .as_float()
                .is_some_and(|order| order < FIRST_AUTOMATIC_ORDER as f64),
            _ => self.low.arguments.contains(argument),
        }
    }

    /// Whether the author's template or Python module has the word, and so means it.
    fn is_read_by_author(&self) -> bool {
        let is_of_own_function =
            self.low.module == "module" && called_function(self.session, self.low).is_none();
        if self.is_users_own || is_of_own_function {
            return self.session.own_modules().mention(&self.key);
        }
        self.is_variable && self.is_in_template()
    }

    fn is_in_template(&self) -> bool {
        let mut arguments = Map::clone(&self.low.arguments);
        arguments.insert("name", &self.low.name);
        let files = DeclaredFiles::of_function(self.session, &self.low.sls.saltenv, &arguments);
        let has_the_word = |url: &str| {
            let mut bytes = Vec::new();
            // A variable is followed by a dot as often as not.
            let is_read = files.fetch(url, &mut bytes).is_ok();
            let text = String::from_utf8_lossy(&bytes).replace(['.', '#', '/', '-'], " ");
            is_read && mentions(&text, &self.key)
        };
        let has_it_below = |url: &str| {
            let mut entries = files.list(url).into_iter().flatten();
            let (directory, query) = url.split_at(url.find('?').unwrap_or(url.len()));
            entries.any(|entry| {
                entry.kind == EntryKind::File
                    && has_the_word(&format!(
                        "{}/{}{query}",
                        directory.trim_end_matches('/'),
                        entry.path
                    ))
            })
        };
        let sources = arguments.get("source").unwrap_or(&self.low.name);
        let mut urls = sources.one_or_many().iter().filter_map(Value::as_str);
        urls.any(|url| has_the_word(url) || has_it_below(url))
    }
}
