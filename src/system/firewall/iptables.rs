//! One table of iptables or ip6tables.

use std::path::Path;

use anyhow::{Result, bail};

use super::{FilterName, SavedRules};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::process::Program;
use crate::system::{Permit, Purpose};

#[derive(Clone, Copy, PartialEq)]
pub enum IpFamily {
    V4,
    V6,
}

impl FromValue for IpFamily {
    const TYPE_NAME: &'static str = "ipv4 or ipv6";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value.as_str() {
            Some("ipv4") => Ok(Self::V4),
            Some("ipv6") => Ok(Self::V6),
            _ => bail!("'{name}' must be ipv4 or ipv6, not '{value}'"),
        }
    }
}

arguments! {
    pub struct Iptables {
        table: FilterName = "filter",
        family: Option<IpFamily>,
    }
}

impl Iptables {
    fn program(&self) -> &'static str {
        if self.family == Some(IpFamily::V6) {
            "ip6tables"
        } else {
            "iptables"
        }
    }

    fn command(&self, words: &[&str], rule: &[String]) -> Program {
        Program::new(self.program())
            .args(["--wait", "-t", &self.table.0])
            .args(words)
            .args(rule)
    }

    /// For comments.
    pub fn place(&self) -> String {
        format!("the {} table of {}", self.table, self.program())
    }

    /// The table, as the options that would build it.
    fn listing(&self) -> Result<Vec<String>> {
        Ok(self
            .command(&["-S"], &[])
            .output(Purpose::Look)?
            .lines()
            .map(str::to_owned)
            .collect())
    }

    pub fn has_chain(&self, chain: &FilterName) -> Result<bool> {
        Ok(self
            .listing()?
            .iter()
            .any(|line| line.split(' ').nth(1) == Some(&chain.0)))
    }

    /// Only a built-in chain has one.
    pub fn policy(&self, chain: &FilterName) -> Result<Option<String>> {
        let start = format!("-P {chain} ");
        Ok(self
            .listing()?
            .iter()
            .find_map(|line| line.strip_prefix(&start))
            .map(str::to_owned))
    }

    /// Of one chain, or of all.
    pub fn rule_count(&self, chain: Option<&FilterName>) -> Result<usize> {
        let start = chain.map_or("-A ".to_owned(), |chain| format!("-A {chain} "));
        Ok(self
            .listing()?
            .iter()
            .filter(|line| format!("{line} ").starts_with(&start))
            .count())
    }

    /// A rule of another chain that leads to `chain`.
    pub fn reference_to(&self, chain: &FilterName) -> Result<Option<String>> {
        let endings = [format!(" -j {chain}"), format!(" -g {chain}")];
        Ok(self
            .listing()?
            .into_iter()
            .find(|line| endings.iter().any(|ending| line.ends_with(ending))))
    }

    pub fn has_rule(&self, chain: &FilterName, rule: &[String]) -> Result<bool> {
        let answer = self.command(&["-C", &chain.0], rule).run(Purpose::Look)?;
        let lacks_target = ["does not exist", "Couldn't load target"]
            .iter()
            .any(|words| answer.stderr.contains(words));
        match answer.retcode {
            0 => Ok(true),
            1 => Ok(false),
            _ if lacks_target => Ok(false),
            _ => bail!("{}", answer.stderr.lines().next().unwrap_or_default()),
        }
    }

    pub fn change(&self, permit: Permit, words: &[&str], rule: &[String]) -> Result<()> {
        self.command(words, rule).output(permit).map(drop)
    }

    /// All tables. By default, for the file that the distribution loads at boot.
    pub fn saved_rules(&self, path: Option<&str>) -> Result<SavedRules> {
        let program = self.program();
        let usual = match self.family {
            Some(IpFamily::V6) if Path::new("/etc/debian_version").exists() => {
                "/etc/iptables/rules.v6".to_owned()
            }
            _ if Path::new("/etc/debian_version").exists() => "/etc/iptables/rules.v4".to_owned(),
            _ if Path::new("/etc/arch-release").exists() => {
                format!("/etc/iptables/{program}.rules")
            }
            _ => format!("/etc/sysconfig/{program}"),
        };
        let text = Program::new(format!("{program}-save")).output(Purpose::Look)?;
        Ok(SavedRules {
            path: path.map_or(usual, str::to_owned),
            text,
        })
    }
}
