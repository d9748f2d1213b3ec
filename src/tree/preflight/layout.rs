//! Whether the roots and the links in them are in place.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;

use super::{PreflightFinding, TreePart, TreeRepair};
use crate::tree::tops::drop_ins::{self, DropIns, NamedTop};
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

/// The packages enable these, and no user asked for them.
const PREINSTALLED_TOPS: [&str; 3] = ["topd.top", "topd.config.top", "qvm.top"];

pub fn roots(config: &Config) -> Vec<PreflightFinding> {
    let mut findings = Vec::new();
    for (option, kind) in [
        ("file_roots", TopKind::States),
        ("pillar_roots", TopKind::Pillar),
    ] {
        for (_, roots) in config.roots(option) {
            for (place, root) in roots.iter().enumerate() {
                // A pattern, not a directory.
                if root.to_string_lossy().contains("__env__") {
                    continue;
                }
                // Behind the root with the top, a file counts only where something names it,
                // and that fails by itself. qusal lists a pillar root that it never creates.
                let is_behind_top = || roots[..place].iter().any(|it| it.join("top.sls").exists());
                let lacking = || (!is_behind_top()).then_some(kind.into());
                findings.extend(judge_root(root, option, lacking, config));
            }
        }
    }
    findings
}

fn judge_root(
    root: &Path,
    option: &str,
    lacking_if_missing: impl Fn() -> Option<TreePart>,
    config: &Config,
) -> Option<PreflightFinding> {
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
        ErrorKind::NotFound if root.is_symlink() => PreflightFinding::lack(
            Some(TreePart::PillarOrModules),
            format!(
                "the root {shown} is a link that leads nowhere; restore its target or {unlist}"
            ),
        ),
        // Plain Salt says nothing about a missing root.
        ErrorKind::NotFound if is_optional || !config.is_qubes() => return None,
        ErrorKind::NotFound => PreflightFinding::lack(
            lacking_if_missing(),
            format!("the root {shown} does not exist; create it or {unlist}"),
        ),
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
    let mut look_at = |saltenv: &str, path: &str, part: TreePart| {
        let entry = roots.stat(saltenv, path)?;
        if matches!(&entry, Some(entry) if entry.kind == EntryKind::DanglingLink) {
            findings.push(PreflightFinding::lack(
                Some(part),
                format!(
                    "{} is a link that leads nowhere; restore its target or remove it",
                    roots.origin(saltenv, path)
                ),
            ));
        }
        anyhow::Ok(entry.is_some())
    };
    let has_drop_ins = look_at("base", &directory, kind.into())?;
    for saltenv in roots.environments() {
        look_at(&saltenv, "top.sls", kind.into())?;
        if has_drop_ins {
            look_at("base", &format!("{directory}/{saltenv}"), kind.into())?;
        }
        for name in EXTENSION_DIRECTORIES
            .iter()
            .filter(|_| kind == TopKind::States)
        {
            look_at(&saltenv, name, TreePart::PillarOrModules)?;
        }
    }
    if !has_drop_ins {
        return Ok(findings);
    }

    let enabled = DropIns::of(kind, config)?.enabled()?;
    let is_preinstalled = |top: &NamedTop| PREINSTALLED_TOPS.contains(&top.name.as_str());
    let lacking = |top: &NamedTop| (!is_preinstalled(top)).then_some(kind.into());
    for link in enabled.iter().filter(|top| !top.path.exists()) {
        let message = format!(
            "{} is a link that leads nowhere, so its entries do not apply; restore its target, \
             or remove it with `qubesctl doctor --fix`",
            link.path.display()
        );
        findings.push(
            PreflightFinding::lack(lacking(link), message)
                .with_repair(TreeRepair::RemoveDanglingLink(link.path.clone())),
        );
    }
    // A user who replaces `top.sls` has no use for the tops that the packages enable.
    if let Some(unread) = enabled.iter().find(|top| !is_preinstalled(top))
        && !tops::reads_drop_ins(&roots, config)?
    {
        findings.push(PreflightFinding::lack(
            lacking(unread),
            format!(
                "{} does not apply, because {} does not call top.get_top; add the call, or disable \
             the top",
                unread.path.display(),
                roots.origin("base", "top.sls")
            ),
        ));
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
