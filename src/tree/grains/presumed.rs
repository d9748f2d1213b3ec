//! What dom0 can tell of a qube's grains without starting it.

use super::{SALT_VERSION, WHONIX_HOSTNAME, naming, salt_version};
use crate::data::Map;
use crate::map;

/// `system` is the distribution and the release that its template has announced to dom0.
pub fn presumed(qube: &str, system: Option<(&str, &str)>) -> Map {
    let is_whonix = matches!(system, Some(("whonix", _)));
    let mut grains = naming(qube, if is_whonix { WHONIX_HOSTNAME } else { qube });
    // Qubes OS runs on one architecture.
    grains.extend([
        ("kernel", "Linux"),
        ("cpuarch", "x86_64"),
        ("init", "systemd"),
    ]);
    grains.extend(
        map! { "saltversion" => salt_version(), "saltversioninfo" => SALT_VERSION.to_vec() },
    );
    let os_release = match system {
        Some(("debian", release)) => {
            format!("NAME=Debian GNU/Linux\nID=debian\nVERSION_ID={release}")
        }
        Some(("fedora", release)) => format!("NAME=Fedora Linux\nID=fedora\nVERSION_ID={release}"),
        Some(("whonix", _)) => {
            grains.insert("os_family", "Debian");
            return grains;
        }
        _ => return grains,
    };
    let codename = match system {
        Some(("debian", "11")) => Some("bullseye"),
        Some(("debian", "12")) => Some("bookworm"),
        Some(("debian", "13")) => Some("trixie"),
        Some(("debian", "14")) => Some("forky"),
        Some(("fedora", _)) => Some(""),
        _ => None,
    };
    grains.extend(super::distribution::grains(&os_release, "x86_64"));
    for name in ["oscodename", "lsb_distrib_codename"] {
        grains.remove(name);
        grains.extend(codename.map(|codename| (name, codename)));
    }
    grains
}
