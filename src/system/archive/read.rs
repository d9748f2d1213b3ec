//! Going through the members of an archive.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use anyhow::{Context, Result, bail, ensure};
use tar::EntryType;
use zip::ZipArchive;
use zip::read::ZipReadOptions;

use super::{ArchiveFormat, Member, MemberKind, decompress};

const MEMBER_LIMIT: usize = 1_000_000;

/// The kernel's `PATH_MAX`.
const NAME_LIMIT: usize = 4096;

pub struct Archive {
    pub file: File,
    pub format: ArchiveFormat,
    pub password: Option<String>,
}

/// What an archive says of a member besides its name and kind. Zip has only the mode.
#[derive(Default)]
pub(super) struct MemberAttributes {
    pub mode: Option<u32>,
    /// A name, and the number that stands in where this machine lacks it.
    pub user: Option<(String, u32)>,
    pub group: Option<(String, u32)>,
    pub modified: Option<i64>,
}

type Visitor<'a> = dyn FnMut(Member, MemberAttributes, &mut dyn Read) -> Result<()> + 'a;

impl Archive {
    pub fn members(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        self.visit(&mut |member, _, _| {
            ensure!(
                members.len() < MEMBER_LIMIT,
                "it has more than {MEMBER_LIMIT} members"
            );
            ensure!(
                member.untrusted_name.len() < NAME_LIMIT,
                "a name in it is longer than {NAME_LIMIT} bytes"
            );
            members.push(member);
            Ok(())
        })?;
        Ok(members)
    }

    pub(super) fn visit(&self, visitor: &mut Visitor) -> Result<()> {
        (&self.file).rewind()?;
        let input = BufReader::with_capacity(64 << 10, &self.file);
        match self.format {
            ArchiveFormat::Tar => visit_tar(decompress::reader(input)?, visitor),
            ArchiveFormat::Zip => visit_zip(input, self.password.as_deref(), visitor),
        }
    }
}

fn visit_tar(input: impl Read, visitor: &mut Visitor) -> Result<()> {
    const DAMAGED: &str = "it is damaged, or not a tar archive";
    let mut archive = tar::Archive::new(input);
    for entry in archive.entries()? {
        let mut entry = entry.context(DAMAGED)?;
        let untrusted_name = entry.path_bytes().into_owned();
        let target = || entry.link_name_bytes().unwrap_or_default().into_owned();
        let header = entry.header();
        let kind = match header.entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => MemberKind::Directory,
            EntryType::Symlink => MemberKind::Link(target()),
            EntryType::Link => MemberKind::HardLink(target()),
            EntryType::Char | EntryType::Block | EntryType::Fifo => MemberKind::Special,
            _ if untrusted_name.ends_with(b"/") => MemberKind::Directory,
            _ => MemberKind::File,
        };
        let account = |name: Option<&[u8]>, id: io::Result<u64>| {
            let name = String::from_utf8_lossy(name.unwrap_or_default());
            Some((name.into_owned(), id.ok()?.try_into().ok()?))
        };
        let attributes = MemberAttributes {
            mode: header.mode().ok(),
            user: account(header.username_bytes(), header.uid()),
            group: account(header.groupname_bytes(), header.gid()),
            modified: header.mtime().ok().and_then(|time| time.try_into().ok()),
        };
        // Such a member's data is a map of its holes, which would be taken for its contents.
        if let Some(mut extensions) = entry.pax_extensions().context(DAMAGED)?
            && extensions
                .any(|pair| pair.is_ok_and(|pair| pair.key_bytes().starts_with(b"GNU.sparse.")))
        {
            bail!("sparse files in the pax format are not supported");
        }
        let size = entry.size();
        let mut contents = entry.take(size);
        visitor(
            Member {
                untrusted_name,
                kind,
            },
            attributes,
            &mut contents,
        )?;
        io::copy(&mut contents, &mut io::sink()).context(DAMAGED)?;
        ensure!(contents.limit() == 0, "it is cut short");
    }
    // The compression's checksum comes after the last member.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(DAMAGED)?;
    Ok(())
}

fn visit_zip(input: impl Read + Seek, password: Option<&str>, visitor: &mut Visitor) -> Result<()> {
    let mut archive = ZipArchive::new(input).context("it is damaged, or not a zip archive")?;
    for index in 0..archive.len() {
        if password.is_none() && archive.by_index_data(index)?.encrypted() {
            bail!("it is password-protected, but no 'password' was given");
        }
        let options = ZipReadOptions::new().password(password.map(str::as_bytes));
        let mut entry = archive.by_index_with_options(index, options)?;
        let kind = if entry.is_dir() {
            MemberKind::Directory
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            entry
                .by_ref()
                .take(NAME_LIMIT as u64)
                .read_to_end(&mut target)?;
            MemberKind::Link(target)
        } else {
            MemberKind::File
        };
        let attributes = MemberAttributes {
            mode: entry.unix_mode().filter(|&mode| mode != 0),
            ..MemberAttributes::default()
        };
        let untrusted_name = entry.name()?.as_bytes().to_vec();
        visitor(
            Member {
                untrusted_name,
                kind,
            },
            attributes,
            &mut entry,
        )?;
    }
    Ok(())
}
