//! A file's `chattr` flags and its SELinux label.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value, regex};
use crate::map;
use crate::system::disk::{self, LastLink, Pinned};
use crate::system::process::{Program, which};
use crate::system::{Permit, ffi};

/// In the order of `lsattr`.
#[rustfmt::skip]
const LETTERS: [(char, i32); 15] = [
    ('s', 0x1), ('u', 0x2), ('S', 0x8), ('D', 0x1_0000), ('i', IMMUTABLE), ('a', APPEND_ONLY), ('d', 0x40), ('A', 0x80),
    ('c', 0x4), ('j', 0x4000), ('t', 0x8000), ('T', 0x2_0000), ('e', EXTENTS), ('C', 0x80_0000), ('P', 0x2000_0000),
];
const IMMUTABLE: i32 = 0x10;
const APPEND_ONLY: i32 = 0x20;
/// The file system's to set.
const EXTENTS: i32 = 0x8_0000;

/// The argument `attrs`: all the flags that a file should have.
#[derive(Clone, Debug)]
pub struct InodeFlags {
    given: String,
    bits: i32,
}

impl FromValue for InodeFlags {
    const TYPE_NAME: &'static str = "letters";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let (given, mut bits) = (String::from_value(name, value)?, 0);
        for letter in given.chars() {
            match LETTERS.iter().find(|(known, _)| *known == letter) {
                Some((_, bit)) => bits |= bit,
                None => bail!("'{name}' has '{letter}', which is no flag of chattr"),
            }
        }
        Ok(Self { given, bits })
    }
}

impl InodeFlags {
    fn current(path: &Path) -> Result<i32> {
        let flags = disk::open_to_read(path).and_then(|file| ffi::inode_flags(&file));
        flags.with_context(|| format!("cannot read the attributes of {}", path.display()))
    }

    fn set(permit: Permit, path: &Path, flags: i32) -> Result<()> {
        let set =
            disk::open_to_read(path).and_then(|file| ffi::set_inode_flags(permit, &file, flags));
        set.with_context(|| format!("cannot set the attributes of {}", path.display()))
    }

    fn replacing(&self, current: i32) -> i32 {
        let ours = LETTERS.iter().fold(0, |all, (_, bit)| all | bit) & !EXTENTS;
        (current & !ours) | (self.bits & ours)
    }

    /// As `changes` shows it.
    pub fn difference(&self, path: &Path) -> Result<Option<Map>> {
        let current = Self::current(path)?;
        let old = LETTERS
            .iter()
            .filter(|(_, bit)| current & bit != 0)
            .map(|(letter, _)| letter);
        Ok((self.replacing(current) != current)
            .then(|| map! { "old" => String::from_iter(old), "new" => &self.given }))
    }

    pub fn apply(&self, permit: Permit, path: &Path) -> Result<()> {
        Self::set(permit, path, self.replacing(Self::current(path)?))
    }

    /// Lifts the flags that forbid any change for as long as `change` takes.
    pub fn lifted_for<T>(
        permit: Permit,
        path: &Path,
        change: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let locks = Self::current(path)? & (IMMUTABLE | APPEND_ONLY);
        if locks == 0 {
            return change();
        }
        Self::set(permit, path, Self::current(path)? & !locks)?;
        let changed = change();
        Self::set(permit, path, Self::current(path)? | locks)?;
        changed
    }
}

const LABEL: &str = "security.selinux";
const LABEL_PARTS: [(&str, &str); 4] = [
    ("seuser", "User"),
    ("serole", "Role"),
    ("setype", "Type"),
    ("serange", "Range"),
];

/// The argument `selinux`. A part that is not given stays as it is.
#[derive(Clone, Debug)]
pub struct SelinuxLabel([Option<String>; 4]);

impl FromValue for SelinuxLabel {
    const TYPE_NAME: &'static str = "mapping";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let mut given = Map::from_value(name, value)?;
        let parts = LABEL_PARTS.map(|(key, _)| {
            given
                .remove(key)
                .filter(Value::is_true)
                .map(|part| part.to_string())
        });
        match given.keys().next() {
            Some(other) => {
                bail!("'{name}' may have seuser, serole, setype and serange, but not '{other}'")
            }
            None => Ok(Self(parts)),
        }
    }
}

impl SelinuxLabel {
    /// The parts that the file has, and those that it should have.
    fn compare(&self, file: &Pinned) -> Result<(Vec<String>, Vec<String>)> {
        let label = xattr::get_deref(file.path(), LABEL)
            .ok()
            .flatten()
            .unwrap_or_default();
        let label = String::from_utf8_lossy(&label);
        let old = Vec::from_iter(
            label
                .trim_end_matches('\0')
                .splitn(4, ':')
                .map(str::to_owned),
        );
        if old.len() < 4 {
            bail!("Failed to get selinux attributes: the file has no label");
        }
        let new = self
            .0
            .iter()
            .zip(&old)
            .map(|(given, old)| given.as_ref().unwrap_or(old).clone())
            .collect();
        Ok((old, new))
    }

    /// As `changes` shows it.
    pub fn difference(&self, path: &Path) -> Result<Option<Map>> {
        let (old, new) = self.compare(&Pinned::open(path, LastLink::Follow)?)?;
        let describe = |parts: &[String]| {
            let differing = (0..4).filter(|&at| old[at] != new[at]);
            Vec::from_iter(differing.map(|at| format!("{}: {}", LABEL_PARTS[at].1, parts[at])))
                .join(" ")
        };
        Ok((old != new).then(|| map! { "Old" => describe(&old), "New" => describe(&new) }))
    }

    /// Also in the policy, where there is `semanage`, so that relabelling keeps it.
    pub fn apply(&self, permit: Permit, path: &Path) -> Result<()> {
        let file = Pinned::open(path, LastLink::Follow)?;
        let (_, new) = self.compare(&file)?;
        if which("semanage").is_some() {
            let pattern =
                regex::escape(&disk::real_path(path, LastLink::Follow)?.to_string_lossy());
            let record = |verb| {
                let options = [
                    "fcontext", verb, "-s", &new[0], "-t", &new[2], "-r", &new[3], &pattern,
                ];
                Program::new("semanage")
                    .user(Some("root"))
                    .args(options)
                    .output(permit)
            };
            record("-a").or_else(|_| record("-m"))?;
        }
        file.set_extended_attribute(permit, LABEL, format!("{}\0", new.join(":")).as_bytes())
            .with_context(|| format!("cannot set the SELinux label of {}", path.display()))
    }
}
