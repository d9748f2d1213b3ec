//! One `ssh`, from its start until an agent takes over its streams or a raw command ends.
//!
//! This is all the code that reads a host's bytes before `dom0/boundary.rs` does. They go into
//! two bounded buffers, and leave them as [`SafeText`].

use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};

use super::askpass::AskpassPipes;
use super::client;
use super::host::RosterHost;
use super::payload::{GREETING, SUDO_PROMPT};
use super::prompts::{Prompts, Terminal};
use crate::data::SafeText;
use crate::dispatch::dom0::Patience;
use crate::dispatch::dom0::boundary::Peer;
use crate::dispatch::frames::MAX_NOISE;
use crate::tree::Config;

/// What is kept of each stream of a raw command.
pub const MAX_OUTPUT: usize = 8 << 20;
/// Lets `ssh` run into its own timeout first, since its message says more.
const GRACE: Duration = Duration::from_secs(1);
const TICK_MS: u8 = 50;

#[derive(Clone, Copy, PartialEq)]
enum LoginGoal {
    Greeted,
    Sent,
    Ended,
}

pub struct Login<'a> {
    /// Until it is handed over.
    child: Option<Child>,
    askpass: AskpassPipes,
    prompts: Prompts<'a>,
    timeout: Duration,
    /// Only then is a prompt on standard error sudo's.
    uses_sudo: bool,
    patience: Patience,
    untrusted_output: Vec<u8>,
    untrusted_errors: Vec<u8>,
}

/// How a raw command ended. `ssh` itself fails with 255.
pub struct RawResult {
    pub retcode: i32,
    /// Lines of [`SafeText`].
    pub stdout: String,
    pub stderr: String,
}

impl<'a> Login<'a> {
    pub fn start(
        config: &Config,
        (id, host): (&'a str, &'a RosterHost),
        remote_command: &str,
        terminal: &'a dyn Terminal,
        patience: Patience,
    ) -> Result<Self> {
        let mut ssh = client::command(config, host, remote_command)?;
        let askpass = AskpassPipes::attach(&mut ssh)?;
        let piped = Stdio::piped;
        let child = ssh.stdin(piped()).stdout(piped()).stderr(piped()).spawn();
        let child = child.context("cannot start ssh; is the OpenSSH client installed?")?;
        if let Some(input) = &child.stdin {
            fcntl(input, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        Ok(Self {
            child: Some(child),
            askpass,
            prompts: Prompts::new(id, host, terminal),
            timeout: host.timeout,
            uses_sudo: host.sudo_user.is_some(),
            patience,
            untrusted_output: Vec::new(),
            untrusted_errors: Vec::new(),
        })
    }

    /// What our script on the host says after [`GREETING`].
    pub fn await_greeting(&mut self) -> Result<SafeText> {
        self.pump(LoginGoal::Greeted, &[])?;
        self.greeting().context("the host did not greet")
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.pump(LoginGoal::Sent, bytes)
    }

    /// The login must be kept, since `ssh` knows the numbers of its pipes.
    pub fn hand_over(&mut self) -> Result<Peer> {
        self.child.take().map(Peer::from).context("ssh is gone")
    }

    pub fn finish(mut self, input: &[u8]) -> Result<RawResult> {
        self.pump(LoginGoal::Ended, input)?;
        let status = self.child.as_mut().context("ssh is gone")?.wait()?;
        let mut stderr = as_text(&self.untrusted_errors);
        stderr.extend(self.prompts.hint.filter(|_| !status.success()));
        Ok(RawResult {
            retcode: status.code().unwrap_or(255),
            stdout: as_text(&self.untrusted_output),
            stderr,
        })
    }

    fn greeting(&self) -> Option<SafeText> {
        let mut lines = self.untrusted_output.split_inclusive(|byte| *byte == b'\n');
        lines.find_map(|line| {
            let words = line.strip_prefix(GREETING.as_bytes())?.strip_suffix(b"\n");
            words.map(SafeText::clean)
        })
    }

    /// Serves all of `ssh`'s streams until `goal` is reached.
    fn pump(&mut self, goal: LoginGoal, mut input: &[u8]) -> Result<()> {
        let mut last_progress = Instant::now();
        loop {
            let child = self.child.as_mut().context("ssh is gone")?;
            if goal == LoginGoal::Ended && input.is_empty() {
                child.stdin = None;
            }
            let has_ended = child.stdout.is_none() && child.stderr.is_none();
            match goal {
                LoginGoal::Greeted if self.greeting().is_some() => return Ok(()),
                LoginGoal::Sent if input.is_empty() => return Ok(()),
                LoginGoal::Ended if has_ended => return Ok(()),
                _ if has_ended => return Err(self.failure("the connection ended too early")),
                _ => {}
            }
            if let Some(reason) = self.patience.is_exhausted() {
                bail!(reason);
            }
            if goal != LoginGoal::Ended {
                if last_progress.elapsed() > self.timeout + GRACE {
                    let seconds = self.timeout.as_secs();
                    bail!("ssh: no answer within the host's timeout of {seconds} s");
                }
                if self.untrusted_output.len().max(self.untrusted_errors.len()) > MAX_NOISE {
                    bail!("the host printed over {MAX_NOISE} bytes at login");
                }
            }
            let unsent = input.len();
            let mut was_asked = self.exchange(&mut input)?;
            if goal == LoginGoal::Greeted && self.uses_sudo && self.take_sudo_prompt() {
                let password = self.prompts.answer_sudo()?;
                self.send(format!("{password}\n").as_bytes())?;
                was_asked = true;
            }
            if was_asked || input.len() < unsent {
                last_progress = Instant::now();
            }
        }
    }

    /// Waits a moment for the streams, and serves each once. Returns whether `ssh` asked something.
    fn exchange(&mut self, input: &mut &[u8]) -> Result<bool> {
        let child = self.child.as_mut().context("ssh is gone")?;
        let streams = [
            child
                .stdout
                .as_ref()
                .map(|pipe| (pipe.as_fd(), PollFlags::POLLIN)),
            child
                .stderr
                .as_ref()
                .map(|pipe| (pipe.as_fd(), PollFlags::POLLIN)),
            Some((self.askpass.incoming().as_fd(), PollFlags::POLLIN)),
            (child.stdin.as_ref().filter(|_| !input.is_empty()))
                .map(|pipe| (pipe.as_fd(), PollFlags::POLLOUT)),
        ];
        let mut polled = Vec::from_iter(
            streams
                .iter()
                .flatten()
                .map(|(fd, flags)| PollFd::new(*fd, *flags)),
        );
        match poll(&mut polled, TICK_MS) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut results = polled.iter().map(|fd| fd.any().unwrap_or(true));
        let [has_output, has_errors, has_question, has_room] =
            streams.map(|stream| stream.is_some() && results.next() == Some(true));

        if has_output {
            read_some(&mut child.stdout, &mut self.untrusted_output);
        }
        if has_errors {
            read_some(&mut child.stderr, &mut self.untrusted_errors);
        }
        if let Some(pipe) = child.stdin.as_mut().filter(|_| has_room) {
            match pipe.write(input) {
                Ok(count) => *input = &input[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // Its standard error says why.
                Err(_) => child.stdin = None,
            }
        }
        if has_question {
            let answer = self.prompts.answer_ssh(&self.askpass.question()?);
            self.askpass.answer(answer.as_deref())?;
        }
        Ok(has_question)
    }

    fn take_sudo_prompt(&mut self) -> bool {
        let prompt = SUDO_PROMPT.as_bytes();
        let place = (self.untrusted_errors.windows(prompt.len())).position(|text| text == prompt);
        place
            .map(|place| self.untrusted_errors.drain(..place + prompt.len()))
            .is_some()
    }

    /// In the words of `ssh` or of the host, if they had any.
    fn failure(&self, otherwise: &str) -> anyhow::Error {
        let mut cause = as_text(&self.untrusted_errors);
        cause.extend(self.prompts.hint);
        match cause.trim() {
            "" => anyhow!("{otherwise}\n{:.1000}", as_text(&self.untrusted_output)),
            cause => anyhow!("{cause}"),
        }
    }
}

impl Drop for Login<'_> {
    fn drop(&mut self) {
        drop(self.hand_over());
    }
}

/// Closes the pipe at its end. What is over the limit is dropped.
fn read_some(pipe: &mut Option<impl Read>, kept: &mut Vec<u8>) {
    let mut block = [0; 64 << 10];
    match pipe.as_mut().map(|pipe| pipe.read(&mut block)) {
        Some(Ok(count @ 1..)) if kept.len() <= MAX_OUTPUT => kept.extend(&block[..count]),
        Some(Ok(1..)) => {}
        _ => *pipe = None,
    }
}

fn as_text(untrusted_bytes: &[u8]) -> String {
    let mut text = String::new();
    let kept = &untrusted_bytes[..untrusted_bytes.len().min(MAX_OUTPUT)];
    for line in kept.split_inclusive(|byte| *byte == b'\n') {
        text += SafeText::clean(line).as_str();
        text.extend(line.ends_with(b"\n").then_some('\n'));
    }
    if kept.len() < untrusted_bytes.len() {
        text += &format!("\n[the rest is left out, after {} MiB]\n", MAX_OUTPUT >> 20);
    }
    text
}
