"""Whole machines: `apply --changed`, and the schedule of templates and their qubes."""

from collections.abc import Callable
from pathlib import Path

from measure import Job, Measured
from setups import Bench, Host, managed_files, write

BOOT_SECONDS = 2
SLOW = {"qubes": {"*": {"boot_ms": BOOT_SECONDS * 1000}}}
APPLY = ["qubesctl", "apply"]
AT_ONCE = 4
# The seconds of work in each template, and how many qubes are based on it.
TEMPLATES = [(1, 8), (3, 2), (6, 4), (10, 6)]


def app_qube(template: str) -> dict[str, object]:
    return {"template": template, "properties": {"netvm": None}}


def changed_runs(bench: Bench, require: Callable[[bool, str], None]) -> tuple[Measured, Measured, Measured, Measured]:
    """30 settled qubes with and without `--changed`; then one edit, with `--changed` and with that qube named."""
    host = Host(bench, "changed", qubes={f"app-{n}": app_qube("debian-12") for n in range(30)}, faults=SLOW)
    write(host.tree / "top.sls", "user:\n  'app-*': [work]\n  app-0: [own]\n")
    write(host.tree / "work.sls", managed_files(10, Path("/home/bench")))
    write(host.tree / "own.sls", "/home/own:\n  file.managed:\n    - source: salt://own.txt\n")
    write(host.tree / "own.txt", "")
    full = host.measure(Job(APPLY, 3))
    unchanged = host.measure(Job([*APPLY, "--changed"], 21))
    require("admin.vm.Start" not in (host.directory / "log/calls.log").read_text(), "no qube was started")
    edit = "echo more >>/srv/user_salt/own.txt"
    one_edit = host.measure(Job([*APPLY, "--changed"], 5, edit))
    starts = [line for line in (host.directory / "log/calls.log").read_text().splitlines() if "vm.Start" in line]
    require({line.split()[1] for line in starts if "disp" not in line} == {"app-0"}, "only app-0 was started")
    alone = host.measure(Job(["qubesctl", "--skip-dom0", "--targets", "app-0", "state.apply"], 5, edit))
    return unchanged, full, one_edit, alone


def best_schedule() -> int:
    """No order is shorter: the first second by which every qube finds a place after its template."""
    ends = [BOOT_SECONDS + work for work, _ in TEMPLATES]

    def places_between(earliest: int, deadline: int) -> int:
        return sum(max(0, deadline - max(earliest, end)) // BOOT_SECONDS for end in ends)

    def waiting_until(earliest: int) -> int:
        return sum(count for end, (_, count) in zip(ends, TEMPLATES, strict=True) if end >= earliest)

    deadline = max(ends)
    while any(places_between(end, deadline) < waiting_until(end) for end in ends):
        deadline += 1
    return deadline


def unequal_templates(bench: Bench, require: Callable[[bool, str], None]) -> Measured:
    qubes: dict[str, object] = {f"tpl-{n}": {"class": "TemplateVM"} for n in range(len(TEMPLATES))}
    for n, (_, count) in enumerate(TEMPLATES):
        qubes |= {f"app-{n}-{other}": app_qube(f"tpl-{n}") for other in range(count)}
    host = Host(bench, "schedule", qubes=qubes, faults=SLOW)
    seconds = {f"tpl-{n}": work for n, (work, _) in enumerate(TEMPLATES)}
    write(host.tree / "work.sls", f"sleep {{{{ {seconds}.get(grains.id, 0) }}}}: cmd.run\n")
    write(host.tree / "top.sls", "user:\n  'tpl-* or app-*': [work]\n")
    measured = host.measure(Job(["qubesctl", "--all", f"--max-concurrency={AT_ONCE}", "state.apply"], 3))
    require(measured.output.count(": OK") == 24, "24 qubes were configured")
    return measured
