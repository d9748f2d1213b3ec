//! The lowest layer of a root volume, which makes a Linux system fit to be dom0 or a qube.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::layers::{self, Allocator, REST, SYSTEM_PARTS, Stack};
use crate::namespaces;

const QUBES_GROUP: u32 = 98;
const TOP_DIRECTORIES: [&str; 13] = [
    "boot", "dev", "home", "media", "mnt", "opt", "proc", "root", "run", "rw", "srv", "sys", "tmp",
];
/// What belongs to this machine, and not to its distribution.
const HIDDEN: [&str; 14] = [
    "etc/qubes",
    "etc/qubes-rpc",
    "etc/salt",
    "etc/systemd/system",
    "usr/local",
    "var/cache/salt",
    "var/cache/qubesctl",
    "var/lib/qubesctl",
    "var/lib/systemd",
    "var/log",
    "var/mail",
    "var/spool/cron",
    "var/tmp",
    "usr/share/qubes",
];
/// Without root, the machine's files cannot be changed even in a copy-on-write layer. So the base
/// gets every directory, and copies of the files that states and package managers rewrite.
const COPIED_WITHOUT_ROOT: [&str; 7] = [
    "/etc",
    "/var/lib/dpkg",
    "/var/lib/apt",
    "/var/cache/debconf",
    "/var/lib/rpm",
    "/usr/lib/sysimage",
    "/var/lib/pacman",
];

/// The directory of `system` that lies under all layers of a part, if any does.
pub fn system_layer(system: &Path, part: &str) -> Option<PathBuf> {
    let is_this_machine = system == Path::new("/");
    match part {
        REST => (!is_this_machine).then(|| system.to_owned()),
        "etc" | "var" if is_this_machine && namespaces::is_rootless() => None,
        _ => Some(system.join(part)),
    }
}

/// A root volume with nothing but `system` on it.
pub fn create(system: &Path, allocator: &mut Allocator) -> Result<Stack> {
    ensure!(
        system.join("etc/passwd").is_file(),
        "{} is not a root file system: it has no etc/passwd",
        system.display()
    );
    let layer = allocator.create()?;
    let base = layer.path();
    for name in TOP_DIRECTORIES
        .iter()
        .filter(|name| system == Path::new("/") || !system.join(name).exists())
    {
        fs::create_dir_all(base.join(REST).join(name))?;
    }
    if system == Path::new("/") {
        adopt_this_machine(&base)?;
    }
    add_accounts(system, &base).context("cannot add the account `user`")?;
    fs::create_dir_all(base.join("var/log/apt"))?;
    create_shared_directory(&base.join("var/log/qubes"))?;
    if namespaces::is_rootless() && system.join("etc/apt").is_dir() {
        fs::create_dir_all(base.join("etc/apt/apt.conf.d"))?;
        fs::write(
            base.join("etc/apt/apt.conf.d/00sandbox"),
            "APT::Sandbox::User \"root\";\n",
        )?;
    }
    Ok(Stack {
        system: Some(system.to_owned()),
        layers: vec![layer],
    })
}

/// A directory that the members of group `qubes` may write to.
pub fn create_shared_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path)?;
    if !namespaces::is_rootless() {
        chown(path, None, Some(QUBES_GROUP))?;
    }
    Ok(fs::set_permissions(
        path,
        fs::Permissions::from_mode(0o2775),
    )?)
}

fn adopt_this_machine(base: &Path) -> Result<()> {
    ensure!(
        Path::new("/bin").is_symlink(),
        "the sandbox needs a system whose /bin is a link into /usr"
    );
    for name in ["bin", "sbin", "lib", "lib32", "lib64"] {
        if let Ok(target) = fs::read_link(Path::new("/").join(name)) {
            symlink(target, base.join(REST).join(name))?;
        }
    }
    if namespaces::is_rootless() {
        SYSTEM_PARTS
            .iter()
            .try_for_each(|part| copy_skeleton(&Path::new("/").join(part), base))?;
    }
    for directory in HIDDEN {
        layers::make_opaque(&base.join(directory))?;
    }
    for directory in ["usr/local/bin", "usr/local/sbin", "var/spool/cron/crontabs"] {
        fs::create_dir_all(base.join(directory))?;
    }
    for (directory, mode) in [
        ("rest/tmp", 0o1777),
        ("var/tmp", 0o1777),
        ("rest/root", 0o700),
    ] {
        fs::set_permissions(base.join(directory), fs::Permissions::from_mode(mode))?;
    }
    // The first two may be links or mounts that lead out of /etc. The machine's disks are not a qube's.
    for name in ["/etc/resolv.conf", "/etc/hosts"] {
        replace(
            &base.join(&name[1..]),
            &fs::read_to_string(name).unwrap_or_default(),
            0o644,
        )?;
    }
    replace(&base.join("etc/fstab"), "", 0o644)
}

/// What an ordinary user cannot read is left out.
fn copy_skeleton(directory: &Path, base: &Path) -> Result<()> {
    let is_shown = |path: &Path| {
        !HIDDEN
            .iter()
            .any(|hidden| path.strip_prefix("/") == Ok(Path::new(hidden)))
    };
    let entries = WalkDir::new(directory).same_file_system(true).into_iter();
    for entry in entries
        .filter_entry(|entry| !entry.file_type().is_dir() || is_shown(entry.path()))
        .flatten()
    {
        let (path, kind) = (entry.path(), entry.file_type());
        let copy = || path.strip_prefix("/").map(|relative| base.join(relative));
        if kind.is_dir() {
            fs::create_dir_all(copy()?)?;
        } else if directory == Path::new("/usr") && !path.starts_with("/usr/lib/sysimage") {
            continue;
        } else if kind.is_symlink() {
            symlink(fs::read_link(path)?, copy()?)?;
        } else if kind.is_file()
            && COPIED_WITHOUT_ROOT
                .iter()
                .any(|copied| path.starts_with(copied))
            && fs::File::open(path).is_ok()
        {
            fs::copy(path, copy()?).with_context(|| format!("cannot copy {}", path.display()))?;
        }
    }
    Ok(())
}

/// Gives id 1000 to `user`, in place of whoever has it here. No password hash is carried over.
fn add_accounts(system: &Path, base: &Path) -> Result<()> {
    let kept = |file: &str, names: &[&str], ids: &[&str]| -> Result<String> {
        let is_taken = |line: &str| {
            let fields: Vec<&str> = line.split(':').collect();
            names.contains(&fields[0]) || fields.get(2).is_none_or(|id| ids.contains(id))
        };
        Ok(fs::read_to_string(system.join(file))?
            .lines()
            .filter(|line| !is_taken(line))
            .flat_map(|line| [line, "\n"])
            .collect())
    };
    let qubes = QUBES_GROUP.to_string();
    let users =
        kept("etc/passwd", &["user"], &["1000"])? + "user:x:1000:1000::/home/user:/bin/bash\n";
    let groups = kept("etc/group", &["user", "qubes"], &["1000", &qubes])?
        + &format!("qubes:x:{qubes}:user\nuser:x:1000:\n");
    let locked = |table: &str, rest: fn(&str) -> String| -> String {
        table
            .lines()
            .map(|line| {
                format!(
                    "{}:*:{}\n",
                    line.split(':').next().unwrap_or_default(),
                    rest(line)
                )
            })
            .collect()
    };
    let members = |line: &str| format!(":{}", line.rsplit(':').next().unwrap_or_default());
    fs::create_dir_all(base.join("etc"))?;
    replace(
        &base.join("etc/shadow"),
        &locked(&users, |_| "19000:0:99999:7:::".to_owned()),
        0o600,
    )?;
    replace(&base.join("etc/gshadow"), &locked(&groups, members), 0o600)?;
    replace(&base.join("etc/passwd"), &users, 0o644)?;
    replace(&base.join("etc/group"), &groups, 0o644)
}

/// Writes a new file, and never through a link that was there.
fn replace(path: &Path, content: &str, mode: u32) -> Result<()> {
    let _ = fs::remove_file(path);
    fs::write(path, content)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(mode))?)
}
