//! What qubesd knows: the qubes, their settings and their power states.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::call::{Refusal, refuse};
use super::devices::Assignment;
use super::volumes::{Volume, Volumes};
use crate::layers::{Allocator, Layer, Stack};
use crate::machine::Machine;
use crate::release::Release;

pub const DOM0: &str = "dom0";

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub release: Release,
    pub memory_mib: u64,
    /// The global properties that do not follow their default.
    pub globals: BTreeMap<String, String>,
    pub labels: BTreeMap<u32, Label>,
    pub qubes: BTreeMap<String, Qube>,
    /// The root volume of a new template.
    pub fresh_root: Stack,
    pub allocator: Allocator,
    /// Volumes on offer for cloning, by token.
    #[serde(skip)]
    pub offers: BTreeMap<String, Volume>,
    #[serde(skip)]
    pub last_xid: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub color: String,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Class {
    #[default]
    #[serde(rename = "AppVM")]
    App,
    #[serde(rename = "TemplateVM")]
    Template,
    #[serde(rename = "StandaloneVM")]
    Standalone,
    #[serde(rename = "AdminVM")]
    Admin,
    #[serde(rename = "DispVM")]
    Disposable,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Qube {
    pub name: String,
    pub class: Class,
    /// Those that do not follow their default.
    pub properties: BTreeMap<String, String>,
    pub features: IndexMap<String, String>,
    pub tags: BTreeSet<String>,
    pub firewall: Vec<String>,
    pub notes: String,
    pub volumes: Volumes,
    pub devices: Vec<Assignment>,
    #[serde(skip)]
    pub starting: bool,
    #[serde(skip)]
    pub domain: Option<Domain>,
}

/// A qube from its boot to its halt.
pub struct Domain {
    pub machine: Arc<Machine>,
    pub xid: u32,
    pub start_time: f64,
    pub has_qrexec: bool,
    pub paused: bool,
    pub shutdown_timed_out: bool,
    /// It shows as halted, but its volumes are not committed yet.
    pub has_stopped: bool,
    /// The root volume as it was at boot.
    pub root: Stack,
}

impl Class {
    pub const ALL: [Self; 5] = [
        Self::App,
        Self::Template,
        Self::Standalone,
        Self::Admin,
        Self::Disposable,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::App => "AppVM",
            Self::Template => "TemplateVM",
            Self::Standalone => "StandaloneVM",
            Self::Admin => "AdminVM",
            Self::Disposable => "DispVM",
        }
    }

    pub fn has_template(self) -> bool {
        matches!(self, Self::App | Self::Disposable)
    }
}

impl Qube {
    pub fn power_state(&self) -> &'static str {
        match &self.domain {
            None if self.class == Class::Admin => "Running",
            None => "Halted",
            Some(domain) if domain.has_stopped => "Halted",
            Some(domain) if domain.paused => "Paused",
            Some(domain) if !domain.has_qrexec => "Transient",
            Some(_) => "Running",
        }
    }

    pub fn is_committing(&self) -> bool {
        self.domain
            .as_ref()
            .is_some_and(|domain| domain.has_stopped)
    }

    pub fn is_halted(&self) -> bool {
        self.domain.is_none() && !self.starting
    }

    /// A property's own value, if it has one.
    pub fn own(&self, property: &str) -> Option<&str> {
        self.properties.get(property).map(String::as_str)
    }

    pub fn set(&mut self, property: &str, value: impl ToString) {
        self.properties
            .insert(property.to_owned(), value.to_string());
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.features
            .get(name)
            .is_some_and(|value| !value.is_empty())
    }
}

impl Model {
    /// A host with dom0 alone.
    pub fn new(release: Release, memory_mib: u64, fresh_root: Stack, allocator: Allocator) -> Self {
        let mut dom0 = Qube {
            name: DOM0.to_owned(),
            class: Class::Admin,
            ..Qube::default()
        };
        dom0.set("label", "black");
        let globals = [
            ("default_audiovm", DOM0),
            ("default_guivm", DOM0),
            ("default_kernel", super::properties::KERNEL),
            ("default_pool", super::volumes::POOL),
            ("default_pool_kernel", super::volumes::KERNEL_POOL),
        ];
        Self {
            release,
            memory_mib,
            globals: globals
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            labels: super::labels::stock(),
            qubes: BTreeMap::from([(DOM0.to_owned(), dom0)]),
            fresh_root,
            allocator,
            offers: BTreeMap::new(),
            last_xid: 0,
        }
    }

    pub fn qube(&self, name: &str) -> Result<&Qube, Refusal> {
        self.qubes.get(name).ok_or_else(|| not_found(name))
    }

    pub fn qube_mut(&mut self, name: &str) -> Result<&mut Qube, Refusal> {
        self.qubes.get_mut(name).ok_or_else(|| not_found(name))
    }

    pub fn template_of(&self, qube: &Qube) -> Option<&Qube> {
        self.qubes.get(qube.own("template")?)
    }

    /// The qube that a property of type `vm` names.
    pub fn follow(&self, qube: &Qube, property: &str) -> Option<&Qube> {
        self.qubes.get(&self.value(qube, property))
    }

    /// The qubes whose `property` names `name`.
    pub fn users<'a>(&'a self, property: &'a str, name: &'a str) -> impl Iterator<Item = &'a Qube> {
        self.qubes
            .values()
            .filter(move |qube| self.value(qube, property) == name)
    }

    /// The qube, its template, and that one's template.
    pub fn lineage<'a>(&'a self, qube: &'a Qube) -> impl Iterator<Item = &'a Qube> {
        std::iter::successors(Some(qube), |qube| self.template_of(qube))
    }

    pub fn inherited_feature<'a>(&'a self, qube: &'a Qube, name: &str) -> Option<&'a str> {
        self.lineage(qube)
            .find_map(|qube| qube.features.get(name))
            .map(String::as_str)
    }

    pub fn used_layers(&self) -> BTreeSet<Layer> {
        let volumes = self
            .qubes
            .values()
            .flat_map(|qube| [&qube.volumes.root, &qube.volumes.private]);
        volumes
            .flat_map(Volume::layers)
            .chain(self.fresh_root.layers.iter().copied())
            .collect()
    }

    /// Refuses a name that no qube may have.
    pub fn check_name(&self, name: &str) -> Result<(), Refusal> {
        let is_legal =
            |c: char| c.is_ascii_alphanumeric() || self.release.pick("_-", "_-.").contains(c);
        let illegal = "contains illegal characters";
        let problem = if name.len() > 31 {
            "must be shorter than 32 characters"
        } else if name.is_empty() || !name.chars().all(is_legal) {
            illegal
        } else if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            self.release.pick(
                illegal,
                "cannot start with hyphen, underscore, dot or numbers",
            )
        } else if matches!(name, "none" | "default") {
            "cannot be 'none' nor 'default'"
        } else if name == "Domain-0" {
            "cannot be 'Domain-0'"
        } else if name.ends_with("-dm") {
            "cannot end with -dm"
        } else {
            return Ok(());
        };
        refuse("QubesValueError", format!("VM name {problem}"))
    }
}

pub fn not_found(name: &str) -> Refusal {
    Refusal::error("QubesVMNotFoundError", format!("No such domain: '{name}'"))
}

/// So many random hexadecimal digits, up to 32.
pub fn random_hex(digits: usize) -> String {
    format!("{:016x}{:016x}", random(), random())[..digits].to_owned()
}

pub fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(0)
}
