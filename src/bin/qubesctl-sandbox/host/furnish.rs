//! The files that make a system dom0, or a qube.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;
use include_dir::{Dir, DirEntry, include_dir};

use crate::faults::Faults;
use crate::layers::{REST, SYSTEM_PARTS};
use crate::machine::boot;
use crate::paths::{self, inside};
use crate::release::Release;
use crate::tools;

static DOM0_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/bin/qubesctl-sandbox/files/dom0");
static GUEST_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/bin/qubesctl-sandbox/files/guest");
/// Both mirror `/srv`.
static SHIPPED_TREES: [Dir; 2] = [
    include_dir!("$CARGO_MANIFEST_DIR/srv"),
    include_dir!("$CARGO_MANIFEST_DIR/tops"),
];

/// Each link and its target.
const DOM0_LINKS: [(&str, &str); 5] = [
    ("/usr/bin/qubes-vm-update", "qubesctl"),
    ("/usr/bin/salt-call", "qubesctl"),
    ("/usr/lib/qubes/qrexec-client", inside::PROGRAM),
    ("/srv/salt/_tops/base/topd.top", "/srv/salt/topd/init.top"),
    (
        "/srv/pillar/_tops/base/topd.config.top",
        "/srv/pillar/topd/config.top",
    ),
];
const GUEST_LINKS: [(&str, &str); 3] = [
    ("/etc/qubes-rpc/qubes.VMRootShell", "qubes.VMShell"),
    ("/etc/qubes-rpc/qubes.VMRootExec", "qubes.VMExec"),
    ("/usr/lib/qubes/qrexec-client-vm", inside::PROGRAM),
];

pub fn dom0(release: Release, faults: &Faults) -> Result<()> {
    let layer = Furnisher(Path::new(paths::DOM0_LAYER));
    layer.unpack(&DOM0_FILES, "/")?;
    SHIPPED_TREES
        .iter()
        .try_for_each(|tree| layer.unpack(tree, "/srv"))?;
    layer.link_all(&DOM0_LINKS, tools::IN_DOM0)?;
    layer.write(
        inside::RELEASE,
        format!("Qubes release {release} (R{release})\n").as_bytes(),
    )?;
    if *faults != Faults::default() {
        layer.write(inside::FAULTS, serde_yaml::to_string(faults)?.as_bytes())?;
    }
    for directory in [
        "/etc/qubesctl-sandbox",
        "/etc/qubes/policy.d",
        "/etc/qubes-rpc/policy/include",
        "/etc/salt/minion.d",
    ] {
        fs::create_dir_all(layer.place(directory)?)?;
    }
    boot::create_home(&layer.place("/home/user")?, Path::new("/etc/skel"))
}

pub fn guest(release: Release) -> Result<()> {
    let layer = Furnisher(Path::new(paths::GUEST_LAYER));
    layer.unpack(&GUEST_FILES, "/")?;
    layer.link_all(&GUEST_LINKS, tools::IN_QUBES)?;
    layer.write(
        "/usr/share/qubes/marker-vm",
        format!("# This is a qube. The last line is its Qubes OS release.\n{release}\n").as_bytes(),
    )
}

/// Writes to a layer by the paths that its files will have in the machine.
struct Furnisher<'a>(&'a Path);

impl Furnisher<'_> {
    /// Where a path is in the layer; its parent directories are made.
    fn place(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let relative = path.as_ref().strip_prefix("/")?;
        let is_system = SYSTEM_PARTS.iter().any(|part| relative.starts_with(part));
        let place = self
            .0
            .join(if is_system { "" } else { REST })
            .join(relative);
        place.parent().map(fs::create_dir_all).transpose()?;
        Ok(place)
    }

    fn write(&self, path: impl AsRef<Path>, content: &[u8]) -> Result<()> {
        let place = self.place(path)?;
        fs::write(&place, content)?;
        if content.starts_with(b"#!/") {
            fs::set_permissions(place, fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    fn unpack(&self, tree: &Dir, destination: &str) -> Result<()> {
        tree.entries().iter().try_for_each(|entry| match entry {
            DirEntry::Dir(directory) => self.unpack(directory, destination),
            DirEntry::File(file) => {
                self.write(Path::new(destination).join(file.path()), file.contents())
            }
        })
    }

    fn link_all(&self, links: &[(&str, &str)], own_tools: &[tools::Tool]) -> Result<()> {
        for (link, target) in links {
            symlink(target, self.place(link)?)?;
        }
        for (name, _) in tools::EVERYWHERE.iter().chain(own_tools) {
            symlink(inside::PROGRAM, self.place(format!("/usr/bin/{name}"))?)?;
        }
        // The mount point, made here so that no boot has to.
        self.write(inside::PROGRAM, b"")
    }
}
