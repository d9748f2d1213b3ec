//! Getting the agent to run on a host that has only `sh` and the usual small tools.
//!
//! A script on the host says what it is, and is then sent the binary for its CPU, packed with
//! what it can unpack. The file is unlinked before it is filled, so nothing is left behind.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::host::RosterHost;
use crate::data::SafeText;
use crate::dispatch::Role;
use crate::dispatch::dom0::needs_loader;
use crate::dispatch::qube::BINARY_FD;
use crate::system::Purpose;
use crate::system::process::{Program, which};

/// Begins the script's first line. The kernel, the CPU and the unpackers follow.
pub const GREETING: &str = "qubesctl-host-1 ";
pub const SUDO_PROMPT: &str = "qubesctl-wants-the-password-for-sudo";

/// The first with room that allows execution is used.
const DIRECTORIES: &str = "/tmp /run /dev/shm /var/tmp";
/// The best first. Each takes `-1`, `-c` and `-d`.
const PACKERS: [&str; 2] = ["zstd", "gzip"];
/// In every binary, so that one for another CPU can be checked without running it.
const VERSION_STAMP: &str = concat!("<qubesctl-rs ", env!("CARGO_PKG_VERSION"), ">");
/// ELF's `e_machine`, by the name that `uname -m` gives.
const ELF_MACHINES: [(&str, u16); 3] = [("x86_64", 62), ("aarch64", 183), ("riscv64", 243)];

/// For the login shell, whichever that is: the script has no `'`, `\`, `!` or line break. The
/// fields in it have been checked to hold none either.
pub fn remote_command(host: &RosterHost) -> String {
    let (argument, fd, packers) = (Role::Visitor.argument(), BINARY_FD, PACKERS.join(" "));
    let path = host
        .path
        .as_ref()
        .map(|path| format!("export PATH=\"{path}\"; "));
    let umask = host.umask.map(|mask| format!("umask {mask:03o}; "));
    let sudo =
        (host.sudo_user.as_ref()).map(|user| format!("sudo -S -p {SUDO_PROMPT} -u {user} -- "));
    let [path, umask, sudo] = [path, umask, sudo].map(Option::unwrap_or_default);
    format!(
        "exec {sudo}/bin/sh -c '{path}\
         has=; for p in {packers}; do command -v $p >/dev/null && has=\"$has $p\"; done; \
         echo; echo \"{GREETING}$(uname -sm)$has\"; read -r packed size unpack || exit 1; \
         for d in {DIRECTORIES} \"$HOME\"; do \
           free=$(stat -f -c \"%a*%S\" \"$d\" 2>/dev/null) && [ $(($free)) -gt $size ] || continue; \
           f=$(mktemp \"$d/qubesctl.XXXXXX\" 2>/dev/null) || continue; \
           if chmod 700 \"$f\" && [ -x \"$f\" ]; then \
             exec {fd}<\"$f\" 9>\"$f\"; rm -f \"$f\"; {umask}\
             head -c $packed | $unpack >&9 && exec 9>&- && exec /proc/self/fd/{fd} {argument}; \
             exit 1; \
           fi; \
           rm -f \"$f\"; \
         done; \
         echo \"none of {DIRECTORIES} $HOME has $size free bytes and allows execution\" >&2; exit 1'"
    )
}

/// A CPU, and the packer if there is one.
type PayloadKind = (String, Option<&'static str>);

/// What the script reads. Each is made once for all hosts.
#[derive(Default)]
pub struct Payloads(Mutex<HashMap<PayloadKind, Arc<[u8]>>>);

impl Payloads {
    pub fn pack_likeliest(&self) {
        let _ = self.get(std::env::consts::ARCH, &PACKERS);
    }

    pub fn for_host(&self, greeting: &SafeText) -> Result<Arc<[u8]>> {
        let words = Vec::from_iter(greeting.as_str().split_whitespace());
        match &words[..] {
            ["Linux", cpu, unpackers @ ..] => self.get(cpu, unpackers),
            _ => bail!("only Linux can be managed, and the host says '{greeting:.80}'; -r works"),
        }
    }

    fn get(&self, cpu: &str, unpackers: &[&str]) -> Result<Arc<[u8]>> {
        let is_shared = |packer: &&str| unpackers.contains(packer) && which(packer).is_some();
        let key = (cpu.to_owned(), PACKERS.into_iter().find(is_shared));
        let mut made = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(payload) = made.get(&key) {
            return Ok(Arc::clone(payload));
        }
        let payload: Arc<[u8]> = pack(binary_for(cpu)?, key.1)?.into();
        made.insert(key, Arc::clone(&payload));
        Ok(payload)
    }
}

fn pack(binary: PathBuf, packer: Option<&str>) -> Result<Vec<u8>> {
    let size = fs::metadata(&binary)?.len();
    let (packed, unpack) = match packer {
        None => (fs::read(binary)?, "cat".to_owned()),
        Some(packer) => {
            let mut command = Program::new(packer)
                .args(["-1", "-c"])
                .command(Purpose::Look)?;
            let output = command.stdin(File::open(binary)?).output()?;
            ensure!(output.status.success(), "{packer} failed to pack the agent");
            (output.stdout, format!("{packer} -d -c"))
        }
    };
    Ok([
        format!("{} {size} {unpack}\n", packed.len()).into_bytes(),
        packed,
    ]
    .concat())
}

/// For another CPU, `qubesctl.CPU` beside our own binary.
fn binary_for(cpu: &str) -> Result<PathBuf> {
    let own_cpu = std::env::consts::ARCH;
    if cpu == own_cpu {
        return Ok("/proc/self/exe".into());
    }
    let is_name = cpu.len() < 32 && cpu.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    ensure!(is_name, "the host names no CPU that we know");
    let path = std::env::current_exe()?.with_file_name(format!("qubesctl.{cpu}"));
    let (shown, version) = (path.display(), env!("CARGO_PKG_VERSION"));
    let bytes = fs::read(&path).with_context(|| {
        format!(
            "the host's CPU is {cpu}, and this binary is for {own_cpu}; \
             install a static build of version {version} for {cpu} as {shown}"
        )
    })?;
    // Without this the compiler could leave the stamp itself out of the binary.
    let stamp = std::hint::black_box(VERSION_STAMP).as_bytes();
    ensure!(
        bytes.windows(stamp.len()).any(|text| text == stamp),
        "{shown} is not version {version} of qubesctl"
    );
    let machine = ELF_MACHINES.iter().find(|(name, _)| *name == cpu);
    ensure!(
        machine.is_none_or(|(_, number)| bytes.get(18..20) == Some(&number.to_le_bytes())),
        "{shown} is not built for {cpu}"
    );
    ensure!(!needs_loader(&File::open(&path)?)?, "{shown} is not static");
    Ok(path)
}
