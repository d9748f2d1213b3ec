//! The pillar key `qubes`.

use anyhow::Result;

use super::error::none_if;
use super::{Admin, DOM0, is_qube_name};
use crate::data::Map;
use crate::map;
use crate::tree::QubeFacts;

impl QubeFacts for Admin {
    /// The target learns all of this, so it is no more than the stock external pillars tell.
    fn pillar_of(&self, qube: &str) -> Result<Option<Map>> {
        if !is_qube_name(qube) {
            return Ok(None);
        }
        let Some(properties) = none_if(self.properties(qube), "QubesVMNotFoundError")? else {
            return Ok(None);
        };
        let features = self.features(qube, |name| {
            name.starts_with("service.") || name.starts_with("vm-config.")
        })?;
        let kind = match properties.get("klass").map(|class| class.value.as_str()) {
            _ if qube == DOM0 => "admin",
            Some("TemplateVM") => "template",
            Some("StandaloneVM") => "standalone",
            _ => "app",
        };
        let mut facts = map! { "features" => Map::from_iter(features), "type" => kind };
        for name in ["template", "netvm"] {
            if let Some(property) = properties.get(name) {
                // Tops match on the text `None`.
                facts.insert(
                    name,
                    if property.value.is_empty() {
                        "None"
                    } else {
                        &property.value
                    },
                );
            }
        }
        facts.insert("tags", self.tags(qube)?);
        Ok(Some(facts))
    }
}
