//! A case that differs from Salt pins our answer, as changes to Salt's.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::case::Case;

/// Stands for a key that Salt's answer has and ours does not.
const ABSENT: &str = "(absent)";

/// Salt's answer, with what the case says of ours.
pub fn expected_answer(case: &Case, salt: &Value) -> Result<Value> {
    ensure!(
        case.differs.is_some() != case.ours.is_empty(),
        "`differs` and `ours` go together (tests/salt/README.md)"
    );
    let mut expected = salt.clone();
    for (place, value) in &case.ours {
        ensure!(
            salt.pointer(place) != Some(value),
            "Salt agrees with {place}"
        );
        replace(&mut expected, place, value).with_context(|| place.clone())?;
    }
    let is_error = |answer: &Value, step: usize| answer[step].get("error").is_some();
    let only_we_refuse = |step| is_error(&expected, step) && !is_error(salt, step);
    ensure!(
        !case.says.is_empty() || !(0..case.run.len()).any(only_we_refuse),
        "an error of ours alone needs `says`"
    );
    expected.sort_all_objects();
    Ok(expected)
}

fn replace(answer: &mut Value, place: &str, value: &Value) -> Result<()> {
    let (parent, key) = place.rsplit_once('/').context("it must start with /")?;
    let key = key.replace("~1", "/").replace("~0", "~");
    match answer.pointer_mut(parent) {
        Some(Value::Object(map)) if value == ABSENT => {
            map.shift_remove(&key).context("Salt lacks it too")?;
        }
        Some(Value::Object(map)) => _ = map.insert(key, value.clone()),
        Some(Value::Array(items)) => {
            let item = items.get_mut(key.parse::<usize>()?);
            *item.context("the list is shorter")? = value.clone();
        }
        _ => bail!("Salt's answer has no such place"),
    }
    Ok(())
}

/// The places where two answers differ, as lines for `ours`.
pub fn list(salt: &Value, ours: &Value) -> String {
    let mut lines = String::new();
    compare("", Some(salt), Some(ours), &mut lines);
    lines
}

fn compare(place: &str, salt: Option<&Value>, ours: Option<&Value>, lines: &mut String) {
    match (salt, ours) {
        _ if salt == ours => {}
        (Some(Value::Object(salt)), Some(Value::Object(ours)))
            if salt.contains_key("error") == ours.contains_key("error") =>
        {
            let ours_alone = ours.keys().filter(|key| !salt.contains_key(*key));
            for key in salt.keys().chain(ours_alone) {
                let place = format!("{place}/{}", key.replace('~', "~0").replace('/', "~1"));
                compare(&place, salt.get(key), ours.get(key), lines);
            }
        }
        (Some(Value::Array(salt)), Some(Value::Array(ours))) if salt.len() == ours.len() => {
            for (index, (salt, ours)) in salt.iter().zip(ours).enumerate() {
                compare(&format!("{place}/{index}"), Some(salt), Some(ours), lines);
            }
        }
        _ => {
            let show = |value: Option<&Value>| value.map_or(ABSENT.to_owned(), Value::to_string);
            *lines += &format!("    {place}: {}  # Salt: {:.300}\n", show(ours), show(salt));
        }
    }
}
