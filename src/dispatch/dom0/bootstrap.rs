//! Getting this binary to run in a qube that has only bash and coreutils.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;

use crate::dispatch::Role;
use crate::dispatch::frames::MAX_PAYLOAD;
use crate::dispatch::qube::BINARY_FD;

/// The first with room that allows execution is used.
const DIRECTORIES: &str = "/tmp /run /dev/shm /var/tmp";

/// The running program. `/proc/self/exe` stays the file that was started even when an upgrade of
/// dom0 replaces it, so a run never mixes two versions.
pub struct OwnBinary {
    file: File,
    size: u64,
}

impl OwnBinary {
    pub fn open() -> Result<Self> {
        let file = File::open("/proc/self/exe").context("cannot open our own binary")?;
        if needs_loader(&file)? {
            bail!(
                "this build of qubesctl is not static, so qubes cannot run it; install glibc-static and build again"
            );
        }
        Ok(Self {
            size: file.metadata()?.len(),
            file,
        })
    }

    /// Writes the shell line and then the binary. What follows goes to the binary.
    pub async fn push(&self, role: Role, shell: &mut ChildStdin) -> io::Result<()> {
        shell
            .write_all(shell_line(self.size, role).as_bytes())
            .await?;
        let mut block = vec![0; MAX_PAYLOAD];
        for offset in (0..self.size).step_by(MAX_PAYLOAD) {
            let block = &mut block[..(self.size - offset).min(MAX_PAYLOAD as u64) as usize];
            self.file.read_exact_at(block, offset)?;
            shell.write_all(block).await?;
        }
        Ok(())
    }
}

/// One line, every path of which ends in `exec` or `exit`: the shell would run unread bytes as
/// commands. The file is unlinked before it is filled, so nothing is ever left behind.
fn shell_line(size: u64, role: Role) -> String {
    let (argument, fd) = (role.argument(), BINARY_FD);
    format!(
        "for d in {DIRECTORIES}; do \
           free=$(stat -f -c '%a*%S' \"$d\" 2>/dev/null) && (( free > {size} )) || continue; \
           f=$(mktemp \"$d/qubesctl.XXXXXXXX\" 2>/dev/null) || continue; \
           if chmod 700 \"$f\" && [ -x \"$f\" ]; then \
             exec {fd}<\"$f\" 9>\"$f\"; rm -f \"$f\"; \
             head -c {size} >&9 && exec 9>&- && exec -a qubesctl /proc/self/fd/{fd} {argument}; \
             exit 1; \
           fi; \
           rm -f \"$f\"; \
         done; \
         echo 'none of {DIRECTORIES} has {size} free bytes and allows execution' >&2; exit 1\n"
    )
}

/// Whether a 64-bit little-endian ELF file has a `PT_INTERP` header.
pub fn needs_loader(elf: &File) -> io::Result<bool> {
    const PT_INTERP: u64 = 3;
    let number = |offset: u64, width: usize| {
        let mut bytes = [0; 8];
        elf.read_exact_at(&mut bytes[..width], offset)
            .map(|()| u64::from_le_bytes(bytes))
    };
    let (table, entry_size, entries) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    for index in 0..entries {
        if number(table + index * entry_size, 4)? == PT_INTERP {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dynamic_program_is_recognised() {
        assert!(needs_loader(&File::open("/bin/bash").unwrap()).unwrap());
    }
}
