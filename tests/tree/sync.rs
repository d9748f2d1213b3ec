//! `saltutil.*`: the same tree gives the same cache, however often it is synced.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::Tree;

const CACHE: &str = "/var/cache/salt/minion/extmods";

fn changes(tree: &Tree) -> Value {
    let mut kinds = tree.value("saltutil.sync_all");
    let all = kinds.as_object_mut().unwrap();
    assert_eq!(all.len(), 20);
    all.retain(|_, names| *names != json!([]));
    kinds
}

#[test]
fn modules_of_every_environment_are_synced_once_and_by_content() {
    let tree = Tree::new();
    tree.write("/srv/salt/_modules/a.py", "x = 1\n")
        .write("/srv/extra/_states/b.py", "");
    let both = json!({"modules": ["modules.a"], "states": ["states.b"]});
    assert_eq!(changes(&tree), both);

    let before = tree.fingerprint(CACHE);
    tree.write("/srv/salt/_modules/a.py", "x = 1\n");
    assert_eq!(changes(&tree), json!({}));
    assert_eq!(tree.fingerprint(CACHE), before);

    tree.write("/srv/salt/_modules/a.py", "x = 2\n");
    assert_eq!(changes(&tree), json!({"modules": ["modules.a"]}));
    let copy = tree.path(&format!("{CACHE}/modules/a.py"));
    assert_eq!(fs::read_to_string(&copy).unwrap(), "x = 2\n");

    for _ in 0..2 {
        assert_eq!(tree.value("saltutil.clear_cache"), true);
        assert!(!copy.exists());
    }
    assert_eq!(changes(&tree), both);

    fs::remove_file(tree.path("/srv/salt/_modules/a.py")).unwrap();
    assert_eq!(changes(&tree), json!({}));
    assert!(!copy.exists());
}

#[test]
fn the_stock_modules_are_never_loaded_and_salts_copies_of_them_stay() {
    let tree = Tree::new();
    let salts_copy = format!("{CACHE}/modules/topd.py");
    tree.write("/srv/salt/_modules/topd.py", "raise SystemExit(9)")
        .write("/srv/salt/_grains/whonix.py", "raise SystemExit(9)")
        .write(&salts_copy, "");
    assert_eq!(changes(&tree), json!({}));
    assert_eq!(tree.value("saltutil.clear_cache"), true);
    assert!(tree.path(&salts_copy).exists());
    assert_eq!(tree.value("top.enabled"), json!({}));
    assert_eq!(tree.value("grains.get kernel"), "Linux");
}
