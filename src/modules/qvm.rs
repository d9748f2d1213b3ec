//! The `qvm` functions. Most do what the state of the same name does.

use anyhow::{Result, bail, ensure};

use crate::data::Value;
use crate::data::arguments::{Keywords, Params, Rest};
use crate::engine::{Function, Machine};
use crate::qubes::actions::{
    Action, Work, checks, create, devices, features, firewall, power, prefs, programs, remove,
    tags, volume,
};
use crate::qubes::{Admin, Ledger};
use crate::{function, map};

/// A function that does what an action does.
macro_rules! acting {
    ($name:literal, $action:ty) => {
        function!(
            Host, $name, <$action>::SUMMARY, (vmname: String, varargs: Rest, kwargs: Keywords),
            |machine| call::<$action>(machine, $name, &vmname, varargs, kwargs)
        )
        .returning_status()
    };
}

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "qvm.check", "Whether a qube `exists` or is `missing`",
        (vmname: String, check: String = "exists", kwargs: Keywords),
        |machine| match check.as_str() {
            "exists" => call::<checks::Exists>(machine, "qvm.check", &vmname, Rest::default(), kwargs),
            "missing" => call::<checks::Missing>(machine, "qvm.check", &vmname, Rest::default(), kwargs),
            other => bail!("'check' must be exists or missing, not '{other}'"),
        }
    ).returning_status(),
    function!(Host, "qvm.clone", "Clone a qube", (vmname: String, clone: String, kwargs: Keywords), |machine| {
        let mut kwargs = kwargs;
        kwargs.0.insert("source", vmname);
        call_for_new_qube::<create::QubeCloned>(machine, "qvm.clone", &clone, Rest::default(), kwargs)
    }).returning_status(),
    function!(Host, "qvm.create", "Create a qube", (vmname: String, varargs: Rest, kwargs: Keywords), |machine| {
        call_for_new_qube::<create::QubePresent>(machine, "qvm.create", &vmname, varargs, kwargs)
    }).returning_status(),
    acting!("qvm.devices", devices::Devices),
    acting!("qvm.features", features::Features),
    acting!("qvm.firewall", firewall::Firewall),
    acting!("qvm.kill", power::Kill),
    acting!("qvm.pause", power::Pause),
    acting!("qvm.prefs", prefs::Prefs),
    acting!("qvm.remove", remove::QubeAbsent),
    acting!("qvm.run", programs::RunCommand),
    acting!("qvm.service", features::QubeServices),
    acting!("qvm.shutdown", power::Shutdown),
    acting!("qvm.start", power::Start),
    acting!("qvm.state", checks::PowerState),
    acting!("qvm.tags", tags::Tags),
    function!(Host, "qvm.template_info", "What qvm-template knows of an installed template",
        (name: String, _kwargs: Keywords),
        |_| Ok(programs::template_info(&name)?.into())
    ),
    function!(Changing, "qvm.template_install", "Install a template with qvm-template",
        (name: String, origin: programs::TemplateInstalled, kwargs: Keywords),
        |_, permit| {
            ensure!(!asks_for_test(&kwargs), "qvm.template_install has no dry run; use the state qvm.template_installed");
            Ok(map! { "info" => origin.install(permit, &name)? }.into())
        }
    ),
    acting!("qvm.unpause", power::Unpause),
    acting!("qvm.volume", volume::VolumeSizes),
];

/// `test=True` makes one call a dry run. `test=False` does not end a run's.
fn asks_for_test(kwargs: &Keywords) -> bool {
    kwargs.0.get("test").is_some_and(Value::is_true)
}

fn call<A: Action>(
    machine: &Machine,
    function: &str,
    qube: &str,
    Rest(rest): Rest,
    kwargs: Keywords,
) -> Result<Value> {
    let is_test = asks_for_test(&kwargs);
    let Keywords(mut named) = kwargs;
    named.remove("test");
    let work = Work::of::<A>(&Params { named, rest })?;
    let report = match is_test {
        true => Ledger::default().perform(&Admin::new(), None, qube, &work),
        false => machine
            .memory::<Ledger>()
            .perform(&Admin::new(), machine.permit(), qube, &work),
    };
    for warning in report.warnings() {
        machine.warn(warning);
    }
    // An error is not an answer: Jinja must not take it for "no".
    ensure!(!report.has_error(), report.comment());
    let mut text = report.stdout();
    if machine.permit().is_none() && !report.changes().is_empty() {
        text = format!("{}\n{text}", machine.hold(function));
    }
    Ok(status(machine, !report.has_failed(), text))
}

/// Unlike the states, these functions fail when the name is taken.
fn call_for_new_qube<A: Action>(
    machine: &Machine,
    function: &str,
    qube: &str,
    varargs: Rest,
    kwargs: Keywords,
) -> Result<Value> {
    if Admin::new().qube(qube)?.is_some() {
        let text = format!("A VM with the name '{qube}' already exists.");
        return Ok(status(machine, false, text));
    }
    call::<A>(machine, function, qube, varargs, kwargs)
}

/// What the Qubes modules return.
fn status(machine: &Machine, passed: bool, text: String) -> Value {
    let retcode = i32::from(!passed);
    machine.set_retcode(retcode);
    map! { "retcode" => retcode, "stdout" => text, "stderr" => "" }.into()
}
