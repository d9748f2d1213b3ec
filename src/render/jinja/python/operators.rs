//! Python's operators.

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;

use super::{
    List, ListKind, View, as_float, as_int, check_size, contains, defined, equal, is_less, join,
    percent_format, to_text, type_name, view,
};

const TOO_LARGE: &str = "the result does not fit in 64 bits";

pub fn apply(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    let verdict = match operator {
        "==" => equal(left, right)?,
        "!=" => !equal(left, right)?,
        "<" => is_less(left, right)?,
        ">" => is_less(right, left)?,
        "<=" => is_less(left, right)? || equal(left, right)?,
        ">=" => is_less(right, left)? || equal(left, right)?,
        "in" => contains(right, left)?,
        "not in" => !contains(right, left)?,
        "~" => return join([to_text(left), to_text(right)], ""),
        _ => return arithmetic(operator, defined(left)?, defined(right)?),
    };
    Ok(verdict.into())
}

pub fn negate(value: &Value) -> Result<Value> {
    match (as_int(defined(value)?), as_float(value)) {
        (Some(number), _) => Ok(number.checked_neg().context(TOO_LARGE)?.into()),
        (_, Some(number)) => Ok((-number).into()),
        _ => bail!("bad operand type for unary -: '{}'", type_name(value)),
    }
}

pub fn absolute(value: &Value) -> Result<Value> {
    match as_float(value) {
        Some(number) if number.is_sign_negative() => negate(value),
        Some(_) => apply("+", value, &0.into()),
        None => bail!("abs needs a number, not '{}'", type_name(value)),
    }
}

pub fn sum(start: Value, items: &[Value]) -> Result<Value> {
    items
        .iter()
        .try_fold(start, |sum, item| apply("+", &sum, item))
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Result<Value> {
    if let Some((left_number, right_number)) = as_float(left).zip(as_float(right)) {
        ensure!(
            right_number != 0.0 || !matches!(operator, "/" | "//" | "%"),
            "division by zero"
        );
        return match as_int(left).zip(as_int(right)) {
            Some((left, right)) if operator != "/" && (operator != "**" || right >= 0) => {
                Ok(on_integers(operator, left, right)
                    .context(TOO_LARGE)?
                    .into())
            }
            _ => Ok(on_floats(operator, left_number, right_number).into()),
        };
    }
    let times = |count: i64| usize::try_from(count).unwrap_or(0);
    let operand = |value| match view(value) {
        View::Bool(flag) => View::Int(flag.into()),
        other => other,
    };
    match (operator, operand(left), operand(right)) {
        ("%", View::Text(template), _) => percent_format(template, right),
        ("+", View::Text(left), View::Text(right)) => join([Ok(left), Ok(right)], ""),
        ("+", View::Bytes(left), View::Bytes(right)) => {
            check_size(left.len() + right.len())?;
            Ok(Value::from_bytes([left, right].concat()))
        }
        ("+", View::List(left), View::List(right)) if left.kind.name() == right.kind.name() => {
            List::new(
                left.kind.of_a_part(),
                [left.items()?, right.items()?].concat(),
            )
        }
        ("-", View::List(set), View::List(_)) if set.kind.is_set() => {
            List::new(ListKind::Set, keep_if_in(set.items()?, right, false)?)
        }
        ("*", View::Text(text), View::Int(count)) | ("*", View::Int(count), View::Text(text)) => {
            check_size(text.len().saturating_mul(times(count)))?;
            Ok(text.repeat(times(count)).into())
        }
        ("*", View::List(list), View::Int(count)) | ("*", View::Int(count), View::List(list)) => {
            let length = list.len().saturating_mul(times(count));
            List::collect(
                list.kind.of_a_part(),
                list.items()?.iter().cycle().take(length),
            )
        }
        _ => bail!(
            "unsupported operand type(s) for {operator}: '{}' and '{}'",
            type_name(left),
            type_name(right)
        ),
    }
}

/// The items for which being in `container` is as `wanted`.
pub fn keep_if_in(items: Vec<Value>, container: &Value, wanted: bool) -> Result<Vec<Value>> {
    let mut kept = Vec::new();
    for item in items {
        if contains(container, &item)? == wanted {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn on_integers(operator: &str, left: i64, right: i64) -> Option<i64> {
    // Python rounds a quotient down, so a remainder has the sign of the divisor.
    let rounds_down = || {
        left.checked_rem(right)
            .is_some_and(|rest| rest != 0 && (rest < 0) != (right < 0))
    };
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" => Some(left.checked_div(right)? - i64::from(rounds_down())),
        "%" => Some(left.checked_rem(right)? + if rounds_down() { right } else { 0 }),
        _ => left.checked_pow(u32::try_from(right).ok()?),
    }
}

fn on_floats(operator: &str, left: f64, right: f64) -> f64 {
    let remainder = || match left % right {
        rest if rest != 0.0 && (rest < 0.0) != (right < 0.0) => rest + right,
        rest => rest,
    };
    match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "//" => ((left - remainder()) / right).round(),
        "%" => remainder(),
        _ => left.powf(right),
    }
}
