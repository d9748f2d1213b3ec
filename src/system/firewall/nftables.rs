//! One table of nftables.

use std::path::Path;

use anyhow::{Result, bail};

use super::{FilterName, SavedRules};
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::process::Program;
use crate::system::{Permit, Purpose};

/// As nft spells it.
#[derive(Clone, Copy, PartialEq)]
pub struct NftFamily(pub &'static str);

impl FromValue for NftFamily {
    const TYPE_NAME: &'static str = "family";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let own = ["ip", "ip6", "inet", "arp", "bridge", "netdev"];
        Ok(Self(match value.as_str() {
            Some("ipv4" | "ip4") => "ip",
            Some("ipv6") => "ip6",
            word if let Some(own) = own.into_iter().find(|own| word == Some(own)) => own,
            _ => bail!("'{name}' must be ipv4, ipv6, inet, arp, bridge or netdev, not '{value}'"),
        }))
    }
}

/// For a default in a declaration.
impl From<&'static str> for NftFamily {
    fn from(family: &'static str) -> Self {
        Self(family)
    }
}

/// A chain as nft lists it.
pub struct NftChain {
    /// Such as `type filter hook input priority filter; policy accept;`. Only a base chain has it.
    pub hook: Option<String>,
    /// Each with its handle.
    pub rules: Vec<(String, u64)>,
}

impl NftChain {
    fn parse(listing: &str) -> Self {
        let lines = listing.lines().filter_map(|line| line.strip_prefix("\t\t"));
        let rule = |line: &str| {
            let (text, handle) = line.rsplit_once(" # handle ")?;
            Some((text.to_owned(), handle.parse().ok()?))
        };
        Self {
            hook: lines
                .clone()
                .find(|line| line.starts_with("type "))
                .map(str::to_owned),
            rules: lines.filter_map(rule).collect(),
        }
    }

    pub fn policy(&self) -> Option<&str> {
        self.hook
            .as_ref()?
            .split_once(" policy ")?
            .1
            .split(';')
            .next()
    }
}

/// Shows as `FAMILY NAME`.
pub struct NftTable(String);

impl std::fmt::Display for NftTable {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

fn nft() -> Program {
    Program::new("nft").env("LC_ALL", "C")
}

/// `None` when it does not exist. Without counters.
fn list(what: &str) -> Result<Option<String>> {
    let answer = nft()
        .args(["--handle", "--stateless", "list"])
        .args(what.split(' '))
        .run(Purpose::Look)?;
    match answer.retcode {
        0 => Ok(Some(answer.stdout)),
        _ if answer.stderr.contains("No such file or directory") => Ok(None),
        _ => bail!("nft cannot list {what}: {}", answer.stderr.trim()),
    }
}

/// All of the commands take effect, or none.
pub fn change(permit: Permit, commands: &str) -> Result<()> {
    nft()
        .args(["-f", "-"])
        .stdin(commands)
        .output(permit)
        .map(drop)
}

/// By default, for the file that Salt writes.
pub fn saved_rules(path: Option<&str>) -> Result<SavedRules> {
    let path = path.unwrap_or("/etc/nftables");
    let is_directory =
        Path::new(path).is_dir() || (path == "/etc/nftables" && !Path::new(path).exists());
    Ok(SavedRules {
        path: if is_directory {
            format!("{path}/salt-all-in-one.nft")
        } else {
            path.to_owned()
        },
        text: nft()
            .args(["--stateless", "list", "ruleset"])
            .output(Purpose::Look)?,
    })
}

impl NftTable {
    pub fn new(family: NftFamily, name: &FilterName) -> Self {
        Self(format!("{} {name}", family.0))
    }

    /// With the rules of all its chains.
    pub fn contents(&self) -> Result<Option<NftChain>> {
        Ok(list(&format!("table {self}"))?
            .as_deref()
            .map(NftChain::parse))
    }

    pub fn chain(&self, name: &FilterName) -> Result<Option<NftChain>> {
        Ok(list(&format!("chain {self} {name}"))?
            .as_deref()
            .map(NftChain::parse))
    }

    /// The rule as nft would list it, which is seldom as it was written. To find out, it is added
    /// in a network namespace of its own, which has no interface and ends with the question.
    pub fn as_listed(&self, rule: &str) -> Result<String> {
        let mut commands = format!("add table {self}\nadd chain {self} qubesctl\n");
        let words = Vec::from_iter(rule.split([' ', ',']));
        for (word, next) in words.iter().zip(words.iter().skip(1)) {
            if ["jump", "goto"].contains(word) {
                commands += &format!("add chain {self} {next}\n");
            } else if let Some(set) = next.strip_prefix('@') {
                commands += &list(&format!("set {self} {set}"))?.unwrap_or_default();
            }
        }
        let script = r#"nft -f - && exec nft --handle --stateless list chain "$@" qubesctl"#;
        let trial = Program::new("unshare")
            .args(["--net", "/bin/sh", "-c", script, "nft"])
            .args(self.0.split(' '));
        let answer = trial
            .stdin(format!("{commands}add rule {self} qubesctl {rule}\n"))
            .run(Purpose::Look)?;
        match NftChain::parse(&answer.stdout).rules.pop() {
            Some((listed, _)) => Ok(listed),
            None => bail!("nft refuses the rule '{rule}': {}", answer.stderr.trim()),
        }
    }
}
