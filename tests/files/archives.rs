//! Archives that reach for what lies beside their directory, and damaged ones.

use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::EntryType::{self, Directory, Fifo, Link, Regular, Symlink};
use zip::write::SimpleFileOptions;

use crate::scratch::Scratch;

/// Its kind, its name, and its contents or its target.
type Member<'a> = (EntryType, &'a str, &'a str);

/// It holds `app/run`.
pub fn tarball() -> Vec<u8> {
    let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
    compressed
        .write_all(&tar(&[(Regular, "app/run", "run\n")]))
        .unwrap();
    compressed.finish().unwrap()
}

/// The names go into pax records, where the crate does not check them.
fn tar(members: &[Member]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, name, text) in members {
        let (contents, target) = if kind == Regular {
            (text, "")
        } else {
            ("", text)
        };
        let records = [("path", name.as_bytes()), ("linkpath", target.as_bytes())];
        archive
            .append_pax_extensions(records.into_iter().filter(|(_, value)| !value.is_empty()))
            .unwrap();
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(0o755);
        header.set_size(contents.len() as u64);
        archive
            .append_data(&mut header, "member", contents.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(members: &[Member]) -> Vec<u8> {
    let (mut archive, options) = (
        zip::ZipWriter::new(Cursor::new(Vec::new())),
        SimpleFileOptions::default(),
    );
    for &(kind, name, text) in members {
        match kind {
            Symlink => archive.add_symlink(name, text, options).unwrap(),
            Directory => archive.add_directory(name, options).unwrap(),
            _ => {
                archive.start_file(name, options).unwrap();
                archive.write_all(text.as_bytes()).unwrap();
            }
        }
    }
    archive.finish().unwrap().into_inner()
}

/// With a file that no archive may reach from `to`.
fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("beside/file", "mine\n");
    scratch
}

fn extraction(scratch: &Scratch, format: &str, archive: Vec<u8>, arguments: &str) -> String {
    scratch.write(&format!("../salt/app.{format}"), archive);
    format!(
        "@WORK@/to: {{archive.extracted: [source: 'salt://app.{format}', enforce_toplevel: False, {arguments}]}}"
    )
}

#[track_caller]
fn refuses(scratch: &Scratch, sls: &str, cause: &str) {
    let before = scratch.listing();
    scratch.apply(sls).failed_with(cause);
    assert_eq!(scratch.listing(), before);
    assert_eq!(scratch.read("beside/file"), "mine\n");
}

#[test]
fn no_name_or_link_of_an_archive_leads_out() {
    const OUTSIDE: &str = "would land outside the destination";
    const THROUGH: &str = "would be written through the link";
    let scratch = scratch();
    let absolute = scratch.path("beside/file").display().to_string();
    let link = (Symlink, "link", "../beside");
    let archives: [(&[Member], &str); 7] = [
        (&[(Regular, "../beside/file", "theirs")], OUTSIDE),
        (&[(Regular, "a/../../beside/new", "theirs")], OUTSIDE),
        (&[(Regular, &absolute, "theirs")], OUTSIDE),
        (&[(Directory, "../made/", "")], OUTSIDE),
        (&[link, (Regular, "link/file", "theirs")], THROUGH),
        (&[(Regular, "./link/deep/file", "theirs"), link], THROUGH),
        (&[link, (Directory, "link/", "")], THROUGH),
    ];
    for (members, cause) in archives {
        let members = [&[(Regular, "harmless", "")], members].concat();
        refuses(
            &scratch,
            &extraction(&scratch, "tar", tar(&members), ""),
            cause,
        );
        refuses(
            &scratch,
            &extraction(&scratch, "zip", zip(&members), ""),
            cause,
        );
    }
    let stripped = tar(&[(Regular, "a/../beside/file", "theirs")]);
    refuses(
        &scratch,
        &extraction(&scratch, "tar", stripped, "options: --strip-components=1"),
        OUTSIDE,
    );
    for (member, cause) in [
        ((Link, "twin", "../beside/file"), "no file of the archive"),
        ((Link, "twin", &absolute), "no file of the archive"),
        ((Fifo, "pipe", ""), "is a device or a pipe"),
    ] {
        refuses(
            &scratch,
            &extraction(&scratch, "tar", tar(&[member]), ""),
            cause,
        );
    }
}

#[test]
fn a_link_that_is_already_there_is_never_followed_out() {
    let scratch = scratch();
    let links = tar(&[
        (Symlink, "link", "../beside"),
        (Symlink, "file", "../beside/file"),
    ]);
    scratch
        .apply(&extraction(&scratch, "tar", links, ""))
        .changed();

    for arguments in ["", "force: True", "overwrite: True"] {
        let through = tar(&[
            (Regular, "link/file", "theirs"),
            (Regular, "link/new", "theirs"),
        ]);
        refuses(
            &scratch,
            &extraction(&scratch, "tar", through, arguments),
            "through the link",
        );
    }
    let over = tar(&[
        (Regular, "file", "theirs"),
        (Regular, "link/file", "theirs"),
    ]);
    scratch
        .apply(&extraction(&scratch, "tar", over, "clean: True"))
        .changed();
    assert_eq!(
        [scratch.read("to/file"), scratch.read("to/link/file")],
        ["theirs"; 2]
    );
    assert_eq!(scratch.read("beside/file"), "mine\n");
}

#[test]
fn the_destination_itself_may_be_a_link() {
    let scratch = scratch();
    symlink("beside", scratch.path("to")).unwrap();
    let sls = extraction(&scratch, "tgz", tarball(), "");
    scratch.apply(&sls).changed();
    assert_eq!(scratch.read("beside/app/run"), "run\n");
    scratch.apply(&sls).unchanged();
}

#[test]
fn a_damaged_archive_cleans_nothing_away() {
    let scratch = scratch();
    scratch.write("to/app/own", "");
    let long = "b".repeat(5000);
    let members = [(Regular, "app/first", "a"), (Regular, "app/second", &long)];
    let (plain, mut compressed, mut zipped) = (tar(&members), tarball(), zip(&members));
    let gzip_checksum = compressed.len() - 8;
    compressed[gzip_checksum] ^= 1;
    let zip_data = memchr::memmem::find(&zipped, b"app/second").unwrap() + "app/second".len();
    zipped[zip_data + 4] ^= 1;
    for (format, archive) in [
        ("tar", plain[..plain.len() - 3000].to_vec()),
        ("tgz", compressed),
        ("zip", zipped),
        ("tar", b"<html>".to_vec()),
    ] {
        refuses(
            &scratch,
            &extraction(&scratch, format, archive, "clean: True"),
            "Cannot extract salt://app.",
        );
    }
}

#[test]
fn a_zip_that_we_write_unpacks_to_the_same_files() {
    let scratch = Scratch::new();
    scratch.write("from/app/sub/file", "text\n");
    let packed = scratch
        .apply("zip: {module.run: [archive.zip: ['@WORK@/app.zip', app, cwd: '@WORK@/from']]}")
        .changed();
    assert_eq!(
        packed["archive.zip"],
        serde_json::json!(["app/", "app/sub/", "app/sub/file"])
    );
    scratch
        .apply("'@WORK@/to': {archive.extracted: [source: '@WORK@/app.zip']}")
        .changed();
    assert_eq!(scratch.read("to/app/sub/file"), "text\n");
}

#[test]
fn source_hash_update_follows_a_new_url_and_outlives_the_cache() {
    let scratch = Scratch::new();
    let apply = |version: &str| {
        let archive = tar(&[(Regular, "app/run", version)]);
        let hash = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&archive));
        scratch.write(&format!("{version}.tar"), archive);
        let source = format!("source: '@WORK@/{version}.tar', source_hash: '{hash}'");
        scratch.apply(&format!(
            "app: {{archive.extracted: [name: '@WORK@/opt', {source}, source_hash_update: True]}}"
        ))
    };
    for version in ["1", "2", "1"] {
        apply(version).changed();
        assert_eq!(scratch.read("opt/app/run"), version);
    }
    std::fs::remove_dir_all(scratch.path("../root/var/cache")).unwrap();
    scratch.write("opt/app/run", "edited");
    apply("1").unchanged();
    std::fs::remove_dir_all(scratch.path("../root/var/cache")).unwrap();
    apply("2").changed();
    assert_eq!(scratch.read("opt/app/run"), "2");
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn the_owner_gets_what_the_archive_brought_and_nothing_beside_it() {
    use std::os::unix::fs::MetadataExt;

    let scratch = Scratch::new();
    scratch.write("opt/app/other", "root's");
    scratch.write("app.tgz", tarball());
    let sls = "'@WORK@/opt': {archive.extracted: [source: '@WORK@/app.tgz', user: daemon]}";
    scratch.apply(sls).changed();
    let owner = |name| scratch.path(name).metadata().unwrap().uid();
    assert_eq!(
        ["opt", "opt/app", "opt/app/run", "opt/app/other"].map(owner),
        [0, 1, 1, 0]
    );
    scratch.apply(sls).unchanged();
}
