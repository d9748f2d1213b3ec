//! `'%s' % x` and `'{}'.format(x)`. minijinja lays out the numbers.

use anyhow::{Context, Result, anyhow, bail, ensure};
use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};

use super::{
    ListKind, View, as_float, as_int, attribute, check_size, defined, item, to_repr, to_text,
    truncated, type_name, view,
};
use crate::render::jinja::builtin::JinjaArguments;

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
            .trim_start_matches(|flag| {
                matches!(flag, '0'..='9' | '-' | '+' | ' ' | '#' | '.' | '*')
            })
            .chars();
        let layout = &field[..field.len() - after.as_str().len()];
        let conversion = after.next().context("incomplete format")?;
        rest = after.as_str();
        if conversion == '%' {
            out.push('%');
            continue;
        }
        let mut next = || {
            unused
                .next()
                .context("not enough arguments for format string")
        };
        let mut layout = layout.to_owned();
        // The width and the precision.
        for _ in 0..layout.matches('*').count().min(2) {
            let number = as_int(&next()?).context("* wants int")?;
            layout = layout.replacen('*', &number.to_string(), 1);
        }
        let value = key.map_or_else(next, |key| item(values, &key.into()))?;
        out += &percent_field(&layout, conversion, defined(&value)?)?;
        check_size(out.len())?;
    }
    let may_be_unused = matches!(view(values), View::Dict(_)) || type_name(values) == "list";
    ensure!(
        may_be_unused || unused.next().is_none(),
        "not all arguments converted during string formatting"
    );
    Ok((out + rest).into())
}

/// minijinja ignores the precision of an integer, so that is applied here.
fn percent_field(layout: &str, conversion: char, value: &Value) -> Result<String> {
    let sizes = layout.trim_start_matches(['-', '+', ' ', '#', '0']);
    let flags = &layout[..layout.len() - sizes.len()];
    let (width, precision) = read_sizes(sizes)?;
    let printf = |field: &str, value: Value| lay_out(FormatStyle::Printf, field, value);
    let text: String = match (conversion, view(value), as_int(value), as_float(value)) {
        ('s', ..) | ('c', View::Text(_), ..) => cut(&to_text(value)?, precision),
        ('r' | 'a', ..) => cut(&to_repr(value)?, precision),
        ('c', _, Some(code), _) => printf("%c", code.into())?,
        ('d' | 'i' | 'u', View::Float(number), ..) => {
            return percent_field(layout, conversion, &truncated(number)?);
        }
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X', _, Some(number), _) => {
            let conversion = if "iu".contains(conversion) {
                'd'
            } else {
                conversion
            };
            let signed = printf(&format!("%{flags}{conversion}"), number.into())?;
            let digits = printf(&format!("%{conversion}"), number.unsigned_abs().into())?;
            let sign = signed.strip_suffix(&digits).unwrap_or_default();
            let is_zero_padded = flags.contains('0') && !flags.contains('-');
            let room = if is_zero_padded {
                width.saturating_sub(sign.len())
            } else {
                0
            };
            let zeros = room
                .max(precision.unwrap_or(0))
                .saturating_sub(digits.len());
            [sign, &"0".repeat(zeros), &digits].concat()
        }
        (.., Some(number)) => {
            // A bare point is a precision of 0.
            let zero = if layout.ends_with('.') { "0" } else { "" };
            printf(&format!("%{layout}{zero}{conversion}"), number.into())?
        }
        _ => bail!(
            "%{conversion} format: a number is required, not {}",
            type_name(value)
        ),
    };
    let align = if flags.contains('-') { '<' } else { '>' };
    Ok(pad(&text, width, ' ', align))
}

/// The width and the precision in `8.3`.
fn read_sizes(sizes: &str) -> Result<(usize, Option<usize>)> {
    let read = |digits: &str| {
        let size = format!("0{digits}").parse();
        let size =
            size.with_context(|| format!("bad width or precision '{sizes:.80}' in a format"))?;
        check_size(size).map(|()| size)
    };
    match sizes.split_once('.') {
        Some((width, precision)) => Ok((read(width)?, Some(read(precision)?))),
        None => Ok((read(sizes)?, None)),
    }
}

fn cut(text: &str, precision: Option<usize>) -> String {
    text.chars().take(precision.unwrap_or(usize::MAX)).collect()
}

/// By characters, where minijinja would count bytes.
pub fn pad(text: &str, width: usize, fill: char, align: char) -> String {
    let margin = width.saturating_sub(text.chars().count());
    let left = match align {
        '<' => 0,
        '^' => margin / 2,
        _ => margin,
    };
    let padding = |count| fill.to_string().repeat(count);
    [&padding(left), text, &padding(margin - left)].concat()
}

pub fn brace_format(template: &str, arguments: &JinjaArguments) -> Result<Value> {
    expand_braces(template, arguments, &mut 0, true).map(Value::from)
}

/// `next` is the argument that the next `{}` takes.
fn expand_braces(
    template: &str,
    arguments: &JinjaArguments,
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
fn look_up(name: &str, arguments: &JinjaArguments, next: &mut usize) -> Result<Value> {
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
        let sign = if padding.contains('+') { "+" } else { "" };
        let padding = padding.replacen('+', "", 1);
        let number = brace_field(&format!("{sign}.{digits}f"), "", &(number * 100.0).into())?;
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
    let number = |value| lay_out(FormatStyle::StrFormat, &format!("{{:{layout}}}"), value);
    match (conversion, view(value)) {
        ("r" | "a", _) => text_field(layout, &to_repr(value)?),
        ("", View::Float(_)) if !layout.is_empty() => number(value.clone()),
        ("", View::Int(_) | View::Bool(_)) if !layout.is_empty() => number(as_int(value).into()),
        ("" | "s", _) => text_field(layout, &to_text(value)?),
        _ => bail!("unknown conversion specifier {conversion}"),
    }
}

/// `layout` is `*^8.3s`, or any part of that.
fn text_field(layout: &str, text: &str) -> Result<String> {
    let mut start = layout.chars();
    let (fill, align, sizes) = match (start.next(), start.next()) {
        (Some(fill), Some(align @ ('<' | '^' | '>'))) => (Some(fill), align, start.as_str()),
        (Some(align @ ('<' | '^' | '>')), _) => (None, align, &layout[1..]),
        _ => (None, '<', layout),
    };
    let (width, precision) = read_sizes(sizes.strip_suffix('s').unwrap_or(sizes))?;
    let fill = fill.unwrap_or(if sizes.starts_with('0') { '0' } else { ' ' });
    Ok(pad(&cut(text, precision), width, fill, align))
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
