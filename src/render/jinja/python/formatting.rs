//! `'%s' % x` and `'{}'.format(x)`. The fields are found here; minijinja lays out each one.

use anyhow::{Context, Result, anyhow, bail, ensure};
use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};

use super::{
    ListKind, View, as_float, as_int, attribute, check_size, defined, item, to_repr, to_text,
    type_name, view,
};
use crate::render::jinja::builtin::Arguments;

pub fn percent_format(template: &str, values: &Value) -> Result<Value> {
    let mut unused = match view(values) {
        View::List(list) if matches!(list.kind, ListKind::Tuple | ListKind::Group) => {
            list.items()?
        }
        _ => vec![values.clone()],
    }
    .into_iter();
    let mut out = String::new();
    let mut rest = template;
    while let Some((literal, field)) = rest.split_once('%') {
        out.push_str(literal);
        let (key, field) = match field.strip_prefix('(') {
            Some(keyed) => keyed
                .split_once(')')
                .map(|(key, field)| (Some(key), field))
                .context("incomplete format key")?,
            None => (None, field),
        };
        let mut after = field
            .trim_start_matches(|flag| matches!(flag, '0'..='9' | '-' | '+' | ' ' | '#' | '.'))
            .chars();
        let layout = &field[..field.len() - after.as_str().len()];
        let conversion = after.next().context("incomplete format")?;
        rest = after.as_str();
        if conversion == '%' {
            out.push('%');
            continue;
        }
        let value = match key {
            Some(key) => item(values, &key.into())?,
            None => unused
                .next()
                .context("not enough arguments for format string")?,
        };
        out += &percent_field(layout, conversion, defined(&value)?)?;
        check_size(out.len())?;
    }
    let may_be_unused = matches!(view(values), View::Dict(_)) || type_name(values) == "list";
    ensure!(
        may_be_unused || unused.next().is_none(),
        "not all arguments converted during string formatting"
    );
    Ok((out + rest).into())
}

fn percent_field(layout: &str, conversion: char, value: &Value) -> Result<String> {
    let (conversion, value) = match (conversion, view(value)) {
        ('s', _) => ('s', to_text(value)?.into()),
        ('r' | 'a', _) => ('s', to_repr(value)?.into()),
        ('c', View::Text(_)) => ('s', value.clone()),
        ('d' | 'i' | 'u', View::Float(number)) => ('d', (number as i64).into()),
        ('i' | 'u', View::Int(_)) => ('d', value.clone()),
        (_, View::Bool(flag)) => (conversion, i64::from(flag).into()),
        (_, View::Int(_) | View::Float(_)) => (conversion, value.clone()),
        _ => bail!(
            "%{conversion} format: a number is required, not {}",
            type_name(value)
        ),
    };
    lay_out(
        FormatStyle::Printf,
        &format!("%{layout}{conversion}"),
        value,
    )
}

pub fn brace_format(template: &str, arguments: &Arguments) -> Result<Value> {
    expand_braces(template, arguments, &mut 0, true).map(Value::from)
}

/// `next` is the argument that the next `{}` takes.
fn expand_braces(
    template: &str,
    arguments: &Arguments,
    next: &mut usize,
    may_nest: bool,
) -> Result<String> {
    let mut out = String::new();
    let mut rest = template;
    while let Some(start) = rest.find(['{', '}']) {
        let (literal, field) = rest.split_at(start);
        out.push_str(literal);
        if field.starts_with("{{") || field.starts_with("}}") {
            out.push_str(&field[..1]);
            rest = &field[2..];
            continue;
        }
        let end = closing_brace(field).context("a single '{' or '}' in a format string")?;
        rest = &field[end + 1..];
        let (name, layout) = field[1..end]
            .split_once(':')
            .unwrap_or((&field[1..end], ""));
        let (name, conversion) = name.split_once('!').unwrap_or((name, ""));
        let value = look_up(name, arguments, next)?;
        ensure!(
            may_nest || !layout.contains('{'),
            "format fields are nested too deeply"
        );
        let layout = if layout.contains('{') {
            expand_braces(layout, arguments, next, false)?
        } else {
            layout.to_owned()
        };
        out += &brace_field(&layout, conversion, &value)?;
        check_size(out.len())?;
    }
    Ok(out + rest)
}

fn closing_brace(field: &str) -> Option<usize> {
    let mut depth = 0;
    field.strip_prefix('{')?;
    field.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}

/// Follows a name such as `0`, `user.name` or `ports[0]`.
fn look_up(name: &str, arguments: &Arguments, next: &mut usize) -> Result<Value> {
    let mut steps = name.split(['.', '[']);
    let first = steps.next().unwrap_or_default();
    let argument = if first.is_empty() {
        *next += 1;
        arguments.positional.get(*next - 1)
    } else if let Ok(place) = first.parse::<usize>() {
        arguments.positional.get(place)
    } else {
        arguments
            .keyword
            .iter()
            .find(|(keyword, _)| keyword == first)
            .map(|(_, value)| value)
    };
    let argument = argument.with_context(|| format!("format() has no argument for {{{name}}}"))?;
    steps.try_fold(argument.clone(), |value, step| {
        match step.strip_suffix(']') {
            Some(key) => item(&value, &key.parse::<i64>().map_or(key.into(), Value::from)),
            None => attribute(&value, step),
        }
    })
}

fn brace_field(layout: &str, conversion: &str, value: &Value) -> Result<String> {
    if let Some((layout, number)) = layout.strip_suffix('%').zip(as_float(value)) {
        // The width counts the sign too, so the number is padded with it.
        let (padding, digits) = layout.split_once('.').unwrap_or((layout, "6"));
        let number = brace_field(&format!(".{digits}f"), "", &(number * 100.0).into())?;
        let align = if padding.contains(['<', '^', '>']) {
            ""
        } else {
            ">"
        };
        ensure!(
            !padding.starts_with('0'),
            "a percentage cannot be padded with zeros"
        );
        return brace_field(
            &format!("{align}{padding}"),
            "",
            &format!("{number}%").into(),
        );
    }
    let value = match (conversion, view(value)) {
        ("r" | "a", _) => to_repr(value)?.into(),
        ("", View::Float(_)) if !layout.is_empty() => value.clone(),
        ("", View::Int(_) | View::Bool(_)) if !layout.is_empty() => as_int(value).into(),
        ("" | "s", _) => to_text(value)?.into(),
        _ => bail!("unknown conversion specifier {conversion}"),
    };
    lay_out(FormatStyle::StrFormat, &format!("{{:{layout}}}"), value)
}

fn lay_out(style: FormatStyle, field: &str, value: Value) -> Result<String> {
    for number in field
        .split(|digit: char| !digit.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
    {
        check_size(number.parse().unwrap_or(usize::MAX))?;
    }
    format(style, field, &[value])
        .map_err(|error| anyhow!("{}", error.detail().unwrap_or("bad format")))
}
