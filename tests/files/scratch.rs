//! A throw-away directory in which states run on this machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

pub struct Scratch {
    directory: TempDir,
    /// All that qubesctl gets, besides `PATH`.
    pub environment: Vec<(&'static str, String)>,
    pub config: Value,
    /// Whether what the states mount is gone with the run.
    pub has_own_mounts: bool,
}

/// The result of one state.
#[derive(Debug)]
pub struct Outcome(pub Value);

impl Scratch {
    pub fn new() -> Self {
        // Not in /tmp, which may have no extended attributes.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = directory.path();
        for name in ["etc", "salt", "work"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let config = json!({
            "id": "minion",
            "root_dir": root.join("root"),
            "file_roots": {"base": [root.join("salt")]},
            "pillar_roots": {"base": []},
        });
        Self {
            directory,
            environment: Vec::new(),
            config,
            has_own_mounts: false,
        }
    }

    /// Within the directory that an SLS calls `@WORK@`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every path below `@WORK@`, hidden ones too.
    pub fn listing(&self) -> Vec<String> {
        let work = self.path("");
        let relative = |path: &Path| path.strip_prefix(&work).unwrap().display().to_string();
        let entries = WalkDir::new(&work).min_depth(1).sort_by_file_name();
        entries
            .into_iter()
            .map(|entry| relative(entry.unwrap().path()))
            .collect()
    }

    /// The outcome of the state that ran last.
    pub fn apply(&self, sls: &str) -> Outcome {
        self.apply_all(sls).pop().unwrap()
    }

    pub fn preview(&self, sls: &str) -> Outcome {
        self.preview_all(sls).pop().unwrap()
    }

    /// In the order in which they ran.
    pub fn apply_all(&self, sls: &str) -> Vec<Outcome> {
        self.run(sls, "test=False")
    }

    pub fn preview_all(&self, sls: &str) -> Vec<Outcome> {
        self.run(sls, "test=True")
    }

    pub fn set_pillar(&mut self, pillar: &str) {
        self.write("../pillar/top.sls", "base: {'*': [all]}");
        let file = self.write("../pillar/all.sls", pillar);
        self.config["pillar_roots"]["base"] =
            json!([file.parent().unwrap().canonicalize().unwrap()]);
    }

    fn run(&self, sls: &str, test: &str) -> Vec<Outcome> {
        let work = self.directory.path().join("work");
        self.write(
            "../salt/case.sls",
            sls.replace("@WORK@", work.to_str().unwrap()),
        );
        self.write("../etc/minion", self.config.to_string());
        // The limit turns a hang into a failure.
        let output = Command::new("timeout")
            .arg("60")
            .args(
                self.has_own_mounts
                    .then_some(["unshare", "-m"])
                    .into_iter()
                    .flatten(),
            )
            .args([
                env!("CARGO_BIN_EXE_qubesctl"),
                "--dom0-only",
                "--out=json",
                "-c",
            ])
            .arg(self.directory.path().join("etc"))
            .args(["state.sls", "case", test])
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .envs(self.environment.iter().cloned())
            .output()
            .unwrap();
        let printed: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let states = printed["local"]
            .as_object()
            .unwrap_or_else(|| panic!("{output:?}"));
        let mut states = Vec::from_iter(states.values().cloned());
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        states.into_iter().map(Outcome).collect()
    }
}

/// An SLS of these states, numbered.
pub fn numbered(states: &[impl AsRef<str>]) -> String {
    let lines = states.iter().enumerate();
    lines
        .map(|(number, state)| format!("s{number}: {{{}}}\n", state.as_ref()))
        .collect()
}

impl Outcome {
    fn verdict(&self) -> (Option<bool>, bool) {
        (self.0["result"].as_bool(), self.0["changes"] != json!({}))
    }

    #[track_caller]
    pub fn changed(self) -> Value {
        assert_eq!(self.verdict(), (Some(true), true), "{:#}", self.0);
        self.0["changes"].clone()
    }

    #[track_caller]
    pub fn unchanged(self) {
        assert_eq!(self.verdict(), (Some(true), false), "{:#}", self.0);
    }

    #[track_caller]
    pub fn would_change(self) {
        assert!(self.0["result"].is_null(), "{:#}", self.0);
    }

    /// It failed for this reason, and reports no change.
    #[track_caller]
    pub fn failed_with(self, cause: &str) -> String {
        assert_eq!(self.verdict(), (Some(false), false), "{:#}", self.0);
        let comment = self.0["comment"].as_str().unwrap();
        assert!(comment.contains(cause), "{comment:?} lacks {cause:?}");
        comment.to_owned()
    }
}
