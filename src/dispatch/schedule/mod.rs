//! The order of machines: each starts as soon as those that it depends on are done, and none is
//! built on a failure. A machine is only a name here, so qubes and other hosts share this.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::STACK_SIZE;

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    /// All that it is built on, the nearest first. One that is not in the graph is not waited for,
    /// but its failure earlier in the command still counts.
    pub after: Vec<String>,
}

/// What a machine's turn means for those that depend on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Footing {
    Sound,
    Failed,
    HeldBack,
    /// Nothing was built, so whatever was known of it still holds.
    AsBefore,
}

/// Machines of which each waits for the next, and the last for the first.
#[derive(Debug, PartialEq)]
pub struct DependencyCycle(pub Vec<String>);

/// Nodes without a cycle, each after those that it depends on, and otherwise as they were given.
pub struct Graph {
    nodes: Vec<Node>,
    dependents: Vec<Vec<usize>>,
}

impl Graph {
    pub fn of(nodes: Vec<Node>) -> Result<Self, DependencyCycle> {
        let dependents = dependents_of(&nodes);
        let mut waits = waits_of(&dependents);
        let mut ready: BinaryHeap<_> = (0..nodes.len())
            .filter(|&node| waits[node] == 0)
            .map(Reverse)
            .collect();
        let mut sorted = Vec::with_capacity(nodes.len());
        while let Some(Reverse(node)) = ready.pop() {
            sorted.push(nodes[node].clone());
            ready.extend(release(&dependents[node], &mut waits).map(Reverse));
        }
        if sorted.len() < nodes.len() {
            return Err(cycle_among(&nodes, &waits));
        }
        Ok(Self {
            dependents: dependents_of(&sorted),
            nodes: sorted,
        })
    }

    pub fn names(&self) -> Vec<&str> {
        self.nodes.iter().map(|node| node.name.as_str()).collect()
    }
}

fn dependents_of(nodes: &[Node]) -> Vec<Vec<usize>> {
    let places: HashMap<_, usize> = nodes.iter().map(|node| &node.name).zip(0..).collect();
    let mut dependents = vec![Vec::new(); nodes.len()];
    for (place, node) in nodes.iter().enumerate() {
        for &earlier in node.after.iter().filter_map(|name| places.get(name)) {
            dependents[earlier].push(place);
        }
    }
    dependents
}

/// How many nodes each one waits for.
fn waits_of(dependents: &[Vec<usize>]) -> Vec<usize> {
    let mut waits = vec![0; dependents.len()];
    for &node in dependents.iter().flatten() {
        waits[node] += 1;
    }
    waits
}

/// Those of a finished node's dependents that now wait for nothing.
fn release(dependents: &[usize], waits: &mut [usize]) -> impl Iterator<Item = usize> {
    dependents.iter().copied().filter(move |&node| {
        waits[node] -= 1;
        waits[node] == 0
    })
}

/// Each node that still waits does so for another that waits, so following them leads round.
fn cycle_among(nodes: &[Node], waits: &[usize]) -> DependencyCycle {
    let stuck = || nodes.iter().zip(waits).filter(|(_, waits)| **waits > 0);
    let stuck_named = |name: &String| stuck().find(|(node, _)| node.name == *name);
    let mut path: Vec<String> = Vec::new();
    let mut next = stuck().next();
    while let Some((node, _)) = next {
        if let Some(start) = path.iter().position(|name| *name == node.name) {
            return DependencyCycle(path.split_off(start));
        }
        path.push(node.name.clone());
        next = node.after.iter().find_map(stuck_named);
    }
    DependencyCycle(path)
}

/// One command's, so that a failure in one of its steps also counts in the later ones.
#[derive(Default)]
pub struct Scheduler {
    /// For each machine that must not be built on, the one that failed: itself, or a prerequisite.
    failures: Mutex<HashMap<String, String>>,
}

struct Queue {
    /// The node that most others wait for goes first.
    ready: BinaryHeap<(usize, Reverse<usize>)>,
    waits: Vec<usize>,
    unfinished: usize,
}

impl Scheduler {
    /// Gives every node one turn. `turn` gets its name, and the failed machine that it would be
    /// built on, if there is one.
    pub fn run(
        &self,
        graph: &Graph,
        concurrency: usize,
        turn: impl Fn(&str, Option<&str>) -> Footing + Sync,
    ) {
        let ranked = |node: usize| (graph.dependents[node].len(), Reverse(node));
        let waits = waits_of(&graph.dependents);
        let free = (0..waits.len()).filter(|&node| waits[node] == 0);
        let queue = Mutex::new(Queue {
            ready: free.map(ranked).collect(),
            unfinished: waits.len(),
            waits,
        });
        let progress = Condvar::new();
        let next = || {
            let is_idle = |queue: &mut Queue| queue.ready.is_empty() && queue.unfinished > 0;
            let queue = progress.wait_while(locked(&queue), is_idle);
            queue.unwrap_or_else(PoisonError::into_inner).ready.pop()
        };
        let first_panic = Mutex::new(None);
        let work = || {
            while let Some((_, Reverse(place))) = next() {
                let node = &graph.nodes[place];
                let blocker = node.after.iter().find_map(|name| self.failure_of(name));
                // The other machines must still finish, and be cleaned up.
                let taken = AssertUnwindSafe(|| turn(&node.name, blocker.as_deref()));
                let footing = panic::catch_unwind(taken).unwrap_or_else(|panic| {
                    locked(&first_panic).get_or_insert(panic);
                    Footing::Failed
                });
                self.note(&node.name, footing, blocker);
                let queue = &mut *locked(&queue);
                let released = release(&graph.dependents[place], &mut queue.waits);
                queue.ready.extend(released.map(ranked));
                queue.unfinished -= 1;
                progress.notify_all();
            }
        };
        thread::scope(|scope| {
            // This thread works too, so a failure to start others costs only time.
            for _ in 1..concurrency.min(graph.nodes.len()) {
                let worker = thread::Builder::new().stack_size(STACK_SIZE);
                let _ = worker.spawn_scoped(scope, work);
            }
            work();
        });
        if let Some(panic) = locked(&first_panic).take() {
            panic::resume_unwind(panic);
        }
    }

    /// The failed machine for which this one must not be built on.
    pub fn failure_of(&self, machine: &str) -> Option<String> {
        locked(&self.failures).get(machine).cloned()
    }

    /// For a machine that has just succeeded, and whose turn is not over yet.
    pub fn forget_failure(&self, machine: &str) {
        locked(&self.failures).remove(machine);
    }

    fn note(&self, machine: &str, footing: Footing, blocker: Option<String>) {
        let (mut failures, machine) = (locked(&self.failures), machine.to_owned());
        match (footing, blocker) {
            (Footing::Sound, _) => failures.remove(&machine),
            (Footing::HeldBack, Some(blocker)) => failures.insert(machine, blocker),
            (Footing::Failed | Footing::HeldBack, _) => failures.insert(machine.clone(), machine),
            (Footing::AsBefore, _) => None,
        };
    }
}

/// A panic in one machine's turn must not take the others with it.
pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
