//! The qubes that a selftest makes. Their names show that they are ours, also after a kill.

use anyhow::{Context, Result};

use crate::dispatch::dom0::claims::Claim;
use crate::dispatch::dom0::disposable;
use crate::dispatch::dom0::log::LOG_DIRECTORY;
use crate::dispatch::dom0::power::power_permit;
use crate::dispatch::dom0::shared_directory::SharedDirectory;
use crate::qubes::{Admin, Editor, Qube};

/// Their tag, and the start of their names.
pub const TAG: &str = "qubesctl-selftest";
const DIGITS: usize = 8;
/// A qube comes before those that it may name.
const ROLES: [char; 3] = ['a', 'd', 't'];

pub struct Throwaways {
    /// Based on `template`.
    pub app: String,
    /// Based on it too, for preloaded disposables.
    pub disposable_template: String,
    /// A clone of the template that is tried.
    pub template: String,
}

impl Throwaways {
    pub fn with_fresh_names() -> Self {
        let number = fastrand::u32(..);
        let [app, disposable_template, template] =
            ROLES.map(|role| format!("{TAG}-{role}{number:0DIGITS$x}"));
        Self {
            app,
            disposable_template,
            template,
        }
    }

    pub fn make(&self, admin: &Admin, source: &str) -> Result<()> {
        let editor = Editor::writing(admin.clone(), power_permit());
        editor.clone_qube(&editor.existing(source)?, &self.template)?;
        let clone = editor.existing(&self.template)?;
        for class in editor.device_classes()? {
            for device in editor.assignments(&clone, &class)? {
                editor.set_assigned(&clone, &device, false)?;
            }
        }
        mark(&editor, &self.template)?;
        self.make_app(admin, &self.app)
    }

    pub fn make_app(&self, admin: &Admin, name: &str) -> Result<()> {
        let editor = Editor::writing(admin.clone(), power_permit());
        editor.create("AppVM", name, "gray", Some(&self.template))?;
        mark(&editor, name)
    }
}

fn mark(editor: &Editor, name: &str) -> Result<()> {
    editor.set_tag(name, TAG, true)?;
    editor.set_feature(name, "internal", Some("1"))?;
    for (property, value) in [
        ("netvm", ""),
        ("autostart", "False"),
        ("include_in_backups", "False"),
    ] {
        editor.set_property(name, property, Some(value))?;
    }
    Ok(())
}

fn role_of(name: &str) -> Option<char> {
    let mut rest = name.strip_prefix(TAG)?.strip_prefix('-')?.chars();
    let role = rest.next().filter(|role| ROLES.contains(role))?;
    (rest.as_str().len() == DIGITS && rest.all(|digit| digit.is_ascii_hexdigit())).then_some(role)
}

/// Removes every throw-away qube, with its disposables and logs, and names them.
pub fn remove_all(admin: &Admin) -> Result<Vec<String>> {
    let mut ours = Vec::from_iter(admin.list()?.into_iter().map(|qube| qube.name));
    ours.retain(|name| role_of(name).is_some());
    ours.sort();
    let mut outcome = Ok(());
    for name in &ours {
        let removed = remove(admin, name).with_context(|| format!("'{name}' is left"));
        outcome = outcome.and(removed);
    }
    outcome.map(|()| ours)
}

fn remove(admin: &Admin, name: &str) -> Result<()> {
    let preloaded = admin.feature(name, "preload-dispvm")?.unwrap_or_default();
    if role_of(name) == Some('d') {
        // Or qubesd would preload another for each that goes.
        admin.remove_feature(power_permit(), name, "preload-dispvm-max")?;
    }
    let is_its_disposable = |qube: &&Qube| {
        let template = || admin.property(&qube.name, "template");
        let serves_it =
            disposable::is_our_name(&qube.name) && qube.name.contains(&format!("-{name:.12}_"));
        qube.class == "DispVM" && (serves_it || template().is_ok_and(|it| it.value == name))
    };
    for qube in admin.list()?.iter().filter(is_its_disposable) {
        // A live run has the claim on its own.
        if let Some(claim) = Claim::try_take(&qube.name)? {
            disposable::remove(admin, &qube.name)?;
            claim.clear_record();
        }
    }
    disposable::remove(admin, name)?;
    preloaded
        .split_whitespace()
        .for_each(disposable::remove_logs);
    if let Ok(logs) = SharedDirectory::open(LOG_DIRECTORY) {
        logs.remove(&format!("mgmt-{name}.log"));
    }
    Ok(())
}
