//! The quick look at the tree before each run, and the repairs of `qubesctl doctor --fix`.

mod layout;
mod merging;
pub mod misnamed;
mod unsupported;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Config;
use super::tops::TopKind;
use super::tops::drop_ins::{DropIns, NamedTop};
use crate::system::{Permit, disk};

pub struct PreflightFinding {
    /// One line, which names the fix.
    pub message: String,
    /// Whether any run would be wrong, and so must not start.
    pub is_fatal: bool,
    /// What a run would go without. The runs that use it must not start.
    lacking: Option<TreePart>,
    /// It makes no difference to what we do, and so is not told before every command.
    pub is_about_the_original: bool,
    repair: Option<TreeRepair>,
}

#[derive(Clone, Copy)]
enum TreePart {
    /// Only a highstate uses them.
    Tops,
    /// Any state may use them.
    PillarOrModules,
}

impl From<TopKind> for TreePart {
    fn from(kind: TopKind) -> Self {
        match kind {
            TopKind::States => Self::Tops,
            TopKind::Pillar => Self::PillarOrModules,
        }
    }
}

/// How much of the tree a command depends on.
#[derive(Clone, Copy, PartialEq)]
pub enum TreeUse {
    NoStates,
    NamedStates,
    Highstate,
}

enum TreeRepair {
    Enable(Box<DropIns>, NamedTop),
    RemoveDanglingLink(PathBuf),
}

impl PreflightFinding {
    fn warning(message: String) -> Self {
        Self {
            message,
            is_fatal: false,
            lacking: None,
            is_about_the_original: false,
            repair: None,
        }
    }

    fn fatal(message: String) -> Self {
        Self {
            is_fatal: true,
            ..Self::warning(message)
        }
    }

    fn lack(lacking: Option<TreePart>, message: String) -> Self {
        Self {
            lacking,
            ..Self::warning(message)
        }
    }

    pub fn stops(&self, command: TreeUse) -> bool {
        match self.lacking {
            None => self.is_fatal,
            Some(TreePart::Tops) => command == TreeUse::Highstate,
            Some(TreePart::PillarOrModules) => command != TreeUse::NoStates,
        }
    }

    fn about_the_original(message: String) -> Self {
        Self {
            is_about_the_original: true,
            ..Self::warning(message)
        }
    }

    fn with_repair(mut self, repair: TreeRepair) -> Self {
        self.repair = Some(repair);
        self
    }

    /// Makes the repair and says what it did; `None` when only the user can.
    pub fn repair(&self, permit: Permit) -> Result<Option<String>> {
        Ok(match &self.repair {
            None => None,
            Some(TreeRepair::Enable(drop_ins, top)) => {
                drop_ins.enable(permit, std::slice::from_ref(top))?;
                let link = drop_ins.link_path(top);
                Some(format!(
                    "linked {} to {}",
                    link.display(),
                    top.path.display()
                ))
            }
            Some(TreeRepair::RemoveDanglingLink(link)) => {
                let target = fs::read_link(link).and_then(|target| {
                    disk::remove_file(permit, link)?;
                    Ok(target)
                });
                let target = target.with_context(|| format!("cannot remove {}", link.display()))?;
                let (link, target) = (link.display(), target.display());
                Some(format!("removed {link}, which led to {target}"))
            }
        })
    }
}

/// Changes nothing, renders nothing and walks no root.
pub fn inspect(config: &Config) -> Vec<PreflightFinding> {
    let mut findings = layout::roots(config);
    // The other checks would only repeat that a root cannot be read.
    if findings.iter().any(|finding| finding.is_fatal) {
        return findings;
    }
    findings.extend(unsupported::options(config));
    for found in [
        unsupported::extensions(config),
        layout::links(TopKind::States, config),
        layout::links(TopKind::Pillar, config),
        layout::user_dirs_link(config),
        misnamed::optional_files(config),
        merging::differences(TopKind::States, config),
        merging::differences(TopKind::Pillar, config),
    ] {
        findings.extend(
            found.unwrap_or_else(|error| vec![PreflightFinding::fatal(format!("{error:#}"))]),
        );
    }
    findings
}
