//! Shows a run as salt-ssh does: each host's result under its ID, as the hosts finish.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::cli::flags::Flags;
use crate::cli::live::Live;
use crate::cli::run_log::RunLog;
use crate::cli::{console, document};
use crate::data::{Map, Value, json};
use crate::dispatch::Phase;
use crate::dispatch::dom0::{Ending, Event, QubeReport, Reporter, SafeText};
use crate::dispatch::ssh::RawResult;
use crate::map;
use crate::output::{self, Line, Style};
use crate::tree::Config;

pub const NO_MATCH: u8 = 2;
pub const HOST_FAILED: u8 = 20;
/// `ssh`'s own, and Salt's for a function that there is not.
const NOT_RUN: i32 = 255;

pub struct SaltResults<'a> {
    config: &'a Config,
    flags: &'a Flags,
    log: &'a RunLog,
    live: Option<Live>,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    exit_code: u8,
    raw: HashMap<String, RawResult>,
    /// What waits for the end, under `--static` or `--out-file`.
    lines: Vec<Line>,
    /// The same for `--static` JSON, which is one document.
    document: Map,
}

enum HostResult {
    /// As the controller formatted it.
    Lines(Vec<Line>),
    Data(Value),
}

impl<'a> SaltResults<'a> {
    pub fn new(config: &'a Config, flags: &'a Flags, log: &'a RunLog) -> Self {
        Self {
            config,
            flags,
            log,
            live: console::is_interactive().then(Live::default),
            gathered: Mutex::default(),
        }
    }

    /// What to ask of the controllers. Data comes as JSON, and is laid out here.
    pub fn outputter_of_hosts(&self) -> String {
        match self.outputter().as_str() {
            "yaml" => "json".to_owned(),
            other => other.to_owned(),
        }
    }

    pub fn keep_raw(&self, id: &str, result: RawResult) {
        self.gathered().raw.insert(id.to_owned(), result);
    }

    /// Returns the exit code.
    pub fn finish(&self) -> Result<u8> {
        self.live.iter().for_each(|live| _ = live.clear());
        let mut gathered = self.gathered();
        if !gathered.document.is_empty() {
            let document = json_lines(&gathered.document.clone().into(), self.config);
            gathered.lines.extend(document);
        }
        document::deliver(self.flags, &gathered.lines)?;
        Ok(gathered.exit_code)
    }

    fn outputter(&self) -> String {
        self.config
            .text("output")
            .unwrap_or_else(|| "highstate".to_owned())
    }

    fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn result_of(&self, report: &mut QubeReport) -> HostResult {
        if let Some(raw) = self.gathered().raw.remove(&report.qube) {
            return HostResult::Data(command_result(raw));
        }
        let mut lines = Vec::new();
        let keep = |style, text: &SafeText| lines.push(Line::new(style, text.as_str()));
        console::remember_failure(report.output.replay(keep));
        let is_whole = match &report.ending {
            Ending::Succeeded => true,
            Ending::Failed(failures) => {
                !lines.is_empty() && failures.iter().all(|its| its.is_of_task)
            }
            _ => false,
        };
        if !is_whole {
            return HostResult::Data(absent_result(&report.ending));
        }
        match self.outputter_of_hosts().as_str() {
            "json" => {
                // A frame's limit may have split a long line.
                let text: String = lines.iter().map(|line| line.text.as_str()).collect();
                let value = json::parse(&text).ok();
                let own = value.and_then(|document| document.get(&report.qube).cloned());
                HostResult::Data(own.unwrap_or_else(|| text.into()))
            }
            "txt" | "quiet" | "profile" => HostResult::Lines(lines),
            _ => {
                lines.insert(
                    0,
                    Line::new(heading_style(report), format!("{}:", report.qube)),
                );
                HostResult::Lines(lines)
            }
        }
    }

    fn show(&self, id: &str, result: HostResult) -> Result<()> {
        let (outputter, mut gathered) = (self.outputter(), self.gathered());
        let is_static = self.config.flag("static");
        let lines = match result {
            HostResult::Lines(lines) => lines,
            HostResult::Data(value) if outputter == "json" && is_static => {
                gathered.document.insert(id, value);
                return Ok(());
            }
            HostResult::Data(value) if outputter == "json" => {
                json_lines(&map! { id => value }.into(), self.config)
            }
            HostResult::Data(value) => {
                let lines = output::format_value(&outputter, id, &value, &self.config.opts)?;
                let clean = |line: Line| Line::new(line.style, SafeText::clean(line.text).as_str());
                lines.into_iter().map(clean).collect()
            }
        };
        if is_static || self.flags.salt.out_file.is_some() {
            gathered.lines.extend(lines);
        } else {
            console::print(self.flags.wants_color(), |page| page.lines(&lines));
        }
        Ok(())
    }
}

impl Reporter for SaltResults<'_> {
    fn planned(&self, hosts: &[&str]) {
        self.live.iter().for_each(|live| live.planned(hosts.len()));
        self.log.planned(hosts);
    }

    fn event(&self, id: &str, event: &Event) {
        match event {
            Event::Note(text) => console::print_error(&format!("{id}: {text}")),
            // The result has those of states.
            Event::Warning(warning) if warning.state.is_none() => {
                console::print_error(&format!("{id}: warning: {warning}"))
            }
            Event::ErrorOutput(line) if tracing::event_enabled!(tracing::Level::WARN) => {
                console::print_error(&format!("{id}: {line}"))
            }
            _ => {}
        }
        self.live.iter().for_each(|live| live.event(id, event));
        self.log.event(id, event);
    }

    fn finished(&self, report: &mut QubeReport) {
        self.live
            .iter()
            .for_each(|live| live.finished(&report.qube));
        self.log.finished(report);
        let code = match report.ending {
            Ending::Succeeded => 0,
            Ending::NotFound => NO_MATCH,
            // As in Salt, also a host that no top entry matches.
            _ => HOST_FAILED,
        };
        let highest = self.gathered().exit_code.max(code);
        self.gathered().exit_code = highest;
        if code != NO_MATCH {
            let result = self.result_of(report);
            if let Err(error) = self.show(&report.qube, result) {
                console::remember_failure(Err(std::io::Error::other(error)));
            }
        }
    }
}

fn heading_style(report: &QubeReport) -> Style {
    match report.ending {
        Ending::Succeeded => Style::Green,
        _ => Style::Red,
    }
}

/// What stands for the result of a host that gave none.
fn absent_result(ending: &Ending) -> Value {
    let Ending::Failed(failures) = ending else {
        let why = match ending {
            Ending::Skipped(_) => "No top entry gives this host a state",
            _ => "Cancelled",
        };
        return vec![why].into();
    };
    let lines = failures.iter().flat_map(|failure| &failure.cause);
    let stderr = Vec::from_iter(lines.map(SafeText::as_str)).join("\n");
    let is_connecting = failures
        .iter()
        .any(|failure| matches!(failure.phase, Phase::Connect | Phase::Push));
    let retcode = if is_connecting || stderr.ends_with("is not available.") {
        NOT_RUN
    } else {
        1
    };
    command_result(RawResult {
        retcode,
        stdout: String::new(),
        stderr,
    })
}

fn command_result(
    RawResult {
        retcode,
        stdout,
        stderr,
    }: RawResult,
) -> Value {
    if retcode == NOT_RUN && stderr.starts_with("ssh:") {
        return stderr.into();
    }
    let mut result = map! { "stdout" => stdout, "stderr" => stderr, "retcode" => retcode, "parsed" => Value::Null };
    if retcode != 0 {
        result.insert("_error", "The command resulted in a non-zero exit code");
    }
    result.into()
}

/// In ASCII, which loses nothing and cannot act on a terminal.
fn json_lines(document: &Value, config: &Config) -> Vec<Line> {
    let layout = json::JsonLayout {
        ensure_ascii: true,
        ..output::json_layout(config.opts.get("output_indent"))
    };
    let text = json::dump(document, layout);
    text.lines()
        .map(|line| Line::new(Style::Plain, SafeText::clean(line).as_str()))
        .collect()
}
