//! `--apply-to-sys` and `--apply-to-all`.

use crate::Manager;
use crate::sandbox::{Package, Run, Sandbox};

fn host() -> Sandbox {
    let host = Sandbox::new();
    Manager::Apt.outdate(&host, "fedora-38", Package::new("tool", "2"));
    host.run("qvm-features sys-net servicevm 1; qvm-features sys-firewall servicevm 1")
        .ok();
    host
}

/// Updates while the template and its qubes run, and then prints each running one's version.
fn update(host: &Sandbox, flags: &str) -> Run {
    host.run(&format!(
        "for qube in fedora-38 work vault; do qvm-start $qube; done
         qubes-vm-update --quiet --force-update --targets fedora-38 {flags}; code=$?
         for qube in fedora-38 sys-firewall sys-net work; do
             qvm-check -q --running $qube && echo $qube $(qvm-run -p $qube 'cat /usr/share/tool/version')
         done
         qvm-check -q --running vault && exit $code"
    ))
}

#[test]
fn service_qubes_are_restarted_and_others_left() {
    let host = host();
    let preview = update(&host, "--apply-to-all --dry-run").ok();
    let expected = "Following templates will be shutdown: fedora-38\n\
                    Following qubes CAN be restarted: sys-firewall,sys-net\n\
                    Following qubes CAN be shutdown: work\n\
                    fedora-38 1\nsys-firewall 1\nsys-net 1\nwork 1\n";
    assert!(preview.ends_with(expected), "{preview}");
    assert_eq!(
        update(&host, "--apply-to-sys").ok(),
        "sys-firewall 2\nsys-net 2\nwork 1\n"
    );
    // Without an update, nothing is touched.
    assert_eq!(
        update(&host, "--apply-to-all").ok(),
        "fedora-38 2\nsys-firewall 2\nsys-net 2\nwork 2\n"
    );
}

#[test]
fn with_apply_to_all_the_others_are_shut_down() {
    assert_eq!(
        update(&host(), "--apply-to-all").ok(),
        "sys-firewall 2\nsys-net 2\n"
    );
}

#[test]
fn each_failure_has_its_exit_code() {
    let host = host();
    let faults = [
        (
            11,
            "method: admin.vm.Shutdown, qube: fedora-38",
            "sys-net 1\nwork 1\n",
        ),
        (
            12,
            "method: admin.vm.Shutdown, qube: work",
            "sys-net 3\nwork 2\n",
        ),
        (
            13,
            "method: admin.vm.Start, qube: sys-firewall",
            "sys-net 4\n",
        ),
    ];
    for ((code, call, running), version) in faults.into_iter().zip(["2", "3", "4"]) {
        host.set_faults("{}");
        host.apt_repository("fedora-38", &[Package::new("tool", version)]);
        host.set_faults(&format!(
            "calls: [{{{call}, fault: error, error: QubesVMError}}]"
        ));
        let run = update(&host, "--apply-to-all");
        assert_eq!(run.code, code, "{run}");
        assert!(run.stdout.ends_with(running), "{run}");
        assert!(
            run.stderr.contains(&format!("ERROR (exit code {code})")),
            "{run}"
        );
    }
}
