//! The grains that are worked out only when something reads them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{hardware, names_in, network, small_file};
use crate::data::{Args, Map, Value, json};
use crate::map;
use crate::render::Environment;
use crate::system::process::{Program, which};
use crate::system::{Purpose, clock};

/// The function by which a host is asked for them.
pub const FUNCTION: &str = "saltutil.grains_on_demand";

/// Grains that are found together.
struct GrainGroup {
    /// Separated by spaces.
    names: &'static str,
    /// Is given the other grains.
    find: fn(&Map) -> Map,
    /// Why a machine may lack one.
    lack: &'static str,
}

const fn group(names: &'static str, find: fn(&Map) -> Map, lack: &'static str) -> GrainGroup {
    GrainGroup { names, find, lack }
}

#[rustfmt::skip]
const GROUPS: &[GrainGroup] = &[
    group("fqdn_ip4 fqdn_ip6 fqdns", network::resolved, ""),
    group("ip_gw ip4_gw ip6_gw", network::gateways, ""),
    group("dns", network::resolver, ""),
    group("disks ssds", hardware::disks, ""),
    group("lvm", hardware::logical_volumes, "this machine has no lvm program"),
    group("mdadm", hardware::raid_arrays, "this machine's kernel has no RAID driver"),
    group("gpus num_gpus", hardware::graphics, ""),
    group("efi-secure-boot", hardware::secure_boot, ""),
    group("virtual_subtype", hardware::virtual_subtype, "this machine is neither under Xen nor in a container"),
    group("biosversion biosvendor biosreleasedate boardname productname manufacturer uuid serialnumber", hardware::firmware, "this machine has no firmware tables, as a PVH qube has none"),
    group("pythonexecutable pythonpath pythonversion", python, "this machine has no python3"),
    group("locale_info", locale, ""),
    group("selinux", selinux, "this machine has no SELinux tools"),
    group("saltpath package transactional zfs_support zfs_feature_flags fibre_channel_host", installation, ""),
    group("zmqversion", |_| Map::new(), "qubesctl does not use ZeroMQ"),
];

fn group_of(name: &str) -> Option<&'static GrainGroup> {
    GROUPS
        .iter()
        .find(|group| group.names.split(' ').any(|own| own == name))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|group| group.names.split(' '))
}

/// Why this grain of Salt's is not there.
pub fn why_lacking(name: &str) -> Option<&'static str> {
    Some(group_of(name)?.lack).filter(|lack| !lack.is_empty())
}

/// The host's side. `found` keeps each group's grains for the rest of the run.
pub fn work_out(names: &[String], core: &Map, found: &mut Map) -> Map {
    let mut asked = Map::new();
    for (name, group) in names
        .iter()
        .filter_map(|name| Some((name, group_of(name)?)))
    {
        let of_group = found
            .entry(group.names)
            .or_insert_with(|| (group.find)(core).into());
        asked.extend(of_group.get(name).map(|value| (name, value)));
    }
    asked
}

/// Asks the machine's host for those of `names` that are worked out on demand.
pub fn ask<'a>(machine: &dyn Environment, names: impl IntoIterator<Item = &'a str>) -> Result<Map> {
    let names: Vec<_> = names
        .into_iter()
        .filter(|name| group_of(name).is_some())
        .collect();
    if names.is_empty() {
        return Ok(Map::new());
    }
    let untrusted = machine.call(FUNCTION, Args::new().with(names.clone()))?;
    // A qube must not slip in another grain, such as its name.
    let answer = |name| Some((name, untrusted.get(name)?));
    Ok(names.into_iter().filter_map(answer).collect())
}

fn python(_: &Map) -> Map {
    const SCRIPT: &str = "import sys, json; print(json.dumps({'pythonexecutable': sys.executable, \
        'pythonpath': sys.path, 'pythonversion': list(sys.version_info)}))";
    // Isolated, so that nothing is imported from the working directory; and no bytecode is written.
    let python = Program::new("python3").args(["-I", "-B", "-c", SCRIPT]);
    let printed = python
        .timeout(Some(Duration::from_secs(60)))
        .output(Purpose::Look);
    match printed.map(|text| json::parse(&text)) {
        Ok(Ok(Value::Map(grains))) => grains,
        _ => Map::new(),
    }
}

fn locale(_: &Map) -> Map {
    let variables = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .flat_map(std::env::var);
    let name = variables
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or_default();
    // As Python has it, which takes the C locale for American UTF-8.
    let (language, encoding) = name.split_once('.').unwrap_or((&name, "UTF-8"));
    let language = if matches!(language, "" | "C" | "POSIX") {
        "en_US"
    } else {
        language
    };
    let encoding = if encoding.eq_ignore_ascii_case("utf8") {
        "UTF-8"
    } else {
        encoding
    };
    map! { "locale_info" => map! {
        "defaultlanguage" => language,
        "defaultencoding" => encoding,
        "detectedencoding" => encoding.to_lowercase(),
        "timezone" => clock::local_zone().to_offset_info(jiff::Timestamp::now()).abbreviation(),
    } }
}

fn selinux(_: &Map) -> Map {
    let mode = match small_file("/sys/fs/selinux/enforce").as_str() {
        "1" => "Enforcing",
        "0" => "Permissive",
        _ => "Disabled",
    };
    let state = map! { "enabled" => mode != "Disabled", "enforced" => mode };
    Map::from_iter(which("selinuxenabled").map(|_| ("selinux", state)))
}

fn installation(_: &Map) -> Map {
    let program = std::env::current_exe().unwrap_or_default();
    let has_zfs = Path::new("/sys/module/zfs").exists();
    map! {
        "saltpath" => &*program.to_string_lossy(),
        "package" => Value::Null,
        "transactional" => which("transactional-update").is_some(),
        "zfs_support" => has_zfs,
        "zfs_feature_flags" => has_zfs,
        "fibre_channel_host" => !names_in("/sys/class/fc_host").is_empty(),
    }
}
