//! `test.*`: functions for trying things out.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::data::{Args, Value};
use crate::engine::{Function, Params};
use crate::map;
use crate::render::Environment;
use crate::tree::grains;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("test.ping", "", "Answer True, which shows that the machine can be reached.", |_, _| Ok(true.into())),
    Function::host("test.sleep", "length", "Wait this many seconds, and answer True.", |_, params| sleep(params)),
    Function::anywhere("test.true", "", "Answer True.", |_, _| Ok(true.into())),
    Function::anywhere("test.false", "", "Answer False.", |_, _| Ok(false.into())),
    Function::anywhere("test.echo", "text", "Answer with the argument.", |_, params| Ok(params.get("text").into())),
    Function::anywhere("test.outputter", "data", "Answer with the argument.", |_, params| Ok(params.get("data").into())),
    Function::anywhere("test.arg", "*args, **kwargs", "Answer with the arguments as they were read.", arg),
    Function::anywhere("test.arg_clean", "*args, **kwargs", "The same as test.arg.", arg),
    Function::anywhere("test.arg_type", "*args, **kwargs", "Answer with the types of the arguments.", arg_type),
    Function::anywhere("test.kwarg", "**kwargs", "Answer with the keyword arguments.", |_, params| Ok(params.named.clone().into())),
    Function::anywhere("test.version", "", "The release of Salt whose behaviour is followed.", |_, _| Ok(grains::salt_version().into())),
    Function::anywhere("test.versions_report", "", "The versions of this program and of the Salt that it follows.", versions_report),
    Function::anywhere("test.versions", "", "The same as test.versions_report.", versions_report),
    Function::anywhere("test.get_opts", "", "The configuration.", |env, _| Ok(env.opts().as_ref().clone().into())),
    Function::anywhere("test.conf_test", "", "The option test.foo.", |env, _| env.call("config.option", Args::new().with("test.foo"))),
    Function::anywhere("test.cross_test", "func, args=", "Call another function.", cross_test),
    Function::anywhere("test.try", "module, return_try_exception=, **kwargs", "Call another function, and answer None if it fails.", attempt),
    Function::anywhere("test.assertion", "assertion", "Fail unless the argument is true.", assertion),
    Function::anywhere("test.exception", "message=", "Fail with this message.", exception),
    Function::anywhere("test.raise_exception", "name, *args, **kwargs", "Fail with this name and these arguments.", raise_exception),
    Function::host("test.retcode", "code=", "Answer True and exit with this code.", retcode),
];

fn sleep(params: &Params) -> Result<Value> {
    let length = params.required_text("length")?;
    let Some(length) = length
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
    else {
        bail!("'{length}' is not a number of seconds");
    };
    std::thread::sleep(length);
    Ok(true.into())
}

fn versions_report(_: &dyn Environment, _: &Params) -> Result<Value> {
    let (ours, salt) = (env!("CARGO_PKG_VERSION"), grains::salt_version());
    Ok(format!("qubesctl-rs: {ours}\nFollows Salt: {salt}").into())
}

fn arg(_: &dyn Environment, params: &Params) -> Result<Value> {
    Ok(map! { "args" => params.rest.clone(), "kwargs" => params.named.clone() }.into())
}

fn arg_type(_: &dyn Environment, params: &Params) -> Result<Value> {
    let class = |value: &Value| format!("<class '{}'>", value.type_name());
    let args: Value = params.rest.iter().map(class).collect();
    let kwargs = Value::Map(
        params
            .named
            .iter()
            .map(|(key, value)| (key, class(value)))
            .collect(),
    );
    Ok(map! { "args" => args, "kwargs" => kwargs }.into())
}

fn cross_test(env: &dyn Environment, params: &Params) -> Result<Value> {
    env.call(
        &params.required_text("func")?,
        Args {
            positional: params.list("args").to_vec(),
            ..Args::new()
        },
    )
}

fn attempt(env: &dyn Environment, params: &Params) -> Result<Value> {
    let mut keyword = params.named.clone();
    keyword.retain(|key, _| !matches!(key.as_str(), Some("module" | "return_try_exception")));
    let returned = env.call(
        &params.required_text("module")?,
        Args {
            keyword,
            ..Args::new()
        },
    );
    Ok(returned.unwrap_or_else(|error| {
        params
            .flag("return_try_exception", false)
            .then(|| format!("{error:#}"))
            .into()
    }))
}

fn assertion(_: &dyn Environment, params: &Params) -> Result<Value> {
    if !params.flag("assertion", false) {
        bail!("AssertionError");
    }
    Ok(Value::Null)
}

fn exception(_: &dyn Environment, params: &Params) -> Result<Value> {
    bail!(
        "{}",
        params
            .text("message")?
            .as_deref()
            .unwrap_or("Test Exception")
    )
}

fn raise_exception(_: &dyn Environment, params: &Params) -> Result<Value> {
    let words: Vec<_> = params.rest.iter().map(Value::to_string).collect();
    bail!("{}: {}", params.required_text("name")?, words.join(", "))
}

fn retcode(machine: &crate::engine::Machine, params: &Params) -> Result<Value> {
    machine.set_retcode(params.int("code")?.unwrap_or(42).try_into()?);
    Ok(true.into())
}
