//! Salt's ways to say when, as settings of a systemd timer.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use jiff::civil::{DateTime, Time};

use crate::data::Value;
use crate::engine::Params;

const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

pub fn settings(params: &Params) -> Result<Vec<String>> {
    let mut interval = 0_i64;
    for (argument, seconds) in [
        ("seconds", 1),
        ("minutes", 60),
        ("hours", 3600),
        ("days", 86400),
    ] {
        interval =
            interval.saturating_add(params.int(argument)?.unwrap_or(0).saturating_mul(seconds));
    }
    let mut calendar = Vec::new();
    for text in params.texts("when")? {
        calendar.push(when(&text).with_context(|| {
            format!("'when' takes times such as '5:00pm' or 'Monday 17:00', not '{text}'")
        })?);
    }
    if let Some(text) = params.text("cron")? {
        calendar.extend(
            cron(&text)
                .with_context(|| format!("'{text}' is not a cron expression of five fields"))?,
        );
    }
    if let Some(text) = params.text("once")? {
        let moment: DateTime = text.parse().with_context(|| {
            format!("'once' takes a time such as 2030-01-31T17:00:00, not '{text}'")
        })?;
        calendar.push(moment.strftime("%F %T").to_string());
    }
    let ways = ["when", "cron", "once"]
        .iter()
        .filter(|way| !params.list(way).is_empty())
        .count()
        + usize::from(interval != 0);
    if ways != 1 || interval < 0 {
        bail!(
            "give exactly one of 'when', 'cron', 'once' and an interval ('seconds', 'minutes', 'hours', 'days')"
        );
    }

    let mut settings = Vec::from_iter(calendar.iter().map(|event| format!("OnCalendar={event}")));
    if params.flag("run_on_start", false) {
        settings.push("OnActiveSec=0".to_owned());
    }
    if interval > 0 {
        settings.extend([
            format!("OnActiveSec={interval}"),
            format!("OnUnitActiveSec={interval}"),
        ]);
    }
    if let Some(Value::Map(_)) = params.get("splay") {
        bail!("'splay' as a range is not supported: give the longest delay in seconds");
    }
    settings.extend(
        params
            .int("splay")?
            .map(|seconds| format!("RandomizedDelaySec={}", seconds.max(0))),
    );
    settings.push("AccuracySec=1s".to_owned());
    Ok(settings)
}

/// `[WEEKDAY] TIME`
fn when(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let weekday = WEEKDAYS.iter().find(|day| text.starts_with(**day));
    let clock = if weekday.is_some() {
        text.split_once(' ')?.1
    } else {
        &text
    }
    .replace(' ', "");
    let time = ["%I:%M%p", "%I%p", "%H:%M", "%H:%M:%S"]
        .iter()
        .find_map(|format| Time::strptime(format, &clock).ok())?;
    Some(
        format!("{} *-*-* {time}", weekday.unwrap_or(&""))
            .trim()
            .to_owned(),
    )
}

/// As in cron, a job that names both days of the month and days of the week runs on either.
fn cron(text: &str) -> Option<Vec<String>> {
    let text = text.to_lowercase();
    let [minute, hour, day, month, weekday] =
        Vec::from_iter(text.split_whitespace()).try_into().ok()?;
    let listed = |field: &str, first, last, names: &[&str]| match field {
        "*" => Some("*".to_owned()),
        _ => Some(
            Vec::from_iter(
                expand(field, first, last, names)?
                    .iter()
                    .map(usize::to_string),
            )
            .join(","),
        ),
    };
    let (months, time) = (
        listed(month, 1, 12, &MONTHS)?,
        format!(
            "{}:{}:00",
            listed(hour, 0, 23, &[])?,
            listed(minute, 0, 59, &[])?
        ),
    );
    let mut events = Vec::new();
    if day != "*" || weekday == "*" {
        events.push(format!("*-{months}-{} {time}", listed(day, 1, 31, &[])?));
    }
    if weekday != "*" {
        let numbers = BTreeSet::from_iter(
            expand(weekday, 0, 7, &WEEKDAYS)?
                .iter()
                .map(|number| number % 7),
        );
        let days = Vec::from_iter(
            numbers
                .iter()
                .filter_map(|&number| WEEKDAYS.get(number).copied()),
        );
        events.push(format!("{} *-{months}-* {time}", days.join(",")));
    }
    Some(events)
}

/// The numbers of a field such as `1,5-9` or `*/15`; `names` stand for the numbers from `first`.
fn expand(field: &str, first: usize, last: usize, names: &[&str]) -> Option<BTreeSet<usize>> {
    let number = |word: &str| {
        let named = names
            .iter()
            .position(|name| *name == word)
            .map(|index| first + index);
        named
            .or_else(|| word.parse().ok())
            .filter(|number| (first..=last).contains(number))
    };
    let mut numbers = BTreeSet::new();
    for part in field.split(',') {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let (from, to) = match range.split_once('-') {
            _ if range == "*" => (first, last),
            Some((from, to)) => (number(from)?, number(to)?),
            None => (
                number(range)?,
                if part.contains('/') {
                    last
                } else {
                    number(range)?
                },
            ),
        };
        numbers
            .extend((from..=to).step_by(step.parse().ok().filter(|&step| step > 0 && from <= to)?));
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cron_expressions() {
        assert_eq!(cron("*/20 3 * * *").unwrap(), ["*-*-* 3:0,20,40:00"]);
        assert_eq!(
            cron("0 0 1 JAN 5-7").unwrap(),
            ["*-1-1 0:0:00", "sun,fri,sat *-1-* 0:0:00"]
        );
        for bad in ["* * * *", "60 * * * *", "*/0 * * * *", "9-1 * * * *"] {
            assert_eq!(cron(bad), None, "{bad}");
        }
    }

    #[test]
    fn times_of_day() {
        assert_eq!(when("5:30pm").unwrap(), "*-*-* 17:30:00");
        assert_eq!(when("Monday 12am").unwrap(), "mon *-*-* 00:00:00");
        assert_eq!(when("17:00").unwrap(), "*-*-* 17:00:00");
        assert_eq!(when("teatime"), None);
    }
}
