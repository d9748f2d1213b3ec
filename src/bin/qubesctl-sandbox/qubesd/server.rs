//! The qubesd socket: framing, the call log and the faults that hit calls.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::call::{Call, MAX_REQUEST, Refusal, Reply};
use super::{Qubesd, events};
use crate::faults::{CallCounter, CallFault, CallOutcome};
use crate::paths;

struct Server {
    qubesd: Arc<Qubesd>,
    log: File,
    counter: Mutex<CallCounter>,
    /// A call that a restart overtakes loses its answer.
    restarts: AtomicU32,
}

/// Serves in the background until the process ends.
pub fn start(qubesd: &Arc<Qubesd>) -> Result<()> {
    let log = File::options()
        .create(true)
        .append(true)
        .open(Path::new(paths::LOG).join("calls.log"))?;
    let server = Server {
        qubesd: Arc::clone(qubesd),
        log,
        counter: Mutex::default(),
        restarts: AtomicU32::new(0),
    };
    listen(&socket_path(), move |connection| server.serve(connection))
}

/// Gives each connection to a socket that anybody may use a thread of its own.
pub(super) fn listen(
    path: &Path,
    serve: impl Fn(UnixStream) + Send + Sync + 'static,
) -> Result<()> {
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
    let serve = Arc::new(serve);
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let serve = Arc::clone(&serve);
            thread::spawn(move || serve(connection));
        }
    });
    Ok(())
}

fn socket_path() -> PathBuf {
    Path::new(paths::DOM0_RUN).join("qubesd.sock")
}

impl Server {
    fn serve(&self, mut connection: UnixStream) {
        let mut request = Vec::new();
        let read = (&connection)
            .take(MAX_REQUEST as u64 + 1)
            .read_to_end(&mut request);
        let Some(call) = read.ok().and_then(|_| Call::parse(&request)) else {
            return;
        };
        if call.method == events::METHOD {
            return self.subscribe(connection);
        }
        let restarts = self.restarts.load(Ordering::SeqCst);
        let mut reply = self.reply(&call);
        if restarts != self.restarts.load(Ordering::SeqCst) {
            reply = Err(Refusal::Silence);
        }
        self.log(&call, &reply);
        let bytes = match reply {
            Ok(data) => format!("0\0{data}"),
            Err(Refusal::Error { kind, message }) => format!("2\0{kind}\0\0{message}\0"),
            Err(Refusal::Silence) => String::new(),
            Err(Refusal::Hang) => return await_hangup(&connection),
        };
        // The caller may have given up by now.
        let _ = connection.write_all(bytes.as_bytes());
        // Closing is not enough while a machine that is being started holds a copy.
        let _ = connection.shutdown(Shutdown::Both);
    }

    /// As in the recordings, this is not counted as a call. Only a rule that names it hits it.
    fn subscribe(&self, connection: UnixStream) {
        let rules = self.qubesd.faults().unwrap_or_default().calls;
        match rules.iter().find(|rule| rule.method == events::METHOD) {
            Some(rule) if rule.fault != CallOutcome::Delay => {
                let _ = connection.shutdown(Shutdown::Both);
            }
            rule => {
                thread::sleep(Duration::from_millis(rule.map_or(0, |rule| rule.ms)));
                self.qubesd.listeners.add(connection);
            }
        }
    }

    fn reply(&self, call: &Call) -> Reply {
        // The caller may not show our message, and a test whose faults are misspelt must not pass.
        let faults = self
            .qubesd
            .faults()
            .inspect_err(|error| eprintln!("qubesctl-sandbox: {error:#}"))?;
        let mut counter = self.counter.lock().unwrap_or_else(PoisonError::into_inner);
        let hit = counter.hit(&faults.calls, &call.method, &call.argument, &call.qube);
        drop(counter);
        match hit {
            Some(fault) => self.misbehave(call, fault),
            None => self.qubesd.execute(call),
        }
    }

    fn misbehave(&self, call: &Call, fault: CallFault) -> Reply {
        let early_reply = fault.after.then(|| self.qubesd.execute(call));
        let time = Duration::from_millis(fault.ms);
        match fault.fault {
            CallOutcome::Empty => Err(Refusal::Silence),
            CallOutcome::Hang => Err(Refusal::Hang),
            CallOutcome::Error => Err(Refusal::error(
                fault.error.as_deref().unwrap_or("QubesException"),
                fault.message.as_deref().unwrap_or("simulated failure"),
            )),
            CallOutcome::Delay => {
                thread::sleep(time);
                early_reply.unwrap_or_else(|| self.qubesd.execute(call))
            }
            CallOutcome::Restart => {
                self.restarts.fetch_add(1, Ordering::SeqCst);
                self.qubesd.listeners.hang_up();
                let hidden = Path::new(paths::SCRATCH).join("qubesd.sock");
                if fs::hard_link(socket_path(), &hidden)
                    .and_then(|()| fs::remove_file(socket_path()))
                    .is_ok()
                {
                    thread::spawn(move || {
                        thread::sleep(time);
                        fs::rename(hidden, socket_path())
                    });
                }
                Err(Refusal::Silence)
            }
        }
    }

    fn log(&self, call: &Call, reply: &Reply) {
        let outcome = match reply {
            Ok(_) => "ok",
            Err(Refusal::Error { kind, .. }) => kind,
            Err(Refusal::Silence) => "EMPTY",
            Err(Refusal::Hang) => "HANG",
        };
        let Call {
            method,
            argument,
            qube,
            payload,
            ..
        } = call;
        let payload = if payload.is_empty() {
            String::new()
        } else {
            format!(" {}", serde_json::json!(payload))
        };
        // One write, so that lines do not mix. A full log disk does not fail the call.
        let _ = (&self.log)
            .write_all(format!("{method}+{argument} {qube}{payload} -> {outcome}\n").as_bytes());
    }
}

fn await_hangup(connection: &UnixStream) {
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    use std::os::fd::AsFd;
    while poll(
        &mut [PollFd::new(connection.as_fd(), PollFlags::empty())],
        PollTimeout::NONE,
    ) == Err(nix::Error::EINTR)
    {}
}
