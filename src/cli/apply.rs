//! The main job: a function in dom0, and then in the chosen qubes.

use anyhow::Result;

use super::flags::Flags;
use super::presenter::Presenter;
use super::run_log::RunLog;
use super::{console, doctor, salt_call};
use crate::data::Value;
use crate::dispatch::UsageError;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Run, interrupt};

const USAGE: u8 = 2;
/// `plan` found something to change.
const DRIFT: u8 = 3;

pub fn run(tree: &Tree, flags: &Flags, log: &RunLog) -> Result<u8> {
    let task = match flags.task(&tree.config) {
        Err(error) if error.is::<UsageError>() => {
            console::complain(&error.to_string());
            return Ok(USAGE);
        }
        task => task?,
    };
    let (selection, options) = (flags.selection(), flags.run_options());
    if !doctor::preflight(&tree.config, &task.function) {
        return Ok(1);
    }
    if let Some(word) = task.test_by_position().and_then(Value::as_str) {
        console::complain(&format!(
            "this is a dry run, since '{word}' stands in the place of test=; \
             to apply several SLS, write `state.sls A,B`"
        ));
    }
    if task.function.starts_with("state.") || !selection.is_empty() {
        interrupt::listen(console::complain)?;
    }
    let presenter = Presenter::new(flags, log);

    let mut code = 0;
    if !flags.run.skip_dom0 {
        code = salt_call::run(tree, &task, flags, &presenter);
        if code != 0 && !flags.dom0_only {
            console::print_error("DOM0 configuration failed, not continuing");
            code = 1;
        }
    }
    if !selection.is_empty() {
        let run = Run::new(tree, &task, &options, &presenter);
        let configure = || {
            run.configure(&selection)
                .inspect_err(|error| console::complain(&format!("{error:#}")))
        };
        let stopped_early = code != 0 || configure().is_err();
        code = if stopped_early {
            1
        } else {
            presenter.outcomes().exit_code()
        };
    }
    if interrupt::is_cancelled() {
        code = interrupt::EXIT_CODE;
    } else if code == 0 && flags.is_plan() && presenter.outcomes().has_changes() {
        code = DRIFT;
    }
    presenter.finish(code)?;
    Ok(code)
}
