//! Several steps in one life of a sandbox, each with its own output and Admin API calls.

use serde_json::Value;

use crate::sandbox::Sandbox;

pub const RELEASES: [&str; 2] = ["4.2", "4.3"];
pub const APPLY: &str = "qubesctl --dom0-only --retcode-passthrough --out=json state.apply case";
pub const DRY_RUN: &str =
    "qubesctl --dom0-only --retcode-passthrough --out=json state.apply case test=True";

/// A call that marks the end of a step in the log of calls.
const MARK: &str = "admin.label.Get+end-of-step";

#[derive(Debug)]
pub struct Step {
    pub code: i64,
    pub stdout: String,
    pub stderr: String,
    pub calls: Vec<String>,
}

pub fn host(release: &str, sls: &str) -> Sandbox {
    let host = Sandbox::with_host(&format!("release: '{release}'"));
    host.write("/srv/salt/case.sls", sls);
    host
}

pub fn run_all(host: &Sandbox, commands: &[impl AsRef<str>]) -> Vec<Step> {
    let (method, argument) = MARK.split_once('+').unwrap();
    let mut script = String::from("mkdir -p /steps; cd /steps\n");
    for (number, command) in commands.iter().enumerate() {
        script += &format!(
            "( {}\n) >{number}.out 2>{number}.err; echo $? >{number}.code; qubesd-query -e dom0 {method} dom0 {argument}\n",
            command.as_ref()
        );
    }
    let run = host.run(&script);
    let calls = run.calls.split(|call| call.starts_with(MARK));
    let step = |(number, calls): (usize, &[String])| Step {
        code: host
            .read(&format!("/steps/{number}.code"))
            .trim()
            .parse()
            .unwrap(),
        stdout: host.read(&format!("/steps/{number}.out")),
        stderr: host.read(&format!("/steps/{number}.err")),
        calls: calls.to_vec(),
    };
    assert_eq!(run.code, 0, "{run}");
    calls.take(commands.len()).enumerate().map(step).collect()
}

pub fn run<const N: usize>(host: &Sandbox, commands: [&str; N]) -> [Step; N] {
    run_all(host, &commands).try_into().unwrap()
}

/// Any call that is not known to read only counts as a write.
pub fn is_write(call: &str) -> bool {
    let method = call.split(['+', ' ']).next().unwrap();
    let reads = [
        "List",
        "Get",
        "GetAll",
        "Info",
        "CurrentState",
        "Available",
        "Assigned",
        "CheckWithTemplate",
    ];
    !reads.contains(&method.rsplit('.').next().unwrap())
}

impl Step {
    #[track_caller]
    pub fn returned(&self) -> Value {
        let printed: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"));
        printed["local"].clone()
    }

    #[track_caller]
    pub fn states(&self) -> Vec<Value> {
        self.returned()
            .as_object()
            .unwrap_or_else(|| panic!("{self:#?}"))
            .values()
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> Value {
        self.states()
            .into_iter()
            .find(|state| state["__id__"] == id)
            .unwrap_or_else(|| panic!("no {id} in {self:#?}"))
    }

    /// Asserts that a state failed, with these words in its comment.
    #[track_caller]
    pub fn failed(&self, id: &str, words: &str) -> Value {
        let state = self.state(id);
        assert!(
            state["result"] == false && state["comment"].as_str().unwrap().contains(words),
            "{state:#}"
        );
        state
    }

    pub fn writes(&self) -> Vec<&str> {
        self.calls
            .iter()
            .map(String::as_str)
            .filter(|call| is_write(call))
            .collect()
    }
}
