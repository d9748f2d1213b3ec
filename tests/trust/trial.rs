//! One run of the fault campaign: its command, its faults, and what the template's owner does.

use fastrand::Rng;
use serde_json::{Value, json};

/// Several blocks, so that a fault can fall in the middle of the file.
pub const LINES: usize = 100_000;

/// A template's files are on its root volume. A root is torn if `begun` and `finished` differ.
pub const TREE: &str = "
{% set place = '/home/trial' if grains.id == 'vault' else '/var/local/trial' %}
{% import_text 'version' as version %}
{{ place }}/payload:
  file.managed:
    - source: salt://payload
    - makedirs: True
    - show_changes: False
work:
  cmd.run:
    - name: echo {{ version }} >begun; sleep 0.1; echo {{ version }} >finished
    - cwd: {{ place }}
";

pub const STEPS: &str = "
template:
  salt.state: [tgt: debian-12, highstate: True]
app:
  salt.state: [tgt: vault, highstate: True, require: [salt: template]]
";

const HIGHSTATE: &str = "--skip-dom0 --targets debian-12,vault state.highstate";

/// Prints a line for each file of the trial, and makes the next one begin with a whole root.
const INSPECT: &str = r#"cd /home/trial 2>/dev/null || cd /var/local/trial
    echo payload $(uniq -c payload); for f in begun finished owner; do echo $f $(cat $f 2>/dev/null); done
    for f in $(ls -A | grep -vxE "payload|begun|finished|owner"); do echo stray $(wc -l <$f); rm $f; done
    cp begun finished"#;

/// What the template's owner does between this run and the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Away,
    /// Writes a file in it, and shuts it down.
    Visits,
    /// Writes a file in it, and leaves it running.
    StaysIn,
}

pub struct Trial {
    faults: Value,
    command: String,
    /// Shell commands for dom0, while the run is under way.
    disturbance: String,
    pub is_vault_running: bool,
    pub owner: Owner,
}

impl Trial {
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let flags = pick(&mut rng, &["", "", "--direct", "--rollback"]);
        let command = pick(&mut rng, &[HIGHSTATE, HIGHSTATE, "state.sls steps"]);
        let is_vault_running = rng.u8(..3) == 0;
        let restart = if is_vault_running && rng.bool() {
            "--restart"
        } else {
            ""
        };
        let commit_ms = pick(&mut rng, &[0, 0, 150]);
        let mut trial = Self {
            faults: json!({"calls": [], "qubes": {"*": {"cut_when": null}, "debian-1?": {"commit_ms": commit_ms}}}),
            command: format!("{flags} {restart} {command}"),
            disturbance: String::new(),
            is_vault_running,
            owner: pick(
                &mut rng,
                &[Owner::Away, Owner::Away, Owner::Visits, Owner::StaysIn],
            ),
        };
        for _ in 0..rng.u8(1..=2) {
            match rng.u8(..4) {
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
        if trial.disturbance.contains("/run/cut") {
            trial.faults["qubes"]["*"]["cut_when"] = "/run/cut".into();
        }
        trial
    }

    /// Whether the trial itself may have brought this qube down.
    pub fn strikes(&self, qube: &str) -> bool {
        self.disturbance.contains(&format!("qvm-kill {qube}"))
            || self.faults["qubes"][qube]["dies_after_ms"].is_number()
            || self.faults["qubes"][qube]["fails_to_boot"].is_boolean()
    }

    pub fn restarts(&self) -> bool {
        self.command.contains("--restart")
    }

    /// The run, the owner, a following run, and then a look into each qube.
    pub fn script(&self, version: &str) -> String {
        let Self {
            command,
            disturbance,
            faults,
            ..
        } = self;
        let prepare = if self.is_vault_running {
            "qvm-start vault"
        } else {
            ""
        };
        let visit =
            format!("until in_template 'echo {version} >/var/local/trial/owner'; do :; done");
        let (owner, revert_if_told) = match self.owner {
            Owner::Away => (
                String::new(),
                "if grep -q 'qvm-volume revert' /root/said; then
                    for _ in {1..100}; do qvm-volume revert debian-12:root 2>/dev/null && break; sleep 0.05; done
                fi",
            ),
            Owner::Visits => (format!("{visit}; qvm-shutdown --wait debian-12"), ""),
            Owner::StaysIn => (visit, ""),
        };
        format!(
            r#"no_faults; yes {version} | head -n {LINES} >/srv/salt/payload; printf {version} >/srv/salt/version; {prepare}
            echo '{faults}' >/etc/qubesctl-sandbox/faults.yaml
            reach() {{ tail -n +1 -f -s 0.02 --pid $run /root/events | {{ grep -qm1 "$1"; eval "$2"; }}; }}
            in_template() {{ qvm-run -p -u root debian-12 "flock /run/qubesctl.lock sh -c '$1'"; }}
            : >/root/events; env --default-signal=INT qubesctl --events /root/events --timeout $limit {command} &>/root/said & run=$!
            {{ {disturbance} wait; }} &>/dev/null &
            wait $run; echo $? >/root/code; wait; no_faults
            for qube in $(qvm-ls --raw-list --paused); do qvm-unpause $qube; done
            for qube in $(qvm-ls --raw-list --running | grep -xE 'debian-12|vault'); do
                echo flock /run/qubesctl.lock true | qrexec-client -d $qube root:sh
            done
            {owner}
            qubesctl --skip-dom0 --targets work pillar.items &>>/root/said || echo 'the following run failed'
            qubesctl --dom0-only state.single test.nop name=after >/dev/null || echo 'dom0 stays locked'
            leftovers >/root/leftovers
            qvm-shutdown --wait debian-12 vault; {revert_if_told}
            for qube in debian-12 vault; do qvm-run -p -u root $qube '{INSPECT}' >/root/$qube & done; wait"#
        )
        .replace("$limit", if cfg!(debug_assertions) { "8" } else { "3" })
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
            ("admin.vm.volume.*", 4),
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
    match rng.u8(..10) {
        0 => json!({"fails_to_boot": true}),
        1..=3 => json!({"dies_after_ms": rng.u32(..500)}),
        4 => json!({"shutdown_ms": rng.u32(..500)}),
        5 => json!({"loses_qrexec": true}),
        6 => json!({"noexec": ["/tmp", "/run", "/dev/shm", pick(rng, &["/var/tmp", "/mnt"])]}),
        7 => json!({"full": {"/tmp": 16}}),
        _ => json!({"cut_after_bytes": 1u32 << rng.u8(..21)}),
    }
}

fn disturbance(rng: &mut Rng) -> String {
    let qube = pick(rng, &["debian-12", "debian-12", "vault"]);
    let moment = match pick(
        rng,
        &[
            "create", "boot", "push", "render", "apply", "shutdown", "", "", "", "",
        ],
    ) {
        // The state that can be torn.
        "" => r#""state":"work""#.to_owned(),
        phase => format!(r#""phase":"{phase}""#),
    };
    let action = pick(
        rng,
        &[
            "kill -INT $run",
            "kill -INT $run; sleep 0.02; kill -INT $run",
            "kill -TERM $run",
            "kill -HUP $run",
            "kill -KILL $run",
            "kill -KILL $run",
            "touch /run/cut",
            "touch /run/cut",
            // A fault that hangs a call may hit these too.
            "timeout 10 qvm-kill QUBE",
            "timeout 10 qvm-kill QUBE",
            "timeout 10 qvm-kill $(disposables)",
            "timeout 10 qvm-pause QUBE",
        ],
    );
    let (action, delay) = (action.replace("QUBE", qube), rng.u8(..80));
    format!("reach '\"{qube}\",{moment}' 'kill -0 $run && {{ sleep 0.0{delay:02}; {action}; }}' & ")
}
