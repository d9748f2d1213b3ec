//! The two programs that are compared.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::scratch::Scratch;

#[derive(Deserialize)]
pub struct Output {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self {
            exit: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// Something that behaves as `salt-call --local`.
pub trait Program {
    fn execute(&mut self, scratch: &Scratch, arguments: &[String]) -> Result<Output>;

    /// Runs a command line on the scratch configuration, with JSON output unless it chooses another.
    fn call(&mut self, scratch: &Scratch, words: Vec<String>) -> Result<Output> {
        let mut arguments = vec![
            "-c".to_owned(),
            scratch.expand("@ROOT@/etc"),
            "--retcode-passthrough".to_owned(),
        ];
        if !words
            .iter()
            .any(|word| word == "--out" || word.starts_with("--out="))
        {
            arguments.extend(["--out".to_owned(), "json".to_owned()]);
        }
        arguments.extend(words);
        self.execute(scratch, &arguments)
    }
}

pub struct Qubesctl;

impl Program for Qubesctl {
    fn execute(&mut self, scratch: &Scratch, arguments: &[String]) -> Result<Output> {
        let mut command = scratch.command(env!("CARGO_BIN_EXE_qubesctl"));
        Ok(command.arg("--dom0-only").args(arguments).output()?.into())
    }
}

/// `real_salt.py`, running under the Python that `SALT_PYTHON` names.
pub struct Salt {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Salt {
    pub fn start() -> Result<Self> {
        let python = std::env::var_os("SALT_PYTHON")
            .context("set SALT_PYTHON to a Python that has Salt 3007.16 installed")?;
        let mut server = Command::new(python)
            .arg(crate::case::directory().join("real_salt.py"))
            .env("PYTHONHASHSEED", "0")
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("PYTHONWARNINGS", "ignore")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start SALT_PYTHON")?;
        let answers = BufReader::new(server.stdout.take().context("no pipe from Salt")?);
        Ok(Self { server, answers })
    }

    fn ask(&mut self, scratch: &Scratch, mut request: Value) -> Result<Output> {
        request["cwd"] = json!(scratch.path("work"));
        request["env"] = json!(scratch.environment());
        writeln!(
            self.server.stdin.as_mut().context("no pipe to Salt")?,
            "{request}"
        )?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        serde_json::from_str(&line).context("Salt gave no answer")
    }

    /// What `state.show_low_sls` gives for each name.
    pub fn compile_each(&mut self, scratch: &Scratch, names: &[String]) -> Result<Vec<Output>> {
        let output = self.ask(
            scratch,
            json!({"config": scratch.path("etc"), "sls": names}),
        )?;
        ensure!(output.exit == 0, "Salt failed: {}", output.stderr);
        Ok(serde_json::from_str(&output.stdout)?)
    }
}

impl Program for Salt {
    fn execute(&mut self, scratch: &Scratch, arguments: &[String]) -> Result<Output> {
        self.ask(scratch, json!({"args": arguments}))
    }
}

impl Drop for Salt {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.server.wait();
    }
}
