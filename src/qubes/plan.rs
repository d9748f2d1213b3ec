//! What a dry run would have done so far, so that each state sees the work of those before it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Admin, Assignment, DOM0, Editor, Power, PropertyType, Qube, Release, Snapshot, Volume,
    check_name,
};

const GIB: u64 = 1 << 30;

/// The qubes that a dry run has touched. `None` stands for one that it would have removed.
#[derive(Default)]
pub struct Plan(pub(super) RefCell<HashMap<String, Option<Snapshot>>>);

impl Plan {
    pub(super) fn put(&self, snapshot: Snapshot) {
        self.0
            .borrow_mut()
            .insert(snapshot.qube.name.clone(), Some(snapshot));
    }

    /// Adds the qubes that would have been created, and takes out those that would be gone.
    pub(super) fn amend_names(&self, names: &mut BTreeSet<String>) {
        let qubes = self.0.borrow();
        names.extend(qubes.keys().cloned());
        names.retain(|name| !matches!(qubes.get(name), Some(None)));
    }
}

/// Predictions of what qubesd would do. They catch the common refusals, not all.
impl Editor {
    pub(super) fn predict_new_qube(
        &self,
        class: &str,
        name: &str,
        label: &str,
        template: Option<&str>,
    ) -> Result<Snapshot> {
        check_name(name)?;
        self.check_label(label)?;
        let template = match (class, template) {
            ("AppVM" | "DispVM", Some(given)) => Some(given.to_owned()),
            ("AppVM", None) => Some(self.admin.global_property("default_template")?.value),
            ("DispVM", None) => Some(self.admin.global_property("default_dispvm")?.value),
            ("TemplateVM" | "StandaloneVM" | "RemoteVM", None) => None,
            ("TemplateVM" | "StandaloneVM" | "RemoteVM", Some(_)) => {
                bail!("a {class} has no template")
            }
            _ => bail!("'{class}' is not a class of qube"),
        };
        let mut new = match &template {
            // A disposable starts with the settings of its template.
            Some(template) if class == "DispVM" => {
                let mut copy = self.snapshot(template)?.into_copy(name, class);
                let allowed = copy.property_value("template_for_dispvms") == Some("True");
                ensure!(
                    allowed,
                    "'{template}' is not a disposable template: its template_for_dispvms is not set"
                );
                copy.devices.clear();
                copy.unset("template_for_dispvms");
                copy.declare("auto_cleanup", PropertyType::Bool);
                copy
            }
            _ => blank_qube(&self.admin, class, name)?,
        };
        new.set("label", label);
        new.properties.shift_remove("template");
        if let Some(template) = template {
            self.check_template(class, &template)?;
            new.declare("template", PropertyType::Qube);
            new.set("template", &template);
        }
        Ok(new)
    }

    pub(super) fn check_property(&self, qube: &Snapshot, name: &str, value: &str) -> Result<()> {
        let kind = qube
            .properties
            .get(name)
            .with_context(|| format!("'{}' has no property '{name}'", qube.qube.name))?
            .kind;
        match (name, kind) {
            ("template", _) => {
                ensure!(
                    qube.qube.state == Power::Halted,
                    "the template of a running qube cannot be changed"
                );
                self.check_template(&qube.qube.class, value)
            }
            (_, PropertyType::Label) => self.check_label(value),
            (_, PropertyType::Qube) if value.is_empty() => Ok(()),
            ("netvm", _) => {
                self.existing(value)?;
                let provides = self
                    .properties(value)?
                    .get("provides_network")
                    .is_some_and(|it| it.value == "True");
                ensure!(provides, "'{value}' does not provide network");
                Ok(())
            }
            (_, PropertyType::Qube) => self.existing(value).map(drop),
            _ => Ok(()),
        }
    }

    /// Only R4.2 refuses to assign a PCI device that is not there.
    pub(super) fn check_device(&self, qube: &Qube, device: &Assignment) -> Result<()> {
        if qube.release() == Release::R4_2 && device.class == "pci" {
            let present = self
                .admin
                .names(DOM0, "admin.vm.device.pci.Available", "")?;
            let is_it = |line: &String| line.split(' ').next() == Some(&device.port);
            ensure!(present.iter().any(is_it), "{device} does not exist");
        }
        Ok(())
    }

    fn check_template(&self, class: &str, template: &str) -> Result<()> {
        let found = self.existing(template)?.class;
        ensure!(
            class != "AppVM" || found == "TemplateVM",
            "'{template}' is of class {found}, not a template"
        );
        Ok(())
    }

    fn check_label(&self, label: &str) -> Result<()> {
        let labels = self.admin.names(DOM0, "admin.label.List", "")?;
        // qubesd also takes a label's number.
        let known = labels.iter().any(|known| known == label) || label.parse::<u8>().is_ok();
        ensure!(
            known,
            "there is no label '{label}'; there are {}",
            labels.join(", ")
        );
        Ok(())
    }
}

/// qubesd lists properties only for a qube that exists, so one of the nearest class lends their names and types.
fn blank_qube(admin: &Admin, class: &str, name: &str) -> Result<Snapshot> {
    let qubes = admin.list()?;
    let of_class = |class: &str| qubes.iter().find(|qube| qube.class == class);
    let model = [class, "AppVM", "TemplateVM", "StandaloneVM"]
        .into_iter()
        .find_map(of_class);
    let model = model.context("a dry run cannot preview the very first qube")?;
    let mut properties = admin.properties(&model.name)?;
    for property in properties.values_mut() {
        property.is_default = true;
        property.value.clear();
    }
    let volume = |size, snap_on_start: bool| Volume {
        pool: String::new(),
        size,
        save_on_stop: !snap_on_start,
        snap_on_start,
        writable: true,
        revisions_to_keep: 0,
    };
    Ok(Snapshot {
        qube: Qube {
            name: name.to_owned(),
            class: class.to_owned(),
            state: Power::Halted,
            ..model.clone()
        },
        properties,
        features: Default::default(),
        tags: vec!["created-by-dom0".to_owned()],
        firewall: vec!["action=accept".to_owned()],
        devices: Vec::new(),
        volumes: [
            ("root".to_owned(), volume(10 * GIB, class == "AppVM")),
            ("private".to_owned(), volume(2 * GIB, false)),
        ]
        .into(),
    })
}
