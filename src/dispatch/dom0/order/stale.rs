//! Which running qubes lack a change to their template.
//!
//! Each such qube gets a mark here, which holds for as long as that boot of the qube does. qubesd
//! calls a root outdated after any boot of its template, so the boots in which we changed nothing
//! are noted too.

use serde::{Deserialize, Serialize};

use crate::dispatch::dom0::power::current_boot;
use crate::dispatch::dom0::root_volume;
use crate::dispatch::dom0::shared_directory::SharedDirectory;
use crate::qubes::{Admin, Power, is_qube_name};

const DIRECTORY: &str = "/var/run/qubes/qubesctl-roots";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StaleMark {
    version: u32,
    pub qube: String,
    /// The qube itself, if it is a template whose change is saved only when it shuts down.
    pub template: String,
    xid: String,
    /// We are about to shut it down, and to start it again.
    is_restarting: bool,
}

/// A qube's root is as good as its template's, for as long as neither has run again.
#[derive(PartialEq, Serialize, Deserialize)]
struct SameRoot {
    version: u32,
    xid: String,
    /// Of the template's root. Each shutdown and each revert adds one.
    revisions: Vec<String>,
}

impl SameRoot {
    fn now(admin: &Admin, qube: &str, template: &str) -> Option<Self> {
        let revisions = root_volume::revisions(admin, template).ok();
        Some(Self {
            version: VERSION,
            xid: boot_of(admin, qube)?,
            revisions: revisions.filter(|all| !all.is_empty())?,
        })
    }

    /// No qube has such a name.
    fn file_of(qube: &str) -> String {
        format!("{qube}+same")
    }
}

/// Whether `template` has run since the qube started, other than in a run of ours that changed
/// nothing: by hand, say, or under an updater.
pub fn has_missed_a_boot(admin: &Admin, qube: &str, template: &str) -> bool {
    let noted = || {
        let directory = SharedDirectory::open(DIRECTORY).ok()?;
        serde_json::from_slice(&directory.read(&SameRoot::file_of(qube)).ok()?).ok()
    };
    let root = admin.names(qube, "admin.vm.volume.Info", "root");
    root.is_ok_and(|fields| fields.iter().any(|it| it == "is_outdated=True"))
        && noted().is_none_or(|noted| Some(noted) != SameRoot::now(admin, qube, template))
}

/// Without the note, the qube is only named in vain.
pub fn note_same_root(admin: &Admin, qube: &str, template: &str) {
    if let Some(note) = SameRoot::now(admin, qube, template) {
        let _ = SharedDirectory::open_or_create(DIRECTORY).and_then(|directory| {
            directory.replace(&SameRoot::file_of(qube), &serde_json::to_vec(&note)?)
        });
    }
}

/// The running qubes that see their template's changes only after a restart, and the running
/// templates that keep theirs back.
pub fn needs_restart(admin: &Admin) -> Vec<StaleMark> {
    let marks = marked().into_iter();
    marks.filter_map(|qube| of(admin, &qube)).collect()
}

/// Qubes that a killed run had shut down for a restart, unless a live one is doing so just now.
pub fn left_halted(admin: &Admin) -> Vec<String> {
    let mut qubes = marked();
    qubes.retain(|qube| {
        read(qube).is_some_and(|mark| mark.is_restarting)
            && matches!(admin.power(qube), Ok(Power::Halted))
    });
    qubes
}

pub fn of(admin: &Admin, qube: &str) -> Option<StaleMark> {
    read(qube).filter(|mark| boot_of(admin, qube).is_some_and(|xid| xid == mark.xid))
}

/// Does nothing to a qube that is not running.
pub fn mark(admin: &Admin, qube: &str, template: &str, is_restarting: bool) {
    let Some(xid) = boot_of(admin, qube) else {
        return;
    };
    let mark = StaleMark {
        version: VERSION,
        qube: qube.to_owned(),
        template: template.to_owned(),
        xid,
        is_restarting,
    };
    let written = SharedDirectory::open_or_create(DIRECTORY)
        .and_then(|directory| directory.replace(qube, &serde_json::to_vec(&mark)?));
    if let Err(error) = written {
        tracing::warn!("cannot note in {DIRECTORY} that {qube} needs a restart: {error}");
    }
}

pub fn clear(qube: &str) {
    if let Ok(directory) = SharedDirectory::open(DIRECTORY) {
        directory.remove(qube);
    }
}

fn marked() -> Vec<String> {
    let names = SharedDirectory::open(DIRECTORY).and_then(|directory| directory.names());
    let mut names = names.unwrap_or_default();
    names.retain(|name| is_qube_name(name));
    names.sort();
    names
}

fn read(qube: &str) -> Option<StaleMark> {
    let bytes = SharedDirectory::open(DIRECTORY).ok()?.read(qube).ok()?;
    let mark: StaleMark = serde_json::from_slice(&bytes).ok()?;
    (mark.version == VERSION && mark.qube == qube && is_qube_name(&mark.template)).then_some(mark)
}

fn boot_of(admin: &Admin, qube: &str) -> Option<String> {
    current_boot(admin, qube).ok().flatten()
}
