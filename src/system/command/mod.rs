//! One command of a tree's author, run with the options that every `cmd` function and state shares.

mod options;
pub mod script;
mod shell;
mod values;

use anyhow::{Context, Result};

pub use self::options::CommandOptions;
use super::Purpose;
use crate::data::{Map, Value};
use crate::map;
use crate::system::process::activity;

pub enum CommandLine {
    /// Read by the shell.
    Shell(String),
    /// Run as they are.
    Words(Vec<String>),
}

impl CommandLine {
    pub fn new(command: &Value, uses_shell: bool) -> Result<Self> {
        Ok(match command {
            // As in Python, the shell reads the first item. More would be its `$0`, `$1` and so on,
            // which is never what was meant, so a longer list runs as it is.
            Value::List(words) if uses_shell && words.len() == 1 => {
                Self::Shell(words[0].to_string())
            }
            Value::List(words) => Self::Words(words.iter().map(Value::to_string).collect()),
            text if uses_shell => Self::Shell(text.to_string()),
            text => Self::Words(split_words(&text.to_string())?),
        })
    }

    /// Fails only when the command cannot be started.
    pub fn run(&self, purpose: impl Into<Purpose>, options: &CommandOptions) -> Result<Ran> {
        let purpose = purpose.into();
        let (program, _directory) = options.program(self, purpose)?;
        if options.bg {
            return Ok(Ran {
                pid: program.start_detached(purpose)?,
                ..Ran::default()
            });
        }
        let finished = match options.hide_output {
            true => activity::unheard(|| program.run(purpose))?,
            false => program.run(purpose)?,
        };
        let mut ran = Ran {
            pid: finished.pid,
            retcode: Some(finished.retcode),
            stdout: finished.stdout,
            stderr: finished.stderr,
            timed_out: finished.timed_out,
        };
        if let Self::Shell(_) = self {
            shell::mend_complaints(&mut ran.stderr);
            if options.redirect_stderr == Some(true) {
                shell::mend_complaints(&mut ran.stdout);
            }
        }
        if options.rstrip {
            ran.stdout.truncate(ran.stdout.trim_end().len());
            ran.stderr.truncate(ran.stderr.trim_end().len());
        }
        if let Some(timeout) = options.timeout.0.filter(|_| ran.timed_out) {
            let shown = match self {
                Self::Shell(text) => Value::from(text),
                Self::Words(words) => words.iter().collect(),
            };
            let seconds = timeout.as_secs_f64();
            ran.stdout = format!("{shown} : Timed out after {seconds} seconds");
            ran.stderr.clear();
            ran.retcode = Some(1);
        } else if options.counts_as_success(&ran) {
            ran.retcode = Some(0);
        }
        if options.hide_output {
            ran.stdout.clear();
            ran.stderr.clear();
        }
        Ok(ran)
    }
}

/// Python's `shlex.split`, in which `#` starts no comment.
pub fn split_words(text: &str) -> Result<Vec<String>> {
    // No argument can hold a NUL, so one can stand in for the `#`.
    let words = shlex::split(&text.replace('#', "\0")).filter(|_| !text.contains('\0'));
    let words = words.with_context(|| format!("No closing quotation in: {text}"))?;
    Ok(words
        .into_iter()
        .map(|word| word.replace('\0', "#"))
        .collect())
}

#[derive(Default)]
pub struct Ran {
    pub pid: u32,
    /// `None` while it runs in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Ran {
    pub fn has_failed(&self) -> bool {
        self.retcode.is_some_and(|retcode| retcode != 0)
    }

    pub fn into_map(self) -> Map {
        map! { "pid" => self.pid, "retcode" => self.retcode, "stdout" => self.stdout, "stderr" => self.stderr }
    }
}
