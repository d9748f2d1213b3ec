//! What a file keeps when a state gives it new contents.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use crate::scratch::Scratch;

const OLD: &str = "#a = 0\nb = 1\n";

/// Each rewrites a file that holds [`OLD`].
const STATES: [&str; 11] = [
    "file.managed: [contents: new]",
    "file.managed: [source: 'salt://case.sls']",
    "file.serialize: [dataset: {a: 1}]",
    "file.replace: [pattern: b, repl: c, backup: False]",
    "file.line: [mode: delete, match: b]",
    "file.blockreplace: [content: new, append_if_not_found: True, backup: False]",
    "file.comment: [regex: b, backup: False]",
    "file.uncomment: [regex: a, backup: False]",
    "file.prepend: [text: new]",
    "file.keyvalue: [key: b, value: '2', separator: ' = ']",
    "ini.options_present: [sections: {b: 2}]",
];

/// In the kernel's format: `user::rwx,user:3:r--,group::r-x,mask::r-x,other::---`.
const ACCESS_LIST: &str =
    "0200000001000700ffffffff020004000300000004000500ffffffff10000500ffffffff20000000ffffffff";
/// `cap_net_bind_service=ep`, which any write or change of owner removes.
const CAPABILITY: &str = "0100000200040000000000000000000000000000";

fn identity(path: &Path) -> impl PartialEq + std::fmt::Debug + use<> {
    let metadata = path.metadata().unwrap();
    let with_value = |name| (xattr::get(path, &name).unwrap(), name);
    let mut attributes: Vec<_> = xattr::list(path).unwrap().map(with_value).collect();
    attributes.sort();
    (metadata.uid(), metadata.gid(), metadata.mode(), attributes)
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_reader_keeps_the_old_file_and_the_new_one_has_its_owner_mode_and_attributes() {
    for state in STATES {
        let scratch = Scratch::new();
        let path = scratch.write("file", OLD);
        chown(&path, Some(1), Some(2)).unwrap();
        for (name, value) in [
            ("user.note", b"kept".to_vec()),
            ("security.selinux", b"system_u:object_r:etc_t:s0\0".to_vec()),
            ("security.capability", hex::decode(CAPABILITY).unwrap()),
            ("system.posix_acl_access", hex::decode(ACCESS_LIST).unwrap()),
        ] {
            xattr::set(&path, name, &value).expect(name);
        }
        fs::set_permissions(&path, Permissions::from_mode(0o6750)).unwrap();
        let (before, reader) = (identity(&path), File::open(&path).unwrap());

        scratch
            .apply(&format!("@WORK@/file: {{{state}}}"))
            .changed();
        assert_ne!(scratch.read("file"), OLD, "{state}");
        assert_eq!(io::read_to_string(reader).unwrap(), OLD, "{state}");
        assert_eq!(identity(&path), before, "{state}");
        assert_eq!(scratch.listing(), ["file"], "{state}");
    }
}

#[test]
fn the_default_access_list_of_a_directory_does_not_open_a_replaced_file() {
    let scratch = Scratch::new();
    let path = scratch.write("file", OLD);
    xattr::set(
        scratch.path(""),
        "system.posix_acl_default",
        &hex::decode(ACCESS_LIST).unwrap(),
    )
    .unwrap();
    let before = identity(&path);
    scratch
        .apply("@WORK@/file: {file.managed: [contents: new]}")
        .changed();
    assert_eq!(identity(&path), before);
}

#[test]
fn an_edit_keeps_other_encodings_and_line_endings() {
    for (state, new) in [
        (
            "file.replace: [pattern: b, repl: c]",
            &b"\xef\xbb\xbf# caf\xe9\r\nc = 1\r\n"[..],
        ),
        (
            "file.comment: [regex: b]",
            b"\xef\xbb\xbf# caf\xe9\r\n#b = 1\r\n",
        ),
        (
            "file.line: [mode: replace, match: b, content: c]",
            b"\xef\xbb\xbf# caf\xe9\r\nc\r\n",
        ),
        (
            "ini.options_present: [sections: {b: 2}]",
            b"\xef\xbb\xbf# caf\xe9\r\nb = 2\r\n",
        ),
    ] {
        let scratch = Scratch::new();
        let path = scratch.write("file", b"\xef\xbb\xbf# caf\xe9\r\nb = 1\r\n");
        scratch
            .apply(&format!("@WORK@/file: {{{state}}}"))
            .changed();
        let written = fs::read(path).unwrap();
        assert_eq!(
            written.escape_ascii().to_string(),
            new.escape_ascii().to_string(),
            "{state}"
        );
    }
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn an_immutable_file_can_be_managed_and_a_label_set() {
    let scratch = Scratch::new();
    let path = scratch.write("file", OLD);
    xattr::set(&path, "security.selinux", b"system_u:object_r:etc_t:s0\0").unwrap();
    let sls = |more: &str| format!("@WORK@/file: {{file.managed: [{more}]}}");
    let locked = sls("contents: new, attrs: i, selinux: {setype: bin_t}");
    scratch.preview(&locked).would_change();
    let first = scratch.apply(&locked);
    let is_immutable = fs::write(&path, "").is_err();
    let (second, rewritten) = (
        scratch.apply(&locked),
        scratch.apply(&sls("contents: newer, attrs: i")),
    );
    // Before any assertion, or the directory could not be removed.
    scratch.apply(&sls("attrs: ''")).changed();

    let first = first.changed();
    assert_eq!(
        (&first["attrs"]["new"], &first["selinux"]["New"]),
        (&"i".into(), &"Type: bin_t".into())
    );
    second.unchanged();
    assert!(rewritten.changed().get("attrs").is_none() && is_immutable);
    assert_eq!(scratch.read("file"), "newer\n");
    assert_eq!(
        xattr::get(&path, "security.selinux").unwrap().unwrap(),
        b"system_u:object_r:bin_t:s0\0"
    );
    scratch
        .apply(&sls("attrs: z"))
        .failed_with("no flag of chattr");
}

#[test]
fn an_ini_value_may_be_a_yaml_block() {
    let scratch = Scratch::new();
    let sls = "
@WORK@/file:
  ini.options_present:
    - sections:
        main:
          folded: >
            one
            two
          lines: |
            first
            A=1

            last
          after: x
";
    scratch.apply(sls).changed();
    assert_eq!(
        scratch.read("file"),
        "[main]\nfolded = one two\nlines = first\n\tA=1\n\n\tlast\nafter = x\n"
    );
    scratch.apply(sls).unchanged();
}
