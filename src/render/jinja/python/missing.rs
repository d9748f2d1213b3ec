//! An undefined value, which remembers why, for the error when it is used.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, State, Value};

use crate::render::jinja::explain::to_engine;
use crate::render::jinja::run;

#[derive(Debug)]
pub struct Missing {
    reason: String,
    kind: MissingKind,
}

#[derive(Debug, PartialEq)]
enum MissingKind {
    Strict,
    /// A macro's parameter that the call left out, so its default applies.
    AbsentParameter,
    /// The value of `a if b` when `b` is false. It is empty, and using it is no error.
    Silent,
}

impl Missing {
    pub fn because(reason: String) -> Value {
        Value::from_object(Self {
            reason,
            kind: MissingKind::Strict,
        })
    }

    pub fn parameter(name: &str) -> Value {
        let reason = format!("parameter '{name}' was not provided");
        Value::from_object(Self {
            reason,
            kind: MissingKind::AbsentParameter,
        })
    }

    pub fn silent() -> Value {
        let reason = "of an inline 'if' with no 'else' is undefined".to_owned();
        Value::from_object(Self {
            reason,
            kind: MissingKind::Silent,
        })
    }

    pub fn is_absent_parameter(value: &Value) -> bool {
        value
            .downcast_object_ref::<Self>()
            .is_some_and(|missing| missing.kind == MissingKind::AbsentParameter)
    }

    /// Handed to another macro, an absent parameter is an argument that is undefined.
    pub fn passed_on(value: Value) -> Value {
        match value.downcast_object_ref::<Self>() {
            Some(missing) if missing.kind == MissingKind::AbsentParameter => {
                Self::because(missing.reason.clone())
            }
            _ => value,
        }
    }

    pub fn error(&self) -> anyhow::Error {
        anyhow::anyhow!("Jinja variable {}", self.reason)
    }
}

/// Fails when `value` is undefined and that is an error.
pub fn defined(value: &Value) -> Result<&Value> {
    match value.downcast_object_ref::<Missing>() {
        Some(missing)
            if missing.kind != MissingKind::Silent
                && !run::current(|run| run.options.allows_undefined) =>
        {
            Err(missing.error())
        }
        _ => Ok(value),
    }
}

impl Object for Missing {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn call(self: &Arc<Self>, _: &mut State, _: &[Value]) -> Result<Value, Error> {
        Err(to_engine(self.error()))
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
