//! The arguments that say how a source is fetched and rendered.

use anyhow::{Result, bail};

use crate::arguments;
use crate::data::Value;
use crate::data::arguments::FromValue;

arguments! {
    /// The default verifies a server's certificate, and demands a hash where one is asked for.
    #[derive(Clone, Debug, Default)]
    pub struct Fetching {
        source_hash_name: Option<String>,
        skip_verify: bool = false,
        // No copy is kept, so this only waives the hash: each run fetches and compares.
        use_etag: bool = false,
        // As in Salt, a null is no waiver.
        verify_ssl: Option<bool>,
    }
}

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct Templating {
        template: Option<TemplateLanguage>,
        _context: Option<TemplateVariables>,
        _defaults: Option<TemplateVariables>,
    }
}

impl Templating {
    pub fn is_asked_for(&self) -> bool {
        self.template == Some(TemplateLanguage::Rendered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TemplateLanguage {
    /// `template: False`.
    Verbatim,
    /// The controller, which renders, reads the language from the call itself.
    Rendered,
}

impl FromValue for TemplateLanguage {
    const TYPE_NAME: &'static str = "jinja or py";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        match value.as_str() {
            _ if !value.is_true() => Ok(Self::Verbatim),
            Some("jinja" | "py") => Ok(Self::Rendered),
            _ => bail!("Specified template format {value} is not supported"),
        }
    }
}

/// Only checked here: the controller, which renders, has the call's arguments itself.
#[derive(Clone, Copy, Debug)]
pub struct TemplateVariables;

impl FromValue for TemplateVariables {
    const TYPE_NAME: &'static str = "mapping";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match name {
            _ if value.as_map().is_some() || !value.is_true() => Ok(Self),
            "context" => bail!("Context must be formed as a dict"),
            _ => bail!("Defaults must be formed as a dict"),
        }
    }
}
