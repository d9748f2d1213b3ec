//! On a terminal: one line for each qube at work, and one for the whole run.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::console;
use crate::dispatch::dom0::{Event, SafeText};
use crate::qubes::DOM0;

const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Live(Mutex<LiveLines>);

#[derive(Default)]
struct LiveLines {
    of_qubes: HashMap<String, QubeLine>,
    total: Option<ProgressBar>,
}

struct QubeLine {
    bar: ProgressBar,
    /// What a percentage is shown after.
    activity: String,
}

impl Live {
    /// Each step plans more qubes.
    pub fn planned(&self, count: usize) {
        let mut lines = self.lines();
        let total = lines.total.get_or_insert_with(|| {
            let style = style("{pos} of {len} qubes done in {time}");
            let bar = console::live_lines().add(ProgressBar::new(0).with_style(style));
            bar.enable_steady_tick(TICK);
            bar
        });
        total.inc_length(count as u64);
    }

    pub fn event(&self, qube: &str, event: &Event) {
        let mut lines = self.lines();
        if matches!(event, Event::Phase(_)) && !lines.of_qubes.contains_key(qube) {
            let bar = ProgressBar::no_length()
                .with_style(style("{prefix:22} {time:>6}  {wide_msg}"))
                .with_prefix(qube.to_owned());
            let bar = match &lines.total {
                Some(total) => console::live_lines().insert_before(total, bar),
                None => console::live_lines().add(bar),
            };
            bar.enable_steady_tick(TICK);
            lines.of_qubes.insert(
                qube.to_owned(),
                QubeLine {
                    bar,
                    activity: String::new(),
                },
            );
        }
        let Some(line) = lines.of_qubes.get_mut(qube) else {
            return;
        };
        match event {
            Event::Phase(phase) => line.show(phase.name().to_owned()),
            Event::StateStarted { number, total, id } => {
                line.show(format!("apply {number} of {total}  {id:.200}"))
            }
            Event::Percent(percent) => line
                .bar
                .set_message(format!("{}  {percent:.0}%", line.activity)),
            Event::Step { id, qubes } => {
                let id = SafeText::clean(id);
                line.show(format!("step {id:.200}  waits for {}", qubes.join(" ")));
            }
            Event::Activity(text) => {
                let state = line.activity.trim_start_matches("apply ");
                line.bar.set_message(format!("{state:.28} | {text}"));
            }
            Event::StateFinished { .. }
            | Event::Warning(_)
            | Event::Output(_)
            | Event::ErrorOutput(_)
            | Event::Root { .. }
            | Event::Note(_) => {}
        }
    }

    pub fn finished(&self, qube: &str) {
        let mut lines = self.lines();
        if let Some(line) = lines.of_qubes.remove(qube) {
            remove(&line.bar);
        }
        if let Some(total) = lines.total.as_ref().filter(|_| qube != DOM0) {
            total.inc(1);
        }
    }

    /// Returns whether any qube was planned.
    pub fn clear(&self) -> bool {
        let mut lines = self.lines();
        (lines.of_qubes.drain()).for_each(|(_, line)| remove(&line.bar));
        lines.total.take().inspect(remove).is_some()
    }

    fn lines(&self) -> MutexGuard<'_, LiveLines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl QubeLine {
    fn show(&mut self, activity: String) {
        self.bar.set_message(activity.clone());
        self.activity = activity;
    }
}

fn remove(bar: &ProgressBar) {
    bar.finish_and_clear();
    console::live_lines().remove(bar);
}

fn style(template: &str) -> ProgressStyle {
    let time = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let seconds = state.elapsed().as_secs();
        let _ = write!(out, "{}:{:02}", seconds / 60, seconds % 60);
    };
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .with_key("time", time)
}
