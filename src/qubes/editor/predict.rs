//! What qubesd would do with a write. A real run heeds these refusals, so each must be certain;
//! the ones that are missing here are found when qubesd is asked.

use anyhow::{Context, Result, bail, ensure};

use super::Editor;
use super::uses::{QubeUse, is_on};
use crate::qubes::{
    DOM0, DeviceAssignment, Power, PropertyType, Qube, Release, Snapshot, Volume, check_name,
    properties,
};

const GIB: u64 = 1 << 30;
const LONGEST_SERVICE: usize = 48;

impl Editor {
    pub(super) fn predict_new_qube(
        &self,
        class: &str,
        name: &str,
        label: &str,
        template: Option<&str>,
    ) -> Result<Snapshot> {
        self.check_label(label)?;
        let template = match (class, template) {
            ("AppVM" | "DispVM", Some(given)) => Some(given.to_owned()),
            ("AppVM", None) => Some(self.admin.global_property("default_template")?.value),
            ("DispVM", None) => Some(self.admin.global_property("default_dispvm")?.value),
            (_, None) => None,
            (_, Some(_)) => bail!("a {class} has no template"),
        };
        if let Some(template) = &template {
            self.check_template(class, template)?;
        }
        let mut new = match &template {
            // A disposable starts with the settings of its template.
            Some(template) if class == "DispVM" => {
                let mut copy = self.snapshot(template)?.into_copy(name, class);
                copy.devices.clear();
                copy.features.shift_remove("preload-dispvm-max");
                copy.unset("autostart");
                copy.properties.shift_remove("template_for_dispvms");
                copy.declare("auto_cleanup", PropertyType::Bool);
                copy
            }
            _ => self.blank_qube(class, name)?,
        };
        check_new_name(&new.qube)?;
        new.set("label", label);
        new.set_tag("created-by-dom0", true);
        if let Some(template) = template {
            new.declare("template", PropertyType::Qube);
            new.set("template", &template);
        }
        Ok(new)
    }

    /// qubesd lists properties only for a qube that exists, so one of the nearest class lends their
    /// names and types.
    fn blank_qube(&self, class: &str, name: &str) -> Result<Snapshot> {
        let qubes = self.admin.list()?;
        let of_class = |class: &str| qubes.iter().find(|qube| qube.class == class);
        let classes = [class, "AppVM", "TemplateVM", "StandaloneVM", "AdminVM"];
        let model = classes.into_iter().find_map(of_class);
        let model = model.context("qubesd lists no qube, not even dom0")?;
        let volume = |size, snap_on_start: bool, save_on_stop| Volume {
            pool: String::new(),
            size,
            save_on_stop,
            snap_on_start,
            writable: true,
            revisions_to_keep: 0,
        };
        let is_app = class == "AppVM";
        let mut new = Snapshot {
            qube: Qube {
                name: name.to_owned(),
                class: class.to_owned(),
                state: Power::Halted,
                ..model.clone()
            },
            properties: self.admin.properties(&model.name)?,
            features: Default::default(),
            tags: Vec::new(),
            firewall: vec!["action=accept".to_owned()],
            devices: Vec::new(),
            volumes: [
                ("root".to_owned(), volume(10 * GIB, is_app, !is_app)),
                ("private".to_owned(), volume(2 * GIB, false, true)),
                ("volatile".to_owned(), volume(10 * GIB, false, false)),
            ]
            .into(),
        };
        if model.class != class {
            for &(property, kind) in properties::SETTABLE {
                new.declare(property, kind);
            }
        }
        new.properties.shift_remove("template");
        if class == "TemplateVM" {
            new.properties.shift_remove("template_for_dispvms");
        }
        for property in Vec::from_iter(new.properties.keys().cloned()) {
            new.unset(&property);
            self.follow_up(&mut new, &property)?;
        }
        Ok(new)
    }

    /// Fills in a default that later states and the pillar depend on, and what mirrors a property.
    pub(super) fn follow_up(&self, qube: &mut Snapshot, name: &str) -> Result<()> {
        let Some(property) = qube.properties.get_mut(name) else {
            return Ok(());
        };
        let has_global_default = match (name, qube.qube.class.as_str()) {
            (_, "DispVM") | ("netvm", "TemplateVM") => false,
            _ => matches!(name, "netvm" | "guivm" | "audiovm"),
        };
        if property.is_default && has_global_default {
            property.value = self
                .admin
                .global_property(&format!("default_{name}"))?
                .value;
        }
        let value = property.value.clone();
        if matches!(name, "guivm" | "audiovm") {
            let prefix = format!("{name}-");
            qube.tags.retain(|tag| !tag.starts_with(&prefix));
            qube.set_tag(&(prefix + &value), !value.is_empty());
        }
        Ok(())
    }

    /// `value` is `None` for the default.
    pub(super) fn check_property(
        &self,
        qube: &Snapshot,
        name: &str,
        value: Option<&str>,
    ) -> Result<()> {
        let current = qube.properties.get(name);
        let current = current.with_context(|| format!("it has no property '{name}'"))?;
        let qube = &qube.qube;
        match (name, value) {
            ("template", None) => bail!("a qube's template has no default to follow"),
            ("template", Some(template)) => self.check_move(qube, template),
            ("template_for_dispvms", None | Some("False")) if current.value == "True" => {
                self.check_unused(qube, |it| it.role == "template")
            }
            ("provides_network", Some("False")) if current.value == "True" => {
                self.check_unused(qube, |it| it.role == "netvm" && it.user.is_some())
            }
            (_, None) => Ok(()),
            ("netvm", Some(netvm)) if !netvm.is_empty() => self.check_netvm(qube, netvm),
            (_, Some(value)) => match current.kind {
                PropertyType::Label => self.check_label(value),
                PropertyType::Qube if !value.is_empty() => self.existing(value).map(drop),
                _ => Ok(()),
            },
        }
    }

    fn check_move(&self, qube: &Qube, template: &str) -> Result<()> {
        self.check_template(&qube.class, template)?;
        if self.defers_move(&qube.name) {
            return Ok(());
        }
        ensure!(
            qube.state == Power::Halted,
            "the template of a running qube cannot be changed"
        );
        if !is_on(&self.properties(&qube.name)?, "template_for_dispvms") {
            return Ok(());
        }
        let is_running = |user: &Qube| user.state != Power::Halted;
        self.check_unused(qube, |it| {
            it.role == "template" && it.user.as_ref().is_some_and(is_running)
        })
    }

    fn check_unused(&self, qube: &Qube, matters: impl Fn(&QubeUse) -> bool) -> Result<()> {
        let uses = self.uses_of(&qube.name)?.into_iter().filter(matters);
        let uses: Vec<_> = uses.map(|it| it.to_string()).collect();
        let name = &qube.name;
        if !uses.is_empty() {
            self.obstruct(format!("'{name}' is in use as {}", uses.join(", ")))?;
        }
        Ok(())
    }

    fn check_netvm(&self, qube: &Qube, netvm: &str) -> Result<()> {
        let is_halted = self.existing(netvm)?.state == Power::Halted;
        let provides = is_on(&self.properties(netvm)?, "provides_network");
        ensure!(provides, "'{netvm}' does not provide network");
        let mut path = vec![netvm.to_owned()];
        while let Some(hop) = path.last().filter(|hop| !hop.is_empty()) {
            ensure!(*hop != qube.name, "'{netvm}' would close a network loop");
            match self.properties(hop)?.swap_remove("netvm") {
                Some(next) if !path.contains(&next.value) => path.push(next.value),
                _ => break,
            }
        }
        // A start that is only planned would have started the qube's netvms with it.
        if is_halted && qube.state == Power::Running {
            let really = self.admin.qube(&qube.name)?;
            if really.is_some_and(|qube| qube.state == Power::Running) {
                self.obstruct(format!(
                    "a running qube cannot be connected to '{netvm}', which is halted"
                ))?;
            }
        }
        Ok(())
    }

    /// Only R4.2 refuses to assign a PCI device that is not there.
    pub(super) fn check_device(&self, qube: &Qube, device: &DeviceAssignment) -> Result<()> {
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
        if class == "DispVM" {
            ensure!(
                is_on(&self.properties(template)?, "template_for_dispvms"),
                "'{template}' is not a disposable template: its template_for_dispvms is not set"
            );
        } else {
            ensure!(
                found == "TemplateVM",
                "'{template}' is of class {found}, not a template"
            );
        }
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

pub(super) fn check_new_name(qube: &Qube) -> Result<()> {
    let name = qube.name.as_str();
    check_name(name)?;
    ensure!(
        !matches!(name, "none" | "default" | "Domain-0") && !name.ends_with("-dm"),
        "{name:?} cannot be a name: qubesd reserves 'none', 'default', 'Domain-0' and '*-dm'"
    );
    ensure!(
        qube.release() == Release::R4_3 || !name.contains('.'),
        "{name:?} cannot be a name: R4.2 allows no '.'"
    );
    Ok(())
}

pub(super) fn check_feature(qube: &Qube, name: &str, value: &str) -> Result<()> {
    if let Some(service) = name.strip_prefix("service.") {
        ensure!(
            (1..=LONGEST_SERVICE).contains(&service.len()),
            "the name of the service '{service}' must have 1 to {LONGEST_SERVICE} characters"
        );
    }
    if qube.release() == Release::R4_3 {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        ensure!(
            name.bytes().all(is_allowed),
            "the name of the feature '{name}' may hold only letters, digits, '_', '.' and '-'"
        );
        ensure!(
            !value.bytes().any(|byte| byte.is_ascii_control()),
            "the value of the feature '{name}' must be one line without control characters"
        );
    }
    Ok(())
}
