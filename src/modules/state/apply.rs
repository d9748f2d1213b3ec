//! Running what the `state.*` functions have loaded.

use std::rc::Rc;

use anyhow::{Result, bail};

use super::load::{self, SlsChoice};
use super::{Rejection, STATE_FAILURE};
use crate::arguments;
use crate::data::arguments::Arguments;
use crate::data::{Args, Map, Value};
use crate::engine::{
    Answer, Execution, Fault, High, Loader, Low, Place, RunArguments, RunReport, Session, SlsFile,
    StateRun, Vacancy,
};
use crate::map;
use crate::render::Environment;

arguments! {
    /// Few, since any other argument of `state.single` is its state's.
    pub struct SingleArguments {
        _keywords: crate::data::arguments::KeywordsOnly,
        test: Option<Value>,
        capital_test as "Test": Option<Value>,
        shouted_test as "TEST": Option<Value>,
        pillar: Option<Value>,
        pillarenv: Option<Value>,
        saltenv: Option<Value>,
        environment as "__env__": Option<Value>,
        terse: Option<Value>,
    }
    ignored ["queue", "concurrent"] "a run always waits for another on the same machine";
    unsupported ["mock"] "it reports success for work that was not done; use test=True";
}

impl SingleArguments {
    pub fn into_run_arguments(self) -> Result<RunArguments> {
        let named = map! {
            "test" => self.test, "Test" => self.capital_test, "TEST" => self.shouted_test,
            "pillar" => self.pillar, "pillarenv" => self.pillarenv, "saltenv" => self.saltenv.or(self.environment),
            "terse" => self.terse,
        };
        RunArguments::parse(&named.into())
    }
}

pub fn chosen(session: &Session, run: &RunArguments, choice: SlsChoice) -> Result<Execution> {
    let Some(matches) = choice.top_matches(session, run)? else {
        let states = compile(session, run, choice.load(session, run)?)?;
        return Ok(execute(session, run, states));
    };
    let high = load::sound(Loader::highstate(session, &matches))?;
    let vacancy = match (matches.is_empty(), high.is_empty()) {
        (true, _) => Vacancy::NoTopMatches,
        (_, true) => Vacancy::NoStates,
        _ => return Ok(execute(session, run, compile(session, run, high)?)),
    };
    Ok(Execution {
        answer: Answer::States(RunReport::vacant(session.mode(), vacancy)),
        retcode: STATE_FAILURE,
    })
}

pub fn one_id(
    session: &Session,
    run: &RunArguments,
    names: &[String],
    id: String,
) -> Result<Execution> {
    let mut states = compile(session, run, SlsChoice::Named(names).load(session, run)?)?;
    let ids = states.states.iter().map(|low| &low.id);
    if !ids.clone().any(|other| *other == id) {
        let message = format!(
            "No matches for ID '{id}' found in SLS '{}'",
            names.join(",")
        );
        bail!("{}", Fault::new(message).suggesting(&id, ids));
    }
    states.only_id = Some(id);
    Ok(execute(session, run, states))
}

/// A target could have written the file, so it gets nothing from the roots.
pub fn file_of_host(session: &Session, run: &RunArguments, path: &str) -> Result<Execution> {
    let path = format!("{}.sls", path.strip_suffix(".sls").unwrap_or(path));
    let text = session
        .call("file.read", Args::new().with(path))?
        .to_string();
    match session.distrusts_host() {
        true => chosen(&session.without_roots(), run, SlsChoice::Text(&text)),
        false => chosen(session, run, SlsChoice::Text(&text)),
    }
}

/// As in Salt, the answer is the one state's result, not a mapping of results.
pub fn low(session: &Session, run: &RunArguments, mut data: Map) -> Result<Execution> {
    let mut take = |key| match data.remove(key) {
        Some(value) => Ok(value.to_string()),
        None => Err(Rejection::from(
            &[Fault::new(format!("Missing \"{key}\" data"))][..],
        )),
    };
    let (function, name) = (
        format!("{}.{}", take("state")?, take("fun")?),
        take("name")?,
    );
    data.retain(|key, _| !key.to_text().starts_with("__"));
    let execution = single(session, run, &function, name, data)?;
    let results = execution.answer.into_value();
    let result = results.as_map().and_then(|results| results.values().next());
    Ok(Execution {
        answer: Answer::Value(result.into()),
        ..execution
    })
}

pub fn single(
    session: &Session,
    run: &RunArguments,
    function: &str,
    name: String,
    arguments: Map,
) -> Result<Execution> {
    let Some((module, function)) = function.split_once('.') else {
        bail!(Rejection::from(
            &[Fault::new("Invalid function passed")][..]
        ));
    };
    let sls = Rc::new(SlsFile {
        saltenv: load::saltenv(session, run).unwrap_or_else(|| "base".to_owned()),
        ..SlsFile::default()
    });
    let place = Place {
        sls: sls.clone(),
        line: None,
    };
    let low = Low {
        module: module.to_owned(),
        function: function.to_owned(),
        id: name.clone(),
        name: name.into(),
        arguments: Rc::new(arguments),
        order: Value::Null,
        sls,
        place,
    };
    let states = StateRun {
        states: vec![low],
        sls_names: Default::default(),
        only_id: None,
    };
    let faults = states.inspect(session, &|| None).faults;
    if !faults.is_empty() {
        bail!(Rejection::from(&faults[..]));
    }
    Ok(execute(session, run, states))
}

fn compile(session: &Session, run: &RunArguments, mut high: High) -> Result<StateRun> {
    high.exclude(run.exclude.iter().flat_map(|entry| match entry {
        Value::Str(names) => names.split(',').map(|name| name.trim().into()).collect(),
        other => vec![other.clone()],
    }));
    let high = load::resolved(high)?;
    for warning in &high.warnings {
        let text = format!("{}: {}", warning.location(), warning.message);
        session.observer().warning(&text);
    }
    Ok(StateRun::of(high))
}

fn execute(session: &Session, run: &RunArguments, states: StateRun) -> Execution {
    let (mut report, has_failed) = states.execute(session);
    if run.terse {
        report.states.retain(|state| !state.is_clean());
    }
    Execution {
        answer: Answer::States(report),
        retcode: if has_failed { STATE_FAILURE } else { 0 },
    }
}
