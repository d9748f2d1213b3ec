//! Facts about the machine that this process runs on. They come from system calls and small
//! files: no process is started and no name is looked up on the network.

mod distribution;
mod hardware;
mod network;

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::utsname::uname;
use nix::unistd::{Group, User, getegid, geteuid};

use super::Config;
use super::config::read_mapping;
use crate::data::{Map, Value};
use crate::map;

/// The release of Salt whose behaviour we follow.
pub const SALT_VERSION: [i64; 2] = [3007, 16];

pub fn collect(config: &Config) -> Result<Map> {
    let mut grains = map! { "id" => &config.id, "master" => config.opts.get("master") };
    let system = uname().context("cannot ask the kernel for its name")?;
    let nodename = system.nodename().to_string_lossy();
    let cpuarch = system.machine().to_string_lossy();
    grains.extend(map! {
        "kernel" => &*system.sysname().to_string_lossy(),
        "kernelrelease" => &*system.release().to_string_lossy(),
        "kernelversion" => &*system.version().to_string_lossy(),
        "kernelparams" => kernel_parameters(&small_file("/proc/cmdline")),
        "nodename" => &*nodename,
        "cpuarch" => &*cpuarch,
        "machine_id" => small_file("/etc/machine-id"),
        "init" => init_system(),
        "saltversion" => salt_version(),
        "saltversioninfo" => SALT_VERSION.to_vec(),
    });
    grains.extend(systemd_version().map(|version| ("systemd", map! { "version" => version })));
    grains.extend(hardware::grains());
    grains.extend(network::grains(&nodename));
    grains.extend(distribution::grains(&os_release(), &cpuarch));
    grains.extend(process());
    add_static(config, &mut grains)?;
    Ok(grains)
}

/// Those of the grains file and of the configuration, which win over all others.
pub fn add_static(config: &Config, grains: &mut Map) -> Result<()> {
    grains.extend(read_static(config)?);
    if let Some(Value::Map(configured)) = config.opts.get("grains") {
        grains.extend(configured);
    }
    Ok(())
}

/// The grains of a qube that follow from its name, and from the distribution and release that its
/// template has announced to dom0.
pub fn presumed(qube: &str, system: Option<(&str, &str)>) -> Map {
    let mut grains = crate::map! { "nodename" => qube, "kernel" => "Linux" };
    // Qubes OS runs on one architecture.
    let (os, family, architecture, release) = match system {
        Some(("debian", release)) => ("Debian", "Debian", "amd64", release),
        Some(("fedora", release)) => ("Fedora", "RedHat", "x86_64", release),
        // Every Whonix qube calls itself `host`.
        Some(("whonix", _)) => {
            return crate::map! { "nodename" => "host", "kernel" => "Linux", "os_family" => "Debian" };
        }
        _ => return grains,
    };
    grains.extend([("os", os), ("os_family", family), ("osrelease", release)]);
    grains.insert("osarch", architecture);
    let codename = match (os, release) {
        ("Debian", "11") => Some("bullseye"),
        ("Debian", "12") => Some("bookworm"),
        ("Debian", "13") => Some("trixie"),
        ("Debian", "14") => Some("forky"),
        _ => None,
    };
    grains.extend(codename.map(|codename| ("oscodename", codename)));
    grains.extend(
        release
            .parse::<u32>()
            .map(|major| ("osmajorrelease", major)),
    );
    grains
}

pub fn salt_version() -> String {
    format!("{}.{}", SALT_VERSION[0], SALT_VERSION[1])
}

/// Where `grains.setval` keeps its values.
pub fn static_file(config: &Config) -> PathBuf {
    config.directory().join("grains")
}

pub fn read_static(config: &Config) -> Result<Map> {
    Ok(read_mapping(&static_file(config))?.unwrap_or_default())
}

/// The start of a file, trimmed; empty when it cannot be read. The kernel writes
/// `/proc/cpuinfo` as it is read, so stopping early also saves time.
fn small_file(path: impl AsRef<Path>) -> String {
    const LIMIT: usize = 8192;
    let mut bytes = Vec::with_capacity(LIMIT);
    match File::open(path).and_then(|file| file.take(LIMIT as u64).read_to_end(&mut bytes)) {
        Ok(_) => String::from_utf8_lossy(&bytes).trim().to_owned(),
        Err(_) => String::new(),
    }
}

/// In byte order.
fn names_in(directory: &str) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .flat_map(|entry| entry.file_name().into_string())
        .collect();
    names.sort();
    names
}

fn os_release() -> String {
    match small_file("/etc/os-release") {
        text if text.is_empty() => small_file("/usr/lib/os-release"),
        text => text,
    }
}

fn init_system() -> &'static str {
    match Path::new("/run/systemd/system").exists() {
        true => "systemd",
        false => "unknown",
    }
}

/// From the name of its private library, so that no program is started.
fn systemd_version() -> Option<String> {
    const DIRECTORIES: [&str; 3] = [
        "/usr/lib/x86_64-linux-gnu/systemd",
        "/usr/lib64/systemd",
        "/usr/lib/systemd",
    ];
    DIRECTORIES.into_iter().flat_map(names_in).find_map(|name| {
        let rest = name.strip_prefix("libsystemd-shared-")?;
        let version = rest.split(|c: char| !c.is_ascii_digit()).next();
        version.map(str::to_owned)
    })
}

fn kernel_parameters(command_line: &str) -> Value {
    let words = shlex::split(command_line).unwrap_or_default();
    let pair = |word: &String| -> Vec<Value> {
        let (name, value) = word.split_once('=').unzip();
        // Salt drops a value that holds another `=`.
        let value = value.filter(|value| !value.contains('='));
        vec![name.unwrap_or(word).into(), value.into()]
    };
    words.iter().map(pair).collect()
}

fn process() -> Map {
    let (uid, gid) = (geteuid(), getegid());
    let user = User::from_uid(uid).ok().flatten();
    let group = Group::from_gid(gid).ok().flatten();
    let path = env::var("PATH").unwrap_or_default();
    let cwd = env::current_dir().unwrap_or_default();
    map! {
        "username" => user.map_or_else(|| uid.to_string(), |user| user.name),
        "groupname" => group.map_or_else(|| gid.to_string(), |group| group.name),
        "uid" => uid.as_raw(),
        "gid" => gid.as_raw(),
        "pid" => std::process::id(),
        "cwd" => &*cwd.to_string_lossy(),
        "shell" => env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned()),
        "systempath" => Value::from_iter(path.split(':')),
        "path" => path,
        "ps" => "ps -efHww",
    }
}
