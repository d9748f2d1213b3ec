//! `grains.*`: the static grains of a machine.

use anyhow::{Context, Result, bail};

use crate::data::arguments::{Given, Truthy};
use crate::data::{Args, Map, Value, path};
use crate::engine::{Outcome, Session, State, StateCall, Status};
use crate::render::Environment;
use crate::system::Permit;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Controller, "grains.exists", "Fail unless a grain exists.", Naming, |session, call, naming| exists(&naming.find(session, call)?)),
    state!(Controller, "grains.present", "Give a grain a value.", Present, |session, call, it| {
        present(&it.given.naming.find(session, call)?, it.given.wanted(call)?, it.force)
    }),
    state!(Controller, "grains.absent", "Empty a grain, or remove it.", Absent, |session, call, it| absent(&it.naming.find(session, call)?, &it)),
    state!(Controller, "grains.list_present", "Have values in a list grain.", WithValue, |session, call, it| {
        list_present(&it.naming.find(session, call)?, it.wanted(call)?)
    }),
    state!(Controller, "grains.list_absent", "Keep values out of a list grain.", WithValue, |session, call, it| {
        list_absent(&it.naming.find(session, call)?, it.wanted(call)?.one_or_many())
    }),
    state!(Controller, "grains.append", "Add a value to a list grain that exists.", Append, |session, call, it| {
        append(&it.given.naming.find(session, call)?, it.given.wanted(call)?, it.convert)
    }),
];

arguments! { struct Naming { delimiter: Truthy<String> } }
arguments! { struct WithValue { value: Given, naming: Naming } }
arguments! { struct Present { given: WithValue, force: bool = false } }
arguments! { struct Absent { destructive: bool = false, naming: Naming, force: bool = false } }
arguments! { struct Append { given: WithValue, convert: bool = false } }

impl Naming {
    fn find<'a>(&self, session: &'a Session<'a>, call: &StateCall) -> Result<Grain<'a>> {
        let name = call
            .name
            .replace(self.delimiter.0.as_deref().unwrap_or(":"), ":");
        let current = path::traverse(&*session.grains()?, &name, ":").cloned();
        Ok(Grain {
            session,
            name,
            current,
        })
    }
}

impl WithValue {
    fn wanted(&self, call: &StateCall) -> Result<&Value> {
        self.value
            .0
            .as_ref()
            .with_context(|| format!("Missing parameter value for state {}", call.function))
    }
}

struct Grain<'a> {
    session: &'a Session<'a>,
    /// With `:` between its keys.
    name: String,
    current: Option<Value>,
}

impl Grain<'_> {
    /// Its items; none if it is missing or empty.
    fn items(&self) -> Result<&[Value]> {
        match &self.current {
            Some(Value::List(items)) => Ok(items),
            Some(other) if other.is_true() => bail!("Grain {} is not a valid list", self.name),
            _ => Ok(&[]),
        }
    }

    /// Writes the grain, and returns what `grains.set` says that it changed.
    fn set(
        &self,
        _: Permit,
        value: impl Into<Value>,
        force: bool,
        destructive: bool,
    ) -> Result<Map> {
        let args = Args::new()
            .with(&self.name)
            .with(value)
            .with_keyword("force", force);
        let answer = self
            .session
            .call("grains.set", args.with_keyword("destructive", destructive))?;
        self.session.forget_grains();
        if !answer.get("result").is_some_and(Value::is_true) {
            bail!("{}", answer.get("comment").unwrap_or(&answer));
        }
        Ok(answer
            .get("changes")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default())
    }
}

fn exists(grain: &Grain) -> Result<Outcome> {
    Ok(match grain.current {
        Some(_) => Outcome::unchanged("Grain exists"),
        None => Outcome::failed("Grain does not exist"),
    })
}

fn present(grain: &Grain, value: &Value, force: bool) -> Result<Outcome> {
    let name = &grain.name;
    Ok(match &grain.current {
        Some(current) if current == value => Outcome::unchanged("Grain is already set"),
        _ if let Some(permit) = grain.session.permit() => Outcome::changed(
            format!("Set grain {name} to {value}"),
            grain.set(permit, value, force, false)?,
        ),
        None => Outcome::would_change(
            format!("Grain {name} is set to be added"),
            map! { "new" => name },
        ),
        Some(_) => Outcome::would_change(
            format!("Grain {name} is set to be changed"),
            map! { "changed" => map! { name => value } },
        ),
    })
}

fn absent(grain: &Grain, how: &Absent) -> Result<Outcome> {
    let (name, is_destructive) = (&grain.name, how.destructive);
    let (planned, done, changes) = match &grain.current {
        None => return Ok(Outcome::unchanged(format!("Grain {name} does not exist"))),
        Some(_) if is_destructive => (
            format!("Grain {name} is set to be deleted"),
            format!("Grain {name} was deleted"),
            map! { "deleted" => name },
        ),
        Some(Value::Null) => return Ok(Outcome::unchanged("Grain is already set")),
        Some(_) => (
            format!("Value for grain {name} is set to be deleted (None)"),
            format!("Value for grain {name} was set to None"),
            map! { "grain" => name, "value" => Value::Null },
        ),
    };
    let Some(permit) = grain.session.permit() else {
        return Ok(Outcome::would_change(planned, changes));
    };
    grain.set(permit, Value::Null, how.force, is_destructive)?;
    Ok(Outcome::changed(done, changes))
}

fn list_present(grain: &Grain, wanted: &Value) -> Result<Outcome> {
    let (name, items) = (&grain.name, grain.items()?);
    let (there, missing): (Vec<_>, Vec<_>) = wanted
        .one_or_many()
        .iter()
        .cloned()
        .partition(|value| items.contains(value));
    if missing.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "Value {wanted} is already in grain {name}"
        )));
    }
    let added = if wanted.as_list().is_some() {
        missing.clone().into()
    } else {
        wanted.clone()
    };
    let Some(permit) = grain.session.permit() else {
        let comment = match items {
            [] => format!("Grain {name} is set to be added"),
            _ => format!("Value {added} is set to be appended to grain {name}"),
        };
        return Ok(Outcome::would_change(
            comment,
            map! { "new" => grain.current.clone().unwrap_or("".into()) },
        ));
    };
    let written = grain.set(permit, [items, &missing].concat(), true, false)?;
    let mut comment = format!("Append value {added} to grain {name}");
    if !there.is_empty() {
        comment.insert_str(
            0,
            &format!(
                "Removed value {} from update due to value found in \"{name}\".\n",
                Value::from(there)
            ),
        );
    }
    Ok(Outcome::changed(comment, map! { "new" => written }))
}

fn list_absent(grain: &Grain, unwanted: &[Value]) -> Result<Outcome> {
    let (name, items) = (&grain.name, grain.items()?);
    if items.is_empty() {
        return Ok(Outcome::unchanged(format!("Grain {name} does not exist")));
    }
    let describe = |value: &Value| match (items.contains(value), grain.session.permit().is_none()) {
        (false, _) => format!("Value {value} is absent from grain {name}"),
        (true, true) => format!("Value {value} in grain {name} is set to be deleted"),
        (true, false) => format!("Value {value} was deleted from grain {name}"),
    };
    let mut outcome =
        Outcome::unchanged(unwanted.iter().map(describe).collect::<Vec<_>>().join("\n"));
    let deleted: Value = unwanted
        .iter()
        .filter(|value| items.contains(value))
        .collect();
    if deleted.is_true() {
        outcome.changes.insert("deleted", deleted);
        let kept = Value::from_iter(items.iter().filter(|item| !unwanted.contains(item)));
        match grain.session.permit() {
            None => outcome.status = Status::WouldChange,
            Some(permit) => drop(grain.set(permit, kept, true, false)?),
        }
    }
    Ok(outcome)
}

fn append(grain: &Grain, value: &Value, converts: bool) -> Result<Outcome> {
    let name = &grain.name;
    let (items, planned) = match &grain.current {
        None => bail!("Grain {name} does not exist"),
        Some(Value::List(items)) if items.contains(value) => {
            return Ok(Outcome::unchanged(format!(
                "Value {value} is already in the list for grain {name}"
            )));
        }
        Some(Value::List(items)) => (
            [items, value.one_or_many()].concat(),
            format!("Value {value} in grain {name} is set to be added"),
        ),
        Some(single) if converts => (
            [single]
                .into_iter()
                .filter(|single| !single.is_null())
                .chain([value])
                .cloned()
                .collect(),
            format!("Grain {name} is set to be converted to list and value {value} will be added"),
        ),
        Some(_) => bail!("Grain {name} is not a valid list"),
    };
    let Some(permit) = grain.session.permit() else {
        return Ok(Outcome::would_change(planned, map! { "added" => value }));
    };
    grain.set(permit, items, true, false)?;
    Ok(Outcome::changed(
        format!("Value {value} was added to grain {name}"),
        map! { "added" => value },
    ))
}
