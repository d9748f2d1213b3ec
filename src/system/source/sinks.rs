//! What a source is written through.

use std::io::{self, Write};

use super::READ_LIMIT;
use crate::system::checksum::Hasher;

pub struct Hashing<'a> {
    pub sink: &'a mut dyn Write,
    pub hasher: Option<Hasher>,
}

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write_all(bytes)?;
        self.hasher
            .as_mut()
            .map_or(Ok(bytes.len()), |hasher| hasher.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

pub struct Bounded(pub Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > READ_LIMIT {
            return Err(io::Error::other(format!(
                "it is larger than {} MiB",
                READ_LIMIT >> 20
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
