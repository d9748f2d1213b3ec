//! `admin.Events`, with only the greeting and `domain-shutdown`.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub const METHOD: &str = "admin.Events";

#[derive(Default)]
pub struct Listeners(Mutex<Vec<UnixStream>>);

impl Listeners {
    fn lock(&self) -> MutexGuard<'_, Vec<UnixStream>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, listener: UnixStream) {
        let mut listeners = self.lock();
        // One that does not read is dropped, and holds up nobody.
        if listener.set_nonblocking(true).is_ok() && tell(&listener, "", "connection-established") {
            listeners.push(listener);
        }
    }

    pub fn announce(&self, qube: &str, event: &str) {
        self.lock().retain(|listener| tell(listener, qube, event));
    }

    pub fn hang_up(&self) {
        for listener in self.lock().drain(..) {
            let _ = listener.shutdown(Shutdown::Both);
        }
    }
}

fn tell(mut listener: &UnixStream, subject: &str, event: &str) -> bool {
    let bytes = format!("1\0{subject}\0{event}\0\0");
    listener.write_all(bytes.as_bytes()).is_ok()
}
