//! The `qvm` functions, and the actions that they share with the `qvm` states.

mod action;
pub mod checks;
pub mod devices;
pub mod features;
pub mod firewall;
pub mod lifecycle;
pub mod power;
pub mod prefs;
pub mod tags;
pub mod tools;
pub mod volume;

use std::rc::Rc;

use anyhow::{Result, bail, ensure};

pub use self::action::{Action, Job, Report};
use crate::data::Value;
use crate::engine::{Function, Machine, Params, Status};
use crate::map;
use crate::qubes::{Admin, Editor};

/// A function that does what an action does.
macro_rules! function {
    ($name:literal, $action:path) => {
        Function::host($name, SIGNATURE, $action.summary, |machine, params| {
            call(machine, &$action, params)
        })
        .returning_status()
    };
}

const SIGNATURE: &str = "vmname, *varargs, **kwargs";

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "qvm.check",
        "vmname, check=, **kwargs",
        "Whether a qube `exists` or is `missing`",
        check,
    )
    .returning_status(),
    Function::host(
        "qvm.clone",
        "vmname, clone, **kwargs",
        "Clone a qube",
        clone,
    )
    .returning_status(),
    Function::host("qvm.create", SIGNATURE, "Create a qube", create).returning_status(),
    function!("qvm.devices", devices::DEVICES),
    function!("qvm.features", features::FEATURES),
    function!("qvm.firewall", firewall::FIREWALL),
    function!("qvm.kill", power::KILL),
    function!("qvm.pause", power::PAUSE),
    function!("qvm.prefs", prefs::PREFS),
    function!("qvm.remove", lifecycle::ABSENT),
    function!("qvm.run", tools::RUN),
    function!("qvm.service", features::SERVICE),
    function!("qvm.shutdown", power::SHUTDOWN),
    function!("qvm.start", power::START),
    function!("qvm.state", checks::STATE),
    function!("qvm.tags", tags::TAGS),
    Function::host(
        "qvm.template_info",
        "name, **kwargs",
        "What qvm-template knows of an installed template",
        |_, params| Ok(tools::template_info(&params.required_text("name")?)?.into()),
    ),
    Function::host(
        "qvm.template_install",
        "name, version=, fromrepo=, pool=, **kwargs",
        "Install a template with qvm-template",
        template_install,
    ),
    function!("qvm.unpause", power::UNPAUSE),
    function!("qvm.volume", volume::VOLUME),
];

fn is_dry_run(machine: &Machine, params: &Params) -> bool {
    params.flag("test", machine.is_dry_run())
}

fn call(machine: &Machine, action: &Action, given: &Params) -> Result<Value> {
    let editor = Editor::new(Admin::new(), is_dry_run(machine, given).then(Rc::default));
    let mut params = given.clone();
    params.named.remove("vmname");
    params.named.remove("test");
    action.read_verb(&mut params)?;

    let Report {
        outcome,
        error,
        stdout,
    } = action.perform(&editor, &given.required_text("vmname")?, &params);
    for warning in action
        .unknown_arguments(&params)
        .iter()
        .chain(&outcome.warnings)
    {
        tracing::warn!("{warning}");
    }
    if let Some(error) = error {
        return Err(error);
    }
    Ok(status(
        machine,
        outcome.status != Status::Failed,
        stdout.unwrap_or(outcome.comment),
    ))
}

/// What the Qubes modules return.
pub fn status(machine: &Machine, passed: bool, text: String) -> Value {
    let retcode = i32::from(!passed);
    machine.set_retcode(retcode);
    map! { "retcode" => retcode, "stdout" => text, "stderr" => "" }.into()
}

fn check(machine: &Machine, params: &Params) -> Result<Value> {
    let action = match params.text("check")?.as_deref() {
        None | Some("exists") => &checks::EXISTS,
        Some("missing") => &checks::MISSING,
        Some(other) => bail!("'check' must be exists or missing, not '{other}'"),
    };
    let mut params = params.clone();
    params.named.remove("check");
    call(machine, action, &params)
}

/// Unlike the states, these two functions fail when the name is taken.
fn call_for_new_qube(machine: &Machine, action: &Action, params: &Params) -> Result<Value> {
    let name = params.required_text("vmname")?;
    if Admin::new().qube(&name)?.is_some() {
        return Ok(status(
            machine,
            false,
            format!("A VM with the name '{name}' already exists."),
        ));
    }
    call(machine, action, params)
}

fn create(machine: &Machine, params: &Params) -> Result<Value> {
    call_for_new_qube(machine, &lifecycle::PRESENT, params)
}

fn clone(machine: &Machine, given: &Params) -> Result<Value> {
    let mut params = given.clone();
    params.named.remove("clone");
    params.named.insert("source", given.required("vmname")?);
    params.named.insert("vmname", given.required("clone")?);
    call_for_new_qube(machine, &lifecycle::CLONE, &params)
}

fn template_install(machine: &Machine, params: &Params) -> Result<Value> {
    ensure!(
        !is_dry_run(machine, params),
        "qvm.template_install has no dry run; use the state qvm.template_installed"
    );
    Ok(map! { "info" => tools::install_template(&params.required_text("name")?, params)? }.into())
}
