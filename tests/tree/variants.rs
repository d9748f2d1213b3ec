//! Files as other editors and systems save them read as the clean ones, or the message names the cause.

use serde_json::json;

use crate::scratch::{Tree, assert_says, ids};

/// Each has an accent in line 1 and an indented line 3, and each gives a part of the state's ID.
const FILES: [(&str, &str); 6] = [
    (
        "/etc/salt/minion.d/site.conf",
        "# Café\nsite:\n  city: Zürich\n",
    ),
    ("/etc/salt/grains", "# Café\nowner:\n  name: Górecki\n"),
    (
        "/srv/pillar/_tops/base/a.top",
        "# Café\nbase:\n  dom0:\n    - menu\n",
    ),
    (
        "/srv/pillar/menu.sls",
        "# Café\nmenu:\n  dish: >-\n    crème\n    brûlée\n",
    ),
    (
        "/srv/user_salt/top.sls",
        "# Café\nuser:\n  dom0:\n    - été\n",
    ),
    (
        "/srv/user_salt/été.sls",
        "# Café\n{{ opts.site.city }} {{ grains.owner.name }} {{ pillar.menu.dish }} à {{ sls }}:\n  test.nop\n",
    ),
];
const ID: &str = "Zürich Górecki crème brûlée à été";

type Save = fn(&str) -> Vec<u8>;

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

fn tree_with(varied: &str, save: Save) -> Tree {
    let tree = Tree::new();
    for (path, text) in FILES {
        tree.write(
            path,
            if path == varied {
                save(text)
            } else {
                text.into()
            },
        );
    }
    tree
}

#[test]
fn harmless_differences_read_as_the_clean_file() {
    let variants: [(&str, Save); 9] = [
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("CR", |text| text.replace('\n', "\r").into()),
        ("BOM", |text| format!("\u{feff}{text}").into()),
        ("no last newline", |text| text.trim_end().into()),
        ("spaces at line ends", |text| {
            text.replace(":\n", ":  \n").into()
        }),
        ("empty lines", |text| format!("\n\n{text}\n  \n").into()),
        ("document markers", |text| {
            format!("---\n{text}...\n").into()
        }),
        ("UTF-16 from Notepad", |text| {
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            utf16(&text, u16::to_le_bytes)
        }),
        ("UTF-16, big-endian", |text| {
            utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)
        }),
    ];
    for (name, save) in variants {
        for (path, _) in FILES {
            let results = tree_with(path, save).value("state.highstate");
            assert_eq!(ids(&results), [ID], "{path} with {name}");
        }
    }
}

#[test]
fn the_rest_get_a_message_with_the_file_the_line_and_the_cause() {
    let variants: [(&str, u32, Save); 4] = [
        ("a tab", 3, |text| text.replace("\n  ", "\n\t").into()),
        ("Latin-1", 1, |text| text.chars().map(|c| c as u8).collect()),
        ("UTF-16", 1, |text| utf16(text, u16::to_le_bytes)),
        ("no-break space", 3, |text| {
            text.replace("\n  ", "\n\u{a0}\u{a0}").into()
        }),
    ];
    for (cause, line, save) in variants {
        for (path, _) in FILES {
            let run = tree_with(path, save).run("state.highstate");
            assert_ne!(run.code, 0, "{path} with {cause}: {run}");
            assert_says(&run.to_string(), &[&format!("{path}:{line}"), cause]);
        }
    }
}

#[test]
fn text_pasted_from_a_web_page_gets_its_cause() {
    for (text, place, cause) in [
        (
            "a:\u{a0}test.nop\nb: test.nop\n",
            "a.sls:1",
            "no-break space",
        ),
        (
            "a: test.nop\nb:\u{a0}test.nop\n",
            "a.sls:2",
            "no-break space",
        ),
        ("a:\u{a0}test.nop\n", "a.sls:1", "after the colon"),
        (
            "a:\n  test.nop:\n    - name:\u{a0}x\n",
            "a.sls:3",
            "after the colon",
        ),
        (
            "a:\n  test.nop:\n    -\u{a0}name: x\n",
            "a.sls:3",
            "after the dash",
        ),
        (
            "a:\n  test.nop:\n    - x: 1\n    -\u{a0}name: x\n",
            "a.sls:4",
            "after the dash",
        ),
        (
            "include:\n  - b\n    -\u{202f}c\n",
            "a.sls:3",
            "(U+202F) after the dash",
        ),
        (
            "a:\n  test.nop:\n    - na\u{200b}me: x\n",
            "a.sls:3",
            "U+200B",
        ),
        ("a: {test.nop: [name: vim\u{a0}]}\n", "a.sls:1", "U+00A0"),
        (
            "a: test.nop\n\u{feff}b\u{ad}: test.nop\n",
            "a.sls:2",
            "invisible character",
        ),
        ("```yaml\na: test.nop\n```\n", "a.sls:1", "Markdown fence"),
    ] {
        let run = Tree::new()
            .write("/srv/salt/a.sls", text)
            .run("state.sls a");
        assert_says(&run.to_string(), &[place, cause]);
    }
}

#[test]
fn a_renderer_line_counts_behind_a_mark_and_before_a_carriage_return() {
    let tree = Tree::new();
    tree.write(
        "/srv/salt/a.sls",
        "\u{feff}#!yaml\r\n'{{ a }}': test.nop\r\n",
    );
    assert_eq!(ids(&tree.value("state.sls a")), ["{{ a }}"]);
}

#[test]
fn a_target_in_typographic_quotes_is_named() {
    let tree = Tree::new();
    tree.write("/srv/user_salt/top.sls", "user:\n  ‘*’:\n    - a\n");
    let run = tree.run("state.show_top");
    assert_says(
        &run.to_string(),
        &["/srv/user_salt/top.sls:2", "typographic quotes"],
    );
    assert_eq!(run.code, 1, "{run}");
}

#[test]
fn an_invisible_character_in_a_target_or_an_option_is_named() {
    for (path, text) in [
        ("/srv/user_salt/top.sls", "user:\n  'dom0\u{200b}': [a]\n"),
        (
            "/srv/user_salt/top.sls",
            "user:\n  'work or \u{2060}dom0': [a]\n",
        ),
        ("/srv/user_pillar/top.sls", "user:\n  dom0: [\u{200b}a]\n"),
        (
            "/etc/salt/minion.d/a.conf",
            "# mine\nfail\u{200b}hard: true\n",
        ),
    ] {
        let run = Tree::new().write(path, text).run("state.highstate");
        assert_ne!(run.code, 0, "{run}");
        assert_says(
            &run.to_string(),
            &[&format!("{path}:2"), "invisible character"],
        );
    }
}

#[test]
fn text_that_has_a_use_for_such_characters_keeps_them() {
    let tree = Tree::new();
    let pillar = "می\u{200c}خواهم: 👩\u{200d}💻\nnote: Remarque\u{a0}; voir:\u{a0}page\u{a0}2\nblock: |\n  -\u{a0}a\u{200b}\n";
    tree.write("/srv/user_pillar/top.sls", "user: {dom0: [a, b]}")
        .write("/srv/user_pillar/a.sls", pillar)
        .write("/srv/user_pillar/b.sls", r#"escaped: "a\u200b""#);
    assert_eq!(
        tree.value("pillar.items"),
        json!({
            "می\u{200c}خواهم": "👩\u{200d}💻",
            "note": "Remarque\u{a0}; voir:\u{a0}page\u{a0}2",
            "block": "-\u{a0}a\u{200b}\n",
            "escaped": "a\u{200b}",
        })
    );
}

#[test]
fn a_file_with_a_changed_ending_is_named() {
    for (path, meant, line) in [
        ("/srv/user_salt/top.SLS", "top.sls", "test.ping"),
        ("/srv/user_salt/Top.sls", "top.sls", "test.ping"),
        ("/srv/user_pillar/top.sls.txt", "top.sls", "test.ping"),
        ("/srv/salt/_tops/base/Mail.TOP", "Mail.top", "test.ping"),
        ("/etc/salt/minion.d/e.CONF", "e.conf", "test.ping"),
        ("/etc/salt/minion.d/e.conf.txt", "e.conf", "test.ping"),
        ("/srv/salt/mail/init.sls.TXT", "init.sls", "check"),
    ] {
        let tree = Tree::new();
        let said = tree.write(path, "").run(line).to_string();
        assert_says(
            &said,
            &[&format!("{path} is not read; rename it to {meant}")],
        );
        tree.write(&format!("{}/{meant}", path.rsplit_once('/').unwrap().0), "");
        assert!(
            !tree.run(line).to_string().contains("is not read"),
            "{path}"
        );
    }
}
