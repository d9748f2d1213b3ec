//! Compound targets, against an oracle that never parses: it evaluates the tree they were printed from.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Result, bail};
use proptest::prelude::*;
use proptest::sample::select;
use qubesctl::data::{Args, Map, Value};
use qubesctl::map;
use qubesctl::render::{Environment, Returns};
use qubesctl::tree::matchers::TargetRule;

use crate::scratch::seeded;

/// Each word, and whether it matches [`Work`].
#[rustfmt::skip]
const WORDS: [(&str, bool); 18] = [
    ("work", true), ("wor", false), ("w*k", true), ("?", false),
    ("L@vault,work", true), ("L@w*", false), ("E@w.r", true), ("E@ork", false),
    ("I@qubes:tags:mail", true), ("I@qubes:type:template", false), ("J@qubes:type:a.p", true),
    ("G@os:Deb*", true), ("G@os:Fedora", false), ("P@os:(Fedora|Debian)", true),
    ("S@10.137.0.0/16", true), ("S@10.138.0.0/16", false),
    ("N@mine", true), ("N@others", false),
];

#[derive(Default)]
pub struct Work {
    was_asked_for_grains: Cell<bool>,
}

impl Environment for Work {
    fn id(&self) -> &str {
        "work"
    }

    fn grains(&self) -> Result<Rc<Map>> {
        self.was_asked_for_grains.set(true);
        Ok(Rc::new(
            map! { "os" => "Debian", "ipv4" => vec!["10.137.0.9"] },
        ))
    }

    fn pillar(&self) -> Result<Rc<Map>> {
        let qubes = map! { "type" => "app", "tags" => vec!["mail"] };
        Ok(Rc::new(map! { "qubes" => qubes }))
    }

    fn opts(&self) -> Rc<Map> {
        Rc::default()
    }

    fn function(&self, _: &str) -> Option<Returns> {
        None
    }

    fn call(&self, name: &str, _: Args) -> Result<Value> {
        bail!("a matcher called {name}")
    }

    fn load(&self, _: &str, path: &str) -> Result<Option<Vec<u8>>> {
        bail!("a matcher read {path}")
    }
}

fn parse(target: &str) -> Result<TargetRule> {
    let nodegroups = map! { "mine" => "work personal", "others" => "vault or not N@mine" };
    TargetRule::parse("compound", target, &nodegroups)
}

#[derive(Clone, Debug)]
enum Expression {
    Word(&'static str, bool),
    Not(Box<Self>),
    And(Box<Self>, Box<Self>),
    Or(Box<Self>, Box<Self>),
}

impl Expression {
    fn truth(&self) -> bool {
        match self {
            Self::Word(_, truth) => *truth,
            Self::Not(inner) => !inner.truth(),
            Self::And(left, right) => left.truth() && right.truth(),
            Self::Or(left, right) => left.truth() || right.truth(),
        }
    }

    /// With parentheses only where the operator around it binds tighter.
    fn text(&self, around: u8) -> String {
        let (binding, text) = match self {
            Self::Or(left, right) => (0, format!("{} or {}", left.text(0), right.text(0))),
            Self::And(left, right) => (1, format!("{} and {}", left.text(1), right.text(1))),
            Self::Not(inner) => (2, format!("not {}", inner.text(3))),
            Self::Word(word, _) => (3, (*word).to_owned()),
        };
        if binding < around {
            format!("( {text} )")
        } else {
            text
        }
    }
}

fn expression() -> impl Strategy<Value = Expression> {
    let word = select(&WORDS[..]).prop_map(|(word, truth)| Expression::Word(word, truth));
    word.prop_recursive(6, 40, 2, |inner| {
        let inner = inner.prop_map(Box::new);
        let pair = (inner.clone(), inner.clone());
        prop_oneof![
            inner.prop_map(Expression::Not),
            pair.clone()
                .prop_map(|(left, right)| Expression::And(left, right)),
            pair.prop_map(|(left, right)| Expression::Or(left, right)),
        ]
    })
}

/// Pieces of the syntax in any order, with and without spaces between them.
fn debris() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        " ", " ", " and ", " or ", " not ", " ( ", " ) ", "(", ")", "@", ":", "*", "*:", "[", "]", "!", "-", "\\",
        "|", "/", ",", "é", "\0", "\n", "G", "P", "I", "J", "L@", "E@", "S@", "N@", "R@", "G@", "I@", "P@",
        "qubes", "os", "mine", "0", "-1", "::", "10.0.0.0/", "99999999999",
    ];
    prop::collection::vec(select(PIECES), 0..16).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_compound_target_means_what_its_operators_say(expression in expression()) {
        let target = expression.text(0);
        let (rule, qube) = (parse(&target).unwrap(), Work::default());
        prop_assert_eq!(rule.flaw().is_some(), target.contains("L@w*"));
        let in_dom0 = rule.matches_without_grains(&qube).unwrap();
        prop_assert!(in_dom0.is_none_or(|answer| answer == expression.truth()));
        prop_assert_eq!(rule.matches(&qube).unwrap(), expression.truth());
        prop_assert_eq!(qube.was_asked_for_grains.get(), in_dom0.is_none());
    }

    #[test]
    fn no_text_panics_and_what_dom0_decides_stands(target in debris()) {
        let qube = Work::default();
        let Ok(rule) = parse(&target) else {
            return Ok(());
        };
        prop_assert_ne!(rule.flaw(), Some(String::new()));
        let answer = rule.matches(&qube);
        if let Ok(Some(in_dom0)) = rule.matches_without_grains(&qube) {
            prop_assert_eq!(answer.unwrap(), in_dom0);
        }
    }
}

#[test]
fn a_target_past_a_limit_is_refused_and_one_at_the_limit_matches() {
    let nested = |depth| format!("{}work{}", "not ( ".repeat(depth), " )".repeat(depth));
    let matches = |target: &str| parse(target)?.matches(&Work::default());
    assert!(matches(&nested(64)).unwrap());
    assert!(matches(&format!("{}work", "x or ".repeat(4_999))).unwrap());
    for target in [
        nested(65),
        nested(100_000),
        format!("{}work", "x or ".repeat(5_000)),
        format!("I@{}x", "*:".repeat(100_000)),
    ] {
        assert!(matches(&target).unwrap_err().to_string().contains("limit"));
    }
}

#[test]
fn nodegroups_that_multiply_are_refused() {
    let doubling = |level: u32| (format!("g{level}"), format!("N@g{0} or N@g{0}", level + 1));
    let nodegroups: Map = (0..60).map(doubling).collect();
    let error = TargetRule::parse("nodegroup", "g0", &nodegroups).unwrap_err();
    assert!(error.to_string().contains("limit"), "{error}");
}
