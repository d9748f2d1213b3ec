//! The `os*` grains, from `os-release`.

use std::collections::HashMap;

use crate::data::{Map, Value};
use crate::map;

pub fn grains(os_release: &str, cpuarch: &str) -> Map {
    let fields: HashMap<_, _> = os_release
        .lines()
        .filter_map(|line| line.trim().split_once('='))
        .map(|(name, value)| (name, value.trim_matches(['"', '\''])))
        .collect();
    let field = |name| fields.get(name).copied();
    let full_name = field("NAME").unwrap_or("Linux");
    let release = field("VERSION_ID").unwrap_or_default();
    let codename = field("VERSION_CODENAME").or(field("PRETTY_NAME"));
    let codename = codename.unwrap_or_default();
    let os = short_name(full_name);
    let ids = [field("ID"), field("ID_LIKE")].into_iter().flatten();
    let family = ids.flat_map(str::split_whitespace).find_map(family_of);
    let major = release.split('.').next().unwrap_or_default();
    let number = |part: &str| part.parse().map_or_else(|_| part.into(), Value::Int);

    let mut grains = map! {
        "os" => os,
        "os_family" => family.unwrap_or(os),
        "osfullname" => full_name,
        "osrelease" => release,
        "osrelease_info" => Value::from_iter(release.split('.').map(number)),
        "oscodename" => codename,
        "osarch" => package_architecture(family, cpuarch),
        "osfinger" => match os {
            "Debian" => format!("{os}-{major}"),
            "Ubuntu" => format!("{full_name}-{release}"),
            _ => format!("{full_name}-{major}"),
        },
        "lsb_distrib_id" => full_name,
        "lsb_distrib_release" => release,
        "lsb_distrib_codename" => codename,
    };
    if let Ok(major) = major.parse::<i64>() {
        grains.insert("osmajorrelease", major);
    }
    // As the stock Qubes grain modules do, so that formulas for Fedora and Debian apply.
    grains.extend(match os {
        "Qubes" | "Qubes OS" => {
            map! { "virtual" => "Qubes", "os" => "Fedora", "os_family" => "RedHat" }
        }
        "Whonix" => map! { "virtual" => "Qubes+Whonix", "os" => "Debian", "os_family" => "Debian" },
        _ => Map::new(),
    });
    grains
}

fn short_name(full_name: &str) -> &str {
    match full_name {
        "Red Hat Enterprise Linux" => "RedHat",
        "Linux Mint" => "Mint",
        "Pop!_OS" => "Pop",
        name if name.starts_with("openSUSE") || name == "SLES" => "SUSE",
        name => name
            .trim_end_matches(" GNU/Linux")
            .trim_end_matches(" Linux"),
    }
}

fn family_of(id: &str) -> Option<&'static str> {
    match id {
        "debian" | "ubuntu" => Some("Debian"),
        "fedora" | "rhel" | "centos" => Some("RedHat"),
        "arch" => Some("Arch"),
        "suse" | "opensuse" => Some("Suse"),
        "gentoo" => Some("Gentoo"),
        _ => None,
    }
}

fn package_architecture<'a>(family: Option<&str>, cpuarch: &'a str) -> &'a str {
    match (family, cpuarch) {
        (Some("Debian"), "x86_64") => "amd64",
        (Some("Debian"), "aarch64") => "arm64",
        _ => cpuarch,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(os_release: &str) -> String {
        let grains = grains(os_release, "x86_64");
        let names = ["os", "os_family", "osmajorrelease", "osfinger", "osarch"];
        let shown = names.map(|name| Value::from(grains.get(name)).to_string());
        shown.join("|")
    }

    #[test]
    fn the_distributions_of_qubes_are_named_as_salt_names_them() {
        for (os_release, expected) in [
            (
                "NAME=\"Debian GNU/Linux\"\nVERSION_ID=\"12\"\nID=debian",
                "Debian|Debian|12|Debian-12|amd64",
            ),
            (
                "NAME=\"Fedora Linux\"\nVERSION_ID=42\nID=fedora",
                "Fedora|RedHat|42|Fedora Linux-42|x86_64",
            ),
            (
                "NAME=\"Qubes OS\"\nVERSION_ID=4.2\nID=qubes",
                "Fedora|RedHat|4|Qubes OS-4|x86_64",
            ),
            (
                "NAME=\"Arch Linux\"\nID=arch",
                "Arch|Arch|None|Arch Linux-|x86_64",
            ),
        ] {
            assert_eq!(summary(os_release), expected);
        }
    }
}
