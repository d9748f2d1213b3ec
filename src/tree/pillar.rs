//! Rendering one machine's pillar.

use anyhow::Result;

use super::{Config, Files, QubeFacts};
use crate::data::Map;
use crate::render::Environment;

/// What `pillarenv=` and `pillar=` on the command line ask for.
#[derive(Clone, Debug, Default)]
pub struct PillarRequest {
    pub pillarenv: Option<String>,
    pub overrides: Map,
}

/// An [`Environment`] whose files are the pillar roots, and whose pillar is still being built.
pub trait PillarEnvironment: Environment {
    /// Sets what `pillar` and `pillar.get` show from now on.
    fn show_pillar(&self, so_far: Map);
}

pub fn render(
    _: &dyn PillarEnvironment,
    _pillar_roots: &dyn Files,
    _: &Config,
    _: &dyn QubeFacts,
    request: &PillarRequest,
) -> Result<Map> {
    Ok(request.overrides.clone()) // SKELETON
}

/// Lays `pillar=` over a pillar that is already rendered.
pub fn apply_overrides(pillar: &mut Map, overrides: &Map, _: &Config) {
    pillar.extend(overrides); // SKELETON
}
