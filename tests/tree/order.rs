//! The order of states follows from the tree's contents alone.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::scratch::{Tree, ids, seeded};

const ENVIRONMENTS: [(&str, &str); 3] = [
    ("base", "/srv/salt"),
    ("user", "/srv/user_salt"),
    ("extra", "/srv/extra"),
];
/// Sorting by number, by locale or by stem would each put these in another order than their bytes.
const DROP_INS: [&str; 8] = ["10", "9", "B", "a", "a-b", "a.b", "a_b", "é"];
const TARGETS: [(&str, bool); 5] = [
    ("*", true),
    ("dom0", true),
    ("not work", true),
    ("work", false),
    ("d* and work", false),
];
const SLS: [&str; 6] = ["m", "n", "o", "pack.x", "pack.y", "pack.z"];
const GLOB: &str = "pack.*";

/// Each target, whether it matches dom0, and its SLS.
type Entries = Vec<((&'static str, bool), Vec<&'static str>)>;

#[derive(Clone, Debug)]
struct Section {
    own_top: Entries,
    drop_ins: BTreeMap<&'static str, Entries>,
}

fn entries() -> impl Strategy<Value = Entries> {
    let names = subsequence([&SLS[..], &[GLOB]].concat(), 1..3).prop_shuffle();
    let entry = (select(&TARGETS[..]), names);
    let with_distinct_targets =
        |entries: Entries| Vec::from_iter(IndexMap::<_, _>::from_iter(entries));
    prop::collection::vec(entry, 1..3).prop_map(with_distinct_targets)
}

fn section() -> impl Strategy<Value = Section> {
    let drop_ins = prop::collection::btree_map(select(&DROP_INS[..]), entries(), 2..6);
    (entries(), drop_ins).prop_map(|(own_top, drop_ins)| Section { own_top, drop_ins })
}

fn top_text(saltenv: &str, entries: &Entries) -> String {
    let line = |((target, _), names): &(_, _)| format!("  '{target}': {names:?}\n");
    format!(
        "{saltenv}:\n{}",
        entries.iter().map(line).collect::<String>()
    )
}

fn files(sections: &[Section; 3]) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for ((saltenv, root), section) in ENVIRONMENTS.iter().zip(sections) {
        let mut top = top_text(saltenv, &section.own_top);
        if *saltenv == "base" {
            top += "{{ salt.top.get_top('salt://_tops', opts) | yaml(False) }}\n";
        }
        files.push((format!("{root}/top.sls"), top));
        for (name, entries) in &section.drop_ins {
            let path = format!("/srv/salt/_tops/{saltenv}/{name}.top");
            files.push((path, top_text(saltenv, entries)));
        }
        for name in SLS {
            let path = format!("{root}/{}.sls", name.replace('.', "/"));
            files.push((path, format!("{saltenv}/{name}: test.nop\n")));
        }
    }
    files
}

/// By environment, `top.sls` and then the drop-ins by name, in file order, at the first mention.
fn expected_order(sections: &[Section; 3]) -> Vec<String> {
    let mut order = IndexSet::new();
    for ((saltenv, _), section) in ENVIRONMENTS.iter().zip(sections) {
        let mut drop_ins = Vec::from_iter(&section.drop_ins);
        drop_ins.sort_by_key(|(name, _)| format!("{name}.top").into_bytes());
        let drop_ins = drop_ins.into_iter().flat_map(|(_, entries)| entries);
        let entries = section.own_top.iter().chain(drop_ins);
        for name in entries
            .filter(|((_, matches), _)| *matches)
            .flat_map(|(_, names)| names)
        {
            let names = if *name == GLOB { &SLS[3..] } else { &[*name] };
            order.extend(names.iter().map(|name| format!("{saltenv}/{name}")));
        }
    }
    order.into_iter().collect()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn the_order_in_which_files_were_made_and_are_listed_does_not_count(
        sections in [section(), section(), section()],
        seed: u64,
    ) {
        let expected = expected_order(&sections);
        prop_assume!(!expected.is_empty());
        let mut files = files(&sections);
        fastrand::Rng::with_seed(seed).shuffle(&mut files);
        for _ in ["shuffled", "reversed"] {
            let tree = Tree::new();
            for (path, text) in &files {
                tree.write(path, text);
            }
            let results = tree.value("state.highstate");
            prop_assert_eq!(&ids(&results), &expected);
            files.reverse();
        }
    }
}
