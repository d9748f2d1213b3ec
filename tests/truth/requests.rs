//! A kept request is applied only by a real run of its own name, and is never lost unasked.

use crate::{assert_says, host_with};

#[test]
fn a_request_outlasts_dry_runs_other_requests_and_a_broken_tree() {
    let sls = "/root/{{ pillar.name }}: {file.managed: [contents_pillar: password]}";
    let host = host_with("dom0", sls);
    let run = host.run(
        "set -e; q() { qubesctl --dom0-only \"$@\" >/dev/null; }; store=/var/cache/salt/minion/state-requests.yaml
         q state.request case test=True pillar='{name: tried, password: MARK-tried}'; test ! -e $store
         for name in one two; do q state.request case name=$name pillar=\"{name: $name, password: MARK-$name}\"; done
         q state.run_request one test=True; q state.clear_request test=True; q state.check_request; test ! -e /root/one
         mv /srv/salt/case.sls /root; q state.run_request one && exit 1; mv /root/case.sls /srv/salt
         q state.run_request one; test ! -e /root/two; stat -c %a $store
         q state.run_request two pillar='{name: two, password: MARK-later}'; test ! -e $store; cat /root/one /root/two
         grep -rs MARK /var/log/qubes /var/lib/qubesctl || true",
    );
    assert_eq!(run.ok(), "600\nMARK-one\nMARK-later\n");

    let store = "/var/cache/salt/minion/state-requests.yaml";
    host.write(store, "version: 2\nrequests: {}");
    let run = host.run("qubesctl --dom0-only state.request case");
    assert_says(&run, "it is not a list of requests of version 1");
    assert_eq!(host.read(store), "version: 2\nrequests: {}");
}
