//! Salt's ways to say when, as settings of a systemd timer and its service.

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::DateTime;

use super::{calendar, command_line};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::FromValue;

/// How often, at the least, a job with a long interval is asked whether it is due.
const LONGEST_TICK: u64 = 3600;

/// Passes, and notes the time in the file `$0`, when that was last done `$1` seconds ago or more.
/// The first time it only starts the count.
const IS_DUE: &str = r#"[ -e "$0" ] || { touch "$0"; exit 1; }; age=$(($(date +%s) - $(stat -c %Y "$0"))); [ "${age#-}" -ge "$1" ] && touch "$0""#;

arguments! {
    pub struct ScheduleTiming {
        seconds: u32 = 0u32,
        minutes: u32 = 0u32,
        hours: u32 = 0u32,
        days: u32 = 0u32,
        when: Vec<String> = [],
        cron: Option<String>,
        once: Option<String>,
        once_fmt: Option<String>,
        splay: Option<Splay>,
        run_on_start: bool = false,
        after: Option<Moment>,
        until: Option<Moment>,
        range: Option<Hours>,
        skip_during_range: Option<Hours>,
        run_after_skip_range: bool = false,
    }
}

/// The least and the greatest delay, in seconds.
pub struct Splay(u32, u32);

impl FromValue for Splay {
    const TYPE_NAME: &'static str = "seconds or range";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let (start, end) = match value.get("start").zip(value.get("end")) {
            Some((start, end)) => (u32::from_value(name, start)?, u32::from_value(name, end)?),
            None => (0, u32::from_value(name, value)?),
        };
        ensure!(start <= end, "'{name}' ends before it starts");
        Ok(Self(start, end))
    }
}

/// A format for `date`, and what that prints at the moment. Later moments give greater numbers.
pub struct Moment(&'static str, String);

impl FromValue for Moment {
    const TYPE_NAME: &'static str = "time";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let text = value.to_string();
        let (format, moment) = match (text.parse::<DateTime>(), calendar::time_of_day(&text)) {
            (Ok(moment), _) => ("%Y%m%d%H%M%S", moment),
            (_, Some(time)) => ("%H%M%S", time.on(2000, 1, 1)),
            _ => {
                bail!("'{name}' takes times such as '5:00pm' or 2030-01-31T17:00:00, not '{text}'")
            }
        };
        Ok(Self(format, moment.strftime(format).to_string()))
    }
}

impl Moment {
    /// A test for the shell.
    fn now_is(&self, relation: &str) -> String {
        format!("[ $(date +{}) {relation} {} ]", self.0, self.1)
    }
}

/// A test for the shell, of whether the time is within them.
pub struct Hours(String);

impl FromValue for Hours {
    const TYPE_NAME: &'static str = "range";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let limit = |key| {
            Moment::from_value(
                name,
                value
                    .get(key)
                    .with_context(|| format!("'{name}' needs a start and an end"))?,
            )
        };
        let (start, end) = (limit("start")?, limit("end")?);
        // As from 10pm to 6am.
        let joint = if start.0 == end.0 && start.1 > end.1 {
            "||"
        } else {
            "&&"
        };
        let negation = if value.get("invert").is_some_and(Value::is_true) {
            "! "
        } else {
            ""
        };
        Ok(Self(format!(
            "{{ {negation}{{ {} {joint} {}; }}; }}",
            start.now_is("-ge"),
            end.now_is("-le")
        )))
    }
}

#[derive(Default)]
pub struct UnitSettings {
    pub timer: Vec<String>,
    pub service: Vec<String>,
}

impl ScheduleTiming {
    fn calendar_events(&self) -> Result<Vec<String>> {
        let mut events = Vec::new();
        for text in &self.when {
            let expected =
                || format!("'when' takes times such as '5:00pm' or 'Monday 17:00', not '{text}'");
            events.push(calendar::when(text).with_context(expected)?);
        }
        if let Some(text) = &self.cron {
            events
                .extend(calendar::cron(text).with_context(|| {
                    format!("'{text}' is not a cron expression of five fields")
                })?);
        }
        if let Some(text) = &self.once {
            let moment = self
                .once_fmt
                .as_ref()
                .map_or_else(|| text.parse(), |format| DateTime::strptime(format, text));
            let expected = || {
                format!(
                    "'once' takes a time such as 2030-01-31T17:00:00, or one in 'once_fmt', not '{text}'"
                )
            };
            events.push(calendar::moment(moment.with_context(expected)?));
        }
        Ok(events)
    }

    /// `stamp` is the file in which a job with an interval keeps the time of its last run.
    pub fn settings(&self, stamp: &str) -> Result<UnitSettings> {
        let units = [
            (self.seconds, 1),
            (self.minutes, 60),
            (self.hours, 3600),
            (self.days, 86400),
        ];
        let interval: u64 = units
            .into_iter()
            .map(|(count, seconds)| u64::from(count) * seconds)
            .sum();
        let ways = [
            !self.when.is_empty(),
            self.cron.is_some(),
            self.once.is_some(),
            interval > 0,
        ];
        if ways.into_iter().filter(|is_given| *is_given).count() != 1 {
            bail!(
                "give exactly one of 'when', 'cron', 'once' and an interval ('seconds', 'minutes', 'hours', 'days')"
            );
        }
        let UnitSettings {
            mut timer,
            mut service,
        } = UnitSettings::default();
        let limits = [
            self.after.as_ref().map(|moment| moment.now_is("-ge")),
            self.until.as_ref().map(|moment| moment.now_is("-le")),
            self.range.as_ref().map(|hours| hours.0.clone()),
            // While the service waits, the timer starts no other, so the job runs once afterwards.
            self.skip_during_range
                .as_ref()
                .map(|hours| match self.run_after_skip_range {
                    true => format!("while {}; do sleep 20; done", hours.0),
                    false => format!("! {}", hours.0),
                }),
        ];
        let condition = |words: &[&str]| {
            format!(
                "ExecCondition={}",
                command_line(&[&["/bin/sh", "-c"], words].concat())
            )
        };
        service.extend(limits.iter().flatten().map(|test| condition(&[test])));

        timer.extend(
            self.calendar_events()?
                .iter()
                .map(|event| format!("OnCalendar={event}")),
        );
        timer.extend((interval == 0).then(|| "Persistent=true".to_owned()));
        timer.extend((self.run_on_start || interval > 0).then(|| "OnActiveSec=0".to_owned()));
        if interval > 0 && self.run_on_start {
            timer.push(format!("OnUnitActiveSec={interval}"));
        } else if interval > 0 {
            // systemd counts an interval from the boot, and not while the machine sleeps. So the
            // service is started at boot and at each tick, and goes by the clock.
            let tick = interval.div_ceil(interval.div_ceil(LONGEST_TICK));
            timer.push(format!("OnUnitActiveSec={tick}"));
            service.push(condition(&[IS_DUE, stamp, &(interval - 1).to_string()]));
        }
        if let Some(Splay(least, greatest)) = self.splay {
            timer.push(format!("RandomizedDelaySec={}", greatest - least));
            service.extend((least > 0).then(|| format!("ExecStartPre=/bin/sleep {least}")));
        }
        timer.push("AccuracySec=1s".to_owned());
        Ok(UnitSettings { timer, service })
    }
}
