//! What a qube boots with: its disks and what it is told about itself.

use std::collections::BTreeMap;

use super::call::Refusal;
use super::model::{Class, Model, Qube};
use crate::faults::QubeFaults;
use crate::machine::{Access, Plan, Share};
use crate::paths::{self, inside};

/// On a qube or its template, this feature makes systemd the first process.
const SYSTEMD_FEATURE: &str = "sandbox-systemd";

impl Model {
    pub fn plan(&mut self, name: &str, faults: &QubeFaults) -> Result<Plan, Refusal> {
        let (root, private) = (
            self.open_disk(name, "root")?,
            self.open_disk(name, "private")?,
        );
        let qube = self.qube(name)?;
        Ok(Plan {
            name: name.to_owned(),
            root,
            private: Some(private),
            shares: vec![Share::new(paths::UPLINK, inside::UPLINK, Access::Writable)],
            qubesdb: self.qubesdb(qube),
            noexec: faults.noexec.clone(),
            full: faults.full.clone(),
            systemd: self
                .inherited_feature(qube, SYSTEMD_FEATURE)
                .is_some_and(|value| !value.is_empty()),
        })
    }

    fn qubesdb(&self, qube: &Qube) -> BTreeMap<String, String> {
        let copied = [
            ("/name", "name"),
            ("/type", "klass"),
            ("/default-user", "default_user"),
            ("/qubes-vm-updateable", "updateable"),
            ("/qubes-base-template", "template"),
            ("/qubes-ip", "visible_ip"),
            ("/qubes-gateway", "visible_gateway"),
            ("/qubes-netmask", "visible_netmask"),
        ];
        let mut entries: BTreeMap<_, _> = copied
            .iter()
            .map(|&(key, property)| (key.to_owned(), self.value(qube, property)))
            .collect();
        entries.retain(|_, value| !value.is_empty());
        let (kind, persistence) = match qube.class {
            Class::App => ("AppVM", "rw-only"),
            Class::Disposable => ("DispVM", "none"),
            class => (class.name(), "full"),
        };
        entries.insert("/qubes-vm-type".into(), kind.into());
        entries.insert("/qubes-vm-persistence".into(), persistence.into());
        for (name, value) in &qube.features {
            if let Some(service) = name.strip_prefix("service.") {
                entries.insert(
                    format!("/qubes-service/{service}"),
                    u8::from(!value.is_empty()).to_string(),
                );
            } else if let Some(key) = name.strip_prefix("vm-config.") {
                entries.insert(format!("/vm-config/{key}"), value.clone());
            }
        }
        entries
    }
}
