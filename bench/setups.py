"""The trees, configurations and hosts that the workloads run on."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from measure import Job, Measured, run

# salt-ssh reaches its target through these, so both of its ends are on this machine.
FAKE_SSH = """#!/bin/bash
[[ $1 == -V ]] && { echo OpenSSH_9.0p1; exit; }
exec /bin/sh -c "${!#}"
"""
FAKE_SCP = """#!/bin/bash
destination=${!#}
exec cp "${@: -2:1}" "${destination#*:}"
"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if text.startswith("#!"):
        path.chmod(0o755)


def managed_files(count: int, directory: Path) -> str:
    return "".join(
        f"{directory}/{number // 100}/file-{number}:\n  file.managed:\n"
        f"    - contents: line {number}\n    - mode: '0644'\n    - makedirs: True\n"
        for number in range(count)
    )


def results(output: str) -> list[object]:
    """What two programs must agree on: each state's key, result and changes, in order."""
    _, states = json.loads(output[output.index("{") :]).popitem()
    ordered = sorted(states.items(), key=lambda item: item[1]["__run_num__"])
    return [(key, state["result"], state["changes"]) for key, state in ordered]


@dataclass
class Bench:
    ours: Path
    salt: Path
    scratch: Path

    def plain_tree(self, count: int) -> Path:
        """A configuration with one root and no pillar, on which Salt is at its fastest."""
        base = self.scratch / f"plain-{count}"
        write(base / "salt/top.sls", "base:\n  target: [files]\n")
        write(base / "salt/files.sls", managed_files(count, base / "files"))
        write(base / "key", "")
        shared = {"root_dir": str(base), "file_roots": {"base": [f"{base}/salt"]}, "pillar_roots": {"base": []}}
        write(base / "minion", json.dumps({**shared, "id": "target", "file_client": "local"}))
        write(base / "master", json.dumps({**shared, "ssh_priv": f"{base}/key"}))
        write(base / "roster", json.dumps({"target": {"host": "target", "thin_dir": f"{base}/thin"}}))
        return base

    def qubesctl(self, base: Path, *words: str) -> list[str]:
        return [str(self.ours / "qubesctl"), "--dom0-only", "-c", str(base), *words]

    def salt_call(self, base: Path, *words: str) -> list[str]:
        return [str(self.salt / "salt-call"), "--local", "-c", str(base), *words]

    def salt_ssh(self, base: Path, *words: str) -> list[str]:
        write(base / "bin/ssh", FAKE_SSH)
        write(base / "bin/scp", FAKE_SCP)
        path = f"PATH={base}/bin:{os.environ['PATH']}"
        return ["env", path, str(self.salt / "salt-ssh"), "-c", str(base), "-w", "target", *words]


class Host:
    """A sandbox whose `/srv/user_salt` is `self.tree`."""

    def __init__(self, bench: Bench, name: str, **description: object) -> None:
        base = bench.scratch / name
        self.tree = base / "tree"
        self.directory = base / "host"
        self.program = str(bench.ours / "qubesctl-sandbox")
        self.tree.mkdir(parents=True)
        mounts = {"/srv/user_salt": str(self.tree), "/opt/bench": str(Path(__file__).resolve().parent)}
        write(base / "host.yaml", json.dumps({"mounts": mounts, **description}))
        run([self.program, "init", str(self.directory), "--host", str(base / "host.yaml")])

    def give(self, targets: str, sls: str) -> None:
        write(self.tree / "top.sls", f"user:\n  '{targets}': [work]\n")
        write(self.tree / "work.sls", sls)

    def shell(self, script: str) -> str:
        return run([self.program, "run", str(self.directory), "--", "sh", "-c", script])

    def measure(self, job: Job) -> Measured:
        script = ["/usr/bin/python3", "-B", "/opt/bench/measure.py", json.dumps(asdict(job))]
        return Measured(**json.loads(run([self.program, "run", str(self.directory), "--", *script])))

    def calls(self) -> int:
        """How many Admin API calls the latest `shell` or `measure` made."""
        return len((self.directory / "log/calls.log").read_text().splitlines())
