"""Ways to measure a command: by interleaved runs, or by counting its instructions."""

from __future__ import annotations

import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KERF_BUILD", ROOT / "build"))

Row = Sequence[str]
Figures = dict[str, list[float]]


def newer_lavapipe() -> Path:
    """The manifest of Mesa 26's driver."""
    return next(Path(os.environ["KERF_REAL"]).glob("share/vulkan/icd.d/lvp_icd*.json"))


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)

    def output(self) -> str:
        result = subprocess.run(
            self.words, env=os.environ | dict(self.env), capture_output=True, text=True
        )
        if result.returncode != 0:
            raise SystemExit(f"{' '.join(map(str, self.words))} failed:\n{result.stderr}")
        return result.stdout

    def figures(self) -> Figures:
        """From lines of a name and its numbers."""
        lines = (line.split() for line in self.output().splitlines())
        return {name: [float(value) for value in values] for name, *values in lines}

    def seconds_and_mebibytes(self) -> tuple[float, float]:
        start = time.monotonic()
        process = subprocess.Popen(self.words, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise SystemExit(f"{' '.join(map(str, self.words))} failed")
        return time.monotonic() - start, usage.ru_maxrss / 1024


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> Spread:
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        return Spread(median, low, high)

    def format(self, digits: int = 2) -> str:
        return f"{self.median:,.{digits}f} ({self.low:,.{digits}f} to {self.high:,.{digits}f})"


def interleave(rounds: int, ways: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Each round runs every way once, in an order of its own, so that drift favours none."""
    results: dict[str, list[float]] = {name: [] for name in ways}
    order = random.Random(1)
    for _ in range(rounds):
        for name in order.sample(list(ways), len(ways)):
            results[name].append(ways[name]())
    return results


def ratio(values: Sequence[float], baseline: Sequence[float]) -> Spread:
    return Spread.of([value / base for value, base in zip(values, baseline, strict=True)])


def callgrind(output: Path) -> list[str]:
    options = ["--compress-strings=no", "--compress-pos=no", f"--callgrind-out-file={output}"]
    return ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--fair-sched=yes", *options]


def all_instructions(profile: Path) -> int:
    lines = profile.read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("summary:"))


def instructions_of(profile: Path, library: str) -> int:
    """The library's own, and those of its calls to the C library, but not to a driver."""
    total = 0
    current = ""
    callee: str | None = None
    is_call = False
    for line in profile.read_text().splitlines():
        if line.startswith("ob="):
            current = line
        elif line.startswith("cob="):
            callee = line
        elif line.startswith("calls="):
            is_call = True
        elif line[:1].isdigit():
            to_system = callee is not None and any(
                name in callee for name in ("/libc.so", "/libm.so", "/ld-linux")
            )
            if library in current and (not is_call or to_system):
                total += int(line.split()[1])
            if is_call:
                callee, is_call = None, False
    return total
