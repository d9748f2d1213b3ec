//! Asking the person at the terminal about a host key, or for a password.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, PoisonError};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};

use crate::cli::console;
use crate::dispatch::dom0::interrupt;
use crate::dispatch::ssh::Terminal;

/// One host asks at a time.
#[derive(Default)]
pub struct OwnTerminal(Mutex<()>);

impl Terminal for OwnTerminal {
    fn ask(&self, question: &str, is_secret: bool) -> Option<String> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        let _turn = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        console::live_lines().suspend(|| {
            let before = tcgetattr(io::stdin()).ok()?;
            let mut asking = before.clone();
            if is_secret {
                asking.local_flags.remove(LocalFlags::ECHO);
                asking.local_flags.insert(LocalFlags::ECHONL);
            }
            tcsetattr(io::stdin(), SetArg::TCSANOW, &asking).ok()?;
            let _ = write!(io::stderr(), "{question} ");
            let answer = read_line();
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &before);
            answer
        })
    }
}

/// `None` at the end of the input, or after Ctrl-C.
fn read_line() -> Option<String> {
    let input = io::stdin();
    while poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], 100_u8).unwrap_or(0) == 0 {
        if interrupt::is_cancelled() {
            return None;
        }
    }
    input.lines().next()?.ok()
}
