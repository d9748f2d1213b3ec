//! Blocking reads and writes of a kind, a length and a payload.

use std::io::{self, Read, Write};

use anyhow::{Result, bail};

use crate::dispatch::frames;

/// The largest message to or from an agent: a state's arguments or result, or a template.
pub const MAX_MESSAGE: usize = 128 << 20;

pub fn write(sink: &mut impl Write, kind: u8, payload: &[u8]) -> io::Result<()> {
    sink.write_all(&frames::header(kind, payload.len()))?;
    sink.write_all(payload)
}

/// Replaces the content of `payload`, and returns the kind.
pub fn read(source: &mut impl Read, limit: usize, payload: &mut Vec<u8>) -> Result<u8> {
    let mut header = [0; 5];
    source.read_exact(&mut header).map_err(name_the_end)?;
    let [kind, length @ ..] = header;
    let length = u32::from_le_bytes(length) as usize;
    if length > limit {
        bail!("a message of {length} bytes is over the limit of {limit}");
    }
    payload.resize(length, 0);
    source.read_exact(payload).map_err(name_the_end)?;
    Ok(kind)
}

pub fn name_the_end(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the stream ended"),
        _ => error,
    }
}
