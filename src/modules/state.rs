//! `state.*`: compiling, showing and running states.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use crate::data::{Map, Value};
use crate::engine::{
    CallError, Fault, Function, High, Loader, Low, Params, PillarSource, Place, Run, Session,
    SlsFile,
};
use crate::map;
use crate::render::Environment;
use crate::tree::pillar::PillarRequest;
use crate::tree::sls;
use crate::tree::tops::{self, TopMatch, TopRequest};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::controller("state.apply", "mods=, **kwargs", "Apply the named SLS files, or the highstate.", |s, p| run(s, p, apply)),
    Function::controller("state.highstate", "test=, **kwargs", "Apply what the tops give to this machine.", |s, p| run(s, p, highstate)),
    Function::controller("state.sls", "mods, test=, exclude=, **kwargs", "Apply the named SLS files.", |s, p| run(s, p, sls)),
    Function::controller("state.sls_id", "id_, mods, test=, **kwargs", "Apply one ID of an SLS, and its requisites.", |s, p| run(s, p, sls_id)),
    Function::controller("state.single", "fun, name, test=, **kwargs", "Apply one state function.", |s, p| run(s, p, single)),
    Function::controller("state.template_str", "tem, **kwargs", "Apply an SLS that is given as text.", |s, p| run(s, p, template_str)),
    Function::controller("state.test", "mods=, **kwargs", "A dry run of state.apply.", dry_run),
    Function::controller("state.top", "topfn, test=, **kwargs", "Apply what another top file gives to this machine.", |s, p| run(s, p, highstate)),
    Function::controller("state.show_top", "**kwargs", "The SLS files that the tops give to this machine.", |s, p| show(s, p, show_top)),
    Function::controller("state.show_highstate", "**kwargs", "The highstate as it is declared.", |s, p| show(s, p, show_highstate)),
    Function::controller("state.show_lowstate", "**kwargs", "The states of the highstate, in order.", |s, p| show(s, p, show_lowstate)),
    Function::controller("state.show_states", "**kwargs", "The SLS files of the highstate, with what they include.", |s, p| show(s, p, show_states)),
    Function::controller("state.show_state_usage", "**kwargs", "Which SLS files the tops name, and which not.", |s, p| show(s, p, show_state_usage)),
    Function::controller("state.show_sls", "mods, test=, **kwargs", "The named SLS files as they are declared.", |s, p| show(s, p, show_sls)),
    Function::controller("state.show_low_sls", "mods, test=, **kwargs", "The states of the named SLS files, in order.", |s, p| show(s, p, show_low_sls)),
    Function::controller("state.sls_exists", "mods, test=, **kwargs", "Whether the named SLS files exist and compile.", sls_exists),
    Function::controller("state.id_exists", "ids, mods, test=, **kwargs", "Whether the named SLS files have all these IDs.", |s, p| show(s, p, id_exists)),
    Function::host("state.path_exists", "path", "Whether a path exists, as `creates` judges it.", |_, p| Ok(Path::new(&p.required_text("path")?).exists().into())),
];

/// The key of the result that stands for a highstate with nothing in it.
pub const NO_STATES_TAG: &str = "no_|-states_|-states_|-None";
/// The comment of that result when no top entry matches.
pub const NO_TOP_MATCH: &str =
    "No Top file or master_tops data matches found. Please see master log for details.";

const COMPILER_ERROR: i32 = 1;
const STATE_FAILURE: i32 = 2;
const PILLAR_FAILURE: i32 = 5;

/// Options of the functions themselves, which `state.single` does not pass on to its state.
const RUN_OPTIONS: [&str; 8] = [
    "fun",
    "name",
    "test",
    "queue",
    "concurrent",
    "pillar",
    "pillarenv",
    "terse",
];
/// Options that Salt honours and we do not. To ignore `mock` would apply what was to be pretended.
const UNSUPPORTED_OPTIONS: [&str; 4] = ["cache", "localconfig", "mock", "pillar_enc"];

/// Errors that Salt returns as a list, which is printed under `Data failed to compile`.
#[derive(Debug, thiserror::Error)]
#[error("{}", messages.join("\n"))]
struct Rejection {
    messages: Vec<String>,
    retcode: i32,
}

impl From<&[Fault]> for Rejection {
    fn from(faults: &[Fault]) -> Self {
        Self {
            messages: faults.iter().map(Fault::to_string).collect(),
            retcode: COMPILER_ERROR,
        }
    }
}

/// A function's value and exit code.
type Answer = Result<(Value, i32)>;

fn run(session: &Session, params: &Params, body: fn(&Session, &Params) -> Answer) -> Result<Value> {
    session.mark_state_run();
    perform(session, params, body)
}

fn show(
    session: &Session,
    params: &Params,
    body: fn(&Session, &Params) -> Result<Value>,
) -> Result<Value> {
    perform(session, params, |_, _| Ok((body(session, params)?, 0)))
}

fn perform(
    session: &Session,
    params: &Params,
    body: impl FnOnce(&Session, &Params) -> Answer,
) -> Result<Value> {
    let answer = prepare(session, params).and_then(|()| {
        // Set before rendering, since Jinja can call functions that change qubes.
        let outer = session.set_dry_run(is_dry_run(session, params)?);
        let answer = body(session, params);
        session.set_dry_run(outer);
        answer
    });
    let (value, retcode) = match answer {
        Ok(answer) => answer,
        Err(error) => {
            let rejection: Rejection = error.downcast()?;
            (rejection.messages.into(), rejection.retcode)
        }
    };
    session.set_retcode(retcode);
    Ok(value)
}

fn prepare(session: &Session, params: &Params) -> Result<()> {
    if let Some(option) = UNSUPPORTED_OPTIONS
        .iter()
        .find(|option| params.flag(option, false))
    {
        bail!(CallError::InvalidArguments(format!(
            "the option '{option}' is not supported"
        )));
    }
    let overrides = match params.get("pillar") {
        Some(Value::Map(overrides)) => Some(overrides.clone()),
        Some(other) if other.is_true() => bail!(CallError::InvalidArguments(
            "Pillar data must be formatted as a dictionary".to_owned()
        )),
        _ => None,
    };
    let mut pillarenv = params.text("pillarenv")?;
    if pillarenv.is_none() && session.config().flag("pillarenv_from_saltenv") {
        pillarenv = params.text("saltenv")?;
    }
    if overrides.is_some() || pillarenv.is_some() {
        session.request_pillar(PillarRequest {
            pillarenv,
            overrides: overrides.unwrap_or_default(),
        });
    }
    // Pillar is rendered on first use, but a broken one must stop a run before it has begun.
    if !session.is_in_nested_call()
        && has_own_pillar(session)?
        && let Err(error) = session.pillar()
    {
        let messages = vec![
            "Pillar failed to render with the following messages:".to_owned(),
            format!("{error:#}"),
        ];
        bail!(Rejection {
            messages,
            retcode: PILLAR_FAILURE
        });
    }
    Ok(())
}

/// Without a pillar top there are only the facts from qubesd, which is not asked unless need be.
fn has_own_pillar(session: &Session) -> Result<bool> {
    let PillarSource::Roots { roots, .. } = session.pillar_source() else {
        return Ok(true);
    };
    for pillarenv in roots.environments() {
        if roots.is_file(&pillarenv, "top.sls")? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A list, or text with commas.
fn names(params: &Params, argument: &str) -> Result<Vec<String>> {
    let texts = params.texts(argument)?;
    Ok(texts
        .iter()
        .flat_map(|text| text.split(','))
        .map(|name| name.trim().to_owned())
        .collect())
}

fn saltenv(session: &Session, params: &Params) -> Result<Option<String>> {
    Ok(params
        .text("saltenv")?
        .or_else(|| session.config().text("saltenv")))
}

/// Only `test=False` turns a dry run off: `test=flase` must not change the machine.
fn is_dry_run(session: &Session, params: &Params) -> Result<bool> {
    if let Some(test) = params.get("test") {
        return Ok(*test != Value::Bool(false));
    }
    let pillar_asks =
        has_own_pillar(session)? && session.pillar()?.get("test") == Some(&Value::Bool(true));
    Ok(pillar_asks
        || params.flag("Test", false)
        || params.flag("TEST", false)
        || session.is_dry_run())
}

fn top_matches(session: &Session, params: &Params) -> Result<Vec<TopMatch>> {
    let request = TopRequest {
        saltenv: saltenv(session, params)?,
        top_file: params.text("topfn")?,
    };
    let mut matches =
        tops::matches(session, session.files(), session.config(), &request).map_err(|error| {
            Rejection::from(&[Fault::from_error("Unable to render top file", &error)][..])
        })?;
    let whitelist = names(params, "whitelist")?;
    matches.retain(|entry| whitelist.is_empty() || whitelist.contains(&entry.sls));
    Ok(matches)
}

fn load_named(session: &Session, params: &Params) -> Result<High> {
    let chosen = saltenv(session, params)?;
    let exists = |saltenv, name: &str| {
        sls::expand(session.files(), saltenv, name).map(|found| !found.is_empty())
    };
    let mut loader = Loader::new(session);
    for name in names(params, "mods")? {
        match &chosen {
            Some(saltenv) => loader.add(saltenv, &name),
            None if !exists("base", &name)? && exists("user", &name)? => loader.add("user", &name),
            None => loader.add("base", &name),
        }
    }
    Ok(loader.finish())
}

fn sound(high: High) -> Result<High> {
    if !high.faults.is_empty() {
        bail!(Rejection::from(&high.faults[..]));
    }
    Ok(high)
}

/// Files that failed to load would make later faults out of sound states, so they are reported alone.
fn resolved(high: High) -> Result<High> {
    let mut high = sound(high)?;
    high.resolve();
    sound(high)
}

fn verified(mut high: High) -> Result<High> {
    high.verify();
    sound(high)
}

fn execute(session: &Session, params: &Params, mut high: High, only_id: Option<String>) -> Answer {
    let exclude = params.list("exclude").iter().flat_map(|entry| match entry {
        Value::Str(names) => names.split(',').map(|name| name.trim().into()).collect(),
        other => vec![other.clone()],
    });
    high.exclude(exclude);
    let high = resolved(high)?;
    for warning in &high.warnings {
        tracing::warn!("{}: {}", warning.location(), warning.message);
    }
    let run = Run {
        only_id,
        ..Run::of(high, is_dry_run(session, params)?)
    };
    let states = &run.states;
    if let Some(id) = run
        .only_id
        .as_ref()
        .filter(|id| !states.iter().any(|low| low.id == **id))
    {
        let message = format!(
            "No matches for ID '{id}' found in SLS '{}'",
            names(params, "mods")?.join(",")
        );
        bail!(
            "{}",
            Fault::new(message).suggesting(id, states.iter().map(|low| &low.id))
        );
    }
    Ok(report(session, params, run))
}

fn report(session: &Session, params: &Params, run: Run) -> (Value, i32) {
    let mut report = run.execute(session);
    let retcode = if report.has_failed() {
        STATE_FAILURE
    } else {
        0
    };
    session.set_place_of_failure(report.place_of_failure());
    if params.flag("terse", false) {
        report.keep_eventful();
    }
    (report.into_value(), retcode)
}

fn apply(session: &Session, params: &Params) -> Answer {
    if params.flag("mods", false) {
        sls(session, params)
    } else {
        highstate(session, params)
    }
}

fn dry_run(session: &Session, params: &Params) -> Result<Value> {
    let mut params = params.clone();
    params.named.insert("test", true);
    run(session, &params, apply)
}

fn highstate(session: &Session, params: &Params) -> Answer {
    let nothing = |comment: &str| {
        let result = map! { "result" => false, "comment" => comment, "name" => "No States", "changes" => Map::new(), "__run_num__" => 0 };
        Ok((map! { NO_STATES_TAG => result }.into(), STATE_FAILURE))
    };
    let matches = top_matches(session, params)?;
    if matches.is_empty() {
        return nothing(NO_TOP_MATCH);
    }
    let high = sound(Loader::highstate(session, &matches))?;
    if high.is_empty() {
        return nothing("No states found for this minion");
    }
    execute(session, params, high, None)
}

fn sls(session: &Session, params: &Params) -> Answer {
    execute(session, params, load_named(session, params)?, None)
}

fn sls_id(session: &Session, params: &Params) -> Answer {
    execute(
        session,
        params,
        load_named(session, params)?,
        Some(params.required_text("id_")?),
    )
}

fn template_str(session: &Session, params: &Params) -> Answer {
    let saltenv = saltenv(session, params)?.unwrap_or_else(|| "base".to_owned());
    let mut loader = Loader::new(session);
    loader.add_text(
        &saltenv,
        "<template-str>",
        params.required_text("tem")?.into_bytes(),
    );
    execute(session, params, loader.finish(), None)
}

fn single(session: &Session, params: &Params) -> Answer {
    let (function, name) = (params.required_text("fun")?, params.required_text("name")?);
    let Some((module, function)) = function.split_once('.') else {
        bail!(Rejection::from(
            &[Fault::new("Invalid function passed")][..]
        ));
    };
    let mut arguments = params.named.clone();
    arguments.retain(|key, _| !key.as_str().is_some_and(|key| RUN_OPTIONS.contains(&key)));
    let saltenv = saltenv(session, params)?.unwrap_or_else(|| "base".to_owned());
    let sls = Rc::new(SlsFile {
        saltenv,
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
        arguments,
        sls,
        place,
    };
    let run = Run {
        states: vec![low],
        sls_names: Default::default(),
        only_id: None,
        test: is_dry_run(session, params)?,
    };
    let faults = run.inspect(session, &|| None).faults;
    if !faults.is_empty() {
        bail!(Rejection::from(&faults[..]));
    }
    Ok(report(session, params, run))
}

fn show_top(session: &Session, params: &Params) -> Result<Value> {
    let mut by_saltenv = Map::new();
    for entry in top_matches(session, params)? {
        if let Value::List(names) = by_saltenv
            .entry(entry.saltenv)
            .or_insert(Value::List(Vec::new()))
        {
            names.push(entry.sls.into());
        }
    }
    Ok(by_saltenv.into())
}

fn load_highstate(session: &Session, params: &Params) -> Result<High> {
    Ok(Loader::highstate(session, &top_matches(session, params)?))
}

fn show_highstate(session: &Session, params: &Params) -> Result<Value> {
    Ok(sound(load_highstate(session, params)?)?.to_value())
}

fn show_lowstate(session: &Session, params: &Params) -> Result<Value> {
    resolved(load_highstate(session, params)?).map(low_states)
}

fn low_states(high: High) -> Value {
    high.into_low().iter().map(Low::to_value).collect()
}

fn show_states(session: &Session, params: &Params) -> Result<Value> {
    let states = resolved(load_highstate(session, params)?)?.into_low();
    Ok(states
        .iter()
        .map(|low| &low.sls.name)
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect())
}

fn show_state_usage(session: &Session, params: &Params) -> Result<Value> {
    let matches = top_matches(session, params)?;
    let mut usage = Map::new();
    for saltenv in session.files().environments() {
        let is_used = |name: &String| {
            matches
                .iter()
                .any(|entry| entry.saltenv == saltenv && entry.sls == *name)
        };
        let (used, unused): (Vec<_>, Vec<_>) = sls::matching(session.files(), &saltenv, "*")?
            .into_iter()
            .partition(is_used);
        let counts = map! { "count_all" => used.len() + unused.len(), "count_used" => used.len(), "count_unused" => unused.len() };
        let mut entry = map! { "used" => used, "unused" => unused };
        entry.extend(counts);
        usage.insert(saltenv, entry);
    }
    Ok(usage.into())
}

fn show_sls(session: &Session, params: &Params) -> Result<Value> {
    Ok(verified(load_named(session, params)?)?.to_value())
}

/// As in Salt, `extend`, `exclude` and the `_in` requisites are not applied here.
fn show_low_sls(session: &Session, params: &Params) -> Result<Value> {
    verified(load_named(session, params)?).map(low_states)
}

fn sls_exists(session: &Session, params: &Params) -> Result<Value> {
    Ok(show(session, params, show_sls)?.as_map().is_some().into())
}

fn id_exists(session: &Session, params: &Params) -> Result<Value> {
    let states = verified(load_named(session, params)?)?.into_low();
    Ok(names(params, "ids")?
        .iter()
        .all(|id| states.iter().any(|low| low.id == *id))
        .into())
}
