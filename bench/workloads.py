"""The benchmark's table. Usage: workloads.py OUR_BIN_DIR SALT_BIN_DIR [WORKLOAD]..."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from growth import ALL as GROWTH_ROWS
from growth import usual_and_tenfold
from measure import Job, Measured, in_turns, measure, measure_together, run
from order import best_schedule, changed_runs, unequal_templates
from over_ssh import server
from setups import Bench, Host, managed_files, results, write

HIGHSTATE = "state.highstate"
AS_JSON = (HIGHSTATE, "--out", "json")
IN_VAULT = ["qubesctl", "--skip-dom0", "--targets", "vault"]
MIB = 1 << 20
missed: list[str] = []


def row(work: str, ours: str, peer: str, outcome: str, goal: str, is_met: bool) -> None:
    print(f"| {work} | {ours} | {peer} | {outcome} | {goal} | {'yes' if is_met else 'NO'} |", flush=True)
    if not is_met:
        missed.append(work)


def shown(measured: Measured) -> str:
    time = f"{measured.seconds:.2f} s" if measured.seconds >= 1 else f"{measured.seconds * 1000:.1f} ms"
    return f"{time}, {measured.peak_mib:.0f} MiB"


def faster(work: str, ours: Measured, peer_name: str, peer: Measured, goal: int) -> None:
    ratio = peer.seconds / ours.seconds
    outcome = f"{ratio:.{int(ratio < 20)}f}x as fast"
    row(work, shown(ours), f"{peer_name}: {shown(peer)}", outcome, f"{goal}x", ratio >= goal)


def within(work: str, ours: Measured, peer_name: str, peer_seconds: float, goal: float) -> None:
    ratio = ours.seconds / peer_seconds
    peer = f"{peer_name}: {peer_seconds * 1000:.1f} ms"
    row(work, shown(ours), peer, f"{ratio:.2f}x the time", f"{goal}x", ratio <= goal)


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"the work was not the same: {what}")


def settle(bench: Bench, count: int) -> tuple[Path, list[object]]:
    base = bench.plain_tree(count)
    run(bench.qubesctl(base, HIGHSTATE))
    settled = results(run(bench.qubesctl(base, *AS_JSON)))
    require(len(settled) == count, f"{count} states ran")
    return base, settled


def local(bench: Bench) -> None:
    for count, goal in [(1, 100), (200, 200), (2000, 80)]:
        base, settled = settle(bench, count)
        require(settled == results(run(bench.salt_call(base, *AS_JSON))), "Salt's results")
        our_job = Job(bench.qubesctl(base, HIGHSTATE), 51)
        ours, peer = measure_together(our_job, Job(bench.salt_call(base, HIGHSTATE), 7))
        faster(f"{count} settled `file.managed`", ours, "`salt-call`", peer, goal)
    row("2000: memory", f"{ours.peak_mib:.0f} MiB", "", "", "32 MiB", ours.peak_mib <= 32)

    ours, many = measure_together(our_job, Job(bench.qubesctl(settle(bench, 20000)[0], HIGHSTATE), 17))
    within("20000 settled `file.managed`", many, "our 2000", ours.seconds, 11)
    growth = many.peak_mib / ours.peak_mib
    row("20000: memory", f"{many.peak_mib:.0f} MiB", "our 2000", f"{growth:.1f}x", "11x", growth <= 11)


def settled_vault(bench: Bench, name: str) -> tuple[Host, Path]:
    """The states of `plain_tree(200)`, settled in a qube. They name the same paths there."""
    base, _ = settle(bench, 200)
    host = Host(bench, name)
    host.give("vault", managed_files(200, base / "files"))
    return host, base


def in_running_vault(runs: int) -> Job:
    # The qube's /tmp is empty at each boot, so the first run of a host's life settles it.
    start = f"qvm-check -q --running vault || {{ qvm-start vault && {' '.join(IN_VAULT)} {HIGHSTATE}; }}"
    return Job([*IN_VAULT, "--show-output", *AS_JSON], runs, start)


def remote(bench: Bench) -> None:
    host, base = settled_vault(bench, "remote")
    ours = host.measure(in_running_vault(31))
    peer = measure(Job(bench.salt_ssh(base, *AS_JSON), 3, f"rm -rf {base}/var/cache"))
    require(results(ours.output) == results(peer.output), "salt-ssh's results")
    faster("200 settled, in a running qube through a disposable", ours, "cold `salt-ssh -w`", peer, 50)


def trips(bench: Bench) -> None:
    host = Host(bench, "trips", faults={"qubes": {"*": {"latency_us": 150}}})
    for number in range(200):
        write(host.tree / f"files/{number}", f"line {number}\n")

    def each(argument: str) -> str:
        return "".join(f"/home/{n}: {{file.managed: [{argument.format(n)}]}}\n" for n in range(200))

    def settled(sls: str, states: int) -> Measured:
        host.give("vault", sls)
        measured = host.measure(in_running_vault(7))
        require(measured.output.count('"changes": {}') == states, f"{states} states were settled")
        return measured

    contents, sources, recurse = in_turns(
        partial(settled, each("contents: line {}"), 200),
        partial(settled, each("source: 'salt://files/{}'"), 200),
        partial(settled, "/home/all: {file.recurse: [source: 'salt://files']}", 1),
    )
    within("200 settled `source:` states; round trips of 150 µs", sources, "200 `contents:`", contents.seconds, 1.3)
    within("a settled `file.recurse` of 200, likewise", recurse, "200 `contents:`", contents.seconds, 0.5)


def skip(bench: Bench) -> None:
    host = Host(bench, "skip", qubes={f"idle-{number}": {} for number in range(200)})
    host.give("vault", "nothing: test.nop\n")
    ours = host.measure(Job(["qubesctl", "--skip-dom0", "--targets", "idle-*", HIGHSTATE], 21))
    require(ours.output.count("SKIP (nothing to do)") == 200, "200 qubes were skipped")
    peer = measure(Job(bench.salt_call(bench.plain_tree(1), "test.ping"), 5))
    faster("deciding to skip 200 qubes", ours, "one `salt-call test.ping`", peer, 5)


def calls(bench: Bench) -> None:
    # The original was recorded making 5 calls for one such state, with no external pillar.
    # The first of them may be its start-up, so it is counted once.
    original = 1 + 4 * 50
    state = "qvm.vm: [present: [template: fedora-38, label: orange], prefs: [label: orange]]"
    host = Host(bench, "calls")
    host.give("dom0", "".join(f"www-{number}:\n  {state}\n" for number in range(50)))
    write(host.tree / "minion", "file_roots: {base: [/srv/user_salt]}\npillar_roots: {base: []}\n")
    apply = "qubesctl --dom0-only -c /srv/user_salt state.sls work --out json"
    host.shell(apply)
    settled = results(host.shell(apply))
    require(settled == [(f"qvm_|-www-{n}_|-www-{n}_|-vm", True, {}) for n in range(50)], "50 states were settled")
    ours = host.calls()
    row("50 settled `qvm.vm`", f"{ours} calls", f"the original: {original} calls", "", "no more", ours <= original)


def boots(bench: Bench) -> None:
    delays = {"qubes": {"*": {"boot_ms": 2000, "shutdown_ms": 1000}}}
    host = Host(bench, "boots", qubes={f"slow-{n}": {"properties": {"netvm": None}} for n in range(20)}, faults=delays)
    host.give("slow-*", managed_files(1, Path("/home/bench")))
    ours = host.measure(Job(["qubesctl", "--skip-dom0", "--targets", "slow-*", HIGHSTATE], 3))
    require(ours.output.count(": OK") == 20, "20 qubes were configured")
    within("20 halted qubes; boot 2 s, shutdown 1 s", ours, "the floor, 4 at a time", 20 / 4 * (2 + 1), 1.1)


def changed(bench: Bench) -> None:
    unchanged, full, one_edit, alone = changed_runs(bench, require)
    faster("`apply --changed`, 30 settled halted qubes; boot 2 s", unchanged, "without `--changed`", full, 100)
    within("the same after one edit that one qube reads", one_edit, "that qube alone", alone.seconds, 1.2)


def schedule(bench: Bench) -> None:
    ours = unequal_templates(bench, require)
    within("4 templates of unequal work and 20 qubes on them", ours, "the best schedule", best_schedule(), 1.1)


def large(bench: Bench) -> None:
    # The pushed programs report their peak on standard error, and so in the log.
    timed = {"qubes": {"*": {"services": {"qubes.VMRootShell": "exec /usr/bin/time -f peak=%M bash"}}}}
    host = Host(bench, "large", faults=timed)
    host.give("vault", "/home/large:\n  file.managed:\n    - source: salt://large\n")
    source, copy = host.tree / "large", bench.scratch / "copy"
    run(["sh", "-c", f"head -c {1024 * MIB} /dev/urandom >{source}; sync"])
    ours = host.measure(Job([*IN_VAULT, HIGHSTATE], 3, "qvm-run -p -u root vault 'rm -f /home/large; sync'"))
    pipe = f"cat {source} | cat >{copy} && openssl dgst -sha256 -r {copy}"
    peer = measure(Job(["sh", "-c", pipe], 3, f"rm -f {copy}; sync"))
    arrived = host.shell("qvm-run -p -u root vault 'openssl dgst -sha256 -r /home/large'")
    require(arrived[:64] == peer.output[:64], "the file arrived whole")
    within("a 1 GiB `salt://` file into a qube", ours, "a pipe and SHA-256", peer.seconds, 2)

    in_qubes = re.findall(r"peak=(\d+)", host.shell("cat /var/log/qubes/mgmt-vault.log"))
    require(len(in_qubes) >= 2, "the controller and the agent were measured")
    peak = max(ours.peak_mib, *(int(kib) / 1024 for kib in in_qubes))
    row("1 GiB file: largest process", f"{peak:.0f} MiB", "", "", "64 MiB", peak <= 64)


def unnamed(bench: Bench) -> None:
    (lean, _), (laden, _) = settled_vault(bench, "lean"), settled_vault(bench, "laden")
    (laden.tree / "unnamed").mkdir()
    for number in range(256):
        (laden.tree / f"unnamed/{number}").write_bytes(os.urandom(4 * MIB))
    os.sync()
    without, ours = in_turns(*(partial(host.measure, in_running_vault(7)) for host in (lean, laden)))
    require(results(without.output) == results(ours.output), "the results without the files")
    within("200 settled in a qube, beside 256 unnamed files of 4 MiB", ours, "without them", without.seconds, 1.1)


def growth(bench: Bench) -> None:
    for tree in GROWTH_ROWS:
        usual, tenfold = usual_and_tenfold(bench, tree)
        time, memory = tenfold.seconds / usual.seconds, tenfold.peak_mib / usual.peak_mib
        outcome = f"{time:.1f}x the time, {memory:.1f}x the memory"
        peer = f"{tree.usual}: {shown(usual)}"
        row(f"{tree.usual * 10} {tree.work}", shown(tenfold), peer, outcome, "12x", max(time, memory) <= 12)


def ssh(bench: Bench) -> None:
    with server(bench) as caller:
        roster = {f"host{number}": {"host": "127.0.0.1", "port": 22022} for number in range(25)}
        caller.write("/etc/salt/roster", json.dumps(roster))
        caller.write("/etc/salt/master", "ssh_priv: /root/.ssh/id_ed25519\n")
        caller.write("/srv/salt/top.sls", "base: {'*': [files]}\n")
        caller.write("/srv/salt/files.sls", managed_files(200, Path("/srv/files")))
        caller.run("salt-ssh", "host0", HIGHSTATE)
        # The untimed first run leaves Salt's payload on the host, so Salt is warm.
        for work, target, function, goal, runs in [
            ("`test.ping` over ssh", "host0", "test.ping", 4, 7),
            ("200 settled over ssh", "host0", HIGHSTATE, 10, 5),
            ("`test.ping` on 25 hosts at once", "*", "test.ping", 10, 3),
        ]:
            words = ["--out", "json", "--static", target, function]
            peer = caller.measure(Job([str(bench.salt / "salt-ssh"), *words], runs))
            ours = caller.measure(Job(["salt-ssh", *words], 3 * runs))
            read = results if function == HIGHSTATE else json.loads
            require(read(ours.output) == read(peer.output), f"salt-ssh's results of {work}")
            faster(work, ours, "warm `salt-ssh`", peer, goal)
            if function != HIGHSTATE:
                # No program that calls `ssh` once for each host can be faster.
                count = len(roster) if target == "*" else 1
                logins = f"seq {count} | xargs -P {count} -I _ ssh -n -p 22022 127.0.0.1 true"
                floor = caller.measure(Job(["sh", "-c", logins], 3 * runs))
                outcome = f"{peer.seconds / floor.seconds:.1f}x as fast"
                row(f"its floor: {count} x `ssh HOST true`", shown(floor), "the same", outcome, "", True)


def size(bench: Bench) -> None:
    megabytes = (bench.ours / "qubesctl").stat().st_size / 1e6
    row("the binary", f"{megabytes:.1f} MB", "", "", "13 MB", megabytes < 13)


def main() -> int:
    workloads: list[Callable[[Bench], None]] = [local, remote, trips, skip, calls, boots, changed, schedule, ssh]
    workloads += [large, unnamed, growth, size]
    by_name = {workload.__name__: workload for workload in workloads}
    ours, salt, *chosen = sys.argv[1:]
    if not set(chosen) <= set(by_name):
        sys.exit(f"the workloads are: {' '.join(by_name)}")
    print("| Work | qubesctl | Peer | Outcome | Goal | Met |\n|---|---|---|---|---|---|")
    for name in chosen or by_name:
        with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as scratch:
            by_name[name](Bench(Path(ours).resolve(), Path(salt).resolve(), Path(scratch)))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
