//! Asking the person at the terminal about a host key, or for a password.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, PoisonError};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, raise};
use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};

use crate::cli::console;
use crate::dispatch::dom0::interrupt;
use crate::dispatch::ssh::Terminal;

const CTRL_C: u8 = 3;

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
            // Ctrl-C ends the line and sends no signal, which could end us with the echo off.
            asking.local_flags.remove(LocalFlags::ISIG);
            asking.control_chars[SpecialCharacterIndices::VEOL as usize] = CTRL_C;
            if is_secret {
                asking.local_flags.remove(LocalFlags::ECHO);
                asking.local_flags.insert(LocalFlags::ECHONL);
            }
            tcsetattr(io::stdin(), SetArg::TCSANOW, &asking).ok()?;
            let _ = write!(io::stderr(), "{question} ");
            let answer = read_line();
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &before);
            if answer.as_ref()?.ends_with(&[CTRL_C]) {
                let _ = raise(Signal::SIGINT);
                return None;
            }
            let answer = String::from_utf8(answer?).ok()?;
            Some(answer.strip_suffix('\n')?.to_owned())
        })
    }
}

/// With the byte that ended it. `None` after a signal.
fn read_line() -> Option<Vec<u8>> {
    let input = io::stdin();
    while poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], 100_u8).unwrap_or(0) == 0 {
        if interrupt::is_cancelled() {
            return None;
        }
    }
    // A terminal hands over one whole line, of at most this length.
    let mut line = vec![0; 4096];
    let length = nix::unistd::read(&input, &mut line).ok()?;
    line.truncate(length);
    Some(line)
}
