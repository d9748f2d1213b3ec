//! Runs a table in a new qube, with qubesctl or with Salt, and collects the answers.

use std::process::Command;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, dnf5_root};
use crate::table::{self, Published, Table};

const QUBE: &str = "debian-12";
const SEPARATOR: &str = "\n@@@ ";

/// By `dry ID`, `first ID`, `again ID`, `look` and the line of a call.
pub type Answers = IndexMap<String, Value>;

#[derive(Default)]
pub struct Observation {
    pub answers: Answers,
    /// The comments and warnings of the first run by ID, and the errors by call.
    pub said: IndexMap<String, String>,
    pub written_by_dry_run: String,
}

/// What runs in the qube. `driver.sh` defines the commands.
pub fn script(table: &Table) -> String {
    let quote = |text: &str| shlex::try_quote(text).unwrap().into_owned();
    let mut script = format!("prepare {}\nstart\n", quote(&table.setup));
    for (name, case) in &table.cases {
        let look = case.look.as_ref().unwrap_or(&table.look);
        script += &format!("name={name}; prepare {}\n", quote(&case.before));
        if !case.sls.is_empty() {
            script += &format!("apply {} {}\n", quote(&case.sls), quote(look));
        }
        for line in &case.calls {
            script += &format!("ask {} {line}\n", quote(line));
        }
    }
    script
}

pub fn with_qubesctl(table: &Table) -> IndexMap<String, Observation> {
    let host = host(table, "");
    let send = "in_qube 'install /dev/stdin /run/test/qubesctl' <$(command -v qubesctl)";
    let remove_python = match table.python {
        true => "",
        false => "in_qube 'rm -f /usr/bin/python*; ! command -v python3' </dev/null",
    };
    let run = host.run(&in_dom0(table, &format!("{send}\n{remove_python}")));
    assert_eq!(run.code, 0, "{}", run.stderr);
    parse(&run.stdout, |stdout, stderr| {
        (stdout.to_owned(), stderr.to_owned())
    })
}

/// Salt's packages are copied into the qube, whose own Python runs them.
pub fn with_salt(table: &Table, python: &str) -> IndexMap<String, Observation> {
    let ask = [
        "-c",
        "import sysconfig; print(sysconfig.get_path('purelib'))",
    ];
    let packages = Command::new(python).args(ask).output().unwrap().stdout;
    let packages = String::from_utf8(packages).unwrap();
    let host = host(
        table,
        &format!("mounts: {{/opt/salt: {}}}", packages.trim()),
    );
    host.write(
        "/root/real_salt.py",
        std::fs::read(table::path("../salt/real_salt.py")).unwrap(),
    );
    let send = "tar -c -C /opt salt -C /root real_salt.py | in_qube 'tar -x -C /run/test'";
    let output = host
        .command(&["bash", "-c", &in_dom0(table, send)])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    parse(&String::from_utf8_lossy(&output.stdout), |reply, _| {
        let reply: Value = serde_json::from_str(reply).unwrap();
        let text = |key| reply[key].as_str().unwrap().to_owned();
        (text("stdout"), text("stderr"))
    })
}

fn host(table: &Table, more: &str) -> Sandbox {
    let features = if table.systemd {
        "sandbox-systemd: 1"
    } else {
        ""
    };
    let root = table.dnf5.then(dnf5_root);
    let root = root.map_or_else(String::new, |root| format!("root: {root:?}"));
    let host = Sandbox::with_host(&format!(
        "qubes: {{{QUBE}: {{features: {{{features}}}, {root}}}}}\n{more}"
    ));
    if !table.apt.is_empty() {
        host.apt_repository(
            QUBE,
            &Vec::from_iter(table.apt.iter().map(Published::package)),
        );
    }
    if !table.dnf.is_empty() {
        host.dnf_repository(
            QUBE,
            &Vec::from_iter(table.dnf.iter().map(Published::package)),
        );
    }
    host.write(
        "/root/script",
        format!("{}\n{}", include_str!("driver.sh"), script(table)),
    );
    host
}

fn in_dom0(table: &Table, send_program: &str) -> String {
    // A qube may not touch a packet filter, so the new namespace gets a user namespace to own it.
    let wrapper = if table.own_network {
        "unshare --map-root-user --net "
    } else {
        ""
    };
    format!(
        "set -e; in_qube() {{ qvm-run -p -u root {QUBE} \"$1\"; }}
         in_qube 'mkdir /run/test; cat >/run/test/script' </root/script
         {send_program}
         in_qube '{wrapper}bash /run/test/script' </dev/null"
    )
}

/// `streams` gives a call's standard output and error from what `call` printed on the two.
fn parse(
    transcript: &str,
    streams: impl Fn(&str, &str) -> (String, String),
) -> IndexMap<String, Observation> {
    let mut cases = IndexMap::<String, Observation>::new();
    for section in transcript.split(SEPARATOR).skip(1) {
        let (heading, body) = section.split_once('\n').unwrap();
        let (name, step) = heading.split_once(' ').unwrap();
        let case = cases.entry(name.to_owned()).or_default();
        match (step, body.split_once('\0')) {
            ("written", None) => body.clone_into(&mut case.written_by_dry_run),
            (_, None) => drop(case.answers.insert(step.to_owned(), body.into())),
            (_, Some((stdout, stderr))) => {
                let (stdout, stderr) = streams(stdout, stderr);
                case.note_call(step, &stdout, stderr);
            }
        }
    }
    cases
}

impl Observation {
    fn note_call(&mut self, step: &str, stdout: &str, stderr: String) {
        let printed = serde_json::from_str::<Value>(&without_python_release(stdout))
            .ok()
            .map(|mut all| all["local"].take());
        if !["dry", "first", "again"].contains(&step) {
            self.answers
                .insert(step.to_owned(), printed.unwrap_or("error".into()));
            self.said
                .insert(step.to_owned(), format!("{stdout}{stderr}"));
            return;
        }
        let Some(Value::Object(states)) = printed else {
            panic!("the {step} run gave no states:\n{stdout}{stderr}");
        };
        for (tag, state) in states {
            let id = tag.split("_|-").nth(1).unwrap();
            self.answers.insert(
                format!("{step} {id}"),
                json!([state["result"], state["changes"]]),
            );
            if step == "first" {
                let comment = state["comment"].as_str().unwrap_or_default();
                let warnings = state
                    .get("warnings")
                    .map(Value::to_string)
                    .unwrap_or_default();
                self.said
                    .insert(id.to_owned(), format!("{comment}{warnings}"));
            }
        }
    }
}

/// Turns `"Python 3.11.2"` into `"Python 3"`, which holds on every machine.
fn without_python_release(json: &str) -> String {
    let release = fancy_regex::Regex::new(r#""Python 3[.0-9]+""#).unwrap();
    release.replace_all(json, r#""Python 3""#).into_owned()
}
