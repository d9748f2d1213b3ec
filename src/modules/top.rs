//! `top.*`: the drop-ins in `_tops`. They are dom0's, so these functions work only there.

use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;

use crate::data::arguments::{Ignored, Rest};
use crate::data::{Map, Value};
use crate::engine::{Function, PillarSource, Session};
use crate::tree::tops::drop_ins::{DropIns, NamedTop, canonical_name};
use crate::tree::tops::{self, TopIndex, TopKind};
use crate::{arguments, function, map};

arguments! {
    struct TopNames {
        names: Rest,
        paths: Vec<String> = [],
        saltenv: Option<String>,
        pillar: bool = false,
    }
    ignored ["verbose"] "a top has nothing to show but its path";
}

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Controller, "top.enable", "Links tops into `_tops`.", (tops: TopNames), |session| enable(session, tops)),
    function!(Controller, "top.disable", "Removes their links.", (tops: TopNames), |session| disable(session, tops)),
    function!(Controller, "top.enabled", "The drop-ins, by environment.", (tops: TopNames), |session| ChosenTops::of(session, tops)?.enabled()),
    function!(Controller, "top.disabled", "The tops that could be enabled.", (tops: TopNames), |session| ChosenTops::of(session, tops)?.disabled()),
    function!(Controller, "top.is_enabled", "Tops, sorted into `enabled` and `disabled`.", (tops: TopNames), |session| is_enabled(session, tops)),
    function!(Controller, "top.status", "The same as `top.is_enabled`.", (tops: TopNames), |session| is_enabled(session, tops)),
    function!(Anywhere, "top.get_top", "In a `top.sls`, applies the drop-ins.", (path: String = "_tops", _opts: Ignored, _saltenv: Ignored, _pillar: Ignored), |_| {
        let directory = path.trim_start_matches("salt://").trim_matches('/');
        Ok(tops::drop_in_request(directory).into())
    }),
];

struct ChosenTops {
    drop_ins: DropIns,
    names: Vec<String>,
    saltenv: Option<String>,
}

impl ChosenTops {
    fn of(session: &Session, given: TopNames) -> Result<Self> {
        if let PillarSource::Rendered(_) = session.pillar_source() {
            bail!("the tops are kept in dom0; run this without a qube as the target");
        }
        let kind = match given.pillar {
            true => TopKind::Pillar,
            false => TopKind::States,
        };
        let mut names = given.paths;
        names.extend(given.names.0.iter().map(Value::to_string));
        Ok(Self {
            drop_ins: DropIns::of(kind, session.config())?,
            names,
            saltenv: given.saltenv,
        })
    }

    fn enabled(&self) -> Result<Value> {
        Ok(self.listed(self.drop_ins.enabled()?)?.into())
    }

    fn disabled(&self) -> Result<Value> {
        Ok(self.listed(self.drop_ins.disabled()?)?.into())
    }

    /// All or nothing, so that a misspelt name changes no link.
    fn named_tops(&self) -> Result<Vec<NamedTop>> {
        let find = |name: &String| {
            let top = self.drop_ins.find(name, self.saltenv.as_deref())?;
            top.ok_or_else(|| {
                let name = canonical_name(name);
                anyhow!("Could not find relpath for {name}; `top.disabled` lists the tops")
            })
        };
        self.names.iter().map(find).collect()
    }

    /// The paths of those `tops` that were asked for, by environment.
    fn listed(&self, tops: Vec<NamedTop>) -> Result<Map> {
        let named = TopIndex::from_iter(self.named_tops()?);
        let mut listed = Map::new();
        for top in tops {
            if self
                .saltenv
                .as_ref()
                .is_none_or(|only| *only == top.saltenv)
                && (self.names.is_empty() || !named.same_as(&top).is_empty())
            {
                add_to(&mut listed, &top.saltenv, &top.path.to_string_lossy());
            }
        }
        Ok(listed)
    }
}

fn add_to(lists: &mut Map, key: &str, item: &str) {
    if let Value::List(items) = lists.entry(key).or_insert(Value::List(Vec::new())) {
        items.push(item.into());
    }
}

fn enable(session: &Session, given: TopNames) -> Result<Value> {
    let chosen = ChosenTops::of(session, given)?;
    if chosen.names.is_empty() {
        return Ok(map! { "error" => "No valid top names provided: ()" }.into());
    }
    let tops = chosen.named_tops()?;
    let Some(permit) = session.permit() else {
        return Ok(session.hold("top.enable"));
    };
    let mut results = Map::new();
    for (top, is_new) in tops.iter().zip(chosen.drop_ins.enable(permit, &tops)?) {
        let result = map! { "status" => if is_new { "enabled" } else { "unchanged" } };
        results.entry(&top.name).or_insert(result.into());
    }
    Ok(results.into())
}

fn disable(session: &Session, given: TopNames) -> Result<Value> {
    let chosen = ChosenTops::of(session, given)?;
    if chosen.names.is_empty() {
        return Ok(map! { "error" => vec!["No top files provided"] }.into());
    }
    let tops = chosen.named_tops()?;
    let Some(permit) = session.permit() else {
        return Ok(session.hold("top.disable"));
    };
    let names = tops.iter().map(|top| &top.name);
    let each_once = IndexMap::<_, _>::from_iter(names.zip(chosen.drop_ins.disable(permit, &tops)?));
    let mut results = Map::new();
    for (name, was_enabled) in each_once {
        add_to(
            &mut results,
            if was_enabled { "disabled" } else { "unchanged" },
            name,
        );
    }
    Ok(results.into())
}

fn is_enabled(session: &Session, given: TopNames) -> Result<Value> {
    let chosen = ChosenTops::of(session, given)?;
    let mut status = map! { "disabled" => chosen.disabled()?, "enabled" => chosen.enabled()? };
    status.retain(|_, tops| tops.is_true());
    Ok(status.into())
}
