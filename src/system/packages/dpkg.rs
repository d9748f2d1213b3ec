//! dpkg's database, read directly so that a settled `pkg.installed` starts no process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result};

use super::{PackageInventory, Providers};

const STATUS: &str = "/var/lib/dpkg/status";
/// Records that an interrupted dpkg has not yet merged into the status file.
const JOURNAL: &str = "/var/lib/dpkg/updates";

#[derive(Debug, Default)]
pub struct DpkgDatabase {
    pub installed: PackageInventory,
    pub unfinished: PackageInventory,
    pub leftovers: PackageInventory,
    pub held: BTreeSet<String>,
    pub providers: Providers,
    pub has_journal: bool,
}

#[derive(Default, Clone, Copy)]
struct StatusRecord<'a> {
    name: &'a str,
    architecture: &'a str,
    version: &'a str,
    status: &'a str,
    provides: &'a str,
}

impl DpkgDatabase {
    pub fn read(native_architecture: &str) -> Result<Self> {
        let mut text = fs::read(STATUS).with_context(|| format!("cannot read {STATUS}"))?;
        let mut journal: Vec<_> = fs::read_dir(JOURNAL)
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        journal.retain(|entry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .iter()
                .all(u8::is_ascii_digit)
        });
        journal.sort_by_key(fs::DirEntry::file_name);
        for entry in &journal {
            text.extend(b"\n\n");
            // A dpkg that is running merges and deletes its journal as it goes.
            text.extend(fs::read(entry.path()).unwrap_or_default());
        }
        Ok(Self {
            has_journal: !journal.is_empty(),
            ..Self::parse(&String::from_utf8_lossy(&text), native_architecture)
        })
    }

    fn parse(text: &str, native_architecture: &str) -> Self {
        let mut records = BTreeMap::new();
        let mut record = StatusRecord::default();
        for line in text.lines().chain([""]) {
            if let Some(name) = line.strip_prefix("Package: ") {
                record.name = name;
            } else if let Some(architecture) = line.strip_prefix("Architecture: ") {
                record.architecture = architecture;
            } else if let Some(version) = line.strip_prefix("Version: ") {
                record.version = version;
            } else if let Some(status) = line.strip_prefix("Status: ") {
                record.status = status;
            } else if let Some(provides) = line.strip_prefix("Provides: ") {
                record.provides = provides;
            } else if line.is_empty() && !record.name.is_empty() {
                let name = qualified(record.name, record.architecture, native_architecture);
                records.insert(name, std::mem::take(&mut record));
            }
        }

        let mut database = DpkgDatabase::default();
        for (name, record) in records {
            if record.status.starts_with("hold ") {
                database.held.insert(name.clone());
            }
            // A package that is only unpacked or half configured is not installed, so that
            // `pkg.installed` tries again after a failed maintainer script.
            let list = match record.status.rsplit(' ').next() {
                Some("installed" | "triggers-pending" | "triggers-awaited") => {
                    let provided = record.provides.split(',');
                    for provided in provided.filter_map(|each| each.split_whitespace().next()) {
                        let providers = database.providers.entry(provided.to_owned());
                        providers.or_default().push(name.clone());
                    }
                    &mut database.installed
                }
                Some("config-files") => &mut database.leftovers,
                Some("not-installed") | None => continue,
                Some(_) => &mut database.unfinished,
            };
            list.insert(name, vec![record.version.to_owned()]);
        }
        database
    }
}

/// A foreign package goes by `name:architecture`.
pub fn qualified(name: &str, architecture: &str, native: &str) -> String {
    match architecture {
        "" | "all" => name.to_owned(),
        _ if architecture == native => name.to_owned(),
        _ => format!("{name}:{architecture}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_configured_packages_count_and_later_records_win() {
        let record = |name, status, arch| {
            format!("Package: {name}\nStatus: {status}\nArchitecture: {arch}\nVersion: 1\n\n")
        };
        let text = [
            record("fine", "hold ok installed", "amd64"),
            record("fine", "install ok installed", "i386"),
            record("broken", "install reinstreq half-installed", "all"),
            record("gone", "install ok installed", "all"),
            record("gone", "deinstall ok config-files", "all"),
        ];
        let database = DpkgDatabase::parse(text.concat().trim_end(), "amd64");
        assert_eq!(
            Vec::from_iter(database.installed.keys()),
            ["fine", "fine:i386"]
        );
        assert_eq!(Vec::from_iter(database.leftovers.keys()), ["gone"]);
        assert_eq!(Vec::from_iter(database.unfinished.keys()), ["broken"]);
        assert_eq!(Vec::from_iter(&database.held), ["fine"]);
    }
}
