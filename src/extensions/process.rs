//! The running `python3`, and the lines that go to and from it.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::wire;
use crate::data::Value;
use crate::system::Purpose;
use crate::system::process::Program;

const RUNNER: &str = include_str!("runner.py");
/// The runner comes on standard input, so that `ps` shows a line and not a program.
const BOOTSTRAP: &str =
    "import json; exec(compile(json.loads(input()), '<qubesctl runner>', 'exec'))";
/// How much of what modules print is shown after one message.
const MOST_PRINTED: u64 = 64 << 10;

pub struct Process {
    child: RefCell<Child>,
    replies: RefCell<BufReader<ChildStdout>>,
    /// What modules print. Unlike a pipe it never fills, and a daemon may keep it open.
    printed: File,
    shown_up_to: Cell<u64>,
}

impl Process {
    pub fn start() -> Result<Self> {
        let printed = File::from(memfd_create(c"printed", MFdFlags::MFD_CLOEXEC)?);
        // `-I` keeps the current directory off the import path of a process that runs as root.
        let python = Program::new("python3").args(["-I", "-B", "-u", "-Xutf8", "-c", BOOTSTRAP]);
        let mut child = python
            .command(Purpose::AuthorsOwn)?
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(printed.try_clone()?)
            // The first Ctrl-C lets a running state finish.
            .process_group(0)
            .spawn()
            .context("cannot run 'python3'")?;
        let replies = child.stdout.take().context("python3 has no output")?;
        let process = Self {
            child: RefCell::new(child),
            replies: RefCell::new(BufReader::new(replies)),
            printed,
            shown_up_to: Cell::new(0),
        };
        process.send(&RUNNER.into())?;
        // Until the runner has taken over standard input, more would be lost in a buffer.
        process.receive()?;
        Ok(process)
    }

    pub fn send(&self, message: &Value) -> Result<()> {
        let line = format!("{}\n", wire::encode(message));
        let written = match &mut self.child.borrow_mut().stdin {
            Some(requests) => requests.write_all(line.as_bytes()).is_ok(),
            None => false,
        };
        if written { Ok(()) } else { Err(self.end()) }
    }

    pub fn receive(&self) -> Result<Vec<Value>> {
        let mut line = String::new();
        self.replies.borrow_mut().read_line(&mut line)?;
        if !line.ends_with('\n') {
            return Err(self.end());
        }
        for printed in self.newly_printed().lines() {
            tracing::warn!("{printed}");
        }
        match wire::decode(serde_json::from_str(&line)?)? {
            Value::List(message) => Ok(message),
            _ => bail!("python3 sent something that is no message"),
        }
    }

    fn newly_printed(&self) -> String {
        let end = self.printed.metadata().map_or(0, |metadata| metadata.len());
        let start = self.shown_up_to.replace(end);
        let mut bytes = vec![0; end.saturating_sub(start).min(MOST_PRINTED) as usize];
        let read = self.printed.read_at(&mut bytes, start).unwrap_or(0);
        bytes.truncate(read);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn end(&self) -> anyhow::Error {
        let status = match self.child.borrow_mut().wait() {
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        let message = format!("python3 ended unasked ({status})\n{}", self.newly_printed());
        anyhow!(message.trim_end().to_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes its input first, at which the runner exits.
        let _ = self.child.get_mut().wait();
    }
}
