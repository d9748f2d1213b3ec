//! What controller and agent say to each other, through dom0's relay.
//!
//! They take turns. While it works on a request, the agent may [`Need`] something; to supply
//! it, the controller may in turn make a request, as when a template calls `cmd.run`.

mod ahead;

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::ahead::AnswersAhead;
use super::wire::{self, MAX_MESSAGE};
use crate::data::{Map, Value};
use crate::engine::{CallError, FunctionCall, Outcome, Returned, StateCall, Template};
use crate::extensions::{Inventory, ModuleKind, Sources};
use crate::tree::{Config, RootEntry, Sha256};

const MESSAGE: u8 = 0;
const FILE_DATA: u8 = 1;

#[derive(Serialize, Deserialize)]
pub enum ToAgent {
    /// Always the first.
    Hello(Box<Greeting>),
    Request(Request),
    Supplied(Result<Supplied, RemoteError>),
    /// More of the user's modules, for the request that follows. It gets no answer.
    Modules(Sources),
}

/// What the agent needs of the controller's briefing.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub config: Config,
    pub own_modules: Sources,
    pub boot_limit: Option<Duration>,
    pub is_debugging: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Grains,
    Call(FunctionCall),
    Run(StateCall),
    Inventory(ModuleKind, String),
    RunPrepared(StateCall, AnswersAhead),
}

#[derive(Serialize, Deserialize)]
pub enum FromAgent {
    Reply(Result<Reply, RemoteError>),
    Need(Need),
    /// Gets no answer.
    Progress(f32),
    /// The latest output of a running program. It gets no answer either.
    Activity(String),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Grains(Map),
    Returned(Returned),
    Outcome(Outcome),
    Inventory(Inventory),
}

/// The methods of [`crate::engine::Supplier`].
#[derive(Serialize, Deserialize)]
pub enum Need {
    Stat(String),
    List(String),
    Fetch(String),
    Digest(String),
    Render(Template, Map),
    Pillar,
    /// A key, and what parts it.
    PillarValue(String, String),
}

#[derive(Serialize, Deserialize)]
pub enum Supplied {
    Stat(Option<RootEntry>),
    List(Vec<RootEntry>),
    /// After the file's data.
    Fetched,
    Digest(Sha256),
    Rendered(String),
    Pillar(Map),
    PillarValue(Option<Value>),
    /// A small file that was sent ahead.
    Contents(Vec<u8>),
}

/// An error, with as much of its type as callers match on.
#[derive(Serialize, Deserialize)]
pub enum RemoteError {
    Unavailable(String),
    InvalidArguments(String),
    Other(String),
}

impl From<anyhow::Error> for RemoteError {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(CallError::Unavailable(name)) => Self::Unavailable(name.clone()),
            Some(CallError::InvalidArguments(cause)) => Self::InvalidArguments(cause.clone()),
            _ => Self::Other(format!("{error:#}")),
        }
    }
}

impl From<RemoteError> for anyhow::Error {
    fn from(fault: RemoteError) -> Self {
        match fault {
            RemoteError::Unavailable(name) => CallError::Unavailable(name).into(),
            RemoteError::InvalidArguments(cause) => CallError::InvalidArguments(cause).into(),
            RemoteError::Other(text) => anyhow!(text),
        }
    }
}

/// Nothing of the message was sent, so the stream can still be used.
#[derive(Debug, thiserror::Error)]
#[error("a message of {0} bytes is over the limit of {MAX_MESSAGE}")]
pub struct TooLarge(usize);

pub fn send(sink: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let payload = postcard::to_stdvec(message)?;
    if payload.len() > MAX_MESSAGE {
        return Err(TooLarge(payload.len()).into());
    }
    wire::write(sink, MESSAGE, &payload)?;
    Ok(sink.flush()?)
}

/// Files travel outside messages, to spare a copy of every byte.
pub fn send_file_data(sink: &mut impl Write, data: &[u8]) -> std::io::Result<()> {
    wire::write(sink, FILE_DATA, data)
}

/// The next message. File data that comes before it goes to `on_file_data`.
pub fn receive<T: DeserializeOwned>(
    source: &mut impl Read,
    mut on_file_data: impl FnMut(&[u8]) -> Result<()>,
) -> Result<T> {
    let mut payload = Vec::new();
    loop {
        match wire::read(source, MAX_MESSAGE, &mut payload)? {
            MESSAGE => return postcard::from_bytes(&payload).context("a message is malformed"),
            FILE_DATA => on_file_data(&payload)?,
            _ => bail!("a message is of no known kind"),
        }
    }
}

pub fn no_file_data(_: &[u8]) -> Result<()> {
    bail!("file data came unasked")
}
