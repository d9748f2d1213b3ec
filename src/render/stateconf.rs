//! The `stateconf` renderer: IDs that are local to a file, and settings that its includer can change.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};

use super::{Environment, Rendered, answers};
use crate::data::{Map, Value, harmless};
use crate::map;

const SETTER: &str = "stateconf.set";
const NOT_IDS: [&str; 3] = ["include", "exclude", "extend"];
const REQUISITES: [&str; 7] = [
    "listen",
    "onchanges",
    "onfail",
    "prereq",
    "require",
    "use",
    "watch",
];

/// What the files of one run have set, each by the full ID of its `stateconf.set`.
#[derive(Default)]
pub struct StateconfSettings {
    declared: RefCell<Map>,
    extended: RefCell<Map>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stateconf {
    has_no_goal: bool,
    is_ordered: bool,
    has_start: bool,
    pub takes_data: bool,
    pub is_json: bool,
}

type RenderText<'a> = &'a dyn Fn(&dyn Environment, &str, &Map) -> Result<Rendered>;

impl Stateconf {
    /// From what follows its name, such as `-o yaml . jinja`.
    pub fn parse(line: &str) -> Result<Self, String> {
        let (flags, words): (Vec<_>, Vec<_>) = line
            .split_whitespace()
            .partition(|word| word.starts_with('-'));
        let flags = flags.concat();
        if !matches!(words[..], [] | ["yaml" | "json", ".", "jinja"])
            || !flags.chars().all(|flag| "-Gosp".contains(flag))
        {
            return Err(
                "stateconf takes -G, -o, -s and -p, and `yaml . jinja` or `json . jinja`".into(),
            );
        }
        Ok(Self {
            has_no_goal: flags.contains('G'),
            is_ordered: flags.contains('o'),
            has_start: flags.contains('s'),
            takes_data: flags.contains('p'),
            is_json: words.contains(&"json"),
        })
    }

    /// What stands above the marker is rendered first, so that the rest can read its settings.
    pub fn render(
        self,
        env: &dyn Environment,
        sls: &str,
        text: &str,
        variables: &Map,
        render_text: RenderText,
    ) -> Result<Rendered> {
        let own = StateconfSettings::default();
        let known = env.stateconf_settings().unwrap_or(&own);
        let mut variables = variables.clone();
        let directory = sls.rsplit_once('.').map_or(sls, |(parent, _)| parent);
        variables.insert("sls_dir", directory.replace('.', "/"));
        let mut pass = |options: Self, text: &str| -> Result<Rendered> {
            for (id, settings) in &*known.declared.borrow() {
                let id = id.to_text();
                variables.insert(
                    id.strip_prefix(&format!("{sls}::")).unwrap_or(&id),
                    settings,
                );
            }
            let make = |env: &dyn Environment| -> Result<Rendered> {
                let mut rendered = render_text(env, text, &variables)?;
                options.rewrite(&mut rendered.data, sls)?;
                Ok(rendered)
            };
            // Later templates paste a setting as the author's own text.
            let found = RefCell::new(Vec::new());
            let noting = |env: &dyn Environment| {
                let rendered = make(env)?;
                let settings = settings_in(&rendered.data);
                found.borrow_mut().push(rendered);
                Ok(settings)
            };
            let is_in_doubt = |settings: &Value| harmless::value(settings) != *settings;
            let (settings, twin) = answers::with_twin(env, &noting, &is_in_doubt)?;
            ensure!(
                twin.is_none_or(|twin| twin == settings),
                "{SETTER} can hold an answer from the target only if that is plain words, numbers or paths"
            );
            known.note(&settings);
            Ok(found.into_inner().swap_remove(0))
        };
        if let Some(end) = end_of_settings(text) {
            let plain = Self {
                has_no_goal: true,
                ..Self::default()
            };
            pass(plain, &text[..end])?;
        }
        pass(self, text)
    }

    pub fn rewrite(self, data: &mut Value, sls: &str) -> Result<()> {
        let Value::Map(data) = data else {
            bail!("stateconf needs a mapping of states");
        };
        let mut states: Vec<Value> = Vec::new();
        for (id, mut body) in std::mem::take(data) {
            if let Value::Str(short) = &body {
                body = map! { short => Value::List(Vec::new()) }.into();
            }
            match (id.as_str().unwrap_or_default(), &mut body) {
                ("include" | "exclude", Value::List(entries)) => {
                    entries.iter_mut().try_for_each(|entry| {
                        make_absolute(entry, &|name| absolute_sls(name, sls))
                    })?;
                }
                ("extend", Value::Map(extensions)) => rename(extensions, sls)?,
                (_, Value::Map(clauses)) => {
                    let modules = Vec::from_iter(clauses.keys().map(module_of));
                    for (module, items) in modules.into_iter().zip(clauses.values_mut()) {
                        if let (true, Some(previous), Value::List(items)) =
                            (self.is_ordered, states.last(), items)
                        {
                            require_first(items, previous.clone());
                        }
                        states.push(map! { module => &id }.into());
                    }
                }
                _ => {}
            }
            data.insert(id, body);
        }
        let mut add = |id: &str, requisite: &str, states: Vec<Value>| {
            let body = map! { SETTER => vec![map! { requisite => states }] };
            ensure!(
                data.insert(id, body).is_none(),
                "stateconf makes the ID '{id}' itself"
            );
            Ok(())
        };
        if let Some(first) = states.first().filter(|_| self.has_start) {
            add(".start", "require_in", vec![first.clone()])?;
            states.push(map! { "stateconf" => ".start" }.into());
        }
        if !self.has_no_goal {
            add(".goal", "require", states)?;
        }
        rename(data, sls)
    }
}

impl StateconfSettings {
    /// An includer is rendered first, and what it extends wins.
    fn note(&self, settings: &Value) {
        let (mut declared, mut extended) = (self.declared.borrow_mut(), self.extended.borrow_mut());
        let entries = |key| {
            settings
                .get(key)
                .and_then(Value::as_map)
                .into_iter()
                .flatten()
        };
        extended.extend(entries("extended"));
        for (id, own) in entries("declared") {
            let layers = [Some(own), extended.lookup(id)].into_iter();
            declared.insert(
                id,
                Map::from_iter(layers.flatten().filter_map(Value::as_map).flatten()),
            );
        }
    }
}

fn settings_in(data: &Value) -> Value {
    let of = |states: Option<&Value>| -> Map {
        let states = states.and_then(Value::as_map).into_iter().flatten();
        let settings = states.filter_map(|(id, body)| {
            let items = body.get(SETTER).or(body.get("stateconf"))?.as_list()?;
            let mut all = Map::from_iter(items.iter().filter_map(Value::as_map).flatten());
            all.retain(|key, _| !is_requisite(key));
            (!all.is_empty()).then_some((id, all))
        });
        settings.collect()
    };
    map! { "declared" => of(Some(data)), "extended" => of(data.get("extend")) }.into()
}

/// Where a comment such as `# --- end of state config ---` begins.
fn end_of_settings(text: &str) -> Option<usize> {
    text.match_indices("end of state config")
        .find_map(|(at, _)| {
            let dashes = text[..at].trim_end().strip_suffix('-')?;
            Some(
                dashes
                    .trim_end_matches('-')
                    .trim_end()
                    .strip_suffix('#')?
                    .len(),
            )
        })
}

fn module_of(clause: &Value) -> String {
    clause
        .to_text()
        .split('.')
        .next()
        .unwrap_or_default()
        .to_owned()
}

fn is_requisite(key: &Value) -> bool {
    let key = key.to_text();
    let kind = ["_in", "_any", "_all"]
        .iter()
        .find_map(|end| key.strip_suffix(end));
    REQUISITES.contains(&kind.unwrap_or(&key))
}

fn require_first(items: &mut Vec<Value>, state: Value) {
    for item in items.iter_mut() {
        if let Value::Map(item) = item
            && let Some(Value::List(required)) = item.get_mut("require")
        {
            return required.insert(0, state);
        }
    }
    items.push(map! { "require" => vec![state] }.into());
}

/// Changes a name that starts with a dot, whether it stands alone or under a key.
fn make_absolute(entry: &mut Value, absolute: &dyn Fn(&str) -> Result<String>) -> Result<()> {
    match entry {
        Value::Str(name) if name.starts_with('.') => *name = absolute(name)?,
        Value::Map(entry) => entry
            .values_mut()
            .try_for_each(|name| make_absolute(name, absolute))?,
        _ => {}
    }
    Ok(())
}

/// Each dot goes up a level. Unlike in a plain `include`, an `init.sls` is no level of its own.
fn absolute_sls(name: &str, sls: &str) -> Result<String> {
    let rest = name.trim_start_matches('.');
    let mut parts = Vec::from_iter(sls.split('.'));
    let kept = parts.len().checked_sub(name.len() - rest.len());
    parts.truncate(kept.with_context(|| format!("'{name}' goes beyond top level package"))?);
    parts.push(rest);
    Ok(parts.join("."))
}

/// `.a` is `SLS::a`, and `.other::a` is that of a neighbour.
fn absolute_id(id: &str, sls: &str) -> Result<String> {
    if id.contains("::") {
        return absolute_sls(id, sls);
    }
    // Salt splits at the last dot, also where that is within the ID.
    let full = absolute_sls(id, &format!("{sls}."))?;
    Ok(full
        .rsplit_once('.')
        .map_or(full.clone(), |(file, id)| format!("{file}::{id}")))
}

/// As in Salt, the renamed states move to the end.
fn rename(states: &mut Map, sls: &str) -> Result<()> {
    let mut renamed = Vec::new();
    for (id, mut body) in std::mem::take(states) {
        let text = id.to_text();
        if let (Value::Map(clauses), false) = (&mut body, NOT_IDS.contains(&&*text)) {
            let modules = Vec::from_iter(clauses.keys().map(module_of));
            for (module, items) in modules.into_iter().zip(clauses.values_mut()) {
                let Value::List(items) = items else { continue };
                for item in items.iter_mut() {
                    if let Value::Map(item) = item
                        && item.keys().next().is_some_and(is_requisite)
                        && let Some(Value::List(entries)) = item.values_mut().next()
                    {
                        let mut entries = entries.iter_mut().filter(|it| it.as_map().is_some());
                        entries.try_for_each(|entry| {
                            make_absolute(entry, &|id| absolute_id(id, sls))
                        })?;
                    }
                }
                let is_named =
                    module == "stateconf" || items.iter().any(|it| it.get("name").is_some());
                if let Some(name) = text.strip_prefix('.').filter(|_| !is_named) {
                    items.insert(0, map! { "name" => name }.into());
                }
            }
        }
        match text.starts_with('.') {
            true => renamed.push((absolute_id(&text, sls)?, body)),
            false => drop(states.insert(id, body)),
        }
    }
    for (id, body) in renamed {
        ensure!(
            states.insert(&id, body).is_none(),
            "two states would have the ID '{id}'"
        );
    }
    Ok(())
}
