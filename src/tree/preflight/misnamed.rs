//! Files that are passed over because an editor, or Windows, changed their ending.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::PreflightFinding;
use crate::tree::tops::{TopKind, drop_ins};
use crate::tree::{Config, EntryKind, Files, Roots, sls};

/// The name that was meant, for `top.SLS` or `top.sls.txt`.
fn meant(name: &str, ending: &str) -> Option<String> {
    let lower = name.to_ascii_lowercase();
    let stem = lower
        .trim_end()
        .trim_end_matches(".txt")
        .strip_suffix(ending)?;
    let meant = format!("{}{ending}", &name[..stem.len()]);
    (meant != name && !sls::is_litter(name)).then_some(meant)
}

/// Nothing is lost if the right name is there too.
fn finding(path: &Path, meant: &str) -> Option<PreflightFinding> {
    let message = format!("{} is not read; rename it to {meant}", path.display());
    path.with_file_name(meant)
        .symlink_metadata()
        .is_err()
        .then(|| PreflightFinding::warning(message))
}

fn in_directory(directory: &Path, meant: impl Fn(&str) -> Option<String>) -> Vec<PreflightFinding> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let judge = |entry: fs::DirEntry| {
        let meant = meant(entry.file_name().to_str()?)?;
        finding(&entry.path(), &meant)
    };
    let mut findings: Vec<_> = entries.filter_map(judge).collect();
    findings.sort_by(|one, other| one.message.cmp(&other.message));
    findings
}

/// The files whose absence is no error: a top, a drop-in and a configuration file.
pub fn optional_files(config: &Config) -> Result<Vec<PreflightFinding>> {
    let mut findings = in_directory(&config.directory().join("minion.d"), |name| {
        meant(name, ".conf")
    });
    for kind in [TopKind::States, TopKind::Pillar] {
        let roots = Roots::of_kind(kind, config);
        for saltenv in roots.environments() {
            let directories = roots.directories(&saltenv);
            for root in directories
                .iter()
                .filter(|root| !root.join("top.sls").exists())
            {
                let is_top = |name: &String| name.eq_ignore_ascii_case("top.sls");
                findings.extend(in_directory(root, |name| {
                    let name = meant(name, ".sls").unwrap_or_else(|| name.to_owned());
                    is_top(&name).then(|| "top.sls".to_owned())
                }));
            }
        }
        findings.extend(below(
            &roots,
            "base",
            &drop_ins::directory_name(config),
            ".top",
        )?);
    }
    Ok(findings)
}

/// Walks every root, so it is for `check` and not for each run.
pub fn sls_files(config: &Config) -> Result<Vec<PreflightFinding>> {
    let mut findings = Vec::new();
    for kind in [TopKind::States, TopKind::Pillar] {
        let roots = Roots::of_kind(kind, config);
        for saltenv in roots.environments() {
            for ending in [".sls", ".top"] {
                findings.extend(below(&roots, &saltenv, "", ending)?);
            }
        }
    }
    Ok(findings)
}

fn below(
    roots: &Roots,
    saltenv: &str,
    directory: &str,
    ending: &str,
) -> Result<Vec<PreflightFinding>> {
    let files = roots.list_located(saltenv, directory)?.into_iter();
    let files = files.filter(|file| file.entry.kind == EntryKind::File);
    Ok(files
        .filter_map(|file| {
            finding(
                &file.path,
                &meant(file.path.file_name()?.to_str()?, ending)?,
            )
        })
        .collect())
}
