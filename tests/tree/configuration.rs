//! Mistakes in `minion` and `minion.d`.

use crate::scratch::{Tree, assert_says};

#[test]
fn malformed_roots_are_traced_to_their_file_and_line() {
    for (option, value, cause) in [
        (
            "file_roots",
            "{base: [{a: b}]}",
            "'base' must list directories",
        ),
        (
            "pillar_roots",
            "{base: [7]}",
            "'base' must list directories",
        ),
        ("file_roots", "/srv/salt", "it must map environments"),
    ] {
        let tree = Tree::new();
        let sound = format!("{option}: {{base: [/srv/more]}}\n");
        tree.write("/etc/salt/minion.d/a.conf", &sound)
            .configure(&format!("# Mine\r\nfailhard: true\r\n{option}: {value}"));
        // Mappings add up, so a later sound one must not take the blame. It would replace a text.
        if value.starts_with('{') {
            tree.write("/etc/salt/minion.d/z.conf", &sound);
        }
        let run = tree.run("test.ping");
        assert_ne!(run.code, 0, "{run}");
        let place = format!("'{option}' in /etc/salt/minion.d/test.conf:3 is not usable");
        assert_says(&run.stderr, &[&place, cause]);
    }
}
