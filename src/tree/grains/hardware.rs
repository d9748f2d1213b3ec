//! Processor, memory, firmware, disks and PCI devices.

use std::path::Path;

use nix::unistd::{SysconfVar, sysconf};

use super::{names_in, small_file};
use crate::data::{Map, Value};
use crate::map;
use crate::system::Purpose;
use crate::system::process::Program;

const PCI_DEVICES: &str = "/sys/bus/pci/devices";

pub fn grains() -> Map {
    let cpu = small_file("/proc/cpuinfo");
    let memory = small_file("/proc/meminfo");
    let cpu_flags = field(&cpu, "flags").unwrap_or_default();
    let is_efi = Path::new("/sys/firmware/efi").exists();
    let mut grains = map! {
        "num_cpus" => sysconf(SysconfVar::_NPROCESSORS_ONLN).ok().flatten().unwrap_or(0),
        "cpu_model" => field(&cpu, "model name").unwrap_or("Unknown"),
        "cpu_flags" => Value::from_iter(cpu_flags.split_whitespace()),
        "mem_total" => mebibytes(&memory, "MemTotal"),
        "swap_total" => mebibytes(&memory, "SwapTotal"),
        "virtual" => virtualisation(cpu_flags),
        "efi" => is_efi,
        "boot_mode" => if is_efi { "efi" } else { "legacy" },
    };
    grains.extend(pci_devices());
    grains
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim() == name)?;
    Some(value.trim())
}

fn mebibytes(meminfo: &str, name: &str) -> i64 {
    let kibibytes = field(meminfo, name).and_then(|value| value.split(' ').next()?.parse().ok());
    kibibytes.unwrap_or(0) / 1024
}

fn virtualisation(cpu_flags: &str) -> &'static str {
    let container_marks = ["/.dockerenv", "/run/.containerenv"];
    if container_marks.iter().any(|mark| Path::new(mark).exists()) {
        "container"
    } else if small_file("/sys/hypervisor/type") == "xen" {
        "xen"
    } else if cpu_flags.split(' ').any(|flag| flag == "hypervisor") {
        "virtual"
    } else {
        "physical"
    }
}

/// Addresses as `lspci` prints them, by class.
fn pci_devices() -> Map {
    let class_of = |name: &String| small_file(format!("{PCI_DEVICES}/{name}/class"));
    let names = names_in(PCI_DEVICES);
    let devices: Vec<_> = names
        .iter()
        .filter_map(|name| Some((name.strip_prefix("0000:")?, class_of(name))))
        .collect();
    let of_class = |prefix| -> Value {
        let wanted = devices
            .iter()
            .filter(|(_, class)| class.starts_with(prefix));
        wanted.map(|(address, _)| *address).collect()
    };
    map! {
        "pci_net_devs" => of_class("0x02"),
        "pci_usb_devs" => of_class("0x0c03"),
        "pci_audio_devs" => of_class("0x0403"),
    }
}

pub fn disks(_: &Map) -> Map {
    let names = names_in("/sys/block");
    let with_rotation = |flag: &str| -> Value {
        let is_wanted = |name: &&String| {
            Path::new(&format!("/sys/block/{name}/device")).exists()
                && small_file(format!("/sys/block/{name}/queue/rotational")) == flag
        };
        names.iter().filter(is_wanted).collect()
    };
    map! { "disks" => with_rotation("1"), "ssds" => with_rotation("0") }
}

pub fn graphics(_: &Map) -> Map {
    let describe = |address: &String| {
        let read = |file| small_file(format!("{PCI_DEVICES}/{address}/{file}"));
        if !read("class").starts_with("0x03") {
            return None;
        }
        let vendor = match read("vendor").as_str() {
            "0x10de" => "nvidia",
            "0x1002" | "0x1022" => "amd",
            "0x8086" => "intel",
            "0x1013" => "cirrus logic",
            "0x15ad" => "vmware",
            "0x102b" => "matrox",
            "0x1a03" => "aspeed",
            _ => "unknown",
        };
        // Only lspci has the names of devices.
        let listed = Program::new("lspci")
            .args(["-vmm", "-s", address])
            .output(Purpose::Look);
        let listed = listed.unwrap_or_default();
        let model = field(&listed, "Device").map_or_else(|| read("device"), str::to_owned);
        Some(map! { "vendor" => vendor, "model" => model })
    };
    let found: Vec<_> = names_in(PCI_DEVICES).iter().filter_map(describe).collect();
    map! { "num_gpus" => found.len(), "gpus" => found }
}

pub fn secure_boot(_: &Map) -> Map {
    let variable = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
    map! { "efi-secure-boot" => std::fs::read(variable).is_ok_and(|bytes| bytes.ends_with(&[1])) }
}

pub fn virtual_subtype(_: &Map) -> Map {
    let subtype = match small_file("/sys/hypervisor/type").as_str() {
        _ if Path::new("/.dockerenv").exists() => "Docker",
        _ if Path::new("/run/.containerenv").exists() => "Podman",
        "xen" if small_file("/proc/xen/capabilities").contains("control_d") => "Xen Dom0",
        "xen" if small_file("/sys/hypervisor/guest_type") == "HVM" => "Xen HVM DomU",
        "xen" => "Xen PV DomU",
        _ => return Map::new(),
    };
    map! { "virtual_subtype" => subtype }
}

pub fn firmware(_: &Map) -> Map {
    let files = [
        ("biosversion", "bios_version"),
        ("biosvendor", "bios_vendor"),
        ("biosreleasedate", "bios_date"),
        ("boardname", "board_name"),
        ("productname", "product_name"),
        ("manufacturer", "sys_vendor"),
        ("uuid", "product_uuid"),
        ("serialnumber", "product_serial"),
    ];
    let read = |(grain, file)| {
        let path = Path::new("/sys/class/dmi/id").join(file);
        path.exists().then(|| (grain, small_file(path)))
    };
    files.into_iter().filter_map(read).collect()
}

pub fn logical_volumes(_: &Map) -> Map {
    let names = |words: &[&str]| {
        let listed = Program::new("lvm")
            .args(words)
            .arg("--noheadings")
            .run(Purpose::Look);
        listed.map(|it| Vec::from_iter(it.stdout.split_whitespace().map(str::to_owned)))
    };
    let volumes = |group: &String| {
        (
            group.clone(),
            names(&["lvs", "-o", "lv_name", group]).unwrap_or_default(),
        )
    };
    let groups = names(&["vgs", "-o", "vg_name"]).ok();
    Map::from_iter(groups.map(|groups| ("lvm", Map::from_iter(groups.iter().map(volumes)))))
}

pub fn raid_arrays(_: &Map) -> Map {
    let status = small_file("/proc/mdstat");
    let names = status
        .lines()
        .filter_map(|line| Some(line.split_once(" : ")?.0));
    let mut arrays = Vec::from_iter(names.filter(|name| name.starts_with("md")));
    arrays.sort_unstable();
    Map::from_iter((!status.is_empty()).then_some(("mdadm", arrays)))
}
