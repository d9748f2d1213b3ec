//! Whether the roots and the links in them are in place.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;

use super::{PreflightFinding, TreeRepair};
use crate::tree::tops::drop_ins::{self, DropIns};
use crate::tree::tops::{self, TopKind};
use crate::tree::{Config, EntryKind, Files, Roots};

/// Configured on every dom0, whether or not they have been made or installed.
const OPTIONAL_ROOTS: [&str; 6] = [
    "/srv/formulas/base/update-formula",
    "/srv/formulas/base/virtual-machines-formula",
    "/srv/pillar",
    "/srv/pillar/base",
    "/srv/user_pillar",
    "/srv/user_salt",
];

const EXTENSION_DIRECTORIES: [&str; 4] = ["_grains", "_modules", "_states", "_utils"];

pub fn roots(config: &Config) -> Vec<PreflightFinding> {
    let mut findings = Vec::new();
    for option in ["file_roots", "pillar_roots"] {
        for (_, roots) in config.roots(option) {
            findings.extend(
                roots
                    .iter()
                    // A pattern, not a directory.
                    .filter(|root| !root.to_string_lossy().contains("__env__"))
                    .filter_map(|root| judge_root(root, option, config)),
            );
        }
    }
    findings
}

fn judge_root(root: &Path, option: &str, config: &Config) -> Option<PreflightFinding> {
    let error = fs::read_dir(root).err()?;
    let is_optional = OPTIONAL_ROOTS
        .iter()
        .any(|optional| root == Path::new(optional));
    let shown = root.display();
    let unlist = format!(
        "take it out of {option} in {}",
        config.directory().display()
    );
    Some(match error.kind() {
        ErrorKind::NotFound if root.is_symlink() => PreflightFinding::warning(format!(
            "the root {shown} is a link that leads nowhere; restore its target or {unlist}"
        )),
        // Plain Salt says nothing about a missing root.
        ErrorKind::NotFound if is_optional || !config.is_qubes() => return None,
        ErrorKind::NotFound => PreflightFinding::warning(format!(
            "the root {shown} does not exist; create it or {unlist}"
        )),
        ErrorKind::PermissionDenied => PreflightFinding::fatal(format!(
            "the root {shown} cannot be read; run qubesctl with sudo"
        )),
        _ => PreflightFinding::fatal(format!(
            "the root {shown} is not usable ({error}); make it a directory or {unlist}"
        )),
    })
}

pub fn links(kind: TopKind, config: &Config) -> Result<Vec<PreflightFinding>> {
    let roots = Roots::of_kind(kind, config);
    let directory = drop_ins::directory_name(config);
    let mut findings = Vec::new();
    // In these places a link that leads nowhere takes something away without an error.
    let mut look_at = |saltenv: &str, path: &str| {
        let entry = roots.stat(saltenv, path)?;
        if matches!(&entry, Some(entry) if entry.kind == EntryKind::DanglingLink) {
            findings.push(PreflightFinding::warning(format!(
                "{} is a link that leads nowhere; restore its target or remove it",
                roots.origin(saltenv, path)
            )));
        }
        anyhow::Ok(entry.is_some())
    };
    let has_drop_ins = look_at("base", &directory)?;
    for saltenv in roots.environments() {
        look_at(&saltenv, "top.sls")?;
        if has_drop_ins {
            look_at("base", &format!("{directory}/{saltenv}"))?;
        }
        for name in EXTENSION_DIRECTORIES
            .iter()
            .filter(|_| kind == TopKind::States)
        {
            look_at(&saltenv, name)?;
        }
    }
    if !has_drop_ins {
        return Ok(findings);
    }

    let enabled = DropIns::of(kind, config)?.enabled()?;
    for link in enabled.iter().filter(|top| !top.path.exists()) {
        let message = format!(
            "{} is a link that leads nowhere, so its entries do not apply; restore its target, \
             or remove it with `qubesctl doctor --fix`",
            link.path.display()
        );
        findings.push(
            PreflightFinding::warning(message)
                .with_repair(TreeRepair::RemoveDanglingLink(link.path.clone())),
        );
    }
    // A user who replaces `top.sls` has no use for the tops that the packages enable.
    let is_preinstalled = |name: &str| ["topd.top", "topd.config.top", "qvm.top"].contains(&name);
    if let Some(unread) = enabled.iter().find(|top| !is_preinstalled(&top.name))
        && !tops::reads_drop_ins(&roots, config)?
    {
        findings.push(PreflightFinding::warning(format!(
            "{} does not apply, because {} does not call top.get_top; add the call, or disable \
             the top",
            unread.path.display(),
            roots.origin("base", "top.sls")
        )));
    }
    Ok(findings)
}

/// We do not need the link, but without it the original loses its modules on every second run.
pub fn user_dirs_link(config: &Config) -> Result<Vec<PreflightFinding>> {
    let roots = Roots::states(config);
    let is_original_installed = roots.is_file("base", "_modules/topd.py")?;
    if !(is_original_installed
        && roots.is_file("user", "top.sls")?
        && roots.is_file("base", "qubes/user-dirs.top")?
        && tops::reads_drop_ins(&roots, config)?)
    {
        return Ok(Vec::new());
    }
    let drop_ins = DropIns::of(TopKind::States, config)?;
    let Some(top) = drop_ins.find("qubes.user-dirs", Some("base"))? else {
        return Ok(Vec::new());
    };
    if !drop_ins.links()?.same_as(&top).is_empty() {
        return Ok(Vec::new());
    }
    let message = format!(
        "the link {} is missing; only the original qubesctl needs it, so {} applies all the same; \
         `qubesctl doctor --fix` makes the link",
        drop_ins.link_path(&top).display(),
        roots.origin("user", "top.sls")
    );
    Ok(vec![
        PreflightFinding::about_the_original(message)
            .with_repair(TreeRepair::Enable(Box::new(drop_ins), top)),
    ])
}
