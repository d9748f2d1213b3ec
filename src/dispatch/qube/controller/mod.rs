//! The controller: in a disposable, it runs the engine on the target and gives dom0 a verdict.

mod telling;

use std::cell::Cell;
use std::fs::File;

use anyhow::{Result, bail};

use super::boot;
use super::busy::Busy;
use super::remote_files::RemoteFiles;
use super::remote_host::RemoteHost;
use super::shortening::Allowance;
use super::target_host::TargetHost;
use super::update;
use super::uplink::Uplink;
use super::visit::{self, VisitedHost};
use crate::data::{SafeText, secrets};
use crate::dispatch::frames::FrameKind;
use crate::dispatch::inquiries::TracedFiles;
use crate::dispatch::orders::{Briefing, Offer, Order};
use crate::dispatch::{CATALOG, Phase};
use crate::engine::{Host, LocalHost, Observer, PillarSource, Session, Setting};
use crate::extensions::Sources;
use crate::output::{Line, Style};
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
        session.repeatability().begin();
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
}
