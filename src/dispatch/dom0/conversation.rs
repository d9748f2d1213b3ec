//! dom0's exchange with one controller, from the push to the verdict.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{DuplexStream, duplex};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Sender};
use tokio::time::{sleep, timeout};

use super::bootstrap::OwnBinary;
use super::boundary::{Connection, ControllerVerdict, Frame, Untrusted};
use super::journal::Journal;
use super::offer::{FileInTransit, OfferedRoots};
use super::relay::{self, FromTarget};
use super::watchdog::{self, Patience};
use super::{Ending, Event, Failure, QubeWarning, SafeText};
use crate::dispatch::Phase;
use crate::dispatch::frames::RELAY_WINDOW;
use crate::dispatch::orders::Order;
use crate::engine::Status;
use crate::qubes::{Admin, qrexec};

/// The most standard error that either qube may write in one run.
const MAX_ERROR_OUTPUT: usize = 4 << 20;

/// Far above what the engine lets runs nest.
const MAX_NESTED_STATES: usize = 256;

/// How long the last words on standard error are waited for.
const GRACE: Duration = Duration::from_millis(500);

pub struct Conversation<'a> {
    pub admin: &'a Admin,
    pub journal: &'a Journal<'a>,
    pub patience: Patience,
    pub binary: &'a OwnBinary,
    pub briefing: &'a [u8],
    pub offered: &'a OfferedRoots,
    pub target: &'a str,
    /// `None` puts the controller in the target.
    pub disposable: Option<&'a str>,
    /// The deadline for the handshake, and for a pause.
    pub silence_limit: Duration,
    /// Render for states, apply for other functions.
    pub first_phase: Phase,
}

/// What the frames so far have said.
#[derive(Default)]
struct Course {
    is_ready: Cell<bool>,
    /// Numbers and IDs, the outermost first: a state may hold a run of its own.
    running_states: RefCell<Vec<(u32, SafeText)>>,
    has_last_state_failed: Cell<bool>,
    last_error_line: RefCell<Option<SafeText>>,
}

enum Stop {
    Verdict(ControllerVerdict),
    ControllerLost(anyhow::Error),
    GaveUp(anyhow::Error),
}

impl Conversation<'_> {
    pub fn hold(&self) -> Result<Ending> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let course = Course::default();
        let stop = runtime.block_on(self.converse(&course));
        // A question to a hung qubesd must not hold up the verdict.
        runtime.shutdown_background();
        let mut failure = match stop? {
            Stop::Verdict(ControllerVerdict::NothingToDo) => return Ok(Ending::NOTHING_TO_DO),
            Stop::Verdict(ControllerVerdict::Succeeded { changed }) => {
                self.journal.set_changed(changed);
                return Ok(Ending::Succeeded);
            }
            Stop::Verdict(ControllerVerdict::Failed {
                changed,
                phase,
                cause,
            }) => {
                self.journal.set_changed(changed);
                Failure {
                    phase,
                    cause,
                    is_of_task: phase != Phase::Push,
                }
            }
            Stop::Verdict(ControllerVerdict::LostTarget(cause)) => Failure {
                phase: self.journal.phase(),
                cause,
                is_of_task: false,
            },
            Stop::ControllerLost(cause) | Stop::GaveUp(cause) => self.journal.failure(cause),
        };
        if !failure.is_of_task {
            failure.cause.extend(course.last_error_line.take());
        }
        Ok(failure.into())
    }

    async fn converse(&self, course: &Course) -> Result<Stop> {
        let connect =
            |qube| Connection::open(qrexec::root_shell(qube)).context("cannot start qrexec-client");
        let controller_qube = self.disposable.unwrap_or(self.target);
        let controller = connect(controller_qube)?;
        let target = self.disposable.map(|_| connect(self.target)).transpose()?;

        let (answers, unsent_answers) = mpsc::channel(2);
        let (news, unsent_news) = mpsc::channel(4);
        let taken_by_target = Semaphore::new(0);
        let (for_target, queued_for_target) = duplex(RELAY_WINDOW);
        let opening = [
            (Order::Briefing, self.briefing),
            (Order::Offer, self.offered.encoded()),
        ];

        let controller_label = if self.disposable.is_some() {
            "disposable: "
        } else {
            "stderr: "
        };
        let mut streams = Finishing::new(async {
            let controller_errors = self.log_errors(controller.errors, controller_label, course);
            tokio::try_join!(
                controller_errors,
                self.relay(target, queued_for_target, &taken_by_target, news, course)
            )
            .map(drop)
        });
        let qubes = [controller_qube, self.target];
        let mut give_up = pin!(self.give_up(&qubes, course));

        let feeding = async {
            // A failed write shows as the end of the frames.
            let _ = relay::feed_controller(
                controller.input,
                self.binary,
                opening,
                unsent_answers,
                unsent_news,
                &taken_by_target,
            )
            .await;
            pending().await
        };
        let stop = tokio::select! {
            verdict = self.read_frames(controller.output, answers, for_target, course) => match verdict {
                Ok(verdict) => Stop::Verdict(verdict),
                Err(breach) => Stop::ControllerLost(breach.context(format!("lost the controller in {controller_qube}"))),
            },
            error = streams.failure() => return Ok(Stop::GaveUp(error)),
            reason = &mut give_up => return Ok(Stop::GaveUp(anyhow!(reason))),
            never = feeding => never,
        };

        // Both inputs are closed now. An agent finishes its state before it notices, and
        // shutting its qube down before that could cut dpkg short.
        if matches!(stop, Stop::ControllerLost(_))
            && course.is_ready.get()
            && self.disposable.is_some()
        {
            tokio::select! {
                () = streams.end() => {}
                _ = give_up => {}
            }
        } else {
            let _ = timeout(GRACE, streams.end()).await;
        }
        drop(controller.process);
        Ok(stop)
    }

    /// Returns when the target has closed its streams.
    async fn relay(
        &self,
        target: Option<Connection>,
        queue: DuplexStream,
        taken: &Semaphore,
        news: Sender<FromTarget>,
        course: &Course,
    ) -> Result<()> {
        let Some(Connection {
            process: _process,
            input,
            output,
            errors,
        }) = target
        else {
            return Ok(());
        };
        let passing = async {
            tokio::join!(
                relay::feed_target(input, self.binary, queue, taken, &news),
                relay::drain_target(output, &news)
            );
            Ok(())
        };
        tokio::try_join!(passing, self.log_errors(errors, "stderr: ", course)).map(drop)
    }

    async fn log_errors(
        &self,
        mut errors: Untrusted<ChildStderr>,
        label: &'static str,
        course: &Course,
    ) -> Result<()> {
        let mut total = 0;
        while let Some((line, length)) = errors.next_line().await {
            total += length;
            if total > MAX_ERROR_OUTPUT {
                bail!(
                    "standard error is over the limit of {} MiB",
                    MAX_ERROR_OUTPUT >> 20
                );
            }
            self.journal.error_output(label, &line)?;
            course.last_error_line.replace(Some(line));
        }
        Ok(())
    }

    async fn give_up(&self, qubes: &[&str], course: &Course) -> String {
        let no_handshake = async {
            sleep(self.silence_limit).await;
            if course.is_ready.get() {
                pending::<()>().await;
            }
            format!(
                "no answer within the qube's qrexec_timeout of {} s",
                self.silence_limit.as_secs()
            )
        };
        tokio::select! {
            reason = no_handshake => reason,
            reason = self.patience.exhausted() => reason,
            reason = watchdog::stays_paused(self.admin, qubes, self.silence_limit) => reason,
        }
    }

    async fn read_frames(
        &self,
        mut frames: Untrusted<ChildStdout>,
        answers: Sender<Result<Vec<u8>>>,
        mut for_target: DuplexStream,
        course: &Course,
    ) -> Result<ControllerVerdict> {
        let offered = |number| {
            self.offered
                .file(number)
                .context("it asked for a file that it was not offered")
        };
        let mut in_transit = FileInTransit::default();
        frames.skip_to_marker().await?;
        loop {
            // A qube that has stopped reading says so by ending its output, so failed sends pass.
            match frames.next_frame().await? {
                Frame::Relay(bytes) => {
                    if bytes.queue_for_target(&mut for_target).await.is_err() {
                        // With nobody to take them, they could go on for ever.
                        self.journal.charge(bytes.size())?;
                    }
                }
                Frame::Verdict(verdict) => return course.check(verdict),
                Frame::Ready if !course.is_ready.replace(true) => {
                    self.journal.enter(self.first_phase)
                }
                // A user's own modules are fetched first, since the agent is greeted with them.
                Frame::WantBlock { number, offset } => {
                    drop(
                        answers
                            .send(offered(number)?.block(offset, &mut in_transit))
                            .await,
                    );
                }
                Frame::WantDigest { number } => drop(answers.send(offered(number)?.digest()).await),
                _ if !course.is_ready.get() => bail!("it spoke before it was ready"),
                Frame::Ready => bail!("it said twice that it was ready"),
                Frame::Line(style, text) => self.journal.output(style, &text)?,
                Frame::Percent { tenths } => {
                    self.journal.charge(0)?;
                    self.journal.tell(&Event::Percent(f32::from(tenths) / 10.0));
                }
                Frame::StateStarted { number, total, id } => {
                    self.journal.charge(id.as_str().len())?;
                    self.journal.enter(Phase::Apply);
                    self.journal.tell(&Event::StateStarted {
                        number,
                        total,
                        id: &id,
                    });
                    let mut running = course.running_states.borrow_mut();
                    if running.len() == MAX_NESTED_STATES {
                        bail!("it began over {MAX_NESTED_STATES} states at once");
                    }
                    running.push((number, id));
                }
                Frame::Warning { number, text } => {
                    self.journal
                        .charge(text.iter().map(|line| line.as_str().len() + 1).sum())?;
                    let running = course.running_states.borrow();
                    let state = running.last().filter(|(last, _)| *last == number);
                    let state = state.map(|(_, id)| id.clone());
                    self.journal.warn(QubeWarning { state, text });
                }
                Frame::StateFinished {
                    number,
                    status,
                    changed,
                    took,
                } => {
                    let innermost = course.running_states.borrow_mut().pop();
                    let (_, id) = &innermost
                        .filter(|(started, _)| *started == number)
                        .context("it finished a state that it had not started")?;
                    course.has_last_state_failed.set(status == Status::Failed);
                    self.journal.charge(id.as_str().len())?;
                    self.journal.tell(&Event::StateFinished {
                        number,
                        id,
                        status,
                        changed,
                        took,
                    });
                }
            }
        }
    }
}

impl Course {
    /// A failure is always believed. A success must fit what came before; a failed state can be
    /// made good only by a later one, through `onfail`.
    fn check(&self, verdict: ControllerVerdict) -> Result<ControllerVerdict> {
        let is_complete = self.is_ready.get() && self.running_states.borrow().is_empty();
        if matches!(
            verdict,
            ControllerVerdict::Failed { .. } | ControllerVerdict::LostTarget(_)
        ) || (is_complete && !self.has_last_state_failed.get())
        {
            return Ok(verdict);
        }
        bail!("it claimed a success that contradicts its own progress")
    }
}

/// A future that is watched for a failure first, and may be awaited to its end afterwards.
struct Finishing<F>(Option<std::pin::Pin<Box<F>>>);

impl<F: Future<Output = Result<()>>> Finishing<F> {
    fn new(future: F) -> Self {
        Self(Some(Box::pin(future)))
    }

    async fn result(&mut self) -> Result<()> {
        let Some(future) = &mut self.0 else {
            return Ok(());
        };
        let result = future.await;
        self.0 = None;
        result
    }

    async fn failure(&mut self) -> anyhow::Error {
        match self.result().await {
            Ok(()) => pending().await,
            Err(error) => error,
        }
    }

    async fn end(&mut self) {
        let _ = self.result().await;
    }
}
