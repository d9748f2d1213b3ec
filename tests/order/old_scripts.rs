//! A script as one would have written it for version 0.1, from its page on the command line.

use crate::host_with;

const SCRIPT: &str = r#"
set -eu
code() { expected=$1; shift; "$@" >/root/out 2>/root/err && got=0 || got=$?
         [ $got = $expected ] || { echo "$*: $got"; cat /root/out /root/err; exit 1; }; }
says() { grep -qx -- "$1" /root/out || { echo "no '$1' in"; cat /root/out; exit 1; }; }

code 3 qubesctl --ta debian-12 plan
code 0 qubesctl --all --exclude 'sys-*' --max-concurrency auto state.highstate --events /root/events
says 'debian-12: OK'; says 'vault: OK'; says 'work: SKIP (nothing to do)'
[ "$(grep -c '"event":"planned"' /root/events)" = 1 ]
tail -n 1 /root/events | grep -q '"event":"end".*"exit_code":0'
code 0 qubesctl --based-on debian-12 plan
code 0 qubesctl --skip-dom0 --targets vault --direct --show-output --timeout 100 cmd.run 'cat /home/mark'
says ' *vault'
code 0 qubesctl --skip-dom0 --templates --show-output pillar.get qubes:type
says ' *template'
code 2 qubesctl --skip-dom0 --targets nosuch test.ping
says 'nosuch: ERROR (vm not found)'
code 20 qubesctl --skip-dom0 --targets debian-12 --rollback state.sls bad
says 'debian-12: ERROR (exit code 20, details in /var/log/qubes/mgmt-debian-12.log)'
echo 'mended: test.nop' >/srv/salt/bad.sls
code 0 qubesctl --retry-failed
says 'debian-12: OK'
code 1 qubesctl --targets vault state.sls nosuch
code 255 qubesctl --dom0-only no.such
code 0 qubesctl --dom0-only --out json state.sls mark
"#;

#[test]
fn a_script_for_the_first_release_still_works() {
    let files = [
        (
            "mark",
            "/home/mark: {file.managed: [contents: {{ grains.id }}]}",
        ),
        ("bad", "bad: test.fail_without_changes"),
    ];
    host_with("'L@debian-12,vault': [mark]", &files)
        .run(SCRIPT)
        .ok();
}
