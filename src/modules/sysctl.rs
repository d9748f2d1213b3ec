//! `sysctl.*`: the kernel's settings, now and at boot.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::engine::{Function, Params};
use crate::map;
use crate::system::config_file::{self, one_line};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("sysctl.get", "name", "A setting's present value.", |_, params| Ok(get(&params.required_text("name")?)?.into())),
    Function::host("sysctl.assign", "name, value", "Changes a setting until the next boot.", |_, params| {
        let setting = Setting::new(&params.required_text("name")?, params)?;
        setting.assign()?;
        Ok(map! { setting.name => setting.value }.into())
    }),
    Function::host("sysctl.persist", "name, value, config=", "Changes a setting, also for later boots.", |_, params| {
        let setting = Setting::new(&params.required_text("name")?, params)?;
        if setting.is_active() && setting.new_lines()?.is_none() {
            return Ok("Already set".into());
        }
        setting.persist().map(|()| "Updated".into())
    }),
    Function::host("sysctl.default_config", "", "The file that settings are kept in.", |_, _| Ok(DEFAULT_CONFIG.into())),
];

/// The file that Salt keeps, so that its entries stay managed.
const DEFAULT_CONFIG: &str = "/etc/sysctl.d/99-salt.conf";

/// As sysctl.d(5) reads a name: if its first separator is a dot, dots and slashes change places.
fn path_of(name: &str) -> Result<PathBuf> {
    let is_dotted = name.chars().find(|c| matches!(c, '.' | '/')) == Some('.');
    let parts = Vec::from_iter(
        name.split(if is_dotted { '.' } else { '/' })
            .map(|part| part.replace('/', ".")),
    );
    if parts
        .iter()
        .any(|part| part.trim_matches('.').is_empty() || part.contains(['=', '\n']))
    {
        bail!("{name:?} is not the name of a kernel setting");
    }
    Ok(PathBuf::from("/proc/sys").join(parts.join("/")))
}

fn get(name: &str) -> Result<String> {
    let value = std::fs::read_to_string(path_of(name)?)
        .with_context(|| format!("cannot read sysctl {name}"))?;
    Ok(value.trim_end().to_owned())
}

fn same_words(a: &str, b: &str) -> bool {
    a.split_whitespace().eq(b.split_whitespace())
}

pub struct Setting {
    name: String,
    pub value: String,
    config: String,
}

impl Setting {
    pub fn new(name: &str, params: &Params) -> Result<Self> {
        path_of(name)?;
        let value = one_line("'value'", &params.required_text("value")?)?.to_owned();
        Ok(Self {
            name: name.to_owned(),
            value,
            config: params.text("config")?.unwrap_or(DEFAULT_CONFIG.to_owned()),
        })
    }

    pub fn is_active(&self) -> bool {
        get(&self.name).is_ok_and(|current| same_words(&current, &self.value))
    }

    /// The configuration file with the setting in it, unless it has it already.
    pub fn new_lines(&self) -> Result<Option<Vec<String>>> {
        let mut lines = config_file::read_lines(&self.config)?;
        let entry = format!("{} = {}", self.name, self.value);
        let (mut is_listed, mut differs) = (false, false);
        for line in &mut lines {
            if let Some((_, value)) = line
                .split_once('=')
                .filter(|(name, _)| name.trim() == self.name)
            {
                is_listed = true;
                if !same_words(value, &self.value) {
                    differs = true;
                    line.clone_from(&entry);
                }
            }
        }
        lines.extend((!is_listed).then_some(entry));
        Ok((differs || !is_listed).then_some(lines))
    }

    fn assign(&self) -> Result<()> {
        let file = std::fs::File::options()
            .write(true)
            .truncate(true)
            .open(path_of(&self.name)?);
        file.and_then(|mut file| file.write_all(format!("{}\n", self.value).as_bytes()))
            .with_context(|| format!("cannot write sysctl {}", self.name))
    }

    /// The kernel goes first, so that a value that it refuses is not kept for the next boot.
    pub fn persist(&self) -> Result<()> {
        let lines = self.new_lines()?;
        if !self.is_active() {
            self.assign()?;
        }
        lines.map_or(Ok(()), |lines| {
            config_file::write_lines(crate::system::Permit::unconverted(), &self.config, &lines)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_below_proc_sys() {
        for name in [
            "net.ipv4.conf.vif1/0.forwarding",
            "net/ipv4/conf/vif1.0/forwarding",
        ] {
            assert_eq!(
                path_of(name).unwrap(),
                PathBuf::from("/proc/sys/net/ipv4/conf/vif1.0/forwarding")
            );
        }
        for name in [
            "",
            "/etc/passwd",
            "net/../../version",
            "net.//.//.version",
            "a.b = 1\nc.d",
        ] {
            assert!(path_of(name).is_err(), "{name}");
        }
    }
}
