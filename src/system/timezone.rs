//! The system's time zone, and what the hardware clock counts in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Permit, config_file, disk};

const LOCALTIME: &str = "/etc/localtime";
const DEBIAN_NAME: &str = "/etc/timezone";
const ADJTIME: &str = "/etc/adjtime";

/// The zone's file and its contents.
fn rules(zone: &str) -> Result<(PathBuf, Vec<u8>)> {
    let file = Path::new("/usr/share/zoneinfo").join(zone);
    match fs::read(&file) {
        Ok(rules)
            if rules.starts_with(b"TZif") && !zone.starts_with('/') && !zone.contains("..") =>
        {
            Ok((file, rules))
        }
        _ => bail!("Can't find a local timezone \"{zone}\""),
    }
}

pub fn current() -> Result<String> {
    let target = fs::read_link(LOCALTIME).unwrap_or_default();
    match target.to_string_lossy().split_once("zoneinfo/") {
        Some((_, zone)) => Ok(zone.to_owned()),
        None if !Path::new(LOCALTIME).exists() => Ok("UTC".to_owned()),
        None => config_file::read_lines(DEBIAN_NAME)?
            .into_iter()
            .next()
            .context("/etc/localtime does not name its zone"),
    }
}

/// By contents, since one zone has several names.
pub fn is_current(zone: &str) -> Result<bool> {
    Ok(rules(zone)?.1 == config_file::read_bytes(LOCALTIME.as_ref())?)
}

pub fn set(permit: Permit, zone: &str) -> Result<()> {
    let (file, _) = rules(zone)?;
    disk::place_link(permit, &file, LOCALTIME)
        .with_context(|| format!("cannot replace {LOCALTIME}"))?;
    if Path::new(DEBIAN_NAME).exists() {
        config_file::write_lines(permit, DEBIAN_NAME, &[zone.to_owned()])?;
    }
    Ok(())
}

pub fn clock_is_local() -> Result<bool> {
    Ok(config_file::read_lines(ADJTIME)?
        .iter()
        .any(|line| line == "LOCAL"))
}

pub fn set_clock_to_utc(permit: Permit) -> Result<()> {
    let lines = config_file::read_lines(ADJTIME)?;
    config_file::write_lines(
        permit,
        ADJTIME,
        &Vec::from_iter(lines.iter().map(|line| line.replace("LOCAL", "UTC"))),
    )
}
