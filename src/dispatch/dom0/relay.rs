//! dom0's writing: to the controller, and between the controller and the agent.

use std::io;
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, fcntl};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{Receiver, Sender};

use super::bootstrap::OwnBinary;
use super::boundary::{Opaque, Untrusted};
use crate::dispatch::Role;
use crate::dispatch::frames::{self, MAX_PAYLOAD, RELAY_WINDOW};
use crate::dispatch::orders::Order;

/// How many bytes the target must have taken before the controller is told that it may send more.
const CREDIT_STEP: u32 = RELAY_WINDOW as u32 / 4;

/// What the target's side has for the controller.
pub enum FromTarget {
    Bytes(Opaque),
    Closed,
}

/// A pipe that holds a whole block saves most of the switching between processes.
pub fn widened<Pipe: AsFd>(pipe: Pipe) -> Pipe {
    let _ = fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(2 * MAX_PAYLOAD as i32));
    pipe
}

/// Starts the controller, then writes to it until it stops reading. Answers have a queue of
/// their own, so that a target's flood cannot keep dom0 from reading frames.
pub async fn feed_controller(
    mut controller: ChildStdin,
    binary: Option<&OwnBinary>,
    opening: [(Order, &[u8]); 2],
    mut answers: Receiver<anyhow::Result<Vec<u8>>>,
    mut from_target: Receiver<FromTarget>,
    taken_by_target: &Semaphore,
) -> io::Result<()> {
    let controller = &mut controller;
    if let Some(binary) = binary {
        binary.push(Role::Controller, controller).await?;
    }
    for (order, payload) in opening {
        send(controller, order, payload).await?;
    }
    loop {
        tokio::select! {
            Some(answer) = answers.recv() => match answer {
                Ok(bytes) => send(controller, Order::Answer, &bytes).await,
                Err(error) => send(controller, Order::Refusal, format!("{error:#}").as_bytes()).await,
            },
            Some(news) = from_target.recv() => match news {
                FromTarget::Bytes(bytes) => bytes.send_to_controller(controller).await,
                FromTarget::Closed => send(controller, Order::RelayClosed, &[]).await,
            },
            Ok(step) = taken_by_target.acquire_many(CREDIT_STEP) => {
                step.forget();
                send(controller, Order::Credit, &CREDIT_STEP.to_le_bytes()).await
            },
        }?;
    }
}

async fn send(controller: &mut ChildStdin, order: Order, payload: &[u8]) -> io::Result<()> {
    controller
        .write_all(&frames::header(order as u8, payload.len()))
        .await?;
    controller.write_all(payload).await
}

/// Starts the agent, then passes on what the controller queued. Closes the target's input when
/// the queue is closed. `taken` is a counter, so that a controller that reads nothing cannot
/// hold this up.
pub async fn feed_target(
    mut target: ChildStdin,
    binary: Option<&OwnBinary>,
    mut queue: DuplexStream,
    taken: &Semaphore,
    news: &Sender<FromTarget>,
) {
    let fed = async {
        if let Some(binary) = binary {
            binary.push(Role::Agent, &mut target).await?;
        }
        let mut block = vec![0; MAX_PAYLOAD];
        loop {
            let count = queue.read(&mut block).await?;
            if count == 0 {
                return io::Result::Ok(());
            }
            target.write_all(&block[..count]).await?;
            taken.add_permits(count);
        }
    };
    if fed.await.is_err() {
        // First, since a controller that reads nothing would hold up the news, and so its frames.
        drop(queue);
        let _ = news.send(FromTarget::Closed).await;
    }
}

/// Passes on what the target sends, until it closes its output.
pub async fn drain_target(mut target: Untrusted<ChildStdout>, news: &Sender<FromTarget>) {
    // An agent whose controller is gone still reports progress until its state is done.
    let mut discards_left = 100_000;
    while discards_left > 0
        && let Some(bytes) = target.next_relay().await
    {
        if news.send(FromTarget::Bytes(bytes)).await.is_err() {
            discards_left -= 1;
        }
    }
    let _ = news.send(FromTarget::Closed).await;
}
