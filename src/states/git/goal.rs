//! What `rev` means in the remote repository.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RevisionKind {
    Head,
    Branch,
    Tag,
    Commit,
}

pub struct GitGoal {
    pub rev: String,
    pub kind: RevisionKind,
    /// Perhaps abbreviated, if that is how `rev` gave it.
    pub commit: String,
    pub remote: String,
    /// All the remote's tags.
    pub tags: Vec<String>,
}

impl GitGoal {
    /// `None` if the remote repository is empty and no particular revision was asked for.
    pub fn find(refs: &BTreeMap<String, String>, rev: &str, remote: &str) -> Result<Option<Self>> {
        let lookup = |name: String, kind| Some((kind, refs.get(&name)?.clone()));
        let is_commit =
            (4..=64).contains(&rev.len()) && rev.bytes().all(|byte| byte.is_ascii_hexdigit());
        let found = match rev {
            "HEAD" => lookup("HEAD".to_owned(), RevisionKind::Head),
            _ => lookup(format!("refs/heads/{rev}"), RevisionKind::Branch)
                .or_else(|| lookup(format!("refs/tags/{rev}^{{}}"), RevisionKind::Tag))
                .or_else(|| lookup(format!("refs/tags/{rev}"), RevisionKind::Tag))
                .or_else(|| is_commit.then(|| (RevisionKind::Commit, rev.to_lowercase()))),
        };
        let Some((kind, commit)) = found else {
            if rev == "HEAD" && refs.is_empty() {
                return Ok(None);
            }
            bail!("No revision matching '{rev}' exists in the remote repository");
        };
        let tags = refs
            .keys()
            .filter_map(|name| name.strip_prefix("refs/tags/"))
            .filter(|tag| !tag.ends_with("^{}"));
        Ok(Some(Self {
            rev: rev.to_owned(),
            kind,
            commit,
            remote: remote.to_owned(),
            tags: tags.map(str::to_owned).collect(),
        }))
    }

    pub fn is(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.commit))
    }

    /// The remote branch that the local one is to track.
    pub fn upstream(&self) -> Option<String> {
        (self.kind == RevisionKind::Branch).then(|| format!("{}/{}", self.remote, self.rev))
    }

    /// As Salt's comments name it.
    pub fn label(&self) -> String {
        let commit = short(&self.commit);
        match self.kind {
            RevisionKind::Head => format!("remote HEAD ({commit})"),
            RevisionKind::Branch => format!("{}/{} ({commit})", self.remote, self.rev),
            RevisionKind::Tag => format!("{} ({commit})", self.rev),
            RevisionKind::Commit => commit.to_owned(),
        }
    }
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
