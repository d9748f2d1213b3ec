//! `service.*`: units that are to run, to start at boot or to be masked.

mod boot;

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use self::boot::{Disabled, Enabled, Masking, set_startup};
use crate::data::arguments::{FromValue, Truthy};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::Permit;
use crate::system::systemd::{self, Activity, MasksToLift, Unit};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "service.running", "Starts a unit; with `watch`, restarts or reloads it.", ServiceRunning, running, on_watch = restart),
    state!(Host, "service.dead", "Stops a unit.", Switching, dead, on_watch = stop),
    state!(Host, "service.enabled", "Has a unit start at boot.", Enabled, boot::enabled),
    state!(Host, "service.disabled", "Has a unit not start at boot.", Disabled, boot::disabled),
    state!(Host, "service.masked", "Keeps a unit from being started.", Masking, |machine, call, it| it.set(machine, &call.name, true)),
    state!(Host, "service.unmasked", "Lets a masked unit be started again.", Masking, |machine, call, it| it.set(machine, &call.name, false)),
];

const DESIRED: &str = "in the desired state";

/// Unlike other flags, Salt reads this one's text: `'False'` is false.
#[derive(Clone, Copy)]
struct Enable(bool);

impl FromValue for Enable {
    const TYPE_NAME: &'static str = "flag";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(word) => word.eq_ignore_ascii_case("true"),
            other => other.is_true(),
        }))
    }
}

arguments! {
    struct Switching {
        enable: Option<Enable>,
        init_delay: Truthy<Duration>,
        no_block: bool = false,
    }
    ignored ["sig"] "systemd knows the processes of its units, so Salt does not use it there either";
    unsupported ["enabled"] "the argument is called 'enable'";
    unsupported ["beacon"] "no daemon runs that could watch the unit";
}

arguments! {
    struct ServiceRunning {
        switching: Switching,
        masks: MasksToLift,
        reload: bool = false,
        force: bool = false,
    }
    ignored ["full_restart"] "every restart by systemd stops the unit and starts it again";
}

fn would(comment: String) -> Outcome {
    Outcome::would_change(comment, Map::new())
}

fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

fn not_yet_present(name: &str, fate: &str) -> Outcome {
    Outcome::unknown(format!(
        "Service {name} not present; if created in this state run, it would have been {fate}"
    ))
}

fn require_systemd(name: &str) -> Result<()> {
    ensure!(
        systemd::is_running(),
        "Service {name} cannot be started, since systemd is not running here. \
         service.enabled has it start at the next boot"
    );
    Ok(())
}

/// A unit, and how a state wants it started or stopped.
struct Service<'a> {
    machine: &'a Machine<'a>,
    name: &'a str,
    unit: Unit,
    switching: Switching,
    masks: MasksToLift,
}

impl<'a> Service<'a> {
    fn new(
        machine: &'a Machine<'a>,
        call: &'a StateCall,
        switching: Switching,
        masks: MasksToLift,
    ) -> Result<Self> {
        Ok(Self {
            machine,
            name: &call.name,
            unit: Unit::new(&call.name)?,
            switching,
            masks,
        })
    }

    /// Gives the order, and waits for `init_delay`.
    fn control(&self, permit: Permit, verb: &str) -> Result<()> {
        self.unit.lift_masks(permit, &self.masks)?;
        self.unit.control(permit, verb, !self.switching.no_block)?;
        std::thread::sleep(self.switching.init_delay.0.unwrap_or_default());
        Ok(())
    }

    /// `state` is what the comment says about the unit besides.
    fn set_startup(&self, enable: bool, state: &str) -> Result<Outcome> {
        set_startup(
            self.machine,
            self.name,
            &self.unit,
            &self.masks,
            enable,
            state,
        )
    }

    fn already(&self, state: &str) -> Result<Outcome> {
        match self.switching.enable {
            Some(Enable(enable)) if self.unit.startup()?.counts_as_enabled() != enable => {
                self.set_startup(enable, DESIRED)
            }
            _ => Ok(Outcome::unchanged(format!(
                "The service {} is already {state}",
                self.name
            ))),
        }
    }

    /// After the unit was started or stopped.
    fn switched(&self, is_running: bool) -> Outcome {
        let name = self.name;
        let (state, comment) = match (is_running, self.switching.no_block) {
            (true, false) => ("running", format!("Started service {name}")),
            (true, true) => ("starting", format!("Service {name} was told to start")),
            (false, false) => ("dead", format!("Service {name} was killed")),
            (false, true) => ("stopping", format!("Service {name} was told to stop")),
        };
        let mut outcome = match self.switching.enable {
            Some(Enable(enable)) => self
                .set_startup(enable, state)
                .unwrap_or_else(Outcome::from),
            None => Outcome::unchanged(comment),
        };
        if outcome.changes.is_empty() {
            outcome.changes.insert(name, is_running);
        }
        if let Some(delay) = self.switching.init_delay.0.filter(|_| is_running) {
            outcome.comment += &format!("\nDelayed return for {} seconds", delay.as_secs_f64());
        }
        outcome
    }

    fn react(&self, verb: &str, done: &str) -> Result<Outcome> {
        let Some(permit) = self.machine.permit() else {
            return Ok(would(format!("Service is set to be {done}")));
        };
        self.control(permit, verb)?;
        // systemd calls most units started before they have read their new configuration.
        if verb != "stop" && !self.switching.no_block && self.unit.has_crashed()? {
            let comment = format!("Service {} was {done}, and has failed since", self.name);
            return Ok(Outcome::failed(comment).with_changes(map! { self.name => false }));
        }
        let tense = if self.switching.no_block {
            "is being "
        } else {
            ""
        };
        Ok(Outcome::changed(
            format!("Service {tense}{done}"),
            map! { self.name => true },
        ))
    }
}

fn running(machine: &Machine, call: &StateCall, arguments: ServiceRunning) -> Result<Outcome> {
    let service = Service::new(machine, call, arguments.switching, arguments.masks)?;
    let (name, waits) = (service.name, !service.switching.no_block);
    require_systemd(name)?;
    let before = service.unit.activity()?;
    match before {
        Activity::Running => return service.already("running"),
        Activity::Starting if !waits => return service.already("starting"),
        _ => {}
    }
    let exists = before != Activity::Stopped || service.unit.exists()?;
    let permit = match machine.permit() {
        Some(permit) if exists => permit,
        Some(_) => bail!(not_available(name)),
        None if !exists => return Ok(not_yet_present(name, "started")),
        None if before == Activity::Starting => {
            return Ok(Outcome::unknown(format!(
                "Service {name} is still starting, so whether it comes up is not known"
            )));
        }
        None => return Ok(would(format!("Service {name} is set to start"))),
    };
    service.control(permit, "start")?;
    if waits && service.unit.activity()? != Activity::Running {
        bail!("Service {name} failed to start");
    }
    // It was only waited for. Since that is no change, a `watch` still restarts it.
    if before == Activity::Starting {
        return service.already("running");
    }
    Ok(service.switched(true))
}

fn dead(machine: &Machine, call: &StateCall, switching: Switching) -> Result<Outcome> {
    let service = Service::new(machine, call, switching, MasksToLift::default())?;
    let name = service.name;
    if service.unit.activity()? == Activity::Stopped {
        return match service.unit.exists()? {
            true => service.already("dead"),
            false if call.follows_changes => Ok(not_yet_present(name, "stopped")),
            false => Ok(Outcome::unchanged(not_available(name))),
        };
    }
    let Some(permit) = machine.permit() else {
        return Ok(would(format!("Service {name} is set to be killed")));
    };
    service.control(permit, "stop")?;
    if !service.switching.no_block && service.unit.activity()? != Activity::Stopped {
        bail!("Service {name} failed to die");
    }
    Ok(service.switched(false))
}

fn restart(machine: &Machine, call: &StateCall, arguments: ServiceRunning) -> Result<Outcome> {
    let service = Service::new(machine, call, arguments.switching, arguments.masks)?;
    require_systemd(service.name)?;
    match (service.unit.activity()?, arguments.reload) {
        (Activity::Stopped, _) => service.react("start", "started"),
        (Activity::Running, true) if arguments.force => {
            service.react("force-reload", "forcefully reloaded")
        }
        (Activity::Running, true) => service.react("reload", "reloaded"),
        // One that is starting may have read its old configuration, and cannot reload yet.
        _ => service.react("restart", "restarted"),
    }
}

fn stop(machine: &Machine, call: &StateCall, switching: Switching) -> Result<Outcome> {
    let service = Service::new(machine, call, switching, MasksToLift::default())?;
    match service.unit.activity()? {
        Activity::Stopped => Ok(Outcome::unchanged("Service is already stopped")),
        _ => service.react("stop", "stopped"),
    }
}
