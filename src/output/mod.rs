//! Salt's outputters. They make styled lines; dom0 alone turns styles into colour.

mod change;
mod changes;
mod highstate;
mod line;
mod nested;
mod page;
mod profile;
mod summary;

use anyhow::{Result, bail};

use crate::data::{Map, Value, json, python, yaml};
use crate::engine::Answer;
use crate::map;
pub use change::{Change, ChangeKind};
pub use changes::made::{MadeThing, Making, makings_of};
pub use changes::{changes_of, unseen_change};
pub use line::{Line, Style};
use page::Page;

/// The names that `--out` takes.
pub const OUTPUTTERS: &[&str] = &[
    "highstate",
    "nested",
    "json",
    "yaml",
    "txt",
    "quiet",
    "profile",
];

/// Formats `{host: answer}`. `opts` holds `state_output`, `state_verbose`, `output_indent` and
/// the like. As in Salt, `highstate`, which a stock dom0 configures, is for states alone.
pub fn write(
    outputter: &str,
    host: &str,
    answer: &Answer,
    opts: &Map,
    sink: &mut dyn FnMut(Line),
) -> Result<()> {
    let mut page = Page::new(sink);
    match (outputter, answer) {
        ("highstate", Answer::States(report)) => highstate::show(&mut page, host, report, opts),
        ("highstate", Answer::NotRun(errors)) => highstate::show_errors(&mut page, host, errors),
        ("profile", Answer::States(report)) => profile::show(&mut page, report),
        (_, Answer::Value(value)) => show_value(&mut page, outputter, host, value, opts)?,
        _ => show_value(&mut page, outputter, host, &answer.to_value(), opts)?,
    }
    page.finish();
    Ok(())
}

/// The same for plain data.
pub fn format_value(outputter: &str, host: &str, value: &Value, opts: &Map) -> Result<Vec<Line>> {
    let (answer, mut lines) = (Answer::Value(value.clone()), Vec::new());
    write(outputter, host, &answer, opts, &mut |line| lines.push(line))?;
    Ok(lines)
}

fn show_value(
    page: &mut Page,
    outputter: &str,
    host: &str,
    value: &Value,
    opts: &Map,
) -> Result<()> {
    let document = || Value::from(map! { host => value });
    let indent = opts.get("output_indent");
    match outputter {
        "nested" | "highstate" | "profile" => {
            page.push(Style::Cyan, &format!("{host}:"));
            nested::show(page, value, 4);
        }
        "json" => page.push(Style::Plain, &json::dump(&document(), json_layout(indent))),
        "yaml" => page.push(Style::Plain, &yaml::dump(&document(), yaml_layout(indent))?),
        "txt" | "text" => match value {
            Value::Str(text) => {
                python::lines(text)
                    .for_each(|line| page.push(Style::Plain, &format!("{host}: {line}")));
            }
            other => page.push(Style::Plain, &format!("{host}: {other}")),
        },
        "quiet" => {}
        _ => bail!(
            "there is no outputter '{outputter}'; there are {}",
            OUTPUTTERS.join(", ")
        ),
    }
    Ok(())
}

pub fn json_layout(indent: Option<&Value>) -> json::JsonLayout<'static> {
    json::JsonLayout {
        indent: match indent {
            Some(Value::Int(indent)) => usize::try_from(*indent).ok(),
            Some(Value::Null) => None,
            _ => Some(4),
        },
        sort_keys: indent.and_then(Value::as_str) == Some("pretty"),
        ..json::JsonLayout::default()
    }
}

fn yaml_layout(indent: Option<&Value>) -> yaml::YamlLayout {
    let indent = indent.and_then(Value::as_int).unwrap_or(2);
    yaml::YamlLayout {
        flow: if indent < 0 {
            yaml::Flow::Always
        } else {
            yaml::Flow::Never
        },
        indent: i32::try_from(indent).unwrap_or(2),
        ..yaml::YamlLayout::default()
    }
}
