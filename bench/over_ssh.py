"""An OpenSSH server in private namespaces, which both salt-ssh programs call. It needs root."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from measure import Job, Measured, run
from setups import Bench

HERE = Path(__file__).resolve().parent


@dataclass
class Caller:
    """The machine that calls the server."""

    pid: int

    def run(self, *command: str) -> str:
        namespaces = ["--mount", "--net", "--uts", f"--pid=/proc/{self.pid}/ns/pid_for_children"]
        clean = ["env", "-i", "HOME=/root", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8"]
        return run(["nsenter", "--target", str(self.pid), *namespaces, *clean, *command])

    def write(self, path: str, text: str) -> None:
        self.run("sh", "-c", 'printf %s "$1" >"$0"', path, text)

    def measure(self, job: Job) -> Measured:
        return Measured(**json.loads(self.run("python3", "-B", str(HERE / "measure.py"), json.dumps(asdict(job)))))


@contextmanager
def server(bench: Bench) -> Iterator[Caller]:
    command = ["unshare", "--mount", "--net", "--pid", "--uts", "--kill-child", "--mount-proc"]
    command += [str(HERE.parent / "tests/ssh/server"), str(bench.ours / "qubesctl"), str(HERE), str(bench.salt.parent)]
    # Salt's interpreter may be in a home directory, which the server's script hides.
    python = (bench.salt / "python").resolve().parent.parent
    command += [] if python.is_relative_to("/usr") else [str(python)]
    environment = {**os.environ, "WITH_PYTHON": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as namespaces:
        if not namespaces.stdout or namespaces.stdout.readline() != b"ready\n":
            sys.exit("the ssh server did not start; it needs root, and .ci/install")
        yield Caller(namespaces.pid)
