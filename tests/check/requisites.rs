//! A requisite that names no state is not always a fault of its own.

use crate::{Report, host_with};

#[test]
fn a_part_of_a_formula_may_lean_on_its_includer_only_under_a_glob() {
    let host = host_with(&[
        ("salt/mail/init.sls", "include: [.clone, .prefs]\n"),
        ("salt/mail/clone.sls", "clone: test.nop\n"),
        (
            "salt/mail/prefs.sls",
            "prefs:\n  test.nop:\n    - require:\n      - clone\n      - nowhere\n",
        ),
    ]);
    let (clone, nowhere) = (
        "salt/mail/prefs.sls:4",
        ("salt/mail/prefs.sls:5", "nowhere"),
    );
    Report::of(&host, "'mail*'")
        .has("faults", &[nowhere])
        .has("warnings", &[(clone, "except as a part of 'mail'")]);
    Report::of(&host, "mail mail.prefs").has("faults", &[(clone, "was not found"), nowhere]);
}

#[test]
fn a_missing_include_is_one_fault() {
    let sls = "include:\n  - gone\na: {test.nop: [require: [sls: gone]]}\n";
    let host = host_with(&[("salt/a.sls", sls)]);
    Report::of(&host, "a").has("faults", &[("salt/a.sls:2", "Specified SLS gone")]);
}

#[test]
fn a_broken_file_may_make_the_name_with_jinja() {
    let sls =
        "include: [b]\nx: {test.nop: [require: [tpl-mail]]}\ny: {test.nop: [require: [other]]}\n";
    let host = host_with(&[
        ("salt/a.sls", sls),
        ("salt/b.sls", "tpl-{{ undefined }}: test.nop\n"),
    ]);
    let faults = [("salt/b.sls:1", "is undefined"), ("salt/a.sls:3", "other")];
    Report::of(&host, "a")
        .has("faults", &faults)
        .has("unjudged", &[("salt/a.sls:2", "tpl-mail")]);
}
