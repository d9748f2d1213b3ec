//! qubesd's stream of events, for what polling cannot tell.

use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::reply::{self, Malformed, QubesdEvent};
use super::socket::{MAX_REPLY, RETRY_PAUSE, request};
use super::{Admin, Cause, DOM0};

const METHOD: &str = "admin.Events";

pub(super) struct Events<'a> {
    admin: &'a Admin,
    stream: UnixStream,
    unread: Vec<u8>,
}

impl<'a> Events<'a> {
    /// No event is missed once this has returned.
    pub fn subscribe(admin: &'a Admin) -> Result<Self, Cause> {
        let request = request(DOM0, METHOD, "", b"")?;
        // qubesd answers nothing while libvirt creates a domain, so it gets as long as for any call.
        let limit = admin.time_limit(METHOD);
        let mut events = Self {
            admin,
            stream: admin.send(&request, limit)?,
            unread: Vec::new(),
        };
        events.wait_for("", "connection-established", limit)?;
        Ok(events)
    }

    /// Reads on to the next event of this name. A global event's subject is empty.
    pub fn wait_for(&mut self, subject: &str, name: &str, limit: Duration) -> Result<(), Cause> {
        let began = Instant::now();
        let wanted = QubesdEvent {
            subject: subject.as_bytes(),
            name: name.as_bytes(),
        };
        loop {
            while let Some((event, length)) = reply::event(&self.unread)? {
                let is_wanted = event == wanted;
                self.unread.drain(..length);
                if is_wanted {
                    return Ok(());
                }
            }
            if began.elapsed() >= limit {
                return Err(Cause::Timeout(limit));
            }
            self.admin.check_patience()?;
            self.read_more()?;
        }
    }

    fn read_more(&mut self) -> Result<(), Cause> {
        if self.unread.len() > MAX_REPLY {
            return Err(Malformed("an event is over 4 MiB").into());
        }
        let mut chunk = [0; 8192];
        self.stream
            .set_read_timeout(Some(RETRY_PAUSE))
            .map_err(Cause::Broken)?;
        match self.stream.read(&mut chunk) {
            Ok(0) => return Err(Cause::NoAnswer),
            Ok(count) => self.unread.extend_from_slice(&chunk[..count]),
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            Err(error) => return Err(Cause::Broken(error)),
        }
        Ok(())
    }
}
