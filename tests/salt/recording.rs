//! Records what Salt does with each case, and holds qubesctl to it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::case::{self, Case};
use crate::program::{Qubesctl, Salt};
use crate::{differences, observe};

const CRASHES: [&str; 3] = [
    "panicked at",
    "the template engine cannot run",
    "the template parser cannot read",
];

#[derive(Serialize, Deserialize)]
pub struct Recording {
    case: String,
    digest: String,
    steps: Vec<Value>,
}

fn path(file: &str) -> PathBuf {
    case::directory().join(format!("recorded/{file}.jsonl"))
}

pub fn load(file: &str) -> Result<IndexMap<String, Recording>> {
    let text = match fs::read_to_string(path(file)) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        other => other?,
    };
    let parse = |line| {
        serde_json::from_str(line).map(|recording: Recording| (recording.case.clone(), recording))
    };
    text.lines()
        .map(parse)
        .collect::<Result<_, _>>()
        .with_context(|| path(file).display().to_string())
}

/// Records the new and the changed cases of the named files, or of all files.
pub fn record(files: &[String]) -> Result<()> {
    let files = if files.is_empty() {
        case::file_names()?
    } else {
        files.to_vec()
    };
    let mut salt = Salt::start()?;
    for file in files {
        let mut earlier = load(&file)?;
        let mut lines = String::new();
        for (name, case) in case::load(&file)? {
            let digest = case.digest();
            let recording = match earlier
                .shift_remove(&name)
                .filter(|recording| recording.digest == digest)
            {
                Some(current) => current,
                None => {
                    let steps = observe::run(&case, &mut salt).context(name.clone())?.steps;
                    report(&format!("{file}::{name}"), &steps);
                    Recording {
                        case: name,
                        digest,
                        steps,
                    }
                }
            };
            lines += &serde_json::to_string(&recording)?;
            lines.push('\n');
        }
        fs::write(path(&file), lines)?;
    }
    Ok(())
}

/// Shows Salt's errors, so that a case which fails by mistake is noticed.
fn report(name: &str, steps: &[Value]) {
    let exits: Vec<_> = steps.iter().map(|step| step["exit"].to_string()).collect();
    println!("{name}: exit {}", exits.join(" "));
    for error in steps.iter().filter_map(|step| step.get("error")) {
        println!("    {:.160}", error.to_string());
    }
}

pub fn replay(case: &Case, recorded: Option<Recording>) -> Result<()> {
    let Some(recorded) = recorded.filter(|recording| recording.digest == case.digest()) else {
        bail!("this case is new or has changed: record it (tests/salt/README.md)");
    };
    let observation = observe::run(case, &mut Qubesctl)?;
    let printed = observation.printed;
    // An error's wording is not compared, so a crash could pass for the error that Salt gave.
    ensure!(
        !CRASHES.iter().any(|text| printed.contains(text)),
        "qubesctl crashed:\n{printed}"
    );
    for text in &case.says {
        ensure!(
            printed.contains(text),
            "the output lacks {text:?}:\n{printed}"
        );
    }
    let comparable = |steps: Vec<Value>| -> Value {
        steps
            .into_iter()
            .map(|step| observe::comparable(case, step))
            .collect()
    };
    let (salt, ours) = (comparable(recorded.steps), comparable(observation.steps));
    let expected = differences::expected_answer(case, &salt).with_context(|| {
        let places = differences::list(&salt, &ours);
        format!("qubesctl departs from Salt here (reason it out before you pin it):\n{places}")
    })?;
    ensure!(
        expected == ours,
        "{}\nqubesctl printed:\n{printed:.1500}",
        observe::difference(&expected, &ours)
    );
    Ok(())
}
