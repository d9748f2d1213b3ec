//! `qrexec-client` and `qrexec-client-vm`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use nix::sys::prctl;
use nix::unistd::{dup2_stdin, dup2_stdout};

use crate::faults::{Faults, QubeFaults};
use crate::machine::job::{CANNOT_CALL, Job};
use crate::machine::wire::{self, Request};
use crate::paths::inside;
use crate::qubesd::model::DOM0;
use crate::qubesd::uplink::ServiceCall;
use crate::qubesdb;
use crate::release::Release;

/// The exit code when the qube stops, or the stream is cut, before the program has ended.
const CONNECTION_LOST: u8 = 255;

/// Runs a command or a service in a running qube.
#[derive(Default, Parser)]
pub struct Client {
    #[arg(short = 'd', value_name = "QUBE")]
    pub qube: String,
    /// Replace control and non-ASCII bytes of standard output
    #[arg(short = 't')]
    pub filter_output: bool,
    /// The same for standard error
    #[arg(short = 'T')]
    pub filter_errors: bool,
    /// How long to wait for the connection: 5 by default, and 0 for ever
    #[arg(short = 'w', value_name = "SECONDS")]
    pub connection_timeout: Option<u64>,
    /// `USER:COMMAND` or `USER:QUBESRPC SERVICE+ARGUMENT SOURCE`
    pub command: String,
}

pub fn client() -> Result<u8> {
    match Client::try_parse() {
        Ok(client) => client.call(),
        Err(usage) => Ok(usage.print().map(|()| 1)?),
    }
}

impl Client {
    pub fn call(&self) -> Result<u8> {
        let faults = Faults::load(Path::new("/"))?.of_qube(&self.qube)?;
        let (user, command) = self
            .command
            .split_once(':')
            .context("the command does not start with `USER:`")?;
        let job = match command.strip_prefix("QUBESRPC ") {
            Some(call) => {
                let (service, source) = call.split_once(' ').unwrap_or((call, DOM0));
                Job::service(user, service, source, Release::of_dom0(), &faults.services)
            }
            None => Job::shell(user, command.trim_start_matches("nogui:")),
        };
        let patience = match self.connection_timeout.unwrap_or(5) {
            0 => Duration::MAX,
            seconds => Duration::from_secs(seconds),
        };
        let delay = Duration::from_millis(faults.connect_ms);
        thread::sleep(delay.min(patience));
        if delay > patience {
            eprintln!("qrexec-client: vchan connection timeout");
            return Ok(CANNOT_CALL);
        }
        let socket = format!("/var/run/qubes/qrexec.{}", self.qube);
        let Ok(agent) = UnixStream::connect(&socket) else {
            eprintln!("qrexec-client: connect {socket}: No such file or directory");
            return Ok(CANNOT_CALL);
        };
        let (errors, their_errors) = io::pipe()?;
        let filter_errors = self.filter_errors;
        let errors = thread::spawn(move || copy(errors, io::stderr(), filter_errors));
        let on_terminal = io::stdin().is_terminal() || io::stdout().is_terminal();
        let may_be_cut = faults.cut_after_bytes.is_some() || faults.cut_when.is_some();
        if let Some(sign) = faults.cut_when.clone().filter(|sign| !sign.exists()) {
            thread::spawn(move || {
                while !sign.exists() {
                    thread::sleep(Duration::from_millis(10));
                }
                std::process::exit(lose_connection().into())
            });
        }
        let is_watched = self.filter_output || faults.record || faults.latency_us > 0;
        if is_watched || may_be_cut || on_terminal {
            if !self.relay(&agent, job, their_errors, &faults)? {
                return Ok(lose_connection());
            }
        } else {
            // The program in the qube gets our own streams, so no byte is copied.
            wire::send(
                &agent,
                &Request::Run(job),
                &[
                    io::stdin().as_fd(),
                    io::stdout().as_fd(),
                    their_errors.as_fd(),
                ],
            )?;
            drop(their_errors);
            release_streams()?;
        }
        let code = wire::exit_code(&agent);
        let _ = errors.join();
        Ok(code.unwrap_or_else(lose_connection))
    }

    /// Stands between the two ends until the qube's output is over. False if the stream was cut.
    fn relay(
        &self,
        agent: &UnixStream,
        job: Job,
        errors: io::PipeWriter,
        faults: &QubeFaults,
    ) -> Result<bool> {
        let ((input, their_input), (output, their_output)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        let mut record = faults.record.then(|| self.open_record()).transpose()?;
        wire::send(
            agent,
            &Request::Run(job),
            &[their_input.as_fd(), their_output.as_fd(), errors.as_fd()],
        )?;
        drop((their_input, their_output, errors));
        thread::spawn(move || {
            let _ = each_chunk(io::stdin(), |chunk| {
                record
                    .as_mut()
                    .map(|record| record.write_all(chunk))
                    .transpose()?;
                (&input).write_all(chunk)
            });
            input.shutdown(Shutdown::Write)
        });
        let mut output = output.take(faults.cut_after_bytes.unwrap_or(u64::MAX));
        // Unbuffered, since the stream is not made of lines.
        let ours = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let latency = Duration::from_micros(faults.latency_us);
        // Or each wait would be 50 µs longer.
        prctl::set_timerslack(1)?;
        let _ = copy(&mut output, Delayed(ours, latency), self.filter_output);
        dup2_stdout(File::create("/dev/null")?)?;
        Ok(output.limit() > 0)
    }

    fn open_record(&self) -> Result<File> {
        let path = format!("{}/sent-{}", inside::LOG, self.qube);
        let mut record = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .context(path)?;
        writeln!(record, "{}", self.command)?;
        Ok(record)
    }
}

/// Waits before each write.
struct Delayed(File, Duration);

impl Write for Delayed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        thread::sleep(self.1);
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The real program's last line, and its exit code.
fn lose_connection() -> u8 {
    eprintln!(
        "{} qrexec-client[{}]: process_io.c:250:qrexec_process_io: vchan connection closed early \
         (fds: 1 0 -1, status: -1 -1)",
        jiff::Timestamp::now().strftime("%F %T%.3f"),
        std::process::id()
    );
    CONNECTION_LOST
}

/// Points our standard input and output at nothing.
pub fn release_streams() -> Result<()> {
    dup2_stdin(File::open("/dev/null")?)?;
    Ok(dup2_stdout(File::create("/dev/null")?)?)
}

fn copy(from: impl Read, mut to: impl Write, filter: bool) -> io::Result<()> {
    each_chunk(from, |chunk| {
        if filter {
            let is_harmless = |byte: u8| {
                matches!(
                    byte,
                    b' '..=b'~' | b'\t' | b'\n' | b'\r' | b'\x07' | b'\x08'
                )
            };
            chunk
                .iter_mut()
                .filter(|byte| !is_harmless(**byte))
                .for_each(|byte| *byte = b'_');
        }
        to.write_all(chunk)
    })
}

fn each_chunk(
    mut from: impl Read,
    mut handle: impl FnMut(&mut [u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => handle(&mut buffer[..length])?,
        }
    }
}

/// Calls a service in dom0 or another qube, if the policy allows it.
#[derive(Parser)]
struct ClientVm {
    target: String,
    #[arg(value_name = "SERVICE[+ARGUMENT]")]
    service: String,
}

pub fn client_vm() -> Result<u8> {
    let ClientVm { target, service } = ClientVm::parse();
    let call = ServiceCall {
        source: qubesdb::read("/name").context("this is not a qube")?,
        target,
        service,
    };
    let dom0 = UnixStream::connect(inside::UPLINK).context("cannot reach dom0")?;
    wire::send(
        &dom0,
        &call,
        &[
            io::stdin().as_fd(),
            io::stdout().as_fd(),
            io::stderr().as_fd(),
        ],
    )?;
    release_streams()?;
    Ok(wire::exit_code(&dom0).unwrap_or(CONNECTION_LOST))
}
