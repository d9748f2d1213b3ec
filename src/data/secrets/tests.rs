use super::*;
use crate::data::yaml;

fn knowing(pillar: &str) -> KnownSecrets {
    let (mut secrets, pillar) = (KnownSecrets::default(), yaml::parse(pillar).unwrap());
    let pillar = pillar.as_map().unwrap();
    secrets.add_entries(pillar, "pillar", Secrecy::Possible, Secrecy::Unlikely);
    secrets
}

fn masked(pillar: &str, text: &str, least: Secrecy) -> String {
    let is_masked = |secret: &Secret| secret.secrecy >= least;
    knowing(pillar).mask(text, is_masked).into_owned()
}

#[test]
fn values_are_masked_and_names_stay_in_messages() {
    let pillar = "{db: {password: abc, motto: install}, template: debian-12, \
        users: {alice: {note: 'meet at dawn'}}, qubes: {type: standalone}}";
    let text = "abc abcd, installed, install on standalone debian-12: meet at dawn";
    assert_eq!(
        masked(pillar, text, Secrecy::Possible),
        "<pillar:db:password> abcd, installed, <pillar:db:motto> on standalone debian-12: \
         <pillar:users:alice:note>"
    );
    assert_eq!(
        masked(pillar, text, Secrecy::Certain),
        text.replacen("abc", "<pillar:db:password>", 1)
    );
}

#[test]
fn what_is_kept_has_no_value_and_keeps_our_own_words() {
    let pillar = "{n: 12, m: 6, pkgs: [git, vim], code: abcd, other: pkgs, \
        qubes: {type: app, features: {vm-config.x: sesame, service.y: z}}}";
    for (text, expected) in [
        (
            "x=12 vim 6.12.0 6 vimrc",
            "x=<pillar:n> <pillar:pkgs:1> 6.12.0 6 vimrc",
        ),
        ("login -pabcd", "login -p<pillar:code>"),
        ("app z sesame", "app z <pillar:qubes:features:vm-config.x>"),
        (
            "1 of 12 states failed; the first is 'git'",
            "1 of 12 states failed; the first is '<pillar:pkgs:0>'",
        ),
        ("it exited with 12", "it exited with 12"),
        ("at /srv/salt/vim.sls:12", "at /srv/salt/vim.sls:12"),
        ("<pillar:pkgs:1>", "<pillar:pkgs:1>"),
    ] {
        assert_eq!(masked(pillar, text, Secrecy::Unlikely), expected);
    }
}

#[test]
fn a_key_that_ends_in_a_name_may_still_be_a_secrets() {
    let pillar = "{password_user: hunter2, luks_master: sesame99, key_path: /rw/keys}";
    assert_eq!(
        masked(pillar, "hunter2 sesame99 /rw/keys", Secrecy::Possible),
        "<pillar:password_user> <pillar:luks_master> /rw/keys"
    );
}

#[test]
fn a_line_a_part_or_an_escaped_form_is_masked_too() {
    let pillar = r#"{key: "first line\n0123456789abcdefghijklmnopqrstuvwxyz\nsay \"grüß\"\nit's"}"#;
    for (text, expected) in [
        ("+first line", "+<pillar:key>"),
        ("0123456789abcdefghi...", "<pillar:key>ghi..."),
        ("say \"gr\"", "<pillar:key>"),
        (r#"{"a": "say \"grüß\""}"#, r#"{"a": "<pillar:key>"}"#),
        (r#"say \"gr\u00fc\u00df\""#, "<pillar:key>"),
        (r#"say \"gr\xFC\xDF\""#, "<pillar:key>"),
        (r#"it''s it'"'"'s"#, "<pillar:key> <pillar:key>"),
    ] {
        assert_eq!(masked(pillar, text, Secrecy::Certain), expected);
    }
}

#[test]
fn only_what_was_made_of_a_value_stands_for_it() {
    let mut secrets = knowing("{word: 'left:right'}");
    for (source, result) in [
        ("left:right", "LEFT:RIGHT"),
        ("LEFT:RIGHT", "RIGHT"),
        ("before left:right", "before"),
        ("left:right", "around left:right"),
        ("other", "OTHER"),
    ] {
        secrets.derive(source, Secrecy::Unlikely, || vec![result.to_owned()]);
    }
    assert_eq!(
        secrets.mask("RIGHT before around left:right OTHER", |it| it.is_derived),
        "<pillar:word, changed> before around left:right OTHER"
    );
}
