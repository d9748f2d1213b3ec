//! Reading tar and zip archives, and unpacking them without leaving the destination.

mod decompress;
mod listing;
mod options;
mod pack;
mod read;
mod unpack;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

pub use listing::ArchiveListing;
pub use options::{NameLimit, selection_from};
pub use pack::write_zip;
pub use read::Archive;
pub use unpack::{StagedArchive, refuse_escapes};

use super::glob;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArchiveFormat {
    Tar,
    Zip,
}

impl ArchiveFormat {
    /// By Salt's `archive_format`, or else by the file's ending.
    pub fn choose(given: Option<&str>, file_name: &str) -> Result<Self> {
        const TAR_ENDINGS: &str =
            ".tar .tar.gz .tgz .tar.bz2 .tbz2 .tbz .tar.xz .txz .tar.lzma .tlz .tar.zst .tzst";
        let name = file_name.to_lowercase();
        match given.map(str::to_lowercase).as_deref() {
            Some("tar") => Ok(Self::Tar),
            Some("zip") => Ok(Self::Zip),
            Some(other) => bail!("The archive_format '{other}' is not supported; tar and zip are"),
            None if TAR_ENDINGS.split(' ').any(|end| name.ends_with(end)) => Ok(Self::Tar),
            None if name.ends_with(".zip") => Ok(Self::Zip),
            None => bail!(
                "Could not guess the format of '{file_name}'. Set archive_format to tar or zip"
            ),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MemberKind {
    File,
    Directory,
    /// With its target, which may be anywhere: nothing is written through it.
    Link(Vec<u8>),
    /// With the name of an earlier member.
    HardLink(Vec<u8>),
    /// A device or a pipe.
    Special,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// As the archive has it. [`MemberSelection::path_of`] makes a path of it.
    pub untrusted_name: Vec<u8>,
    pub kind: MemberKind,
}

impl Member {
    pub fn shown(&self) -> String {
        String::from_utf8_lossy(&self.untrusted_name).into_owned()
    }

    pub fn is_directory(&self) -> bool {
        self.kind == MemberKind::Directory
    }
}

/// Which members are unpacked, under which names and with which attributes.
#[derive(Clone, Debug, Default)]
pub struct MemberSelection {
    pub stripped_components: usize,
    /// Patterns, as for tar's `--exclude`.
    pub excluded: Vec<String>,
    pub ignores_owners: bool,
    pub has_numeric_owners: bool,
    pub ignores_modes: bool,
    pub obeys_umask: bool,
    pub ignores_times: bool,
}

impl MemberSelection {
    /// The member's name less the stripped components; `None` when it is left out.
    pub fn name_of<'a>(&self, member: &'a Member) -> Option<&'a [u8]> {
        let mut name = member.untrusted_name.as_slice();
        for _ in 0..self.stripped_components {
            name = &name[name.iter().position(|&byte| byte == b'/')?..];
            name = &name[name.iter().position(|&byte| byte != b'/')?..];
        }
        (!self.excludes(&member.shown())).then_some(name)
    }

    /// Where a member goes, relative to the destination. The destination itself is the empty path.
    pub fn path_of(&self, member: &Member) -> Result<Option<PathBuf>> {
        let Some(name) = self.name_of(member) else {
            return Ok(None);
        };
        let mut path = PathBuf::new();
        for part in Path::new(OsStr::from_bytes(name)).components() {
            match part {
                Component::Normal(part) => path.push(part),
                Component::CurDir => {}
                _ => bail!(
                    "The archive's member '{}' would land outside the destination",
                    member.shown()
                ),
            }
        }
        if name.contains(&0) || (path.as_os_str().is_empty() && !member.is_directory()) {
            bail!(
                "The archive's member '{}' has no valid name",
                member.shown()
            );
        }
        Ok(Some(path))
    }

    /// The chosen members, each with its path.
    pub fn choose<'a>(&self, members: &'a [Member]) -> Result<Vec<(PathBuf, &'a Member)>> {
        let mut chosen = Vec::new();
        for member in members {
            chosen.extend(self.path_of(member)?.map(|path| (path, member)));
        }
        Ok(chosen)
    }

    /// As in tar, a pattern may match any run of whole components.
    fn excludes(&self, name: &str) -> bool {
        self.excluded.iter().any(|pattern| {
            let pattern = pattern.trim_end_matches('/');
            glob::matches(&format!("*/{pattern}/*"), &format!("/{name}/"))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_name_becomes_a_path_that_leaves(name in r"(a|\.|\.\.|/|//){0,8}", stripped_components in 0..3usize) {
            let member = Member { untrusted_name: name.into(), kind: MemberKind::File };
            let selection = MemberSelection { stripped_components, ..MemberSelection::default() };
            if let Ok(Some(path)) = selection.path_of(&member) {
                let landed = crate::system::paths::normalize(&Path::new("/top/to").join(path));
                prop_assert!(landed.parent().is_some_and(|parent| parent.starts_with("/top/to")));
            }
        }
    }
}
