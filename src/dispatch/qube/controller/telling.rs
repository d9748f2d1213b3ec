//! What the controller tells dom0, within dom0's limits and without secrets.

use super::{Conclusion, Controller};
use std::time::Duration;

use anyhow::Result;

use crate::data::secrets;
use crate::dispatch::Phase;
use crate::dispatch::frames::{FrameKind, MAX_PAYLOAD};
use crate::dispatch::inquiries::{MAX_INQUIRIES, TracedFiles};
use crate::dispatch::orders::Briefing;
use crate::dispatch::qube::for_log;
use crate::dispatch::qube::shortening::{self};
use crate::dispatch::qube::visit::{self};
use crate::engine::{Execution, Observer, Outcome, Session};
use crate::output::Line;
use crate::render::chance;

impl Controller<'_> {
    pub(super) fn tell_result(&self, execution: &mut Execution) -> Result<()> {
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
    pub(super) fn masked(&self, text: &str) -> String {
        let mask = match self.briefing.visit {
            Some(_) => secrets::mask_all,
            None => secrets::mask_derived,
        };
        text.split_inclusive('\n').map(mask).collect()
    }

    /// With more than one frame holds, dom0 is told none, and never leaves this qube out.
    pub(super) fn tell_inquiries(&self, session: &Session, files: &TracedFiles) {
        let is_repeatable = session.repeatability().is_certain() && !chance::was_used();
        let asked = files.asked();
        if asked.len() <= MAX_INQUIRIES {
            let numbers = Vec::from_iter(asked.into_iter().flat_map(u64::to_le_bytes));
            self.tell(FrameKind::Inquiries, &[&[is_repeatable.into()], &numbers]);
        }
    }

    pub(super) fn show(&self, kind: FrameKind, line: &Line) {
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
    pub(super) fn show_life(&self, line: &str) {
        let line = format!("{:.200}", secrets::mask(line));
        if self.briefing.update.is_none() && self.allowance.can_spare(line.len()) {
            self.tell(FrameKind::Activity, &[line.as_bytes()]);
        }
    }

    /// Whether there is room for text that the verdict can do without. It says so once there is not.
    pub(super) fn can_afford(&self, text: &str) -> bool {
        if self.allowance.can_spare(text.len()) {
            return true;
        }
        if !self.has_left_out.replace(true) {
            let note = b"there was too much output, and the rest is left out";
            self.tell(FrameKind::Warning, &[&count_field(0), note]);
        }
        false
    }

    pub(super) fn warn(&self, number: usize, text: &str) {
        if self.can_afford(text) {
            self.tell(
                FrameKind::Warning,
                &[&count_field(number), self.masked(text).as_bytes()],
            );
        }
    }

    pub(super) fn failure(&self, cause: String) -> Conclusion {
        Conclusion::Failed {
            changed: 0,
            phase: self.phase.get(),
            cause,
        }
    }

    pub(super) fn tell(&self, kind: FrameKind, fields: &[&[u8]]) {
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

pub(super) fn count_field(count: usize) -> [u8; 4] {
    u32::try_from(count).unwrap_or(u32::MAX).to_le_bytes()
}
