//! `qubesctl selftest`: what we assume of Qubes, tried on qubes that are made for it and removed.

mod bench;
mod checks;
mod throwaway;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::claims::Claim;
use super::{SafeText, interrupt};
use crate::qubes::Admin;
use bench::{Bench, SelftestWorkshop};
pub use throwaway::TAG;
use throwaway::Throwaways;

pub struct CheckResult {
    pub name: &'static str,
    pub finding: CheckFinding,
    pub took: Duration,
}

pub enum CheckFinding {
    Passed,
    Failed {
        cause: Vec<SafeText>,
        next_step: &'static str,
    },
    /// It says nothing either way.
    NotTried(&'static str),
}

/// One at a time on a machine, so that any throw-away qube that it finds is a dead one's.
pub struct Selftest {
    admin: Admin,
    workshop: SelftestWorkshop,
    _claim: Claim,
}

impl Selftest {
    /// `limit` is for each piece of work in a qube. Also returns the leftovers that it has removed.
    pub fn begin(admin: &Admin, limit: Duration) -> Result<(Self, Vec<String>)> {
        let claim = Claim::try_take(TAG)?.context("another selftest is running")?;
        interrupt::begin_qubes();
        let leftovers =
            throwaway::remove_all(admin).context("cannot clean up after an earlier selftest")?;
        let selftest = Self {
            admin: admin.clone(),
            workshop: SelftestWorkshop::open(limit)?,
            _claim: claim,
        };
        Ok((selftest, leftovers))
    }

    /// Hands over each result as it comes. The last is that of removing the qubes, which is always tried.
    pub fn try_template(&self, template: &str, mut show: impl FnMut(CheckResult)) {
        let mut bench = Bench {
            admin: &self.admin,
            workshop: &self.workshop,
            template,
            qubes: Throwaways::with_fresh_names(),
            passed: Vec::new(),
        };
        for check in checks::ALL {
            let began = Instant::now();
            let is_removal = check.name == checks::REMOVAL;
            let tried = match interrupt::is_cancelled() && !is_removal {
                true => Ok(Some("the selftest was interrupted")),
                false => check.attempt(&bench),
            };
            let finding = match tried {
                Ok(None) => CheckFinding::Passed,
                Ok(Some(reason)) => CheckFinding::NotTried(reason),
                Err(_) if interrupt::is_cancelled() && !is_removal => {
                    CheckFinding::NotTried("the selftest was interrupted")
                }
                Err(error) => CheckFinding::Failed {
                    cause: SafeText::clean_lines(format!("{error:#}")),
                    next_step: check.next_step,
                },
            };
            if matches!(finding, CheckFinding::Passed) {
                bench.passed.push(check.name);
            }
            show(CheckResult {
                name: check.name,
                finding,
                took: began.elapsed(),
            });
        }
    }
}
