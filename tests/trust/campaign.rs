//! Seeded runs under random faults. `CAMPAIGN_RUNS=1000` gives the long form, and
//! `CAMPAIGN_FIRST_SEED` repeats a run.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{host_with, run_with_helpers};

const WORKERS: usize = 4;
const QUBES: [&str; 2] = ["debian-12", "vault"];
/// Several blocks, so that a fault can fall in the middle of the file.
const LINES: usize = 100_000;
const ENTER: &str = "cd /home/trial 2>/dev/null || cd /var/local/trial";

struct Trial {
    faults: Value,
    flags: &'static str,
    /// Shell commands for dom0, while the run is under way.
    disturbance: String,
    is_vault_running: bool,
}

impl Trial {
    fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut trial = Self {
            faults: json!({"calls": [], "qubes": {}}),
            flags: pick(&mut rng, &["", "", "--direct", "--rollback"]),
            disturbance: String::new(),
            is_vault_running: rng.u8(..4) == 0,
        };
        for _ in 0..rng.u8(1..=2) {
            match rng.u8(..3) {
                0 => trial.faults["calls"]
                    .as_array_mut()
                    .unwrap()
                    .push(call_fault(&mut rng)),
                1 => {
                    trial.faults["qubes"][pick(&mut rng, &["vault", "debian-12", "disp-*"])] =
                        qube_fault(&mut rng)
                }
                _ => trial.disturbance += &disturbance(&mut rng),
            }
        }
        trial
    }

    /// Prints each qube's file, and what is left after the following run.
    fn script(&self, seed: u64) -> String {
        let Self {
            flags,
            disturbance,
            faults,
            ..
        } = self;
        let prepare = if self.is_vault_running {
            "qvm-start vault"
        } else {
            ""
        };
        format!(
            r#"no_faults; yes {seed:07} | head -n {LINES} >/srv/salt/payload; {prepare}
            echo '{faults}' >/etc/qubesctl-sandbox/faults.yaml
            reach() {{ until grep -q "$1" /root/events || ! kill -0 $run; do sleep 0.01; done; }}
            start --timeout 4 {flags} --targets debian-12,vault state.highstate >/root/said 2>&1
            {{ :; {disturbance} }} &>/dev/null &
            wait $run; echo $? >/root/code; kill $! 2>/dev/null; wait; no_faults
            qubesctl --skip-dom0 --targets work pillar.items &>>/root/said || echo 'the following run failed'
            leftovers >/root/leftovers
            for qube in debian-12 vault; do
                qvm-unpause $qube 2>/dev/null
                qvm-run -p -u root $qube "{ENTER}; ls -A; uniq -c payload" >/root/$qube
            done; true"#
        )
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn call_fault(rng: &mut Rng) -> Value {
    let (method, calls) = pick(
        rng,
        &[
            ("*", 50),
            ("*", 50),
            ("admin.vm.Create.DispVM", 2),
            ("admin.vm.property.Set", 6),
            ("admin.vm.Start", 4),
            ("admin.vm.Shutdown", 2),
            ("admin.vm.Kill", 2),
        ],
    );
    json!({
        "method": method,
        "nth": rng.u32(1..=calls),
        "times": rng.u32(1..=3),
        "fault": pick(rng, &["empty", "empty", "error", "error", "restart", "restart", "delay", "hang"]),
        "after": rng.bool(),
        "ms": rng.u32(..400),
    })
}

fn qube_fault(rng: &mut Rng) -> Value {
    match rng.u8(..9) {
        0 => json!({"fails_to_boot": true}),
        1 | 2 => json!({"dies_after_ms": rng.u32(..300)}),
        3 => json!({"ignores_shutdown": true}),
        4 => json!({"loses_qrexec": true}),
        5 => json!({"noexec": ["/tmp", "/run", "/dev/shm", pick(rng, &["/var/tmp", "/mnt"])]}),
        6 => json!({"full": {"/tmp": 16}}),
        _ => json!({"cut_after_bytes": 1u32 << rng.u8(..21)}),
    }
}

fn disturbance(rng: &mut Rng) -> String {
    let qube = pick(rng, &QUBES);
    let phase = pick(
        rng,
        &[
            "create", "boot", "push", "render", "apply", "apply", "shutdown",
        ],
    );
    let action = pick(
        rng,
        &[
            "kill -INT $run",
            "kill -INT $run; sleep 0.02; kill -INT $run",
            "kill -TERM $run",
            "kill -KILL $run",
            "kill -KILL $run",
            "qvm-kill $qube",
            "qvm-kill $(disposables)",
            "qvm-pause $qube",
        ],
    );
    format!(
        "qube={qube}; reach '\"{qube}\",\"phase\":\"{phase}\"'; sleep 0.0{:02}; {action};",
        rng.u8(..30)
    )
}

/// A qube that dies just before the rename keeps the new file under another name. That file must
/// be whole, and the qube's next run must remove it.
fn check_unrenamed(host: &crate::Sandbox, qube: &str, name: &str, story: &str) {
    let look = |command: &str| host.in_qube(qube, &format!("{ENTER}; {command}")).ok();
    let lines = look(&format!("wc -l <{name}"));
    assert_eq!(
        lines,
        format!("{LINES}\n"),
        "{qube} has half a file; {story}"
    );
    let again = format!("qubesctl --skip-dom0 --targets {qube} state.highstate");
    host.run(&again).ok();
    assert_eq!(look("ls -A"), "payload\n", "{story}");
    println!("{qube} died just before a rename");
}

/// Returns how the run ended, for the tally.
fn try_seed(host: &crate::Sandbox, seed: u64) -> String {
    let trial = Trial::from_seed(seed);
    let script = trial.script(seed);
    let run = run_with_helpers(host, &script);
    let story = format!("seed {seed}: {script}\n{run}\n{}", host.read("/root/said"));
    assert!(
        run.code == 0 && run.stdout.is_empty(),
        "a hang or a failed check; {story}"
    );

    let events: Vec<Value> = host
        .read("/root/events")
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    let code = host.read("/root/code").trim().to_owned();
    for qube in QUBES {
        let verdict = events
            .iter()
            .find(|event| event["event"] == "verdict" && event["qube"] == qube);
        let is_ok = verdict.is_some_and(|event| event["verdict"] == "ok");
        assert!(is_ok || code != "0", "exit 0 without {qube}; {story}");
        let found = host.read(&format!("/root/{qube}"));
        let mut words: Vec<_> = found.split_whitespace().collect();
        if !is_ok && words.len() == 4 {
            check_unrenamed(host, qube, words.remove(0), &story);
        }
        let ["payload", lines, version] = words[..] else {
            panic!("{qube} has a stray or mixed file: {found}; {story}");
        };
        assert_eq!(lines, LINES.to_string(), "{qube} has half a file; {story}");
        assert!(
            !is_ok || version == format!("{seed:07}"),
            "a false success in {qube}; {story}"
        );
    }
    // What the user had running may have been killed by the trial, but never by us.
    let leftovers = host.read("/root/leftovers");
    let was_vault_struck =
        trial.disturbance.contains("qube=vault") || trial.faults["qubes"]["vault"].is_object();
    let expected = if trial.is_vault_running {
        "vault\n"
    } else {
        ""
    };
    assert!(
        leftovers == expected || (was_vault_struck && leftovers.is_empty()),
        "left: {leftovers}; {story}"
    );
    format!("exit {code}")
}

#[test]
fn no_false_success_hang_half_file_or_leftover() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("CAMPAIGN_FIRST_SEED", 1u64);
    let seeds = Mutex::new(first..first + setting("CAMPAIGN_RUNS", 24));
    let tally = Mutex::new(BTreeMap::<String, u32>::new());
    let work = || {
        // A template's file is on its root volume, where a rollback reaches it.
        let host = host_with(
            "{{ '/home' if grains.id == 'vault' else '/var/local' }}/trial/payload:\n  file.managed:\n    \
             - source: salt://payload\n    - makedirs: True\n    - show_changes: False\n",
        );
        host.write("/srv/salt/payload", "0000000\n".repeat(LINES));
        host.run("qubes-prefs default_shutdown_timeout 1; qubesctl --skip-dom0 --targets debian-12,vault state.highstate").ok();
        while let Some(seed) = { seeds.lock().unwrap().next() } {
            let ending = try_seed(&host, seed);
            *tally.lock().unwrap().entry(ending).or_default() += 1;
        }
    };
    std::thread::scope(|scope| (0..WORKERS).for_each(|_| drop(scope.spawn(work))));
    println!("{:?}", tally.lock().unwrap());
}
