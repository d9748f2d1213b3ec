//! `/etc/hosts`, or the file that the option `hosts.file` names, laid out as Salt does.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::document::Document;
use crate::data::{Map, Value};
use crate::map;
use crate::system::config_file::one_line;
use crate::system::source::SourceHost;
use crate::system::{Permit, disk, paths};

pub struct Hosts {
    pub document: Document,
    lines: Vec<String>,
}

#[derive(Default)]
struct HostEntry {
    names: Vec<String>,
    comment: Option<String>,
}

/// What a line, or the lines of one address, are known by.
#[derive(PartialEq, Eq, Hash)]
enum HostsKey {
    Address(String),
    /// A line of its own, with its place among them.
    Comment(usize, String),
}

impl HostEntry {
    fn parse(line: &str) -> Option<(&str, Self)> {
        let (words, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = words.split_whitespace();
        let address = words.next()?;
        let comment = Some(comment.trim().to_owned()).filter(|comment| !comment.is_empty());
        Some((
            address,
            Self {
                names: words.map(str::to_owned).collect(),
                comment,
            },
        ))
    }

    fn line(&self, address: &str) -> String {
        let comment = self
            .comment
            .as_ref()
            .map(|comment| format!("\t\t# {comment}"));
        format!(
            "{address}\t\t{}{}",
            self.names.join(" "),
            comment.unwrap_or_default()
        )
    }
}

impl Hosts {
    pub fn open(host: &dyn SourceHost) -> Result<Self> {
        let configured = host.options().get("hosts.file").and_then(Value::as_str);
        let path = PathBuf::from(configured.unwrap_or("/etc/hosts"));
        let document = Document::foresee(&path, Default::default(), &host.planned_files())?;
        let lines = document.text.lines().map(str::to_owned).collect();
        Ok(Self { document, lines })
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    pub fn save(&self, permit: Permit) -> Result<()> {
        if self.document.text.lines().eq(&self.lines) {
            return Ok(());
        }
        disk::create_dir_all(permit, paths::parent(&self.document.path), 0o777)?;
        self.document.save(permit, &self.text())
    }

    /// With the lines of one address merged.
    fn entries(&self) -> IndexMap<HostsKey, HostEntry> {
        let (mut entries, mut comments) = (IndexMap::<HostsKey, HostEntry>::new(), 0);
        for line in self
            .lines
            .iter()
            .map(|line| line.trim())
            .filter(|line| !line.is_empty())
        {
            if let Some((address, entry)) = HostEntry::parse(line) {
                let merged = entries
                    .entry(HostsKey::Address(address.to_owned()))
                    .or_default();
                merged.names.extend(entry.names);
                merged.comment = entry.comment.or(merged.comment.take());
            } else {
                entries.insert(
                    HostsKey::Comment(comments, line.to_owned()),
                    HostEntry::default(),
                );
                comments += 1;
            }
        }
        entries
    }

    fn entry(&self, address: &str) -> Option<HostEntry> {
        self.entries()
            .swap_remove(&HostsKey::Address(address.to_owned()))
    }

    pub fn to_map(&self) -> Map {
        let describe = |(key, entry): (HostsKey, HostEntry)| match key {
            HostsKey::Comment(number, line) => {
                (format!("comment-{number}"), Value::from(vec![line]))
            }
            HostsKey::Address(address) => {
                let mut described = map! { "aliases" => entry.names };
                described.extend(entry.comment.map(|comment| ("comment", comment)));
                (address, described.into())
            }
        };
        self.entries().into_iter().map(describe).collect()
    }

    pub fn names_of(&self, address: &str) -> Vec<String> {
        self.entry(address).unwrap_or_default().names
    }

    pub fn comment_of(&self, address: &str) -> Option<String> {
        self.entry(address)?.comment
    }

    pub fn addresses_of(&self, name: &str) -> Vec<String> {
        let with_name = |(key, entry): (HostsKey, HostEntry)| match key {
            HostsKey::Address(address) if entry.names.iter().any(|own| own == name) => {
                Some(address)
            }
            _ => None,
        };
        self.entries().into_iter().filter_map(with_name).collect()
    }

    /// Changes one address, and writes every line anew.
    fn rewrite(&mut self, address: &str, change: impl FnOnce(&mut HostEntry)) {
        let mut entries = self.entries();
        change(
            entries
                .entry(HostsKey::Address(address.to_owned()))
                .or_default(),
        );
        let line = |(key, entry): (HostsKey, HostEntry)| match key {
            HostsKey::Address(address) => entry.line(&address),
            HostsKey::Comment(_, line) => line,
        };
        self.lines = entries.into_iter().map(line).collect();
    }

    pub fn add(&mut self, address: &str, name: &str) -> Result<()> {
        check(address, name)?;
        let known = self.names_of(address);
        let new = Vec::from_iter(
            name.split_whitespace()
                .map(str::to_owned)
                .filter(|name| !known.contains(name)),
        );
        if !new.is_empty() {
            self.rewrite(address, |entry| entry.names.extend(new));
        }
        Ok(())
    }

    /// False when the address is not listed.
    pub fn set_comment(&mut self, address: &str, comment: &str) -> Result<bool> {
        let comment = Some(one_line("'comment'", comment)?.to_owned());
        let current = self.entry(address);
        if current
            .as_ref()
            .is_some_and(|entry| entry.comment != comment)
        {
            self.rewrite(address, |entry| entry.comment = comment);
        }
        Ok(current.is_some())
    }

    pub fn remove(&mut self, address: &str, name: &str) {
        self.lines.retain_mut(|line| {
            let Some((_, mut entry)) = HostEntry::parse(line).filter(|(own, entry)| {
                *own == address && entry.names.iter().any(|own| own == name)
            }) else {
                return true;
            };
            entry.names.retain(|own| own != name);
            let comment = entry.comment.map(|comment| format!("# {comment}"));
            *line = format!(
                "{address}\t\t{} {}",
                entry.names.join(" "),
                comment.unwrap_or_default()
            );
            !entry.names.is_empty()
        });
    }

    /// With no names, the address is removed.
    pub fn set(&mut self, address: &str, names: &str, comment: Option<String>) -> Result<()> {
        check(address, names)?;
        one_line("'comment'", comment.as_deref().unwrap_or_default())?;
        let is_own = |line: &String| HostEntry::parse(line).is_some_and(|(own, _)| own == address);
        let place = self
            .lines
            .iter()
            .position(is_own)
            .unwrap_or(self.lines.len());
        self.lines.retain(|line| !is_own(line));
        if !names.trim().is_empty() {
            self.lines.insert(
                place,
                HostEntry {
                    names: vec![names.to_owned()],
                    comment,
                }
                .line(address),
            );
        }
        Ok(())
    }
}

fn check(address: &str, names: &str) -> Result<()> {
    let (bare, zone) = address.split_once('%').unwrap_or((address, ""));
    if bare.parse::<IpAddr>().is_err()
        || !zone
            .chars()
            .all(|letter| letter.is_ascii_graphic() && letter != '#')
    {
        bail!("Invalid IP Address for {names} ({address})");
    }
    if one_line("A host's name", names)?.contains('#') {
        bail!("'{names}' cannot be a host's name");
    }
    Ok(())
}
