//! What a test needs of this machine. One that lacks it says so and ends.

use std::io::Write;

/// Package managers change owners, which a rootless sandbox cannot.
pub fn root(test: &str) -> bool {
    has(nix::unistd::geteuid().is_root(), test, "root")
}

/// For a qube whose first process is systemd.
pub fn cgroup2(test: &str) -> bool {
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap();
    let is_writable = mounts.lines().any(|line| line.contains(" cgroup2 rw"));
    has(is_writable, test, "a writable cgroup2, for systemd")
}

fn has(is_there: bool, test: &str, need: &str) -> bool {
    if !is_there {
        // `eprintln!` is hidden when a test passes.
        let _ = writeln!(std::io::stderr(), "skipped: {test} needs {need}");
    }
    is_there
}
