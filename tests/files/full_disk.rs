//! A disk that fills up leaves each file as it was.

use crate::scratch::{Scratch, numbered};

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn no_edit_is_left_half_done() {
    let mut scratch = Scratch::new();
    scratch.has_own_mounts = true;
    let (old, long) = ("a = 1\n", "x".repeat(6000));
    scratch.write("old", old);
    scratch.write(
        "../salt/fix",
        format!("--- file\n+++ file\n@@ -1 +1,2 @@\n {old}+{long}\n"),
    );
    // Each file has room left in its page, and `bound` is as in Qubes' bind-dirs.
    let fill = "mkdir disk; mount -t tmpfs -o size=16k none disk; cp old disk/file; cp old disk/shared; \
                touch bound; mount --bind disk/shared bound; cat /dev/zero >disk/filler; true";
    let mut states = vec![format!("cmd.run: [name: '{fill}', cwd: @WORK@]")];
    states.extend(
        [
            "file.append: [name: @WORK@/disk/file, text: LONG]",
            "file.append: [name: @WORK@/disk/new, text: LONG]",
            "file.prepend: [name: @WORK@/disk/file, text: LONG]",
            "file.replace: [name: @WORK@/disk/file, pattern: a, repl: LONG]",
            "file.managed: [name: @WORK@/disk/file, contents: LONG]",
            "file.patch: [name: @WORK@/disk/file, source: 'salt://fix']",
            "ini.options_present: [name: @WORK@/disk/file, sections: {a: LONG}]",
            "file.managed: [name: @WORK@/bound, contents: LONG]",
            "file.append: [name: @WORK@/bound, text: LONG]",
        ]
        .map(|state| state.replace("LONG", &long)),
    );
    states.push("cmd.run: [name: 'ls -A disk; cat disk/file bound', cwd: @WORK@]".to_owned());

    let mut outcomes = scratch.apply_all(&numbered(&states));
    assert_eq!(
        outcomes.pop().unwrap().changed()["stdout"],
        "file\nfiller\nshared\na = 1\na = 1"
    );
    for outcome in outcomes.into_iter().skip(1) {
        outcome.failed_with("No space left on device");
    }
}
