//! A machine's own packet filter. A qube's rules in Qubes' firewall are in `qubes::firewall`.

pub mod firewalld;
pub mod iptables;
pub mod iptables_rule;
pub mod nftables;
pub mod nftables_rule;

use anyhow::{Result, ensure};

use super::{Permit, config_file};
use crate::data::Value;
use crate::data::arguments::FromValue;

/// The name of a table, chain or zone, which a tool cannot take for anything else.
#[derive(Clone)]
pub struct FilterName(pub String);

impl FilterName {
    pub fn new(name: &str) -> Result<Self> {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
        ensure!(
            is_plain && !name.is_empty() && !name.starts_with('-'),
            "{name:?} is not the name of a table, chain or zone"
        );
        Ok(Self(name.to_owned()))
    }
}

impl FromValue for FilterName {
    const TYPE_NAME: &'static str = "text";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Self::new(&String::from_value(name, value)?)
    }
}

/// For a default in a declaration.
impl From<&'static str> for FilterName {
    fn from(name: &'static str) -> Self {
        Self(name.to_owned())
    }
}

impl std::fmt::Display for FilterName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// The rules in force, as the text of the file that keeps them for the next boot.
pub struct SavedRules {
    pub path: String,
    text: String,
}

impl SavedRules {
    /// Comments hold the time of saving, and `[1:60]` the packets so far.
    pub fn is_current(&self) -> Result<bool> {
        let meaning = |line: &str| match line.strip_prefix(':') {
            Some(chain) => chain.split(" [").next().map(str::to_owned),
            None => (!line.starts_with('#') && !line.is_empty()).then(|| line.to_owned()),
        };
        let saved = config_file::read_lines(&self.path)?;
        Ok(saved
            .iter()
            .map(String::as_str)
            .filter_map(meaning)
            .eq(self.text.lines().filter_map(meaning)))
    }

    pub fn write(&self, permit: Permit) -> Result<()> {
        config_file::write(permit, &self.path, self.text.as_bytes())
    }
}
