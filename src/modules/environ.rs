//! `environ.*`: the variables that commands on the host get, for the rest of the run.

use crate::data::arguments::Ignored;
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::system::environment::{self, Clearing};
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "environ.get", "An environment variable.", (key: String, default: Value = ""), |_| Ok(value_or(&key, &default))),
    function!(Host, "environ.item", "Some environment variables.", (keys: Vec<String>, default: Value = ""), |_| {
        Ok(Map::from_iter(keys.iter().map(|key| (key, value_or(key, &default)))).into())
    }),
    function!(Host, "environ.items", "All environment variables.", (), |_| Ok(Map::from_iter(environment::all()).into())),
    function!(Host, "environ.has_value", "Whether a variable is set, or set to a value.", (key: String, value: Option<Value>), |_| {
        Ok(environment::get(&key).is_some_and(|current| value.is_none_or(|wanted| wanted.as_str() == Some(&current))).into())
    }),
    function!(Host, "environ.setval", "Set a variable for the rest of the run.", (key: Value, val: Value, false_unsets: bool = false, _permanent: Ignored), |_| {
        let settings = environment::settings(&map! { key => val }, &Clearing { false_unsets, clear_all: false })?;
        environment::apply(&settings);
        Ok(settings.values().next().into())
    }),
    function!(Host, "environ.setenv", "Set variables for the rest of the run.", (environ: Map, clearing: Clearing), |_| {
        let settings = environment::settings(&environ, &clearing)?;
        environment::apply(&settings);
        Ok(settings.into())
    }),
];

fn value_or(key: &str, default: &Value) -> Value {
    environment::get(key).map_or_else(|| default.clone(), Value::from)
}
