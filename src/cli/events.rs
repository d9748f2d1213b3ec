//! `--events`: progress for programs, as JSON Lines. dom0 builds each line from checked frames.

#![expect(clippy::disallowed_methods, reason = "the user has named this log")]

use std::fs::{OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{console, history};
use crate::data::secrets;
use crate::dispatch::dom0::{Ending, Event, Failure, QubeReport, SafeText};
use crate::engine::Status;

/// Raised when a field changes its meaning or goes. New fields and events may come at any time.
const VERSION: u32 = 1;

pub struct EventLog(Mutex<Box<dyn Write + Send>>);

impl EventLog {
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            console::give_up_stdout();
            return Ok(Self(Mutex::new(Box::new(io::stdout()))));
        }
        // Written in place, not replaced at the end: readers follow it as it grows.
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(path);
        let file = file.with_context(|| format!("cannot open {} for --events", path.display()))?;
        if file.metadata()?.is_file() {
            // It may have been there before. Only its owner can do this.
            let _ = file.set_permissions(Permissions::from_mode(0o600));
        }
        Ok(Self(Mutex::new(Box::new(file))))
    }

    pub fn planned(&self, qubes: &[&str]) {
        self.write("planned", json!({ "qubes": qubes }));
    }

    pub fn event(&self, qube: &str, event: &Event) {
        match event {
            Event::Phase(phase) => {
                self.write("phase", json!({ "qube": qube, "phase": phase.name() }))
            }
            Event::StateStarted { number, total, id } => {
                self.write(
                    "state_started",
                    json!({ "qube": qube, "state": id.as_str(), "number": number, "total": total }),
                );
            }
            Event::StateFinished {
                number,
                id,
                status,
                changed,
                took,
            } => {
                let result = match status {
                    Status::Succeeded => Some(true),
                    Status::WouldChange => None,
                    Status::Failed => Some(false),
                };
                let fields = json!({ "qube": qube, "state": id.as_str(), "number": number, "result": result, "changed": changed, "duration_ms": milliseconds(*took) });
                self.write("state_finished", fields);
            }
            Event::Percent(percent) => {
                self.write(
                    "progress",
                    json!({ "qube": qube, "percent": (f64::from(*percent) * 10.0).round() / 10.0 }),
                );
            }
            Event::Note(text) => self.write("note", json!({ "qube": qube, "text": text })),
            Event::Step { id, qubes } => {
                self.write("step", json!({ "qube": qube, "state": id, "qubes": qubes }))
            }
            Event::Root {
                news,
                template,
                text,
            } => self.write(
                news.name(),
                json!({ "qube": qube, "template": template, "text": text }),
            ),
            Event::Warning(warning) => {
                let mut fields = json!({ "qube": qube });
                fields["state"] = warning.state.as_ref().map(SafeText::as_str).into();
                fields["text"] = joined(&warning.text).into();
                self.write("warning", fields);
            }
            Event::Activity(_) | Event::Output(_) | Event::ErrorOutput(_) => {}
        }
    }

    pub fn finished(&self, report: &QubeReport) {
        let (verdict, reason, failures) = match &report.ending {
            Ending::Succeeded => ("ok", None, &[][..]),
            Ending::Skipped(reason) => ("skipped", Some(*reason), &[][..]),
            Ending::Failed(failures) => ("failed", None, failures.as_slice()),
            Ending::NotFound => ("failed", Some("vm not found"), &[][..]),
            Ending::Cancelled => ("cancelled", None, &[][..]),
            Ending::HeldBack { .. } => ("cancelled", Some("held back"), &[][..]),
        };
        let held_back_by = match &report.ending {
            Ending::HeldBack { by } => Some(by),
            _ => None,
        };
        self.write(
            "verdict",
            json!({
                "qube": report.qube,
                "verdict": verdict,
                "reason": reason,
                "held_back_by": held_back_by,
                "step": report.step,
                "failures": failures_as_json(failures),
                "changed": report.changed,
                "dry_run": report.is_dry_run,
                "warnings": Vec::from_iter(report.warnings.iter().map(ToString::to_string)),
                "duration_ms": milliseconds(report.took()),
            }),
        );
    }

    pub fn close(&self, exit_code: u8) {
        self.write("end", json!({ "exit_code": exit_code }));
    }

    fn write(&self, event: &str, mut fields: Value) {
        mask_texts(event, &mut fields);
        let mut line = json!({ "version": VERSION, "event": event });
        if let (Some(line), Value::Object(fields)) = (line.as_object_mut(), fields) {
            line.extend(fields);
        }
        let mut sink = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        line["run"] = history::run_id().into();
        line["time"] = format!("{:.3}", jiff::Timestamp::now()).into();
        console::remember_failure(
            sink.write_all(format!("{line}\n").as_bytes())
                .and_then(|()| sink.flush()),
        );
    }
}

pub fn failures_as_json(failures: &[Failure]) -> Value {
    let as_json = |its: &Failure| json!({ "phase": its.phase.name(), "cause": joined(&its.cause) });
    failures.iter().map(as_json).collect()
}

/// The other fields are dom0's own words, or names of qubes.
fn mask_texts(event: &str, fields: &mut Value) {
    fn mask(value: &mut Value) {
        match value {
            Value::String(text) => {
                *text = text.split_inclusive('\n').map(secrets::mask_all).collect()
            }
            Value::Array(items) => items.iter_mut().for_each(mask),
            Value::Object(failure) => failure.get_mut("cause").into_iter().for_each(mask),
            _ => {}
        }
    }
    for name in ["state", "step", "text", "warnings", "failures"] {
        match fields.get_mut(name) {
            Some(Value::String(note)) if name == "text" && event != "warning" => {
                *note = secrets::mask(note).into_owned();
            }
            field => field.into_iter().for_each(mask),
        }
    }
}

fn joined(lines: &[SafeText]) -> String {
    Vec::from_iter(lines.iter().map(SafeText::as_str)).join("\n")
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
