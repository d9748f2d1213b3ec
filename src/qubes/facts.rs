//! The pillar key `qubes`.

use anyhow::Result;
use indexmap::IndexMap;

use super::error::none_if;
use super::{Admin, DOM0, Foresight, Property, is_qube_name};
use crate::data::Map;
use crate::map;
use crate::tree::QubeFacts;
use crate::tree::grains::WHONIX_HOSTNAME;

impl Admin {
    /// What a qube's grains call it.
    pub fn hostname_of<'a>(&self, qube: &'a str) -> Result<&'a str> {
        let distribution = self.feature_with_template(qube, "os-distribution")?;
        // A template announces its distribution, so it must not gain another qube's name by it.
        let is_whonix =
            distribution.as_deref() == Some("whonix") && self.qube(WHONIX_HOSTNAME)?.is_none();
        Ok(if is_whonix { WHONIX_HOSTNAME } else { qube })
    }
}

impl QubeFacts for Admin {
    fn pillar_of(&self, qube: &str) -> Result<Option<Map>> {
        if !is_qube_name(qube) {
            return Ok(None);
        }
        let Some(properties) = none_if(self.properties(qube), "QubesVMNotFoundError")? else {
            return Ok(None);
        };
        let class = properties.get("klass").map_or("", |class| &class.value);
        let (features, tags) = (self.features(qube, is_told)?, self.tags(qube)?);
        Ok(Some(facts(qube, class, &properties, features, tags)))
    }
}

impl QubeFacts for Foresight {
    fn pillar_of(&self, qube: &str) -> Result<Option<Map>> {
        let editor = self.editor();
        let Some(found) = editor.qube(qube)? else {
            return Ok(None);
        };
        let properties = editor.properties(qube)?;
        let (features, tags) = (editor.features(qube, is_told)?, editor.tags(qube)?);
        Ok(Some(facts(qube, &found.class, &properties, features, tags)))
    }
}

fn is_told(feature: &str) -> bool {
    feature.starts_with("service.") || feature.starts_with("vm-config.")
}

/// The target learns all of this, so it is no more than the stock external pillars tell.
fn facts(
    qube: &str,
    class: &str,
    properties: &IndexMap<String, Property>,
    features: IndexMap<String, String>,
    tags: Vec<String>,
) -> Map {
    let kind = match class {
        _ if qube == DOM0 => "admin",
        "TemplateVM" => "template",
        "StandaloneVM" => "standalone",
        _ => "app",
    };
    let mut facts = map! { "features" => Map::from_iter(features), "type" => kind };
    for name in ["template", "netvm"] {
        match properties.get(name).map(|property| property.value.as_str()) {
            // Tops match on the text `None`.
            Some("") => drop(facts.insert(name, "None")),
            Some(value) => drop(facts.insert(name, value)),
            None => {}
        }
    }
    facts.insert("tags", tags);
    facts
}
