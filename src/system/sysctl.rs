//! The kernel's settings, now and at boot.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::config_file::{self, one_line};
use super::{Permit, disk};

/// The file that Salt keeps, so that its entries stay managed.
pub const DEFAULT_CONFIG: &str = "/etc/sysctl.d/99-salt.conf";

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

pub fn get(name: &str) -> Result<String> {
    let value = std::fs::read_to_string(path_of(name)?)
        .with_context(|| format!("cannot read sysctl {name}"))?;
    Ok(value.trim_end().to_owned())
}

fn same_words(a: &str, b: &str) -> bool {
    a.split_whitespace().eq(b.split_whitespace())
}

pub struct KernelSetting {
    name: String,
    pub value: String,
    config: String,
}

impl KernelSetting {
    pub fn new(name: &str, value: &str, config: Option<String>) -> Result<Self> {
        path_of(name)?;
        let value = one_line("'value'", value.trim_end())?.to_owned();
        Ok(Self {
            name: name.to_owned(),
            value,
            config: config.unwrap_or(DEFAULT_CONFIG.to_owned()),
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

    pub fn assign(&self, permit: Permit) -> Result<()> {
        let file = disk::open(
            permit,
            path_of(&self.name)?,
            File::options().write(true).truncate(true),
        );
        file.and_then(|mut file| file.write_all(format!("{}\n", self.value).as_bytes()))
            .with_context(|| format!("cannot write sysctl {}", self.name))
    }

    /// The kernel goes first, so that a value that it refuses is not kept for the next boot.
    pub fn persist(&self, permit: Permit) -> Result<()> {
        let lines = self.new_lines()?;
        if !self.is_active() {
            self.assign(permit)?;
        }
        lines.map_or(Ok(()), |lines| {
            config_file::write_lines(permit, &self.config, &lines)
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
