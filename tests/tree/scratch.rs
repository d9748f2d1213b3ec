//! A dom0's tree in a throw-away directory, for what needs neither qubesd nor the real `/srv`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::sandbox::Run;

const QUBESCTL: &str = env!("CARGO_BIN_EXE_qubesctl");

/// Paths are given, and shown in the output, as a dom0 has them.
pub struct Tree(TempDir);

impl Tree {
    /// With the `top.sls` files that we ship, and nothing enabled.
    pub fn new() -> Self {
        // A tmpfs lists files by their age, so there a test can choose the order of a listing.
        let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let tree = Self(directory.unwrap());
        let root = |path| {
            fs::create_dir_all(tree.path(path)).unwrap();
            [tree.path(path)]
        };
        let config = json!({
            "id": "dom0",
            "root_dir": tree.0.path(),
            "topd_dir_name": "_tops",
            "file_roots": {
                "extra": root("/srv/extra"),
                "user": root("/srv/user_salt"),
                "base": root("/srv/salt"),
            },
            "pillar_roots": {"base": root("/srv/pillar"), "user": root("/srv/user_pillar")},
        });
        tree.write("/etc/salt/minion", config.to_string())
            .write("/srv/salt/top.sls", include_str!("../../srv/salt/top.sls"))
            .write(
                "/srv/pillar/top.sls",
                include_str!("../../srv/pillar/top.sls"),
            );
        tree
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path.trim_start_matches('/'))
    }

    fn with_parents(&self, path: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.with_parents(path), content).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        symlink(self.path(target), self.with_parents(path)).unwrap();
        self
    }

    pub fn configure(&self, options: &str) -> &Self {
        self.write("/etc/salt/minion.d/test.conf", options)
    }

    pub fn drop_in(&self, name: &str, top: &str) -> &Self {
        self.write(&format!("/srv/salt/_tops/{name}.top"), top)
    }

    pub fn run(&self, line: &str) -> Run {
        self.run_with(&mut Command::new(QUBESCTL), line)
    }

    /// Also returns the system calls of its main thread.
    pub fn trace(&self, line: &str) -> (Run, String) {
        let calls = self.path("calls");
        let mut strace = Command::new("strace");
        let run = self.run_with(strace.arg("-o").arg(&calls).arg(QUBESCTL), line);
        (run, fs::read_to_string(calls).unwrap())
    }

    fn run_with(&self, program: &mut Command, line: &str) -> Run {
        let output = program
            .args(["--dom0-only", "-c"])
            .arg(self.path("/etc/salt"))
            .args(shlex::split(line).unwrap())
            .output()
            .unwrap();
        let root = self.0.path().to_str().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(root, "");
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            calls: Vec::new(),
        }
    }

    /// What a function that must succeed returns.
    #[track_caller]
    pub fn value(&self, line: &str) -> Value {
        returned(self.run(&format!("--out=json {line}")))
    }

    /// Changes whenever anything below a directory is made, removed, replaced or written.
    pub fn fingerprint(&self, directory: &str) -> BTreeMap<PathBuf, [i64; 3]> {
        let describe = |entry: walkdir::DirEntry| {
            let found = entry.path().symlink_metadata().unwrap();
            let marks = [found.ino() as i64, found.ctime(), found.ctime_nsec()];
            (entry.into_path(), marks)
        };
        let entries = WalkDir::new(self.path(directory)).into_iter();
        entries.map(Result::unwrap).map(describe).collect()
    }
}

#[track_caller]
pub fn returned(run: Run) -> Value {
    serde_json::from_str::<Value>(&run.ok()).unwrap()["local"].take()
}

/// The IDs of a state run's result, in the order in which they ran.
pub fn ids(results: &Value) -> Vec<&str> {
    let mut states: Vec<_> = results.as_object().unwrap().values().collect();
    states.sort_by_key(|state| state["__run_num__"].as_u64());
    let ids = states.into_iter().map(|state| state["__id__"].as_str());
    ids.map(Option::unwrap).collect()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}
