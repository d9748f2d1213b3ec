//! One qube of a host's description.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_yaml::Value;

use super::base;
use crate::qubesd::call::Call;
use crate::qubesd::devices::Assignment;
use crate::qubesd::model::{Class, DOM0, Model};
use crate::qubesd::properties::Type;
use crate::template_features;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QubeDescription {
    class: Option<Class>,
    template: Option<String>,
    label: Option<String>,
    /// An unpacked root file system, for a template or a standalone.
    pub root: Option<PathBuf>,
    pub properties: IndexMap<String, Value>,
    features: IndexMap<String, Value>,
    tags: Vec<String>,
    firewall: Vec<String>,
    /// Sizes in bytes.
    volumes: IndexMap<String, u64>,
    devices: Vec<Assignment>,
}

impl QubeDescription {
    /// With `is_exact`, a new qube starts with no setting of its template's or of an installation's.
    pub fn apply(&self, model: &mut Model, name: &str, is_exact: bool) -> Result<()> {
        match model.qubes.get(name) {
            Some(qube) => ensure!(
                self.class.is_none_or(|class| class == qube.class),
                "it is a stock {}",
                qube.class.name()
            ),
            None => self.create(model, name, is_exact)?,
        }
        for (property, value) in [("template", &self.template), ("label", &self.label)] {
            value
                .iter()
                .try_for_each(|value| ask(model, "admin.vm.property.Set", property, name, value))?;
        }
        self.set_properties(model, name, false)?;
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
        if !self.firewall.is_empty() {
            let rules = self.firewall.join("\n");
            ask(model, "admin.vm.firewall.Set", "", name, &rules).context("firewall")?;
        }
        for (volume, size) in &self.volumes {
            ask(
                model,
                "admin.vm.volume.Resize",
                volume,
                name,
                &size.to_string(),
            )
            .with_context(|| format!("volume {volume}"))?;
        }
        let qube = model.qubes.get_mut(name).context("it was not created")?;
        let devices = self.devices.iter().cloned();
        (qube.devices).extend(devices.map(|it| it.described_for(name, model.release)));
        if let Some(root) = &self.root {
            ensure!(
                matches!(qube.class, Class::Template | Class::Standalone),
                "only a template or a standalone has its own root"
            );
            qube.volumes.root.content = base::create(root, &mut model.allocator)?;
        }
        Ok(())
    }

    /// A property that names a qube further down waits until `are_all_made`.
    pub fn set_properties(&self, model: &mut Model, name: &str, are_all_made: bool) -> Result<()> {
        for (property, value) in &self.properties {
            let value = text(value, "False")?;
            let names_qube = (model.properties_of(&model.qubes[name]))
                .any(|known| known == (property.as_str(), Type::Qube));
            let is_due = match are_all_made {
                true => names_qube,
                false => !names_qube || value.is_empty() || model.qubes.contains_key(&value),
            };
            match model.qubes.get_mut(name) {
                _ if !is_due => {}
                // The sandbox has one kernel, and boots none.
                Some(qube) if property == "kernel" => qube.set(property, value),
                _ => ask(model, "admin.vm.property.Set", property, name, &value)
                    .with_context(|| property.clone())?,
            }
        }
        Ok(())
    }

    fn create(&self, model: &mut Model, name: &str, is_exact: bool) -> Result<()> {
        model
            .check_name(name)
            .map_err(|refusal| anyhow!("{refusal}"))?;
        let class = self.class.unwrap_or_default();
        let label = if class == Class::Template {
            "black"
        } else {
            "red"
        };
        ask(
            model,
            &format!("admin.vm.Create.{}", class.name()),
            self.template.as_deref().unwrap_or_default(),
            DOM0,
            &format!("name={name} label={label}"),
        )?;
        if is_exact {
            model
                .drop_inherited_settings(name)
                .map_err(|refusal| anyhow!("{refusal}"))?;
        } else if !class.has_template() {
            for (feature, value) in template_features::of(name) {
                ask(model, "admin.vm.feature.Set", feature, name, value)?;
            }
        }
        Ok(())
    }
}

pub fn ask(
    model: &mut Model,
    method: &str,
    argument: &str,
    qube: &str,
    payload: &str,
) -> Result<()> {
    model
        .answer(&Call::new(method, argument, qube, payload))
        .map(drop)
        .map_err(|refusal| anyhow!("{refusal}"))
}

/// A YAML scalar as qubesd takes it. Properties and features spell false differently.
pub fn text(value: &Value, falsehood: &str) -> Result<String> {
    Ok(match value {
        Value::Null => String::new(),
        Value::Bool(true) => "1".to_owned(),
        Value::Bool(false) => falsehood.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
        _ => bail!("a list or a mapping stands where a single value belongs"),
    })
}
