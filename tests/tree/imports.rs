//! What renderings share to save work never shows in their results.

use serde_json::{Value, json};

use crate::scratch::{Tree, ids};

/// Renders `template` in three SLS files of one run, and returns what each printed.
fn thrice(tree: &Tree, template: &str) -> Vec<String> {
    for name in ["a", "b", "c"] {
        let sls = format!(
            "{{% set said %}}{template}{{% endset %}}{{{{ {{sls ~ ' ' ~ said | trim: 'test.nop'}} | json }}}}"
        );
        tree.write(&format!("/srv/salt/{name}.sls"), sls);
    }
    let results = tree.value("state.sls a,b,c");
    ids(&results).iter().map(|id| id[2..].to_owned()).collect()
}

fn with_pillar(pillar: &Value) -> Tree {
    let tree = Tree::new();
    tree.write("/srv/user_pillar/top.sls", "user: {dom0: [data]}")
        .write("/srv/user_pillar/data.sls", pillar.to_string());
    tree
}

#[test]
fn each_importer_gets_what_running_the_file_again_would_give() {
    let cases = [
        // A change to the result stays with the importer.
        (
            "{% set m = {'l': [], 'd': {'x': 1}} %}",
            "{% do m.l.append(sls) %}{% do m.d.update(y=sls) %}{{ m.l }}{{ m.d | length }}",
            ["['a']2", "['b']2", "['c']2"],
        ),
        (
            "{% set m = ['x' * 1000000] * 50000 %}",
            "{{ m | length }}",
            ["50000"; 3],
        ),
        ("{% set m = sls %}", "{{ m }}", ["a", "b", "c"]),
        ("{% set m = {'k': (1, 2)} %}", "{{ m.k }}", ["(1, 2)"; 3]),
        (
            "{% set l = [] %}{% set m = [l, l] %}",
            "{% do m[0].append(1) %}{{ m }}",
            ["[[1], [1]]"; 3],
        ),
        (
            "{% macro m() %}{{ sls }}{% endmacro %}",
            "{{ m() }}",
            ["a", "b", "c"],
        ),
        (
            "{% set m = salt['cmd.shell']('echo >>$0.n; wc -l <$0.n'.replace('$0', opts.root_dir ~ '/count')) %}",
            "{{ m }}",
            ["1", "2", "3"],
        ),
        (
            "{% set m = salt['grains.filter_by']({'a': 1, 'b': 2, 'default': 0}, 'turn') %}",
            "{{ m }}{% do salt['grains.setval']('turn', sls) %}",
            ["0", "1", "2"],
        ),
        (
            "{% set m = grains.get('turn', '-') %}",
            "{{ m }}{% do salt['grains.setval']('turn', sls) %}",
            ["-", "a", "b"],
        ),
        (
            "{% do pillar.d.update(seen=1) %}{% set m = 1 %}",
            "{{ pillar.d | list }}",
            ["['k', 'seen']"; 3],
        ),
        (
            "{% import_yaml 'data.yaml' as m %}{% do m.l.append(1) %}",
            "{{ m }}",
            ["{'l': [0, 1]}"; 3],
        ),
        (
            "{% import_yaml 'own.yaml' as m %}",
            "{{ m.of }}",
            ["a", "b", "c"],
        ),
        (
            "{% set all = {'x': [0]} %}{% set m = {'one': all.x, 'all': all} %}",
            "{% do m.one.append(sls) %}{{ m.all.x }}",
            ["[0, 'a']", "[0, 'b']", "[0, 'c']"],
        ),
        (
            "{% set m = [] %}{% do m.append(m) %}",
            "{% do m[0].append(1) %}{{ m | length }}",
            ["2"; 3],
        ),
        // What the file shares with one that it imports, it shares with the importer too.
        (
            "{% from 'base.jinja' import l %}{% do l.append(1) %}{% set m = {'l': l} %}",
            "{% from 'base.jinja' import l %}{% do l.append(sls) %}{{ m.l }}",
            ["[0, 1, 'a']", "[0, 1, 'b']", "[0, 1, 'c']"],
        ),
    ];
    let contexts = ["", "with context"];
    for ((map, template, expected), context) in
        cases.iter().flat_map(|case| contexts.map(|it| (case, it)))
    {
        let tree = with_pillar(&json!({"d": {"k": 1}}));
        tree.write("/srv/salt/map.jinja", map)
            .write("/srv/salt/data.yaml", "l: [0]")
            .write("/srv/salt/base.jinja", "{% set l = [0] %}")
            .write("/srv/salt/own.yaml", "of: {{ sls }}");
        let said = thrice(
            &tree,
            &format!("{{% from 'map.jinja' import m {context} %}}{template}"),
        );
        let said: Vec<_> = said
            .iter()
            .map(|text| text.replace("OrderedDict([('l', [0, 1])])", "{'l': [0, 1]}"))
            .collect();
        assert_eq!(said, expected, "{map} {context}");
    }
}

#[test]
fn an_import_sees_what_its_importer_has_set_or_changed() {
    let cases = [
        ("{% set own = sls %}", "{% set m = own %}", ["a", "b", "c"]),
        (
            "{% set own = [sls] %}",
            "{% set m = own[0] %}",
            ["a", "b", "c"],
        ),
        (
            "{% if sls == 'b' %}{% set own = 1 %}{% endif %}",
            "{% set m = own | default(0) %}",
            ["0", "1", "0"],
        ),
        (
            "{% set own = sls %}",
            "{% set m %}{% include 'own.jinja' %}{% endset %}",
            ["a", "b", "c"],
        ),
        (
            "{% if sls == 'b' %}{% from 'base.jinja' import l as own %}{% do own.append(1) %}{% endif %}",
            "{% from 'base.jinja' import l %}{% set m = l | length %}",
            ["1", "2", "1"],
        ),
    ];
    for (before, map, expected) in cases {
        let tree = Tree::new();
        tree.write("/srv/salt/map.jinja", map)
            .write("/srv/salt/base.jinja", "{% set l = [0] %}")
            .write("/srv/salt/own.jinja", "{{ own }}");
        let template = [
            before,
            "{% from 'map.jinja' import m with context %}{{ m }}",
        ]
        .concat();
        assert_eq!(thrice(&tree, &template), expected, "{before} {map}");
    }
}

#[test]
fn a_list_of_the_pillar_behaves_as_a_copy_of_it() {
    let tree = with_pillar(&json!({"l": [{"k": [1]}, "x", 3], "id": ["hidden by the option"]}));
    let template = "{% set l = salt['config.get']('l') %}{% do l[0].k.append(sls) %}{{ l[-1] }} {{ l | length }} \
        {% do l.reverse() %}{{ l[2].k }} {{ l[:2] }} {{ salt['config.get']('id') }}";
    assert_eq!(thrice(&tree, template)[2], "3 3 [1, 'c'] [3, 'x'] dom0");
}

#[test]
fn an_import_follows_the_pillar_and_the_dice() {
    let tree = with_pillar(&json!({"who": "outer"}));
    tree.write(
        "/srv/salt/map.jinja",
        "{% set m = salt['pillar.get']('who') %}",
    )
    .write("/srv/salt/dice.jinja", "{% set m = 30 | random_str %}")
    .write(
        "/srv/salt/inner.sls",
        "{% from 'map.jinja' import m %}{{ m }}: test.nop",
    );
    let template = "{% from 'map.jinja' import m %}{{ m }} {{ salt['state.show_sls']('inner', pillar={'who': sls}) | list }}";
    assert_eq!(
        thrice(&tree, template),
        ["outer ['a']", "outer ['b']", "outer ['c']"]
    );
    let thrown = thrice(&tree, "{% from 'dice.jinja' import m %}{{ m }}");
    assert!(
        thrown[0] != thrown[1] && thrown[1] != thrown[2],
        "{thrown:?}"
    );
    let shuffle = "{% set m = range(20) | list | random_shuffle | join %}";
    tree.write("/srv/salt/dice.jinja", shuffle);
    let drawn = thrice(&tree, "{% from 'dice.jinja' import m %}{{ m }}");
    assert!(drawn[0] != drawn[1] && drawn[1] != drawn[2], "{drawn:?}");
}

#[test]
fn a_part_of_the_pillar_behaves_as_a_copy_of_it() {
    let tree = Tree::new();
    tree.write("/srv/user_pillar/top.sls", "user: {dom0: [data]}")
        .write(
            "/srv/user_pillar/data.sls",
            "d: {z: 1, e: {l: [0]}, 7: seven, yes: 2}",
        );
    let template = "{% set d = salt['pillar.get']('d') %}{% do d.e.l.append(sls) %}{% do d.pop('z') %}
{{- d | length }} {{ d | list }} {{ d.e.l }} {{ pillar.d[7] }} {{ pillar.d[1] }} {{ pillar.d.e.l }} {{ 'z' in salt['pillar.get']('d') }}";
    assert_eq!(
        thrice(&tree, template)[2],
        "3 ['e', 7, True] [0, 'c'] seven 2 [0] True"
    );
}

/// Each of these would pass the limit on a template's work, if every use copied the whole.
#[test]
fn a_large_mapping_is_not_copied_for_each_use() {
    let keys: serde_json::Map<_, _> = (0..4000).map(|n| (format!("k{n}"), json!(n))).collect();
    let tree = with_pillar(&json!({"d": keys, "l": Vec::from_iter(0..4000)}));
    tree.write("/srv/salt/map.jinja", format!("{{% set m = salt['grains.filter_by']({{'default': {}}}, merge=salt['pillar.get']('none')) %}}", json!(keys)))
        .write("/srv/salt/pillar.jinja", "{{ pillar.d.k7 }}")
        .write("/srv/salt/import.jinja", "{% from 'map.jinja' import m %}{{ m.k7 }}")
        .write("/srv/salt/outer.jinja", "{% from 'map.jinja' import m %}{% set same = m %}")
        .write("/srv/salt/context.jinja", "{% from 'outer.jinja' import same with context %}{{ same.k7 }}");
    let render =
        |file: &str| format!("salt['slsutil.renderer']('salt://{file}', default_renderer='jinja')");
    for (uses, one) in [
        (4000, "salt['pillar.get']('d')['k7']".to_owned()),
        (4000, "salt['config.get']('d')['k7']".to_owned()),
        (4000, "salt['pillar.get']('l')[7]".to_owned()),
        (800, render("context.jinja")),
        (2600, render("pillar.jinja")),
        (800, render("import.jinja")),
    ] {
        tree.write(
            "/srv/salt/loop.jinja",
            format!("{{% for _ in range({uses}) %}}{{{{ {one} }}}}{{% endfor %}}"),
        );
        let said = tree.value("slsutil.renderer salt://loop.jinja default_renderer=jinja");
        assert_eq!(said, "7".repeat(uses), "{one}");
    }
}
