//! Replays the recordings of the original `qvm` states on R4.2 and R4.3.
//!
//! Results, changes, writing calls and the system left behind must be the original's, apart from
//! what `differences` lists. A listed difference that does not occur fails the test too.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, panic};

use serde_json::{Value, json};

use crate::differences;
use crate::run::{Step, host, is_write, run_all};

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn cases_of_r4_2_end_as_they_did() {
    replay_release("4.2");
}

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn cases_of_r4_3_end_as_they_did() {
    replay_release("4.3");
}

fn replay_release(release: &str) {
    let directory =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/recordings/qvm/r{release}"));
    let files = fs::read_dir(directory).unwrap();
    let mut found = BTreeSet::new();
    for file in files.map(|file| file.unwrap().path()) {
        let case: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let name = file.file_stem().unwrap().to_str().unwrap();
        // We wait three minutes there, so it is among the slow tests of `shutdown.rs`.
        if name == "shutdown-stuck" {
            continue;
        }
        // One broken case must not hide the others.
        let seen = panic::catch_unwind(|| replay(release, &case))
            .unwrap_or_else(|_| vec!["an assertion failed".to_owned()]);
        found.extend(
            seen.into_iter()
                .map(|difference| format!("{name}: {}", difference.trim_end())),
        );
    }
    let listed: BTreeSet<_> = differences::of_release(release)
        .map(str::to_owned)
        .collect();
    let (unlisted, gone): (Vec<_>, Vec<_>) = (
        found.difference(&listed).collect(),
        listed.difference(&found).collect(),
    );
    assert!(
        unlisted.is_empty() && gone.is_empty(),
        "not listed: {unlisted:#?}\nlisted but not seen: {gone:#?}"
    );
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn quoted(value: &Value) -> String {
    shlex::try_quote(text(value)).unwrap().into_owned()
}

fn query(call: &Value) -> String {
    let [payload, method, dest, arg] =
        ["payload", "method", "dest", "arg"].map(|key| quoted(&call[key]));
    format!("printf %s {payload} | qubesd-query dom0 {method} {dest} {arg}")
}

/// Returns how our runs differ from the recorded ones.
fn replay(release: &str, case: &Value) -> Vec<String> {
    let host = host(release, case["sls"].as_str().unwrap_or_default());
    // Only this case was recorded with the Qubes pillars, which cost calls of their own.
    if !case["runs"].to_string().contains("pillar.items") {
        host.write(
            "/etc/salt/minion.d/recorded.conf",
            "exclude_ext_pillar: [qvm_features, qvm_prefs, qvm_tags]",
        );
    }
    let mut setup = vec!["set -e; qvm-start sys-firewall".to_owned()];
    setup.extend(items(&case["setup_calls"]).iter().map(query));
    for fault in items(&case["faults"]) {
        host.set_faults(match text(fault) {
            "the qrexec agent of personal never connects" => {
                "qubes: {personal: {fails_to_boot: true}}"
            }
            other => panic!("no stand-in for the fault: {other}"),
        });
        setup.push("qvm-prefs personal qrexec_timeout 1".to_owned());
    }
    let (runs, afterwards) = (items(&case["runs"]), items(&case["state_afterwards"]));
    let command = |run: &Value| {
        let words: Vec<_> = items(&run["args"]).iter().map(quoted).collect();
        format!(
            "qubesctl --dom0-only --retcode-passthrough --out=json {}",
            words.join(" ")
        )
    };
    let commands: Vec<_> = [setup.join("\n")]
        .into_iter()
        .chain(runs.iter().map(command))
        .chain(afterwards.iter().map(query))
        .collect();
    let steps = run_all(&host, &commands);
    assert_eq!(steps[0].code, 0, "{:?}", steps[0]);
    let (ours, replies) = steps[1..].split_at(runs.len());

    let mut differences = compare_writes(runs, ours);
    for (recorded, step) in runs.iter().zip(ours) {
        let seen = if case["sls"].is_string() {
            compare_states(recorded, step)
        } else {
            compare_function(recorded, step)
        };
        differences.extend(
            seen.into_iter()
                .map(|what| format!("{}: {what}", text(&recorded["run"]))),
        );
    }
    for (call, step) in afterwards.iter().zip(replies) {
        let (theirs, ours) = (stable(text(&call["response"])), stable(&step.stdout));
        let [method, arg, dest] = ["method", "arg", "dest"].map(|key| text(&call[key]));
        let what = if theirs == ours {
            continue;
        } else if method == "admin.vm.List" && ours.iter().all(|line| theirs.contains(line)) {
            let lacking = theirs.iter().filter(|line| !ours.contains(line));
            let names = Vec::from_iter(lacking.filter_map(|line| line.split(' ').next()));
            format!("lacks {}", names.join(", "))
        } else {
            format!("is {}", ours.join(", "))
        };
        differences.push(format!("afterwards {method}+{arg} {dest} {what}"));
    }
    differences
}

/// The lines of a reply, without what differs between two fresh systems.
fn stable(reply: &str) -> Vec<&str> {
    let lines = reply
        .trim_start_matches("0\0")
        .lines()
        .map(|line| line.split(" uuid=").next().unwrap());
    Some(lines.collect())
        .filter(|lines: &Vec<_>| !lines.is_empty())
        .unwrap_or(vec!["empty"])
}

/// Compares the calls that changed something, as a set over all runs. Our dry runs must have none.
fn compare_writes(runs: &[Value], ours: &[Step]) -> Vec<String> {
    let effect = |call: &str| {
        let call = call.strip_suffix(" -> ok").filter(|call| is_write(call))?;
        // The two logs spell an empty argument and an empty payload differently.
        let call = call.trim_end_matches(" \"\"").replacen("+ ", " ", 1);
        let words: Vec<_> = call.split(' ').collect();
        Some(match words[0].split('+').next().unwrap() {
            // We poll instead of asking qubesd to wait.
            "admin.vm.Shutdown" => format!("admin.vm.Shutdown {}", words[1]),
            // The payload is a random token.
            "admin.vm.volume.CloneTo" => words[..2].join(" "),
            _ => call,
        })
    };
    let (mut theirs, mut mine) = (BTreeSet::new(), BTreeSet::new());
    for (run, step) in runs.iter().zip(ours) {
        if is_dry(run) {
            assert_eq!(step.writes(), [""; 0], "a dry run wrote");
        } else {
            theirs.extend(items(&run["api_calls"]).iter().map(text).filter_map(effect));
            mine.extend(step.calls.iter().filter_map(|call| effect(call)));
        }
    }
    let missing = theirs
        .difference(&mine)
        .map(|call| format!("no call {call}"));
    missing
        .chain(
            mine.difference(&theirs)
                .map(|call| format!("extra call {call}")),
        )
        .collect()
}

fn is_dry(run: &Value) -> bool {
    items(&run["args"]).contains(&json!("test=True"))
}

fn compare_states(recorded: &Value, step: &Step) -> Vec<String> {
    let mut differences = Vec::new();
    let is_repeat = matches!(text(&recorded["run"]), "second" | "test-after");
    let mut is_vm = true;
    for (key, theirs) in recorded["return"].as_object().unwrap() {
        let id = text(&theirs["__id__"]);
        let ours = step.state(id);
        let has_changes = ours["changes"] != json!({});
        let function = key.rsplit("_|-").next().unwrap();
        is_vm &= function == "vm";
        if is_repeat && has_changes {
            differences.push(format!("{id} has changes again"));
        }
        assert!(
            ours["result"] != false || ours["comment"] != "",
            "a failure gives no cause: {ours:#}"
        );

        // The original's dry run is never true; ours is when nothing would change.
        let expected = if theirs["result"].is_null() && !has_changes {
            &json!(true)
        } else {
            &theirs["result"]
        };
        if ours["result"] != *expected {
            differences.push(format!("{id} is {}", ours["result"]));
        }
        // The original reports no changes for a failure, nor for creating, removing or power.
        let silent = [
            "present", "clone", "absent", "start", "shutdown", "kill", "pause", "unpause", "run",
        ];
        let mut changes = ours["changes"].clone();
        if function == "vm" {
            changes
                .as_object_mut()
                .unwrap()
                .retain(|action, _| !silent.contains(&action.trim_start_matches("qvm.")));
        }
        if theirs["result"] != false && !silent.contains(&function) && changes != theirs["changes"]
        {
            differences.push(format!(
                "{id} {}",
                if has_changes {
                    "has other changes"
                } else {
                    "has no changes"
                }
            ));
        }
        if key.starts_with("test_") && text(&theirs["comment"]).starts_with("truth=") {
            assert_eq!(
                text(&ours["comment"]).split(' ').next(),
                text(&theirs["comment"]).split(' ').next(),
                "{id}"
            );
        }
    }
    if is_vm && is_repeat {
        assert!(
            step.calls.len() as u64 <= recorded["api_call_count"].as_u64().unwrap(),
            "{:#?}",
            step.calls
        );
    }
    differences
}

fn compare_function(recorded: &Value, step: &Step) -> Vec<String> {
    let theirs = &recorded["return"];
    if theirs.is_null() {
        assert!(
            step.code != 0 && step.stderr.contains("nosuch"),
            "{step:#?}"
        );
        return Vec::new();
    }
    let ours = step.returned();
    if theirs.get("retcode").is_none() {
        assert_eq!(ours["qubes"], theirs["qubes"], "{}", recorded["run"]);
        return Vec::new();
    }
    assert_eq!(ours["retcode"] == 1, theirs["retcode"] == 1, "{step:#?}");
    let mut differences = Vec::new();
    if recorded["exit_code"] != step.code {
        differences.push(format!("exit code {}", step.code));
    }
    if ours["stdout"] != theirs["stdout"] {
        differences.push("other text".to_owned());
    }
    differences
}
