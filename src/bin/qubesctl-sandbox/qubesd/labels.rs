//! Labels: the colours of qubes.

use std::collections::BTreeMap;

use super::call::{Call, Refusal, Reply, done, lines, refuse, require};
use super::model::{Label, Model};

const STOCK: [(&str, &str); 8] = [
    ("red", "0xcc0000"),
    ("orange", "0xf57900"),
    ("yellow", "0xedd400"),
    ("green", "0x73d216"),
    ("gray", "0x555555"),
    ("blue", "0x3465a4"),
    ("purple", "0x75507b"),
    ("black", "0x000000"),
];

pub fn stock() -> BTreeMap<u32, Label> {
    (1..)
        .zip(STOCK.map(|(name, color)| Label {
            name: name.into(),
            color: color.into(),
        }))
        .collect()
}

pub fn answer(model: &mut Model, call: &Call, action: &str) -> Reply {
    let name = call.argument.as_str();
    let found = model.labels.iter().find(|(_, label)| label.name == name);
    require(action == "Create" || call.payload.is_empty())?;
    match (action, found) {
        ("List", _) if name.is_empty() => lines(model.labels.values().map(|label| &label.name)),
        ("Get", Some((_, label))) => Ok(label.color.clone()),
        ("Index", Some((index, _))) => Ok(index.to_string()),
        ("Create", Some(_)) => refuse("QubesValueError", "label already exists"),
        ("Create", None) => {
            let color = call.payload.trim();
            let digits = color.strip_prefix("0x").unwrap_or_default();
            require(digits.len() == 6 && digits.chars().all(|c| c.is_ascii_hexdigit()))?;
            let index = model.labels.keys().max().map_or(1, |last| last + 1);
            model.labels.insert(
                index,
                Label {
                    name: name.into(),
                    color: color.into(),
                },
            );
            done()
        }
        ("Remove", Some((&index, _))) => {
            require(index as usize > STOCK.len())?;
            if model.users("label", name).next().is_some() {
                return refuse("QubesException", "label still in use");
            }
            model.labels.remove(&index);
            done()
        }
        ("Get" | "Index" | "Remove", None) => refuse("QubesValueError", ""),
        _ => Err(Refusal::Silence),
    }
}

impl Model {
    /// By name or by index.
    pub fn label(&self, text: &str) -> Result<&Label, Refusal> {
        match self
            .labels
            .iter()
            .find(|(index, label)| label.name == text || index.to_string() == text)
        {
            Some((_, label)) => Ok(label),
            None => refuse(
                "QubesLabelNotFoundError",
                format!("Label does not exist: {text}"),
            ),
        }
    }
}
