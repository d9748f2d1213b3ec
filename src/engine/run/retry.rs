//! The global argument `retry`.

use std::time::Duration;

use super::record::Record;
use crate::data::Value;
use crate::engine::Status;
use crate::system::Mode;

pub struct Retry {
    until: Status,
    attempts: u64,
    interval_seconds: u64,
    splay_seconds: u64,
}

/// As in Salt, a setting of the wrong type takes its default.
impl From<&Value> for Retry {
    fn from(retry: &Value) -> Self {
        let number = |key, default| {
            retry
                .get(key)
                .and_then(Value::as_int)
                .map_or(default, |number| number.max(0).unsigned_abs())
        };
        Self {
            until: if retry.get("until") == Some(&Value::Bool(false)) {
                Status::Failed
            } else {
                Status::Succeeded
            },
            attempts: if *retry == Value::Bool(false) {
                0
            } else {
                number("attempts", 2)
            },
            interval_seconds: number("interval", 30),
            splay_seconds: number("splay", 0),
        }
    }
}

impl Retry {
    pub fn run(
        &self,
        mode: Mode,
        should_stop: &dyn Fn() -> bool,
        attempt: impl Fn() -> Record,
    ) -> Record {
        let mut record = attempt();
        if mode == Mode::Dry {
            record.outcome.comment += &format!(
                "  The state would be retried every {} seconds (with a splay of up to {} seconds) \
                 a maximum of {} times or until a result of {} is returned",
                self.interval_seconds,
                self.splay_seconds,
                self.attempts,
                self.until.to_value()
            );
            return record;
        }
        let mut history = String::new();
        for number in 1..self.attempts {
            if record.outcome.status == self.until || !self.wait(should_stop) {
                break;
            }
            let (result, comment) = (record.outcome.status.to_value(), &record.outcome.comment);
            history += &format!(
                "Attempt {number}: Returned a result of \"{result}\", with the following comment: \"{comment}\"\n"
            );
            record = attempt();
        }
        record.outcome.comment.insert_str(0, &history);
        record
    }

    /// False if the run is stopped meanwhile.
    fn wait(&self, should_stop: &dyn Fn() -> bool) -> bool {
        let seconds = self
            .interval_seconds
            .saturating_add(fastrand::u64(0..=self.splay_seconds));
        for _ in 0..seconds {
            if should_stop() {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        !should_stop()
    }
}
