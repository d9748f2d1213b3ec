//! `state.*`: compiling, showing and running states.

mod apply;
mod load;
mod request;
mod show;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::data::arguments::{CommaList, DeclaredLater, Keywords};
use crate::data::{Map, Value, json, secrets};
use crate::engine::{
    Answer, Execution, Fault, Function, PillarSource, RunArguments, Session, asks_for_dry_run,
    mode_asked_by,
};
use crate::function;
use crate::render::Environment;
use crate::system::Mode;
use crate::system::disk::{self, LastLink};
use crate::system::files::planned::Planned;
use crate::system::source::SourceHost;
use load::SlsChoice;
use request::Requests;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Reporting, "state.apply", "Apply the named SLS files, or the highstate.", (mods: CommaList = [], run: RunArguments), |s| {
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::named_or_highstate(&mods.0)))
    }),
    function!(Reporting, "state.test", "A dry run of state.apply.", (mods: CommaList = [], run: RunArguments), |s| {
        applying(&s.dry(), &run, |s| apply::chosen(s, &run, SlsChoice::named_or_highstate(&mods.0)))
    }),
    function!(Reporting, "state.highstate", "Apply what the tops give to this machine.", (_test: DeclaredLater, run: RunArguments), |s| {
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::Highstate))
    }),
    function!(Reporting, "state.top", "Apply what another top file gives to this machine.", (topfn: String, _test: DeclaredLater, run: RunArguments), |s| {
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::Top(&topfn)))
    }),
    function!(Reporting, "state.sls", "Apply the named SLS files.", (mods: CommaList, _test: DeclaredLater, _exclude: DeclaredLater, run: RunArguments), |s| {
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::Named(&mods.0)))
    }),
    function!(Reporting, "state.orchestrate", "Apply SLS files whose states are steps, such as `salt.state`.", (mods: CommaList, _saltenv: DeclaredLater, _test: DeclaredLater, _exclude: DeclaredLater, run: RunArguments), |s| {
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::Named(&mods.0)))
    }),
    function!(Reporting, "state.sls_id", "Apply one ID of an SLS, and its requisites.", (id_: String, mods: CommaList, _test: DeclaredLater, run: RunArguments), |s| {
        applying(s, &run, |s| apply::one_id(s, &run, &mods.0, id_))
    }),
    function!(Reporting, "state.template_str", "Apply an SLS that is given as text.", (tem: String, run: RunArguments), |s| {
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::Text(&tem)))
    }),
    function!(Reporting, "state.template", "Apply an SLS that is a file on the host.", (tem: String, run: RunArguments), |s| {
        applying(s, &run, |s| apply::file_of_host(s, &run, &tem))
    }),
    function!(Reporting, "state.high", "Apply states that are given as data.", (data: Map, _test: DeclaredLater, run: RunArguments), |s| {
        let text = format!("#!json\n{}", json::dump(&data.into(), json::JsonLayout::default()));
        applying(s, &run, |s| apply::chosen(s, &run, SlsChoice::Text(&text)))
    }),
    function!(Reporting, "state.low", "Apply one state that is given as `{state: M, fun: F, name: N, ...}`.", (data: Map, run: RunArguments), |s| {
        applying(s, &run, |s| apply::low(s, &run, data))
    }),
    function!(Reporting, "state.single", "Apply one state function.", (fun: String, name: String, _test: DeclaredLater, run: apply::SingleArguments, kwargs: Keywords), |s| {
        let run = run.into_run_arguments()?;
        applying(s, &run, |s| apply::single(s, &run, &fun, name, kwargs.0))
    }),
    function!(Reporting, "state.request", "A dry run of state.apply, which is kept for state.run_request.", (mods: CommaList = [], run: RunArguments, name: String = "default"), |s| {
        Requests::read(s)?.add(s, name, &mods.0, &run)
    }),
    function!(Controller, "state.check_request", "The requests that are kept, or one of them.", (name: Option<String>), |s| Requests::read(s)?.show(name)),
    function!(Controller, "state.clear_request", "Forget the requests, or one of them.", (name: Option<String>, test: Option<Value>), |s| {
        let s = &if mode_asked_by(&test) == Some(Mode::Dry) { s.dry() } else { s.clone() };
        Requests::read(s)?.clear(s, name)
    }),
    function!(Reporting, "state.run_request", "Apply a request, and forget it.", (name: String = "default", run: RunArguments), |s| Requests::read(s)?.run(s, &name, &run)),
    function!(Reporting, "state.show_top", "The SLS files that the tops give to this machine.", (run: RunArguments), |s| {
        showing(s, &run, |s| show::top(s, &run))
    }),
    function!(Reporting, "state.show_highstate", "The highstate as it is declared.", (run: RunArguments), |s| {
        showing(s, &run, |s| Ok(load::sound(SlsChoice::Highstate.load(s, &run)?)?.to_value()))
    }),
    function!(Reporting, "state.show_lowstate", "The states of the highstate, in order.", (run: RunArguments), |s| {
        showing(s, &run, |s| load::resolved(SlsChoice::Highstate.load(s, &run)?).map(show::low_states))
    }),
    function!(Reporting, "state.show_states", "The SLS files of the highstate, with what they include.", (run: RunArguments), |s| {
        showing(s, &run, |s| load::resolved(SlsChoice::Highstate.load(s, &run)?).map(show::sls_names))
    }),
    function!(Reporting, "state.show_state_usage", "Which SLS files the tops name, and which not.", (run: RunArguments), |s| {
        showing(s, &run, |s| show::usage(s, &run))
    }),
    function!(Reporting, "state.show_sls", "The named SLS files as they are declared.", (mods: CommaList, _test: DeclaredLater, run: RunArguments), |s| {
        showing(s, &run, |s| Ok(load::verified(s, &run, &mods.0)?.to_value()))
    }),
    // As in Salt, `extend`, `exclude` and the `_in` requisites are not applied here.
    function!(Reporting, "state.show_low_sls", "The states of the named SLS files, in order.", (mods: CommaList, _test: DeclaredLater, run: RunArguments), |s| {
        showing(s, &run, |s| load::verified(s, &run, &mods.0).map(show::low_states))
    }),
    function!(Reporting, "state.sls_exists", "Whether the named SLS files exist and compile.", (mods: CommaList, _test: DeclaredLater, run: RunArguments), |s| {
        let shown = showing(s, &run, |s| load::verified(s, &run, &mods.0).map(|_| Value::Null))?;
        let exists = matches!(shown.answer, Answer::Value(_));
        Ok(Execution { answer: Answer::Value(exists.into()), ..shown })
    }),
    function!(Reporting, "state.id_exists", "Whether the named SLS files have all these IDs.", (ids: CommaList, mods: CommaList, _test: DeclaredLater, run: RunArguments), |s| {
        showing(s, &run, |s| {
            let states = load::verified(s, &run, &mods.0)?.into_low();
            Ok(ids.0.iter().all(|id| states.iter().any(|low| low.id == *id)).into())
        })
    }),
    function!(Host, "state.path_exists", "Whether a path exists, as `creates` judges it.", (path: PathBuf), |machine| {
        let planned = machine.planned_files().at(&path, LastLink::Follow);
        // A user's link to what is not theirs counts by itself: they could as well have made a file.
        let found = disk::glimpse(&path, LastLink::Follow).or_else(|_| disk::glimpse(&path, LastLink::Keep))?;
        Ok((found.is_some() && !matches!(planned, Some(Planned::Absent))).into())
    }),
];

const COMPILER_ERROR: i32 = 1;
const STATE_FAILURE: i32 = 2;
const PILLAR_FAILURE: i32 = 5;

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
            messages: faults
                .iter()
                .map(|fault| secrets::mask(&fault.to_string()).into_owned())
                .collect(),
            retcode: COMPILER_ERROR,
        }
    }
}

fn applying(
    outer: &Session,
    run: &RunArguments,
    body: impl FnOnce(&Session) -> Result<Execution>,
) -> Result<Execution> {
    let execution = session_for(outer, run).and_then(|session| body(&session));
    execution.or_else(|error| rejected(error, Answer::NotRun))
}

/// To show states is only to look, whatever their templates call.
fn showing(
    outer: &Session,
    run: &RunArguments,
    body: impl FnOnce(&Session) -> Result<Value>,
) -> Result<Execution> {
    let shown = session_for(&outer.without_writes(), run).and_then(|session| body(&session));
    shown
        .map(Execution::from)
        .or_else(|error| rejected(error, Answer::NotShown))
}

fn rejected(error: anyhow::Error, answer: fn(Vec<String>) -> Answer) -> Result<Execution> {
    let Rejection { messages, retcode } = error.downcast()?;
    Ok(Execution {
        answer: answer(messages),
        retcode,
    })
}

/// Settles the run's mode and pillar before any state file is rendered, since Jinja can call
/// functions that change qubes.
fn session_for<'a>(outer: &Session<'a>, run: &RunArguments) -> Result<Session<'a>> {
    let mut session = outer.clone();
    if run.mode() == Some(Mode::Dry) {
        session = session.dry();
    }
    if let Some(request) = run.pillar_request(session.config()) {
        session = session.with_pillar(request);
    }
    let is_nested = session.context().is_nested();
    if (is_nested && run.mode().is_some()) || !has_own_pillar(&session)? {
        return Ok(session);
    }
    // Pillar is rendered on first use, but a broken one must stop a run before it has begun.
    match session.pillar() {
        Ok(pillar) if run.mode().is_none() && asks_for_dry_run(&pillar) => Ok(session.dry()),
        Ok(_) => Ok(session),
        Err(error) if is_nested => Err(error),
        Err(error) => bail!(Rejection {
            messages: vec![
                "Pillar failed to render with the following messages:".to_owned(),
                format!("{error:#}"),
            ],
            retcode: PILLAR_FAILURE
        }),
    }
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
