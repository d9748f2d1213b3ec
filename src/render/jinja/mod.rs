//! Salt's Jinja dialect.

use anyhow::{Result, bail};

use super::{Environment, LineMap, Source};
use crate::data::Map;

pub fn render(
    _env: &dyn Environment,
    _opts: &Map,
    _source: &Source,
    template: &str,
    _variables: &Map,
) -> Result<(String, LineMap)> {
    if ["{{", "{%", "{#"]
        .iter()
        .any(|start| template.contains(start))
    {
        bail!("SKELETON");
    }
    Ok((template.to_owned(), LineMap::default()))
}
