//! All the code in dom0 that reads bytes from a qube.
//!
//! A qube's streams are wrapped in [`Untrusted`] as soon as they are opened, and only this file
//! can look inside. What comes out is a bounded number, a [`SafeText`], or [`Opaque`] bytes that
//! can go nowhere but into another qube's stream. `frames.rs` gives the grammar.
//! Only `pull` takes more: the [`TreeFrame`]s of `tree_frames.rs`.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::relay::widened;
use crate::data::SafeText;
use crate::dispatch::frames::{self, CONTROLLER_MARKER, FrameKind, MAX_NOISE, MAX_PAYLOAD, Phase};
use crate::dispatch::inquiries::Inquiries;
use crate::dispatch::orders::Order;
use crate::dispatch::tree_frames::{SafePath, TreeFrameKind};
use crate::engine::Status;
use crate::output::{Change, ChangeKind, Style};

/// The longest line of standard error; a longer one is split.
const MAX_ERROR_LINE: u64 = 4096;
/// A state's ID, a warning and a failure's cause are cut to this.
const MAX_LABEL: usize = 4096;

/// Bytes that controller and agent send each other. They have no accessor and no `Debug`.
pub struct Opaque(Vec<u8>);

impl Opaque {
    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    pub(super) async fn queue_for_target(&self, queue: &mut DuplexStream) -> io::Result<()> {
        queue.write_all(&self.0).await
    }

    pub(super) async fn send_to_controller(&self, controller: &mut ChildStdin) -> io::Result<()> {
        let header = frames::header(Order::Relay as u8, self.0.len());
        controller
            .write_all(&[&header, self.0.as_slice()].concat())
            .await
    }
}

pub enum Frame {
    Ready,
    Dry,
    Line(Style, SafeText),
    UnloggedLine(Style, SafeText),
    LogLine(SafeText),
    StateStarted {
        number: u32,
        total: u32,
        id: SafeText,
    },
    StateFinished {
        number: u32,
        status: Status,
        changed: bool,
        took: Duration,
    },
    Warning {
        /// 0 for one that belongs to no state.
        number: u32,
        text: Vec<SafeText>,
    },
    Change(Change),
    Activity(SafeText),
    Inquiries(Inquiries),
    Percent {
        tenths: u16,
    },
    WantBlock {
        number: u32,
        offset: u64,
    },
    WantDigest {
        number: u32,
    },
    Relay(Opaque),
    Verdict(ControllerVerdict),
}

pub enum ControllerVerdict {
    Succeeded {
        changed: u32,
    },
    NothingToDo,
    LostTarget(Vec<SafeText>),
    Failed {
        changed: u32,
        phase: Phase,
        cause: Vec<SafeText>,
    },
}

/// What a qube sends to `pull`.
pub enum TreeFrame {
    Directory(SafePath),
    File {
        path: SafePath,
        is_executable: bool,
    },
    /// Any bytes. They are compared and shown, and written only once the user has agreed.
    Content(Vec<u8>),
    End,
    Failed(Vec<SafeText>),
}

/// Says what is wrong in our own words, and never quotes the qube.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Breach {
    #[error("the stream ended without a verdict")]
    Ended,
    #[error("over {MAX_NOISE} bytes came before the start marker")]
    Noise,
    #[error("a frame of {0} bytes is over the limit of {MAX_PAYLOAD}")]
    Oversized(u32),
    #[error("a frame is malformed")]
    Malformed,
}

/// A `qrexec-client`, or whatever else leads to another machine. It is killed when dropped.
pub struct Peer(Child);

impl Peer {
    /// Nothing is inherited, so the other side never has the terminal.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let piped = Stdio::piped;
        let command = command.stdin(piped()).stdout(piped()).stderr(piped());
        command.spawn().map(Self)
    }
}

impl From<Child> for Peer {
    fn from(child: Child) -> Self {
        Self(child)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A peer and its three streams.
pub(super) struct Connection {
    pub process: Peer,
    pub input: ChildStdin,
    pub output: Untrusted<ChildStdout>,
    pub errors: Untrusted<ChildStderr>,
}

impl Connection {
    pub fn open(mut process: Peer) -> io::Result<Self> {
        let child = &mut process.0;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            return Err(io::Error::other("a pipe is missing"));
        };
        Ok(Self {
            input: ChildStdin::from_std(widened(input))?,
            output: Untrusted::new(ChildStdout::from_std(widened(output))?),
            errors: Untrusted::new(ChildStderr::from_std(errors)?),
            process,
        })
    }
}

pub struct Untrusted<R>(BufReader<R>);

impl<R: AsyncRead + Unpin> Untrusted<R> {
    pub fn new(stream: R) -> Self {
        Self(BufReader::with_capacity(64 << 10, stream))
    }

    /// Discards what a login script printed.
    pub async fn skip_to_marker(&mut self) -> Result<(), Breach> {
        self.skip_to(CONTROLLER_MARKER).await
    }

    pub async fn skip_to(&mut self, marker: &[u8]) -> Result<(), Breach> {
        let mut untrusted_noise = Vec::new();
        while !untrusted_noise.ends_with(marker) {
            if untrusted_noise.len() > MAX_NOISE {
                return Err(Breach::Noise);
            }
            untrusted_noise.push(self.0.read_u8().await.map_err(|_| Breach::Ended)?);
        }
        Ok(())
    }

    pub async fn next_frame(&mut self) -> Result<Frame, Breach> {
        let (kind, untrusted_payload) = self.next(FrameKind::ALL, |kind| kind as u8).await?;
        parse(kind, untrusted_payload).ok_or(Breach::Malformed)
    }

    pub async fn next_tree_frame(&mut self) -> Result<TreeFrame, Breach> {
        let (kind, untrusted_payload) = self.next(TreeFrameKind::ALL, |kind| kind as u8).await?;
        parse_tree(kind, untrusted_payload).ok_or(Breach::Malformed)
    }

    async fn next<T: Copy, const N: usize>(
        &mut self,
        kinds: [T; N],
        code: fn(T) -> u8,
    ) -> Result<(T, Vec<u8>), Breach> {
        let untrusted_kind = self.0.read_u8().await.map_err(|_| Breach::Ended)?;
        let kind = one_of(kinds, code, untrusted_kind).ok_or(Breach::Malformed)?;
        let untrusted_length = self.0.read_u32_le().await.map_err(|_| Breach::Ended)?;
        if untrusted_length as usize > MAX_PAYLOAD {
            return Err(Breach::Oversized(untrusted_length));
        }
        let mut untrusted_payload = vec![0; untrusted_length as usize];
        self.0
            .read_exact(&mut untrusted_payload)
            .await
            .map_err(|_| Breach::Ended)?;
        Ok((kind, untrusted_payload))
    }

    /// A line of standard error, and how many bytes it was; `None` at the end.
    pub async fn next_line(&mut self) -> Option<(SafeText, usize)> {
        let mut untrusted_line = Vec::new();
        let mut bounded = (&mut self.0).take(MAX_ERROR_LINE);
        let length = bounded.read_until(b'\n', &mut untrusted_line).await.ok()?;
        (length > 0).then(|| (SafeText::clean(untrusted_line), length))
    }

    /// Whatever a target has sent, unread; `None` at the end.
    pub(super) async fn next_relay(&mut self) -> Option<Opaque> {
        let untrusted_bytes = self.0.fill_buf().await.ok()?.to_vec();
        self.0.consume(untrusted_bytes.len());
        (!untrusted_bytes.is_empty()).then_some(Opaque(untrusted_bytes))
    }
}

fn parse(kind: FrameKind, untrusted_payload: Vec<u8>) -> Option<Frame> {
    let mut fields = FrameFields(&untrusted_payload);
    let frame = match kind {
        FrameKind::Relay => return Some(Frame::Relay(Opaque(untrusted_payload))),
        FrameKind::Ready => Frame::Ready,
        FrameKind::Dry => Frame::Dry,
        FrameKind::Line => Frame::Line(
            one_of(Style::ALL, |style| style as u8, fields.byte()?)?,
            SafeText::clean(fields.rest(MAX_PAYLOAD)),
        ),
        FrameKind::UnloggedLine => Frame::UnloggedLine(
            one_of(Style::ALL, |style| style as u8, fields.byte()?)?,
            SafeText::clean(fields.rest(MAX_PAYLOAD)),
        ),
        FrameKind::LogLine => Frame::LogLine(SafeText::clean(fields.rest(MAX_PAYLOAD))),
        FrameKind::StateStarted => Frame::StateStarted {
            number: u32::from_le_bytes(fields.take()?),
            total: u32::from_le_bytes(fields.take()?),
            id: SafeText::clean(fields.rest(MAX_LABEL)),
        },
        FrameKind::StateFinished => Frame::StateFinished {
            number: u32::from_le_bytes(fields.take()?),
            status: one_of(Status::ALL, |status| status as u8, fields.byte()?)?,
            changed: one_of([false, true], u8::from, fields.byte()?)?,
            took: Duration::from_micros(u64::from_le_bytes(fields.take()?)),
        },
        FrameKind::Warning => Frame::Warning {
            number: u32::from_le_bytes(fields.take()?),
            text: SafeText::clean_lines(fields.rest(MAX_LABEL)),
        },
        FrameKind::Change => Frame::Change(Change::from_lines(
            one_of(ChangeKind::ALL, |kind| kind as u8, fields.byte()?)?,
            one_of([false, true], u8::from, fields.byte()?)?,
            (fields.rest(MAX_PAYLOAD).split(|byte| *byte == b'\n')).map(SafeText::clean),
        )?),
        FrameKind::Activity => Frame::Activity(SafeText::clean(fields.rest(MAX_LABEL))),
        FrameKind::Inquiries => Frame::Inquiries(Inquiries {
            is_repeatable: one_of([false, true], u8::from, fields.byte()?)?,
            numbers: std::iter::from_fn(|| fields.take().map(u64::from_le_bytes)).collect(),
        }),
        FrameKind::Percent => Frame::Percent {
            tenths: Some(u16::from_le_bytes(fields.take()?)).filter(|tenths| *tenths <= 1000)?,
        },
        FrameKind::WantBlock => Frame::WantBlock {
            number: u32::from_le_bytes(fields.take()?),
            offset: u64::from_le_bytes(fields.take()?),
        },
        FrameKind::WantDigest => Frame::WantDigest {
            number: u32::from_le_bytes(fields.take()?),
        },
        FrameKind::Succeeded => Frame::Verdict(ControllerVerdict::Succeeded {
            changed: u32::from_le_bytes(fields.take()?),
        }),
        FrameKind::NothingToDo => Frame::Verdict(ControllerVerdict::NothingToDo),
        FrameKind::LostTarget => Frame::Verdict(ControllerVerdict::LostTarget(
            SafeText::clean_lines(fields.rest(MAX_LABEL)),
        )),
        FrameKind::Failed => Frame::Verdict(ControllerVerdict::Failed {
            changed: u32::from_le_bytes(fields.take()?),
            phase: one_of(Phase::OF_CONTROLLER, |phase| phase as u8, fields.byte()?)?,
            cause: SafeText::clean_lines(fields.rest(MAX_LABEL)),
        }),
    };
    fields.0.is_empty().then_some(frame)
}

fn parse_tree(kind: TreeFrameKind, untrusted_payload: Vec<u8>) -> Option<TreeFrame> {
    let mut fields = FrameFields(&untrusted_payload);
    Some(match (kind, untrusted_payload.is_empty()) {
        (TreeFrameKind::End, true) => TreeFrame::End,
        (TreeFrameKind::End, false) | (_, true) => return None,
        (TreeFrameKind::Directory, _) => TreeFrame::Directory(SafePath::check(fields.0)?),
        (TreeFrameKind::File, _) => TreeFrame::File {
            is_executable: one_of([false, true], u8::from, fields.byte()?)?,
            path: SafePath::check(fields.0)?,
        },
        (TreeFrameKind::Content, _) => TreeFrame::Content(untrusted_payload),
        (TreeFrameKind::Failed, _) => {
            TreeFrame::Failed(SafeText::clean_lines(fields.rest(MAX_LABEL)))
        }
    })
}

fn one_of<T: Copy, const N: usize>(
    allowed: [T; N],
    code: impl Fn(T) -> u8,
    untrusted_code: u8,
) -> Option<T> {
    allowed
        .into_iter()
        .find(|candidate| code(*candidate) == untrusted_code)
}

/// What is left of a payload.
struct FrameFields<'a>(&'a [u8]);

impl FrameFields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn byte(&mut self) -> Option<u8> {
        self.take().map(u8::from_le_bytes)
    }

    fn rest(&mut self, limit: usize) -> &[u8] {
        let rest = std::mem::take(&mut self.0);
        rest.get(..limit).unwrap_or(rest)
    }
}
