"""Times whole processes. As a script it does so inside a sandbox's dom0, and prints JSON."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass


@dataclass
class Job:
    command: list[str]
    runs: int
    # A shell command that comes before each run, and is not timed.
    prepare: str = ""


@dataclass
class Measured:
    seconds: float
    peak_mib: float
    output: str


def run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def measure(job: Job) -> Measured:
    """The median time of `job.runs` runs, after one run that gives memory and output."""
    # A child of Python would inherit Python's own peak, so GNU time stands in between.
    with tempfile.NamedTemporaryFile("r") as peak:
        run(["sh", "-c", job.prepare])
        output = run(["/usr/bin/time", "-f", "%M", "-o", peak.name, *job.command])
        peak_mib = int(peak.read()) / 1024
    times = []
    for _ in range(job.runs):
        run(["sh", "-c", job.prepare])
        began = time.perf_counter()
        subprocess.run(job.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - began)
    return Measured(statistics.median(times), peak_mib, output)


if __name__ == "__main__":
    print(json.dumps(asdict(measure(Job(**json.loads(sys.argv[1]))))))
