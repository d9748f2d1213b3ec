//! `log.*`: messages from a template. `-l LEVEL` decides which are shown.

use anyhow::Result;

use crate::data::Value;
use crate::engine::Function;
use crate::function;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "log.debug", "Logs at the level `debug`.", (message: Value), |_| log(&message, |text| tracing::debug!("{text}"))),
    function!(Anywhere, "log.info", "Logs at the level `info`.", (message: Value), |_| log(&message, |text| tracing::info!("{text}"))),
    function!(Anywhere, "log.warning", "Logs at the level `warning`.", (message: Value), |_| log(&message, |text| tracing::warn!("{text}"))),
    function!(Anywhere, "log.error", "Logs at the level `error`.", (message: Value), |_| log(&message, error)),
    function!(Anywhere, "log.critical", "The same as `log.error`.", (message: Value), |_| log(&message, error)),
    function!(Anywhere, "log.exception", "The same as `log.error`.", (message: Value), |_| log(&message, error)),
];

fn error(text: &Value) {
    tracing::error!("{text}");
}

fn log(message: &Value, write: fn(&Value)) -> Result<Value> {
    write(message);
    Ok(true.into())
}
