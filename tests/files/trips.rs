//! How often a qube has to ask for more while a state runs.

use crate::archives::tarball;
use crate::sandbox::Sandbox;
use crate::scratch::numbered;

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn a_settled_state_takes_one_trip_and_only_its_own_pillar() {
    let host = Sandbox::new();
    let sls = numbered(&[
        "file.managed: [name: /etc/a, source: 'salt://tree/0']",
        "file.managed: [name: /etc/b, source: ['salt://none', 'salt://counted'], template: jinja, mode: 644, user: root]",
        "file.managed: [name: /etc/c, contents: '{{ \"{{ 1 + 1 }}\" }}', template: jinja]",
        "file.managed: [name: /etc/d, contents_pillar: 'app:word']",
        "file.serialize: [name: /etc/e, dataset_pillar: app]",
        "file.recurse: [name: /etc/f, source: 'salt://tree']",
        "file.recurse: [name: /etc/g/, source: 'salt://tree/', template: jinja]",
        "file.append: [name: /etc/h, source: 'salt://tree/1']",
        "file.append: [name: /etc/i, source: 'salt://tree/2', template: False]",
        "archive.extracted: [name: /etc/j, source: 'salt://app.tgz']",
    ]);
    host.write("/srv/salt/case.sls", sls)
        .write(
            "/srv/salt/counted",
            "{% do salt['cmd.shell']('echo {} >>/etc/renderings') %}{{ name }} {{ mode }}\n",
        )
        .write("/srv/salt/app.tgz", tarball())
        .write("/srv/pillar/top.sls", "base: {'*': [all]}")
        .write(
            "/srv/pillar/all.sls",
            "app: {word: wanted}\nother: never-asked-for",
        );
    for number in 0..20 {
        host.write(
            &format!("/srv/salt/tree/{number}"),
            format!("text {number:02}\n"),
        );
    }
    const APPLY: &str =
        "qubesctl --skip-dom0 --show-output -l debug --targets debian-12 state.sls case 2>&1";
    let asks = |printed: &str| printed.matches("asks for more").count();
    let first = host.run(APPLY).ok();
    assert!(
        first.contains("(changed=10)") && asks(&first) > 20,
        "{first}"
    );
    let second = host.run(APPLY).ok();
    assert!(
        !second.contains("changed=") && asks(&second) == 0,
        "{second}"
    );
    assert_eq!(
        host.in_qube("debian-12", "cat /etc/b /etc/c /etc/d /etc/renderings")
            .ok(),
        "/etc/b 0644\n2\nwanted\n{}\n{}\n"
    );
    assert!(memchr::memmem::find(&host.sent_to("debian-12"), b"never-asked-for").is_none());

    // One of the digests that travel together.
    host.write("/srv/salt/tree/7", "text 77\n").run(APPLY).ok();
    assert_eq!(
        host.in_qube("debian-12", "cat /etc/f/[678]").ok(),
        "text 06\ntext 77\ntext 08\n"
    );
}
