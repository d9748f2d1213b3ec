//! One Admin API call, and the ways in which it can be refused.

use std::fmt;

use super::model::{DOM0, Model, not_found};
use crate::release::Release;

pub const MAX_REQUEST: usize = 65536;

pub type Reply = Result<String, Refusal>;

pub enum Refusal {
    /// The connection closes without a byte, which is how qubesd meets most bad input.
    Silence,
    /// The connection stays open and nothing comes.
    Hang,
    Error {
        kind: String,
        message: String,
    },
}

#[derive(Clone)]
pub struct Call {
    pub source: String,
    pub method: String,
    pub argument: String,
    pub qube: String,
    pub payload: String,
}

impl Refusal {
    pub fn error(kind: &str, message: impl Into<String>) -> Self {
        Self::Error {
            kind: kind.to_owned(),
            message: message.into(),
        }
    }
}

/// A failure of the sandbox itself, such as a full disk.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::error("QubesException", format!("qubesctl-sandbox: {error:#}"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Silence | Self::Hang => formatter.write_str("qubesd refused without a reason"),
            Self::Error { kind, message } => {
                formatter.write_str(if message.is_empty() { kind } else { message })
            }
        }
    }
}

pub fn refuse<T>(kind: &str, message: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::error(kind, message))
}

/// Refuses in silence unless the condition holds.
pub fn require(condition: bool) -> Result<(), Refusal> {
    if condition {
        Ok(())
    } else {
        Err(Refusal::Silence)
    }
}

pub fn done() -> Reply {
    Ok(String::new())
}

pub fn lines<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> Reply {
    Ok(items.into_iter().map(|item| format!("{item}\n")).collect())
}

impl Call {
    pub fn new(method: &str, argument: &str, qube: &str, payload: &str) -> Self {
        let [source, method, argument, qube, payload] =
            [DOM0, method, argument, qube, payload].map(str::to_owned);
        Self {
            source,
            method,
            argument,
            qube,
            payload,
        }
    }

    pub fn parse(request: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(request);
        let (header, payload) = text
            .split_once('\0')
            .filter(|_| request.len() <= MAX_REQUEST)?;
        let (name, source, qube) = match header.split(' ').collect::<Vec<_>>()[..] {
            _ if !header.is_ascii() => return None,
            [name, source, "name", qube] => (name, source, qube),
            [name, source, "keyword", "adminvm"] => (name, source, DOM0),
            _ => return None,
        };
        let (method, argument) = name.split_once('+').unwrap_or((name, ""));
        Some(Self {
            source: source.to_owned(),
            ..Self::new(method, argument, qube, payload)
        })
    }

    /// Checks that both ends exist, and turns a `uuid:` destination into a name.
    pub fn resolve(&self, model: &Model) -> Result<Self, Refusal> {
        model.qube(&self.source)?;
        let mut call = self.clone();
        if model.release == Release::R43 {
            if let Some(uuid) = self.qube.strip_prefix("uuid:") {
                let qube = model
                    .qubes
                    .values()
                    .find(|qube| model.value(qube, "uuid") == uuid);
                call.qube
                    .clone_from(&qube.ok_or_else(|| not_found(&self.qube))?.name);
            }
            model.check_name(&call.qube)?;
        }
        model.qube(&call.qube)?;
        Ok(call)
    }

    pub fn no_payload(&self) -> Result<(), Refusal> {
        require(self.payload.is_empty())
    }

    /// Neither an argument nor a payload.
    pub fn bare(&self) -> Result<(), Refusal> {
        require(self.argument.is_empty() && self.payload.is_empty())
    }
}
