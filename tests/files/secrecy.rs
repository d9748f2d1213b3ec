//! What a result must not show of a file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::scratch::{Scratch, numbered};

const OLD: &str = "#off = old-secret\nkey = old-secret\n";

/// Each shows some of a file that holds [`OLD`].
const STATES: [&str; 12] = [
    "file.managed: [contents: new",
    "file.serialize: [dataset: {a: 1}",
    "file.append: [text: new",
    "file.prepend: [text: new",
    "file.replace: [pattern: key, repl: new",
    "file.line: [mode: delete, match: key",
    "file.blockreplace: [content: new, append_if_not_found: True",
    "file.comment: [regex: key",
    "file.uncomment: [regex: 'off'",
    "file.keyvalue: [key: key, value: new, separator: ' = '",
    "ini.options_present: [sections: {key: new}",
    "ini.options_absent: [sections: {key: }",
];

#[test]
fn the_diff_of_a_private_file_shows_only_when_asked_for() {
    for (mode, option, shows) in [
        (0o600, "", false),
        (0o600, ", show_changes: True", true),
        (0o644, "", true),
        (0o644, ", show_changes: False", false),
    ] {
        let scratch = Scratch::new();
        let states = STATES.iter().enumerate().map(|(number, state)| {
            let file = scratch.write(&number.to_string(), OLD);
            fs::set_permissions(file, Permissions::from_mode(mode)).unwrap();
            format!("{state}, name: '@WORK@/{number}'{option}]")
        });
        let sls = numbered(&Vec::from_iter(states));
        for outcome in scratch.preview_all(&sls).iter().filter(|_| !shows) {
            assert!(
                !outcome.0.to_string().contains("old-secret"),
                "{:#}",
                outcome.0
            );
        }
        for (outcome, state) in scratch.apply_all(&sls).into_iter().zip(STATES) {
            assert_eq!(
                outcome.changed().to_string().contains("old-secret"),
                shows,
                "{state} {mode:o}{option}"
            );
        }
    }
}

#[test]
fn the_diff_is_hidden_when_either_side_is_secret() {
    let mut scratch = Scratch::new();
    scratch.set_pillar("word: new-secret\ndata: {key: new-secret}");
    let private = scratch.write("private", "new-secret\n");
    fs::set_permissions(private, Permissions::from_mode(0o600)).unwrap();
    for (state, diff) in [
        (
            "file.managed: [contents_pillar: word]",
            "<hidden: the contents come from pillar>",
        ),
        (
            "file.serialize: [dataset_pillar: data, merge_if_exists: True]",
            "<hidden: the contents come from pillar>",
        ),
        (
            "file.managed: [contents: other, mode: 600]",
            "<hidden: only its owner may read the file>",
        ),
        (
            "file.managed: [source: '@WORK@/private']",
            "<hidden: only its owner may read the file>",
        ),
        (
            "file.append: [source: '@WORK@/private']",
            "<hidden: only its owner may read the file>",
        ),
    ] {
        let file = scratch.write("file", "key: old-secret\n");
        fs::set_permissions(file, Permissions::from_mode(0o644)).unwrap();
        let sls = format!("'@WORK@/file': {{{state}}}");
        assert_eq!(scratch.preview(&sls).0["changes"]["diff"], diff, "{state}");
        assert_eq!(scratch.apply(&sls).changed()["diff"], diff, "{state}");
    }
}
