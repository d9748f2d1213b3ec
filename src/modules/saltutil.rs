//! `saltutil.*`. No run depends on these: the Qubes modules are built in, and nothing is cached
//! from one run to the next.

use std::cell::RefCell;

use anyhow::Result;

use crate::data::arguments::{Ignored, Keywords};
use crate::data::{Args, Map, Value};
use crate::engine::{Function, PillarSource, Session};
use crate::render::Environment;
use crate::tree::extensions;
use crate::tree::grains::on_demand;
use crate::{arguments, function};

arguments! {
    struct SyncArguments {
        _saltenv: Ignored,
        _refresh: Ignored,
        _kwargs: Keywords,
    }
}

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Controller, "saltutil.sync_all", "Copies a user's own modules to the cache, and names those that changed.", (_how: SyncArguments), |session| sync_all(session)),
    function!(Controller, "saltutil.sync_modules", "The same for `_modules`.", (_how: SyncArguments), |session| sync(session, "modules")),
    function!(Controller, "saltutil.sync_states", "The same for `_states`.", (_how: SyncArguments), |session| sync(session, "states")),
    function!(Controller, "saltutil.sync_grains", "The same for `_grains`.", (_how: SyncArguments), |session| sync(session, "grains")),
    function!(Controller, "saltutil.sync_pillar", "The same for `_pillar`.", (_how: SyncArguments), |session| sync(session, "pillar")),
    function!(Controller, "saltutil.sync_renderers", "The same for `_renderers`.", (_how: SyncArguments), |session| sync(session, "renderers")),
    function!(Controller, "saltutil.sync_utils", "The same for `_utils`.", (_how: SyncArguments), |session| sync(session, "utils")),
    function!(Controller, "saltutil.clear_cache", "Removes those copies.", (), |session| clear_cache(session)),
    function!(Controller, "saltutil.refresh_pillar", "Renders the pillar again when it is next used.", (_kwargs: Keywords), |session| refresh_pillar(session)),
    function!(Controller, "saltutil.pillar_refresh", "The same as `saltutil.refresh_pillar`.", (_kwargs: Keywords), |session| refresh_pillar(session)),
    function!(Controller, "saltutil.refresh_grains", "Collects the grains again when they are next used.", (refresh_pillar: bool = true, _clean_pillar_cache: Ignored), |session| refresh_grains(session, refresh_pillar)),
    function!(Anywhere, "saltutil.refresh_modules", "Does nothing: modules are never stale.", (_kwargs: Keywords), |_| Ok(true.into())),
    function!(Host, on_demand::FUNCTION, "Works out those of Salt's grains that are found only when they are read.", (names: Vec<String>), |machine| {
        let found = machine.memory::<GrainsOnDemand>();
        let grains = on_demand::work_out(&names, &*machine.grains()?, &mut found.0.borrow_mut());
        Ok(grains.into())
    }),
    function!(Host, "saltutil.forget_grains", "The host's half of `saltutil.refresh_grains`.", (), |machine| {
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

fn sync_all(session: &Session) -> Result<Value> {
    if has_cache(session) && session.permit().is_none() {
        return Ok(session.hold("saltutil.sync_all"));
    }
    let with_changes = |kind: &&'static str| Ok((*kind, sync(session, kind)?));
    let changes: Result<Map> = extensions::KINDS.iter().map(with_changes).collect();
    Ok(changes?.into())
}

fn clear_cache(session: &Session) -> Result<Value> {
    let Some(permit) = session.permit() else {
        return Ok(session.hold("saltutil.clear_cache"));
    };
    for kind in extensions::KINDS.iter().filter(|_| has_cache(session)) {
        extensions::remove_copies(permit, session.config(), kind, &[])?;
    }
    Ok(true.into())
}

fn refresh_pillar(session: &Session) -> Result<Value> {
    session.forget_pillar();
    Ok(true.into())
}

fn refresh_grains(session: &Session, with_pillar: bool) -> Result<Value> {
    session.call("saltutil.forget_grains", Args::new())?;
    session.forget_grains();
    if with_pillar {
        session.forget_pillar();
    }
    Ok(true.into())
}
