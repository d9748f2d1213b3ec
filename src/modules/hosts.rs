//! `hosts.*`: `/etc/hosts`, or the file that the option `hosts.file` names, laid out as Salt does.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::config_file::{self, one_line};

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "hosts.list_hosts",
        "",
        "Every address, with its names and comment.",
        |machine, _| Ok(Hosts::open(machine)?.to_map().into()),
    ),
    Function::host(
        "hosts.get_ip",
        "host",
        "The first address of a name.",
        |machine, params| {
            let addresses = Hosts::open(machine)?.addresses_of(&params.required_text("host")?);
            Ok(addresses.into_iter().next().unwrap_or_default().into())
        },
    ),
    Function::host(
        "hosts.get_alias",
        "ip",
        "The names of an address.",
        |machine, params| {
            Ok(Hosts::open(machine)?
                .names_of(&params.required_text("ip")?)
                .into())
        },
    ),
    Function::host(
        "hosts.has_pair",
        "ip, alias",
        "Whether an address has these names.",
        |machine, params| {
            let names = Hosts::open(machine)?.names_of(&params.required_text("ip")?);
            Ok(params
                .texts("alias")?
                .iter()
                .all(|alias| names.contains(alias))
                .into())
        },
    ),
    Function::host(
        "hosts.add_host",
        "ip, alias",
        "Give an address another name.",
        |machine, params| {
            edit(machine, params, |hosts, address| {
                hosts
                    .add(address, &params.required_text("alias")?)
                    .map(|()| true)
            })
        },
    ),
    Function::host(
        "hosts.rm_host",
        "ip, alias",
        "Take a name from an address.",
        |machine, params| {
            edit(machine, params, |hosts, address| {
                hosts.remove(address, &params.required_text("alias")?);
                Ok(true)
            })
        },
    ),
    Function::host(
        "hosts.set_host",
        "ip, alias, comment=",
        "Replace the names of an address.",
        |machine, params| {
            edit(machine, params, |hosts, address| {
                hosts
                    .set(
                        address,
                        &params.texts("alias")?.join(" "),
                        params.text("comment")?,
                    )
                    .map(|()| true)
            })
        },
    ),
    Function::host(
        "hosts.set_comment",
        "ip, comment",
        "Set the comment of an address.",
        |machine, params| {
            edit(machine, params, |hosts, address| {
                hosts.set_comment(address, &params.required_text("comment")?)
            })
        },
    ),
];

fn edit(
    machine: &Machine,
    params: &Params,
    change: impl FnOnce(&mut Hosts, &str) -> Result<bool>,
) -> Result<Value> {
    let mut hosts = Hosts::open(machine)?;
    let is_done = change(&mut hosts, &params.required_text("ip")?)?;
    hosts.save()?;
    Ok(is_done.into())
}

pub struct Hosts {
    path: PathBuf,
    original: Vec<String>,
    lines: Vec<String>,
}

#[derive(Default)]
struct Entry {
    names: Vec<String>,
    comment: Option<String>,
}

/// What a line, or the lines of one address, are known by.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Address(String),
    /// A line of its own, with its place among them.
    Comment(usize, String),
}

impl Entry {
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
    pub fn open(machine: &Machine) -> Result<Self> {
        let configured = machine
            .config()
            .opts
            .get("hosts.file")
            .and_then(Value::as_str);
        let path = PathBuf::from(configured.unwrap_or("/etc/hosts"));
        let lines = config_file::read_lines(&path)?;
        Ok(Self {
            path,
            original: lines.clone(),
            lines,
        })
    }

    pub fn save(&self) -> Result<()> {
        if self.lines == self.original {
            return Ok(());
        }
        config_file::write_lines(
            crate::system::Permit::unconverted(),
            &self.path,
            &self.lines,
        )
    }

    /// With the lines of one address merged.
    fn entries(&self) -> IndexMap<Key, Entry> {
        let (mut entries, mut comments) = (IndexMap::<Key, Entry>::new(), 0);
        for line in self
            .lines
            .iter()
            .map(|line| line.trim())
            .filter(|line| !line.is_empty())
        {
            if let Some((address, entry)) = Entry::parse(line) {
                let merged = entries.entry(Key::Address(address.to_owned())).or_default();
                merged.names.extend(entry.names);
                merged.comment = entry.comment.or(merged.comment.take());
            } else {
                entries.insert(Key::Comment(comments, line.to_owned()), Entry::default());
                comments += 1;
            }
        }
        entries
    }

    fn entry(&self, address: &str) -> Option<Entry> {
        self.entries()
            .swap_remove(&Key::Address(address.to_owned()))
    }

    fn to_map(&self) -> Map {
        let describe = |(key, entry): (Key, Entry)| match key {
            Key::Comment(number, line) => (format!("comment-{number}"), Value::from(vec![line])),
            Key::Address(address) => {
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
        let with_name = |(key, entry): (Key, Entry)| match key {
            Key::Address(address) if entry.names.iter().any(|own| own == name) => Some(address),
            _ => None,
        };
        self.entries().into_iter().filter_map(with_name).collect()
    }

    /// Changes one address, and writes every line anew.
    fn rewrite(&mut self, address: &str, change: impl FnOnce(&mut Entry)) {
        let mut entries = self.entries();
        change(entries.entry(Key::Address(address.to_owned())).or_default());
        let line = |(key, entry): (Key, Entry)| match key {
            Key::Address(address) => entry.line(&address),
            Key::Comment(_, line) => line,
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
            let Some((_, mut entry)) = Entry::parse(line).filter(|(own, entry)| {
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
        let is_own = |line: &String| Entry::parse(line).is_some_and(|(own, _)| own == address);
        let place = self
            .lines
            .iter()
            .position(is_own)
            .unwrap_or(self.lines.len());
        self.lines.retain(|line| !is_own(line));
        if !names.trim().is_empty() {
            self.lines.insert(
                place,
                Entry {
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
