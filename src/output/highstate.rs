//! Salt's `highstate` outputter.

use super::{Page, Style, nested, summary};
use crate::data::wrap::Wrapper;
use crate::data::{Map, Value, python};

/// Where the values start in a state's full form.
const MARGIN: &str = "              ";

/// One entry of a state run's result.
pub struct StateResult<'a> {
    key: &'a str,
    fields: &'a Map,
    /// `None` in a dry run that would change something.
    pub succeeded: Option<bool>,
}

/// Whether `value` is the result of a state run, or the errors that stopped one.
pub fn can_show(value: &Value) -> bool {
    match value {
        Value::Map(results) => results
            .iter()
            .all(|entry| StateResult::new(entry).is_some()),
        Value::List(_) | Value::Str(_) | Value::Int(_) | Value::Bool(_) => true,
        _ => false,
    }
}

pub fn show(page: &mut Page, host: &str, value: &Value, opts: &Map) {
    let heading = format!("{host}:");
    match value {
        Value::List(errors) => {
            page.push(
                Style::Red,
                &format!("{heading}\n    Data failed to compile:"),
            );
            for error in errors {
                page.push(Style::Red, &format!("----------\n    {error}"));
            }
        }
        Value::Map(results) => {
            let mut states: Vec<_> = results.iter().filter_map(StateResult::new).collect();
            states.sort_by_key(|state| state.fields.get("__run_num__").and_then(Value::as_int));
            let last_problem = states.iter().rfind(|state| state.succeeded != Some(true));
            page.push(
                last_problem.map_or(Style::Green, StateResult::style),
                &heading,
            );
            let options = Options::new(opts);
            let mut warned = 0;
            for state in &states {
                match options.form_of(state) {
                    Form::Hidden => {}
                    Form::Terse => state.show_terse(page, &options),
                    Form::Full => {
                        state.show_full(page, &options);
                        warned += usize::from(state.warnings().is_some());
                    }
                }
            }
            summary::show(page, host, &states, warned, &options);
        }
        other => {
            page.push(Style::Cyan, &heading);
            for line in python::lines(&other.to_string()) {
                page.push(Style::Green, &format!("    {line}"));
            }
        }
    }
}

/// The `state_output` family of options.
pub struct Options {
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

impl Options {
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

    fn form_of(&self, state: &StateResult) -> Form {
        let is_clean = state.succeeded == Some(true) && !state.has_changes();
        let is_listed = |results: &str| results.contains(&Value::from(state.succeeded).to_string());
        match self.mode.trim_end_matches("_id") {
            _ if is_clean && !self.shows_clean_states => Form::Hidden,
            "filter" if is_listed(&self.terse_results) => Form::Terse,
            "filter" if is_listed(&self.excluded_results) => Form::Hidden,
            "terse" => Form::Terse,
            "mixed" if state.succeeded != Some(false) => Form::Terse,
            "changes" if is_clean => Form::Terse,
            _ => Form::Full,
        }
    }
}

impl<'a> StateResult<'a> {
    fn new((key, fields): (&'a Value, &'a Value)) -> Option<Self> {
        let result = fields.get("result")?;
        Some(Self {
            key: key.as_str()?,
            fields: fields.as_map()?,
            succeeded: (!result.is_null()).then(|| result.is_true()),
        })
    }

    pub fn has_changes(&self) -> bool {
        self.fields.get("changes").is_some_and(Value::is_true)
    }

    pub fn milliseconds(&self) -> f64 {
        self.fields
            .get("duration")
            .and_then(Value::as_float)
            .unwrap_or_default()
    }

    fn style(&self) -> Style {
        match self.succeeded {
            Some(false) => Style::Red,
            None => Style::Yellow,
            Some(true) if self.has_changes() => Style::Cyan,
            Some(true) => Style::Green,
        }
    }

    fn text(&self, field: &str) -> String {
        self.fields
            .get(field)
            .map(|value| value.to_text().into_owned())
            .unwrap_or_default()
    }

    /// The module, ID, name and function, from `file_|-ID_|-NAME_|-managed`.
    fn parts(&self, options: &Options) -> [&str; 4] {
        let (module, rest) = self.key.split_once("_|-").unwrap_or((self.key, ""));
        let (rest, function) = rest.rsplit_once("_|-").unwrap_or((rest, ""));
        let (id, name) = rest.split_once("_|-").unwrap_or((rest, rest));
        let name = if options.mode.ends_with("_id") {
            id
        } else {
            name
        };
        [module, id, name, function]
    }

    fn times(&self, options: &Options) -> Option<(String, String)> {
        let is_shown = options.shows_times && self.fields.contains("start_time");
        is_shown.then(|| (self.text("start_time"), self.text("duration")))
    }

    fn warnings(&self) -> Option<String> {
        let warnings = self.fields.get("warnings")?;
        let warnings = warnings.as_list().unwrap_or(std::slice::from_ref(warnings));
        Some(
            warnings
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }

    fn show_terse(&self, page: &mut Page, options: &Options) {
        let [module, _, name, function] = self.parts(options);
        let verdict = match self.succeeded {
            Some(false) => "Failed",
            None => "Differs",
            Some(true) if self.has_changes() => "Changed",
            Some(true) => "Clean",
        };
        let mut line = String::new();
        if let Some(warnings) = self.warnings() {
            line += &format!(
                "Warnings:\n{warnings}{}",
                if options.is_tabular { "\n" } else { "" }
            );
        }
        if options.is_tabular {
            if let Some((started, duration)) = self.times(options) {
                line += &format!("{started} [{duration:>7} ms] ");
            }
            line += &format!("{module:>10}.{function:<10} {verdict:7}   Name: {name}");
        } else {
            line += &format!("  Name: {name} - Function: {module}.{function} - Result: {verdict}");
            if let Some((started, duration)) = self.times(options) {
                line += &format!(" - Started: {started} - Duration: {duration} ms");
            }
        }
        page.push(self.style(), &line);
    }

    fn show_full(&self, page: &mut Page, options: &Options) {
        let [module, id, name, function] = self.parts(options);
        page.push(self.style(), "----------");
        let style = self.style();
        let mut field = |label: &str, value: &str| {
            let indent = &MARGIN[label.len() + ": ".len()..];
            page.push(style, &[indent, label, ": ", value].concat());
        };
        field("ID", id);
        field("Function", &[module, function].join("."));
        if name != id {
            field("Name", name);
        }
        field("Result", &self.text("result"));
        let comment = self.text("comment");
        match comment.trim() {
            lines if lines.contains('\n') => {
                field("Comment", &lines.replace('\n', &format!("\n{MARGIN}")))
            }
            line => field("Comment", line),
        }
        if let Some((started, duration)) = self.times(options) {
            field("Started", &started);
            field(
                "Duration",
                &if duration.is_empty() {
                    duration
                } else {
                    duration + " ms"
                },
            );
        }
        match self
            .fields
            .get("changes")
            .filter(|changes| changes.is_true())
        {
            None => field("Changes", "  "),
            Some(changes @ Value::Map(_)) => {
                field("Changes", "  ");
                nested::show(page, changes, MARGIN.len());
                page.trim_end();
            }
            Some(other) => field("Changes", &format!("  Invalid Changes data: {other}")),
        }
        if let Some(warnings) = self.warnings() {
            let lines = Wrapper::new(80 - MARGIN.len()).wrap(&warnings);
            page.push(
                Style::Red,
                &format!("    Warnings: {}", lines.join(&format!("\n{MARGIN}"))),
            );
        }
    }
}
