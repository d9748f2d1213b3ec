//! `log.*`: messages from a template. `-l LEVEL` decides which are shown.

use anyhow::Result;

use crate::data::Value;
use crate::engine::{Function, Params};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("log.debug", "message", "Logs at the level `debug`.", |_, params| log(params, |text| tracing::debug!("{text}"))),
    Function::anywhere("log.info", "message", "Logs at the level `info`.", |_, params| log(params, |text| tracing::info!("{text}"))),
    Function::anywhere("log.warning", "message", "Logs at the level `warning`.", |_, params| log(params, |text| tracing::warn!("{text}"))),
    Function::anywhere("log.error", "message", "Logs at the level `error`.", |_, params| log(params, error)),
    Function::anywhere("log.critical", "message", "The same as `log.error`.", |_, params| log(params, error)),
    Function::anywhere("log.exception", "message", "The same as `log.error`.", |_, params| log(params, error)),
];

fn error(text: &Value) {
    tracing::error!("{text}");
}

fn log(params: &Params, write: fn(&Value)) -> Result<Value> {
    write(params.get("message").unwrap_or(&Value::Null));
    Ok(true.into())
}
