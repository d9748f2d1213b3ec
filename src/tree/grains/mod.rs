//! Facts about the machine that this process runs on. They come from system calls and small
//! files. Only one of [`on_demand`] starts a process, and no name is looked up on the network.

mod distribution;
mod hardware;
mod network;
pub mod on_demand;
mod presumed;

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::utsname::uname;
use nix::unistd::{Group, User, getegid, geteuid};
use sha2::{Digest, Sha256};

use super::Config;
use super::config::read_mapping;
use crate::data::{Map, Value};
use crate::map;
use crate::render::Environment;
pub use presumed::presumed;

/// The release of Salt whose behaviour we follow.
pub const SALT_VERSION: [i64; 2] = [3007, 16];

/// The grains that say which machine this is. A qube has no say in them.
pub const NAMING: [&str; 8] = [
    "id",
    "nodename",
    "host",
    "localhost",
    "fqdn",
    "fqdns",
    "domain",
    "server_id",
];

/// What every Whonix qube calls itself. Trees tell them by that.
pub const WHONIX_HOSTNAME: &str = "host";

/// Those of [`NAMING`] that dom0 has settled. They win over whatever the machine says.
pub fn from_dom0(config: &Config) -> Map {
    let named = config
        .hostname_from_dom0()
        .map(|hostname| naming(&config.id, &hostname));
    named.unwrap_or_default()
}

fn naming(id: &str, hostname: &str) -> Map {
    map! {
        "id" => id, "nodename" => hostname, "host" => hostname, "localhost" => hostname,
        "fqdn" => hostname, "fqdns" => Value::List(Vec::new()), "domain" => "",
        "server_id" => server_id(id),
    }
}

fn server_id(id: &str) -> u32 {
    let digest = Sha256::digest(id);
    let last = digest.last_chunk().copied().unwrap_or_default();
    u32::from_be_bytes(last) & (u32::MAX >> 1)
}

/// One grain, be it of those that are worked out on demand.
pub fn one(machine: &dyn Environment, name: &str) -> Result<Option<Value>> {
    match machine.grains()?.get(name) {
        Some(value) => Ok(Some(value.clone())),
        None => Ok(on_demand::ask(machine, [name])?.remove(name)),
    }
}

/// Every grain, with those that are worked out on demand.
pub fn all(machine: &dyn Environment) -> Result<Map> {
    let mut grains = Map::clone(&*machine.grains()?);
    let lacking = on_demand::names().filter(|name| !grains.contains(name));
    let more = on_demand::ask(machine, lacking)?;
    grains.extend(more);
    Ok(grains)
}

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
        "server_id" => server_id(&config.id),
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

/// Those of the grains file and of the configuration, which win over all but those from dom0.
pub fn add_static(config: &Config, grains: &mut Map) -> Result<()> {
    grains.extend(read_static(config)?);
    if let Some(Value::Map(configured)) = config.opts.get("grains") {
        grains.extend(configured);
    }
    grains.extend(from_dom0(config));
    Ok(())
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
