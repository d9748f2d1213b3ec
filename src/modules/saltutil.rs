//! `saltutil.*`. No run depends on these: the Qubes modules are built in, and nothing is cached
//! from one run to the next.

use std::cell::RefCell;

use anyhow::Result;

use crate::data::{Args, Map, Value};
use crate::engine::{Function, Params, PillarSource, Session};
use crate::function;
use crate::render::Environment;
use crate::tree::extensions;
use crate::tree::grains::on_demand;

const SYNC: &str = "saltenv=, refresh=, **kwargs";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::controller("saltutil.sync_all", SYNC, "Copies a user's own modules to the cache, and names those that changed.", sync_all),
    Function::controller("saltutil.sync_modules", SYNC, "The same for `_modules`.", |session, _| sync(session, "modules")),
    Function::controller("saltutil.sync_states", SYNC, "The same for `_states`.", |session, _| sync(session, "states")),
    Function::controller("saltutil.sync_grains", SYNC, "The same for `_grains`.", |session, _| sync(session, "grains")),
    Function::controller("saltutil.sync_pillar", SYNC, "The same for `_pillar`.", |session, _| sync(session, "pillar")),
    Function::controller("saltutil.sync_renderers", SYNC, "The same for `_renderers`.", |session, _| sync(session, "renderers")),
    Function::controller("saltutil.sync_utils", SYNC, "The same for `_utils`.", |session, _| sync(session, "utils")),
    Function::controller("saltutil.clear_cache", "", "Removes those copies.", clear_cache),
    Function::controller("saltutil.refresh_pillar", "**kwargs", "Renders the pillar again when it is next used.", refresh_pillar),
    Function::controller("saltutil.pillar_refresh", "**kwargs", "The same as `saltutil.refresh_pillar`.", refresh_pillar),
    Function::controller("saltutil.refresh_grains", "refresh_pillar=, clean_pillar_cache=", "Collects the grains again when they are next used.", refresh_grains),
    Function::anywhere("saltutil.refresh_modules", "**kwargs", "Does nothing: modules are never stale.", |_, _| Ok(true.into())),
    function!(Host, on_demand::FUNCTION, "Works out those of Salt's grains that are found only when they are read.", (names: Vec<String>), |machine| {
        let found = machine.memory::<GrainsOnDemand>();
        let grains = on_demand::work_out(&names, &*machine.grains()?, &mut found.0.borrow_mut());
        Ok(grains.into())
    }),
    Function::host("saltutil.forget_grains", "", "The host's half of `saltutil.refresh_grains`.", |machine, _| {
        machine.forget_grains();
        machine.memory::<GrainsOnDemand>().0.take();
        Ok(true.into())
    }),
];

#[derive(Default)]
struct GrainsOnDemand(RefCell<Map>);

/// A disposable's cache ends with it, so there is nothing to sync or to clear.
fn has_cache(session: &Session) -> bool {
    matches!(session.pillar_source(), PillarSource::Roots { .. })
}

fn sync(session: &Session, kind: &str) -> Result<Value> {
    if !has_cache(session) {
        return Ok(Value::List(Vec::new()));
    }
    let Some(permit) = session.permit() else {
        return Ok(session.hold(&format!("saltutil.sync_{kind}")));
    };
    Ok(extensions::sync(permit, session.files(), session.config(), kind)?.into())
}

fn sync_all(session: &Session, _: &Params) -> Result<Value> {
    if has_cache(session) && session.permit().is_none() {
        return Ok(session.hold("saltutil.sync_all"));
    }
    let with_changes = |kind: &&'static str| Ok((*kind, sync(session, kind)?));
    let changes: Result<Map> = extensions::KINDS.iter().map(with_changes).collect();
    Ok(changes?.into())
}

fn clear_cache(session: &Session, _: &Params) -> Result<Value> {
    let Some(permit) = session.permit() else {
        return Ok(session.hold("saltutil.clear_cache"));
    };
    for kind in extensions::KINDS.iter().filter(|_| has_cache(session)) {
        extensions::remove_copies(permit, session.config(), kind, &[])?;
    }
    Ok(true.into())
}

fn refresh_pillar(session: &Session, _: &Params) -> Result<Value> {
    session.forget_pillar();
    Ok(true.into())
}

fn refresh_grains(session: &Session, params: &Params) -> Result<Value> {
    session.call("saltutil.forget_grains", Args::new())?;
    session.forget_grains();
    if params.flag("refresh_pillar", true) {
        session.forget_pillar();
    }
    Ok(true.into())
}
