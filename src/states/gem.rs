//! `gem.*`: Ruby's gems, and their sources.

use anyhow::{Context, Result, ensure};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::gem::{Gem, GemOptions};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "gem.installed", "Installs a Ruby gem.", GemInstalled, installed),
    state!(Host, "gem.removed", "Removes every version of a Ruby gem.", WhichGem, removed),
    state!(Host, "gem.sources_add", "Adds a source of gems.", WhichGem, |machine, call, which| source(machine, call, &which, true)),
    state!(Host, "gem.sources_remove", "Removes a source of gems.", WhichGem, |machine, call, which| source(machine, call, &which, false)),
];

arguments! {
    struct WhichGem {
        ruby: Option<String>,
        gem_bin: Option<String>,
        user: Option<String>,
    }
}

impl WhichGem {
    fn gem(&self) -> Result<Gem> {
        Gem::new(
            self.gem_bin.as_deref(),
            self.ruby.as_deref(),
            self.user.as_deref(),
        )
    }
}

arguments! {
    struct GemInstalled {
        which: WhichGem,
        options: GemOptions,
    }
}

fn installed(machine: &Machine, call: &StateCall, arguments: GemInstalled) -> Result<Outcome> {
    const SETTLED: &str = "Gem is already installed.";
    let (name, gem) = (call.name.trim(), || arguments.which.gem());
    let is_file = name.ends_with(".gem");
    let is_there =
        || anyhow::Ok(!is_file && gem()?.has(name, arguments.options.version.as_deref())?);
    let permit = match (is_there(), machine.permit()) {
        (Ok(true), _) => return Ok(Outcome::unchanged(SETTLED)),
        // In a dry run, an earlier state may be about to bring Ruby.
        (_, None) => {
            return Ok(Outcome::would_change(
                format!("The gem {name} would have been installed"),
                Map::new(),
            ));
        }
        (asked, Some(permit)) => asked.map(|_| permit)?,
    };
    let gem = gem()?;
    let before = gem.installed()?;
    let said = gem
        .install(permit, name, &arguments.options)
        .context("Could not install gem")?;
    if gem.installed()? == before {
        ensure!(is_file, "Could not install gem: {said}");
        return Ok(Outcome::unchanged(SETTLED));
    }
    Ok(Outcome::changed(
        "Gem was successfully installed",
        map! { name => "Installed" },
    ))
}

fn removed(machine: &Machine, call: &StateCall, which: WhichGem) -> Result<Outcome> {
    let (name, gem) = (call.name.trim(), which.gem()?);
    if !gem.has(name, None)? {
        return Ok(Outcome::unchanged("Gem is not installed."));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("The gem {name} would have been removed"),
            Map::new(),
        ));
    };
    let said = gem
        .uninstall(permit, name)
        .context("Could not remove gem")?;
    // gem exits with 0 when it declines to remove one of Ruby's own.
    ensure!(!gem.has(name, None)?, "Could not remove gem: {said}");
    Ok(Outcome::changed(
        "Gem was successfully removed.",
        map! { name => "Removed" },
    ))
}

fn source(
    machine: &Machine,
    call: &StateCall,
    which: &WhichGem,
    is_wanted: bool,
) -> Result<Outcome> {
    let (name, gem) = (call.name.trim(), which.gem()?);
    let (verb, done, change) = match is_wanted {
        true => ("add", "added", "Installed"),
        false => ("remove", "removed", "Removed"),
    };
    let listed = || {
        let is_it = |source: &String| source.trim_end_matches('/') == name.trim_end_matches('/');
        anyhow::Ok(gem.sources()?.into_iter().find(is_it))
    };
    let spelt = listed()?;
    if spelt.is_some() == is_wanted {
        return Ok(Outcome::unchanged(format!("Gem source is already {done}.")));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("The gem source would have been {done}."),
            Map::new(),
        ));
    };
    let changing = gem.change_sources(permit, verb, spelt.as_deref().unwrap_or(name));
    let said = changing.with_context(|| format!("Could not {verb} gem source"))?;
    ensure!(
        listed()?.is_some() == is_wanted,
        "Could not {verb} gem source: {said}"
    );
    Ok(Outcome::changed(
        format!("Gem source was successfully {done}."),
        map! { name => change },
    ))
}
