//! `grains.*`: the static grains of a machine.

use anyhow::{Result, bail};

use crate::data::{Args, Map, Value, path};
use crate::engine::{Outcome, Session, State, StateCall, Status};
use crate::map;
use crate::render::Environment;

#[rustfmt::skip]
pub const STATES: &[State] = &[
    State::controller("grains.exists", "Fail unless a grain exists.", "delimiter", |s, c| with_grain(s, c, exists)),
    State::controller("grains.present", "Give a grain a value.", "value delimiter force", |s, c| with_grain(s, c, present)),
    State::controller("grains.absent", "Empty a grain, or remove it.", "destructive delimiter force", |s, c| with_grain(s, c, absent)),
    State::controller("grains.list_present", "Have values in a list grain.", "value delimiter", |s, c| with_grain(s, c, list_present)),
    State::controller("grains.list_absent", "Keep values out of a list grain.", "value delimiter", |s, c| with_grain(s, c, list_absent)),
    State::controller("grains.append", "Add a value to a list grain that exists.", "value convert delimiter", |s, c| with_grain(s, c, append)),
];

struct Grain<'a> {
    session: &'a Session<'a>,
    call: &'a StateCall,
    /// With `:` between its keys.
    name: String,
    current: Option<Value>,
}

fn with_grain(
    session: &Session,
    call: &StateCall,
    body: fn(&Grain) -> Result<Outcome>,
) -> Result<Outcome> {
    let delimiter = call
        .params
        .text("delimiter")?
        .filter(|delimiter| !delimiter.is_empty());
    let name = call.name.replace(delimiter.as_deref().unwrap_or(":"), ":");
    let current = path::traverse(&*session.grains()?, &name, ":").cloned();
    body(&Grain {
        session,
        call,
        name,
        current,
    })
}

impl Grain<'_> {
    fn wanted(&self) -> Result<&Value> {
        match self.call.params.named.get("value") {
            Some(value) => Ok(value),
            None => bail!("Missing parameter value for state {}", self.call.function),
        }
    }

    /// Its items; none if it is missing or empty.
    fn items(&self) -> Result<&[Value]> {
        match &self.current {
            Some(Value::List(items)) => Ok(items),
            Some(other) if other.is_true() => bail!("Grain {} is not a valid list", self.name),
            _ => Ok(&[]),
        }
    }

    /// Writes the grain, and returns what `grains.set` says that it changed.
    fn set(&self, value: impl Into<Value>, force: bool) -> Result<Map> {
        let args = Args::new()
            .with(&self.name)
            .with(value)
            .with_keyword("force", force);
        let answer = self.session.call(
            "grains.set",
            args.with_keyword("destructive", self.call.params.flag("destructive", false)),
        )?;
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

    fn is_forced(&self) -> bool {
        self.call.params.flag("force", false)
    }
}

fn exists(grain: &Grain) -> Result<Outcome> {
    Ok(match grain.current {
        Some(_) => Outcome::unchanged("Grain exists"),
        None => Outcome::failed("Grain does not exist"),
    })
}

fn present(grain: &Grain) -> Result<Outcome> {
    let (name, value) = (&grain.name, grain.wanted()?);
    Ok(match &grain.current {
        Some(current) if current == value => Outcome::unchanged("Grain is already set"),
        _ if !grain.call.test => Outcome::changed(
            format!("Set grain {name} to {value}"),
            grain.set(value, grain.is_forced())?,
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

fn absent(grain: &Grain) -> Result<Outcome> {
    let (name, is_destructive) = (&grain.name, grain.call.params.flag("destructive", false));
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
    if grain.call.test {
        return Ok(Outcome::would_change(planned, changes));
    }
    grain.set(Value::Null, grain.is_forced())?;
    Ok(Outcome::changed(done, changes))
}

fn list_present(grain: &Grain) -> Result<Outcome> {
    let (name, wanted, items) = (&grain.name, grain.wanted()?, grain.items()?);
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
    if grain.call.test {
        let comment = match items {
            [] => format!("Grain {name} is set to be added"),
            _ => format!("Value {added} is set to be appended to grain {name}"),
        };
        return Ok(Outcome::would_change(
            comment,
            map! { "new" => grain.current.clone().unwrap_or("".into()) },
        ));
    }
    let written = grain.set([items, &missing].concat(), true)?;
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

fn list_absent(grain: &Grain) -> Result<Outcome> {
    let (name, unwanted, items) = (&grain.name, grain.wanted()?.one_or_many(), grain.items()?);
    if items.is_empty() {
        return Ok(Outcome::unchanged(format!("Grain {name} does not exist")));
    }
    let describe = |value: &Value| match (items.contains(value), grain.call.test) {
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
        if grain.call.test {
            outcome.status = Status::WouldChange;
        } else {
            grain.set(
                items
                    .iter()
                    .filter(|item| !unwanted.contains(item))
                    .collect::<Value>(),
                true,
            )?;
        }
    }
    Ok(outcome)
}

fn append(grain: &Grain) -> Result<Outcome> {
    let (name, value) = (&grain.name, grain.wanted()?);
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
        Some(single) if grain.call.params.flag("convert", false) => (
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
    if grain.call.test {
        return Ok(Outcome::would_change(planned, map! { "added" => value }));
    }
    grain.set(items, true)?;
    Ok(Outcome::changed(
        format!("Value {value} was added to grain {name}"),
        map! { "added" => value },
    ))
}
