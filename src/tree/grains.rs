//! Facts about the machine that this process runs on.

use anyhow::Result;

use super::Config;
use crate::data::Map;

pub fn collect(config: &Config) -> Result<Map> {
    Ok(crate::map! { "id" => &config.id }) // SKELETON
}
