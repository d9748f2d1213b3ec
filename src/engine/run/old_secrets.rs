//! When a secret is changed, a diff shows the old one, which no pillar holds any more.

use crate::data::{Map, Value, secrets};
use crate::engine::{Outcome, Session};

const HIDDEN_LINE: &str = "-<hidden: the new text holds a pillar value>";

/// Hides what a diff removes, if what it keeps or adds is from pillar.
pub fn hide(session: &Session, outcome: &mut Outcome) {
    // A qube's whole result is logged. dom0's is only shown to its owner.
    let mask = match session.distrusts_host() {
        true => secrets::mask,
        false => secrets::mask_certain,
    };
    let mut hide_in = |diff: &mut String| {
        let is_removed = |line: &str| line.starts_with('-') && !line.starts_with("--- ");
        if diff
            .lines()
            .any(|line| !is_removed(line) && mask(line) != line)
        {
            let shown = |line| if is_removed(line) { HIDDEN_LINE } else { line };
            *diff = diff.lines().flat_map(|line| [shown(line), "\n"]).collect();
        }
    };
    each_diff(&mut outcome.changes, &mut hide_in);
    let previews = outcome.previews.iter_mut().filter(|file| !file.is_new);
    previews.for_each(|file| hide_in(&mut file.text));
}

fn each_diff(changes: &mut Map, visit: &mut dyn FnMut(&mut String)) {
    if let Some(Value::Str(diff)) = changes.get_mut("diff") {
        visit(diff);
    }
    for value in changes.values_mut() {
        if let Value::Map(inner) = value {
            each_diff(inner, visit);
        }
    }
}
