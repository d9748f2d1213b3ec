//! dnf's groups and environments, which it names `@ID`.

use anyhow::Result;

use super::Dnf;
use crate::system::packages::{ManagerOptions, PackageGroup};

/// The words of dnf 4, and of dnf 5.
const NOT_INSTALLED: [&str; 2] = ["' is not installed", "No groups to remove"];

impl Dnf {
    /// Only a question about removing tells this without the repositories, in dnf 4 and 5 alike.
    pub(super) fn has_group(&self, name: &str) -> Result<bool> {
        let never = [
            "--assumeno",
            "--setopt=assumeyes=0",
            "--setopt=tsflags=test",
        ];
        let question = self.local("remove")?.args(never);
        let said = question
            .args(["--disablerepo=*", name])
            .said_allowing(|said| {
                said.contains("Operation aborted") || said.contains("protected packages")
            })?;
        Ok(!NOT_INSTALLED.iter().any(|words| said.contains(words)))
    }

    /// An environment has the packages of the groups that it requires.
    pub(super) fn read_group(
        &self,
        id: &str,
        options: &ManagerOptions,
    ) -> Result<Option<PackageGroup>> {
        let describe = |kind, ids: &[&str]| {
            self.reaching_repositories(kind, options, |dnf| {
                dnf.args(["--quiet", "info"])
                    .args(ids)
                    .read_allowing(|said| {
                        said.contains("No group data") || said.contains("No such command")
                    })
            })
        };
        let mut description = describe("group", &[id])?;
        if description.trim().is_empty() {
            description = describe("environment", &[id])?;
        }
        if description.trim().is_empty() {
            return Ok(None);
        }
        let groups = listed(&description, &["mandatory groups", "required groups"]);
        if !groups.is_empty() {
            description = describe("group", &Vec::from_iter(groups.iter().map(String::as_str)))?;
        }
        Ok(Some(PackageGroup {
            mandatory: listed(&description, &["mandatory packages"]),
            default: listed(&description, &["default packages"]),
        }))
    }
}

/// dnf 4 puts items on lines below their heading, and dnf 5 behind a colon.
fn listed(description: &str, headings: &[&str]) -> Vec<String> {
    let (mut is_inside, mut items) = (false, Vec::new());
    for line in description.lines() {
        let (heading, item) = line.split_once(':').unwrap_or(("", line));
        if !heading.trim().is_empty() {
            is_inside = headings.contains(&heading.trim().to_lowercase().as_str());
        }
        let item = item.trim();
        if is_inside && item.starts_with(|c: char| c.is_alphanumeric()) {
            items.push(item.to_owned());
        }
    }
    items
}
