//! Past each limit of `docs/limits.md` comes a refusal that names it and the file.

use std::fs::File;

use crate::scratch::{Tree, assert_says};

const SLS: &str = "/srv/salt/a.sls";
const BYTES: &str = "limit of 33554432 bytes";

#[track_caller]
fn assert_refused(tree: &Tree, command: &str, file: &str, limit: &str) {
    let run = tree.run(command);
    assert!(matches!(run.code, 1 | 2), "{:.2000}", run.to_string());
    assert_says(&run.to_string(), &[file, limit]);
}

#[track_caller]
fn refuses(text: &str, limit: &str) {
    assert_refused(Tree::new().write(SLS, text), "state.show_sls a", SLS, limit);
}

#[test]
fn a_huge_file_is_not_read() {
    for (file, command) in [
        (SLS, "state.show_sls a"),
        ("/srv/user_salt/top.sls", "state.show_top"),
        ("/srv/pillar/top.sls", "pillar.items"),
        ("/etc/salt/minion", "test.ping"),
    ] {
        let tree = Tree::new();
        let sparse = File::create(tree.path(file)).unwrap();
        sparse.set_len(1 << 40).unwrap();
        assert_refused(&tree, command, file, BYTES);
    }
}

#[test]
fn the_size_of_a_rendering_and_of_its_strings() {
    let page = "x".repeat(4096);
    let pages = format!("{{% for n in range(9000) %}}{page}{{% endfor %}}");
    let deep = "{% set v = namespace(v=range(9000) | list) %}\
                {% for n in range(90) %}{% set v.v = {'k' * 99: v.v} %}{% endfor %}";
    for text in [
        &pages,
        "{{ 'a' * 10 ** 12 }}",
        "{{ 'a'.center(10 ** 12) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ ('a' * 9000).replace('a', 'b' * 9000) }}",
        "{{ ('a' * 9000) | regex_replace('(.+)', '\\\\1' * 9000) }}",
        "{{ (['a' * 1000000] * 99) | json }}",
        &format!("{deep}{{{{ v.v | pprint }}}}"),
        &format!("{deep}{{{{ v.v | json(indent=64) }}}}"),
    ] {
        refuses(text, BYTES);
    }
}

#[test]
fn nesting() {
    let brackets = "[".repeat(100_000);
    refuses(&brackets, "limit of 100 levels");
    refuses(&"- ".repeat(100_000), "limit of 100 levels");
    refuses(&format!("#!json\n{brackets}"), "limit of 100 levels");
    refuses(
        "{% set l = [] %}{% do l.append(l) %}{{ l }}",
        "limit of 100 levels",
    );
    refuses(&format!("{{{{ {brackets} }}}}"), "limit of 400");
    refuses(
        &format!("{{{{ 1{} }}}}", " + 1".repeat(9000)),
        "limit of 400",
    );
    refuses(&"{% if 1 %}".repeat(9000), "limit of 400");
    refuses(&"{% for a in b %}".repeat(9000), "limit of 150");
}

#[test]
fn the_number_of_things_in_a_file() {
    refuses(
        &format!("#!json\n[{}]", "1,".repeat(1_000_001)),
        "limit of 1000000 values",
    );
    refuses(
        &format!("{{{{ {} }}}}", "1,".repeat(500_001)),
        "limit of 1000000 words",
    );
}

#[test]
fn the_number_of_values_in_yaml() {
    refuses(
        &format!("[{}]", "a: ,".repeat(340_000)),
        "limit of 1000000 values",
    );
}

#[test]
fn aliases_that_multiply() {
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let levels: String = (1..30).map(level).collect();
    refuses(&format!("a0: &a0 x\n{levels}"), BYTES);
}

#[test]
fn includes() {
    let tree = Tree::new();
    for n in 0..210 {
        let text = format!("include: [n{}]", n + 1);
        tree.write(&format!("/srv/salt/n{n}.sls"), &text)
            .write(&format!("/srv/pillar/n{n}.sls"), &text);
    }
    assert_refused(&tree, "state.show_sls n0", "/srv/salt/n200.sls", "200");
    tree.write("/srv/pillar/top.sls", "base: {'*': [n0]}");
    assert_refused(
        &tree,
        "pillar.items",
        "/srv/pillar/n100.sls",
        "limit of 100",
    );

    tree.write(
        "/srv/pillar/n0.sls",
        format!("include: [{}]", "n1,".repeat(9000)),
    )
    .write("/srv/pillar/n1.sls", format!("k: {}", "v".repeat(9000)));
    assert_refused(&tree, "pillar.items", "/srv/pillar/n0.sls", BYTES);

    let under = |parts: usize| format!("include: [{{n1: {{key: '{}k'}}}}]", "k:".repeat(parts - 1));
    tree.write("/srv/pillar/n0.sls", under(16))
        .value("pillar.items");
    tree.write("/srv/pillar/n0.sls", under(17));
    assert_refused(
        &tree,
        "pillar.items",
        "/srv/pillar/n0.sls",
        "limit of 16 parts",
    );

    tree.configure("include: test.conf");
    assert_refused(&tree, "test.ping", "test.conf", "limit of 32");
}

#[test]
fn recursion() {
    let again = "{{ salt.slsutil.renderer('salt://a.sls') }}";
    refuses("{% include 'a.sls' %}", "limit of 500 frames");
    refuses("{% import 'a.sls' as a %}", "limit of 500 frames");
    refuses(
        "{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}",
        "limit of 500 frames",
    );
    refuses(again, "limit of 8");
    // Which of two limits these meet first depends on the compiler.
    refuses(
        "{% block a %}{{ self.a() }}{% endblock %}",
        "deeper than the limit",
    );
    let descent = "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{% else %}";
    refuses(
        &format!("{descent}{again}{{% endif %}}{{% endmacro %}}{{{{ f(70) }}}}"),
        "deeper than the limit",
    );
}

#[test]
fn steps_and_work() {
    let endless = |setup: &str, body: &str| {
        format!("{{% set v = {setup} %}}{{% for n in range(99999) %}}{body}{{% endfor %}}")
    };
    refuses(
        &endless("'a' * 9000000", "{% do 'b' * 9000000 %}"),
        "limit of 10000000 steps",
    );
    refuses(
        &endless("range(99999)", "{% for m in v %}{% break %}{% endfor %}"),
        "limit of 10000000 values",
    );
    refuses(
        &endless("'a' * 9000000", "{% do v is string %}"),
        "limit of 10000000 values",
    );
    refuses("{{ range(10 ** 12) }}", "limit of 100000 numbers");
    refuses("{{ [1] * 10 ** 12 }}", "limit of 1000000 items");
    refuses("{{ ('a' * 2000000) | list }}", "limit of 1000000 items");
}

#[test]
fn long_text_in_each_item_of_a_list() {
    for work in [
        "map('string')",
        "select('string')",
        "sort(case_sensitive=true)",
        "list == texts",
        "json_query('[*].to_string(@)')",
    ] {
        refuses(
            &format!("{{% set texts = ['a' * 100000] * 100000 %}}{{% do texts | {work} %}}"),
            "limit of 10000000 values",
        );
    }
}

#[test]
fn queries() {
    let query = |expression: &str| format!("{{% do [1] | json_query({expression}) %}}");
    refuses(&query("'(' * 9000"), "limit of 1000 words");
    refuses(&query("'[@, @][] | ' * 30 ~ '@'"), "limit of 1000000 items");
    for deepest in ["'!' * 999 ~ '@'", "'[]' * 1000"] {
        Tree::new()
            .write(SLS, query(deepest))
            .value("state.show_sls a");
    }
}

#[test]
fn renderings_that_start_others_share_one_budget() {
    let tree = Tree::new();
    tree.write(SLS, "{% for n in range(9) %}{% do salt.slsutil.renderer('salt://b') %}{% endfor %}")
        .write(
            "/srv/salt/b",
            "{% set l = range(99999) %}{% for n in range(30) %}{% for m in l %}{% break %}{% endfor %}{% endfor %}",
        );
    tree.value("slsutil.renderer salt://b");
    assert_refused(&tree, "state.show_sls a", SLS, "limit of 10000000 values");
}

#[test]
fn regular_expressions() {
    refuses(
        r"{{ ('a' * 60 ~ 'b') | regex_search('^(a|a|aa)+\\1b(?=c)') }}",
        "limit of 10000000 backtracking steps",
    );
    for pattern in ["'(' * 9000", "'((a{1000}){1000}){1000}'"] {
        refuses(
            &format!("{{{{ 'a' | regex_search({pattern}) }}}}"),
            "invalid regular expression",
        );
    }
}

#[test]
fn values_that_hold_each_other_in_a_long_chain_are_dropped() {
    for link in [
        "{% set chain.last = [chain.last] %}",
        "{% for m in [1] %}{% do loop.changed(chain.last) %}{% set chain.last = loop %}{% endfor %}",
        "{% import 'link' as link with context %}{% set chain.last = link %}",
    ] {
        let start = "{% set chain = namespace(last=0) %}{% for n in range(20000) %}";
        let tree = Tree::new();
        tree.write("/srv/salt/link", "{% set before = chain.last %}")
            .write(SLS, format!("{start}{link}{{% endfor %}}a: 1"));
        assert_eq!(tree.value("slsutil.renderer salt://a.sls")["a"], 1);
    }
}

#[test]
fn functions_that_call_functions() {
    let tree = Tree::new();
    let chain = |depth: usize| {
        let calls = "'test.cross_test', [".repeat(depth);
        format!(
            "{{% do salt.test.cross_test({calls}'test.true'{}) %}}",
            "]".repeat(depth)
        )
    };
    tree.write(SLS, chain(5)).value("state.show_sls a");
    refuses(&chain(20), "nested more than 16 deep");
}

#[test]
fn targets_with_keys() {
    let tree = Tree::new();
    let top = |target: String| {
        tree.write(
            "/srv/user_salt/top.sls",
            format!("user: {{'{target}': [a]}}"),
        );
    };
    top(format!("G@{}x", "k:".repeat(65)));
    assert_refused(&tree, "state.show_top", "top.sls", "limit of 64 keys");
    let nested = format!("{}1{}", "{'*': ".repeat(40), "}".repeat(40));
    tree.configure(&format!("grains: {{k: {nested}}}"));
    top(format!("G@k:{}x", "*:".repeat(60)));
    assert_refused(&tree, "state.show_top", "top.sls", "limit of 1000000 steps");
}
