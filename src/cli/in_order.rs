//! Puts reports back into the order in which their qubes were planned.

use std::collections::VecDeque;

use crate::dispatch::dom0::QubeReport;

#[derive(Default)]
pub struct InOrder(VecDeque<(String, Option<QubeReport>)>);

impl InOrder {
    pub fn expect(&mut self, qubes: &[&str]) {
        (self.0).extend(qubes.iter().map(|qube| ((*qube).to_owned(), None)));
    }

    /// Returns the reports whose turn has come. One that was not expected has no turn to wait for.
    pub fn add(&mut self, report: QubeReport) -> Vec<QubeReport> {
        let mut slots = self.0.iter_mut();
        match slots.find(|(qube, slot)| *qube == report.qube && slot.is_none()) {
            Some((_, slot)) => *slot = Some(report),
            None => return vec![report],
        }
        let due = self.0.iter().take_while(|(_, slot)| slot.is_some()).count();
        self.0.drain(..due).filter_map(|(_, slot)| slot).collect()
    }

    /// Gives up on those that have not come.
    pub fn rest(&mut self) -> Vec<QubeReport> {
        self.0.drain(..).filter_map(|(_, slot)| slot).collect()
    }
}
