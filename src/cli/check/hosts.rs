//! Checking a roster's hosts, none of which is connected to.

use super::machines::CheckedMachines;
use crate::data::{Map, Value};
use crate::dispatch::dom0::local::Tree;
use crate::engine::check::{CheckAssignment, Checker, Class, Subject};
use crate::engine::{AbsentHost, Unobserved};
use crate::map;
use crate::system::Mode;

/// Each host comes with the options, grains among them, that the roster gives it.
pub fn check(
    mut checker: Checker,
    tree: &Tree,
    hosts: &[(String, Map)],
    assignment: &CheckAssignment,
) -> CheckedMachines {
    for (id, options) in hosts {
        let mut presumed = map! { "kernel" => "Linux" };
        presumed.extend(
            options
                .get("grains")
                .and_then(Value::as_map)
                .into_iter()
                .flatten(),
        );
        let host = AbsentHost::presuming(presumed);
        // Its pillar sees them too.
        let mut config = tree.config.clone();
        config.opts.extend(options);
        Tree::new(config).with_qube_session(id, &host, Mode::Dry, &Unobserved, |session| {
            checker.check(Subject::absent(
                session,
                &host,
                Class::OtherQube,
                assignment,
            ));
        });
    }
    let names = hosts.iter().map(|(id, _)| id.clone()).collect();
    CheckedMachines { checker, names }
}
