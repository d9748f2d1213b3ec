//! A host as a YAML file describes it: the stock host, changed and extended.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::base;
use crate::faults::Faults;
use crate::layers::Allocator;
use crate::qubesd::call::Call;
use crate::qubesd::model::{Class, DOM0, Model};
use crate::release::Release;
use crate::{template_features, yaml};

const DEFAULT_MEMORY_MIB: u64 = 16384;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Description {
    pub release: Release,
    memory_mib: Option<u64>,
    pub network: Network,
    /// Stock qubes to leave out.
    without: Vec<String>,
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

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct QubeDescription {
    class: Option<Class>,
    template: Option<String>,
    label: Option<String>,
    /// An unpacked root file system, for a template or a standalone.
    root: Option<PathBuf>,
    properties: IndexMap<String, Value>,
    features: IndexMap<String, Value>,
    tags: Vec<String>,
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
        self.stock()?.apply(&mut model)?;
        self.apply(&mut model)?;
        Ok(model)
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
                .apply(model, name)
                .with_context(|| format!("qube {name}"))?;
        }
        late.into_iter()
            .try_for_each(|property| set_global(model, property))
    }
}

impl QubeDescription {
    fn apply(&self, model: &mut Model, name: &str) -> Result<()> {
        match model.qubes.get(name) {
            Some(qube) => ensure!(
                self.class.is_none_or(|class| class == qube.class),
                "it is a stock {}",
                qube.class.name()
            ),
            None => self.create(model, name)?,
        }
        for (property, value) in [("template", &self.template), ("label", &self.label)] {
            value
                .iter()
                .try_for_each(|value| ask(model, "admin.vm.property.Set", property, name, value))?;
        }
        for (property, value) in &self.properties {
            ask(
                model,
                "admin.vm.property.Set",
                property,
                name,
                &text(value, "False")?,
            )
            .with_context(|| property.clone())?;
        }
        for (feature, value) in &self.features {
            ask(
                model,
                "admin.vm.feature.Set",
                feature,
                name,
                &text(value, "")?,
            )
            .with_context(|| feature.clone())?;
        }
        for tag in &self.tags {
            ask(model, "admin.vm.tag.Set", tag, name, "").with_context(|| format!("tag {tag}"))?;
        }
        if let (Some(root), Some(qube)) = (&self.root, model.qubes.get_mut(name)) {
            ensure!(
                matches!(qube.class, Class::Template | Class::Standalone),
                "only a template or a standalone has its own root"
            );
            qube.volumes.root.content = base::create(root, &mut model.allocator)?;
        }
        Ok(())
    }

    fn create(&self, model: &mut Model, name: &str) -> Result<()> {
        model
            .check_name(name)
            .map_err(|refusal| anyhow!("{refusal}"))?;
        let class = self.class.unwrap_or_default();
        let label = if class == Class::Template {
            "black"
        } else {
            "red"
        };
        let template = self.template.as_deref().unwrap_or_default();
        ask(
            model,
            &format!("admin.vm.Create.{}", class.name()),
            template,
            DOM0,
            &format!("name={name} label={label}"),
        )?;
        if !class.has_template() {
            for (feature, value) in template_features::of(name) {
                ask(model, "admin.vm.feature.Set", feature, name, value)?;
            }
        }
        Ok(())
    }
}

fn ask(model: &mut Model, method: &str, argument: &str, qube: &str, payload: &str) -> Result<()> {
    model
        .answer(&Call::new(method, argument, qube, payload))
        .map(drop)
        .map_err(|refusal| anyhow!("{refusal}"))
}

/// A YAML scalar as qubesd takes it. Properties and features spell false differently.
fn text(value: &Value, falsehood: &str) -> Result<String> {
    Ok(match value {
        Value::Null => String::new(),
        Value::Bool(true) => "1".to_owned(),
        Value::Bool(false) => falsehood.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
        _ => bail!("a list or a mapping stands where a single value belongs"),
    })
}
