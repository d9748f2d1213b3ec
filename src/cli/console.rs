//! Standard output and error. A closed one never stops a run, since qubes must still be cleaned up.

use std::borrow::Cow;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, bail};
use indicatif::MultiProgress;

use crate::data::secrets;
use crate::output::{Line, Style};

/// The live lines, which other output must step around.
static LIVE_LINES: OnceLock<MultiProgress> = OnceLock::new();
static IS_STDOUT_TAKEN: AtomicBool = AtomicBool::new(false);
static WRITE_FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn live_lines() -> &'static MultiProgress {
    LIVE_LINES.get_or_init(MultiProgress::new)
}

/// Whether a person is watching both streams.
pub fn is_interactive() -> bool {
    let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
    io::stdout().is_terminal()
        && io::stderr().is_terminal()
        && !is_dumb
        && !IS_STDOUT_TAKEN.load(Ordering::Relaxed)
}

/// Sends results to standard error from now on, since standard output carries events.
pub fn give_up_stdout() {
    IS_STDOUT_TAKEN.store(true, Ordering::Relaxed);
}

/// Under systemd, as in a scheduled job, what we print is a log.
fn fit_for_stream(text: &str) -> Cow<'_, str> {
    static IS_JOURNAL: LazyLock<bool> = LazyLock::new(|| {
        let journal = std::env::var("JOURNAL_STREAM");
        let stream = nix::sys::stat::fstat(io::stdout());
        stream.is_ok_and(|stream| journal == Ok(format!("{}:{}", stream.st_dev, stream.st_ino)))
    });
    match *IS_JOURNAL {
        true => secrets::mask_all(text),
        false => text.into(),
    }
}

/// A result being printed, which no other thread interrupts.
pub struct ConsolePage<'a> {
    sink: BufWriter<&'a mut dyn Write>,
    has_color: bool,
}

impl ConsolePage<'_> {
    pub fn line(&mut self, style: Style, text: &str) {
        let text = fit_for_stream(text);
        let written = match style.escape_code().filter(|_| self.has_color) {
            Some(code) => writeln!(self.sink, "{code}{text}\x1b[0m"),
            None => {
                (self.sink.write_all(text.as_bytes())).and_then(|()| self.sink.write_all(b"\n"))
            }
        };
        remember_failure(written);
    }

    pub fn lines(&mut self, lines: &[Line]) {
        (lines.iter()).for_each(|line| self.line(line.style, &line.text));
    }
}

pub fn print(has_color: bool, fill: impl FnOnce(&mut ConsolePage)) {
    print_page(IS_STDOUT_TAKEN.load(Ordering::Relaxed), has_color, fill);
}

/// On standard error, for what must not get into a result that a program reads.
pub fn print_aside(fill: impl FnOnce(&mut ConsolePage)) {
    print_page(true, false, fill);
}

fn print_page(is_aside: bool, has_color: bool, fill: impl FnOnce(&mut ConsolePage)) {
    let print_to = |sink: &mut dyn Write| {
        let mut page = ConsolePage {
            sink: BufWriter::with_capacity(64 << 10, sink),
            has_color,
        };
        fill(&mut page);
        remember_failure(page.sink.flush());
    };
    around_live_lines(|| {
        if is_aside {
            print_to(&mut io::stderr().lock())
        } else {
            print_to(&mut io::stdout().lock())
        }
    });
}

pub fn print_error(text: &str) {
    let line = format!("{}\n", without_controls(&fit_for_stream(text.trim_end())));
    around_live_lines(|| drop(io::stderr().write_all(line.as_bytes())));
}

/// An error or a remark in the program's own name.
pub fn complain(text: &str) {
    print_error(&format!("qubesctl: {text}"));
}

/// Whether the user agrees. `yes` is `--yes`, without which there must be a terminal to ask on.
pub fn confirm(question: &str, yes: bool) -> Result<bool> {
    if yes {
        return Ok(true);
    }
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        bail!("{question} There is no terminal to ask on; give --yes to agree.");
    }
    let mut answer = String::new();
    let mut read = Ok(0);
    around_live_lines(|| {
        let _ = write!(io::stderr(), "{} [y/N] ", without_controls(question));
        read = io::stdin().read_line(&mut answer);
    });
    read?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// dom0's own results keep their accents, but they can quote a file or a qube's feature.
pub fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "?")
}

/// The exit code: a result that could not be written is a failure, unless its reader left.
pub fn finish(code: u8) -> u8 {
    match WRITE_FAILURE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            complain(&format!("cannot write the output: {error}"));
            code.max(1)
        }
        _ => code,
    }
}

pub fn remember_failure(written: io::Result<()>) {
    if let Err(error) = written {
        let _ = WRITE_FAILURE.set(error);
    }
}

fn around_live_lines(write: impl FnOnce()) {
    match LIVE_LINES.get() {
        Some(lines) => lines.suspend(write),
        None => write(),
    }
}
