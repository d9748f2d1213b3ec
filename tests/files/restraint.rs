//! What a state must not remove, show or keep quiet about.

use crate::scratch::Scratch;

/// Dry runs, so that a missing guard removes nothing.
#[test]
fn a_variable_that_is_empty_does_not_clear_the_root_directory() {
    let scratch = Scratch::new();
    scratch.write("file", "kept");
    scratch.write("../salt/tree/file", "");
    for (sls, cause) in [
        (
            "/: {file.copy: [source: '@WORK@/file', force: True]}",
            "inside the other",
        ),
        (
            "/: {file.rename: [source: '@WORK@/file', force: True]}",
            "inside the other",
        ),
        (
            "'@WORK@/file': {file.symlink: [target: x, backupname: /, force: True]}",
            "inside the other",
        ),
        (
            "'@WORK@/file': {file.directory: [backupname: /, force: True]}",
            "inside the other",
        ),
        ("/: {file.directory: [clean: True]}", "Refusing to clean /"),
        (
            "/: {file.recurse: [source: 'salt://tree', clean: True, exclude_pat: file]}",
            "Refusing to clean /",
        ),
    ] {
        scratch.preview(sls).failed_with(cause);
    }
}

#[test]
fn making_room_for_a_file_does_not_remove_the_directory_that_holds_it() {
    let scratch = Scratch::new();
    scratch.write("top/file", "kept");
    scratch.write("top/below/other", "kept");
    for sls in [
        "'@WORK@/top/below/..': {file.rename: [source: '@WORK@/top/file', force: True]}",
        "'@WORK@/top/file': {file.directory: [backupname: '@WORK@/top/below/..', force: True]}",
    ] {
        scratch.apply(sls).failed_with("inside the other");
        assert_eq!(scratch.read("top/file"), "kept");
    }
}

#[test]
fn recurse_reports_a_directory_that_it_creates_for_nothing() {
    let scratch = Scratch::new();
    scratch.write("../salt/tree/file", "");
    let sls = "'@WORK@/new': {file.recurse: [source: 'salt://tree', exclude_pat: file]}";
    scratch.preview(sls).would_change();
    assert!(scratch.listing().is_empty());
    scratch.apply(sls).changed();
    assert_eq!(scratch.listing(), ["new"]);
    scratch.apply(sls).unchanged();
}

#[test]
fn obfuscate_templates_keeps_contents_out_of_the_result() {
    let mut scratch = Scratch::new();
    scratch.config["obfuscate_templates"] = true.into();
    let sls = "'@WORK@/file': {file.managed: [contents: secret]}";
    scratch.write("file", "old\n");
    let previewed = scratch.preview(sls).0["changes"].clone();
    for changes in [previewed, scratch.apply(sls).changed()] {
        assert_eq!(changes["diff"], "<Obfuscated Template>");
    }
}

#[test]
fn indented_options_after_a_comment_are_options() {
    let scratch = Scratch::new();
    scratch.write("file", "[global]\n# why\n  guest = yes\n  other = 1\n");
    let sls = "'@WORK@/file': {ini.options_absent: [sections: {global: [guest]}]}";
    scratch.apply(sls).changed();
    assert_eq!(scratch.read("file"), "[global]\n# why\nother = 1\n");
}

#[test]
fn a_password_with_a_slash_stays_out_of_the_comment() {
    let sls = "'@WORK@/file': {file.managed: [source: 'https://me:sec/ret@localhost/file']}";
    let comment = Scratch::new().apply(sls).failed_with("source_hash");
    assert!(!comment.contains("sec/ret"), "{comment}");
}
