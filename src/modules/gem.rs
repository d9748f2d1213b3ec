//! `gem.*`.

use anyhow::Result;

use crate::data::{Map, Value};
use crate::engine::Function;
use crate::system::gem::{Gem, GemOptions};
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "gem.list", "The installed gems and their versions.", (prefix: String = "", which: GemCaller), |_| {
        Ok(Map::from_iter(which.gem()?.installed()?.into_iter().filter(|(name, _)| name.starts_with(&prefix))).into())
    }),
    function!(Changing, "gem.install", "Installs gems and returns gem's output.", (gems: Vec<String>, which: GemCaller, options: GemOptions), |_, permit| {
        each(&gems, |name| which.gem()?.install(permit, name, &options))
    }),
    function!(Changing, "gem.uninstall", "Removes gems and returns gem's output.", (gems: Vec<String>, which: GemCaller), |_, permit| {
        each(&gems, |name| which.gem()?.uninstall(permit, name))
    }),
    function!(Host, "gem.sources_list", "The sources of gems.", (which: GemCaller), |_| Ok(which.gem()?.sources()?.into())),
];

arguments! {
    struct GemCaller {
        ruby: Option<String>,
        gem_bin: Option<String>,
        runas: Option<String>,
    }
}

impl GemCaller {
    fn gem(&self) -> Result<Gem> {
        Gem::new(
            self.gem_bin.as_deref(),
            self.ruby.as_deref(),
            self.runas.as_deref(),
        )
    }
}

/// One text may hold several names.
fn each(gems: &[String], change: impl Fn(&str) -> Result<String>) -> Result<Value> {
    let names = gems.iter().flat_map(|text| text.split_whitespace());
    let said: Result<Vec<String>> = names.map(change).collect();
    Ok(said?.join("\n").into())
}
