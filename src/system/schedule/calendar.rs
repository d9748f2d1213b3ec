//! Salt's times and cron expressions, as systemd's calendar events.

use std::collections::BTreeSet;

use jiff::civil::{DateTime, Time};

const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

pub fn time_of_day(text: &str) -> Option<Time> {
    let clock = text.to_lowercase().replace(' ', "");
    ["%I:%M%p", "%I%p", "%H:%M", "%H:%M:%S"]
        .iter()
        .find_map(|format| Time::strptime(format, &clock).ok())
}

pub fn moment(moment: DateTime) -> String {
    moment.strftime("%F %T").to_string()
}

/// `[WEEKDAY] TIME`, or a date and time.
pub fn when(text: &str) -> Option<String> {
    if let Ok(once) = text.parse() {
        return Some(moment(once));
    }
    let text = text.to_lowercase();
    let weekday = WEEKDAYS.iter().find(|day| text.starts_with(**day));
    let time = time_of_day(if weekday.is_some() {
        text.split_once(' ')?.1
    } else {
        &text
    })?;
    Some(
        format!("{} *-*-* {time}", weekday.unwrap_or(&""))
            .trim()
            .to_owned(),
    )
}

/// As in cron, a job that names both days of the month and days of the week runs on either.
pub fn cron(text: &str) -> Option<Vec<String>> {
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
