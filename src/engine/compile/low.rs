//! States one by one, in the order in which they are tried.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::high::{Clause, High, provenance};
use crate::data::{Map, Value};
use crate::engine::fault::{Place, SlsFile};
use crate::map;

/// One call of one state function.
#[derive(Clone, Debug)]
pub struct Low {
    pub module: String,
    pub function: String,
    pub id: String,
    /// Text, unless `names` held something else; such a state fails when it runs.
    pub name: Value,
    /// With requisites and global arguments, without `name` and `order`. The entries of one `names`
    /// share them.
    pub arguments: Rc<Map>,
    pub order: Value,
    /// The SLS that declares the ID.
    pub sls: Rc<SlsFile>,
    /// Where the state is written: in another SLS, if `extend` added it.
    pub place: Place,
}

impl Low {
    /// `module.function`
    pub fn full_name(&self) -> String {
        [self.module.as_str(), &self.function].join(".")
    }

    /// The key of its result.
    pub fn tag(&self) -> String {
        [
            &*self.module,
            &self.id,
            &self.name.to_text(),
            &self.function,
        ]
        .join("_|-")
    }

    /// As `state.show_low_sls` prints it.
    pub fn to_value(&self) -> Value {
        let mut low = map! { "state" => &self.module, "name" => &self.name };
        low.extend(provenance(&self.sls));
        low.insert("__id__", &self.id);
        low.extend(&*self.arguments);
        low.insert("order", &self.order);
        low.insert("fun", &self.function);
        low.into()
    }
}

impl High {
    pub fn into_low(self) -> Vec<Low> {
        let mut states = Vec::with_capacity(self.declarations.len());
        for (id, declaration) in self.declarations {
            for clause in declaration.clauses {
                expand(&id, &declaration.place.sls, clause, &mut states);
            }
        }
        sort(states)
    }
}

/// A state and, if it comes from `names`, its position there.
type Unordered = (Low, Option<u32>);

fn expand(id: &str, sls: &Rc<SlsFile>, clause: Clause, states: &mut Vec<Unordered>) {
    let Some(function) = clause.functions().next().map(str::to_owned) else {
        return;
    };
    let mut low = Low {
        module: clause.module,
        function,
        id: id.to_owned(),
        name: id.into(),
        arguments: Rc::default(),
        order: Value::Null,
        sls: sls.clone(),
        place: clause.place,
    };
    // Two of the items are the function and its order.
    let (mut names, mut arguments) = (
        Vec::new(),
        Map::with_capacity(clause.items.len().saturating_sub(2)),
    );
    for item in clause.items {
        let Value::Map(entries) = item else { continue };
        for (key, value) in entries {
            match (key.as_str(), value) {
                (Some("names"), Value::List(more)) => names.extend(more),
                (Some("name"), name @ Value::Str(_)) => low.name = name,
                (Some("name"), _) => low.name = id.into(),
                (Some("state" | "fun" | "names"), _) => {}
                (Some("order"), order) => low.order = order,
                (_, value) => drop(arguments.insert(key, value)),
            }
        }
    }
    low.arguments = Rc::new(arguments);
    if names.is_empty() {
        return states.push((low, None));
    }
    let mut seen = HashSet::new();
    // A mapping is told by its text, as all mappings hash alike.
    names.retain(|entry| seen.insert((entry.type_name(), entry.to_string())));
    states.extend(
        (1..)
            .zip(&names)
            .map(|(position, entry)| (named(&low, entry, &clause.by_entry), Some(position))),
    );
}

/// An entry of `names` is a name, or a name with a list of arguments of its own.
fn named(template: &Low, entry: &Value, by_entry: &HashMap<String, Vec<Value>>) -> Low {
    let mut low = template.clone();
    let (name, own) = entry
        .as_map()
        .and_then(|entry| entry.iter().next())
        .unwrap_or((entry, &Value::Null));
    low.name = name.clone();
    for (key, value) in own.one_or_many().iter().filter_map(Value::as_map).flatten() {
        match key.as_str() {
            Some("name") => low.name = value.clone(),
            Some("order") => low.order = value.clone(),
            _ => drop(Rc::make_mut(&mut low.arguments).insert(key, value)),
        }
    }
    let added = name.as_str().and_then(|name| by_entry.get(name));
    for (key, more) in added
        .into_iter()
        .flatten()
        .filter_map(Value::as_map)
        .flatten()
    {
        let requisite = Rc::make_mut(&mut low.arguments).entry(key);
        if let Value::List(entries) = requisite.or_insert(Value::List(Vec::new())) {
            entries.extend_from_slice(more.one_or_many());
        }
    }
    low
}

/// Turns every `order` into a number, by Salt's arithmetic, and sorts by it and then by name.
fn sort(states: Vec<Unordered>) -> Vec<Low> {
    let mut unordered = 1_i64;
    for order in states.iter().filter_map(|(low, _)| low.order.as_int()) {
        if order >= unordered {
            unordered = order.saturating_add(100);
        }
    }
    let last = unordered.saturating_add(1_000_000);
    let numbered = |(mut low, position): Unordered| {
        let written = Some(&low.order).filter(|order| !order.is_null());
        let (mut order, mut is_whole) = match written {
            Some(Value::Int(number)) => (*number as f64, true),
            Some(Value::Float(number)) => (*number, false),
            Some(Value::Bool(flag)) => (f64::from(u8::from(*flag)), true),
            Some(Value::Str(word)) if word == "first" => (0.0, true),
            Some(Value::Str(word)) if word == "last" => (last as f64, true),
            _ => (unordered as f64, true),
        };
        if let (Some(position), Some(_)) = (position, written) {
            (order, is_whole) = (order + f64::from(position) / 10_000.0, false);
        }
        if order < 0.0 {
            order += last as f64;
        }
        low.order = if is_whole {
            Value::Int(order as i64)
        } else {
            Value::Float(order)
        };
        low
    };
    let mut states = Vec::from_iter(states.into_iter().map(numbered));
    let order = |low: &Low| low.order.as_float().unwrap_or_default();
    let name = |low: &Low| format!("{}{}{}", low.module, low.name, low.function);
    states.sort_by(|left, right| {
        (order(left).total_cmp(&order(right))).then_with(|| name(left).cmp(&name(right)))
    });
    states
}
