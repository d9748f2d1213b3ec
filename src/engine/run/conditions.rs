//! `onlyif`, `unless`, `creates` and `check_cmd`.

use anyhow::{Result, bail};

use super::call::Caller;
use super::slots;
use crate::data::{Args, Map, Value, path};
use crate::engine::compile::Low;
use crate::engine::{Outcome, Session, Status};
use crate::render::Environment;
use crate::system::Mode;

pub enum Gate {
    /// With warnings for the state's result.
    Open(Vec<String>),
    /// The state is not called, and this is its result.
    Closed(Outcome),
}

/// All three conditions are evaluated, as in Salt, and any one of them closes the gate.
/// `options` are for the commands among them.
pub fn gate(caller: &Caller, session: &Session, low: &Low, options: &Map) -> Result<Gate> {
    let mut judge = Judge {
        caller,
        session,
        options,
        warnings: Vec::new(),
    };
    let (mut is_closed, mut comments) = (false, Vec::new());
    if let Some(onlyif) = low.arguments.get("onlyif") {
        let holds = judge.all_hold(onlyif, true)?;
        is_closed |= !holds;
        comments.push(format!("onlyif condition is {holds}"));
    }
    // What `onlyif` asks for may be what an earlier state brings. The other two say that the work
    // is done, which an earlier state seldom undoes, so a plan has one line for all of those.
    let mut may_open = is_closed && caller.follows_changes(session);
    if let Some(unless) = low.arguments.get("unless") {
        let holds = unless.is_true()
            && judge.all_hold(unless, false)?
            && unless.one_or_many().iter().any(is_condition);
        is_closed |= holds;
        may_open &= !holds;
        comments.push(format!("unless condition is {holds}"));
    }
    if let Some(creates) = low.arguments.get("creates") {
        let exist = !creates.is_null() && all_exist(session, creates.one_or_many())?;
        is_closed |= exist;
        may_open &= !exist;
        comments.push(match creates {
            _ if !exist => "Creates files not found".to_owned(),
            Value::List(_) => "All files in creates exist".to_owned(),
            path => format!("{path} exists"),
        });
    }
    if !is_closed {
        return Ok(Gate::Open(judge.warnings));
    }
    // The result stays Salt's, and `plan` lists the state as unknown.
    Ok(Gate::Closed(Outcome {
        is_unknown: may_open,
        warnings: judge.warnings,
        ..Outcome::unchanged(comments.join("\n"))
    }))
}

/// Salt runs the state when a condition is neither a command nor a function, even `onlyif: False`.
fn is_condition(entry: &Value) -> bool {
    matches!(entry, Value::Str(_)) || entry.as_map().is_some_and(|call| !call.is_empty())
}

struct Judge<'a, 'run> {
    caller: &'a Caller<'run>,
    session: &'a Session<'a>,
    options: &'a Map,
    warnings: Vec<String>,
}

impl Judge<'_, '_> {
    /// A command that cannot be started, as when its `cwd` is missing, fails the state. In a dry
    /// run an earlier state may be about to make what it lacks, so there `to_go_on` stands for it.
    fn all_hold(&mut self, conditions: &Value, to_go_on: bool) -> Result<bool> {
        for condition in conditions.one_or_many() {
            let holds = match condition {
                Value::Str(command) => {
                    match succeeds(self.session, command, self.options.clone()) {
                        Ok(holds) => holds,
                        Err(error) if !self.caller.host_answers() => return Err(error),
                        Err(error) if self.session.mode() == Mode::Real => {
                            bail!("The condition '{command}' could not be run: {error:#}")
                        }
                        Err(error) => {
                            self.warnings.push(format!(
                                "It is not known whether this state will run, since the condition \
                             '{command}' cannot be run yet: {error:#}"
                            ));
                            to_go_on
                        }
                    }
                }
                Value::Map(call) if !call.is_empty() => function_holds(self.session, call.clone())?,
                _ => true,
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn succeeds(session: &Session, command: &str, options: Map) -> Result<bool> {
    let args = Args {
        positional: vec![command.into()],
        keyword: options,
    };
    let args = args
        .with_keyword("python_shell", true)
        .with_keyword("ignore_retcode", true);
    Ok(session.call("cmd.retcode", args)? == Value::Int(0))
}

/// `{fun: NAME, args: [...], get_return: KEY, ...}`, where the rest are keyword arguments.
fn function_holds(session: &Session, mut keyword: Map) -> Result<bool> {
    let Some(Value::Str(function)) = keyword.remove("fun") else {
        bail!(
            "no `fun` argument in the condition {}",
            Value::from(keyword)
        );
    };
    let key = keyword.remove("get_return").filter(Value::is_true);
    let mut positional = keyword
        .remove("args")
        .map(|args| args.one_or_many().to_vec())
        .unwrap_or_default();
    for value in positional.iter_mut().chain(keyword.values_mut()) {
        slots::fill(session, value)?;
    }
    let execution = session.invoke(
        &function,
        Args {
            positional,
            keyword,
        },
    )?;
    let returned = execution.answer.into_value();
    let answer = match key {
        Some(key) => key.to_string().split(':').try_fold(&returned, path::step),
        None => Some(&returned),
    };
    Ok(execution.retcode == 0 && answer.is_some_and(Value::is_true))
}

fn all_exist(session: &Session, paths: &[Value]) -> Result<bool> {
    for path in paths {
        if !session
            .call("state.path_exists", Args::new().with(path))?
            .is_true()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the state has run its command, of which only the exit code or the output is amiss.
fn has_run_its_command(low: &Low, outcome: &Outcome) -> bool {
    low.module == "cmd" && outcome.changes.get("pid").is_some_and(Value::is_true)
}

/// The commands judge the state's work. A state that could not do its work stays failed.
pub fn apply_check_cmd(session: &Session, low: &Low, outcome: &mut Outcome) -> Result<()> {
    let Some(commands) = low
        .arguments
        .get("check_cmd")
        .filter(|given| given.is_true())
    else {
        return Ok(());
    };
    if outcome.status == Status::Failed && !has_run_its_command(low, outcome) {
        return Ok(());
    }
    for command in commands.one_or_many() {
        if !succeeds(session, &command.to_string(), Map::new())? {
            // In a dry run, the work that it asks about is still to be done.
            if outcome.status != Status::WouldChange {
                outcome.status = Status::Failed;
                outcome.comment = "check_cmd determined the state failed".to_owned();
            }
            return Ok(());
        }
    }
    // With no changes to show, only its result says that a dry run has found work.
    if outcome.status != Status::WouldChange || !outcome.changes.is_empty() {
        outcome.status = Status::Succeeded;
        outcome.comment = "check_cmd determined the state succeeded".to_owned();
    }
    Ok(())
}
