//! Holds what qubesctl did with a table to the rules for every state, and to what Salt did.

use std::fs;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::observe::{self, Answers, Observation};
use crate::table::{self, Case, Table};

/// What a state is there to show. Its ID says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Changes something in the first run, and nothing in the second.
    Changes,
    /// `kept-...` has nothing to do.
    Kept,
    /// `always-...` changes something in every run.
    Always,
    /// `fails-...`
    Fails,
}

impl Role {
    pub fn of(id: &str) -> Self {
        match id.split('-').next() {
            Some("kept") => Self::Kept,
            Some("always") => Self::Always,
            Some("fails") => Self::Fails,
            _ => Self::Changes,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Recording {
    /// Of all that Salt was given.
    digest: String,
    cases: IndexMap<String, IndexMap<String, String>>,
}

pub fn check(name: &str) {
    check_table(name, &Table::load(name));
}

pub fn check_table(name: &str, table: &Table) {
    let mut salt = match table.without_salt {
        None => recorded(name, table),
        Some(_) => IndexMap::new(),
    };
    let ours = observe::with_qubesctl(table);
    let mut faults = Vec::new();
    for (name, case) in &table.cases {
        let mut found = broken_rules(case, &ours[name]);
        found.extend(disagreements(case, &ours[name], salt.swap_remove(name)));
        faults.extend(found.iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Salt's answers. With `RECORD` set, a table that has changed is first run by Salt again.
fn recorded(name: &str, table: &Table) -> IndexMap<String, Answers> {
    let file = table::path(&format!("recorded/{name}.yaml"));
    let input = format!(
        "{:?}",
        (
            table.systemd,
            &table.apt,
            &table.dnf,
            observe::script(table)
        )
    );
    let digest = hex::encode(&Sha256::digest(input)[..6]);
    let mut recording: Recording = fs::read_to_string(&file)
        .map(|text| serde_yaml::from_str(&text).unwrap())
        .unwrap_or_default();
    if recording.digest != digest {
        let python = std::env::var("RECORD")
            .expect("the table has changed: record it (tests/packages/README.md)");
        recording = Recording {
            digest,
            cases: IndexMap::new(),
        };
        for (name, Observation { answers, said, .. }) in observe::with_salt(table, &python) {
            for (key, text) in said.iter().filter(|(key, _)| !key.contains('.')) {
                println!("Salt, {name}, {key}: {:.300}", text.replace('\n', " "));
            }
            let lines = answers
                .into_iter()
                .map(|(key, answer)| (key, answer.to_string()));
            recording.cases.insert(name, lines.collect());
        }
        fs::write(&file, serde_yaml::to_string(&recording).unwrap()).unwrap();
    }
    let decode = |(key, line): (String, String)| (key, serde_json::from_str(&line).unwrap());
    let cases = recording.cases.into_iter();
    cases
        .map(|(name, lines)| (name, lines.into_iter().map(decode).collect()))
        .collect()
}

fn broken_rules(case: &Case, seen: &Observation) -> Vec<String> {
    let mut faults = Vec::new();
    if !seen.written_by_dry_run.is_empty() {
        faults.push(format!("the dry run wrote:\n{}", seen.written_by_dry_run));
    }
    let settled = &json!([true, {}]);
    let is_change = |answer: &Value| answer[0] == true && answer != settled;
    for (id, _) in case.states() {
        let [dry, first, again] =
            ["dry", "first", "again"].map(|run| &seen.answers[&format!("{run} {id}")]);
        let holds = match Role::of(&id) {
            Role::Changes => dry[0].is_null() && is_change(first) && again == settled,
            Role::Kept => [dry, first, again] == [settled; 3],
            Role::Always => dry[0].is_null() && is_change(first) && is_change(again),
            Role::Fails => first[0] == false && again[0] == false && case.says.contains_key(&id),
        };
        if !holds {
            faults.push(format!(
                "{id} is out of its role: {dry}, {first}, {again}\n    {}",
                seen.said[&id]
            ));
        }
    }
    for (key, text) in &case.says {
        if !seen.said[key].contains(text) {
            faults.push(format!(
                "{key} does not say {text:?}:\n    {}",
                seen.said[key]
            ));
        }
    }
    faults
}

fn disagreements(case: &Case, seen: &Observation, salt: Option<Answers>) -> Vec<String> {
    let (mut faults, mut expected) = (Vec::new(), salt.unwrap_or_default());
    for exception in &case.ours {
        for (key, answer) in &exception.answers {
            if expected.insert(key.clone(), answer.clone()).as_ref() == Some(answer) {
                faults.push(format!(
                    "{key} is what Salt gives, although: {}",
                    exception.why
                ));
            }
        }
    }
    for (key, answer) in expected {
        let ours = seen.answers.get(&key).unwrap_or(&Value::Null);
        if *ours != answer {
            faults.push(format!("{key}\n    expected {answer}\n    qubesctl {ours}"));
        }
    }
    faults
}
