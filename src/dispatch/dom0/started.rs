//! The boots that this run has caused, by itself or as the netvm of a qube that it started.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::claims::Claim;
use super::power;
use crate::qubes::{Admin, Power};

/// By qube, the boot's `xid`; `None` while the start is under way.
#[derive(Default)]
pub struct StartedQubes(Mutex<BTreeMap<String, Option<String>>>);

impl StartedQubes {
    /// Before the start, so that another job that sees the qube come up knows whose it is.
    pub fn expect(&self, qube: &str) {
        self.boots().insert(qube.to_owned(), None);
    }

    /// After the start, whatever came of it. Returns the boot's `xid`.
    pub fn confirm(&self, admin: &Admin, qube: &str) -> Option<String> {
        let xid = power::current_boot(admin, qube).ok().flatten();
        match &xid {
            Some(_) => self.boots().insert(qube.to_owned(), xid.clone()),
            None => self.boots().remove(qube),
        };
        xid
    }

    /// The qube is left running, and is the user's from now on.
    pub fn hand_over(&self, qube: &str) {
        self.boots().remove(qube);
    }

    pub fn holds(&self, admin: &Admin, qube: &str) -> Result<bool> {
        let known = self.boots().get(qube).cloned();
        Ok(match known {
            None => false,
            Some(None) => true,
            Some(xid) => power::current_boot(admin, qube)? == xid,
        })
    }

    /// Expects the netvms that qubesd will start along with `qube`, and names them.
    pub fn netvms_pulled_up_by(&self, admin: &Admin, qube: &str) -> Result<Vec<String>> {
        let mut netvms = Vec::new();
        let mut netvm = admin.property(qube, "netvm")?.value;
        while !netvm.is_empty()
            && !netvms.contains(&netvm)
            && (self.holds(admin, &netvm)? || admin.power(&netvm)? == Power::Halted)
        {
            let next = admin.property(&netvm, "netvm")?.value;
            netvms.push(std::mem::replace(&mut netvm, next));
        }
        netvms.iter().for_each(|netvm| self.expect(netvm));
        Ok(netvms)
    }

    /// Clients go before their netvms. `tell` gets a qube that stays up, and why.
    pub fn shut_down_all(&self, admin: &Admin, tell: impl Fn(&str, &str)) {
        let mut left = std::mem::take(&mut *self.boots());
        loop {
            let before = left.len();
            left.retain(
                |qube, xid| match shut_down_boot(admin, qube, xid.as_deref()) {
                    Ok(()) => false,
                    Err(error) if error.downcast_ref().is_some_and(power::is_in_use) => true,
                    Err(error) => {
                        tell(
                            qube,
                            &format!("this run started it, and cannot shut it down: {error:#}"),
                        );
                        false
                    }
                },
            );
            if left.len() == before {
                break;
            }
        }
        for qube in left.keys() {
            tell(
                qube,
                "left running; it provides the network of running qubes",
            );
        }
    }

    fn boots(&self) -> MutexGuard<'_, BTreeMap<String, Option<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn shut_down_boot(admin: &Admin, qube: &str, xid: Option<&str>) -> Result<()> {
    if xid.is_none() || power::current_boot(admin, qube)?.as_deref() != xid {
        return Ok(());
    }
    match Claim::try_take(qube)? {
        Some(_claim) => Ok(power::shut_down(admin, qube)?),
        None => anyhow::bail!("another run is working on it"),
    }
}
