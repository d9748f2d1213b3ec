//! Salt's `highstate` outputter.

use std::borrow::Cow;

use super::{Page, Style, nested, summary};
use crate::data::python::float_repr;
use crate::data::wrap::Wrapper;
use crate::data::{Map, Value};
use crate::engine::{RunReport, StateReport, Status};

/// Where the values start in a state's full form.
const MARGIN: &str = "              ";

pub fn show_errors(page: &mut Page, host: &str, errors: &[String]) {
    page.push(Style::Red, &format!("{host}:\n    Data failed to compile:"));
    for error in errors {
        page.push(Style::Red, &format!("----------\n    {error}"));
    }
}

pub fn show(page: &mut Page, host: &str, report: &RunReport, opts: &Map) {
    let mut states = report.states.iter();
    let last_problem = states.rfind(|state| state.outcome.status != Status::Succeeded);
    page.push(
        last_problem.map_or(Style::Green, style_of),
        &format!("{host}:"),
    );
    let options = HighstateOptions::new(opts);
    let mut warned = 0;
    for state in &report.states {
        match options.form_of(state) {
            Form::Hidden => {}
            Form::Terse => show_terse(page, state, &options),
            Form::Full => {
                show_full(page, state, &options);
                warned += usize::from(!state.outcome.warnings.is_empty());
            }
        }
    }
    summary::show(page, host, &report.states, warned, &options);
}

/// The `state_output` family of options.
pub struct HighstateOptions {
    mode: String,
    shows_clean_states: bool,
    is_tabular: bool,
    terse_results: String,
    excluded_results: String,
    pub shows_times: bool,
    pub shows_percentages: bool,
}

enum Form {
    Hidden,
    Terse,
    Full,
}

impl HighstateOptions {
    fn new(opts: &Map) -> Self {
        let flag = |name, default| opts.get(name).map_or(default, Value::is_true);
        let text = |name| opts.get(name).map(Value::to_string).unwrap_or_default();
        Self {
            mode: text("state_output").to_lowercase(),
            shows_clean_states: flag("state_verbose", true) && !flag("state_output_diff", false),
            is_tabular: flag("state_tabular", false),
            terse_results: text("state_output_terse"),
            excluded_results: text("state_output_exclude"),
            shows_times: flag("state_output_profile", true),
            shows_percentages: flag("state_output_pct", false),
        }
    }

    fn form_of(&self, state: &StateReport) -> Form {
        let status = state.outcome.status;
        let is_listed = |results: &str| results.contains(&status.to_value().to_string());
        match self.mode.trim_end_matches("_id") {
            _ if state.is_clean() && !self.shows_clean_states => Form::Hidden,
            "filter" if is_listed(&self.terse_results) => Form::Terse,
            "filter" if is_listed(&self.excluded_results) => Form::Hidden,
            "terse" => Form::Terse,
            "mixed" if status != Status::Failed => Form::Terse,
            "changes" if state.is_clean() => Form::Terse,
            _ => Form::Full,
        }
    }

    fn name_of<'a>(&self, state: &'a StateReport) -> Cow<'a, str> {
        if self.mode.ends_with("_id") {
            state.id.as_str().into()
        } else {
            state.name.to_text()
        }
    }

    /// When it started, and how many milliseconds it took.
    fn times_of(&self, state: &StateReport) -> Option<(String, String)> {
        let timing = state.timing.filter(|_| self.shows_times)?;
        Some((timing.start_time(), float_repr(timing.milliseconds())))
    }
}

fn style_of(state: &StateReport) -> Style {
    match state.outcome.status {
        Status::Failed => Style::Red,
        Status::WouldChange => Style::Yellow,
        Status::Succeeded if state.is_clean() => Style::Green,
        Status::Succeeded => Style::Cyan,
    }
}

fn show_terse(page: &mut Page, state: &StateReport, options: &HighstateOptions) {
    let (module, function, name) = (&state.module, &state.function, options.name_of(state));
    let verdict = match state.outcome.status {
        Status::Failed => "Failed",
        Status::WouldChange => "Differs",
        Status::Succeeded if state.is_clean() => "Clean",
        Status::Succeeded => "Changed",
    };
    let mut line = String::new();
    if !state.outcome.warnings.is_empty() {
        let end = if options.is_tabular { "\n" } else { "" };
        line += &format!("Warnings:\n{}{end}", state.outcome.warnings.join("\n"));
    }
    if options.is_tabular {
        if let Some((started, duration)) = options.times_of(state) {
            line += &format!("{started} [{duration:>7} ms] ");
        }
        line += &format!("{module:>10}.{function:<10} {verdict:7}   Name: {name}");
    } else {
        line += &format!("  Name: {name} - Function: {module}.{function} - Result: {verdict}");
        if let Some((started, duration)) = options.times_of(state) {
            line += &format!(" - Started: {started} - Duration: {duration} ms");
        }
    }
    page.push(style_of(state), &line);
}

fn show_full(page: &mut Page, state: &StateReport, options: &HighstateOptions) {
    let (style, outcome, name) = (style_of(state), &state.outcome, options.name_of(state));
    page.push(style, "----------");
    let mut field = |label: &str, value: &str| {
        let indent = &MARGIN[label.len() + ": ".len()..];
        page.push_joined(style, &[indent, label, ": ", value]);
    };
    field("ID", &state.id);
    field("Function", &[&*state.module, &state.function].join("."));
    if name != state.id {
        field("Name", &name);
    }
    field("Result", &outcome.status.to_value().to_text());
    match outcome.comment.trim() {
        lines if lines.contains('\n') => {
            field("Comment", &lines.replace('\n', &format!("\n{MARGIN}")))
        }
        line => field("Comment", line),
    }
    if let Some((started, duration)) = options.times_of(state) {
        field("Started", &started);
        field("Duration", &(duration + " ms"));
    }
    field("Changes", "  ");
    if !outcome.changes.is_empty() {
        nested::show(page, &outcome.changes.clone().into(), MARGIN.len());
        page.trim_end();
    }
    if !outcome.warnings.is_empty() {
        let lines = Wrapper::new(80 - MARGIN.len()).wrap(&outcome.warnings.join("\n"));
        page.push(
            Style::Red,
            &format!("    Warnings: {}", lines.join(&format!("\n{MARGIN}"))),
        );
    }
}
