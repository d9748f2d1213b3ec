//! `environ.*`: the variables that commands on the host get, for the rest of the run.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Function, Params};
use crate::map;
use crate::system::environment;

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "environ.get",
        "key, default=",
        "An environment variable.",
        |_, params| Ok(value_or_default(&params.required_text("key")?, params)),
    ),
    Function::host(
        "environ.item",
        "keys, default=",
        "Some environment variables.",
        |_, params| {
            Ok(params
                .texts("keys")?
                .iter()
                .map(|key| (key, value_or_default(key, params)))
                .collect::<Map>()
                .into())
        },
    ),
    Function::host("environ.items", "", "All environment variables.", |_, _| {
        Ok(environment::all().into_iter().collect::<Map>().into())
    }),
    Function::host(
        "environ.has_value",
        "key, value=",
        "Whether a variable is set, or set to a value.",
        |_, params| {
            let current = environment::get(&params.required_text("key")?);
            Ok(current
                .is_some_and(|current| {
                    params
                        .get("value")
                        .is_none_or(|wanted| wanted.as_str() == Some(&current))
                })
                .into())
        },
    ),
    Function::host(
        "environ.setval",
        "key, val, false_unsets=, permanent=",
        "Set a variable for the rest of the run.",
        |_, params| {
            let settings = settings(
                &map! { params.required("key")? => params.required("val")? },
                params,
            )?;
            apply(&settings);
            Ok(settings.values().next().into())
        },
    ),
    Function::host(
        "environ.setenv",
        "environ, false_unsets=, clear_all=, update_minion=, permanent=",
        "Set variables for the rest of the run.",
        |_, params| {
            let settings = settings(params.map("environ")?.unwrap_or(&Map::new()), params)?;
            apply(&settings);
            Ok(settings.into())
        },
    ),
];

fn value_or_default(key: &str, params: &Params) -> Value {
    environment::get(key).map_or_else(
        || params.named.get("default").cloned().unwrap_or("".into()),
        Value::from,
    )
}

/// The text that each variable gets, or null to unset it, by `false_unsets` and `clear_all`.
pub fn settings(wanted: &Map, params: &Params) -> Result<Map> {
    let cleared = if params.flag("false_unsets", false) {
        Value::Null
    } else {
        "".into()
    };
    let mut settings = Map::new();
    if params.flag("clear_all", false) {
        let others: BTreeSet<String> = environment::all()
            .into_keys()
            .filter(|name| !wanted.contains(name))
            .collect();
        settings.extend(others.iter().map(|name| (name, &cleared)));
    }
    for (name, value) in wanted {
        if name
            .as_str()
            .is_none_or(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            bail!("'{name}' cannot be the name of an environment variable");
        }
        match value {
            Value::Bool(false) => settings.insert(name, &cleared),
            Value::Str(text) if !text.contains('\0') => settings.insert(name, value),
            _ => bail!("The value of {name} must be text or False; put it in quotes"),
        };
    }
    Ok(settings)
}

pub fn apply(settings: &Map) {
    for (name, value) in settings {
        environment::set(&name.to_string(), value.as_str());
    }
}
