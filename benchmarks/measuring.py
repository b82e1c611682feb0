"""Timing, and the table's rows."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

# Linux counts the peak of the process that starts a program as the program's own. So a small one must start it.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as file:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)
"""


@dataclass(frozen=True)
class Figure:
    name: str
    ours: float
    beside: float
    unit: str = "s"
    at_most: float | None = None
    """The target for `ours` over `beside`."""

    def __str__(self) -> str:
        ratio, beside = (
            (f"{self.ours / self.beside:.2f}", f"{self.beside:.3g} {self.unit}") if self.beside else ("", "")
        )
        target = "" if self.at_most is None else f"≤ {self.at_most:g}" if self.beside else "0"
        verdict = "" if self.at_most is None else "met" if self.ours <= self.at_most * self.beside else "MISSED"
        return f"| {self.name} | {self.ours:.3g} {self.unit} | {beside} | {ratio} | {target} | {verdict} |"


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(*measures: Callable[[], float], rounds: int = 5) -> list[float]:
    """They take turns, so that a change in the machine's load hits all alike. A first round warms up."""
    return [
        median(seconds[1:]) for seconds in zip(*([each() for each in measures] for _ in range(rounds + 1)), strict=True)
    ]


def process_sec(command: Sequence[object]) -> float:
    return timed(lambda: subprocess.run([*map(str, command)], check=True, capture_output=True))


class Metered(NamedTuple):
    printed: bytes
    seconds: float
    cpu_sec: float
    """This includes the time of the process's workers."""
    peak_mb: float
    """This is the memory of the largest process."""


def metered(command: Sequence[object]) -> Metered:
    with tempfile.NamedTemporaryFile("r") as usage:
        began = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-Sc", _METER, usage.name, *map(str, command)])
        seconds = time.perf_counter() - began
        return Metered(printed, seconds, *map(float, usage.read().split()))


def docker_run_sec(image: str, script: str) -> float:
    return process_sec(["docker", "run", "--rm", "--network=none", "--workdir=/app", image, "bash", "-c", script])
