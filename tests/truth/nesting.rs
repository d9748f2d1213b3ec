//! A nested run has its own pillar, mode and environment, and leaves the outer run's alone.

use crate::{give_pillar, host_with};

#[test]
fn the_outer_pillar_and_mode_outlast_a_nested_run() {
    let host = host_with(
        "*",
        r#"
{% do salt['state.show_sls']('inner', pillar={'who': 'shown'}) %}
/root/rendered: {file.managed: [contents: "{{ salt['pillar.get']('who') }}"]}
tried: {module.run: [state.apply: [inner, pillar: {who: tried}, test: True]]}
nested: {module.run: [state.apply: [inner, pillar: {who: inner}]]}
/root/after: {file.managed: [contents_pillar: who]}
"#,
    );
    host.write(
        "/srv/salt/inner.sls",
        "/root/inner: {file.managed: [contents_pillar: who]}",
    );
    give_pillar(&host, "who: outer");
    host.run("qubesctl --targets debian-12 state.highstate")
        .ok();
    let show = "cat /root/rendered /root/inner /root/after";
    assert_eq!(host.run(show).ok(), "outer\ninner\nouter\n");
    assert_eq!(
        host.in_qube("debian-12", show).ok(),
        "outer\ninner\nouter\n"
    );
}
