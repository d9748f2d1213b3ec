//! The tools' Admin API client, and `qubesd-query`.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail};
use clap::Parser;

use crate::paths::inside;
use crate::qubesd::model::DOM0;

/// An error that qubesd answered with.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Exception {
    kind: String,
    message: String,
}

/// A line of `admin.vm.List`.
pub struct Listed {
    pub name: String,
    pub class: String,
    pub state: String,
}

pub struct Property {
    pub name: String,
    pub is_default: bool,
    pub value: String,
}

fn exchange(
    source: &str,
    method: &str,
    argument: &str,
    qube: &str,
    payload: &[u8],
) -> Result<Vec<u8>> {
    let mut socket = UnixStream::connect(inside::QUBESD).context("cannot connect to qubesd")?;
    socket.write_all(
        &[
            format!("{method}+{argument} {source} name {qube}\0").as_bytes(),
            payload,
        ]
        .concat(),
    )?;
    socket.shutdown(Shutdown::Write)?;
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply)?;
    Ok(reply)
}

/// `method` is without its `admin.`.
pub fn call(method: &str, argument: &str, qube: &str, payload: &str) -> Result<String> {
    let reply = String::from_utf8(exchange(
        DOM0,
        &format!("admin.{method}"),
        argument,
        qube,
        payload.as_bytes(),
    )?)?;
    match reply.split('\0').collect::<Vec<_>>()[..] {
        ["0", data] => Ok(data.to_owned()),
        ["2", kind, _, message, ..] => Err(Exception {
            kind: kind.into(),
            message: message.into(),
        }
        .into()),
        _ => bail!("Got empty response from qubesd for admin.{method} on {qube}"),
    }
}

/// A call without a payload, whose reply is a list.
pub fn lines(method: &str, argument: &str, qube: &str) -> Result<Vec<String>> {
    Ok(call(method, argument, qube, "")?
        .lines()
        .map(str::to_owned)
        .collect())
}

/// Turns one type of exception into `None`.
pub fn unless<T>(kind: &str, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error)
            if error
                .downcast_ref::<Exception>()
                .is_some_and(|exception| exception.kind == kind) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// The value of a `key=value` word in a reply.
pub fn field<'a>(reply: &'a str, key: &str) -> &'a str {
    reply
        .split_whitespace()
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
        .unwrap_or_default()
}

/// Every qube, sorted by name.
pub fn qubes() -> Result<Vec<Listed>> {
    let parse = |line: &String| Listed {
        name: line.split(' ').next().unwrap_or_default().to_owned(),
        class: field(line, "class").to_owned(),
        state: field(line, "state").to_owned(),
    };
    let mut qubes: Vec<Listed> = lines("vm.List", "", DOM0)?.iter().map(parse).collect();
    qubes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(qubes)
}

impl Property {
    /// From `default=… type=… VALUE`.
    pub fn parse(name: &str, reply: &str) -> Self {
        let value = reply.splitn(3, ' ').nth(2).unwrap_or_default().to_owned();
        Self {
            name: name.to_owned(),
            is_default: reply.starts_with("default=True"),
            value,
        }
    }

    /// Empty where the qube's class has no such property.
    pub fn value_of(qube: &str, name: &str) -> Result<String> {
        let reply = unless(
            "QubesNoSuchPropertyError",
            call("vm.property.Get", name, qube, ""),
        )?;
        Ok(Self::parse(name, &reply.unwrap_or_default()).value)
    }

    /// `family` is `vm.property`, or `property` for the global ones.
    pub fn all(family: &str, qube: &str) -> Result<Vec<Self>> {
        let lines = lines(&format!("{family}.GetAll"), "", qube)?;
        Ok(lines
            .iter()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, reply)| Self::parse(name, reply))
            .collect())
    }
}

/// Sends one call to qubesd, with standard input as its payload, and prints the raw reply.
#[derive(Parser)]
struct Query {
    /// Send no payload
    #[arg(short, long)]
    empty: bool,
    /// Exit with 1 unless the call succeeded
    #[arg(long)]
    fail: bool,
    source: String,
    method: String,
    destination: String,
    #[arg(default_value = "")]
    argument: String,
}

pub fn query() -> Result<u8> {
    let query = Query::parse();
    let mut payload = Vec::new();
    if !query.empty {
        io::stdin().read_to_end(&mut payload)?;
    }
    let reply = exchange(
        &query.source,
        &query.method,
        &query.argument,
        &query.destination,
        &payload,
    )?;
    io::stdout().write_all(&reply)?;
    Ok(u8::from(query.fail && !reply.starts_with(b"0\0")))
}
