//! `pkg.*`: packages that are to be installed, removed, upgraded or held.

mod hold;
mod install;
mod remove;
mod upgrade;

use crate::engine::{Outcome, State, StateBody};
use crate::modules::pkg::Transaction;

/// Adds the options that every state hands to the package manager. As in Salt, apt's options are
/// no error under dnf and the reverse, so that one state serves both.
macro_rules! with_manager_options {
    ($own:literal) => {
        concat!(
            $own,
            " pkgs normalize refresh cache_valid_time fromrepo repo skip_verify skip_suggestions install_recommends \
             only_upgrade force_yes force_conf_new enablerepo disablerepo disableexcludes setopt sysupgrade env"
        )
    };
}

const UNSUPPORTED: &str =
    "pkg_verify resolve_capabilities debconf advisory_ids branch diff_attr root";
const REMOVING: &str = "pkgs version normalize ignore_epoch setopt env";

pub const STATES: &[State] = &[
    State::host(
        "pkg.installed",
        "Installs packages, at any version or at a given one.",
        with_manager_options!(
            "version sources allow_updates ignore_epoch reinstall hold update_holds saltenv verify_ssl"
        ),
        install::installed,
    )
    .unsupported(UNSUPPORTED)
    .on_watch(StateBody::Host(install::installed)),
    State::host(
        "pkg.latest",
        "Installs packages, and upgrades them when a newer version can be had.",
        with_manager_options!("update_holds watch_flags"),
        upgrade::latest,
    )
    .unsupported("sources resolve_capabilities debconf branch diff_attr root")
    .on_watch(StateBody::Host(upgrade::latest)),
    State::host(
        "pkg.uptodate",
        "Upgrades every package.",
        with_manager_options!("dist_upgrade allow_downgrades exclude security minimal obsoletes"),
        upgrade::uptodate,
    )
    .unsupported("resolve_capabilities downloadonly download_only branch diff_attr root"),
    State::host(
        "pkg.downloaded",
        "Downloads packages into the package manager's cache.",
        with_manager_options!("version ignore_epoch"),
        install::downloaded,
    )
    .unsupported(UNSUPPORTED),
    State::host(
        "pkg.removed",
        "Removes packages.",
        REMOVING,
        remove::removed,
    )
    .unsupported("root")
    .on_watch(StateBody::Host(remove::removed)),
    State::host(
        "pkg.purged",
        "Removes packages with their configuration.",
        REMOVING,
        remove::purged,
    )
    .unsupported("root")
    .on_watch(StateBody::Host(remove::purged)),
    State::host(
        "pkg.held",
        "Keeps packages at their installed version.",
        "pkgs replace",
        hold::held,
    )
    .unsupported("version"),
    State::host(
        "pkg.unheld",
        "Lets held packages be upgraded again.",
        "pkgs all",
        hold::unheld,
    )
    .unsupported("version"),
];

/// A failed transaction fails the state and keeps its changes; `verify` judges one that succeeded.
fn conclude(
    transaction: Transaction,
    verify: impl FnOnce(&crate::data::Map) -> anyhow::Result<Outcome>,
) -> Outcome {
    let Transaction { changes, result } = transaction;
    let mut outcome = result
        .and_then(|()| verify(&changes))
        .unwrap_or_else(Outcome::from);
    let verified = std::mem::replace(&mut outcome.changes, changes);
    outcome.changes.extend(verified);
    outcome
}
