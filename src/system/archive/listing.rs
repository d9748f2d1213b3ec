//! The names in an archive, as Salt lists them.

use std::collections::BTreeSet;

use super::{ArchiveFormat, Member, MemberKind, MemberSelection};
use crate::data::{Map, Value};
use crate::map;

/// An archive's names by kind, as Salt lists them: sorted, and with a slash after a directory.
#[derive(Default)]
pub struct ArchiveListing {
    directories: BTreeSet<String>,
    files: BTreeSet<String>,
    links: BTreeSet<String>,
}

impl ArchiveListing {
    pub fn of(members: &[Member], selection: &MemberSelection, format: ArchiveFormat) -> Self {
        let mut listing = Self::default();
        for member in members {
            let Some(name) = selection.name_of(member).map(String::from_utf8_lossy) else {
                continue;
            };
            if let (ArchiveFormat::Zip, Some((parent, _))) = (format, name.rsplit_once('/')) {
                listing.directories.insert(format!("{parent}/"));
            }
            match member.kind {
                MemberKind::Directory => listing
                    .directories
                    .insert(format!("{}/", name.trim_end_matches('/'))),
                MemberKind::Link(_) => listing.links.insert(name.into_owned()),
                _ => listing.files.insert(name.into_owned()),
            };
        }
        listing
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.directories
            .iter()
            .chain(&self.files)
            .chain(&self.links)
    }

    /// Those that are listed, or else the one that holds everything.
    fn top_directories(&self) -> BTreeSet<&str> {
        let first = self
            .all()
            .next()
            .and_then(|name| Some(&name[..=name.find('/')?]));
        let common = first.filter(|first| self.all().all(|name| name.starts_with(first)));
        let listed = self
            .directories
            .iter()
            .filter(|name| name.matches('/').count() == 1);
        listed.map(String::as_str).chain(common).collect()
    }

    pub fn to_map(&self) -> Map {
        map! {
            "dirs" => Value::from_iter(&self.directories),
            "files" => Value::from_iter(&self.files),
            "links" => Value::from_iter(&self.links),
            "top_level_dirs" => Value::from_iter(self.top_directories()),
            "top_level_files" => Value::from_iter(at_the_top(&self.files)),
            "top_level_links" => Value::from_iter(at_the_top(&self.links)),
        }
    }

    pub fn has_one_top_directory(&self) -> bool {
        self.top_directories().len() <= 1 && at_the_top(&self.files).next().is_none()
    }
}

fn at_the_top(names: &BTreeSet<String>) -> impl Iterator<Item = &String> {
    names.iter().filter(|name| !name.contains('/'))
}
