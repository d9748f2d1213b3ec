//! How a mount differs from its description. The kernel rewords much of what it was given.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use crate::engine::Params;
use crate::modules::mount::{Entry, real_path};
use crate::modules::user::list;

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

pub fn is_same_source(wanted: &Entry, active: &Entry) -> bool {
    if wanted
        .options
        .iter()
        .any(|option| option == "bind" || option == "rbind")
    {
        let identity = |path: &str| {
            std::fs::metadata(path)
                .map(|found| (found.dev(), found.ino()))
                .ok()
        };
        return identity(&wanted.device) == identity(&active.point);
    }
    let device = match wanted.device.split_once('=') {
        Some((tag @ ("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL"), value)) => {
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
    wanted: &Entry,
    active: &Entry,
    listed: Option<&Entry>,
    params: &Params,
) -> Result<Vec<String>> {
    let mut hidden = Vec::new();
    for argument in [
        "hidden_opts",
        "extra_mount_invisible_options",
        "extra_mount_invisible_keys",
    ] {
        hidden.extend(list(params, argument)?);
    }
    let has = |entry: &Entry, option: &str| {
        entry
            .options
            .iter()
            .any(|own| canonical(own) == canonical(option))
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
fn is_reworded(option: &str, key: &str, active: &Entry) -> bool {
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
