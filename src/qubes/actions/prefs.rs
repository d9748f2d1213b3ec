//! A qube's properties.

use anyhow::{Result, bail, ensure};

use super::settings::{Settings, line, property_name, rank, shown};
use super::{Action, BareWords, QubeJob, pci};
use crate::arguments;
use crate::data::Map;
use crate::data::arguments::{Arguments, Keywords};

arguments! {
    pub struct Prefs {
        get: Vec<String> = [],
        set: Vec<Map> = [],
        action: Option<String>,
        properties: Keywords,
    }
}

enum PrefsRequest {
    /// No name stands for all.
    List(Vec<String>),
    Set(Settings),
}

impl Prefs {
    fn request(&self) -> Result<PrefsRequest> {
        let mut given = self.properties.0.clone();
        self.set.iter().for_each(|more| given.extend(more));
        let mut asked = self.get.clone();
        match self.action.as_deref() {
            Some("get" | "gry") => asked.extend(given.keys().map(ToString::to_string)),
            None | Some("set" | "list") if given.is_empty() => {}
            None | Some("set" | "list") => {
                ensure!(
                    asked.is_empty(),
                    "'{}' has no value: give either properties to set, or names to list",
                    asked.join("', '")
                );
                return Settings::read(&given, Self::DECLARED, |_| false).map(PrefsRequest::Set);
            }
            Some(other) => bail!("'action' must be get, set or list, not '{other}'"),
        }
        Ok(PrefsRequest::List(
            asked.iter().map(|key| property_name(key)).collect(),
        ))
    }
}

impl Action for Prefs {
    const NAME: &str = "qvm.prefs";
    const SUMMARY: &str = "Set a qube's properties, or list them";
    const CHANGES_KEY: Option<&str> = Some("qvm.create");
    const BARE_WORDS: BareWords = BareWords::ItemsOf("get");
    const NEEDS_REHEARSAL: bool = true;
    type Flags = ();

    fn check(&self) -> Result<()> {
        self.request().map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        match self.request()? {
            PrefsRequest::List(keys) => list(job, keys),
            PrefsRequest::Set(settings) => settings.apply(job),
        }
    }
}

fn list(job: &mut QubeJob, mut keys: Vec<String>) -> Result<()> {
    let qube = job.qube()?;
    let properties = job.editor.properties(job.name)?;
    if keys.is_empty() {
        keys.extend(properties.keys().cloned());
        if properties.contains_key("virt_mode") {
            keys.extend([pci::STRICT_RESET, pci::DEVICES].map(str::to_owned));
        }
    }
    keys.sort_by_key(|key| rank(key));
    for key in &keys {
        match (key.as_str(), properties.get(key)) {
            (_, Some(property)) => job.say(line(key, shown(property))),
            (pci::DEVICES, _) => job.say(line(key, pci::ports(&pci::required(job, &qube)?))),
            (pci::STRICT_RESET, _) => job.say(line(
                key,
                pci::all_reset_strictly(&pci::required(job, &qube)?),
            )),
            _ => job.answer(false, line(key, "Invalid key!")),
        }
    }
    Ok(())
}
