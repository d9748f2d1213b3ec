//! SELinux's mode, and its policy as its own tools show it.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::process::{NotThereYet, Program};
use super::{Permit, Purpose, config_file, disk, scratch};

const ENFORCE: &str = "/sys/fs/selinux/enforce";
const CONFIG: &str = "/etc/selinux/config";
const LARGEST_MODULE: u64 = 256 << 20;

/// `Enforcing`, `Permissive` or `Disabled`.
pub fn mode() -> &'static str {
    match fs::read(ENFORCE).as_deref() {
        Ok([b'1', ..]) => "Enforcing",
        Ok(_) => "Permissive",
        Err(_) => "Disabled",
    }
}

pub fn mode_named(word: &str) -> Result<&'static str> {
    match word.to_lowercase().as_str() {
        "enforcing" | "1" | "on" | "true" => Ok("Enforcing"),
        "permissive" | "0" | "off" | "false" => Ok("Permissive"),
        "disabled" => Ok("Disabled"),
        _ => bail!("{word} is not an accepted mode"),
    }
}

pub fn mode_at_boot() -> Result<&'static str> {
    let lines = config_file::read_lines(CONFIG)?;
    let word = lines
        .iter()
        .rev()
        .find_map(|line| line.trim().strip_prefix("SELINUX="));
    mode_named(
        word.ok_or_else(|| {
            NotThereYet(format!("SELinux is not installed: {CONFIG} names no mode"))
        })?,
    )
}

pub fn set_mode_at_boot(permit: Permit, mode: &str) -> Result<()> {
    let mut lines = config_file::read_lines(CONFIG)?;
    for line in lines
        .iter_mut()
        .filter(|line| line.trim().starts_with("SELINUX="))
    {
        *line = format!("SELINUX={}", mode.to_lowercase());
    }
    config_file::write_lines(permit, CONFIG, &lines)
}

pub fn set_enforcing(permit: Permit, enforces: bool) -> Result<()> {
    disk::write_in_place(permit, ENFORCE, if enforces { b"1" } else { b"0" })
        .with_context(|| format!("cannot write {ENFORCE}"))
}

fn tool(words: &[&str]) -> Program {
    Program::default().args(words).env("LC_ALL", "C")
}

pub fn change(permit: Permit, words: &[&str]) -> Result<String> {
    tool(words).output(permit)
}

/// Now, and at boot.
pub fn boolean(name: &str) -> Result<Option<(bool, bool)>> {
    // NAME   (on   ,  off)  DESCRIPTION
    let listing = tool(&["semanage", "boolean", "--list", "--noheading"]).output(Purpose::Look)?;
    Ok(listing.lines().find_map(|line| {
        let (_, rest) = line
            .split_once('(')
            .filter(|(start, _)| start.trim() == name)?;
        let (now, at_boot) = rest.split_once(')')?.0.split_once(',')?;
        Some((now.trim() == "on", at_boot.trim() == "on"))
    }))
}

/// Whether it is enabled, if it is installed.
pub fn module(name: &str) -> Result<Option<bool>> {
    // PRIORITY NAME LANGUAGE [disabled]
    let listing = tool(&["semodule", "--list-modules=full"]).output(Purpose::Look)?;
    let line = listing
        .lines()
        .find(|line| line.split_whitespace().nth(1) == Some(name));
    Ok(line.map(|line| !line.trim_end().ends_with(" disabled")))
}

/// Whether the module that `semodule --install` would make of `file` is installed, byte for byte.
pub fn has_module_of(file: &Path, stem: &str) -> Result<bool> {
    let mut module = disk::read(file)?;
    if module.starts_with(b"BZh") {
        let packed = std::mem::take(&mut module);
        let mut unpacked = bzip2::read::BzDecoder::new(&packed[..]).take(LARGEST_MODULE);
        unpacked.read_to_end(&mut module)?;
    }
    let directory = scratch::directory()?;
    let name = name_in_package(&module).unwrap_or(stem);
    // It fails for a module that is not there, and then writes nothing.
    tool(&["semodule", "--priority=400", "--hll", "--extract", name])
        .cwd(directory.path())
        .run(Purpose::Look)?;
    let extracted = fs::read_dir(directory.path())?.next().transpose()?;
    Ok(extracted.is_some_and(|it| fs::read(it.path()).is_ok_and(|bytes| bytes == module)))
}

/// A `.pp` file is installed under the name that follows five numbers in its header.
fn name_in_package(package: &[u8]) -> Option<&str> {
    const MARK: &[u8] = b"SE Linux Module";
    let mark = package.windows(MARK.len()).position(|it| it == MARK)?;
    let (length, rest) = package.get(mark + MARK.len() + 20..)?.split_first_chunk()?;
    str::from_utf8(rest.get(..u32::from_le_bytes(*length) as usize)?).ok()
}

/// `USER:ROLE:TYPE:LEVEL`, for a path pattern and a type of file such as `all files`.
pub fn file_context(pattern: &str, file_type: &str) -> Result<Option<String>> {
    let listing = tool(&["semanage", "fcontext", "--list", "--noheading"]).output(Purpose::Look)?;
    Ok(listing.lines().rev().find_map(|line| {
        let context = line
            .strip_prefix(pattern)?
            .strip_prefix(' ')?
            .trim_start()
            .strip_prefix(file_type)?;
        Some(context.trim().to_owned())
    }))
}

/// The types that name exactly this port or range.
pub fn port_types(protocol: &str, port: &str) -> Result<Vec<String>> {
    // TYPE  PROTOCOL  80, 8000-8010
    let listing = tool(&["semanage", "port", "--list", "--noheading"]).output(Purpose::Look)?;
    let naming = listing.lines().filter_map(|line| {
        let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
        let label = words.next()?;
        (words.next()? == protocol && words.any(|word| word == port)).then(|| label.to_owned())
    });
    Ok(naming.collect())
}

/// Each file whose label is not the policy's, with the old and the new one. With a permit, it gets it.
pub fn relabel(permit: Option<Permit>, path: &str, is_recursive: bool) -> Result<Vec<[String; 3]>> {
    disk::check(path, disk::LastLink::Follow)?;
    let restorecon = tool(&["restorecon", "-v"]).args(is_recursive.then_some("-R"));
    let said = match permit {
        Some(permit) => restorecon.args(["--", path]).output(permit)?,
        None => restorecon.args(["-n", "--", path]).output(Purpose::Look)?,
    };
    let relabelled = said.lines().filter_map(|line| {
        let rest = line
            .strip_prefix("Would relabel ")
            .or(line.strip_prefix("Relabeled "))?;
        let (rest, new) = rest.rsplit_once(" to ")?;
        let (file, old) = rest.rsplit_once(" from ")?;
        Some([file, old, new].map(str::to_owned))
    });
    Ok(relabelled.collect())
}
