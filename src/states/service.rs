//! `service.*`: units that are to run, to start at boot or to be masked.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateBody, StateCall};
use crate::map;
use crate::modules::service::masks_to_lift;
use crate::system::systemd::{self, Startup, Unit};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    State::host("service.running", "Starts a unit; with `watch`, restarts or reloads it.", "enable sig init_delay no_block unmask unmask_runtime reload force full_restart", |_, call| activate(call, true))
        .unsupported("enabled beacon")
        .on_watch(StateBody::Host(restart)),
    State::host("service.dead", "Stops a unit.", "enable sig init_delay no_block", |_, call| activate(call, false))
        .unsupported("enabled beacon")
        .on_watch(StateBody::Host(stop)),
    State::host("service.enabled", "Has a unit start at boot.", "no_block unmask unmask_runtime", enabled).unsupported("root"),
    State::host("service.disabled", "Has a unit not start at boot.", "no_block", disabled).unsupported("root"),
    State::host("service.masked", "Keeps a unit from being started.", "runtime", |_, call| mask(call, true)),
    State::host("service.unmasked", "Lets a masked unit be started again.", "runtime", |_, call| mask(call, false)),
];

const DESIRED: &str = "in the desired state";

fn would(comment: String) -> Outcome {
    Outcome::would_change(comment, Map::new())
}

fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

fn not_yet_present(name: &str, fate: &str) -> Outcome {
    would(format!(
        "Service {name} not present; if created in this state run, it would have been {fate}"
    ))
}

fn offline() -> Outcome {
    Outcome::unchanged("Running in OFFLINE mode. Nothing to do")
        .with_warning("systemd is not running, so the service was left as it is")
}

/// `running` and `dead`.
fn activate(call: &StateCall, run: bool) -> Result<Outcome> {
    let (name, unit) = (&call.name, Unit::new(&call.name)?);
    if !systemd::is_running() {
        return Ok(offline());
    }
    let is_settled = unit.is_active()? == run;
    // An active unit needs no further proof that it exists.
    let is_active = is_settled == run;
    if !is_active && !unit.exists()? {
        return Ok(match (call.test, run) {
            (true, _) => not_yet_present(name, if run { "started" } else { "stopped" }),
            (false, true) => Outcome::failed(not_available(name)),
            (false, false) => Outcome::unchanged(not_available(name)),
        });
    }
    let enable = call.params.get("enable").map(|value| match value {
        Value::Str(word) => word.eq_ignore_ascii_case("true"),
        other => other.is_true(),
    });
    let state = if run { "running" } else { "dead" };
    if is_settled {
        return match enable {
            Some(enable) if unit.startup()?.counts_as_enabled() != enable => {
                set_startup(call, &unit, enable, DESIRED)
            }
            _ => Ok(Outcome::unchanged(format!(
                "The service {name} is already {state}"
            ))),
        };
    }
    if call.test {
        return Ok(would(format!(
            "Service {name} is set to {}",
            if run { "start" } else { "be killed" }
        )));
    }

    let delay = control(call, &unit, if run { "start" } else { "stop" })?;
    if unit.is_active()? != run && !call.params.flag("no_block", false) {
        bail!(
            "Service {name} failed to {}",
            if run { "start" } else { "die" }
        );
    }
    let mut outcome = match enable {
        Some(enable) => set_startup(call, &unit, enable, state).unwrap_or_else(Outcome::from),
        None if run => Outcome::unchanged(format!("Started service {name}")),
        None => Outcome::unchanged(format!("Service {name} was killed")),
    };
    if outcome.changes.is_empty() {
        outcome.changes.insert(name, run);
    }
    if let Some(seconds) = delay.filter(|_| run) {
        outcome.comment += &format!("\nDelayed return for {seconds} seconds");
    }
    Ok(outcome)
}

fn lift_masks(call: &StateCall, unit: &Unit) -> Result<()> {
    masks_to_lift(unit, &call.params)
        .into_iter()
        .try_for_each(|runtime| unit.set_masked(false, runtime))
}

/// Gives the order and waits for `init_delay`, which it returns.
fn control(call: &StateCall, unit: &Unit, verb: &str) -> Result<Option<String>> {
    let seconds = call.params.text("init_delay")?;
    let delay = seconds.as_ref().map(|text| {
        let delay = text
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        delay.with_context(|| format!("'init_delay' must be a number of seconds, not '{text}'"))
    });
    let delay = delay.transpose()?.unwrap_or_default();
    lift_masks(call, unit)?;
    unit.control(verb, !call.params.flag("no_block", false))?;
    std::thread::sleep(delay);
    Ok(seconds)
}

/// `state` is what the comment says about the unit besides.
fn set_startup(call: &StateCall, unit: &Unit, enable: bool, state: &str) -> Result<Outcome> {
    let name = &call.name;
    let goal = if enable { "enabled" } else { "disabled" };
    match unit.startup()? {
        Startup::NoUnitFile if !enable => return Ok(Outcome::unchanged(not_available(name))),
        Startup::NoUnitFile if call.test => return Ok(not_yet_present(name, goal)),
        Startup::NoUnitFile => bail!(not_available(name)),
        Startup::Fixed if !enable => {
            let outcome = Outcome::unchanged(format!(
                "Service {name} is static, so there is nothing to disable"
            ));
            return Ok(outcome.with_warning(format!(
                "other units may still start {name}; service.masked prevents that"
            )));
        }
        startup if startup.counts_as_enabled() == enable => {
            return Ok(Outcome::unchanged(format!(
                "Service {name} is already {goal}, and is {state}"
            )));
        }
        _ if call.test => return Ok(would(format!("Service {name} set to be {goal}"))),
        _ => {}
    }
    let failure = || {
        format!(
            "Failed when setting service {name} to {}start at boot",
            if enable { "" } else { "not " }
        )
    };
    lift_masks(call, unit)?;
    unit.set_enabled(enable).with_context(failure)?;
    if unit.startup()?.counts_as_enabled() != enable {
        bail!(
            "{}: systemctl reported no error, and the unit is still not {goal}",
            failure()
        );
    }
    Ok(Outcome::changed(
        format!("Service {name} has been {goal}, and is {state}"),
        map! { name => true },
    ))
}

fn enabled(_: &Machine, call: &StateCall) -> Result<Outcome> {
    set_startup(call, &Unit::new(&call.name)?, true, DESIRED)
}

fn disabled(_: &Machine, call: &StateCall) -> Result<Outcome> {
    set_startup(call, &Unit::new(&call.name)?, false, DESIRED)
}

fn mask(call: &StateCall, masked: bool) -> Result<Outcome> {
    let (name, unit) = (&call.name, Unit::new(&call.name)?);
    let runtime = call.params.flag("runtime", false);
    let scope = if runtime { "runtime " } else { "" };
    let (verb, tense) = if masked {
        ("mask", "is")
    } else {
        ("unmask", "was")
    };
    if unit.is_masked(runtime) == masked {
        return Ok(Outcome::unchanged(format!(
            "Service {name} {tense} already {scope}{verb}ed"
        )));
    }
    let changes = map! { format!("{scope}masked") => map! { "old" => !masked, "new" => masked } };
    if call.test {
        return Ok(Outcome::would_change(
            format!("Service {name} would be {scope}{verb}ed"),
            changes,
        ));
    }
    unit.set_masked(masked, runtime)?;
    if unit.is_masked(runtime) != masked {
        bail!("Failed to {verb} service {name}");
    }
    Ok(Outcome::changed(
        format!("Service {name} was {scope}{verb}ed"),
        changes,
    ))
}

fn restart(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let unit = Unit::new(&call.name)?;
    if !systemd::is_running() {
        return Ok(offline());
    }
    let (verb, done) = match (unit.is_active()?, call.params.flag("reload", false)) {
        (false, _) => ("start", "started"),
        (true, true) if call.params.flag("force", false) => ("force-reload", "forcefully reloaded"),
        (true, true) => ("reload", "reloaded"),
        (true, false) => ("restart", "restarted"),
    };
    react(call, &unit, verb, done)
}

fn stop(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let unit = Unit::new(&call.name)?;
    if !unit.is_active()? {
        return Ok(Outcome::unchanged("Service is already stopped"));
    }
    react(call, &unit, "stop", "stopped")
}

fn react(call: &StateCall, unit: &Unit, verb: &str, done: &str) -> Result<Outcome> {
    if call.test {
        return Ok(would(format!("Service is set to be {done}")));
    }
    control(call, unit, verb)?;
    Ok(Outcome::changed(
        format!("Service {done}"),
        map! { &call.name => true },
    ))
}
