//! The stand-ins for the Qubes tools, called as real Salt trees call them.

use crate::sandbox::Sandbox;

/// Commands in order on one host, each with its output and exit code.
const TRANSCRIPT: &[(&str, &str, i32)] = &[
    ("cat /etc/qubes-release", "Qubes release 4.3 (R4.3)\n", 0),
    ("ls /etc/qubes/policy.d/include/*-rwx | wc -l", "2\n", 0),
    ("qubes-prefs default-template", "fedora-38\n", 0),
    (
        "qubes-prefs -- updatevm sys-net && qubes-prefs -- updatevm",
        "sys-net\n",
        0,
    ),
    (
        "qvm-prefs -- work netvm none && qvm-prefs work netvm",
        "\n",
        0,
    ),
    (
        "qvm-prefs -D work netvm && qvm-prefs work | grep ^netvm | tr -s ' '",
        "netvm D sys-firewall\n",
        0,
    ),
    ("qvm-prefs work nosuch", "", 1),
    ("qvm-features work x", "", 1),
    (
        "qvm-features work x 5 && qvm-features work x && qvm-features --unset work x && qvm-features work",
        "5\n",
        0,
    ),
    (
        "qvm-service --enable work cups && qvm-service work cups && qvm-features work",
        "on\nservice.cups  1\n",
        0,
    ),
    (
        "qvm-tags work add a b && qvm-tags work del b && qvm-ls --raw-list --tags a b",
        "work\n",
        0,
    ),
    (
        "f='qvm-firewall work'; $f add drop && $f del accept && $f add --before 0 accept 192.0.2.1 tcp 22 \
         && $f add --before 1 accept proto=icmp icmptype=8 && qvm-firewall --raw work list",
        "action=accept proto=tcp dst4=192.0.2.1/32 dstports=22-22\naction=accept proto=icmp icmptype=8\naction=drop\n",
        0,
    ),
    ("qvm-firewall work del --rule-no 3", "", 1),
    ("qvm-firewall work add allow", "", 1),
    (
        "qvm-firewall work reset && qvm-firewall work --raw",
        "action=accept\n",
        0,
    ),
    ("touch /etc/qubes-rpc/policy/qubes.Gpg", "", 0),
    ("qvm-check --quiet work", "", 0),
    ("qvm-check --quiet nosuch", "", 1),
    ("qvm-check --running work", "", 1),
    ("qvm-run --no-gui -- work 'echo unseen; exit 4'", "", 4),
    (
        "qvm-ls --no-spinner --raw-list --running",
        "dom0\nsys-firewall\nsys-net\nwork\n",
        0,
    ),
    (
        "qvm-ls --raw-data -O name,template,NETVM vault",
        "vault|debian-12|-\n",
        0,
    ),
    (
        "qvm-run -p work 'id -un; sudo id -un; qubesdb-read /qubes-ip /qubes-service/cups'",
        "user\nroot\n10.137.0.7\n1\n",
        0,
    ),
    (
        "qvm-run -p work -- tail -n1 /usr/share/qubes/marker-vm",
        "4.3\n",
        0,
    ),
    ("qvm-start work", "", 1),
    ("xl info free_memory", "10988\n", 0),
    (
        "qvm-shutdown --wait --all && qvm-ls --raw-list --running",
        "dom0\n",
        0,
    ),
    ("qvm-run -n -p work true", "", 1),
    (
        "qvm-volume extend work:private 15Gi && qvm-volume info work:private size",
        "16106127360\n",
        0,
    ),
    ("qvm-volume extend work:private 15G", "", 1),
    (
        "qvm-template info --installed --machine-readable-json fedora-41-minimal",
        "",
        1,
    ),
    (
        "qvm-template install --quiet fedora-41-minimal 2>&1 | grep -c stand-in",
        "1\n",
        0,
    ),
    (
        "qvm-features fedora-41-minimal os-version && qvm-run -p fedora-41-minimal hostname",
        "41\nfedora-41-minimal\n",
        0,
    ),
    (
        "qvm-template info --installed --machine-readable-json 'fedora-4*' | cut -d, -f1",
        "{\"installed\":[{\"name\":\"fedora-41-minimal\"\n",
        0,
    ),
    ("qvm-remove -f personal && qvm-check personal", "", 1),
    (
        "sudo -u user sh -c 'id -Gn; qvm-prefs work label; touch /var/log/qubes/x; sudo id -u'",
        "user qubes\nblue\n0\n",
        0,
    ),
    (
        "qubesd-query -e dom0 admin.label.Get dom0 red",
        "0\x000xcc0000",
        0,
    ),
];

#[test]
#[cfg_attr(lacks = "root", ignore = "needs root")]
fn the_tools_print_and_exit_as_scripts_expect() {
    let script: String = TRANSCRIPT
        .iter()
        .map(|(command, ..)| format!("{command}\necho \"[$?]\"\n"))
        .collect();
    let run = Sandbox::new().run(&script);
    let results: Vec<&str> = run.stdout.split_inclusive("]\n").collect();
    assert_eq!(results.len(), TRANSCRIPT.len(), "{run}");
    for ((command, output, code), result) in TRANSCRIPT.iter().zip(results) {
        assert_eq!(
            result,
            format!("{output}[{code}]\n"),
            "{command}\n{}",
            run.stderr
        );
    }
}
