//! OpenSSH's own tools match and hash the names of hosts, and ask for their keys.

use std::io::Write;

use anyhow::{Context, Result, bail};

use super::known_hosts::{HostKey, HostQuery};
use crate::system::process::Program;
use crate::system::{Purpose, atomic, disk, running_as, scratch};

fn keygen() -> Program {
    running_as::as_ourselves(|| Program::new("ssh-keygen"))
}

/// Counted from 0. The tool reads a copy, so that it follows no link which we would not.
pub fn lines_naming(host: &str, known_hosts: &str) -> Result<Vec<usize>> {
    if known_hosts.is_empty() {
        return Ok(Vec::new());
    }
    let mut copy = scratch::file()?;
    copy.write_all(known_hosts.as_bytes())?;
    let found = keygen()
        .args(["-F", host, "-f"])
        .arg(copy.path())
        .run(Purpose::Look)?;
    if !matches!(found.retcode, 0 | 1) {
        bail!(
            "ssh-keygen cannot read the known hosts: {}",
            found.stderr.trim()
        );
    }
    let headings = found
        .stdout
        .lines()
        .filter(|line| line.starts_with("# Host "));
    let place = |heading: &str| {
        heading
            .rsplit_once(" line ")?
            .1
            .trim()
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
    };
    Ok(headings.filter_map(place).collect())
}

/// In a file of their own: `ssh-keygen` hashes every line, and leaves a copy with the plain names.
pub fn hash_names(lines: &str) -> Result<String> {
    let directory = scratch::directory()?;
    let file = directory.path().join("known_hosts");
    atomic::write(
        scratch::permit_for_own_files(),
        &file,
        lines.as_bytes(),
        0o600,
    )?;
    keygen()
        .args(["-H", "-f"])
        .arg(&file)
        .output(Purpose::Look)
        .context("cannot hash the host's name")?;
    Ok(String::from_utf8(disk::read(file)?)?)
}

impl HostQuery {
    pub fn scan(&self, hostname: &str) -> Result<Vec<HostKey>> {
        self.listed_name(hostname)?;
        let scanner = Program::new("ssh-keyscan")
            .args(
                self.port
                    .iter()
                    .flat_map(|port| ["-p".to_owned(), port.to_string()]),
            )
            .args(self.enc.0.iter().flat_map(|enc| ["-t", enc]))
            .args(self.hash_known_hosts.then_some("-H"))
            .args(["-T", &self.timeout.unwrap_or(5).to_string(), hostname]);
        // A busy server drops connections, so Salt too asks five times.
        for _ in 0..5 {
            let printed = scanner.run(Purpose::Look)?.stdout;
            let keys = Vec::from_iter(
                printed
                    .lines()
                    .filter_map(|line| HostKey::parse(line, None, self.algorithm())),
            );
            if !keys.is_empty() {
                return Ok(keys);
            }
        }
        Ok(Vec::new())
    }
}
