//! One Admin API call: connect, send, half-close, read to the end.

use std::collections::hash_map::{Entry, HashMap};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};

use super::error::describe;
use super::reply::{self, Malformed, QubesdReply};
use super::{AdminError, Cause, NAME_RULE, is_qube_name};
use crate::system::Permit;

const SOCKET: &str = "/var/run/qubesd.sock";

/// qubesd drops a longer request.
const MAX_REQUEST: usize = 65536;
/// The list of 10,000 qubes would fit four times.
pub(super) const MAX_REPLY: usize = 4 << 20;

/// How long an absent or refusing socket is taken for a qubesd that is restarting.
const RESTART_PATIENCE: Duration = Duration::from_secs(2);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The way to qubesd. It holds no connection: each call makes its own.
#[derive(Clone)]
pub struct Admin {
    socket: Arc<Path>,
    listener: Option<mpsc::Sender<String>>,
    reason_to_give_up: Option<Arc<dyn Fn() -> Option<String> + Send + Sync>>,
    longest_call: Duration,
    memory: Option<Arc<Mutex<KnownAnswers>>>,
}

/// By qube, method and argument.
type KnownAnswers = HashMap<[String; 3], String>;

impl Default for Admin {
    fn default() -> Self {
        Self {
            socket: Path::new(SOCKET).into(),
            listener: None,
            reason_to_give_up: None,
            longest_call: Duration::MAX,
            memory: None,
        }
    }
}

impl Admin {
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells `listener` of each call before it is made.
    pub fn telling(listener: mpsc::Sender<String>) -> Self {
        Self {
            listener: Some(listener),
            ..Self::default()
        }
    }

    /// A client whose calls end early, with that reason, once `reason` gives one.
    #[must_use]
    pub fn giving_up_when(
        &self,
        reason: impl Fn() -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            reason_to_give_up: Some(Arc::new(reason)),
            ..self.clone()
        }
    }

    /// A client that waits no longer than this for any one answer.
    #[must_use]
    pub fn waiting_at_most(&self, longest_call: Duration) -> Self {
        Self {
            longest_call,
            ..self.clone()
        }
    }

    /// A client for one look at the machine, which asks each question once. Nothing may wait on it.
    #[must_use]
    pub fn remembering(&self) -> Self {
        Self {
            memory: Some(Arc::default()),
            ..self.clone()
        }
    }

    fn memory(&self) -> Option<MutexGuard<'_, KnownAnswers>> {
        let memory = self.memory.as_ref()?;
        Some(memory.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls any `method` (`admin.vm.Start`) on the qube `dest` and returns the data of the reply.
    pub fn call(
        &self,
        _: Permit,
        dest: &str,
        method: &str,
        arg: &str,
        payload: impl AsRef<[u8]>,
    ) -> Result<String, AdminError> {
        self.memory().iter_mut().for_each(|known| known.clear());
        self.announce_and_ask(dest, method, arg, payload)
    }

    /// Calls a `method` that changes nothing (`admin.vm.List`), and refuses any other.
    pub fn read(&self, dest: &str, method: &str, arg: &str) -> Result<String, AdminError> {
        if !only_reads(method) {
            let why = Cause::BadRequest("it may write, and so needs a permit".to_owned());
            return Err(AdminError::new(dest, method, arg, why));
        }
        let Some(mut known) = self.memory() else {
            return self.announce_and_ask(dest, method, arg, "");
        };
        Ok(match known.entry([dest, method, arg].map(str::to_owned)) {
            Entry::Occupied(answer) => answer.get().clone(),
            Entry::Vacant(free) => free
                .insert(self.announce_and_ask(dest, method, arg, "")?)
                .clone(),
        })
    }

    /// How long to wait for the answer to `method`.
    pub(super) fn time_limit(&self, method: &str) -> Duration {
        time_limit(method).min(self.longest_call)
    }

    fn announce_and_ask(
        &self,
        dest: &str,
        method: &str,
        arg: &str,
        payload: impl AsRef<[u8]>,
    ) -> Result<String, AdminError> {
        // Never the payload: a feature can hold a secret.
        tracing::debug!("qubesd: {}", describe(dest, method, arg));
        if let Some(listener) = &self.listener {
            let _ = listener.send(describe(dest, method, arg));
        }
        self.ask(dest, method, arg, payload.as_ref())
            .map_err(|cause| AdminError::new(dest, method, arg, cause))
    }

    /// A call without a payload, with its reply parsed.
    pub(super) fn query<T>(
        &self,
        dest: &str,
        method: &str,
        arg: &str,
        parse: impl FnOnce(&str) -> Result<T, Malformed>,
    ) -> Result<T, AdminError> {
        parse(&self.read(dest, method, arg)?)
            .map_err(|malformed| AdminError::new(dest, method, arg, malformed.into()))
    }

    fn ask(&self, dest: &str, method: &str, arg: &str, payload: &[u8]) -> Result<String, Cause> {
        let request = request(dest, method, arg, payload)?;
        let limit = self.time_limit(method);
        let mut bytes = self.exchange(&request, limit)?;
        // A qubesd that is stopping also says nothing. A writing call may have taken effect, so it is never repeated.
        if bytes.is_empty() && only_reads(method) {
            sleep(RETRY_PAUSE);
            bytes = self.exchange(&request, limit)?;
        }
        match reply::envelope(&bytes)? {
            QubesdReply::Data(data) => Ok(data),
            QubesdReply::Exception { kind, message } => Err(Cause::Refused { kind, message }),
            QubesdReply::Nothing => Err(Cause::NoAnswer),
        }
    }

    /// Returns the connection on which the answer comes.
    pub(super) fn send(&self, request: &[u8], limit: Duration) -> Result<UnixStream, Cause> {
        let broken = |error| broken(error, limit);
        self.check_patience()?;
        let mut stream = self.connect(limit)?;
        stream.write_all(request).map_err(broken)?;
        // qubesd does nothing until it has seen the end of the request.
        stream.shutdown(Shutdown::Write).map_err(broken)?;
        Ok(stream)
    }

    fn exchange(&self, request: &[u8], limit: Duration) -> Result<Vec<u8>, Cause> {
        let deadline = Instant::now() + limit;
        let broken = |error| broken(error, limit);
        let mut stream = self.send(request, limit)?;
        let mut reply = Vec::new();
        let mut chunk = [0; 8192];
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(Cause::Timeout(limit));
            }
            self.check_patience()?;
            stream
                .set_read_timeout(Some(left.min(RETRY_PAUSE)))
                .map_err(broken)?;
            match stream.read(&mut chunk) {
                Ok(0) => return Ok(reply),
                Ok(count) if reply.len() + count > MAX_REPLY => {
                    return Err(Malformed("it is over 4 MiB").into());
                }
                Ok(count) => reply.extend_from_slice(&chunk[..count]),
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                Err(error) if error.kind() == ErrorKind::ConnectionReset && reply.is_empty() => {
                    return Ok(reply);
                }
                Err(error) => return Err(broken(error)),
            }
        }
    }

    pub(super) fn check_patience(&self) -> Result<(), Cause> {
        let reason = self.reason_to_give_up.as_ref().and_then(|reason| reason());
        reason.map_or(Ok(()), |reason| Err(Cause::GaveUp(reason)))
    }

    fn connect(&self, limit: Duration) -> Result<UnixStream, Cause> {
        let give_up = Instant::now() + RESTART_PATIENCE;
        loop {
            let error = match connect_within(&self.socket, limit) {
                Ok(stream) => return Ok(stream),
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::Interrupted => {}
                ErrorKind::WouldBlock => return Err(Cause::Timeout(limit)),
                ErrorKind::NotFound | ErrorKind::ConnectionRefused if Instant::now() < give_up => {
                    sleep(RETRY_PAUSE)
                }
                _ => {
                    return Err(Cause::Unreachable {
                        socket: self.socket.to_path_buf(),
                        error,
                    });
                }
            }
        }
    }
}

fn broken(error: io::Error, limit: Duration) -> Cause {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => Cause::Timeout(limit),
        _ => Cause::Broken(error),
    }
}

/// `UnixStream::connect` would wait for ever on a frozen qubesd whose backlog is full.
fn connect_within(path: &Path, limit: Duration) -> io::Result<UnixStream> {
    let unconnected = socket::socket(
        AddressFamily::Unix,
        SockType::Stream,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    let stream = UnixStream::from(unconnected);
    stream.set_write_timeout(Some(limit))?;
    socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?;
    Ok(stream)
}

/// The header has no quoting, so a field that could end early is refused.
pub(super) fn request(
    dest: &str,
    method: &str,
    arg: &str,
    payload: &[u8],
) -> Result<Vec<u8>, Cause> {
    let refuse = |why: &str| Err(Cause::BadRequest(why.to_owned()));
    if !is_qube_name(dest) {
        return refuse(NAME_RULE);
    }
    if method.is_empty()
        || !method
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
    {
        return refuse("that is not the name of a method");
    }
    if !arg.bytes().all(|b| b.is_ascii_graphic()) {
        return refuse("the name must be printable ASCII without spaces");
    }
    let mut request = format!("{method}+{arg} dom0 name {dest}\0").into_bytes();
    if request.len() + payload.len() > MAX_REQUEST {
        return refuse("the request is over qubesd's limit of 65536 bytes");
    }
    request.extend_from_slice(payload);
    Ok(request)
}

fn verb(method: &str) -> &str {
    method.rsplit('.').next().unwrap_or(method)
}

fn only_reads(method: &str) -> bool {
    let verb = verb(method);
    ["List", "Get", "CheckWith"]
        .iter()
        .any(|start| verb.starts_with(start))
        || ["Info", "CurrentState", "Available", "Assigned", "Attached"].contains(&verb)
}

fn time_limit(method: &str) -> Duration {
    let minutes = match verb(method) {
        _ if only_reads(method) => 1,
        // Start waits for each qube of the netvm chain, each for up to its own `qrexec_timeout`.
        "Start" => 30,
        // Between pools this copies a whole disk.
        "CloneTo" => 240,
        _ => 5,
    };
    Duration::from_secs(minutes * 60)
}

#[cfg(test)]
#[expect(
    clippy::disallowed_methods,
    reason = "a scratch socket stands for qubesd"
)]
mod tests {
    use std::os::unix::net::UnixListener;
    use std::thread::{self, JoinHandle};

    use super::*;

    fn admin_in(dir: &tempfile::TempDir) -> Admin {
        Admin {
            socket: dir.path().join("sock").into(),
            ..Admin::default()
        }
    }

    /// Answers one connection with each reply, and returns the requests.
    fn serve(admin: &Admin, replies: Vec<Vec<u8>>) -> JoinHandle<Vec<String>> {
        let listener = UnixListener::bind(&admin.socket).unwrap();
        let answer = move |reply: Vec<u8>| {
            let (mut stream, _) = listener.accept().unwrap();
            let request = io::read_to_string(&stream).unwrap();
            let _ = stream.write_all(&reply);
            request
        };
        thread::spawn(|| replies.into_iter().map(answer).collect())
    }

    #[test]
    fn a_call_is_framed_and_its_exception_typed() {
        let dir = tempfile::tempdir().unwrap();
        let admin = admin_in(&dir);
        let server = serve(&admin, vec![b"2\0QubesValueError\0\0too small\0".into()]);
        let error = admin
            .call(
                Permit::grant(),
                "work",
                "admin.vm.property.Set",
                "memory",
                "1",
            )
            .unwrap_err();
        assert!(error.is("QubesValueError"));
        assert_eq!(
            error.to_string(),
            "admin.vm.property.Set+memory on work: too small (QubesValueError)"
        );
        assert_eq!(
            server.join().unwrap(),
            ["admin.vm.property.Set+memory dom0 name work\x001"]
        );
    }

    #[test]
    fn only_a_reading_call_is_repeated_after_silence() {
        let dir = tempfile::tempdir().unwrap();
        let admin = admin_in(&dir);
        let server = serve(&admin, vec![vec![], vec![], b"0\0a\n".into()]);
        let error = admin
            .call(Permit::grant(), "work", "admin.vm.tag.Set", "a", "")
            .unwrap_err();
        assert!(matches!(error.cause, Cause::NoAnswer));
        assert_eq!(admin.read("work", "admin.vm.tag.List", "").unwrap(), "a\n");
        assert_eq!(
            server
                .join()
                .unwrap()
                .iter()
                .filter(|request| request.contains("Set"))
                .count(),
            1
        );
    }

    #[test]
    fn a_restarting_qubesd_is_waited_for_and_an_absent_one_named() {
        let dir = tempfile::tempdir().unwrap();
        let admin = admin_in(&dir);
        let error = admin.read("dom0", "admin.vm.List", "").unwrap_err();
        assert!(
            error.to_string().contains("cannot reach qubesd at"),
            "{error}"
        );

        let late = admin.clone();
        thread::spawn(move || {
            sleep(RETRY_PAUSE * 2);
            serve(&late, vec![b"0\0up".into()])
        });
        assert_eq!(admin.read("dom0", "admin.vm.List", "").unwrap(), "up");
    }

    #[test]
    fn a_reply_is_bounded_in_size_and_time() {
        let dir = tempfile::tempdir().unwrap();
        let admin = admin_in(&dir);
        let server = serve(&admin, vec![[b"0\0", &vec![b'x'; MAX_REPLY][..]].concat()]);
        let error = admin.read("dom0", "admin.vm.List", "").unwrap_err();
        assert!(matches!(error.cause, Cause::BadReply(_)));
        server.join().unwrap();

        std::fs::remove_file(&admin.socket).unwrap();
        let _never_accepts = UnixListener::bind(&admin.socket).unwrap();
        assert!(matches!(
            admin.exchange(b"x", RETRY_PAUSE),
            Err(Cause::Timeout(_))
        ));
    }

    #[test]
    fn a_write_without_a_permit_is_never_sent() {
        let admin = admin_in(&tempfile::tempdir().unwrap());
        for method in ["admin.vm.tag.Set", "admin.vm.Kill", "admin.vm.Create.AppVM"] {
            let error = admin.names("work", method, "").unwrap_err();
            assert!(matches!(error.cause, Cause::BadRequest(_)), "{error}");
        }
    }

    #[test]
    fn text_cannot_break_the_header() {
        for (dest, method, arg) in [
            ("work\0", "admin.vm.List", ""),
            ("a b", "admin.vm.List", ""),
            ("", "admin.vm.List", ""),
            ("work", "admin.vm.device.pci+x.List", ""),
            ("work", "admin.vm.tag.Set", "a dom0 name vault\0"),
            ("work", "admin.vm.tag.Set", "a\nb"),
        ] {
            assert!(
                matches!(request(dest, method, arg, b""), Err(Cause::BadRequest(_))),
                "{dest} {method} {arg}"
            );
        }
        assert!(request("work", "admin.vm.feature.Set", "a", &[b'x'; MAX_REQUEST]).is_err());
    }
}
