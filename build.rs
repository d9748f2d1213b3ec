//! Links the programs statically, also under a plain `cargo install`, and tells the tests what
//! this machine lacks.
//!
//! dom0 pushes its own binary into qubes of any distribution, so it must need no shared library.
//! `cargo install --git` ignores `.cargo/config.toml`, which rules out asking for `+crt-static`
//! there. Instead, linker scripts named like the shared libraries redirect to the archives.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const LINKER_SCRIPTS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)"),
    ("libgcc_s.so", "GROUP(-l:libgcc_eh.a -l:libgcc.a)"),
    ("libm.so", "GROUP(-l:libm.a)"),
];

/// Programs without which some tests cannot run.
const TEST_PROGRAMS: &str = "crontab gem git gpg npm pacman rpmbuild script ssh-keygen strace zsh";

fn main() -> io::Result<()> {
    println!("cargo:rerun-if-changed=build.rs");
    // The sandbox embeds these directories, and cargo would not notice a new file in them.
    for directory in ["srv", "tops", "src/bin/qubesctl-sandbox/files"] {
        println!("cargo:rerun-if-changed={directory}");
    }
    tell_tests_what_is_lacking();
    let setting = |name| env::var(name).unwrap_or_default();
    let already_static = setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if already_static || setting("CARGO_CFG_TARGET_ENV") != "gnu" {
        return Ok(());
    }
    if !has_static_libc() {
        println!(
            "cargo:warning=libc.a is missing (Fedora: glibc-static); \
             this build is dynamic and cannot configure qubes"
        );
        return Ok(());
    }
    let out_dir = setting("OUT_DIR");
    for (name, script) in LINKER_SCRIPTS {
        fs::write(Path::new(&out_dir).join(name), script)?;
    }
    println!("cargo:rustc-link-arg-bins=-L{out_dir}");
    println!("cargo:rustc-link-arg-bins=-static-pie");
    if setting("HOST") == setting("TARGET") && reads_packed_relocations() {
        println!("cargo:rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

/// Sets `cfg(lacks = "NEED")`, by which a test shows as ignored. The test harness has no way to
/// say so once a test has started. The programs themselves never read it.
fn tell_tests_what_is_lacking() {
    for variable in ["DNF5_ROOT", "USER"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let has = |program: &str| {
        let holds_it = |directory| Path::new(directory).join(program).exists();
        ["/usr/bin", "/usr/sbin"].into_iter().any(holds_it)
    };
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    let has_cgroup2 =
        fs::read_to_string("/proc/self/mounts").is_ok_and(|mounts| mounts.contains(" cgroup2 rw"));
    let needs = [
        ("root", is_root),
        ("systemd", is_root && has_cgroup2 && has("systemctl")),
        (
            "dnf",
            ["dnf", "rpmbuild", "createrepo_c"].into_iter().all(has),
        ),
        (
            "sshd",
            is_root && Path::new("/opt/qubesctl-test-server").exists(),
        ),
        ("dnf5", is_root && env::var_os("DNF5_ROOT").is_some()),
    ];
    let programs = TEST_PROGRAMS.split(' ').map(|name| (name, has(name)));
    for (need, is_met) in needs.into_iter().chain(programs) {
        println!("cargo:rustc-check-cfg=cfg(lacks, values({need:?}))");
        if !is_met {
            println!("cargo:rustc-cfg=lacks={need:?}");
        }
    }
}

/// They make the binary a twentieth smaller. The C library in it applies them, from glibc 2.36 on.
fn reads_packed_relocations() -> bool {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let version = output.map(|output| output.stdout).unwrap_or_default();
    let version = String::from_utf8_lossy(&version);
    let minor = version.trim().split('.').nth(1);
    minor.and_then(|minor| minor.parse().ok()) >= Some(36_u32)
}

/// The compiler prints a bare name back when it cannot find the file.
fn has_static_libc() -> bool {
    Command::new("cc")
        .arg("-print-file-name=libc.a")
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"/"))
}
