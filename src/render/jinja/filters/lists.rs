//! Filters that measure, cut and combine lists.

use anyhow::{Context, Result, ensure};
use minijinja::Value;

use crate::data::limits::MAX_LIST_ITEMS;
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::python::operators::{self, keep_if_in, sum};
use crate::render::jinja::python::{
    self, Dict, List, ListKind, Missing, NONE, View, deeper, is_less, items, type_name, view,
    without_repeats,
};
use crate::render::jinja::run::spend;

pub const FILTERS: &[Builtin] = &[
    Builtin("length", "obj", |call| {
        Ok(python::length(call.value())?.into())
    }),
    Builtin("list", "value", |call| List::list(call.items()?)),
    Builtin("sequence", "data", |call| match view(call.value()) {
        View::List(_) | View::Dict(_) => Ok(call.value().clone()),
        _ => List::list(vec![call.value().clone()]),
    }),
    Builtin("is_list", "?value", |call| {
        Ok((type_name(call.value()) == "list").into())
    }),
    Builtin("is_iter", "thing", |call| {
        Ok(is_collection(call.value()).into())
    }),
    Builtin("first", "seq", |call| {
        Ok(or_missing(call.items()?.into_iter().next(), "first"))
    }),
    Builtin("last", "seq", |call| {
        Ok(or_missing(call.items()?.pop(), "last"))
    }),
    Builtin("reverse", "value", |call| match view(call.value()) {
        View::Text(text) => Ok(text.chars().rev().collect::<String>().into()),
        _ => List::collect(ListKind::Generator, call.items()?.into_iter().rev()),
    }),
    Builtin("min", "obj", |call| extreme(call, is_less)),
    Builtin("max", "obj", |call| {
        extreme(call, |item, best| is_less(best, item))
    }),
    Builtin("avg", "lst", |call| {
        let numbers = if is_collection(call.value()) {
            call.items()?
        } else {
            vec![call.value().clone()]
        };
        operators::apply("/", &sum(0.into(), &numbers)?, &numbers.len().into())
    }),
    Builtin("batch", "value linecount fill_with=", batch),
    Builtin("slice", "value slices fill_with=", columns),
    Builtin("flatten", "data levels= preserve_nulls=", |call| {
        let flat = List::list(Vec::new())?;
        flatten(
            call,
            call.value(),
            flat.downcast_object_ref().context("not a list")?,
            0,
        )?;
        Ok(flat)
    }),
    Builtin("unique", "values", |call| as_set(call, call.items()?)),
    Builtin("union", "lst1 lst2", |call| {
        as_set(call, [call.items()?, items(call.at("lst2"))?].concat())
    }),
    Builtin("intersect", "lst1 lst2", |call| {
        as_set(call, shared(call, "lst1", "lst2", true)?)
    }),
    Builtin("difference", "lst1 lst2", |call| {
        as_set(call, shared(call, "lst1", "lst2", false)?)
    }),
    Builtin("symmetric_difference", "lst1 lst2", |call| {
        as_set(
            call,
            [
                shared(call, "lst1", "lst2", false)?,
                shared(call, "lst2", "lst1", false)?,
            ]
            .concat(),
        )
    }),
    Builtin("compare_lists", "old new", |call| {
        let sides = [
            ("new", shared(call, "new", "old", false)?),
            ("old", shared(call, "old", "new", false)?),
        ];
        let sides = sides.into_iter().filter(|(_, items)| !items.is_empty());
        Dict::of(
            sides
                .map(|(side, items)| Ok((side, List::list(items)?)))
                .collect::<Result<Vec<_>>>()?,
        )
    }),
    Builtin("exactly_n_true", "iterable amount=", exactly_true),
    Builtin("exactly_one_true", "iterable", exactly_true),
    Builtin("substring_in_list", "string list", |call| {
        let search =
            |found, item: &Value| anyhow::Ok(found || python::contains(item, call.value())?);
        Ok(items(call.at("list"))?
            .iter()
            .try_fold(false, search)?
            .into())
    }),
    Builtin("zip", "first *others", zip),
    Builtin("zip_longest", "first *others fillvalue=", zip),
    Builtin("compress", "data selectors", |call| {
        let pairs = call.items()?.into_iter().zip(items(call.at("selectors"))?);
        List::collect(
            ListKind::Generator,
            pairs
                .filter(|(_, selector)| selector.is_true())
                .map(|(item, _)| item),
        )
    }),
    Builtin("product", "first *others repeat=", |call| {
        let pools = pools(call)?;
        let length = pools.len().saturating_mul(call.size_or("repeat", 1)?);
        choices(pools.iter().cycle().take(length), |_, _| true)
    }),
    Builtin("permutations", "iterable r=", |call| {
        arrange(call, |chosen, next| !chosen.contains(&next))
    }),
    Builtin("combinations", "iterable r", |call| {
        arrange(call, |chosen, next| chosen.last() < Some(&next))
    }),
    Builtin("combinations_with_replacement", "iterable r", |call| {
        arrange(call, |chosen, next| chosen.last() <= Some(&next))
    }),
];

fn is_collection(value: &Value) -> bool {
    matches!(view(value), View::List(_) | View::Dict(_))
}

pub fn or_missing(item: Option<Value>, which: &str) -> Value {
    item.unwrap_or_else(|| Missing::because(format!("No {which} item, sequence was empty.")))
}

fn extreme(call: &Call, beats: fn(&Value, &Value) -> Result<bool>) -> Result<Value> {
    let mut items = call.items()?.into_iter();
    let first = items
        .next()
        .with_context(|| format!("{}() arg is an empty sequence", call.name))?;
    items.try_fold(first, |best, item| {
        Ok(if beats(&item, &best)? { item } else { best })
    })
}

fn batch(call: &Call) -> Result<Value> {
    let size = call.size_or("linecount", 1)?;
    ensure!(size > 0, "batch needs at least one item in a row");
    let rows = call.items()?;
    List::new(
        ListKind::Generator,
        rows.chunks(size)
            .map(|row| padded(call, row, size))
            .collect::<Result<_>>()?,
    )
}

fn columns(call: &Call) -> Result<Value> {
    let (items, count) = (call.items()?, call.size_or("slices", 1)?);
    ensure!(count > 0, "slice needs at least one slice");
    List::make_room(0, count)?;
    let (size, longer) = (items.len() / count, items.len() % count);
    let start = |number: usize| number * size + number.min(longer);
    let column = |number| padded(call, &items[start(number)..start(number + 1)], size + 1);
    List::new(
        ListKind::Generator,
        (0..count).map(column).collect::<Result<_>>()?,
    )
}

fn padded(call: &Call, row: &[Value], size: usize) -> Result<Value> {
    List::collect(
        ListKind::List,
        row.iter()
            .chain(call.get("fill_with").into_iter().cycle())
            .take(size),
    )
}

fn flatten(call: &Call, value: &Value, flat: &List, depth: usize) -> Result<()> {
    let may_descend = call
        .int("levels")?
        .is_none_or(|levels| levels > depth as i64);
    for item in items(value)? {
        let is_null = item.is_none() || matches!(item.as_str(), Some("None" | "null"));
        if is_collection(&item) && may_descend {
            flatten(call, &item, flat, deeper(depth)?)?;
        } else if !is_null || call.flag("preserve_nulls", false) {
            flat.extend(vec![item])?;
        }
    }
    Ok(())
}

/// Salt gives a set when Python could hash each operand, and otherwise a list.
fn as_set(call: &Call, items: Vec<Value>) -> Result<Value> {
    let is_hashable = |operand| {
        matches!(
            type_name(operand),
            "tuple" | "str" | "generator" | "range" | "dict_values"
        )
    };
    let is_set = is_hashable(call.value()) && call.given("lst2").is_none_or(is_hashable);
    List::new(
        if is_set {
            ListKind::Set
        } else {
            ListKind::List
        },
        without_repeats(items)?,
    )
}

fn shared(call: &Call, list: &str, other: &str, wanted: bool) -> Result<Vec<Value>> {
    keep_if_in(items(call.at(list))?, call.at(other), wanted)
}

fn exactly_true(call: &Call) -> Result<Value> {
    let count = call.items()?.iter().filter(|item| item.is_true()).count();
    Ok((count == call.size_or("amount", 1)?).into())
}

fn pools(call: &Call) -> Result<Vec<Vec<Value>>> {
    std::iter::once(call.value())
        .chain(&call.extra.positional)
        .map(items)
        .collect()
}

fn zip(call: &Call) -> Result<Value> {
    let pools = pools(call)?;
    let lengths = pools.iter().map(Vec::len);
    let length = if call.name == "zip" {
        lengths.min()
    } else {
        lengths.max()
    };
    let fill = call.given("fillvalue").unwrap_or(&NONE);
    let row = |place| {
        List::collect(
            ListKind::Tuple,
            pools
                .iter()
                .map(|pool: &Vec<_>| pool.get(place).unwrap_or(fill)),
        )
    };
    List::new(
        ListKind::Generator,
        (0..length.unwrap_or(0)).map(row).collect::<Result<_>>()?,
    )
}

fn arrange(call: &Call, may_follow: fn(&[usize], usize) -> bool) -> Result<Value> {
    let pool = call.items()?;
    choices(
        std::iter::repeat_n(&pool, call.size_or("r", pool.len())?),
        may_follow,
    )
}

/// Every way to take one item from each pool. `may_follow` sees the places taken so far.
fn choices<'p>(
    pools: impl Iterator<Item = &'p Vec<Value>> + Clone,
    may_follow: fn(&[usize], usize) -> bool,
) -> Result<Value> {
    let mut ways = vec![Vec::new()];
    for (taken, pool) in pools.clone().enumerate() {
        spend(
            ways.len()
                .saturating_mul(pool.len())
                .saturating_mul(taken + 1)
                .max(1),
        )?;
        let longer = ways.iter().flat_map(|way| {
            let allowed = (0..pool.len()).filter(|&next| may_follow(way, next));
            allowed.map(|next| [way.as_slice(), &[next]].concat())
        });
        ways = longer.take(MAX_LIST_ITEMS + 1).collect();
        List::make_room(0, ways.len())?;
    }
    let tuple = |way: &Vec<usize>| {
        List::collect(
            ListKind::Tuple,
            pools.clone().zip(way).map(|(pool, &place)| &pool[place]),
        )
    };
    List::new(
        ListKind::Generator,
        ways.iter().map(tuple).collect::<Result<_>>()?,
    )
}
