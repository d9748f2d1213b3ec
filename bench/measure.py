"""Times whole processes. As a script it does so inside a sandbox's dom0, and prints JSON."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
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


def seconds_of(job: Job) -> float:
    run(["sh", "-c", job.prepare])
    began = time.perf_counter()
    subprocess.run(job.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def peak_and_output(job: Job) -> tuple[float, str]:
    # A child of Python would inherit Python's own peak, so GNU time stands in between.
    with tempfile.NamedTemporaryFile("r") as peak:
        run(["sh", "-c", job.prepare])
        output = run(["/usr/bin/time", "-f", "%M", "-o", peak.name, *job.command])
        return int(peak.read()) / 1024, output


def measure_together(*jobs: Job) -> list[Measured]:
    """Each job's median time, after one run that gives memory and output.

    The jobs take turns, so that a machine whose speed drifts treats them alike.
    """
    firsts = [peak_and_output(job) for job in jobs]
    turns = sorted(((number + 0.5) / job.runs, at) for at, job in enumerate(jobs) for number in range(job.runs))
    times: list[list[float]] = [[] for _ in jobs]
    for _, at in turns:
        times[at].append(seconds_of(jobs[at]))
    return [Measured(statistics.median(own), *first) for own, first in zip(times, firsts, strict=True)]


def in_turns(*measures: Callable[[], Measured]) -> list[Measured]:
    """Like `measure_together`, for what needs a set-up of its own: the middle one of five rounds."""
    rounds = [[one() for one in measures] for _ in range(5)]
    return [sorted(own, key=lambda measured: measured.seconds)[2] for own in zip(*rounds, strict=True)]


def measure(job: Job) -> Measured:
    return measure_together(job)[0]


if __name__ == "__main__":
    print(json.dumps(asdict(measure(Job(**json.loads(sys.argv[1]))))))
