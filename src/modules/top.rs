//! `top.*`: the drop-ins in `_tops`. They are dom0's, so these functions work only there.

use anyhow::{Result, anyhow, bail};

use crate::data::{Map, Value};
use crate::engine::{Function, Params, PillarSource, Session};
use crate::map;
use crate::render::Environment;
use crate::tree::tops::drop_ins::{DropIns, NamedTop, canonical_name};
use crate::tree::tops::{self, TopKind};

const NAMES: &str = "*names, paths=, saltenv=, pillar=, verbose=";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::controller("top.enable", NAMES, "Links tops into `_tops`.", enable),
    Function::controller("top.disable", NAMES, "Removes their links.", disable),
    Function::controller("top.enabled", NAMES, "The drop-ins, by environment.", enabled),
    Function::controller("top.disabled", NAMES, "The tops that could be enabled.", disabled),
    Function::controller("top.is_enabled", NAMES, "Tops, sorted into `enabled` and `disabled`.", is_enabled),
    Function::controller("top.status", NAMES, "The same as `top.is_enabled`.", is_enabled),
    Function::anywhere("top.get_top", "path=, opts=, saltenv=, pillar=", "In a `top.sls`, applies the drop-ins.", get_top),
];

struct Request {
    drop_ins: DropIns,
    names: Vec<String>,
    saltenv: Option<String>,
}

impl Request {
    fn of(session: &Session, params: &Params) -> Result<Self> {
        if let PillarSource::Rendered(_) = session.pillar_source() {
            bail!("the tops are kept in dom0; run this without a qube as the target");
        }
        let kind = match params.flag("pillar", false) {
            true => TopKind::Pillar,
            false => TopKind::States,
        };
        let mut names = params.texts("paths")?;
        names.extend(params.rest.iter().map(Value::to_string));
        Ok(Self {
            drop_ins: DropIns::of(kind, session.config())?,
            names,
            saltenv: params.text("saltenv")?,
        })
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
        let named = self.named_tops()?;
        let mut listed = Map::new();
        for top in tops {
            if self
                .saltenv
                .as_ref()
                .is_none_or(|only| *only == top.saltenv)
                && (named.is_empty() || named.iter().any(|named| named.is_same(&top)))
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

fn enable(session: &Session, params: &Params) -> Result<Value> {
    let request = Request::of(session, params)?;
    if request.names.is_empty() {
        return Ok(map! { "error" => "No valid top names provided: ()" }.into());
    }
    let mut results = Map::new();
    for top in request.named_tops()? {
        let is_new = request.drop_ins.enable(&top)?;
        let status = if is_new { "enabled" } else { "unchanged" };
        let result = map! { "status" => status };
        results.entry(top.name).or_insert(result.into());
    }
    Ok(results.into())
}

fn disable(session: &Session, params: &Params) -> Result<Value> {
    let request = Request::of(session, params)?;
    if request.names.is_empty() {
        return Ok(map! { "error" => vec!["No top files provided"] }.into());
    }
    let mut results = Map::new();
    for top in request.named_tops()? {
        if request.drop_ins.disable(&top)? {
            add_to(&mut results, "disabled", &top.name);
        }
        // The original lists a top that it has just disabled here as well.
        add_to(&mut results, "unchanged", &top.name);
    }
    Ok(results.into())
}

fn enabled(session: &Session, params: &Params) -> Result<Value> {
    let request = Request::of(session, params)?;
    Ok(request.listed(request.drop_ins.enabled()?)?.into())
}

fn disabled(session: &Session, params: &Params) -> Result<Value> {
    let request = Request::of(session, params)?;
    Ok(request.listed(request.drop_ins.disabled()?)?.into())
}

fn is_enabled(session: &Session, params: &Params) -> Result<Value> {
    let mut status = map! {
        "disabled" => disabled(session, params)?,
        "enabled" => enabled(session, params)?,
    };
    status.retain(|_, tops| tops.is_true());
    Ok(status.into())
}

fn get_top(_: &dyn Environment, params: &Params) -> Result<Value> {
    let path = params.text("path")?.unwrap_or("_tops".to_owned());
    let directory = path.trim_start_matches("salt://").trim_matches('/');
    Ok(tops::drop_in_request(directory).into())
}
