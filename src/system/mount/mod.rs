//! What is mounted, and what fstab says.

pub mod drift;
pub mod fstab;
pub mod swap;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::mount::{MntFlags, umount2};

use super::disk::{DiskPlace, Fence, LastLink, Pinned};
use super::process::Program;
use super::{Permit, Purpose, ffi, running_as};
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
        let mount = mount.args(["-o", &options.join(","), "-t", &self.kind]);
        let run = |mount: Program| {
            let finished = mount.run(permit)?;
            // Without the command, whose options may hold a secret.
            let (code, words) = (finished.retcode, finished.stderr.trim());
            ensure!(code == 0, "mount exited with {code}: {words}");
            Ok(())
        };
        let (mut fence, mut device) = (Fence::default(), PathBuf::from(&self.device));
        let is_local = self.device.starts_with('/') && !self.device.starts_with("//");
        let source = if is_local {
            hold(&self.device, user)?
        } else {
            None
        };
        let point = hold(&self.point, user)?;
        if source.is_none() && point.is_none() {
            return run(mount.args(["--", &self.device, &self.point]));
        }
        if !extra.is_empty() || self.is_bind() || self.kind == "tmpfs" {
            // These need no helper, which would look the paths up again.
            let name = |path: &str, held: &Option<Pinned>| match held {
                Some(held) => (held.path().to_string_lossy())
                    .replace("/self/", &format!("/{}/", std::process::id())),
                None => path.to_owned(),
            };
            let mount = mount.args(["--no-canonicalize", "--internal-only", "--"]);
            return run(mount.args([name(&self.device, &source), name(&self.point, &point)]));
        }
        // It is mounted where neither path can be swapped, and then brought here.
        if source.is_some() {
            device = fence.around(&device, LastLink::Follow)?;
        }
        let place = fence.around(self.point.as_ref(), LastLink::Follow)?;
        let point = point.map_or_else(|| Pinned::open(&place, LastLink::Follow), Ok)?;
        let credentials = options
            .iter()
            .filter_map(|option| option.strip_prefix("credentials="));
        for path in credentials.map(Path::new).chain([&*device, &place]) {
            fence.hold(path);
        }
        let made = fence.within(|| {
            run(mount.arg("--").arg(&device).arg(&place))?;
            let made = ffi::copy_of_mount(&place)?;
            umount2(&place, MntFlags::MNT_DETACH)?;
            Ok(made)
        })?;
        Ok(ffi::attach_mount(permit, &made, &point.path())?)
    }
}

/// Whether another user could redirect a path that root is to use. Fails if they have.
fn is_exposed(path: &str, user: Option<&str>) -> Result<bool> {
    let (path, mut fence) = (Path::new(path), Fence::default());
    let is_roots = path.is_absolute() && running_as::is_ourselves(user);
    Ok(is_roots && (fence.around(path, LastLink::Follow)? != path || fence.is_needed()))
}

fn hold(path: &str, user: Option<&str>) -> Result<Option<Pinned>> {
    let open = || {
        Pinned::open(path.as_ref(), LastLink::Follow).with_context(|| format!("cannot open {path}"))
    };
    is_exposed(path, user)?.then(open).transpose()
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
    if is_exposed(path, user)? {
        let place = DiskPlace::find(path.as_ref(), LastLink::Follow)?;
        return umount2(&place.path()?, MntFlags::UMOUNT_NOFOLLOW)
            .with_context(|| format!("cannot unmount {path}"));
    }
    Program::new("umount")
        .user(user)
        .args(["--", path])
        .output(permit)
        .map(drop)
}
