//! Each way in which a recorded case goes otherwise than it did with the original, and why.
//! docs/differences.md has the same list for users.
//!
//! A line is `CASE: [RUN:] WHAT`, where `WHAT` is what we do. One that starts with a release holds
//! for that release only.

const DIFFERENCES: &str = r#"
# A dry run writes nothing.
4.2 devices-test: afterwards admin.vm.device.pci.List+ personal is empty
4.2 devices-test: afterwards admin.vm.device.pci.List+ work is empty
4.3 devices-test: afterwards admin.vm.device.pci.Assigned+ personal is empty
4.3 devices-test: afterwards admin.vm.device.pci.Assigned+ work is empty
prefs-test: afterwards admin.vm.property.Get+label work is default=False type=label blue
prefs-test: afterwards admin.vm.property.Get+memory personal is default=True type=int 400
prefs-test: afterwards admin.vm.property.Get+memory work is default=True type=int 400
prefs-test: afterwards admin.vm.property.Get+netvm personal is default=True type=vm sys-firewall
prefs-test: afterwards admin.vm.property.Get+netvm vault is default=False type=vm

# A dry run previews a qube that it would create.
create-www-test: test: create-qubes-www is null
vm-test: test: app is null
vm-test: test: copy is null

# A dry run fails where the real one does.
absent: test-after: debian-12 is false
clone-test: test: no-source is false
clone: test-after: no-source is false
present-failing: test: badclass is false
present-failing: test: badlabel is false
present-failing: test: badmem is false
present-failing: test: badtpl is false
present-failing: test: digit is false
present-failing: test: long is false
present-failing: test: nolabel is false
tags-test: test: bad has no changes
tags-test: test: bad is false
tags: test-after: bad has no changes
tags: test-after: bad is false

# A creation that fails, and a check that does not hold, are failures.
present-failing: first: badclass is false
present-failing: first: badlabel is false
present-failing: first: badmem is false
present-failing: first: badtpl is false
present-failing: first: digit is false
present-failing: first: long is false
present-failing: first: nolabel is false
checks: first: halted-personal is false
checks: first: halted-sys-net is false
checks: test: halted-personal is false
checks: test: halted-sys-net is false
4.2 checks: first: template-no is false
4.2 checks: test: template-no is false

# A state that cannot finish writes nothing.
prefs-failing: afterwards admin.vm.property.Get+memory work is default=True type=int 400
prefs-failing: no call admin.vm.property.Set+memory work "700"
present-failing: no call admin.vm.Create.AppVM dom0 "name=badmem label=red"
present-failing: afterwards admin.vm.List+ dom0 lacks badmem

# `present` gives a new qube its properties, and options that would be dropped fail their state.
present: afterwards admin.vm.property.Get+memory extra is default=False type=int 900
present: afterwards admin.vm.property.Get+netvm extra is default=False type=vm sys-net
present: extra call admin.vm.property.Set+memory extra "900"
present: extra call admin.vm.property.Set+netvm extra "sys-net"
vm-odd: first: mapping is false
vm-odd: test: mapping is false

# Creating, cloning, starting and removing are changes, so `onchanges` fires.
requisites: first: after-copy has other changes
requisites: first: after-new has other changes
requisites: first: after-personal has other changes
requisites: first: after-vault has other changes

# Only a real change is one, and it is reported as qubesd stores it.
devices: second: work has no changes
devices: test-after: work has no changes
4.2 devices: no call admin.vm.device.pci.Detach+dom0+00_14.0 work
4.3 devices: no call admin.vm.device.pci.Unassign+dom0+00_14.0+_ work
features-odd: first: bool has other changes
features-odd: first: int has other changes
features-odd: second: bool has no changes
features-odd: second: int has no changes
prefs-odd: extra call admin.vm.property.Set+debug work "False"
prefs-odd: no call admin.vm.property.Set+debug work "false"
prefs-odd: first: quoted-bool has other changes
prefs-odd: first: quoted-int has other changes
prefs-odd: second: quoted-bool has no changes
prefs-odd: second: quoted-int has no changes
service: extra call admin.vm.property.Set+maxmem work "0"
service: no call admin.vm.feature.Set+service.meminfo-writer work
service: second: work has no changes
service: test-after: work has no changes

# `qvm.prefs` sets every property that qubesd lists.
prefs-odd: afterwards admin.vm.property.Get+shutdown_timeout work is default=False type=int 5
prefs-odd: extra call admin.vm.property.Set+shutdown_timeout work "5"
prefs-odd: first: unknown-with-known has other changes

# The original crashes, or fails on a paused qube.
devices-test: test: list is true
devices: first: list is true
devices: second: list is true
devices: test-after: list is true
4.3 devices: second: personal is true
4.3 devices: test-after: personal has no changes
4.3 devices: no call admin.vm.device.pci.Unassign+dom0+00_1f.6+0x8086+0x15d7++p020000 personal
4.3 devices-detach: afterwards admin.vm.device.pci.Assigned+ work is empty
4.3 devices-detach: extra call admin.vm.device.pci.Unassign+dom0+00_14.0+_ work
4.3 devices-detach: first: detach is true
kill: first: personal is true
kill: no call admin.vm.Unpause personal
shutdown: first: personal is true

# `volume` is an action of ours.
vm-odd: first: unknown is true
vm-odd: test: unknown is true

# A function's exit code is its `retcode`. Its text is no command line, and its lists are whole.
functions: qvm.check nosuch missing: exit code 0
functions: qvm.check nosuch missing: other text
functions: qvm.check nosuch: other text
functions: qvm.check work: other text
functions: qvm.prefs work nosuch: exit code 1
functions: qvm.prefs work: other text
functions: qvm.state work running: exit code 1
functions: qvm.tags work: other text

# The recordings' qrexec always succeeds. Here the command really runs, and `user` may not write to /run.
run: first: quoted is false
"#;

pub fn of_release(release: &str) -> impl Iterator<Item = &'static str> {
    let lines = DIFFERENCES
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.filter_map(move |line| match line.split_once(' ') {
        Some((only, rest)) if only.starts_with("4.") => (only == release).then_some(rest),
        _ => Some(line),
    })
}
