//! Listing, creating and removing qubes.

use std::collections::BTreeSet;

use super::call::{Call, Refusal, Reply, done, lines, refuse, require};
use super::model::{Class, DOM0, Model, Qube, random, random_hex};
use super::properties::{OF_HOST, Type};
use super::property_changes::{
    check_is_disposable_template, follow_up, not_a_template, python_repr,
};
use super::volumes::{self, Volumes};

/// What a disposable does not take over from its template.
const NOT_COPIED: [&str; 8] = [
    "autostart",
    "backup_timestamp",
    "installed_by_rpm",
    "name",
    "qid",
    "template",
    "template_for_dispvms",
    "uuid",
];

pub fn list(model: &Model, call: &Call) -> Reply {
    call.bare()?;
    let others = model
        .qubes
        .values()
        .filter(|qube| call.qube == DOM0 && qube.name != DOM0);
    lines(
        [model.qube(&call.qube)?]
            .into_iter()
            .chain(others)
            .map(|qube| {
                let uuid = model.release.pick(
                    String::new(),
                    format!(" uuid={}", model.value(qube, "uuid")),
                );
                format!(
                    "{} class={} state={}{uuid}",
                    qube.name,
                    qube.class.name(),
                    qube.power_state()
                )
            }),
    )
}

pub fn create(model: &mut Model, call: &Call, class: &str, in_pool: bool) -> Reply {
    let class = Class::ALL
        .into_iter()
        .find(|&known| known.name() == class && known != Class::Admin);
    let class = class
        .filter(|_| call.qube == DOM0 && call.payload.is_ascii())
        .ok_or(Refusal::Silence)?;
    let template = match (call.argument.as_str(), class) {
        ("", Class::App) => Some(model.global("default_template")),
        ("", Class::Disposable) => Some(model.global("default_dispvm")),
        ("", _) => None,
        (template, _) if class.has_template() => Some(template.to_owned()),
        _ => {
            return refuse(
                "QubesValueError",
                format!("{} cannot be based on template", class.name()),
            );
        }
    };
    let (mut name, mut label) = (None, None);
    for option in call.payload.split(' ') {
        match option.split_once('=') {
            Some(("name", value)) => name = model.check_name(value).map(|()| Some(value))?,
            Some(("label", value)) => {
                require(value.starts_with(char::is_alphabetic) && !value.contains('\n'))?;
                label = Some(model.label(value)?.name.clone());
            }
            Some((
                "pool" | "pool:root" | "pool:private" | "pool:volatile" | "pool:kernel",
                pool,
            )) if in_pool => {
                if ![volumes::POOL, volumes::KERNEL_POOL].contains(&pool) {
                    return refuse("QubesException", format!("Unknown storage pool {pool}"));
                }
            }
            _ => return Err(Refusal::Silence),
        }
    }
    let (name, label) = name.zip(label).ok_or(Refusal::Silence)?;
    model
        .add(name, class, template.as_deref(), model.free_dispid())?
        .set("label", label);
    done()
}

pub fn remove(model: &mut Model, call: &Call) -> Reply {
    call.bare()?;
    let (qube, name) = (model.qube(&call.qube)?, &call.qube);
    if qube.class == Class::Admin {
        return refuse("QubesVMInUseError", "'dom0' cannot be removed");
    }
    if !qube.is_halted() {
        return refuse(
            "QubesVMNotHaltedError",
            format!("Domain is not powered off: '{name}'"),
        );
    }
    if model.is_on(qube, "installed_by_rpm") {
        return refuse(
            "QubesVMInUseError",
            format!("VM installed by package manager: {name}"),
        );
    }
    let host_uses_it = OF_HOST
        .iter()
        .any(|&(property, kind)| kind == Type::Qube && model.global(property) == *name);
    let uses_it = |other: &Qube| {
        let is_its_preload = model.is_preloaded(other) && other.own("template") == Some(name);
        !is_its_preload
            && model
                .properties_of(other)
                .any(|(property, kind)| kind == Type::Qube && other.own(property) == Some(name))
    };
    if host_uses_it
        || model
            .qubes
            .values()
            .filter(|other| other.name != *name)
            .any(uses_it)
    {
        let gap = model.release.pick("", "  ");
        let advice = "see 'journalctl -u qubesd -e' in dom0 for details";
        return refuse(
            "QubesVMInUseError",
            format!("Domain is in use: '{name}';{gap}{advice}"),
        );
    }
    model.qubes.remove(name);
    done()
}

impl Model {
    /// Adds a halted `dispNNNN` that goes when it stops, and returns its name.
    pub fn add_unnamed_disposable(&mut self, template: &str) -> Reply {
        if !self.is_on(self.qube(template)?, "template_for_dispvms") {
            let message = self.release.pick(
                "Refusing to create DispVM out of this AppVM, because template_for_dispvms=False",
                "Refusing to create disposable out of app qube which has template_for_dispvms=False",
            );
            return refuse("QubesException", message);
        }
        let dispid = self.free_dispid();
        let qube = self.add(
            &format!("disp{dispid}"),
            Class::Disposable,
            Some(template),
            dispid,
        )?;
        qube.set("auto_cleanup", "True");
        qube.tags.insert("disp-created-by-dom0".into());
        Ok(qube.name.clone())
    }

    /// Takes from a new qube what it has copied from its template.
    pub fn drop_inherited_settings(&mut self, name: &str) -> Result<(), Refusal> {
        const ITS_OWN: [&str; 6] = ["dispid", "label", "name", "qid", "template", "uuid"];
        let qube = self.qube_mut(name)?;
        qube.properties
            .retain(|property, _| ITS_OWN.contains(&property.as_str()));
        qube.features.clear();
        qube.tags.retain(|tag| tag.starts_with("created-by-"));
        qube.firewall = vec!["action=accept".into()];
        follow_up(self, name, "guivm")?;
        follow_up(self, name, "audiovm")
    }

    fn free_dispid(&self) -> u64 {
        let mut dispid = 1000 + random() % 9000;
        while self.qubes.contains_key(&format!("disp{dispid}")) {
            dispid += 1;
        }
        dispid
    }

    fn add(
        &mut self,
        name: &str,
        class: Class,
        template: Option<&str>,
        dispid: u64,
    ) -> Result<&mut Qube, Refusal> {
        let template = template.map(|template| self.qube(template)).transpose()?;
        if self.qubes.contains_key(name) {
            return refuse("QubesValueError", format!("VM {name} already exists"));
        }
        let volumes = Volumes::new(if class.has_template() {
            Default::default()
        } else {
            self.fresh_root.clone()
        });
        let mut qube = Qube {
            name: name.into(),
            class,
            firewall: vec!["action=accept".into()],
            volumes,
            ..Qube::default()
        };
        if let Some(template) = template {
            if class == Class::Disposable {
                check_is_disposable_template(self, template)?;
                copy_settings(template, &mut qube);
                qube.set("dispid", dispid);
            } else if template.class != Class::Template {
                return Err(not_a_template(template, &python_repr(self, template)));
            }
            qube.set("template", &template.name);
        }
        let qids: BTreeSet<u64> = self
            .qubes
            .values()
            .map(|qube| self.number(qube, "qid"))
            .collect();
        qube.set(
            "qid",
            (1..).find(|qid| !qids.contains(qid)).unwrap_or_default(),
        );
        qube.set("name", name);
        qube.set("uuid", [8, 4, 4, 4, 12].map(random_hex).join("-"));
        qube.tags.insert("created-by-dom0".into());
        self.qubes.insert(name.into(), qube);
        follow_up(self, name, "guivm")?;
        follow_up(self, name, "audiovm")?;
        self.qube_mut(name)
    }
}

fn copy_settings(template: &Qube, disposable: &mut Qube) {
    disposable.properties.clone_from(&template.properties);
    disposable
        .properties
        .retain(|name, _| !NOT_COPIED.contains(&name.as_str()));
    disposable.features.clone_from(&template.features);
    disposable
        .features
        .retain(|name, _| !name.starts_with(super::preload::LIST));
    disposable.tags.clone_from(&template.tags);
    disposable.firewall.clone_from(&template.firewall);
}
