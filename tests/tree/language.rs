//! Properties of the Jinja rewriter and of the YAML resolver.

use proptest::prelude::*;
use proptest::sample::select;
use qubesctl::data::yaml::{self, Flow, YamlLayout};
use qubesctl::data::{Map, Value, json};
use qubesctl::render::{self, SourceError, TemplateFile};

use crate::matchers::Work;
use crate::scratch::seeded;

fn render(template: &str) -> anyhow::Result<String> {
    let source = TemplateFile {
        saltenv: "base",
        path: "t",
        origin: "t",
        sls: None,
        bytes: template.as_bytes(),
    };
    render::render_text(&Work::default(), &source, &Map::new())
}

/// Words of a list, separated by `·`, joined at random.
fn soup(words: &'static str, most: usize) -> impl Strategy<Value = String> {
    let word = select(words.split('·').collect::<Vec<_>>());
    prop::collection::vec(word, 0..most).prop_map(|words| words.concat())
}

/// Well-formed, but with no regard for types.
fn expression() -> impl Strategy<Value = String> {
    let atoms =
        "0·-1·2.5·9223372036854775807·none·true·''·'é%s{}'·\"\\n\"·[]·{}·()·x·grains·salt·range(3)";
    soup_of_one(atoms).prop_recursive(4, 24, 3, |inner| {
        let shapes = "(A + B)·(A * B)·(A % B)·(A // B)·(A ** B)·(A ~ B)·(A in B)·(A < B <= A)·(A or B)·\
            (A if B)·(not A)·(-A)·[A, B]·{A: B}·(A)[B]·(A)[B:]·(A)[::B]·(A).format(B)·(A).split(B)·\
            (A).pop(B)·(A).find(A, B)·(A | default(B))·(A | int(B))·(A | round(B))·(A | batch(B) | list)·\
            (A | join(B))·(A | yaml)·(A | indent(B))·(A | truncate(B))·(A | sort)·(A is divisibleby(B))";
        (soup_of_one(shapes), inner.clone(), inner)
            .prop_map(|(shape, a, b)| shape.replace('A', &a).replace('B', &b))
    })
}

fn soup_of_one(words: &'static str) -> impl Strategy<Value = String> {
    select(words.split('·').collect::<Vec<_>>()).prop_map(str::to_owned)
}

/// Statements that run without a fault, and whose parts stand on several lines.
fn statements() -> impl Strategy<Value = String> {
    let leaves = "text\n·{ é }·{{ 1 }}·{{\n'a\nb'\n}}·{#\n#}·{% do\n[1,\n2] -%}\n·{% set a,\nb = 1, 2 %}·\
        {% raw %}{{\n{% endraw %}·{% load_yaml as y %}\n- 1\n{% endload %}·\n\n";
    soup(leaves, 4).prop_recursive(3, 12, 2, |inner| {
        let shapes = "AB·{% if true %}A{% elif\nx %}B{% endif %}·{% for n in 1,\n2 %}A{% else %}B{% endfor %}·\
            {% macro m(a=1) %}A{% endmacro %}B{{ m() }}·{% with\na = 1 %}A{% endwith %}B·\
            {% filter\nupper %}A{% endfilter %}B·{% set s %}A{% endset %}B";
        (soup_of_one(shapes), inner.clone(), inner)
            .prop_map(|(shape, a, b)| shape.replace('A', &a).replace('B', &b))
    })
}

const JINJA_WORDS: &str = "{{·}}·{%·%}·{%-·-%}·{#·#}· ·\n·if·for· in ·endif·endfor·else·set·do·macro·endmacro·\
    call·load_yaml·endload·import_yaml· as ·from·import·with context·raw·endraw·x·not·(·)·[·]·{·}·,·:·=·|·+·.·'·\"·\\·1·é";

const YAML_WORDS: &str = "a·1·0·:·: ·-·- ·? ·\n·\n  · ·\t·[·]·{·}·,·&a ·*a·<<·!!str·!!int ·!·|·>·|+·'·\"·\\·#·---·...·%·=·é·\r";

/// Mostly text that is nearly a number, a truth value or a null.
fn scalar() -> impl Strategy<Value = Value> {
    let near = "0·1·8·59·_·.·:·-·+·e·x·0x·0b·inf·yes·No·null·~·=·<<· ·\n·#·'·\"·é·2020-01-02";
    prop_oneof![
        6 => soup(near, 5).prop_map(Value::from),
        1 => any::<String>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => prop::num::f64::NORMAL.prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ]
}

fn data() -> impl Strategy<Value = Value> {
    scalar().prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((scalar(), inner), 0..4)
                .prop_map(|entries| Map::from_iter(entries).into()),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(600))]

    /// `check_syntax` panics if the rewritten template does not parse.
    #[test]
    fn any_text_is_rewritten_or_refused_at_one_of_its_lines(text in soup(JINJA_WORDS, 14)) {
        if let Err(fault) = render::check_jinja_syntax(&text) {
            let lines = 1..=text.split('\n').count() as u32;
            prop_assert!(fault.line.is_some_and(|line| lines.contains(&line)), "{fault}");
        }
    }

    /// A panic that was contained has no line.
    #[test]
    fn any_expression_gives_text_or_an_error_with_its_line(expression in expression()) {
        if let Err(error) = render(&format!("\n{{{{ {expression} }}}}")) {
            let line = error.downcast_ref::<SourceError>().and_then(|error| error.line);
            prop_assert_eq!(line, Some(2), "{}", error);
        }
    }

    #[test]
    fn rewriting_keeps_every_line_in_its_place(before in statements()) {
        let error = render(&format!("{before}{{{{ nothing }}}}")).unwrap_err();
        let error = error.downcast::<SourceError>().unwrap();
        prop_assert!(error.cause.contains("'nothing'"), "{error}");
        prop_assert_eq!(error.line, Some(before.split('\n').count() as u32));
    }

    #[test]
    fn text_comes_through_a_string_and_a_raw_block_unchanged(text in soup(JINJA_WORDS, 14)) {
        let literal = json::dump(&text.as_str().into(), json::JsonLayout::default());
        prop_assert_eq!(&render(&format!("{{{{ {literal} }}}}")).unwrap(), &text);
        if !text.contains("endraw") {
            prop_assert_eq!(render(&format!("{{% raw %}}{text}{{% endraw %}}")).unwrap(), text);
        }
    }

    #[test]
    fn what_is_written_as_yaml_reads_back_the_same(
        value in data(),
        flow in select(&[Flow::Never, Flow::Always, Flow::Innermost][..]),
    ) {
        let text = yaml::dump(&value, YamlLayout { flow, ..YamlLayout::default() }).unwrap();
        prop_assert_eq!(yaml::parse(&text), Ok(value), "{}", text);
    }

    #[test]
    fn a_mode_keeps_its_digits(digits in "0{1,2}[0-7]{1,4}") {
        prop_assert_eq!(yaml::resolve_plain(&digits), Some(Value::Int(digits.parse().unwrap())));
    }

    #[test]
    fn any_text_is_read_as_yaml_or_refused_at_a_line(text in soup(YAML_WORDS, 16)) {
        if let Err(fault) = yaml::parse(&text) {
            prop_assert!(fault.line.is_some_and(|line| line >= 1), "{fault}");
        }
    }
}
