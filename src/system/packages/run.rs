//! Running a package manager, and judging whether it really succeeded.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fmt::Display;

use anyhow::{Error, Result, anyhow};
use scoped_tls_hkt::scoped_thread_local;

use crate::data::SafeText;
use crate::system::Purpose;
use crate::system::process::Program;

/// How many of a failed transaction's last lines its error shows.
const TAIL_LINES: usize = 40;

scoped_thread_local!(static SHOW: for<'a> &'a (dyn Fn(&str) + 'a));

/// While `work` runs, `show` gets each line for people that a transaction prints, as it comes.
pub fn showing_output<T>(show: &dyn Fn(&str), work: impl FnOnce() -> T) -> T {
    SHOW.set(show, work)
}

pub struct ManagerInvocation {
    name: &'static str,
    program: Program,
    failure_signs: &'static [&'static str],
    relays_a_qube: bool,
}

impl ManagerInvocation {
    pub fn new<'a>(name: &'static str, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        // Messages are matched in English. The character set stays, for the packages' scripts.
        let program = Program::new(name)
            .env("LC_ALL", "C.UTF-8")
            .env("LANGUAGE", "")
            .args(arguments);
        Self {
            name,
            program,
            failure_signs: &[],
            relays_a_qube: false,
        }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.program = self.program.args(arguments);
        self
    }

    /// Descriptor 3 is then a copy of standard output.
    pub fn with_descriptor_3(mut self) -> Self {
        let shell = ["sh", "-c", r#"exec "$@" 3>&1"#, "sh"];
        self.program = self.program.wrapped_in(&shell);
        self
    }

    pub fn flag(self, flag: &str, wanted: bool) -> Self {
        self.args(wanted.then_some(flag))
    }

    pub fn env<Text: AsRef<OsStr>>(
        mut self,
        variables: impl IntoIterator<Item = (Text, Text)>,
    ) -> Self {
        for (name, value) in variables {
            self.program = self.program.env(name, value);
        }
        self
    }

    pub fn input(mut self, text: &str) -> Self {
        self.program = self.program.stdin(text);
        self
    }

    /// A line with one of these fails the transaction, whatever the exit code.
    pub fn failing_on(mut self, signs: &'static [&'static str]) -> Self {
        self.failure_signs = signs;
        self
    }

    /// It passes on what the update qube prints, which reaches us as [`SafeText`] only.
    pub fn relaying_a_qube(mut self) -> Self {
        self.relays_a_qube = true;
        self
    }

    /// The standard output of a query.
    pub fn read(&self) -> Result<String> {
        self.read_allowing(|_| false)
    }

    /// For tools that exit with an error on finding nothing: `is_harmless` judges their stderr.
    pub fn read_allowing(&self, is_harmless: impl Fn(&str) -> bool) -> Result<String> {
        Ok(self.ask(|_, said| is_harmless(said))?.0)
    }

    /// The same, with standard error after standard output.
    pub fn said_allowing(&self, is_harmless: impl Fn(&str) -> bool) -> Result<String> {
        let (stdout, stderr) = self.ask(|_, said| is_harmless(said))?;
        Ok(format!("{stdout}\n{stderr}"))
    }

    /// For a tool that has an exit code for finding something.
    pub fn read_allowing_code(&self, code: i32) -> Result<String> {
        Ok(self.ask(|retcode, _| retcode == code)?.0)
    }

    fn ask(&self, is_harmless: impl Fn(i32, &str) -> bool) -> Result<(String, String)> {
        let untrusted = self.program.run(Purpose::Look)?;
        let retcode = untrusted.retcode;
        let (stdout, stderr) = (self.admit(&untrusted.stdout), self.admit(&untrusted.stderr));
        let killed = retcode < 0;
        if retcode != 0 && (killed || !is_harmless(retcode, &stderr)) {
            let lines = Vec::from_iter(stdout.trim().lines().chain(stderr.trim().lines()));
            let tail = &lines[lines.len().saturating_sub(TAIL_LINES)..];
            return Err(self.failure(retcode, &tail.join("\n")));
        }
        Ok((stdout, stderr))
    }

    /// Runs a change. `on_line` sees all output as it comes, and says if a line is meant for people.
    pub fn transact(
        &self,
        purpose: impl Into<Purpose>,
        on_line: &mut dyn FnMut(&str) -> bool,
    ) -> Result<()> {
        let mut tail = VecDeque::new();
        let mut failures = Vec::new();
        let program = self.program.clone().merge_stderr(true);
        let finished = program.run_watching(purpose, &mut |untrusted_line| {
            let line = &self.admit(untrusted_line);
            if self.failure_signs.iter().any(|sign| line.contains(sign))
                && failures.len() < TAIL_LINES
            {
                failures.push(line.trim().to_owned());
            }
            if on_line(line) && !line.trim().is_empty() {
                if SHOW.is_set() {
                    SHOW.with(|show| show(line.trim_end()));
                }
                if tail.len() == TAIL_LINES {
                    tail.pop_front();
                }
                tail.push_back(line.trim_end().to_owned());
            }
        })?;
        if finished.retcode != 0 {
            return Err(self.failure(finished.retcode, &Vec::from(tail).join("\n")));
        }
        if !failures.is_empty() {
            return Err(self.failure("0, but reported", &failures.join("\n")));
        }
        Ok(())
    }

    /// All output passes through here before anything reads it.
    fn admit(&self, untrusted_output: &str) -> String {
        if !self.relays_a_qube {
            return untrusted_output.to_owned();
        }
        let lines = SafeText::clean_lines(untrusted_output);
        Vec::from_iter(lines.iter().map(SafeText::as_str)).join("\n")
    }

    fn failure(&self, ending: impl Display, output: &str) -> Error {
        let output = output.replace(|c: char| c.is_control() && c != '\n', "");
        anyhow!("{} exited with {ending}:\n{output}", self.name)
    }
}

/// The words of a line that has exactly `N`.
pub fn words<const N: usize>(line: &str) -> Option<[&str; N]> {
    line.split_whitespace().collect::<Vec<_>>().try_into().ok()
}
