//! What is mounted, and what fstab says.

pub mod drift;
pub mod fstab;
pub mod swap;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::Uid;

use super::disk::{self, LastLink, Pinned};
use super::process::Program;
use super::{Permit, Purpose, running_as};
use crate::data::arguments::CommaList;

/// A line of fstab or of the kernel's list of mounts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MountEntry {
    pub device: String,
    pub point: String,
    pub kind: String,
    pub options: Vec<String>,
    pub dump: i64,
    pub pass: i64,
}

/// The characters that these files write in octal.
const ESCAPES: [(&str, &str); 4] = [
    ("\\", "\\134"),
    (" ", "\\040"),
    ("\t", "\\011"),
    ("\n", "\\012"),
];

impl MountEntry {
    pub fn parse(line: &str) -> Option<Self> {
        let unescape = |field: &str| {
            ESCAPES
                .iter()
                .rev()
                .fold(field.to_owned(), |text, (plain, octal)| {
                    text.replace(octal, plain)
                })
        };
        let mut fields = line
            .split_whitespace()
            .take_while(|field| !field.starts_with('#'))
            .map(unescape);
        Some(Self {
            device: fields.next()?,
            point: mount_point(&fields.next()?),
            kind: fields.next()?,
            options: fields
                .next()
                .as_deref()
                .unwrap_or("defaults")
                .split(',')
                .map(str::to_owned)
                .collect(),
            dump: fields
                .next()
                .map_or(Some(0), |number| number.parse().ok())?,
            pass: fields
                .next()
                .map_or(Some(0), |number| number.parse().ok())?,
        })
    }

    pub fn line(&self) -> String {
        let escape = |field: &str| {
            ESCAPES
                .iter()
                .fold(field.to_owned(), |text, (plain, octal)| {
                    text.replace(plain, octal)
                })
        };
        let [device, point, kind, options] = [
            &self.device,
            &self.point,
            &self.kind,
            &self.options.join(","),
        ]
        .map(|field| escape(field));
        format!(
            "{device}\t\t{point}\t{kind}\t{options}\t{} {}",
            self.dump, self.pass
        )
    }

    pub fn is_bind(&self) -> bool {
        self.options
            .iter()
            .any(|option| option == "bind" || option == "rbind")
    }

    fn password_in<'a>(&self, option: &'a str) -> Option<&'a str> {
        let secret = option
            .strip_prefix("password=")
            .or(option.strip_prefix("pass="));
        secret.filter(|_| ["cifs", "smb3"].contains(&self.kind.as_str()))
    }

    /// Fails if mounting it is sure to, so that nothing is unmounted or created for it first.
    pub fn require_device(&self) -> Result<()> {
        let is_there = match tag_of(&self.device) {
            Some(_) => device_path(&self.device).is_ok(),
            None if self.device.starts_with("/dev/") || self.is_bind() => {
                Path::new(&self.device).exists()
            }
            None => true,
        };
        anyhow::ensure!(is_there, "{} does not exist", self.device);
        Ok(())
    }

    /// Mounts it; `extra` options, such as `remount`, go first.
    pub fn mount(&self, permit: Permit, extra: &[&str], user: Option<&str>) -> Result<()> {
        let mut mount = Program::new("mount").user(user);
        let mut options = extra.to_vec();
        for option in &self.options {
            match self.password_in(option) {
                // Anybody can read a command line.
                Some(secret) => mount = mount.env("PASSWD", secret),
                None => options.push(option),
            }
        }
        let is_local = self.device.starts_with('/') && !self.device.starts_with("//");
        let source = if is_local {
            hold(&self.device, user)?
        } else {
            None
        };
        let point = hold(&self.point, user)?;
        // A helper such as mount.cifs wants the real paths, and looks them up itself.
        let uses_held = extra.is_empty() && (self.is_bind() || self.kind == "tmpfs");
        let name = |path: &str, held: &Option<Pinned>| match held.as_ref().filter(|_| uses_held) {
            Some(held) => held
                .path()
                .to_string_lossy()
                .replace("/self/", &format!("/{}/", std::process::id())),
            None => path.to_owned(),
        };
        let finished = mount
            .args(
                (uses_held && (source.is_some() || point.is_some())).then_some("--no-canonicalize"),
            )
            .args(["-o", &options.join(","), "-t", &self.kind, "--"])
            .args([name(&self.device, &source), name(&self.point, &point)])
            .run(permit)?;
        // Without the command, whose options may hold a secret.
        if finished.retcode != 0 {
            bail!(
                "mount exited with {}: {}",
                finished.retcode,
                finished.stderr.trim()
            );
        }
        Ok(())
    }
}

/// Takes hold of a path that another user could redirect, and fails if they have.
fn hold(path: &str, user: Option<&str>) -> Result<Option<Pinned>> {
    let path = Path::new(path);
    if !running_as::is_ourselves(user) || running_as::is_safe_from_others(path, Uid::effective()) {
        return Ok(None);
    }
    disk::check(path, LastLink::Follow)?;
    Ok(Pinned::open(path, LastLink::Follow).ok())
}

/// `UUID` and its value, for a device such as `UUID=...`.
fn tag_of(device: &str) -> Option<(&str, &str)> {
    device
        .split_once('=')
        .filter(|(tag, _)| ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(tag))
}

pub fn device_path(device: &str) -> Result<String> {
    if tag_of(device).is_none() {
        return Ok(device.to_owned());
    }
    Ok(Program::new("findfs")
        .arg(device)
        .output(Purpose::Look)?
        .trim_end()
        .to_owned())
}

/// The device as `TAG=VALUE`, or as a path for the tag `device`.
pub fn device_by(device: &str, tag: &str) -> Result<String> {
    let tag = tag.to_uppercase();
    if tag_of(device).is_some_and(|(present, _)| present == tag) {
        return Ok(device.to_owned());
    }
    let path = device_path(device)?;
    if tag == "DEVICE" {
        return Ok(path);
    }
    // Without a cache file, which it would write.
    let blkid =
        Program::new("blkid").args(["-c", "/dev/null", "-o", "value", "-s", &tag, "--", &path]);
    match blkid.run(Purpose::Look)?.stdout.trim_end() {
        "" => bail!("{device} has no {tag}"),
        value => Ok(format!("{tag}={value}")),
    }
}

pub fn mount_point(path: &str) -> String {
    if path == "/" {
        path
    } else {
        path.trim_end_matches('/')
    }
    .to_owned()
}

pub fn options(given: CommaList) -> Vec<String> {
    if given.0.is_empty() {
        vec!["defaults".to_owned()]
    } else {
        given.0
    }
}

pub fn active() -> Result<Vec<MountEntry>> {
    let listing = std::fs::read("/proc/self/mounts").context("cannot read /proc/self/mounts")?;
    Ok(String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(MountEntry::parse)
        .collect())
}

/// As the kernel lists it: through every link, such as Qubes' `/usr/local` or `/dev/disk/by-uuid/*`.
pub fn real_path(path: &str) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// The topmost mount at a path.
pub fn mounted_at(path: &str) -> Result<Option<MountEntry>> {
    let real = real_path(path);
    Ok(active()?
        .into_iter()
        .rfind(|entry| Path::new(&entry.point) == real))
}

pub fn unmount(permit: Permit, path: &str, user: Option<&str>) -> Result<()> {
    hold(path, user)?;
    Program::new("umount")
        .user(user)
        .args(["--", path])
        .output(permit)
        .map(drop)
}
