//! `mount.*`: what is mounted, and what fstab says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::user::list;
use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::config_file;
use crate::system::process::Program;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("mount.active", "extended=", "The mounted file systems, by mount point.", |_, _| Ok(describe(active()?, false))),
    Function::host("mount.is_mounted", "name", "Whether something is mounted at a path.", |_, params| Ok(mounted_at(&params.required_text("name")?)?.is_some().into())),
    Function::host("mount.fstab", "config=", "The entries of fstab, by mount point.", |_, params| {
        Ok(describe(config_file::read_lines(fstab_path(params)?)?.iter().filter_map(|line| Entry::parse(line)).collect(), true))
    }),
    Function::host("mount.mount", "name, device, mkmnt=, fstype=, opts=, user=", "Mounts a file system.", mount_function),
    Function::host("mount.umount", "name, user=", "Unmounts a file system.", |_, params| unmount(&params.required_text("name")?, params).map(|()| true.into())),
];

/// A line of fstab or of the kernel's list of mounts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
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

impl Entry {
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

    /// Mounts it; `extra` options, such as `remount`, go first.
    pub fn mount(&self, extra: &[&str], params: &Params) -> Result<()> {
        if params.flag("mkmnt", false) && !Path::new(&self.point).exists() {
            std::fs::create_dir_all(&self.point)
                .with_context(|| format!("cannot create {}", self.point))?;
        }
        let options = Vec::from_iter(
            extra
                .iter()
                .copied()
                .chain(self.options.iter().map(String::as_str)),
        )
        .join(",");
        let mount = Program::new("mount").user(params.text("user")?.as_deref());
        let finished = mount
            .args([
                "-o",
                &options,
                "-t",
                &self.kind,
                "--",
                &self.device,
                &self.point,
            ])
            .run(crate::system::Permit::unconverted())?;
        // Without the command, whose options may hold a password.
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

pub fn mount_point(path: &str) -> String {
    if path == "/" {
        path
    } else {
        path.trim_end_matches('/')
    }
    .to_owned()
}

pub fn options(params: &Params, argument: &str) -> Result<Vec<String>> {
    Ok(Some(list(params, argument)?)
        .filter(|options| !options.is_empty())
        .unwrap_or(vec!["defaults".to_owned()]))
}

pub fn fstab_path(params: &Params) -> Result<String> {
    Ok(params.text("config")?.unwrap_or("/etc/fstab".to_owned()))
}

fn active() -> Result<Vec<Entry>> {
    let listing = std::fs::read("/proc/self/mounts").context("cannot read /proc/self/mounts")?;
    Ok(String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(Entry::parse)
        .collect())
}

/// As the kernel lists it: through every link, such as Qubes' `/usr/local` or `/dev/disk/by-uuid/*`.
pub fn real_path(path: &str) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// The topmost mount at a path.
pub fn mounted_at(path: &str) -> Result<Option<Entry>> {
    let real = real_path(path);
    Ok(active()?
        .into_iter()
        .rfind(|entry| Path::new(&entry.point) == real))
}

pub fn unmount(path: &str, params: &Params) -> Result<()> {
    Program::new("umount")
        .user(params.text("user")?.as_deref())
        .args(["--", path])
        .output(crate::system::Permit::unconverted())
        .map(drop)
}

fn describe(entries: Vec<Entry>, with_numbers: bool) -> Value {
    let described = entries.into_iter().map(|entry| {
        let mut fields =
            map! { "device" => entry.device, "fstype" => entry.kind, "opts" => entry.options };
        if with_numbers {
            fields.extend([
                ("dump", entry.dump.to_string()),
                ("pass", entry.pass.to_string()),
            ]);
        }
        (entry.point, fields)
    });
    Map::from_iter(described).into()
}

fn mount_function(_: &Machine, params: &Params) -> Result<Value> {
    let entry = Entry {
        device: params.required_text("device")?,
        point: params.required_text("name")?,
        kind: params.text("fstype")?.unwrap_or("auto".to_owned()),
        options: options(params, "opts")?,
        ..Entry::default()
    };
    entry.mount(&[], params).map(|()| true.into())
}
