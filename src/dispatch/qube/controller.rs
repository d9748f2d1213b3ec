//! The controller: in a disposable, it runs the engine on the target and gives dom0 a verdict.

use std::cell::Cell;
use std::fs::File;
use std::time::Duration;

use anyhow::{Result, bail};

use super::boot;
use super::busy::Busy;
use super::for_log;
use super::remote_files::RemoteFiles;
use super::remote_host::RemoteHost;
use super::shortening::{self, Allowance};
use super::target_host::TargetHost;
use super::update;
use super::uplink::Uplink;
use super::visit::{self, VisitedHost};
use crate::data::{SafeText, secrets};
use crate::dispatch::frames::{FrameKind, MAX_PAYLOAD};
use crate::dispatch::inquiries::{MAX_INQUIRIES, TracedFiles};
use crate::dispatch::orders::{Briefing, Offer, Order};
use crate::dispatch::{CATALOG, Phase};
use crate::engine::{
    Execution, Host, LocalHost, Observer, Outcome, PillarSource, Session, Setting,
};
use crate::extensions::Sources;
use crate::output::{Line, Style};
use crate::render::chance;
use crate::system::Mode;
use crate::system::process::activity;

enum Conclusion {
    Succeeded {
        changed: u32,
    },
    NothingToDo,
    LostTarget(String),
    Failed {
        changed: u32,
        phase: Phase,
        cause: String,
    },
}

impl Conclusion {
    fn of(changed: u32, failure: Option<(Phase, String)>) -> Self {
        match failure {
            Some((phase, cause)) => Self::Failed {
                changed,
                phase,
                cause,
            },
            None => Self::Succeeded { changed },
        }
    }
}

struct Controller<'a> {
    uplink: &'a Uplink,
    briefing: Briefing,
    offer: Offer,
    phase: Cell<Phase>,
    tenths_reported: Cell<Option<u16>>,
    has_lost_dom0: Cell<bool>,
    allowance: Allowance,
    has_left_out: Cell<bool>,
}

pub fn run(input: File, output: File) -> Result<()> {
    let uplink = Uplink::open(input, output)?;
    let controller = Controller {
        uplink: &uplink,
        briefing: uplink.opening(Order::Briefing)?,
        offer: uplink.opening(Order::Offer)?,
        phase: Cell::new(Phase::Push),
        tenths_reported: Cell::default(),
        has_lost_dom0: Cell::new(false),
        allowance: Allowance::default(),
        has_left_out: Cell::new(false),
    };
    super::diagnostics::set_debugging(controller.briefing.is_debugging);
    let show_life = |line: &str| controller.show_life(line);
    let verdict = activity::heard_by(&show_life, || controller.reach_verdict())
        .unwrap_or_else(|error| controller.failure(format!("{error:#}")));
    match verdict {
        Conclusion::Succeeded { changed } => {
            uplink.send(FrameKind::Succeeded, &[&changed.to_le_bytes()])
        }
        Conclusion::NothingToDo => uplink.send(FrameKind::NothingToDo, &[]),
        Conclusion::LostTarget(cause) => uplink.send(FrameKind::LostTarget, &[cause.as_bytes()]),
        Conclusion::Failed {
            changed,
            phase,
            cause,
        } => uplink.send(
            FrameKind::Failed,
            &[
                &changed.to_le_bytes(),
                &[phase as u8],
                controller.masked(&cause).as_bytes(),
            ],
        ),
    }?;
    Ok(uplink.flush()?)
}

impl Controller<'_> {
    fn reach_verdict(&self) -> Result<Conclusion> {
        let config = &self.briefing.config;
        let remote_files = RemoteFiles::new(self.uplink, &self.offer);
        let files = TracedFiles::new(&remote_files);
        let own_modules = Sources::read(&files, config);
        if self.briefing.is_direct {
            let busy = Busy::begin();
            let host = LocalHost::new(config, &CATALOG, &own_modules);
            // An update depends on the boot from its first step.
            let boot_limit = self
                .briefing
                .boot_limit
                .filter(|_| self.briefing.update.is_none());
            let conclusion =
                self.perform_on(&TargetHost::new(host, boot_limit), &files, &own_modules);
            if !self.uplink.has_starved() {
                busy.end_in_order();
            }
            return conclusion;
        }
        let host = RemoteHost::greet(self.uplink, &self.briefing, &own_modules)?;
        let verdict = match &self.briefing.visit {
            Some(visit) => self.perform_on(&VisitedHost::new(visit, &host), &files, &own_modules),
            None => self.perform_on(&host, &files, &own_modules),
        };
        host.loss()
            .map_or(verdict, |loss| Ok(Conclusion::LostTarget(loss)))
    }

    fn perform_on(
        &self,
        host: &dyn Host,
        files: &TracedFiles,
        own_modules: &Sources,
    ) -> Result<Conclusion> {
        let Briefing {
            task,
            config,
            dossier,
            ..
        } = &self.briefing;
        self.uplink.send(FrameKind::Ready, &[])?;
        self.uplink.answer()?;
        self.phase.set(task.first_phase());
        let setting = Setting {
            config,
            catalog: &CATALOG,
            files,
            own_modules,
            pillar: PillarSource::Rendered(&dossier.pillar),
            host,
            observer: self,
            reach: None,
        };
        if let Some(options) = self.briefing.update {
            if let Some(warning) = self.briefing.boot_limit.and_then(boot::await_end) {
                self.warning(&warning);
            }
            let show = |line: &str| {
                if self.can_afford(line) {
                    self.show(FrameKind::Line, &Line::new(Style::Plain, line));
                }
            };
            let channels = update::UpdateChannels {
                observer: self,
                show: &show,
                is_hung_up: &self.uplink.hang_up_probe()?,
            };
            let updated = update::perform(&host.grains()?, options, &channels)?;
            return Ok(Conclusion::of(updated.changed, updated.failure));
        }
        let visit = self.briefing.visit.as_ref();
        let of_host = visit
            .map(|visit| visit::pillar(visit, task, setting))
            .transpose()?;
        let rendered = of_host.as_ref().unwrap_or(&dossier.pillar);
        secrets::note_pillar(rendered);
        let pillar = PillarSource::Rendered(rendered);
        let session = Session::new(Setting { pillar, ..setting }, task.mode_with(rendered));
        if visit.is_some() && session.mode() == Mode::Dry {
            self.tell(FrameKind::Dry, &[]);
        }
        let mut performed = task.perform(&session)?;
        if dossier.is_named_by_top && performed.has_matched_no_top() {
            bail!(
                "dom0 sees a top entry for this qube that is not in the files served to qubes; \
                 whatever a pillar root holds or links to is left out of those"
            );
        }
        if performed.has_nothing_to_do {
            return Ok(Conclusion::NothingToDo);
        }
        if task.applies_states() {
            self.tell_inquiries(&session, files);
        }
        for mut change in performed.changes() {
            // The history keeps this line.
            change.summary = SafeText::clean(&*secrets::mask_derived(change.summary.as_str()));
            let flags = [change.kind as u8, u8::from(change.is_sensitive)];
            let text = Vec::from_iter(change.lines()).join("\n");
            self.tell(FrameKind::Change, &[&flags, text.as_bytes()]);
        }
        self.tell_result(&mut performed.execution)?;
        Ok(Conclusion::of(performed.changed, performed.failure))
    }

    fn tell_result(&self, execution: &mut Execution) -> Result<()> {
        let Briefing {
            task,
            config,
            visit,
            ..
        } = &self.briefing;
        let format = |execution: &Execution| match visit {
            Some(_) => visit::format(task, config, execution),
            None => task.format(&config.id, execution, &config.opts),
        };
        let (mut lines, mut kind) = (format(execution)?, FrameKind::Line);
        // A roster's host has no log.
        if visit.is_none() && for_log::redact(&task.function, execution) {
            let mut logged = format(execution)?;
            shortening::fit(&mut logged, self.allowance.left() / 2);
            logged
                .iter()
                .for_each(|line| self.show(FrameKind::LogLine, line));
            kind = FrameKind::UnloggedLine;
        }
        if shortening::fit(&mut lines, self.allowance.left()) {
            self.warning("the output was too long, and lines are left out of it");
        }
        lines.iter().for_each(|line| self.show(kind, line));
        Ok(())
    }

    /// Without what dom0 could not mask in its logs and events. A host's pillar is known only here.
    fn masked(&self, text: &str) -> String {
        let mask = match self.briefing.visit {
            Some(_) => secrets::mask_all,
            None => secrets::mask_derived,
        };
        text.split_inclusive('\n').map(mask).collect()
    }

    /// With more than one frame holds, dom0 is told none, and never leaves this qube out.
    fn tell_inquiries(&self, session: &Session, files: &TracedFiles) {
        let is_repeatable = session.repeatability().is_certain() && !chance::was_used();
        let asked = files.asked();
        if asked.len() <= MAX_INQUIRIES {
            let numbers = Vec::from_iter(asked.into_iter().flat_map(u64::to_le_bytes));
            self.tell(FrameKind::Inquiries, &[&[is_repeatable.into()], &numbers]);
        }
    }

    fn show(&self, kind: FrameKind, line: &Line) {
        let style: &[u8] = match kind {
            FrameKind::LogLine => &[],
            _ => &[line.style as u8],
        };
        let mut pieces = line.text.as_bytes().chunks(MAX_PAYLOAD - 1);
        let first = pieces.next().unwrap_or_default();
        for piece in [first].into_iter().chain(pieces) {
            self.tell(kind, &[style, piece]);
        }
    }

    /// An update has its percentage instead.
    fn show_life(&self, line: &str) {
        let line = format!("{:.200}", secrets::mask(line));
        if self.briefing.update.is_none() && self.allowance.can_spare(line.len()) {
            self.tell(FrameKind::Activity, &[line.as_bytes()]);
        }
    }

    /// Whether there is room for text that the verdict can do without. It says so once there is not.
    fn can_afford(&self, text: &str) -> bool {
        if self.allowance.can_spare(text.len()) {
            return true;
        }
        if !self.has_left_out.replace(true) {
            let note = b"there was too much output, and the rest is left out";
            self.tell(FrameKind::Warning, &[&count_field(0), note]);
        }
        false
    }

    fn warn(&self, number: usize, text: &str) {
        if self.can_afford(text) {
            self.tell(
                FrameKind::Warning,
                &[&count_field(number), self.masked(text).as_bytes()],
            );
        }
    }

    fn failure(&self, cause: String) -> Conclusion {
        Conclusion::Failed {
            changed: 0,
            phase: self.phase.get(),
            cause,
        }
    }

    fn tell(&self, kind: FrameKind, fields: &[&[u8]]) {
        self.allowance
            .spend(fields.iter().map(|field| field.len()).sum());
        let mut sent = self.uplink.send(kind, fields);
        // With an agent, the request that follows takes this frame along.
        if self.briefing.is_direct {
            sent = sent.and_then(|()| self.uplink.flush());
        }
        if sent.is_err() {
            self.has_lost_dom0.set(true);
        }
    }
}

impl Observer for Controller<'_> {
    fn state_started(&self, id: &str, number: usize, total: usize) {
        self.phase.set(Phase::Apply);
        tracing::debug!("controller: state {number} of {total}, {id}");
        self.tell(
            FrameKind::StateStarted,
            &[
                &count_field(number),
                &count_field(total),
                self.masked(id).as_bytes(),
            ],
        );
    }

    fn state_finished(&self, id: &str, number: usize, outcome: &Outcome, took: Duration) {
        for warning in &outcome.warnings {
            self.warn(number, warning);
        }
        // dom0 counts the ID again, for its event.
        self.allowance.spend(id.len());
        let number = count_field(number);
        let micros = u64::try_from(took.as_micros()).unwrap_or(u64::MAX);
        let flags = [outcome.status as u8, u8::from(!outcome.changes.is_empty())];
        self.tell(
            FrameKind::StateFinished,
            &[&number, &flags, &micros.to_le_bytes()],
        );
    }

    fn warning(&self, text: &str) {
        self.warn(0, text);
    }

    fn progress(&self, percent: f32) {
        let tenths = (percent.clamp(0.0, 100.0) * 10.0).round() as u16;
        if self.tenths_reported.replace(Some(tenths)) != Some(tenths) && self.allowance.can_spare(0)
        {
            self.tell(FrameKind::Percent, &[&tenths.to_le_bytes()]);
        }
    }

    fn is_cancelled(&self) -> bool {
        self.has_lost_dom0.get()
    }
}

fn count_field(count: usize) -> [u8; 4] {
    u32::try_from(count).unwrap_or(u32::MAX).to_le_bytes()
}
