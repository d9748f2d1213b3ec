//! Every built-in state and function in a dry run, with arguments made from its declaration.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use qubesctl::data::arguments::{Declared, Shape};
use qubesctl::dispatch::CATALOG;
use qubesctl::engine::FunctionBody;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use crate::sandbox::{Run, Sandbox};

/// What a name or a text may stand for. With one of them, most calls have work to do.
const WORDS: [&str; 6] = [
    "/root/old",
    "/root/directory",
    "/root/new",
    "vault",
    "root",
    "fresh",
];

/// Optional arguments without which a call has nothing to do, or that make it write.
fn inviting(name: &str) -> Option<Value> {
    Some(match name {
        "contents" | "text" | "repl" | "content" | "value" | "comment" => json!("new"),
        "pattern" | "regex" | "match" => json!("old"),
        "ip" => json!("10.0.0.9"),
        "target" => json!("/root/old"),
        "dataset" | "sections" => json!({"a": {"b": "c"}}),
        "add" | "enable" => json!(["fresh"]),
        "label" => json!("red"),
        "makedirs" | "force" | "clean" | "refresh" | "append_if_not_found" | "delete" => {
            json!(true)
        }
        _ => return None,
    })
}

fn arguments(declared: &[Declared], word: &str, is_inviting: bool) -> Map<String, Value> {
    let value = |argument: &Declared| match argument.shape {
        Shape::Required { .. } if is_inviting && inviting(argument.name).is_some() => {
            inviting(argument.name)
        }
        Shape::Required { .. } if argument.name == "source" => Some(json!("/root/old")),
        Shape::Required { type_name } => Some(match type_name {
            "number" | "seconds" => json!(0),
            "flag" => json!(true),
            "mapping" => json!({"a": {"b": "c"}}),
            "mode" => json!("600"),
            _ => json!(word),
        }),
        Shape::Optional { .. } if matches!(argument.name, "name" | "path" | "vmname") => {
            Some(json!(word))
        }
        // A highstate that is called from its own files would render them all again, without end.
        Shape::Optional { .. } if argument.name == "whitelist" => Some(json!("none")),
        Shape::Optional { .. } if is_inviting => inviting(argument.name),
        _ => None,
    };
    let named = |argument: &Declared| Some((argument.name.to_owned(), value(argument)?));
    declared.iter().filter_map(named).collect()
}

/// A package manager is slow to ask, and has work to do for any name that it lacks.
fn variants(name: &str) -> impl Iterator<Item = (&'static str, bool)> + use<> {
    let is_slow = ["gem.", "npm.", "pip.", "pkg.", "firewalld."]
        .iter()
        .any(|module| name.starts_with(module));
    let all = WORDS
        .into_iter()
        .flat_map(|word| [(word, false), (word, true)]);
    all.filter(move |variant| !is_slow || *variant == ("fresh", true))
}

fn host() -> Sandbox {
    let host = Sandbox::with_host("network: none");
    host.write("/root/old", "old\n")
        .write("/root/directory/old", "old\n");
    host
}

/// Changes whenever anything in dom0 is made, removed, replaced or written, but for our scratch
/// files and caches.
fn fingerprint(host: &Sandbox) -> BTreeMap<PathBuf, [i64; 3]> {
    let root = host.directory().join("dom0");
    let is_scratch = |path: &PathBuf| {
        let path = path.strip_prefix("rest").unwrap_or(path);
        ["tmp", "run", "var/tmp", "var/cache"]
            .iter()
            .any(|ours| path.starts_with(ours))
    };
    let describe = |entry: walkdir::DirEntry| {
        let found = entry.path().symlink_metadata().unwrap();
        // The sandbox mounts over directories. What happens in one shows in its entries.
        // It also writes two files anew on every run.
        let is_rewritten = ["etc/hosts", "etc/hostname"]
            .iter()
            .any(|file| entry.path().ends_with(file));
        let time = if is_rewritten {
            [found.size() as i64, 0]
        } else if found.is_dir() {
            [0, 0]
        } else {
            [found.ctime(), found.ctime_nsec()]
        };
        let path = entry.path().strip_prefix(&root).unwrap().to_owned();
        (path, [i64::from(found.mode()), time[0], time[1]])
    };
    let entries = WalkDir::new(&root).into_iter().filter_map(Result::ok);
    entries
        .map(describe)
        .filter(|(path, _)| !is_scratch(path))
        .collect()
}

#[track_caller]
fn run_untouched(host: &Sandbox, command: &str) -> Run {
    host.run("true").ok();
    let before = fingerprint(host);
    let run = host.run(command);
    let after = fingerprint(host);
    let is_touched = |path: &&PathBuf| before.get(*path) != after.get(*path);
    let touched: Vec<_> = before
        .keys()
        .chain(after.keys())
        .filter(is_touched)
        .collect();
    assert!(touched.is_empty(), "{command} touched {touched:#?}");
    const READING: [&str; 9] = [
        "List",
        "Get",
        "GetAll",
        "Info",
        "CurrentState",
        "Available",
        "Assigned",
        "Attached",
        "ListSnapshots",
    ];
    let only_reads = |call: &&String| {
        let verb = call.split('+').next().unwrap().rsplit('.').next().unwrap();
        READING.contains(&verb) || verb.starts_with("CheckWith")
    };
    let writes: Vec<_> = run.calls.iter().filter(|call| !only_reads(call)).collect();
    assert!(writes.is_empty(), "{command} wrote to qubesd: {writes:?}");
    run
}

#[test]
fn no_state_writes() {
    let (host, mut sls) = (host(), include_str!("with_work.sls").to_owned());
    host.write("/srv/salt/files/new", "new\n");
    // A dry run takes earlier states into account, so each of these has a file to itself.
    for file in ["prepend", "replace", "line", "comment", "keyvalue"] {
        host.write(&format!("/root/{file}"), "old\n");
    }
    for state in CATALOG.all_states() {
        for (number, (word, is_inviting)) in variants(state.name).enumerate() {
            let given = arguments(&state.arguments(), word, is_inviting);
            let mut items = vec![json!({"name": word}), json!({"watch": ["changed"]})];
            // A failed requisite would keep the state from running at all.
            items.truncate(if is_inviting { 2 } else { 1 });
            items.extend(given.into_iter().map(|(name, value)| json!({name: value})));
            writeln!(
                sls,
                "{}-{number}: {}",
                state.name,
                json!({state.name: items})
            )
            .unwrap();
        }
    }
    host.write(
        "/srv/salt/all.sls",
        sls + "changed: test.succeed_with_changes\n",
    );
    let run = run_untouched(
        &host,
        "qubesctl --dom0-only --out json state.sls all test=True",
    );
    let printed: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
    let results = printed["local"]
        .as_object()
        .unwrap_or_else(|| panic!("{run}"));
    let is_own = |result: &&Value| result["__id__"].as_str().unwrap().ends_with("-own");
    for result in results.values().filter(is_own) {
        assert!(result["result"].is_null(), "no work: {result}");
    }
    let has_work = |state: &str| {
        let mut results = results.values().filter(|result| result["result"].is_null());
        results.any(|result| {
            result["__id__"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{state}-"))
        })
    };
    // The arguments must have led many states to the point at which a real run writes. Others only
    // look, or need a program that this machine may lack.
    let (busy, idle): (Vec<_>, Vec<_>) = CATALOG
        .all_states()
        .map(|state| state.name)
        .partition(|name| has_work(name));
    assert!(busy.len() > 80, "{idle:?} found no work");
}

/// One file for each call, since one that fails ends its rendering.
fn write_calls(host: &Sandbox, root: &str) {
    let mut names = Vec::new();
    for function in CATALOG.all_functions() {
        let declared = function.arguments();
        let all = variants(function.name)
            .map(|(word, is_inviting)| json!(arguments(&declared, word, is_inviting)).to_string());
        // A command is the author's own, and may do anything.
        let all = all.filter(|_| !function.name.starts_with("cmd."));
        for arguments in all.collect::<std::collections::BTreeSet<_>>() {
            let name = format!("call{}", names.len());
            let call = format!("{{% do salt['{}'](**{arguments}) %}}", function.name);
            host.write(&format!("{root}/{name}.sls"), call);
            names.push(name);
        }
    }
    let top = json!({"base": {"dom0": names}});
    host.write(&format!("{root}/_tops/base/all.top"), top.to_string());
}

#[test]
fn no_function_writes_from_an_sls_or_from_pillar() {
    for root in ["/srv/salt", "/srv/pillar"] {
        let host = host();
        write_calls(&host, root);
        let run = run_untouched(&host, "qubesctl --dom0-only check");
        let said = run.to_string();
        let changing = CATALOG
            .all_functions()
            .filter(|function| matches!(function.body, FunctionBody::Changing(_)));
        let unheld: Vec<_> = changing
            .map(|function| function.name)
            .filter(|name| !said.contains(&format!("{name} was held back")))
            .collect();
        assert!(
            unheld.is_empty(),
            "{root}: {unheld:?} were not reported as held"
        );
        run_untouched(&host, "qubesctl --dom0-only state.highstate test=True");
    }
}
