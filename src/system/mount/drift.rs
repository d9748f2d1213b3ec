//! How a mount differs from its description. The kernel rewords much of what it was given.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use super::{MountEntry, real_path, tag_of};
use crate::arguments;
use crate::data::Map;
use crate::data::arguments::{CommaList, FromValue};

arguments! {
    /// What the author knows about how the kernel shows a mount.
    pub struct Rewording {
        hidden_opts: CommaList = [],
        extra_mount_invisible_options: CommaList = [],
        extra_mount_invisible_keys: CommaList = [],
        extra_mount_ignore_fs_keys: Option<Map>,
        extra_mount_translate_options: Option<Map>,
    }
}

/// Options that only `mount` reads, or that the kernel does not show.
const INVISIBLE: &[&str] = &[
    "defaults",
    "auto",
    "noauto",
    "nofail",
    "_netdev",
    "bind",
    "rbind",
    "loop",
    "user",
    "users",
    "nouser",
    "owner",
    "group",
    "comment",
    "async",
    "bg",
    "soft",
    "intr",
    "nointr",
    "retry",
    "port",
    "actimeo",
    "password",
    "password2",
    "pass",
    "credentials",
    "secretfile",
    "reconnect",
    "delay_connect",
    "nonempty",
    "nobootwait",
    "direct-io-mode",
    "transform_symlinks",
];
/// Each restriction, with the option that lifts it.
const OPPOSITES: [(&str, &str); 5] = [
    ("ro", "rw"),
    ("noexec", "exec"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noatime", "atime"),
];

pub fn is_same_source(wanted: &MountEntry, active: &MountEntry) -> bool {
    if wanted.is_bind() {
        let identity = |path: &str| {
            std::fs::metadata(path)
                .map(|found| (found.dev(), found.ino()))
                .ok()
        };
        return identity(&wanted.device) == identity(&active.point);
    }
    let device = match tag_of(&wanted.device) {
        Some((tag, value)) => {
            format!(
                "/dev/disk/by-{}/{}",
                tag.to_lowercase(),
                value.trim_matches('"').replace(' ', "\\x20")
            )
        }
        // FUSE writes `program#source`.
        _ => wanted
            .device
            .split_once('#')
            .map_or(wanted.device.as_str(), |(_, source)| source)
            .to_owned(),
    };
    let image = active.device.strip_prefix("/dev/").and_then(|name| {
        std::fs::read_to_string(format!("/sys/block/{name}/loop/backing_file")).ok()
    });
    device == active.device
        || (device.starts_with('/')
            && [Some(&active.device), image.as_ref()]
                .iter()
                .flatten()
                .any(|it| real_path(it.trim_end()) == real_path(&device)))
}

/// The options to remount with: those that are not in force, and those that lift a restriction
/// which fstab used to ask for.
pub fn missing_options(
    wanted: &MountEntry,
    active: &MountEntry,
    listed: Option<&MountEntry>,
    rewording: &Rewording,
) -> Result<Vec<String>> {
    let lists = [
        &rewording.hidden_opts,
        &rewording.extra_mount_invisible_options,
        &rewording.extra_mount_invisible_keys,
    ];
    let mut hidden = Vec::from_iter(lists.into_iter().flat_map(|list| list.0.clone()));
    let ignored = rewording.extra_mount_ignore_fs_keys.as_ref();
    match ignored.and_then(|by_type| by_type.get(&wanted.kind)) {
        Some(keys) => hidden.extend(CommaList::from_value("extra_mount_ignore_fs_keys", keys)?.0),
        None => hidden.extend((wanted.kind == "ramfs").then(|| "size".to_owned())),
    }
    let as_shown = |option: &str| {
        let translations = rewording.extra_mount_translate_options.as_ref();
        canonical(&match translations.and_then(|all| all.get(option)) {
            Some(translated) => translated.to_string(),
            None if ["tcp", "udp"].contains(&option) => format!("proto={option}"),
            None => option.to_owned(),
        })
    };
    let has = |entry: &MountEntry, option: &str| {
        entry
            .options
            .iter()
            .any(|own| as_shown(own) == as_shown(option))
    };
    let is_missing = |option: &&String| {
        let key = option.split('=').next().unwrap_or_default();
        let is_hidden = INVISIBLE.contains(&key)
            || key.starts_with("x-")
            || hidden.iter().any(|name| name == key || name == *option);
        match OPPOSITES.iter().find(|(_, lifting)| *lifting == key) {
            Some((restriction, _)) => has(active, restriction),
            // The kernel leaves out a value that is its default, and shows a share of memory as a size.
            None if option.contains('=') => {
                !is_hidden
                    && !has(active, option)
                    && !listed.is_some_and(|listed| {
                        has(listed, option) && is_reworded(option, key, active)
                    })
            }
            None => !is_hidden && !has(active, option),
        }
    };
    let mut missing = Vec::from_iter(wanted.options.iter().filter(is_missing).cloned());
    for (restriction, lifting) in OPPOSITES {
        if listed.is_some_and(|listed| has(listed, restriction))
            && has(active, restriction)
            && !has(wanted, restriction)
        {
            missing.push(lifting.to_owned());
        }
    }
    missing.sort();
    missing.dedup();
    Ok(missing)
}

/// Whether the kernel's list cannot tell if `option` is in force.
fn is_reworded(option: &str, key: &str, active: &MountEntry) -> bool {
    let is_shown = active
        .options
        .iter()
        .any(|shown| shown.split('=').next() == Some(key));
    let names_an_account =
        ["uid", "gid"].contains(&key) && !option.ends_with(|c: char| c.is_ascii_digit());
    !is_shown || option.ends_with('%') || names_an_account
}

/// Sizes in KiB and modes without leading zeros, as the kernel shows them.
fn canonical(option: &str) -> String {
    let in_kib = |size: &str| {
        let number = size.trim_end_matches(char::is_alphabetic);
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|unit| size.strip_prefix(number) == Some(unit))?;
        Some(number.parse::<u64>().ok()?.checked_mul(1 << (10 * power))? / 1024)
    };
    match option.split_once('=') {
        Some(("size", size)) => {
            in_kib(&size.to_lowercase()).map_or(option.to_owned(), |size| format!("size={size}k"))
        }
        Some((key, value)) if key.ends_with("mode") || key.ends_with("mask") => {
            format!("{key}={}", value.trim_start_matches('0'))
        }
        _ => option.to_owned(),
    }
}
