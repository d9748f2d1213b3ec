//! The functions that every template can call by name.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail, ensure};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};

use super::builtin::{self, Builtin, Call, Callable};
use super::facts::Facts;
use super::python::{Dict, DictKind, List, ListKind, NONE, entries_given};
use super::run;
use super::salt;
use crate::data::limits::MAX_RANGE;

const GLOBALS: &[Builtin] = &[
    Builtin("range", "start stop= step=", range),
    Builtin("dict", "entries= / **kwargs", |call| {
        Dict::of(entries_given(call)?)
    }),
    Builtin("odict", "entries= / **kwargs", |call| {
        Dict::new(DictKind::Ordered, entries_given(call)?)
    }),
    Builtin("namespace", "entries= / **kwargs", |call| {
        Dict::new(DictKind::Namespace, entries_given(call)?)
    }),
    Builtin("cycler", "*items", |call| {
        JinjaCycler::of(call.extra.positional.clone(), 0)
    }),
    Builtin("joiner", "sep=", |call| {
        JinjaCycler::of(vec!["".into(), call.text_or("sep", ", ")?.into()], 1)
    }),
    Builtin("raise", "msg", |call| {
        bail!("Jinja error: TemplateError: {}", call.printed()?)
    }),
    Builtin("ifelse", "*args **kwargs", |call| {
        salt::call("match.ifelse", &call.extra)
    }),
    Builtin("show_full_context", "", |_| full_context()),
];

pub fn named(name: &str) -> Option<Value> {
    let builtin = builtin::find(GLOBALS, name)?;
    Some(Value::from_object(Callable {
        builtin,
        receiver: None,
    }))
}

fn range(call: &Call) -> Result<Value> {
    let first = call.int("start")?.unwrap_or_default();
    let (start, stop) = call.int("stop")?.map_or((0, first), |stop| (first, stop));
    let step = call.int("step")?.unwrap_or(1);
    ensure!(step != 0, "range() arg 3 must not be zero");
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step)).take_while(
        |&number| {
            if step > 0 {
                number < stop
            } else {
                number > stop
            }
        },
    );
    let numbers: Vec<_> = numbers.take(MAX_RANGE + 1).map(Value::from).collect();
    ensure!(
        numbers.len() <= MAX_RANGE,
        "the range is longer than the limit of {MAX_RANGE} numbers"
    );
    List::new(ListKind::Range { start, stop, step }, numbers)
}

fn full_context() -> Result<Value> {
    run::current(|run| {
        let names = run
            .context
            .about_file
            .keys()
            .chain(run.context.given.keys());
        let names = names.filter_map(|name| name.as_str()).chain(Facts::NAMES);
        let entry = |name: &str| {
            Ok((
                name.to_owned(),
                Facts::whole_if_facts(&run.context.variable(name)?)?,
            ))
        };
        Dict::of(names.map(entry).collect::<Result<Vec<_>>>()?)
    })
}

/// What `cycler()` and `joiner()` return: items in turn, starting again at `restart`.
#[derive(Debug)]
struct JinjaCycler {
    items: Value,
    restart: usize,
    place: AtomicUsize,
}

impl JinjaCycler {
    fn of(items: Vec<Value>, restart: usize) -> Result<Value> {
        ensure!(!items.is_empty(), "at least one item has to be provided");
        Ok(Value::from_object(Self {
            items: List::tuple(items)?,
            restart,
            place: AtomicUsize::new(0),
        }))
    }

    fn advance(&self) -> Result<Value, Error> {
        let place = self.place.load(Ordering::Relaxed);
        let next = if Some(place + 1) == self.items.len() {
            self.restart
        } else {
            place + 1
        };
        self.place.store(next, Ordering::Relaxed);
        self.items.get_item_by_index(place)
    }
}

impl Object for JinjaCycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let current = || {
            self.items
                .get_item_by_index(self.place.load(Ordering::Relaxed))
                .ok()
        };
        (name.as_str() == Some("current")).then(current)?
    }

    fn call(self: &Arc<Self>, _: &mut State, _: &[Value]) -> Result<Value, Error> {
        self.advance()
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State,
        name: &str,
        _: &[Value],
    ) -> Result<Value, Error> {
        match name {
            "next" => self.advance(),
            "reset" => {
                self.place.store(0, Ordering::Relaxed);
                Ok(NONE.clone())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn render(self: &Arc<Self>, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("<Cycler>")
    }
}
