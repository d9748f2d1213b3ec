//! `test.*`: functions for trying things out.

use std::time::Duration;

use anyhow::{bail, ensure};

use crate::data::arguments::{Keywords, Rest};
use crate::data::{Args, Map, Value};
use crate::engine::Function;
use crate::render::chance;
use crate::system::checksum::Algorithm;
use crate::system::random::Dice;
use crate::tree::grains;
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "test.ping", "Answer True, which shows that the machine can be reached.", (), |_| Ok(true.into())),
    function!(Host, "test.sleep", "Wait this many seconds, and answer True.", (length: Duration), |_| {
        std::thread::sleep(length);
        Ok(true.into())
    }),
    function!(Anywhere, "test.true", "Answer True.", (), |_| Ok(true.into())),
    function!(Anywhere, "test.false", "Answer False.", (), |_| Ok(false.into())),
    function!(Anywhere, "test.echo", "Answer with the argument.", (text: Value), |_| Ok(text)),
    function!(Anywhere, "test.outputter", "Answer with the argument.", (data: Value), |_| Ok(data)),
    function!(Anywhere, "test.arg", "Answer with the arguments as they were read.", (args: Rest, kwargs: Keywords), |_| Ok(echo(args, kwargs, Value::clone))),
    function!(Anywhere, "test.arg_clean", "The same as test.arg.", (args: Rest, kwargs: Keywords), |_| Ok(echo(args, kwargs, Value::clone))),
    function!(Anywhere, "test.arg_type", "Answer with the types of the arguments.", (args: Rest, kwargs: Keywords), |_| {
        Ok(echo(args, kwargs, |value| format!("<class '{}'>", value.type_name()).into()))
    }),
    function!(Anywhere, "test.kwarg", "Answer with the keyword arguments.", (kwargs: Keywords), |_| Ok(kwargs.0.into())),
    function!(Anywhere, "test.random_hash", "The digest of a random number up to `size`.", (size: u64 = 9_999_999_999_u64, hash_type: String = "sha256"), |_| {
        let number = chance::noting(Dice::new(None)?).below(size.saturating_add(1))?;
        Ok(Algorithm::named(&hash_type)?.of_bytes(number.to_string().as_bytes()).hex().into())
    }),
    function!(Anywhere, "test.version", "The release of Salt whose behaviour is followed.", (), |_| Ok(grains::salt_version().into())),
    function!(Anywhere, "test.versions_report", "The versions of this program and of the Salt that it follows.", (), |_| Ok(versions_report())),
    function!(Anywhere, "test.versions", "The same as test.versions_report.", (), |_| Ok(versions_report())),
    function!(Anywhere, "test.get_opts", "The configuration.", (), |env| Ok(env.opts().as_ref().clone().into())),
    function!(Anywhere, "test.conf_test", "The option test.foo.", (), |env| env.call("config.option", Args::new().with("test.foo"))),
    function!(Anywhere, "test.cross_test", "Call another function.", (func: String, args: Vec<Value> = []), |env| {
        env.call(&func, Args { positional: args, ..Args::new() })
    }),
    function!(Anywhere, "test.try", "Call another function, and answer None if it fails.", (module: String, return_try_exception: bool = false, kwargs: Keywords), |env| {
        let returned = env.call(&module, Args { keyword: kwargs.0, ..Args::new() });
        Ok(returned.unwrap_or_else(|error| return_try_exception.then(|| format!("{error:#}")).into()))
    }),
    function!(Anywhere, "test.assertion", "Fail unless the argument is true.", (assertion: bool), |_| {
        ensure!(assertion, "AssertionError");
        Ok(Value::Null)
    }),
    function!(Anywhere, "test.exception", "Fail with this message.", (message: String = "Test Exception"), |_| bail!("{message}")),
    function!(Anywhere, "test.raise_exception", "Fail with this name and these arguments.", (name: String, args: Rest, _kwargs: Keywords), |_| {
        bail!("{name}: {}", Vec::from_iter(args.0.iter().map(Value::to_string)).join(", "))
    }),
    function!(Host, "test.retcode", "Answer True and exit with this code.", (code: i64 = 42), |machine| {
        machine.set_retcode(code.try_into()?);
        Ok(true.into())
    }),
];

fn versions_report() -> Value {
    let (ours, salt) = (env!("CARGO_PKG_VERSION"), grains::salt_version());
    format!("qubesctl-rs: {ours}\nFollows Salt: {salt}").into()
}

fn echo(args: Rest, kwargs: Keywords, show: fn(&Value) -> Value) -> Value {
    let kwargs = Map::from_iter(kwargs.0.iter().map(|(key, value)| (key, show(value))));
    map! { "args" => Value::from_iter(args.0.iter().map(show)), "kwargs" => kwargs }.into()
}
