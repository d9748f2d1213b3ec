//! In dom0, `qubes-template-NAME` is a template: `qvm-template` has it, and rpm does not.

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::system::Permit;
use crate::system::packages::run::ManagerInvocation;
use crate::system::packages::{ManagerOptions, PackageTarget};

pub const PREFIX: &str = "qubes-template-";

#[derive(Deserialize)]
struct TemplateListing {
    #[serde(default)]
    installed: Vec<InstalledTemplate>,
}

#[derive(Deserialize)]
struct InstalledTemplate {
    name: String,
    version: String,
    release: String,
}

fn qvm_template(action: &str) -> ManagerInvocation {
    ManagerInvocation::new("qvm-template", [action]).relaying_a_qube()
}

fn template_of(package: &str) -> Result<&str> {
    let name = package.strip_prefix(PREFIX);
    name.filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))
        .with_context(|| format!("'{package}' does not name a template"))
}

pub fn installed_version(package: &str) -> Result<Option<String>> {
    let name = template_of(package)?;
    let listing = qvm_template("info")
        .args(["--installed", "--machine-readable-json", name])
        .read_allowing(|said| said.contains("No matching templates"))?;
    if listing.trim().is_empty() {
        return Ok(None);
    }
    let listing: TemplateListing =
        serde_json::from_str(&listing).context("cannot read what qvm-template printed")?;
    let found = listing.installed.into_iter().find(|each| each.name == name);
    Ok(found.map(|template| format!("{}-{}", template.version, template.release)))
}

/// Not through `qubes-dom0-update`, which takes one template alone and hands on dnf's options.
pub fn install(permit: Permit, target: &PackageTarget, options: &ManagerOptions) -> Result<()> {
    let name = template_of(&target.name)?;
    if let Some(version) = installed_version(&target.name)? {
        bail!(
            "The template {name} is installed, at version {version}. Installing it again would \
             discard all that was done in it; to do that, use qvm-template yourself"
        );
    }
    let version = target.version.iter().map(|version| format!("-{version}"));
    let option = |name: &'static str| move |repository| format!("--{name}={repository}");
    qvm_template("install")
        .args(["--quiet"])
        .args(options.only_repository().map(option("repoid")))
        .args(options.disable_repos.iter().map(option("disablerepo")))
        .args(options.enable_repos.iter().map(option("enablerepo")))
        .args([format!("{name}{}", String::from_iter(version))])
        .transact(permit, &mut |_| true)
}

/// qubesd refuses while a qube is based on it.
pub fn remove(permit: Permit, package: &str) -> Result<()> {
    let remove = qvm_template("remove").args(["--yes", template_of(package)?]);
    remove.transact(permit, &mut |_| true)
}
