//! The command to run. dom0 and controllers share it.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{CATALOG, Performed, Phase};
use crate::data::arguments::{Arguments, CommaList, FromValue, Params, Shape};
use crate::data::spelling::nearest;
use crate::data::{Args, Map, Value};
use crate::engine::{
    Execution, Function, FunctionBody, RunArguments, Session, asks_for_dry_run, mode_asked_by,
};
use crate::output::{self, Line};
use crate::system::Mode;
use crate::tree::pillar::PillarRequest;
use crate::tree::{Config, Files};

/// What other tools call a dry run, without their `_` or `-`.
const OTHER_WORDS_FOR_TEST: [&str; 9] = [
    "check",
    "checkmode",
    "dry",
    "dryrun",
    "noop",
    "pretend",
    "preview",
    "simulate",
    "testing",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub function: String,
    pub args: Args,
    /// `--out`
    pub outputter: Option<String>,
    /// What the command line or else the configuration asks for, if either does.
    asked: Option<Mode>,
}

/// The command line cannot mean what it says.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

impl Task {
    /// Decides, once, whether this is a dry run.
    pub fn new(function: &str, args: Args, config: &Config) -> Result<Self, UsageError> {
        let mut task = Self {
            function: function.to_owned(),
            args,
            outputter: None,
            asked: None,
        };
        if let Some(built_in) = CATALOG.function(function) {
            task.check_usage(built_in)?;
        }
        let stated = match task.run_arguments() {
            _ if function == "state.test" => Some(Mode::Dry),
            Some(run) => run.mode(),
            None => mode_asked_by(task.args.keyword.get("test")),
        };
        // A command runs whatever the mode, so it needs all the guards of a real run.
        let by_config = config.flag("test") && !function.starts_with("cmd.");
        task.asked = stated.or(by_config.then_some(Mode::Dry));
        Ok(task)
    }

    /// What `qubes-vm-update` does, as logs and events name it.
    pub fn of_updater() -> Self {
        Self {
            function: "pkg.upgrade".to_owned(),
            args: Args::new(),
            outputter: None,
            asked: Some(Mode::Real),
        }
    }

    /// What `apply` does in each qube.
    pub fn highstate() -> Self {
        Self {
            function: "state.apply".to_owned(),
            args: Args::new(),
            outputter: None,
            asked: None,
        }
    }

    /// The dry run of a task that applies states.
    #[must_use]
    pub fn preview(&self) -> Self {
        Self {
            args: self.args.clone().with_keyword("test", true),
            asked: Some(Mode::Dry),
            ..self.clone()
        }
    }

    /// As a step of `command`, whose `test=False` overrules configuration and pillar here too.
    #[must_use]
    pub fn within(mut self, command: &Self) -> Self {
        if command.asked == Some(Mode::Real) && !self.args.keyword.contains("test") {
            self.asked = command.asked;
            if self.is_of_states() {
                self.args.keyword.insert("test", false);
            }
        }
        self
    }

    /// Salt ignores what it does not know, and so applies for real what was to be tried.
    fn check_usage(&self, function: &Function) -> Result<(), UsageError> {
        let name = function.name;
        let is_changing = matches!(function.body, FunctionBody::Changing(_))
            || ["state.", "cmd.", "qvm.", "top."]
                .iter()
                .any(|module| name.starts_with(module));
        let mut declared = function.arguments();
        let state = self
            .args
            .positional
            .first()
            .or(self.args.keyword.get("fun"));
        let state = state.and_then(|state| CATALOG.state(state.as_str()?));
        declared.extend(
            state
                .filter(|_| name == "state.single")
                .into_iter()
                .flat_map(|state| state.arguments()),
        );
        for keyword in self.args.keyword.keys().map(Value::to_string) {
            if !is_changing || declared.iter().any(|known| known.name == keyword) {
                continue;
            }
            if keyword == "test" && name.starts_with("cmd.") && self.asks_for_test() {
                return Err(UsageError(format!(
                    "{name} has no dry run, so it cannot take test="
                )));
            }
            // A state of the user's own may well have `text=` or `dest=`.
            let is_flag = matches!(self.args.keyword.get(&keyword), Some(Value::Bool(_)));
            if keyword != "test"
                && is_meant_for_test(&keyword)
                && (is_flag || name != "state.single")
            {
                return Err(UsageError(format!(
                    "{name} has no option '{keyword}'; for a dry run, write test=True"
                )));
            }
            let takes_any = declared
                .iter()
                .any(|known| matches!(known.shape, Shape::Keywords));
            if self.is_of_states() && !takes_any {
                let near = nearest(&keyword, declared.iter().map(|known| known.name));
                let hint = near.map_or(String::new(), |near| format!("; did you mean {near}=?"));
                return Err(UsageError(format!(
                    "{name} has no option '{keyword}'{hint}"
                )));
            }
        }
        Ok(())
    }

    fn asks_for_test(&self) -> bool {
        mode_asked_by(self.args.keyword.get("test")) == Some(Mode::Dry)
    }

    fn is_of_states(&self) -> bool {
        self.function.starts_with("state.")
    }

    /// For real or as a dry run. The other `state.*` functions only show them.
    pub fn applies_states(&self) -> bool {
        let name = &self.function;
        let only_keeps = name.ends_with("request") && name != "state.run_request";
        self.is_of_states()
            && !name.starts_with("state.show_")
            && !name.ends_with("_exists")
            && !only_keeps
    }

    /// The SLS that it names, if any.
    pub fn named_sls(&self) -> Vec<String> {
        let params = self.params().filter(|_| self.is_of_states());
        let names = params.and_then(|params| {
            CommaList::from_value("mods", params.named.get("mods").filter(|it| it.is_true())?).ok()
        });
        names.map_or_else(Vec::new, |names| names.0)
    }

    fn params(&self) -> Option<Params> {
        CATALOG
            .function(&self.function)?
            .bind(self.args.clone())
            .ok()
    }

    /// A bad one is the function's to report.
    fn run_arguments(&self) -> Option<RunArguments> {
        let params = self.params().filter(|_| self.is_of_states())?;
        RunArguments::parse(&params).ok()
    }

    pub fn mode(&self) -> Mode {
        self.asked.unwrap_or(Mode::Real)
    }

    pub fn is_dry_run(&self) -> bool {
        self.mode() == Mode::Dry
    }

    /// The mode on one machine, whose pillar may ask for a dry run where the command is silent.
    pub fn mode_with(&self, pillar: &Map) -> Mode {
        let by_pillar = self.is_of_states() && asks_for_dry_run(pillar);
        self.asked
            .unwrap_or(if by_pillar { Mode::Dry } else { Mode::Real })
    }

    /// What `pillar=` and `pillarenv=` ask for.
    pub fn pillar_request(&self, config: &Config) -> PillarRequest {
        let of_states = self
            .run_arguments()
            .and_then(|run| run.pillar_request(config));
        of_states.unwrap_or_else(|| {
            let overrides = self.args.keyword.get("pillar").and_then(Value::as_map);
            PillarRequest {
                pillarenv: self.keyword_text("pillarenv"),
                overrides: overrides.cloned().unwrap_or_default(),
            }
        })
    }

    /// Whether the top files decide what runs.
    pub fn is_highstate(&self) -> bool {
        Self::would_be_highstate(&self.function, &self.args)
    }

    pub fn would_be_highstate(function: &str, args: &Args) -> bool {
        let named = args.positional.first().or(args.keyword.get("mods"));
        function == "state.highstate"
            || (matches!(function, "state.apply" | "state.test")
                && !named.is_some_and(Value::is_true))
    }

    /// As in Salt, `state.sls a b` is a dry run of `a`, which is hardly what was meant.
    pub fn test_by_position(&self) -> Option<&Value> {
        match self.function.as_str() {
            "state.highstate" => self.args.positional.first(),
            "state.sls" => self.args.positional.get(1),
            _ => None,
        }
    }

    /// A misspelt `saltenv=` matches nothing either, and must not pass for having nothing to do.
    pub fn check_environment(&self, files: &dyn Files) -> Result<()> {
        match self.keyword_text("saltenv") {
            Some(name)
                if !files.environments().contains(&name) && files.list(&name, "")?.is_empty() =>
            {
                bail!("there is no environment '{name}'")
            }
            _ => Ok(()),
        }
    }

    /// Only states are rendered before something is applied.
    pub fn first_phase(&self) -> Phase {
        if self.is_of_states() {
            Phase::Render
        } else {
            Phase::Apply
        }
    }

    pub fn keyword_text(&self, name: &str) -> Option<String> {
        self.args
            .keyword
            .get(name)
            .filter(|value| !value.is_null())
            .map(Value::to_string)
    }

    /// `session` must have been made with [`Task::mode`].
    pub fn perform(&self, session: &Session) -> Result<Performed> {
        let execution = session.execute(&self.function, self.args.clone())?;
        Ok(Performed::of(self, session, execution))
    }

    pub fn format(&self, host: &str, execution: &Execution, opts: &Map) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        self.write(host, execution, opts, &mut |line| lines.push(line))?;
        Ok(lines)
    }

    /// The same without keeping the lines.
    pub fn write(
        &self,
        host: &str,
        execution: &Execution,
        opts: &Map,
        sink: &mut dyn FnMut(Line),
    ) -> Result<()> {
        let configured = opts.get("output").and_then(Value::as_str);
        let outputter = self.outputter.as_deref().or(configured);
        output::write(
            outputter.unwrap_or("highstate"),
            host,
            &execution.answer,
            opts,
            sink,
        )
    }
}

fn is_meant_for_test(keyword: &str) -> bool {
    let word = keyword.to_lowercase().replace(['_', '-'], "");
    word == "test" || nearest(&word, ["test"]).is_some() || OTHER_WORDS_FOR_TEST.contains(&&*word)
}
