//! A host as a YAML file describes it: the stock host, changed and extended.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::base;
use super::qube_description::{QubeDescription, ask, text};
use crate::faults::Faults;
use crate::layers::Allocator;
use crate::qubesd::model::{DOM0, Model};
use crate::release::Release;
use crate::yaml;

const DEFAULT_MEMORY_MIB: u64 = 16384;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Description {
    pub release: Release,
    memory_mib: Option<u64>,
    pub network: Network,
    /// `false` starts from dom0 alone, and gives each qube only the settings that are listed for it.
    stock: Option<bool>,
    /// Stock qubes to leave out.
    without: Vec<String>,
    /// Further labels, with their colours.
    labels: IndexMap<String, String>,
    properties: IndexMap<String, Value>,
    qubes: IndexMap<String, Option<QubeDescription>>,
    /// Paths of this machine, by where they show in dom0.
    pub mounts: BTreeMap<PathBuf, PathBuf>,
    pub faults: Faults,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    #[default]
    Shared,
    None,
}

impl Description {
    /// Paths in the file count from the file's directory.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let description: Self = yaml::parse(fs::read(path)?)?;
            description.faults.check()?;
            Ok(description)
        };
        let mut description = read().with_context(|| path.display().to_string())?;
        for source in description.sources() {
            *source = path.with_file_name("").join(&source);
        }
        Ok(description)
    }

    fn sources(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.mounts.values_mut().chain(
            self.qubes
                .values_mut()
                .flatten()
                .filter_map(|qube| qube.root.as_mut()),
        )
    }

    pub(super) fn resolve_paths(&mut self) -> Result<()> {
        for target in self.mounts.keys() {
            ensure!(
                target.is_absolute() && target.file_name().is_some(),
                "the mount target {} is not an absolute path below /",
                target.display()
            );
        }
        for source in self.sources() {
            *source = source
                .canonicalize()
                .with_context(|| source.display().to_string())?;
        }
        Ok(())
    }

    /// Builds the host through the Admin API, so that a description gets qubesd's checks.
    pub(super) fn build_model(&self) -> Result<Model> {
        let mut allocator = Allocator::default();
        let fresh_root = base::create(Path::new("/"), &mut allocator)?;
        let mut model = Model::new(
            self.release,
            self.memory_mib.unwrap_or(DEFAULT_MEMORY_MIB),
            fresh_root,
            allocator,
        );
        if !self.is_exact() {
            self.stock()?.apply(&mut model)?;
        }
        self.apply(&mut model)?;
        Ok(model)
    }

    fn is_exact(&self) -> bool {
        self.stock == Some(false)
    }

    fn stock(&self) -> Result<Self> {
        let mut stock: Self = yaml::parse(include_str!("stock.yaml"))?;
        for name in &self.without {
            stock
                .qubes
                .shift_remove(name)
                .with_context(|| format!("without: {name} is not a stock qube"))?;
            stock.properties.retain(|_, value| value != name);
            stock
                .qubes
                .values_mut()
                .flatten()
                .for_each(|qube| qube.properties.retain(|_, value| value != name));
        }
        Ok(stock)
    }

    fn apply(&self, model: &mut Model) -> Result<()> {
        for (label, colour) in &self.labels {
            ask(model, "admin.label.Create", label, DOM0, colour)
                .with_context(|| format!("labels: {label}"))?;
        }
        // A global property may name a qube that is yet to come, and a qube may rely on a global one.
        let exists = |model: &Model, value: &Value| {
            value
                .as_str()
                .is_some_and(|name| model.qubes.contains_key(name))
        };
        let (early, late): (Vec<_>, Vec<_>) = self
            .properties
            .iter()
            .partition(|(_, value)| exists(model, value));
        let set_global = |model: &mut Model, (name, value): (&String, &Value)| {
            ask(
                model,
                "admin.property.Set",
                name,
                DOM0,
                &text(value, "False")?,
            )
            .with_context(|| format!("properties: {name}"))
        };
        early
            .into_iter()
            .try_for_each(|property| set_global(model, property))?;
        for (name, qube) in &self.qubes {
            qube.clone()
                .unwrap_or_default()
                .apply(model, name, self.is_exact())
                .with_context(|| format!("qube {name}"))?;
        }
        for (name, qube) in &self.qubes {
            let set_links = |qube: &QubeDescription| qube.set_properties(model, name, true);
            qube.as_ref()
                .map_or(Ok(()), set_links)
                .with_context(|| format!("qube {name}"))?;
        }
        late.into_iter()
            .try_for_each(|property| set_global(model, property))
    }
}
