//! A nested run has its own pillar, mode and environment, and leaves the outer run's alone.

use crate::{assert_says, give_pillar, host_with};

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

#[test]
fn an_answer_does_not_pass_unchecked_to_a_later_file_through_pillar() {
    let host = host_with(
        "vault",
        "{% do pillar.update({'said': salt['cmd.run']('cat /home/said')}) %}include: [later]",
    );
    host.write(
        "/srv/salt/later.sls",
        "a:\n  test.nop:\n    - name: {{ pillar.said }}\n",
    );
    let apply = "qubesctl --skip-dom0 --show-output --targets vault state.apply";
    host.write_in("vault", "/home/said", "plain");
    assert_says(&host.run(apply), "Name: plain");
    host.write_in("vault", "/home/said", "x\nb: test.nop");
    assert_says(&host.run(apply), "case.sls has changed pillar");
}
