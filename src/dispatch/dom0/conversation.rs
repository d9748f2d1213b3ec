//! dom0's exchange with one controller, from the push to the verdict.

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
use super::boundary::{Connection, ControllerVerdict, Frame, Peer, Untrusted};
use super::course::Course;
use super::journal::Journal;
use super::offer::{FileInTransit, OfferedRoots};
use super::relay::{self, FromTarget};
use super::watchdog::{self, Patience};
use super::{Ending, Event, Failure, QubeWarning, interrupt};
use crate::dispatch::Phase;
use crate::dispatch::frames::{DEBUG_PREFIX, MAX_ERROR_OUTPUT, RELAY_WINDOW};
use crate::dispatch::orders::Order;
use crate::qubes::Admin;
use crate::system::Mode;

/// How long the last words on standard error are waited for.
const GRACE: Duration = Duration::from_millis(500);

/// A process whose streams lead to a controller or to an agent.
pub struct PeerLink<'a> {
    pub peer: Peer,
    /// To be pushed, if what is at the other end is still a shell.
    pub binary: Option<&'a OwnBinary>,
    /// The machine at the other end.
    pub name: String,
    /// What its standard error is logged under.
    pub error_label: &'static str,
}

pub struct Links<'a> {
    pub controller: PeerLink<'a>,
    /// `None` if the controller is in the target.
    pub target: Option<PeerLink<'a>>,
    /// The deadline for the handshake, and for a pause.
    pub silence_limit: Duration,
    /// What sets that deadline, for the message.
    pub silence_setting: &'static str,
    /// If the machines are qubes, which can be paused.
    pub qubesd: Option<&'a Admin>,
}

/// How far a conversation got.
#[derive(Clone, Copy, PartialEq)]
pub enum Reached {
    /// Nothing has run in the target.
    Nothing,
    /// Something may still be running there.
    Midway,
    Verdict,
}

pub struct Conversation<'a> {
    pub journal: &'a Journal<'a>,
    pub patience: Patience,
    pub briefing: &'a [u8],
    pub offered: &'a OfferedRoots,
    /// Render for states, apply for other functions.
    pub first_phase: Phase,
    pub is_update: bool,
    /// The controller is on this machine and renders the pillar, so only it knows the run's mode.
    pub is_visit: bool,
}

enum Stop {
    Verdict(ControllerVerdict),
    ControllerLost(anyhow::Error),
    GaveUp(anyhow::Error),
    Cancelled,
}

impl Conversation<'_> {
    pub fn hold(&self, links: Links) -> Result<(Ending, Reached)> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let course = Course::default();
        let stop = runtime.block_on(self.converse(links, &course));
        // A question to a hung qubesd must not hold up the verdict.
        runtime.shutdown_background();
        let stop = stop?;
        let reached = match &stop {
            _ if !course.is_ready.get() => Reached::Nothing,
            Stop::Verdict(ControllerVerdict::LostTarget(_)) => Reached::Midway,
            Stop::Verdict(_) => Reached::Verdict,
            _ => Reached::Midway,
        };
        Ok((self.ending(stop, &course), reached))
    }

    fn ending(&self, stop: Stop, course: &Course) -> Ending {
        let mut failure = match stop {
            Stop::Cancelled => return Ending::Cancelled,
            Stop::Verdict(ControllerVerdict::NothingToDo) => return Ending::NOTHING_TO_DO,
            Stop::Verdict(ControllerVerdict::Succeeded { changed }) => {
                self.journal.set_changed(changed);
                return Ending::Succeeded;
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
            failure.cause.extend(course.take_last_complaint());
        }
        failure.into()
    }

    async fn converse(&self, links: Links<'_>, course: &Course) -> Result<Stop> {
        let Links {
            controller: link,
            target,
            silence_limit,
            silence_setting,
            qubesd,
        } = links;
        let machines = Vec::from_iter(
            [&link]
                .into_iter()
                .chain(&target)
                .map(|link| link.name.clone()),
        );
        let has_agent = target.is_some();
        let controller = Connection::open(link.peer)?;
        let target = match target {
            Some(link) => Some((Connection::open(link.peer)?, link.binary, link.error_label)),
            None => None,
        };

        let (answers, unsent_answers) = mpsc::channel(2);
        let (news, unsent_news) = mpsc::channel(4);
        let taken_by_target = Semaphore::new(0);
        let (for_target, queued_for_target) = duplex(RELAY_WINDOW);
        let opening = [
            (Order::Briefing, self.briefing),
            (Order::Offer, self.offered.encoded()),
        ];

        let mut streams = Finishing::new(async {
            tokio::try_join!(
                self.log_errors(controller.errors, link.error_label, course),
                self.relay(target, queued_for_target, &taken_by_target, news, course)
            )
            .map(drop)
        });
        let no_handshake = async {
            sleep(silence_limit).await;
            if course.is_ready.get() {
                pending::<()>().await;
            }
            format!(
                "no answer within {silence_setting} of {} s",
                silence_limit.as_secs()
            )
        };
        let mut give_up = pin!(async {
            tokio::select! {
                reason = no_handshake => reason,
                reason = self.patience.exhausted() => reason,
                reason = watchdog::stays_paused(qubesd, &machines, silence_limit) => reason,
            }
        });
        let feeding = async {
            // A failed write shows as the end of the frames.
            let _ = relay::feed_controller(
                controller.input,
                link.binary,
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
                Err(breach) => Stop::ControllerLost(breach.context(format!("lost the controller in {}", link.name))),
            },
            error = streams.failure() => return Ok(Stop::GaveUp(error)),
            reason = &mut give_up => return Ok(Stop::GaveUp(anyhow!(reason))),
            () = watchdog::until(|| self.is_called_off(course)) => return Ok(Stop::Cancelled),
            never = feeding => never,
        };

        // Both inputs are closed now. An agent finishes its state before it notices, and then
        // closes its own streams.
        if matches!(stop, Stop::ControllerLost(_)) && course.is_ready.get() && has_agent {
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

    /// One interrupt is enough for a refresh, which changes no package and can hang for long.
    fn is_called_off(&self, course: &Course) -> bool {
        let is_refresh = |(_, id): (u32, super::SafeText)| id.as_str() == Phase::Refresh.name();
        self.is_update
            && interrupt::is_cancelled()
            && course.running_state().is_some_and(is_refresh)
    }

    /// Returns when the target has closed its streams.
    async fn relay(
        &self,
        target: Option<(Connection, Option<&OwnBinary>, &'static str)>,
        queue: DuplexStream,
        taken: &Semaphore,
        news: Sender<FromTarget>,
        course: &Course,
    ) -> Result<()> {
        let Some((target, binary, error_label)) = target else {
            return Ok(());
        };
        let _process = target.process;
        let passing = async {
            tokio::join!(
                relay::feed_target(target.input, binary, queue, taken, &news),
                relay::drain_target(target.output, &news)
            );
            Ok(())
        };
        tokio::try_join!(passing, self.log_errors(target.errors, error_label, course)).map(drop)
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
            if let Some(text) = line.as_str().strip_prefix(DEBUG_PREFIX) {
                self.journal.debug(text);
                continue;
            }
            self.journal.error_output(label, &line)?;
            course.hear_complaint(&line);
        }
        Ok(())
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
                    self.journal.enter(self.first_phase);
                    // It waits for this, so nothing runs unless we know that it may have.
                    drop(answers.send(Ok(Vec::new())).await);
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
                Frame::Dry if self.is_visit => self.journal.set_mode(Mode::Dry),
                Frame::Dry => bail!("it said that the run is a dry one, which dom0 decides"),
                Frame::Line(style, text) => self.journal.output(style, &text)?,
                Frame::UnloggedLine(style, text) => self.journal.show(style, &text)?,
                Frame::LogLine(text) => self.journal.log_output(&text)?,
                Frame::Change(change) => self.journal.change(change)?,
                Frame::Inquiries(inquiries) => self.journal.set_inquiries(inquiries)?,
                Frame::Activity(text) => {
                    self.journal.charge(text.as_str().len())?;
                    self.journal.tell(&Event::Activity(&text));
                }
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
                    course.start_state(number, id)?;
                }
                Frame::Warning { number, text } => {
                    self.journal
                        .charge(text.iter().map(|line| line.as_str().len() + 1).sum())?;
                    let running = course.running_state();
                    let state = running.and_then(|(running, id)| (running == number).then_some(id));
                    self.journal.warn(QubeWarning { state, text });
                }
                Frame::StateFinished {
                    number,
                    status,
                    changed,
                    took,
                } => {
                    let id = &course.finish_state(number, status)?;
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
