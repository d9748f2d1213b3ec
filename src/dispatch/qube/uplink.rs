//! The controller's stream to dom0, and the stream to the agent that it carries.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::DeserializeOwned;

use super::wire;
use crate::dispatch::frames::{CONTROLLER_MARKER, FrameKind, MAX_PAYLOAD, RELAY_WINDOW};
use crate::dispatch::orders::Order;

/// An agent speaks only in its turn, so this much at once is a flood.
const MAX_UNREAD_RELAY: usize = 8 << 20;

/// Frames are sent when the controller next waits, or on [`Uplink::flush`].
pub struct Uplink {
    input: RefCell<BufReader<File>>,
    output: RefCell<BufWriter<File>>,
    /// The answer to the last question about a file, from when it comes until it is taken.
    answer: RefCell<Option<Result<Vec<u8>, String>>>,
    from_agent: RefCell<VecDeque<u8>>,
    relay_credit: Cell<usize>,
    is_relay_closed: Cell<bool>,
    has_starved: Cell<bool>,
}

impl Uplink {
    pub fn open(input: File, mut output: File) -> Result<Self> {
        output.write_all(CONTROLLER_MARKER)?;
        Ok(Self {
            input: RefCell::new(BufReader::new(input)),
            output: RefCell::new(BufWriter::with_capacity(64 << 10, output)),
            answer: RefCell::default(),
            from_agent: RefCell::default(),
            relay_credit: Cell::new(RELAY_WINDOW),
            is_relay_closed: Cell::new(false),
            has_starved: Cell::new(false),
        })
    }

    /// Whatever does not fit in one frame is left out.
    pub fn send(&self, kind: FrameKind, fields: &[&[u8]]) -> io::Result<()> {
        let mut payload = fields.concat();
        payload.truncate(MAX_PAYLOAD);
        wire::write(&mut *self.output.borrow_mut(), kind as u8, &payload)
    }

    pub fn flush(&self) -> io::Result<()> {
        self.output.borrow_mut().flush()
    }

    /// One of the orders with which dom0 begins.
    pub fn opening<T: DeserializeOwned>(&self, expected: Order) -> Result<T> {
        let (order, payload) = self.next_order()?;
        if order != expected {
            bail!("dom0 sent {order:?} instead of {expected:?}");
        }
        Ok(postcard::from_bytes(&payload)?)
    }

    /// Waits for the answer to a `Want` frame.
    pub fn answer(&self) -> Result<Vec<u8>> {
        loop {
            if let Some(answer) = self.answer.take() {
                return answer.map_err(anyhow::Error::msg);
            }
            self.take_order()
                .inspect_err(|_| self.has_starved.set(true))?;
        }
    }

    /// Whether an answer was waited for in vain, so that a state may have stopped halfway.
    pub fn has_starved(&self) -> bool {
        self.has_starved.get()
    }

    /// For an update, during which dom0 has nothing to say: input then means that it has hung up.
    pub fn hang_up_probe(&self) -> io::Result<impl Fn() -> bool + Sync + use<>> {
        let input = self.input.borrow().get_ref().try_clone()?;
        Ok(move || {
            let mut watched = [PollFd::new(input.as_fd(), PollFlags::POLLIN)];
            poll(&mut watched, PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
        })
    }

    pub fn relay(&self) -> Relay<'_> {
        Relay(self)
    }

    fn next_order(&self) -> Result<(Order, Vec<u8>)> {
        self.flush()?;
        let mut payload = Vec::new();
        let kind = wire::read(&mut *self.input.borrow_mut(), usize::MAX, &mut payload)?;
        let order = Order::ALL.into_iter().find(|order| *order as u8 == kind);
        Ok((order.context("dom0 sent an unknown order")?, payload))
    }

    fn take_order(&self) -> Result<()> {
        let (order, payload) = self.next_order()?;
        match order {
            Order::Answer => drop(self.answer.replace(Some(Ok(payload)))),
            Order::Refusal => drop(
                self.answer
                    .replace(Some(Err(String::from_utf8_lossy(&payload).into()))),
            ),
            Order::Relay => {
                let mut unread = self.from_agent.borrow_mut();
                if unread.len() > MAX_UNREAD_RELAY {
                    bail!("the target sends without being asked");
                }
                unread.extend(&payload);
            }
            Order::Credit => {
                let credit = u32::from_le_bytes(payload.as_slice().try_into()?);
                self.relay_credit
                    .set(self.relay_credit.get() + credit as usize);
            }
            Order::RelayClosed => self.is_relay_closed.set(true),
            Order::Briefing | Order::Offer => bail!("dom0 sent {order:?} again"),
        }
        Ok(())
    }
}

/// The stream to and from the agent.
pub struct Relay<'a>(&'a Uplink);

impl Read for Relay<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let uplink = self.0;
        while uplink.from_agent.borrow().is_empty() && !uplink.is_relay_closed.get() {
            uplink.take_order().map_err(io::Error::other)?;
        }
        uplink.from_agent.borrow_mut().read(buffer)
    }
}

impl Write for Relay<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let uplink = self.0;
        while uplink.relay_credit.get() == 0 {
            if uplink.is_relay_closed.get() {
                return Err(wire::name_the_end(io::ErrorKind::UnexpectedEof.into()));
            }
            uplink.take_order().map_err(io::Error::other)?;
        }
        let count = bytes.len().min(uplink.relay_credit.get()).min(MAX_PAYLOAD);
        wire::write(
            &mut *uplink.output.borrow_mut(),
            FrameKind::Relay as u8,
            &bytes[..count],
        )?;
        uplink.relay_credit.set(uplink.relay_credit.get() - count);
        Ok(count)
    }

    /// The uplink is flushed before each wait.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
