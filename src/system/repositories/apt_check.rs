//! Whether apt can start with a set of sources, and which entry its complaint is about.

use std::io::Write;

use anyhow::{Result, bail};

use super::apt_entry::AptEntry;
use super::apt_file::SourcesFile;
use crate::system::process::Program;
use crate::system::{Purpose, scratch};

pub fn is_blamed_in(entry: &AptEntry, complaint: &str) -> bool {
    // An item that failed may be tried again under its number, as with another compression.
    let is_last_try = |item: &str| {
        let mut lines = complaint.lines().rev();
        let last = lines.find(|line| line.split([':', ' ']).nth(1) == item.split(' ').next());
        last.is_some_and(|line| line.starts_with("Err:"))
    };
    let is_error = |line: &&str| {
        line.starts_with("E: ")
            || line.starts_with("W: Failed")
            || line.strip_prefix("Err:").is_some_and(is_last_try)
    };
    let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c));
    let names_it = |line: &str| line.split(entry.place()).skip(1).any(|rest| !goes_on(rest));
    complaint.lines().filter(is_error).any(names_it)
}

/// Asks apt itself, about copies. A fault that was there before, in another entry, is not ours.
pub fn check_readable(
    before: &[SourcesFile],
    after: &[SourcesFile],
    wanted: &AptEntry,
) -> Result<()> {
    match complaint_about(after)? {
        Some(complaint)
            if is_blamed_in(wanted, &complaint) || complaint_about(before)?.is_none() =>
        {
            bail!("apt could not start with this entry, so nothing was changed:\n{complaint}")
        }
        _ => Ok(()),
    }
}

fn complaint_about(files: &[SourcesFile]) -> Result<Option<String>> {
    let (directory, mut copies) = (scratch::directory()?, Vec::new());
    for file in files {
        let ending = if file.has_stanzas() {
            ".sources"
        } else {
            ".list"
        };
        let mut copy = scratch::file_in(&directory, ending)?;
        writeln!(copy, "{}", file.lines.join("\n"))?;
        copies.push((copy, &file.path));
    }
    let answer = Program::new("apt-get")
        .env("LC_ALL", "C")
        .args([
            "indextargets",
            "--no-release-info",
            "-o",
            "Dir::Etc::SourceList=/dev/null",
            "-o",
        ])
        .arg(format!(
            "Dir::Etc::SourceParts={}",
            directory.path().display()
        ))
        // It then neither reads the lists nor writes its caches.
        .args([
            "-o",
            "Dir::State::status=/dev/null",
            "-o",
            "Dir::Cache::pkgcache=",
        ])
        .args(["-o", "Dir::Cache::srcpkgcache=", "-o"])
        .arg(format!("Dir::State::Lists={}", directory.path().display()))
        .run(Purpose::Look)?;
    let mut complaint = answer.stderr.trim().to_owned();
    for (copy, original) in copies {
        complaint = complaint.replace(&*copy.path().to_string_lossy(), &original.to_string_lossy());
    }
    Ok((answer.retcode != 0).then_some(complaint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_repository_that_failed_in_the_end_is_blamed() {
        let complaint = "Err:3 file:/fine ./ Packages\nErr:4 file:/gone-too ./ Packages\nGet:3 file:/fine ./ Packages [1 B]";
        let is_blamed = |name| {
            is_blamed_in(
                &AptEntry::named(&format!("deb file:/{name} ./")).unwrap(),
                complaint,
            )
        };
        assert_eq!(
            ["fine", "gone", "gone-too"].map(is_blamed),
            [false, false, true]
        );
    }
}
