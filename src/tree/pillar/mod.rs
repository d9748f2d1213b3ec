//! Rendering one machine's pillar.

mod external;
mod files;

use anyhow::{Context, Result, bail};

use super::tops::{Top, TopKind, TopRequest};
use super::{Config, Files, QubeFacts, grains};
use crate::data::merge::{self, Strategy};
use crate::data::{Map, Value};
use crate::render::Environment;
pub use external::{QUBES_EXT_PILLARS, ensure_known, ensure_supported};
use files::PillarFiles;

/// One error for each SLS of the pillar top that failed.
#[derive(Debug, thiserror::Error)]
#[error("{}", Vec::from_iter(.0.iter().map(|error| format!("{error:#}"))).join("\n"))]
pub struct BrokenFiles(pub Vec<anyhow::Error>);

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

    /// Whether anything has looked at it since.
    fn was_pillar_read(&self) -> bool;
}

/// Salt renders pillar as it starts, and again for `pillar.items`, `pillar=` or `pillarenv=`.
/// Pillar files that read pillar see the first result the second time, and the two are merged.
#[derive(Clone, Copy, PartialEq)]
pub enum Passes {
    One,
    Two,
}

impl PillarRequest {
    /// As for a state run. The original gives a qube the output of `pillar.items`.
    pub fn passes(&self, config: &Config) -> Passes {
        let is_for_qube = config.is_qubes() && config.id != "dom0";
        if is_for_qube || self.pillarenv.is_some() || !self.overrides.is_empty() {
            Passes::Two
        } else {
            Passes::One
        }
    }
}

pub fn render(
    machine: &dyn PillarEnvironment,
    pillar_roots: &dyn Files,
    config: &Config,
    facts: &dyn QubeFacts,
    request: &PillarRequest,
    passes: Passes,
) -> Result<Map> {
    let render = || -> Result<Map> {
        ensure_supported(config)?;
        let mut compiler = Compiler {
            machine,
            roots: pillar_roots,
            config,
            merger: Merger::of(config)?,
            external: external::values(config, facts)?,
            pillarenv: None,
        };
        let (merger, mut shown) = (compiler.merger, compiler.external.clone());
        let mut pillar = if config.flag("ext_pillar_first") {
            merger.merge(&mut shown, request.overrides.clone());
            machine.show_pillar(shown);
            compiler.pillarenv = request.pillarenv.clone();
            compiler.compile()?
        } else {
            machine.show_pillar(shown);
            let mut first = compiler.compile()?;
            if passes == Passes::Two && (machine.was_pillar_read() || request.pillarenv.is_some()) {
                machine.show_pillar(first.clone());
                compiler.pillarenv = request.pillarenv.clone();
                let second = compiler.compile()?;
                match config
                    .opts
                    .get("ssh_merge_pillar")
                    .is_none_or(Value::is_true)
                {
                    true => merger.merge(&mut first, second),
                    false => first = second,
                }
            }
            first
        };
        merger.merge(&mut pillar, request.overrides.clone());
        Ok(pillar)
    };
    render().context("Pillar failed to render")
}

/// Lays `pillar=` over a pillar that is already rendered.
pub fn apply_overrides(pillar: &mut Map, overrides: &Map, config: &Config) {
    // A strategy that we lack has already failed the rendering.
    let merger = Merger::of(config).unwrap_or_default();
    merger.merge(pillar, overrides.clone());
}

#[derive(Clone, Copy, Default)]
struct Merger {
    strategy: Strategy,
    joins_lists: bool,
}

impl Merger {
    fn of(config: &Config) -> Result<Self> {
        let name = config.text("pillar_source_merging_strategy");
        Ok(Self {
            strategy: Strategy::from_name(name.as_deref().unwrap_or("smart"))?,
            joins_lists: config.flag("pillar_merge_lists"),
        })
    }

    fn merge(self, base: &mut Map, overlay: Map) {
        merge::merge(base, overlay, self.strategy, self.joins_lists);
    }
}

struct Compiler<'a> {
    machine: &'a dyn Environment,
    roots: &'a dyn Files,
    config: &'a Config,
    merger: Merger,
    /// What the Qubes `ext_pillar`s give.
    external: Map,
    pillarenv: Option<String>,
}

impl Compiler<'_> {
    fn compile(&self) -> Result<Map> {
        let mut pillar = Map::new();
        if self.config.flag("ext_pillar_first") {
            self.merger.merge(&mut pillar, self.external.clone());
            self.merge_files(&mut pillar)?;
        } else {
            self.merge_files(&mut pillar)?;
            self.merger.merge(&mut pillar, self.external.clone());
        }
        if self.config.flag("pillar_opts") {
            let mut options = self.config.opts.clone();
            options.remove("grains");
            options.insert("saltversion", grains::salt_version());
            pillar.insert("master", options);
        }
        Ok(pillar)
    }

    /// The one environment to read, if there is such a limit.
    fn only_environment(&self) -> Option<String> {
        let config = self.config;
        let saltenv = || config.text("saltenv");
        let chosen = self.pillarenv.clone();
        chosen
            .or_else(|| config.text("pillarenv"))
            .or_else(|| saltenv().filter(|_| config.flag("pillarenv_from_saltenv")))
            .or_else(|| {
                let is_unmerged = self.merger.strategy == Strategy::None;
                is_unmerged.then(|| saltenv().unwrap_or("base".to_owned()))
            })
    }

    fn merge_files(&self, pillar: &mut Map) -> Result<()> {
        let request = TopRequest {
            saltenv: self.only_environment(),
            top_file: None,
        };
        let top = Top::read(
            TopKind::Pillar,
            self.machine,
            self.roots,
            self.config,
            &request,
        )?;
        let mut optional = top.entries();
        optional.retain(|entry| entry.ignore_missing);
        let optional: Vec<_> = optional.iter().flat_map(|entry| entry.mentions()).collect();
        let matches = top.matches(self.machine)?;
        let mut failures = Vec::new();
        for in_one_environment in matches.chunk_by(|a, b| a.saltenv == b.saltenv) {
            let mut files = PillarFiles::new(self, &optional);
            for found in in_one_environment {
                let saltenv = &found.saltenv;
                if request.saltenv.is_none() && !self.roots.environments().contains(saltenv) {
                    let place = found.place();
                    bail!(
                        "{place}: No matching pillar environment for environment '{saltenv}' found"
                    );
                }
                failures.extend(files.merge_into(pillar, found).err());
            }
        }
        if !failures.is_empty() {
            bail!(BrokenFiles(failures));
        }
        Ok(())
    }
}
