//! What depends on a qube.

use std::fmt;

use anyhow::Result;
use indexmap::IndexMap;

use super::Editor;
use crate::qubes::{Power, Property, PropertyType, Qube};

/// A setting that names a qube.
pub struct QubeUse {
    /// `None` for a global property.
    pub user: Option<Qube>,
    pub role: String,
}

impl fmt::Display for QubeUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.user {
            Some(user) => write!(f, "{} of {}", self.role, user.name),
            None => write!(f, "the global {}", self.role),
        }
    }
}

pub(super) fn is_on(properties: &IndexMap<String, Property>, name: &str) -> bool {
    properties.get(name).is_some_and(|it| it.value == "True")
}

fn names(properties: &IndexMap<String, Property>, property: &str, qube: &str) -> bool {
    properties.get(property).is_some_and(|it| it.value == qube)
}

impl Editor {
    /// The properties that name this qube. They keep it from being removed.
    pub fn uses_of(&self, qube: &str) -> Result<Vec<QubeUse>> {
        let mut uses = Vec::new();
        let mut add = |user: Option<&Qube>, mut properties: IndexMap<String, Property>| {
            properties.retain(|_, it| {
                it.kind == PropertyType::Qube && !it.is_default && it.value == qube
            });
            uses.extend(properties.into_keys().map(|role| QubeUse {
                user: user.cloned(),
                role,
            }));
        };
        add(None, self.admin.global_properties()?);
        for (other, properties) in self.others(qube, |_| true)? {
            // qubesd does away with a template's preloaded disposables by itself.
            if !(is_on(&properties, "is_preload") && names(&properties, "template", qube)) {
                add(Some(&other), properties);
            }
        }
        Ok(uses)
    }

    /// This qube's devices that others are assigned. They keep it from being removed, too.
    pub fn uses_of_devices(&self, qube: &str) -> Result<Vec<QubeUse>> {
        let (classes, mut uses) = (self.device_classes()?, Vec::new());
        let can_have_devices = |other: &Qube| !matches!(&*other.class, "AdminVM" | "RemoteVM");
        for (other, _) in self.others(qube, can_have_devices)? {
            for class in &classes {
                let devices = self.assignments(&other, class)?.into_iter();
                uses.extend(devices.filter(|it| it.backend == qube).map(|it| QubeUse {
                    user: Some(other.clone()),
                    role: format!("the source of the device {it}"),
                }));
            }
        }
        Ok(uses)
    }

    /// The running qubes that get their network from this one.
    pub fn clients_of(&self, qube: &str) -> Result<Vec<String>> {
        if !is_on(&self.properties(qube)?, "provides_network") {
            return Ok(Vec::new());
        }
        let mut running = self.others(qube, |other| other.state != Power::Halted)?;
        running.retain(|(_, it)| names(it, "netvm", qube) && !is_on(it, "is_preload"));
        Ok(running.into_iter().map(|(client, _)| client.name).collect())
    }

    fn others(
        &self,
        qube: &str,
        is_wanted: impl Fn(&Qube) -> bool,
    ) -> Result<Vec<(Qube, IndexMap<String, Property>)>> {
        let mut others = Vec::new();
        for other in self.list()? {
            if other.name == qube || !is_wanted(&other) {
                continue;
            }
            match self.properties(&other.name) {
                Ok(properties) => others.push((other, properties)),
                // A disposable can vanish at any time.
                Err(_) if self.qube(&other.name)?.is_none() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(others)
    }
}
