//! Enabling and disabling tops: the links in `_tops/ENVIRONMENT`.

use std::collections::HashSet;
use std::path::{self, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use super::{TopIndex, TopKind, environment_order};
use crate::system::{Permit, disk};
use crate::tree::{Config, EntryKind, Files, Roots, sls};

pub fn directory_name(config: &Config) -> String {
    config.text("topd_dir_name").unwrap_or("_tops".to_owned())
}

pub fn is_top_file(path: &str) -> bool {
    path.ends_with(".top") && !sls::is_litter(path)
}

/// A `.top` file, or a link to one.
#[derive(Clone, Debug)]
pub struct NamedTop {
    pub saltenv: String,
    /// Dotted, in lower case and with `.top`.
    pub name: String,
    pub path: PathBuf,
    /// The path within its root.
    pub relative: String,
}

impl NamedTop {
    /// `None` for a link that leads nowhere.
    pub fn resolved(&self) -> Option<PathBuf> {
        self.path.canonicalize().ok()
    }
}

/// `a.b.top` for `a.b`, `a/b`, `a/b.top`, `salt://a/b/init.top` and the like.
pub fn canonical_name(given: &str) -> String {
    let path = given.strip_prefix("salt://").unwrap_or(given);
    let name = sls::name_of(path, ".top").unwrap_or_else(|| path.replace('/', "."));
    name.to_lowercase() + ".top"
}

pub struct DropIns {
    roots: Roots,
    environments: Vec<String>,
    directory_name: String,
    /// Where new links go.
    directory: PathBuf,
    /// The tops and the links, found when first needed.
    all: OnceLock<TopIndex>,
}

impl DropIns {
    pub fn of(kind: TopKind, config: &Config) -> Result<Self> {
        let roots = Roots::of_kind(kind, config);
        let option = match kind {
            TopKind::States => "topd_base_state",
            TopKind::Pillar => "topd_base_pillar",
        };
        let base_roots = roots.directories("base");
        // Links anywhere but in a root of `base` would never be read.
        let configured = config.text(option).map(PathBuf::from);
        let configured = configured.filter(|root| base_roots.contains(root));
        let root = configured.or_else(|| base_roots.first().cloned());
        let root = root.context("there is no root for 'base' to hold the enabled tops")?;
        let directory_name = directory_name(config);
        Ok(Self {
            environments: environment_order(&roots, config),
            roots,
            directory: root.join(&directory_name),
            directory_name,
            all: OnceLock::new(),
        })
    }

    /// With the links that lead nowhere.
    pub fn enabled(&self) -> Result<Vec<NamedTop>> {
        let mut enabled = Vec::new();
        for entry in self.roots.list("base", &self.directory_name)? {
            let below = entry.path.strip_prefix(&self.directory_name);
            let below = below.unwrap_or_default().trim_start_matches('/');
            let (saltenv, name) = below.split_once('/').unwrap_or(("base", below));
            if entry.kind != EntryKind::Directory && is_top_file(name) {
                enabled.extend(
                    self.roots
                        .path_of("base", &entry.path)?
                        .map(|path| NamedTop {
                            saltenv: saltenv.to_owned(),
                            name: canonical_name(name),
                            relative: entry.path.clone(),
                            path,
                        }),
                );
            }
        }
        Ok(enabled)
    }

    /// Every top in the roots that could be enabled. One that lies in nested roots has two names.
    pub fn available(&self) -> Result<Vec<NamedTop>> {
        let mut available = Vec::new();
        for saltenv in &self.environments {
            for entry in self.roots.list(saltenv, "")? {
                let is_drop_in = entry.path.split('/').next() == Some(&self.directory_name);
                if entry.kind == EntryKind::File && is_top_file(&entry.path) && !is_drop_in {
                    available.extend(self.at(saltenv, &entry.path)?);
                }
            }
        }
        Ok(available)
    }

    /// Each file that is not enabled, once.
    pub fn disabled(&self) -> Result<Vec<NamedTop>> {
        let mut seen: HashSet<_> = self.enabled()?.iter().map(NamedTop::resolved).collect();
        let mut disabled = self.available()?;
        disabled.retain(|top| seen.insert(top.resolved()));
        Ok(disabled)
    }

    fn at(&self, saltenv: &str, path: &str) -> Result<Option<NamedTop>> {
        let found = self.roots.path_of(saltenv, path)?;
        Ok(found.filter(|file| file.is_file()).map(|file| NamedTop {
            saltenv: saltenv.to_owned(),
            name: canonical_name(path),
            relative: path.to_owned(),
            path: file,
        }))
    }

    /// The top that a name stands for, in the first environment that has one. The roots are
    /// walked only for a name that differs from its path.
    pub fn find(&self, given: &str, saltenv: Option<&str>) -> Result<Option<NamedTop>> {
        let is_searched = |name: &str| saltenv.is_none_or(|only| only == name);
        let name = canonical_name(given);
        let stem = name.strip_suffix(".top").unwrap_or(&name).replace('.', "/");
        for saltenv in self.environments.iter().filter(|name| is_searched(name)) {
            for path in [format!("{stem}.top"), format!("{stem}/init.top")] {
                if let Some(top) = self.at(saltenv, &path)? {
                    return Ok(Some(top));
                }
            }
        }
        let all = match self.all.get() {
            Some(all) => all,
            None => {
                let all = [self.available()?, self.enabled()?].concat();
                self.all.get_or_init(|| TopIndex::from_iter(all))
            }
        };
        let mut called = all.called(&name, given.as_ref());
        Ok(called.find(|top| is_searched(&top.saltenv)).cloned())
    }

    pub fn link_path(&self, top: &NamedTop) -> PathBuf {
        self.directory.join(&top.saltenv).join(&top.name)
    }

    /// The links, for asking which of them enable a top.
    pub fn links(&self) -> Result<TopIndex> {
        Ok(TopIndex::from_iter(self.enabled()?))
    }

    /// Says of each whether it is newly enabled. A link of its name that leads nowhere is replaced.
    pub fn enable(&self, permit: Permit, tops: &[NamedTop]) -> Result<Vec<bool>> {
        if let Some(top) = tops.iter().find(|top| !top.path.exists()) {
            bail!("{} leads nowhere; disable it", top.path.display());
        }
        let mut links = self.links()?;
        let enable = |top: &NamedTop| {
            if links.same_as(top).iter().any(|link| link.path.exists()) {
                return Ok(false);
            }
            let link = self.link_path(top);
            let make = || {
                disk::create_dir_all(permit, self.directory.join(&top.saltenv), 0o777)?;
                if link.is_symlink() {
                    disk::remove_file(permit, &link)?;
                }
                disk::symlink(permit, path::absolute(&top.path)?, &link)
            };
            make().with_context(|| format!("cannot make the link {}", link.display()))?;
            links.add(top.clone());
            Ok(true)
        };
        tops.iter().map(enable).collect()
    }

    /// Says of each whether it was enabled.
    pub fn disable(&self, permit: Permit, tops: &[NamedTop]) -> Result<Vec<bool>> {
        let all = self.links()?;
        let links: Vec<_> = tops.iter().map(|top| all.same_as(top)).collect();
        let paths: HashSet<_> = links.iter().flatten().map(|link| &link.path).collect();
        if let Some(path) = paths.iter().filter(|path| !path.is_symlink()).min() {
            bail!(
                "{} is a file, not a link, and removing it would lose it; move it away",
                path.display()
            );
        }
        for path in paths {
            disk::remove_file(permit, path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(links.iter().map(|links| !links.is_empty()).collect())
    }
}
