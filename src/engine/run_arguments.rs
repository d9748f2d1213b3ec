//! The options of the `state.*` functions, and whether they ask for a dry run.

use crate::data::arguments::{CommaList, KeywordsOnly, Truthy};
use crate::data::{Map, Value};
use crate::system::Mode;
use crate::tree::Config;
use crate::tree::pillar::PillarRequest;
use crate::{arguments, map};

arguments! {
    #[derive(Clone)]
    pub struct RunArguments {
        _keywords: KeywordsOnly,
        test: Option<Value>,
        capital_test as "Test": Option<Value>,
        shouted_test as "TEST": Option<Value>,
        pillar: Truthy<Map>,
        pillarenv: Option<String>,
        saltenv: Option<String>,
        exclude: Vec<Value> = [],
        whitelist: CommaList = [],
        terse: bool = false,
    }
    ignored ["queue", "concurrent"] "a run always waits for another on the same machine";
    ignored ["sync_mods", "force", "cache_name"] "nothing is cached";
    ignored ["state_events", "orchestration_jid"] "there is no event bus";
    ignored ["env", "failhard", "force_color", "state_output", "state_verbose", "timeout"] "Salt ignores it here too";
    unsupported ["mock"] "it reports success for work that was not done; use test=True";
    unsupported ["cache"] "it would apply an old copy of the tree, and none is kept";
    unsupported ["localconfig"] "tops, pillar and mode are settled from one configuration before a run begins; use --config-dir";
    unsupported ["pillar_enc"] "a qube's pillar= is merged in its disposable, which must have no keys; put encrypted values in a pillar file with the gpg renderer";
}

/// Only `False` asks for a real run: `test=flase` must not change the machine.
pub fn mode_asked_by<'a>(words: impl IntoIterator<Item = &'a Value>) -> Option<Mode> {
    let given: Vec<_> = words.into_iter().filter(|word| !word.is_null()).collect();
    let is_real = given.iter().all(|word| **word == Value::Bool(false));
    (!given.is_empty()).then_some(if is_real { Mode::Real } else { Mode::Dry })
}

/// As in Salt, `test: True` in a machine's pillar makes its runs dry, unless one says `test=False`.
pub fn asks_for_dry_run(pillar: &Map) -> bool {
    pillar.get("test") == Some(&Value::Bool(true))
}

impl RunArguments {
    /// `None` leaves it to the configuration and the pillar.
    pub fn mode(&self) -> Option<Mode> {
        let spellings = [&self.test, &self.capital_test, &self.shouted_test];
        let by_pillar = self.pillar.0.as_ref().is_some_and(asks_for_dry_run);
        mode_asked_by(spellings.into_iter().flatten()).or(by_pillar.then_some(Mode::Dry))
    }

    /// Those of the options that choose states and were given, as `parse` takes them.
    pub fn choices(&self) -> Map {
        let mut choices = map! {
            "pillar" => self.pillar.0.clone(), "pillarenv" => self.pillarenv.clone(), "saltenv" => self.saltenv.clone(),
            "exclude" => self.exclude.clone(), "whitelist" => self.whitelist.0.clone(),
        };
        choices.retain(|_, value| value.is_true());
        choices
    }

    /// `None` when the pillar in use will do.
    pub fn pillar_request(&self, config: &Config) -> Option<PillarRequest> {
        let follows_saltenv = config.flag("pillarenv_from_saltenv");
        let saltenv = self.saltenv.clone().filter(|_| follows_saltenv);
        let pillarenv = self.pillarenv.clone().or(saltenv);
        (pillarenv.is_some() || self.pillar.0.is_some()).then(|| PillarRequest {
            pillarenv,
            overrides: self.pillar.0.clone().unwrap_or_default(),
        })
    }
}
