//! Renders SLS files and all that they include into one [`High`].

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;
use indexmap::map::Entry;

use super::high::{Declaration, High};
use super::{first_entry, parse};
use crate::data::spelling::{MOST_SUGGESTIONS, nearest_sls};
use crate::data::{Map, Value};
use crate::engine::Session;
use crate::engine::fault::{Fault, Place, SlsFile};
use crate::map;
use crate::render::{self, FactEdits, TemplateFile};
use crate::system::glob;
use crate::tree::tops::TopMatch;
use crate::tree::{Files, sls};

/// Far beyond any real tree, and well within the stack.
const DEEPEST_INCLUDE: usize = 200;
pub const FIRST_AUTOMATIC_ORDER: i64 = 10_000;

/// Who asks for an SLS.
#[derive(Clone, Copy)]
enum Asker<'a> {
    CommandLine {
        /// Another environment that does not have it.
        also_searched: Option<&'a str>,
    },
    Top(&'a TopMatch),
    Include {
        place: &'a Place,
        as_written: &'a str,
    },
}

pub struct Loader<'a> {
    session: &'a Session<'a>,
    high: High,
    /// By environment and name. Each SLS is read once, which also ends a cycle of includes.
    loaded: HashSet<(String, String)>,
    next_order: Option<i64>,
    fact_edits: FactEdits,
    excuse: &'a dyn Fn() -> Option<String>,
}

impl<'a> Loader<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        let is_ordered = session
            .config()
            .opts
            .get("state_auto_order")
            .is_none_or(Value::is_true);
        Self {
            session,
            high: High::default(),
            loaded: HashSet::new(),
            next_order: is_ordered.then_some(FIRST_AUTOMATIC_ORDER),
            fact_edits: FactEdits::default(),
            excuse: &|| None,
        }
    }

    /// `excuse` is asked after each SLS. If it says what the SLS lacked, that is set aside and is
    /// no fault.
    #[must_use]
    pub fn excusing(self, excuse: &'a dyn Fn() -> Option<String>) -> Self {
        Self { excuse, ..self }
    }

    pub fn add_from_top(&mut self, entry: &TopMatch) {
        self.add_matching(&entry.saltenv, &entry.sls, Asker::Top(entry));
    }

    /// Adds the SLS files that a name or a glob stands for.
    pub fn add(&mut self, saltenv: &str, pattern: &str) {
        self.add_matching(
            saltenv,
            pattern,
            Asker::CommandLine {
                also_searched: None,
            },
        );
    }

    /// Without an environment, a name is looked for in `base` and then in `user`.
    pub fn add_named(&mut self, saltenv: Option<&str>, pattern: &str) -> Result<()> {
        let files = self.session.files();
        let found_in = Self::environment_of(files, saltenv, pattern)?;
        let has_user = || files.environments().iter().any(|name| name == "user");
        let also_searched = Some("user").filter(|_| saltenv.is_none() && has_user());
        let saltenv = found_in.or(saltenv).unwrap_or("base");
        self.add_matching(saltenv, pattern, Asker::CommandLine { also_searched });
        Ok(())
    }

    /// Where [`Loader::add_named`] finds the name, if it does.
    pub fn environment_of<'e>(
        files: &dyn Files,
        saltenv: Option<&'e str>,
        pattern: &str,
    ) -> Result<Option<&'e str>> {
        for saltenv in saltenv.map_or(vec!["base", "user"], |only| vec![only]) {
            if !sls::expand(files, saltenv, pattern)?.is_empty() {
                return Ok(Some(saltenv));
            }
        }
        Ok(None)
    }

    /// All that the tops give to a machine.
    pub fn highstate(session: &'a Session<'a>, matches: &[TopMatch]) -> High {
        let mut loader = Self::new(session);
        matches.iter().for_each(|entry| loader.add_from_top(entry));
        loader.finish()
    }

    /// Adds a template that is not in the roots.
    pub fn add_text(&mut self, saltenv: &str, origin: &str, source: Vec<u8>) {
        let (saltenv, name, origin) = (saltenv.to_owned(), origin.to_owned(), origin.to_owned());
        self.render(
            SlsFile {
                saltenv,
                name,
                origin,
                included_from: Vec::new(),
                source: source.into(),
            },
            "",
        );
    }

    pub fn finish(self) -> High {
        self.high
    }

    fn add_matching(&mut self, saltenv: &str, pattern: &str, asker: Asker) {
        if let Err(error) = self.try_add_matching(saltenv, pattern, asker) {
            self.refuse(
                asker,
                Fault::from_error(&format!("Cannot read SLS '{saltenv}:{pattern}'"), &error),
            );
        }
    }

    fn try_add_matching(&mut self, saltenv: &str, pattern: &str, asker: Asker) -> Result<()> {
        let mut names = Vec::new();
        if glob::has_wildcard(pattern) {
            names = sls::matching(self.session.files(), saltenv, pattern)?;
        }
        if names.is_empty() {
            names.push(pattern.to_owned());
        }
        names
            .into_iter()
            .try_for_each(|name| self.add_one(saltenv, name, asker))
    }

    fn add_one(&mut self, saltenv: &str, name: String, asker: Asker) -> Result<()> {
        let key = (saltenv.to_owned(), name.clone());
        if self.loaded.contains(&key) {
            return Ok(());
        }
        let files = self.session.files();
        let Some(path) = sls::find(files, saltenv, &name)? else {
            let fault = self.not_found(saltenv, &name, asker)?;
            self.refuse(asker, fault);
            self.high.missing_files.push(name);
            return Ok(());
        };
        let mut included_from = Vec::new();
        if let Asker::Include { place, .. } = asker {
            included_from.push(place.sls.name.clone());
            included_from.extend_from_slice(&place.sls.included_from);
        }
        if included_from.len() > DEEPEST_INCLUDE {
            self.refuse(
                asker,
                Fault::new(format!(
                    "Includes are nested more than {DEEPEST_INCLUDE} deep"
                )),
            );
            return Ok(());
        }
        self.loaded.insert(key);
        let source = files.read(saltenv, &path)?.unwrap_or_default();
        let origin = files.origin(saltenv, &path);
        self.render(
            SlsFile {
                saltenv: saltenv.to_owned(),
                name,
                origin,
                included_from,
                source: source.into(),
            },
            &path,
        );
        Ok(())
    }

    fn not_found(&self, saltenv: &str, name: &str, asker: Asker) -> Result<Fault> {
        let files = self.session.files();
        let environments = files.environments();
        if !environments.iter().any(|known| known == saltenv) {
            let message = format!("No matching salt environment for environment '{saltenv}' found");
            return Ok(Fault::new(message).suggesting(saltenv, environments));
        }
        let mut message = match asker {
            Asker::Include { .. } => format!(
                "Specified SLS {name} in saltenv {saltenv} is not available on the salt master or through a configured fileserver"
            ),
            _ => format!("No matching sls found for '{name}' in env '{saltenv}'"),
        };
        if let Asker::CommandLine {
            also_searched: Some(other),
        } = asker
        {
            message += &format!("\nIt is not in env '{other}' either.");
        }
        for other in &environments {
            if sls::find(files, other, name)?.is_some() {
                message += &format!("\nIt is in env '{other}'.");
            }
        }
        if self.high.faults.len() >= MOST_SUGGESTIONS {
            return Ok(Fault::new(message));
        }
        // A name on the command line is looked for in more than one environment.
        let mut candidates = sls::matching(files, saltenv, "*")?;
        if matches!(asker, Asker::CommandLine { .. }) {
            for other in environments.iter().filter(|other| *other != saltenv) {
                candidates.extend(sls::matching(files, other, "*")?);
            }
        }
        Ok(Fault::new(message).with_suggestion(nearest_sls(name, &candidates)))
    }

    /// Records a fault at the place that asked for an SLS.
    fn refuse(&mut self, asker: Asker, fault: Fault) {
        self.high.faults.push(match asker {
            Asker::CommandLine { .. } => fault,
            Asker::Top(entry) => Place::in_top(&entry.origin, &entry.source, entry.line)
                .mentioning(&entry.sls)
                .fault(fault.message),
            Asker::Include { place, as_written } => {
                place.mentioning(as_written).fault(fault.message)
            }
        });
    }

    fn render(&mut self, sls: SlsFile, path: &str) {
        let sls = Rc::new(sls);
        self.high.files.push(sls.clone());
        let source = TemplateFile {
            saltenv: &sls.saltenv,
            path,
            origin: &sls.origin,
            sls: Some(&sls.name),
            bytes: &sls.source.bytes,
        };
        let session = self.session.in_environment(&sls.saltenv);
        let rendered = self.fact_edits.around(&source, || {
            render::render_data(&session, &source, &Map::new())
        });
        if let Some(excuse) = (self.excuse)() {
            let message = format!("SLS '{}' {excuse}", sls.name);
            let place = Place { sls, line: None };
            let asked_at =
                rendered.map_or_else(|error| place.render_fault(&error), |_| place.fault(""));
            return self.high.unjudged.push(Fault {
                message,
                ..asked_at
            });
        }
        let mut declared = ["include", "exclude", "extends"].into_iter();
        let is_declared = |key: &&str| {
            rendered
                .as_ref()
                .is_ok_and(|file| file.data.get(key).is_some())
        };
        if path.is_empty()
            && let Some(key) = declared.find(is_declared)
        {
            return self.high.faults.push(Fault::new(format!(
                "The '{key}' declaration found on '{}' is invalid when rendering single templates",
                sls.origin
            )));
        }
        let contents = match rendered {
            Ok(rendered) => parse::parse(&sls, rendered),
            Err(error) => {
                return self
                    .high
                    .faults
                    .push(Place { sls, line: None }.render_fault(&error));
            }
        };
        self.high.faults.extend(contents.faults);
        self.high.extensions.extend(contents.extensions);
        self.high.exclusions.extend(contents.exclusions);

        let first = self.high.declarations.len();
        self.high.declarations.reserve(contents.declarations.len());
        contents
            .declarations
            .into_iter()
            .for_each(|(id, declaration)| self.declare(id, declaration));
        let own = first..self.high.declarations.len();

        let place = Place {
            sls,
            line: contents.include_line,
        };
        for entry in &contents.includes {
            self.include(&place, path.ends_with("/init.sls"), entry);
        }
        // Numbered only now, so that what a file includes runs before its own states.
        own.for_each(|index| self.number(index));
    }

    fn declare(&mut self, id: String, declaration: Declaration) {
        match self.high.declarations.entry(id) {
            Entry::Vacant(free) => drop(free.insert(declaration)),
            Entry::Occupied(taken) => {
                let (first, second) = (&taken.get().place, &declaration.place);
                self.high.faults.push(second.fault(format!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique.\n    \
                     The conflicting ID is '{}' and is found in SLS '{}:{}' and SLS '{}:{}'\n\
                     It is first declared at {}.",
                    taken.key(),
                    first.sls.saltenv,
                    first.sls.name,
                    second.sls.saltenv,
                    second.sls.name,
                    first.fault("").location(),
                )));
            }
        }
    }

    fn number(&mut self, index: usize) {
        let Some(next_order) = &mut self.next_order else {
            return;
        };
        for clause in &mut self.high.declarations[index].clauses {
            if !clause.arguments().any(|(key, _)| key == "order") {
                clause.items.reserve_exact(1);
                clause.items.push(map! { "order" => *next_order }.into());
                *next_order += 1;
            }
        }
    }

    fn include(&mut self, place: &Place, is_init: bool, entry: &Value) {
        let sls = &place.sls;
        let (saltenv, name) = first_entry(entry).unwrap_or((&sls.saltenv, entry));
        let Some(as_written) = name.as_str() else {
            let message = format!(
                "Include '{entry}' in SLS '{}:{}' is not the name of an SLS",
                sls.saltenv, sls.name
            );
            return self.high.faults.push(place.fault(message));
        };
        let asker = Asker::Include { place, as_written };
        match absolute_name(&sls.name, is_init, as_written) {
            Some(name) => self.add_matching(saltenv, &name, asker),
            None => self.refuse(asker, Fault::new(format!(
                "Attempted relative include of '{as_written}' within SLS '{}:{}' goes beyond top level package",
                sls.saltenv, sls.name
            ))),
        }
    }
}

/// Each leading dot goes up one level, starting from the including file. `None` above the top.
fn absolute_name(includer: &str, is_init: bool, name: &str) -> Option<String> {
    let rest = name.trim_start_matches('.');
    if rest.len() == name.len() {
        return Some(name.to_owned());
    }
    let mut parts: Vec<&str> = includer
        .split('.')
        .chain(is_init.then_some("init"))
        .collect();
    parts.truncate(parts.len().checked_sub(name.len() - rest.len())?);
    parts.push(rest);
    Some(parts.join("."))
}
