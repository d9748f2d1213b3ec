//! Random machines, with random failures and running qubes. The scheduler's own tests have many
//! more seeds, without the boots.

use std::fmt::Write;

use crate::{RUNNING, Sandbox, events, furnish};

struct Machine {
    name: String,
    /// Its template and its netvm.
    needs: Vec<String>,
    fails: bool,
}

fn random_host(random: &mut fastrand::Rng) -> (Sandbox, Vec<Machine>) {
    let (mut machines, mut description) = (Vec::new(), "qubes:\n".to_owned());
    for number in 0..6 {
        let (name, mut needs) = (format!("q{number}"), Vec::new());
        if number < 2 {
            writeln!(description, "  {name}: {{class: TemplateVM}}").unwrap();
        } else {
            needs.push(format!("q{}", random.usize(..2)));
            needs.extend(
                (number > 2 && random.bool()).then(|| format!("q{}", random.usize(2..number))),
            );
            let (template, netvm) = (&needs[0], needs.get(1).map_or("null", String::as_str));
            let properties = format!("{{provides_network: true, netvm: {netvm}}}");
            writeln!(
                description,
                "  {name}: {{template: {template}, properties: {properties}}}"
            )
            .unwrap();
        }
        machines.push(Machine {
            name,
            needs,
            fails: random.u8(..5) == 0,
        });
    }
    (Sandbox::with_host(&description), machines)
}

fn rests_on_failure(machines: &[Machine], machine: &Machine) -> bool {
    let mut needed = machines
        .iter()
        .filter(|other| machine.needs.contains(&other.name));
    needed.any(|other| other.fails || rests_on_failure(machines, other))
}

#[test]
fn no_qube_starts_early_or_on_a_failure_and_all_power_is_restored() {
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (host, machines) = random_host(&mut random);
        let entry =
            |it: &Machine| format!("{}: [{}]", it.name, if it.fails { "bad" } else { "good" });
        let files = [
            ("good", "good: test.succeed_with_changes"),
            ("bad", "bad: test.fail_without_changes"),
        ];
        furnish(
            &host,
            &Vec::from_iter(machines.iter().map(entry)).join(", "),
            &files,
        );
        let (running, concurrency) = (random.usize(2..6), random.usize(1..5));
        let restart = if random.bool() { "--restart" } else { "" };
        let run = host.run(&format!(
            "qvm-start q{running}; {RUNNING}
             qubesctl apply --max-concurrency {concurrency} {restart} --events /root/events >&2; {RUNNING}"
        ));
        let (before, after) = run.stdout.split_once('\n').unwrap();
        assert_eq!(before, after.trim_end(), "seed {seed}\n{run}");

        let events = events(&host);
        let place = |qube: &str, kind| {
            events
                .iter()
                .position(|it| it["qube"] == qube && it["event"] == kind)
        };
        for machine in &machines {
            let verdict = &events[place(&machine.name, "verdict").unwrap()];
            let began = place(&machine.name, "phase");
            if rests_on_failure(&machines, machine) {
                assert!(
                    began.is_none() && verdict["held_back_by"].is_string(),
                    "seed {seed}\n{run}"
                );
                continue;
            }
            assert_eq!(
                verdict["verdict"],
                if machine.fails { "failed" } else { "ok" },
                "seed {seed}\n{run}"
            );
            for needed in &machine.needs {
                assert!(
                    place(needed, "verdict") < began,
                    "seed {seed}: {} is early",
                    machine.name
                );
            }
        }
    }
}
