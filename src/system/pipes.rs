//! Feeding a running program and collecting what it writes, until it ends.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::files::encoding::TextEncoding;

use super::process::activity::Pulse;

/// What is kept of each stream. The rest is read and dropped.
const OUTPUT_LIMIT: usize = 16 << 20;

/// How often a program that keeps its pipes open is checked on.
const TICK_MILLISECONDS: u8 = 20;

/// How long a program's children may still write after it has ended, as `tee` does.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Stream {
    pipe: Option<File>,
    bytes: Vec<u8>,
    is_cut: bool,
    /// Where the line starts that has not been shown yet.
    line_start: usize,
}

impl Stream {
    pub(super) fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self {
            pipe: pipe.map(|pipe| File::from(pipe.into())),
            ..Self::default()
        }
    }

    fn read_some(&mut self, on_line: &mut dyn FnMut(&str)) -> io::Result<()> {
        let Some(pipe) = &mut self.pipe else {
            return Ok(());
        };
        let mut chunk = [0; 16 << 10];
        let length = match pipe.read(&mut chunk) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            length => length?,
        };
        let start = self.bytes.len();
        let kept = length.min(OUTPUT_LIMIT - start);
        self.is_cut |= kept < length;
        self.bytes.extend_from_slice(&chunk[..kept]);
        for end in (start..self.bytes.len()).filter(|&end| self.bytes[end] == b'\n') {
            on_line(&String::from_utf8_lossy(&self.bytes[self.line_start..end]));
            self.line_start = end + 1;
        }
        if length == 0 {
            self.pipe = None;
            if self.line_start < self.bytes.len() {
                on_line(&String::from_utf8_lossy(&self.bytes[self.line_start..]));
            }
        }
        Ok(())
    }

    pub(super) fn into_text(self, encoding: Option<TextEncoding>) -> String {
        if let Some(pipe) = self.pipe {
            discard_from(pipe);
        }
        let decoded = encoding.and_then(|encoding| encoding.decode(&self.bytes).ok());
        let mut text = decoded.map_or_else(
            || String::from_utf8_lossy(&self.bytes).into_owned(),
            |(text, _)| text,
        );
        if self.is_cut {
            text.push_str(&format!("\n[output cut after {} MiB]", OUTPUT_LIMIT >> 20));
        }
        text
    }
}

/// A daemon still holds the other end, and would die of SIGPIPE if nobody read. `cat` reads for
/// as long as the daemon lives, which may be longer than we do.
#[expect(clippy::disallowed_methods, reason = "it only reads")]
fn discard_from(pipe: File) {
    let mut cat = Command::new("cat");
    cat.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null());
    if let Ok(reader) = cat.current_dir("/").process_group(0).spawn() {
        reap_later(reader);
    }
}

pub(super) fn reap_later(mut child: Child) {
    thread::spawn(move || child.wait());
}

/// On a thread, since the program may write before it reads, or never read.
pub(super) fn feed(child: &mut Child, input: Vec<u8>) {
    if let Some(mut pipe) = child.stdin.take() {
        thread::spawn(move || pipe.write_all(&input));
    }
}

/// Reads both streams until the program has ended. False when `deadline` came first.
pub(super) fn collect(
    child: &mut Child,
    stdout: &mut Stream,
    stderr: &mut Stream,
    deadline: Option<Instant>,
    pulse: &mut Pulse,
    on_line: &mut dyn FnMut(&str),
) -> io::Result<bool> {
    let mut ended_at = None;
    loop {
        let is_drained = stdout.pipe.is_none() && stderr.pipe.is_none();
        if is_drained && deadline.is_none() {
            return Ok(true);
        }
        if ended_at.is_none() && child.try_wait()?.is_some() {
            ended_at = Some(Instant::now());
        }
        match ended_at {
            Some(_) if is_drained => return Ok(true),
            None if deadline.is_some_and(|deadline| Instant::now() >= deadline) => {
                return Ok(false);
            }
            None if is_drained => thread::sleep(Duration::from_millis(1)),
            _ => {
                // Judged before reading, so that what the program itself wrote is never lost.
                let is_last = ended_at.is_some_and(|ended_at| ended_at.elapsed() >= GRACE);
                let [has_stdout, has_stderr] = wait_for_output([stdout, stderr])?;
                if has_stdout {
                    stdout.read_some(on_line)?;
                    pulse.note(&stdout.bytes);
                }
                if has_stderr {
                    stderr.read_some(&mut |_| {})?;
                    pulse.note(&stderr.bytes);
                }
                pulse.beat();
                let is_chatty = ended_at.is_some_and(|ended_at| ended_at.elapsed() >= 8 * GRACE);
                if is_last && (is_chatty || !(has_stdout || has_stderr)) {
                    return Ok(true);
                }
            }
        }
    }
}

fn wait_for_output(streams: [&Stream; 2]) -> io::Result<[bool; 2]> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut polled: Vec<_> = pipes
        .map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN))
        .collect();
    match poll(&mut polled, TICK_MILLISECONDS) {
        Err(Errno::EINTR) => return Ok([false; 2]),
        result => result?,
    };
    let mut is_ready = polled.iter().map(|pipe| pipe.any().unwrap_or(true));
    Ok(streams.map(|stream| stream.pipe.is_some() && is_ready.next() == Some(true)))
}
