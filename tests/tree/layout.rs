//! Rules for the source code itself.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// Each part of the product, with those that it may import: docs/architecture.md, from the bottom up.
const LAYERS: [(&str, &str); 12] = [
    ("data", ""),
    ("system", "data"),
    ("render", "data system"),
    ("tree", "data system render"),
    ("qubes", "data system render tree"),
    ("extensions", "data system render tree"),
    ("engine", "data system render tree extensions"),
    ("output", "data system engine"),
    ("modules", "data system render tree qubes extensions engine"),
    ("states", "data system render tree qubes extensions engine"),
    (
        "dispatch",
        "data system render tree qubes extensions engine output modules states",
    ),
    (
        "cli",
        "data system render tree qubes extensions engine output modules states dispatch",
    ),
];

/// By path below `src`, without comments and unit tests. The sandbox is no part of the product.
fn product() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(&root).ok()?.to_str()?.to_owned();
        (path.ends_with(".rs") && !path.starts_with("bin/")).then_some(())?;
        let text = fs::read_to_string(entry.path()).unwrap();
        let lines = text.split("#[cfg(test)]\nmod ").next()?.lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//"));
        Some((path, Vec::from_iter(code).join("\n")))
    };
    WalkDir::new(&root)
        .into_iter()
        .map(Result::unwrap)
        .filter_map(read)
        .collect()
}

fn first_word(text: &str) -> &str {
    let mut words = text
        .trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}

/// What the code names at the top of the crate, be it as `crate::a`, `crate::{a, b::c}` or through `super`.
fn top_level_names<'a>(path: &str, code: &'a str) -> Vec<&'a str> {
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let mut names = Vec::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in code.split(root.as_str()).skip(1) {
            names.push(first_word(rest));
            let mut open = 0;
            for (place, mark) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
                open += i32::from(mark == '{') - i32::from(mark == '}');
                match (open, mark) {
                    (0, _) => break,
                    (1, '{' | ',') => names.push(first_word(&rest[place + 1..])),
                    _ => {}
                }
            }
        }
    }
    names
}

#[test]
fn imports_are_found_however_they_are_written() {
    let code = "use crate::{cli, data::{a, b}, modules::x};\nfn f() { super::super::dispatch::g(crate::qubes::H) }";
    let mut found = top_level_names("states/file.rs", code);
    found.retain(|name| !name.is_empty());
    assert_eq!(found, ["cli", "data", "modules", "qubes", "dispatch"]);
}

#[test]
fn imports_point_down() {
    let mut wrong = Vec::new();
    for (path, code) in product() {
        if code.contains("#[path") || code.contains("bin/qubesctl-sandbox") {
            wrong.push(format!(
                "{path} reaches outside its module, or into the sandbox"
            ));
        }
        let Some((own, _)) = path.split_once('/') else {
            continue;
        };
        let (_, allowed) = LAYERS.iter().find(|(name, _)| *name == own).expect(own);
        // The macros that declare states and functions are expanded where those are.
        for name in top_level_names(&path, &code.replace("$crate::", "")) {
            let is_layer = LAYERS.iter().any(|(layer, _)| *layer == name);
            if is_layer && name != own && !allowed.split(' ').any(|below| below == name) {
                wrong.push(format!("{path} imports {name}"));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn no_two_types_share_a_name() {
    let product = product();
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    for (path, code) in &product {
        for line in code.lines() {
            // Those of `arguments!` are indented once. An indented `type` belongs to a trait.
            let item = line
                .strip_prefix("    ")
                .filter(|item| !item.starts_with("type "));
            let mut words = item
                .unwrap_or(line)
                .split(' ')
                .skip_while(|word| word.starts_with("pub"));
            if let (Some("struct" | "enum" | "trait" | "type"), Some(name)) =
                (words.next(), words.next())
                && name.starts_with(char::is_uppercase)
            {
                homes.entry(first_word(name)).or_default().push(path);
            }
        }
    }
    assert!(homes.contains_key("Permit") && homes.contains_key("TopNames"));
    homes.retain(|_, paths| paths.len() > 1);
    assert!(homes.is_empty(), "{homes:#?}");
}
