//! How `ssh` asks us for a password, or about a host key.
//!
//! `ssh` starts this binary again as its `SSH_ASKPASS`. That process opens two pipes of the run's
//! through `/proc`, passes the question on and prints the answer. So a password is in no argument,
//! no variable and no file.

#![expect(clippy::disallowed_methods, reason = "it opens only our own pipes")]

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

use anyhow::{Context, Result};

use crate::system::descent;

/// The run's process ID, and its descriptors for questions and for answers.
const VARIABLE: &str = "QUBESCTL_ASKPASS";
/// With its flag, a question fits in one atomic write.
const MAX_QUESTION: usize = 4000;

pub struct SshQuestion {
    pub text: String,
    /// It comes from the `ssh` of a jump host, which must not get the target's password.
    pub is_of_jump_host: bool,
}

/// The run's end of the two pipes.
pub struct AskpassPipes {
    questions: (PipeReader, PipeWriter),
    answers: (PipeReader, PipeWriter),
}

impl AskpassPipes {
    pub fn attach(ssh: &mut Command) -> Result<Self> {
        let (questions, answers) = (io::pipe()?, io::pipe()?);
        let pid = fs::read_link("/proc/self")?.display().to_string();
        let place = format!(
            "{pid} {} {}",
            questions.1.as_raw_fd(),
            answers.0.as_raw_fd()
        );
        ssh.env("SSH_ASKPASS", format!("/proc/{pid}/exe"))
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env(VARIABLE, place);
        Ok(Self { questions, answers })
    }

    pub fn incoming(&self) -> &PipeReader {
        &self.questions.0
    }

    /// Once [`Self::incoming`] is readable.
    pub fn question(&self) -> io::Result<SshQuestion> {
        let mut bytes = [0; MAX_QUESTION + 1];
        let length = self.incoming().read(&mut bytes)?;
        Ok(SshQuestion {
            text: String::from_utf8_lossy(bytes.get(1..length).unwrap_or_default()).into_owned(),
            is_of_jump_host: bytes[0] != 0,
        })
    }

    /// `None` declines.
    pub fn answer(&self, answer: Option<&str>) -> io::Result<()> {
        let line = answer.map_or("-\n".to_owned(), |answer| format!("+{answer}\n"));
        (&self.answers.1).write_all(line.as_bytes())
    }
}

/// Whether `ssh` has started this process, under the name `program`, to ask something.
pub fn is_called(program: &OsStr) -> bool {
    let variable = std::env::var_os;
    variable(VARIABLE).is_some() && variable("SSH_ASKPASS").is_some_and(|named| named == program)
}

/// Returns the exit code.
pub fn pass_on(question: &str) -> Result<u8> {
    // Only a notice, such as "touch your security key". `ssh` ends us when it is over.
    if std::env::var_os("SSH_ASKPASS_PROMPT").is_some_and(|kind| kind == "none") {
        return Ok(0);
    }
    let place = std::env::var(VARIABLE)?;
    let [run, questions, answers] = Vec::from_iter(place.split(' '))[..] else {
        anyhow::bail!("{VARIABLE} is malformed");
    };
    let question = &question.as_bytes()[..question.len().min(MAX_QUESTION)];
    let is_of_jump_host = clients_below(run) != 1;
    let mut to_run = File::options()
        .write(true)
        .open(format!("/proc/{run}/fd/{questions}"))?;
    to_run.write_all(&[&[u8::from(is_of_jump_host)], question].concat())?;
    let from_run = BufReader::new(File::open(format!("/proc/{run}/fd/{answers}"))?);
    let line = from_run.lines().next().context("the run has ended")??;
    match line.strip_prefix('+') {
        Some(answer) => Ok(writeln!(io::stdout(), "{answer}").map(|()| 0)?),
        None => Ok(1),
    }
}

/// How many `ssh` processes lie between this one and the run: ours, and one for each jump.
fn clients_below(run: &str) -> usize {
    let programs = descent::ancestors()
        .take_while(|pid| pid.to_string() != run)
        .filter_map(|pid| fs::read_link(format!("/proc/{pid}/exe")).ok());
    programs.filter(|program| program.ends_with("ssh")).count()
}
