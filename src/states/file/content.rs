//! What a managed file should hold, and whether it does.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::arguments;
use crate::data::Map;
use crate::system::checksum::Checksum;
use crate::system::files::disclosure::FileSecrecy;
use crate::system::files::encoding::EncodingArguments;
use crate::system::files::text::DIFF_LIMIT;
use crate::system::source::{Fetching, FileSource, Signing, SourceHost, Templating};
use crate::system::{disk, scratch};

/// A dry run fetches a new file up to this size, to show it and to judge later edits of it.
const FORESEEN_SIZE: u64 = 1 << 20;

arguments! {
    pub struct ContentRendering {
        templating: Templating,
        encoding: EncodingArguments,
    }
}

pub struct Content<'a> {
    bytes: ContentBytes<'a>,
    pub secrecy: FileSecrecy,
    /// What checks the `signature`, before any byte is passed on.
    verifier: Option<(&'a dyn SourceHost, &'a Fetching, &'a Signing)>,
}

enum ContentBytes<'a> {
    InMemory(Vec<u8>),
    /// Streamed, and only when the file differs.
    Fetched {
        source: Box<FileSource<'a>>,
        size: Option<u64>,
        demanded: Option<Checksum>,
    },
}

impl<'a> Content<'a> {
    pub fn in_memory(bytes: Vec<u8>, secrecy: FileSecrecy) -> Self {
        Self {
            bytes: ContentBytes::InMemory(bytes),
            secrecy,
            verifier: None,
        }
    }

    /// `size` is the source's, where it is known.
    pub fn of_source(
        source: FileSource<'a>,
        size: Option<u64>,
        destination: &Path,
        rendering: &ContentRendering,
        variables: impl FnOnce() -> Map,
    ) -> Result<Self> {
        // As in Salt, what comes from the roots is not checked against `source_hash`.
        let demanded = match source.is_in_the_roots() && !source.has_signed_hash() {
            true => None,
            false => source.demanded_checksum(Some(destination))?,
        };
        let secrecy = source.secrecy();
        if !rendering.templating.is_asked_for() {
            let bytes = ContentBytes::Fetched {
                source: source.into(),
                size,
                demanded,
            };
            return Ok(Self {
                bytes,
                secrecy,
                verifier: None,
            });
        }
        if source.is_the_file_at(destination)? {
            bail!(
                "Source file cannot be the same as destination: rendering it would destroy the template"
            );
        }
        let mut variables = variables();
        variables.insert("source", &source.shown);
        let text = source.render(&variables, demanded.as_ref())?;
        Ok(Self::in_memory(
            rendering.encoding.chosen().encode(text)?,
            secrecy,
        ))
    }

    #[must_use]
    pub fn signed(
        self,
        host: &'a dyn SourceHost,
        fetching: &'a Fetching,
        signing: &'a Signing,
    ) -> Self {
        Self {
            verifier: signing
                .signature
                .0
                .as_ref()
                .map(|_| (host, fetching, signing)),
            ..self
        }
    }

    /// False also when only a download could tell.
    pub fn is_in(&self, path: &Path, metadata: &Metadata, opened: Option<File>) -> Result<bool> {
        let is_same = match &self.bytes {
            ContentBytes::InMemory(bytes) if bytes.len() as u64 != metadata.len() => Ok(false),
            ContentBytes::InMemory(bytes) => {
                let mut current = vec![0; bytes.len()];
                opened
                    .map_or_else(|| disk::open_to_read(path), Ok)
                    .and_then(|mut file| file.read_exact(&mut current))
                    .map(|()| current == *bytes)
            }
            ContentBytes::Fetched {
                size: Some(size), ..
            } if *size != metadata.len() => Ok(false),
            ContentBytes::Fetched {
                demanded: Some(demanded),
                ..
            } => demanded.matches_file(path),
            ContentBytes::Fetched { source, .. } => source
                .checksum()?
                .map_or(Ok(false), |actual| actual.matches_file(path)),
        };
        is_same.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Whether a dry run fetches it for a new file: it is small, or fetching it can fail.
    pub fn is_worth_trying(&self) -> bool {
        match &self.bytes {
            ContentBytes::Fetched {
                source,
                size,
                demanded: None,
            } if self.verifier.is_none() => {
                source.is_on_the_web() || size.is_some_and(|size| size <= FORESEEN_SIZE)
            }
            _ => true,
        }
    }

    pub fn is_unknown_until_fetched(&self) -> bool {
        matches!(&self.bytes, ContentBytes::Fetched { source, demanded: None, .. } if source.is_on_the_web())
    }

    /// Returns the start of what it wrote: all of it, unless that is longer than [`DIFF_LIMIT`].
    pub fn write_to(&self, sink: &mut dyn Write) -> Result<Vec<u8>> {
        let mut sampled = Sampled {
            sink,
            start: Vec::new(),
        };
        if let Some((host, fetching, signing)) = self.verifier
            && let Some(signature) = &signing.signature.0
        {
            let mut unverified = scratch::large_file()?;
            self.write_unverified(&mut unverified)?;
            signing.verify(host, fetching, &unverified, signature)?;
            unverified.rewind()?;
            io::copy(&mut unverified, &mut sampled)?;
        } else {
            self.write_unverified(&mut sampled)?;
        }
        Ok(sampled.start)
    }

    fn write_unverified(&self, sink: &mut dyn Write) -> Result<()> {
        match &self.bytes {
            ContentBytes::InMemory(bytes) => Ok(sink.write_all(bytes)?),
            ContentBytes::Fetched {
                source, demanded, ..
            } => source.copy_to(sink, demanded.as_ref()),
        }
    }
}

/// As much of a file as a diff needs.
pub fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = disk::open_to_read(path)
        .and_then(|file| file.take(DIFF_LIMIT as u64 + 1).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(start)
}

struct Sampled<'a> {
    sink: &'a mut dyn Write,
    start: Vec<u8>,
}

impl Write for Sampled<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write_all(bytes)?;
        let room = DIFF_LIMIT + 1 - self.start.len();
        self.start
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
