//! Seeded runs under random faults. `CAMPAIGN_RUNS=1000` gives the long form, and
//! `CAMPAIGN_FIRST_SEED` repeats a run. `trial.rs` makes a run from a seed; this file judges it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::Value;

use crate::sandbox::Sandbox;
use crate::trial::{LINES, Owner, STEPS, TREE, Trial};
use crate::{host_with, run_with_helpers};

/// A run mostly waits, for a timeout or a late commit, so many share a core.
const MOST_WORKERS: u64 = 8;

/// One host, on which seeds run one after the other.
struct Bench {
    host: Sandbox,
    /// What the template's owner last wrote into it.
    owners_version: String,
}

impl Bench {
    fn new() -> Self {
        let host = host_with(TREE);
        host.write("/srv/salt/steps.sls", STEPS);
        host.write("/srv/salt/payload", "0000000\n".repeat(LINES));
        host.write("/srv/salt/version", "0000000");
        host.run("qubesctl --skip-dom0 --targets debian-12,vault state.highstate")
            .ok();
        let owners_version = String::new();
        Self {
            host,
            owners_version,
        }
    }

    /// Returns what happened, for the tally.
    fn try_seed(&mut self, seed: u64) -> Vec<String> {
        let (trial, version) = (Trial::from_seed(seed), format!("{seed:07}"));
        let script = trial.script(&version);
        let run = run_with_helpers(&self.host, &script);
        let read = |name: &str| self.host.read(&format!("/root/{name}"));
        let (said, code) = (read("said"), read("code").trim().to_owned());
        let story = format!("seed {seed}: {script}\n{run}\n{said}");
        assert!(
            run.code == 0 && run.stdout.is_empty(),
            "a hang or a failed check; {story}"
        );

        let events = read("events");
        let events = Vec::from_iter(
            events
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok()),
        );
        let mut happenings = vec![format!("exit {code}")];
        for qube in ["debian-12", "vault"] {
            let is_ok = events.iter().any(|event| {
                event["event"] == "verdict" && event["qube"] == qube && event["verdict"] == "ok"
            });
            assert!(is_ok || code != "0", "exit 0 without {qube}; {story}");
            let found = read(qube);
            let found: BTreeMap<_, _> = found
                .lines()
                .filter_map(|line| line.split_once(' '))
                .collect();
            let of = |file| found.get(file).copied().unwrap_or_default();
            let payload = Vec::from_iter(of("payload").split_whitespace());
            assert!(
                payload.len() == 2 && payload[0] == LINES.to_string(),
                "{qube} has half a file: {found:?}; {story}"
            );
            assert!(
                !is_ok || [payload[1], of("finished")] == [&version; 2],
                "a false success in {qube}: {found:?}; {story}"
            );
            // A qube that dies just before the rename keeps the new file under another name.
            assert!(
                of("stray").is_empty() || (!is_ok && of("stray") == LINES.to_string()),
                "{qube} has a stray file: {found:?}; {story}"
            );
            if qube == "vault" {
                continue;
            }
            if trial.owner != Owner::Away {
                self.owners_version.clone_from(&version);
            }
            assert_eq!(
                of("owner"),
                self.owners_version,
                "the owner's file is lost; {story}"
            );
            if of("begun") != of("finished") {
                // The template died with nobody left to put it back, and its owner then booted it.
                let is_beyond_us = trial.owner != Owner::Away
                    && trial.strikes(qube)
                    && !events.iter().any(|event| event["event"] == "end");
                assert!(
                    is_beyond_us && said.contains("qvm-volume revert"),
                    "a torn root: {found:?}; {story}"
                );
                happenings.push("torn with no run alive, and reported".to_owned());
            }
        }
        check_power(&trial, code == "0", &read("leftovers"), &said, &story);
        happenings.extend(trial.restarts().then(|| "with --restart".to_owned()));
        let remarks = [
            ("step 'template'", "with steps"),
            ("the root volume is back", "root put back"),
            ("waiting for the running state", "state waited out"),
            ("a run that was killed", "leftover reported"),
        ];
        let made = remarks.iter().filter(|(text, _)| said.contains(text));
        happenings.extend(made.map(|(_, name)| name.to_string()));
        happenings
    }
}

/// What the user had running stays up, and whatever else does has been named with its command.
fn check_power(trial: &Trial, has_succeeded: bool, leftovers: &str, said: &str, story: &str) {
    let users = [
        ("vault", trial.is_vault_running),
        ("debian-12", trial.owner == Owner::StaysIn),
    ];
    for (qube, _) in users.into_iter().filter(|(_, is_users)| *is_users) {
        // A restart that a fault breaks off fails the run.
        let may_be_down =
            trial.strikes(qube) || (qube == "vault" && trial.restarts() && !has_succeeded);
        assert!(
            may_be_down || leftovers.lines().any(|left| left == qube),
            "{qube} was shut down; {story}"
        );
    }
    for left in leftovers.lines() {
        let is_named = said.contains(&format!("`qvm-shutdown --wait {left}`"));
        assert!(
            is_named || users.contains(&(left, true)),
            "{left} is left; {story}"
        );
    }
}

#[test]
fn no_false_success_hang_torn_root_lost_work_or_leftover() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, runs) = (
        setting("CAMPAIGN_FIRST_SEED", 1u64),
        setting("CAMPAIGN_RUNS", 24),
    );
    let seeds = Mutex::new(first..first + runs);
    let tally = Mutex::new(BTreeMap::<String, u32>::new());
    let work = || {
        let mut bench = Bench::new();
        while let Some(seed) = { seeds.lock().unwrap().next() } {
            for happening in bench.try_seed(seed) {
                *tally.lock().unwrap().entry(happening).or_default() += 1;
            }
        }
    };
    let workers = (runs / 8).clamp(1, MOST_WORKERS);
    std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
    println!("{:?}", tally.lock().unwrap());
}
