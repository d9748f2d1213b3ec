use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use super::*;

fn node(name: &str, after: &[&str]) -> Node {
    Node {
        name: name.to_owned(),
        after: after.iter().map(|name| (*name).to_owned()).collect(),
    }
}

/// Machines in a random order, of which each depends on a few with lower numbers.
fn random_machines(random: &mut fastrand::Rng) -> Vec<Node> {
    let mut nodes = Vec::new();
    for number in 0..random.usize(1..25) {
        let count = if number == 0 { 0 } else { random.usize(..4) };
        nodes.push(Node {
            name: format!("m{number}"),
            after: Vec::from_iter((0..count).map(|_| format!("m{}", random.usize(..number)))),
        });
    }
    random.shuffle(&mut nodes);
    nodes
}

fn is_built_on(nodes: &[Node], name: &str, base: &str) -> bool {
    let node = nodes.iter().find(|node| node.name == name).unwrap();
    let leads_there = |next: &String| next == base || is_built_on(nodes, next, base);
    node.after.iter().any(leads_there)
}

#[test]
fn no_machine_starts_early_or_on_a_failure() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = random_machines(&mut random);
        let names = || nodes.iter().map(|node| node.name.as_str());
        let broken: HashSet<_> = names().filter(|_| random.u8(..6) == 0).collect();
        let concurrency = random.usize(1..6);
        let graph = Graph::of(nodes.clone()).unwrap();
        let (done, at_work) = (Mutex::new(HashMap::new()), AtomicUsize::new(0));

        Scheduler::default().run(&graph, concurrency, |name, blocker| {
            assert!(at_work.fetch_add(1, Ordering::SeqCst) < concurrency);
            let after = &nodes.iter().find(|node| node.name == name).unwrap().after;
            let is_done = |earlier: &String| locked(&done).contains_key(earlier);
            assert!(after.iter().all(is_done), "seed {seed}: {name} is early");
            thread::yield_now();
            let earlier = locked(&done).insert(name.to_owned(), blocker.map(str::to_owned));
            assert_eq!(earlier, None, "seed {seed}: {name} had two turns");
            at_work.fetch_sub(1, Ordering::SeqCst);
            match blocker {
                Some(_) => Footing::HeldBack,
                None if broken.contains(name) => Footing::Failed,
                None => Footing::Sound,
            }
        });

        let done = locked(&done);
        for name in names() {
            let rests_on = |base: &str| broken.contains(base) && is_built_on(&nodes, name, base);
            match &done[name] {
                Some(cause) => assert!(rests_on(cause) && done[cause].is_none(), "seed {seed}"),
                None => assert!(!names().any(rests_on), "seed {seed}: {name} ran"),
            }
        }
    }
}

#[test]
fn a_machine_does_not_wait_for_an_unrelated_one() {
    let nodes = vec![
        node("slow", &[]),
        node("quick", &[]),
        node("app", &["quick"]),
    ];
    let (app_has_run, heard) = mpsc::channel();
    let heard = Mutex::new(heard);
    Scheduler::default().run(&Graph::of(nodes).unwrap(), 2, |name, _| {
        match name {
            "slow" => locked(&heard)
                .recv_timeout(Duration::from_secs(60))
                .unwrap(),
            "app" => app_has_run.send(()).unwrap(),
            _ => {}
        }
        Footing::Sound
    });
}

#[test]
fn a_failure_counts_in_later_passes_until_it_is_mended() {
    let scheduler = Scheduler::default();
    let blocker_of_app_after = |footing| {
        let graph = |node| Graph::of(vec![node]).unwrap();
        scheduler.run(&graph(node("base", &[])), 1, |_, _| footing);
        let seen = Mutex::new(None);
        scheduler.run(&graph(node("app", &["base"])), 1, |_, blocker| {
            *locked(&seen) = blocker.map(str::to_owned);
            Footing::AsBefore
        });
        seen.into_inner().unwrap()
    };
    assert_eq!(blocker_of_app_after(Footing::Failed).unwrap(), "base");
    assert_eq!(blocker_of_app_after(Footing::AsBefore).unwrap(), "base");
    assert_eq!(blocker_of_app_after(Footing::Sound), None);
}

#[test]
fn the_order_is_stable_and_a_cycle_names_only_its_members() {
    let nodes = vec![node("a", &["c"]), node("b", &[]), node("c", &["other"])];
    assert_eq!(Graph::of(nodes).unwrap().names(), ["b", "c", "a"]);
    let nodes = vec![
        node("app", &["net"]),
        node("net", &["tpl"]),
        node("tpl", &["net"]),
    ];
    let cycle = DependencyCycle(vec!["net".to_owned(), "tpl".to_owned()]);
    assert_eq!(Graph::of(nodes).err(), Some(cycle));
}
