//! What is done with a source, and what must not be.

use std::fs;
use std::os::unix::fs::symlink;

use crate::sandbox::Sandbox;
use crate::scratch::{Scratch, numbered};

#[test]
fn a_template_is_never_rendered_over_itself() {
    let scratch = Scratch::new();
    scratch.write("file", "{{ 1 + 1 }}\n");
    scratch.write("../salt/tree/file", "{{ 1 + 1 }}\n");
    symlink("file", scratch.path("link")).unwrap();
    let sls = numbered(&[
        "file.managed: [name: @WORK@/file, source: @WORK@/file, template: jinja]",
        "file.managed: [name: @WORK@/link, source: 'file://@WORK@/./file', template: jinja]",
        "file.managed: [name: @WORK@/../salt/tree/file, source: 'salt://tree/file', template: jinja]",
        "file.recurse: [name: @WORK@/../salt/tree, source: 'salt://tree', template: jinja]",
    ]);
    for outcome in scratch
        .preview_all(&sls)
        .into_iter()
        .chain(scratch.apply_all(&sls))
    {
        outcome.failed_with("cannot be the same as destination");
    }
    assert_eq!(
        [scratch.read("file"), scratch.read("../salt/tree/file")],
        ["{{ 1 + 1 }}\n"; 2]
    );
}

#[test]
fn text_of_the_target_is_rendered_only_when_the_state_asks() {
    for state in [
        "file.append: [",
        "file.prepend: [",
        "file.blockreplace: [append_if_not_found: True, ",
    ] {
        let scratch = Scratch::new();
        scratch.write("extra", "{{ 6 * 7 }}\n");
        scratch.write("../salt/extra", "{{ 6 * 7 }}\n");
        let cases = [
            ("source: @WORK@/extra", "{{ 6 * 7 }}"),
            ("source: @WORK@/extra, template: jinja", "42"),
            ("source: 'salt://extra'", "42"),
            ("source: 'salt://extra', template: False", "{{ 6 * 7 }}"),
        ];
        let states = cases.iter().enumerate().map(|(number, (source, _))| {
            scratch.write(&number.to_string(), "");
            format!("{state}name: @WORK@/{number}, {source}]")
        });
        scratch.apply_all(&numbered(&Vec::from_iter(states)));
        for (number, (source, line)) in cases.into_iter().enumerate() {
            assert!(
                scratch
                    .read(&number.to_string())
                    .lines()
                    .any(|own| own == line),
                "{state}{source}"
            );
        }
    }
}

#[test]
fn a_source_keeps_its_name_in_errors_and_may_be_spelt_with_dots() {
    let scratch = Scratch::new();
    scratch.write("../salt/sub/file", "a\n");
    scratch
        .apply("'@WORK@/unit': {file.managed: [source: 'salt://a@b.service']}")
        .failed_with("salt://a@b.service not found");
    scratch
        .apply("'@WORK@/to': {file.recurse: [source: 'salt://other/../sub']}")
        .changed();
    assert_eq!(scratch.listing(), ["to", "to/file"]);
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_link_in_a_source_stays_a_link() {
    let host = Sandbox::new();
    host.write(
        "/srv/salt/case.sls",
        "/etc/kept: {file.recurse: [source: 'salt://tree', keep_symlinks: True]}",
    )
    .write("/srv/salt/tree/file", "a\n")
    .write("/srv/pillar/vault.sls", "a: 1\n")
    .write("/etc/of-dom0/file", "dom0's own\n");
    let targets = [
        "/usr/lib/only-in-the-qube",
        "/dev/null",
        "/etc/of-dom0/file",
        "/etc/of-dom0",
        "../../../etc/of-dom0/file",
        "/srv/pillar/vault.sls",
        "file",
    ];
    let links = targets
        .iter()
        .enumerate()
        .map(|(number, target)| format!("ln -s {target} /srv/salt/tree/{number}\n"));
    host.run(&String::from_iter(links)).ok();
    const APPLY: &str = "qubesctl --show-output --targets debian-12 state.sls case";
    host.run(APPLY).ok();
    let expected = targets.join("\n") + "\n";
    assert_eq!(
        host.in_qube("debian-12", "readlink /etc/kept/?").ok(),
        expected
    );
    assert_eq!(host.run("readlink /etc/kept/?").ok(), expected);
    assert!(!host.run(APPLY).ok().contains("changed="));
}

#[test]
fn a_link_to_no_file_is_not_left_out_in_silence() {
    let scratch = Scratch::new();
    scratch.write("../salt/tree/file", "a\n");
    symlink("/dev/null", scratch.path("../salt/tree/masked.service")).unwrap();
    let outcome = scratch.apply("'@WORK@/to': {file.recurse: [source: 'salt://tree']}");
    assert!(
        outcome.0["warnings"]
            .to_string()
            .contains("salt://tree/masked.service is a link"),
        "{:#}",
        outcome.0
    );
    assert_eq!(fs::read_dir(scratch.path("to")).unwrap().count(), 1);
}

#[test]
fn a_patch_that_fits_only_in_part_changes_no_file() {
    let scratch = Scratch::new();
    scratch.write("tree/one", "old\n");
    scratch.write("tree/sub/two", "other\n");
    let hunks =
        ["one", "sub/two"].map(|name| format!("--- {name}\n+++ {name}\n@@ -1 +1 @@\n-old\n+new\n"));
    scratch.write("../salt/?fix", hunks.concat());
    let sls =
        "'@WORK@/tree': {file.patch: [source: 'salt://|?fix', reject_file: '@WORK@/rejects']}";
    scratch.apply(sls).failed_with("would not apply cleanly");
    assert_eq!(
        scratch.listing(),
        ["rejects", "tree", "tree/one", "tree/sub", "tree/sub/two"]
    );
    assert_eq!(
        [scratch.read("tree/one"), scratch.read("rejects")],
        ["old\n", &hunks[1]]
    );
}
