//! Which qube waits for which: for its templates, and for the netvms that it downloads through.

use anyhow::{Result, bail};

use super::layout::Layout;
use crate::dispatch::schedule::{DependencyCycle, Graph, Node};

/// `is_awaited_netvm` leaves out a netvm with nothing to do, whose own template is then of no
/// concern to its clients. With `breaks_cycles`, a template does not wait for a qube that it serves.
pub fn graph(
    layout: &Layout,
    qubes: &[&str],
    is_awaited_netvm: impl Fn(&str) -> bool,
    breaks_cycles: impl Fn(&str) -> bool,
) -> Result<Graph> {
    let node = |name: &str, has_network: bool| {
        let netvms = layout.netvms(name).into_iter().filter(|netvm| {
            // One that is about to move onto this template still serves it from the old one.
            let is_arriving =
                layout.next_bases(netvm).contains(&name) && !layout.bases(netvm).contains(&name);
            has_network && !is_arriving && is_awaited_netvm(netvm)
        });
        let after = layout.next_bases(name).into_iter().chain(netvms);
        Node {
            name: name.to_owned(),
            after: after.map(str::to_owned).collect(),
        }
    };
    let mut nodes: Vec<_> = qubes.iter().map(|name| node(name, true)).collect();
    loop {
        let members = match Graph::of(nodes.clone()) {
            Ok(graph) => return Ok(graph),
            Err(DependencyCycle(members)) => members,
        };
        let links = || members.iter().zip(members.iter().cycle().skip(1));
        let is_based_on = |qube: &str, base: &str| layout.next_bases(qube).contains(&base);
        // Templates and netvms each form a tree, so a cycle has a base that waits for its network.
        let loosest = links().find(|(qube, awaited)| {
            let is_base = members.iter().any(|other| is_based_on(other, qube));
            is_base && !is_based_on(qube, awaited) && breaks_cycles(qube)
        });
        let Some((loosest, _)) = loosest else {
            let reasons = links().map(|(qube, awaited)| match is_based_on(qube, awaited) {
                true => format!("{qube} is based on {awaited}"),
                false => format!("{qube} gets its network from {awaited}"),
            });
            bail!(
                "these qubes wait for each other in a cycle: {}. Configure them in two runs, or \
                 give --keep-going to let the template go first",
                Vec::from_iter(reasons).join(", and ")
            );
        };
        for looser in nodes.iter_mut().filter(|node| node.name == *loosest) {
            *looser = node(loosest, false);
        }
    }
}
