//! Processor, memory, firmware and PCI devices.

use std::path::Path;

use nix::unistd::{SysconfVar, sysconf};

use super::{names_in, small_file};
use crate::data::{Map, Value};
use crate::map;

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
