//! All the `unsafe` code of `qubesctl`.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::NixPath;
use nix::errno::Errno;

use super::Permit;

/// Keeps glibc to its built-in name services. A static glibc would still load the machine's NSS
/// modules, which belong to another glibc and crash. Call it before any thread starts.
pub fn use_builtin_name_services() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    const LOOKUPS: [(&CStr, &CStr); 7] = [
        (c"passwd", c"files"),
        (c"group", c"files"),
        (c"shadow", c"files"),
        (c"gshadow", c"files"),
        (c"initgroups", c"files"),
        (c"services", c"files"),
        (c"hosts", c"files dns"),
    ];
    for (database, services) in LOOKUPS {
        // SAFETY: both strings are static and end in NUL.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

/// What a child process becomes before it runs its program.
#[derive(Clone, Debug, Default)]
pub struct ChildIdentity {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub groups: Option<Vec<u32>>,
    pub umask: Option<u32>,
    /// Entered with the new identity.
    pub directory: Option<CString>,
}

/// `Command` cannot set supplementary groups or the umask on stable Rust.
pub fn start_as(command: &mut Command, identity: ChildIdentity) {
    let check = |result: c_int| {
        if result == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    };
    // SAFETY: the closure runs between fork and exec. It allocates nothing and makes only
    // async-signal-safe calls, on memory that it owns.
    unsafe {
        command.pre_exec(move || {
            if let Some(umask) = identity.umask {
                libc::umask(umask);
            }
            if let Some(groups) = &identity.groups {
                check(libc::setgroups(groups.len(), groups.as_ptr()))?;
            }
            if let Some(gid) = identity.gid {
                check(libc::setgid(gid))?;
            }
            if let Some(uid) = identity.uid {
                check(libc::setuid(uid))?;
            }
            if let Some(directory) = &identity.directory {
                check(libc::chdir(directory.as_ptr()))?;
            }
            Ok(())
        });
    }
}

/// A process group alone would not do: a program that prompts would be stopped for ever.
pub fn start_in_own_session(command: &mut Command) {
    // SAFETY: the closure runs between fork and exec, and `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
}

/// Those of `lsattr`.
pub fn inode_flags(file: &File) -> io::Result<i32> {
    let mut flags: c_int = 0;
    // SAFETY: the descriptor is open, and the kernel writes one `int` through the pointer.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETFLAGS, &raw mut flags) };
    Ok(Errno::result(result).map(|_| flags)?)
}

pub fn set_inode_flags(_: Permit, file: &File, flags: i32) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the kernel reads one `int` through the pointer.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_SETFLAGS, &raw const flags) };
    Ok(Errno::result(result).map(drop)?)
}

/// What is mounted at `path`, attached nowhere, so that another mount namespace can have it.
pub fn copy_of_mount(path: &Path) -> io::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC;
    // SAFETY: the path ends in NUL and outlives the call.
    let open = |path: &CStr| unsafe {
        libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags)
    };
    let descriptor = Errno::result(path.with_nix_path(open)?)?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as c_int) })
}

pub fn attach_mount(_: Permit, mount: &OwnedFd, point: &Path) -> io::Result<()> {
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_SYMLINKS;
    // SAFETY: the descriptor is open, and both paths end in NUL and outlive the call.
    let attach = |point: &CStr| unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            mount.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_FDCWD,
            point.as_ptr(),
            flags,
        )
    };
    Ok(Errno::result(point.with_nix_path(attach)?).map(drop)?)
}

/// `swapon` itself would turn the path of an open file back into a name.
pub fn swap_on(_: Permit, path: &Path, priority: Option<i64>) -> io::Result<()> {
    const HAS_PRIORITY: c_int = 0x8000;
    let priority = priority.filter(|priority| *priority >= 0);
    let flags = priority.map_or(0, |priority| HAS_PRIORITY | priority.min(0x7fff) as c_int);
    // SAFETY: the path ends in NUL and outlives the call.
    let result = path.with_nix_path(|path| unsafe { libc::swapon(path.as_ptr(), flags) })?;
    Ok(Errno::result(result).map(drop)?)
}

pub fn swap_off(_: Permit, path: &Path) -> io::Result<()> {
    // SAFETY: the path ends in NUL and outlives the call.
    let result = path.with_nix_path(|path| unsafe { libc::swapoff(path.as_ptr()) })?;
    Ok(Errno::result(result).map(drop)?)
}
