//! The first process of a machine: builds its root, moves into it and becomes its agent.

use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use nix::mount::{MntFlags, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{pivot_root, sethostname, setsid};
use walkdir::WalkDir;

use super::mounts::{self, Overlays};
use super::{AGENT_SOCKET, Access, Disk, Orders, Plan, READY, Share, agent, systemd};
use crate::layers::{REST, SYSTEM_PARTS};
use crate::paths::{self, inside};
use crate::{namespaces, sys};

pub const NAME: &str = "qubes-init";

/// Where the real machine's `/` shows until the boot is over.
const OUTSIDE: &str = "/dev/.outside";
const USER_ID: u32 = 1000;
/// These act on the kernel that all machines share, so a state that used them would change the
/// real machine: NET_ADMIN, SYS_MODULE, SYS_RAWIO, SYS_BOOT, SYS_TIME and AUDIT_CONTROL.
const WITHHELD_CAPABILITIES: [libc::c_ulong; 6] = [12, 16, 17, 22, 25, 30];
/// The parts of `/proc` through which a write would reach that kernel.
const KERNEL_CONTROLS: [&str; 5] = ["sys", "sysrq-trigger", "irq", "bus", "fs"];

pub fn main() -> Result<u8> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    prctl::set_name(c"init")?;
    let orders: Orders = serde_json::from_reader(io::stdin().lock())?;
    match set_up(&orders) {
        Ok(listener) => {
            // Fails if the parent died too early for the signal above.
            io::Write::write_all(&mut io::stdout(), format!("{READY}\n").as_bytes())?;
            if orders.plan.systemd {
                systemd::become_init(listener)
            } else {
                agent::serve(&listener)
            }
        }
        Err(error) => {
            println!("{error:#}");
            Ok(1)
        }
    }
}

fn set_up(
    Orders {
        plan,
        scratch,
        cgroup,
    }: &Orders,
) -> Result<UnixListener> {
    namespaces::private_mounts()?;
    unshare(CloneFlags::CLONE_NEWUTS | CloneFlags::CLONE_NEWIPC)?;
    sethostname(&plan.name)?;
    if !plan.is_dom0() {
        // Ctrl-C in dom0 does not reach into a qube.
        setsid()?;
    }
    let socket = scratch.join(AGENT_SOCKET);
    let listener = UnixListener::bind(&socket)?;
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o666))?;

    let root = scratch.join("root");
    let mut overlays = Overlays::new(scratch);
    mount_disks(plan, &root, scratch, &mut overlays)?;
    mount_kernel_file_systems(&root)?;
    if plan.is_dom0() {
        mounts::bind(Path::new(paths::DOM0_RUN), &root.join("run"))?;
        show_pci_devices(&root.join("sys/bus"))?;
    } else {
        mounts::tmpfs(&root.join("run"), "mode=755")?;
        mounts::tmpfs(&root.join("tmp"), "mode=1777")?;
    }
    if let Some(cgroup) = cgroup {
        super::cgroup::join(cgroup, &root)?;
    }

    // From here on, a link in the machine's files cannot lead a write outside.
    let program = Share::new(env::current_exe()?, inside::PROGRAM, Access::ReadOnly);
    let sandbox = outside(&env::current_dir()?);
    let old_root = root.join(OUTSIDE.trim_start_matches('/'));
    fs::create_dir(&old_root)?;
    pivot_root(&root, &old_root).context("cannot change the root")?;
    env::set_current_dir(sandbox)?;

    write_identity(plan)?;
    if !plan.is_dom0() {
        mount_private_directories()?;
    }
    for (directory, free_kib) in &plan.full {
        overlays.mount_nearly_full(directory, *free_kib)?;
    }
    for share in plan.shares.iter().chain([
        &program,
        &Share::new(socket, inside::AGENT, Access::Writable),
    ]) {
        mount_share(share, &mut overlays)?;
    }
    for directory in &plan.noexec {
        mounts::bind(directory, directory)?;
        sys::restrict_mount(directory, libc::MOUNT_ATTR_NOEXEC)?;
    }
    env::set_current_dir("/")?;
    umount2(OUTSIDE, MntFlags::MNT_DETACH)?;
    fs::remove_dir(OUTSIDE)?;
    if plan.systemd {
        systemd::hide_hardware_units()?;
    }
    WITHHELD_CAPABILITIES
        .into_iter()
        .try_for_each(sys::drop_capability)?;
    Ok(listener)
}

/// A path of the real machine after the change of root. Relative ones still work as they are.
fn outside(path: &Path) -> PathBuf {
    path.strip_prefix("/").map_or_else(
        |_| path.to_owned(),
        |relative| Path::new(OUTSIDE).join(relative),
    )
}

fn mount_disks(plan: &Plan, root: &Path, scratch: &Path, overlays: &mut Overlays) -> Result<()> {
    let lower_layers = |disk: &Disk, part: &str| -> Vec<PathBuf> {
        disk.stack
            .layers
            .iter()
            .rev()
            .map(|layer| layer.path().join(part))
            .collect()
    };
    let system = plan
        .root
        .stack
        .system
        .as_deref()
        .context("the root volume is empty")?;
    let changes = plan
        .root
        .changes
        .clone()
        .unwrap_or_else(|| scratch.join("root-changes"));
    for part in [REST].into_iter().chain(SYSTEM_PARTS) {
        let mut lower = lower_layers(&plan.root, part);
        if !plan.is_dom0() {
            // Just above the base layer, which hides any Qubes files that the real machine has.
            lower.insert(
                lower.len().saturating_sub(1),
                Path::new(paths::GUEST_LAYER).join(part),
            );
        }
        lower.extend(crate::host::base::system_layer(system, part));
        let target = if part == REST {
            root.to_owned()
        } else {
            root.join(part)
        };
        overlays.mount(&lower, &changes.join(part), &target)?;
    }
    if let Some(private) = &plan.private {
        let changes = private
            .changes
            .clone()
            .unwrap_or_else(|| scratch.join("private-changes"));
        overlays.mount(
            &lower_layers(private, REST),
            &changes.join(REST),
            &root.join("rw"),
        )?;
    }
    Ok(())
}

fn mount_kernel_file_systems(root: &Path) -> Result<()> {
    let (proc, sys, dev) = (root.join("proc"), root.join("sys"), root.join("dev"));
    mounts::special("proc", &proc, "")?;
    for part in KERNEL_CONTROLS.map(|part| proc.join(part)) {
        if part.exists() {
            mounts::bind_read_only(&part, &part)?;
        }
    }
    mounts::bind_read_only(Path::new("/sys"), &sys)?;
    mounts::tmpfs(&dev, "mode=755")?;
    for device in ["null", "zero", "full", "random", "urandom", "tty"] {
        mounts::bind(&Path::new("/dev").join(device), &dev.join(device))?;
    }
    mounts::tmpfs(&dev.join("shm"), "mode=1777")?;
    mounts::special("devpts", &dev.join("pts"), "newinstance,ptmxmode=666")?;
    let links = [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "/proc/self/fd/0"),
        ("stdout", "/proc/self/fd/1"),
        ("stderr", "/proc/self/fd/2"),
    ];
    for (name, target) in links {
        symlink(target, dev.join(name))?;
    }
    Ok(())
}

/// The grains that the stock formulas pass to `pcidevs` must name qubesd's devices, not this machine's.
fn show_pci_devices(buses: &Path) -> Result<()> {
    if !buses.is_dir() {
        return Ok(());
    }
    mounts::tmpfs(buses, "mode=755")?;
    for (address, class) in crate::qubesd::devices::pci_classes() {
        let device = buses.join("pci/devices").join(address);
        fs::create_dir_all(&device)?;
        fs::write(device.join("class"), class + "\n")?;
    }
    Ok(())
}

fn write_identity(plan: &Plan) -> Result<()> {
    fs::create_dir_all("/run/qubes")?;
    fs::create_dir_all("/run/lock")?;
    fs::write(inside::QUBESDB, serde_json::to_vec(&plan.qubesdb)?)?;
    fs::write("/etc/hostname", format!("{}\n", plan.name))?;
    // Without its own name here, every lookup of it would wait for DNS.
    let hosts = fs::read_to_string("/etc/hosts").unwrap_or_default();
    let others: String = hosts
        .lines()
        .filter(|line| !line.starts_with("127.0.1.1"))
        .flat_map(|line| [line, "\n"])
        .collect();
    fs::write("/etc/hosts", format!("{others}127.0.1.1\t{}\n", plan.name))?;
    Ok(())
}

fn mount_private_directories() -> Result<()> {
    let home = Path::new("/rw/home/user");
    if !home.exists() {
        for directory in [
            "/rw/config",
            "/rw/usrlocal/bin",
            "/rw/usrlocal/etc",
            "/rw/usrlocal/share",
        ] {
            fs::create_dir_all(directory)?;
        }
        create_home(home, Path::new("/etc/skel"))?;
    }
    mounts::bind(Path::new("/rw/home"), Path::new("/home"))?;
    mounts::bind(Path::new("/rw/usrlocal"), Path::new("/usr/local"))
}

/// Makes `user`'s home from a skeleton, which may be missing.
pub fn create_home(home: &Path, skeleton: &Path) -> Result<()> {
    fs::create_dir_all(home)?;
    for entry in WalkDir::new(skeleton).min_depth(1).into_iter().flatten() {
        let copy = home.join(entry.path().strip_prefix(skeleton)?);
        if entry.file_type().is_dir() {
            fs::create_dir(&copy)?;
        } else if entry.file_type().is_symlink() {
            symlink(fs::read_link(entry.path())?, &copy)?;
        } else {
            fs::copy(entry.path(), &copy)?;
        }
    }
    if !namespaces::is_rootless() {
        for entry in WalkDir::new(home) {
            lchown(entry?.path(), Some(USER_ID), Some(USER_ID))?;
        }
    }
    Ok(())
}

fn mount_share(share: &Share, overlays: &mut Overlays) -> Result<()> {
    let source = outside(&share.source);
    match &share.access {
        Access::ReadOnly => mounts::bind_read_only(&source, &share.target),
        Access::Writable => mounts::bind(&source, &share.target),
        Access::ChangesIn(changes) => overlays.mount(&[source], changes, &share.target),
    }
}
