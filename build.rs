//! Links the programs statically, also under a plain `cargo install`.
//!
//! dom0 pushes its own binary into qubes of any distribution, so it must need no shared library.
//! `cargo install --git` ignores `.cargo/config.toml`, which rules out asking for `+crt-static`
//! there. Instead, linker scripts named like the shared libraries redirect to the archives.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const LINKER_SCRIPTS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)"),
    ("libgcc_s.so", "GROUP(-l:libgcc_eh.a -l:libgcc.a)"),
    ("libm.so", "GROUP(-l:libm.a)"),
];

fn main() -> io::Result<()> {
    println!("cargo:rerun-if-changed=build.rs");
    // The sandbox embeds these directories, and cargo would not notice a new file in them.
    for directory in ["srv", "tops", "src/bin/qubesctl-sandbox/files"] {
        println!("cargo:rerun-if-changed={directory}");
    }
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
    Ok(())
}

/// The compiler prints a bare name back when it cannot find the file.
fn has_static_libc() -> bool {
    Command::new("cc")
        .arg("-print-file-name=libc.a")
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"/"))
}
