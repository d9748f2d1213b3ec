//! Features, tags and notes.

use super::call::{Call, Refusal, Reply, done, lines, refuse, require};
use super::model::{DOM0, Model};
use crate::release::Release;

const VALUE_ERROR: &str = "QubesValueError";

pub fn feature(model: &mut Model, call: &Call, action: &str) -> Reply {
    if action == "Set" {
        return set_feature(model, call);
    }
    call.no_payload()?;
    let (qube, name) = (model.qube(&call.qube)?, call.argument.as_str());
    let dom0 = model.qube(DOM0)?;
    let holders = match action {
        "List" if name.is_empty() => return lines(qube.features.keys()),
        "Get" | "Remove" => vec![qube],
        "CheckWithTemplate" => model.lineage(qube).collect(),
        "CheckWithNetvm" => model.network_path(qube).collect(),
        "CheckWithAdminVM" => vec![qube, dom0],
        "CheckWithTemplateAndAdminVM" => model.lineage(qube).chain([dom0]).collect(),
        _ => return Err(Refusal::Silence),
    };
    let Some(value) = holders
        .iter()
        .find_map(|holder| holder.features.get(name))
        .cloned()
    else {
        return refuse(
            "QubesFeatureNotFoundError",
            format!("Feature not set for domain {}: {name}", call.qube),
        );
    };
    if action != "Remove" {
        return Ok(value);
    }
    model.qube_mut(&call.qube)?.features.shift_remove(name);
    done()
}

fn set_feature(model: &mut Model, call: &Call) -> Reply {
    let (name, value) = (call.argument.as_str(), call.payload.as_str());
    require(value.is_ascii())?;
    if model.release == Release::R43 {
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        {
            return refuse(VALUE_ERROR, "feature name contains illegal characters");
        }
        if value.chars().any(|c| c.is_ascii_control()) {
            return refuse(
                VALUE_ERROR,
                format!("{name} value contains illegal characters"),
            );
        }
        require(name != super::preload::LIST)?;
        if name == super::preload::MAXIMUM && !value.chars().all(|c| c.is_ascii_digit()) {
            return refuse(VALUE_ERROR, "Invalid preload-dispvm-max value: not a digit");
        }
    }
    let qube = model.qube_mut(&call.qube)?;
    match name.strip_prefix("service.") {
        Some("") => return refuse(VALUE_ERROR, "Service name cannot be empty"),
        Some(service) if service.len() > 48 => {
            return refuse(VALUE_ERROR, "Service name must not exceed 48 bytes");
        }
        // This one is never stored: it is an old way to switch memory balancing.
        Some("meminfo-writer") => {
            if value.is_empty() {
                qube.set("maxmem", 0);
            } else if qube.own("maxmem") == Some("0") {
                qube.properties.remove("maxmem");
            }
            return done();
        }
        _ => {}
    }
    qube.features.insert(name.to_owned(), value.to_owned());
    // qubesd checks these only after it has stored them.
    model.check_persistence(name, value)?;
    match name.strip_prefix("vm-config.") {
        Some(key) if key.len() > 46 => {
            refuse(VALUE_ERROR, "VM config name must not exceed 46 bytes")
        }
        Some(key) if !key.starts_with(|c: char| c.is_ascii_alphabetic()) => {
            refuse(VALUE_ERROR, "Config name must start with an ASCII letter")
        }
        _ => done(),
    }
}

pub fn tag(model: &mut Model, call: &Call, action: &str) -> Reply {
    call.no_payload()?;
    let (tags, tag) = (&mut model.qube_mut(&call.qube)?.tags, &call.argument);
    match action {
        "List" if tag.is_empty() => lines(tags.iter()),
        "Get" => Ok(u8::from(tags.contains(tag)).to_string()),
        "Set" => {
            require(
                tag.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            )?;
            // A new `created-by-` tag is refused, but only after it has been stored.
            let is_new = tags.insert(tag.clone());
            require(!(is_new && tag.starts_with("created-by-"))).and_then(|()| done())
        }
        "Remove" if tags.remove(tag) => done(),
        "Remove" => refuse(
            "QubesTagNotFoundError",
            format!("Tag not set for domain {}: {tag}", call.qube),
        ),
        _ => Err(Refusal::Silence),
    }
}

pub fn notes(model: &mut Model, call: &Call, action: &str) -> Reply {
    let notes = &mut model.qube_mut(&call.qube)?.notes;
    match action {
        "Get" => call.bare().map(|()| notes.clone()),
        "Set" if call.argument.is_empty() => {
            notes.clone_from(&call.payload);
            done()
        }
        _ => Err(Refusal::Silence),
    }
}

impl Model {
    /// R4.3's `custom-persist.*`: a path, or `TYPE:USER:GROUP:MODE:PATH`.
    fn check_persistence(&self, name: &str, value: &str) -> Result<(), Refusal> {
        let is_well_formed = match value.splitn(5, ':').collect::<Vec<_>>()[..] {
            _ if value.starts_with('/') => true,
            ["file" | "dir", _, _, mode, path] => {
                u16::from_str_radix(mode, 8).is_ok_and(|mode| mode <= 0o7777)
                    && path.starts_with('/')
            }
            _ => false,
        };
        if self.release == Release::R43 && name.starts_with("custom-persist.") && !is_well_formed {
            return refuse(VALUE_ERROR, format!("invalid value format: '{value}'"));
        }
        Ok(())
    }

    /// A malformed feature that was stored keeps its qube from starting.
    pub fn check_features(&self, qube: &str) -> Result<(), Refusal> {
        let mut features = self.qube(qube)?.features.iter();
        features.try_for_each(|(name, value)| self.check_persistence(name, value))
    }

    /// Records what a qube's `qubes.NotifyUpdates` call says.
    pub fn note_updates(&mut self, source: &str, available: bool) -> Result<(), Refusal> {
        let qube = self.qube(source)?;
        let owner = self.lineage(qube).last().unwrap_or(qube);
        // An app qube can only hint that its template has updates, and only while its view is current.
        if owner.name != source && !(available && owner.is_halted() && !self.is_outdated(qube)) {
            return Ok(());
        }
        let owner = owner.name.clone();
        let qube = self.qube_mut(&owner)?;
        let now = jiff::ZonedDateTime::now()
            .strftime("%Y-%m-%d %H:%M:%S")
            .to_string();
        if !available && qube.has_feature("updates-available") {
            qube.features.insert("last-update".into(), now.clone());
        }
        qube.features.insert(
            "updates-available".into(),
            if available { "1" } else { "" }.into(),
        );
        qube.features.insert("last-updates-check".into(), now);
        Ok(())
    }
}
