"""The runtime's tables, from bench/runtime."""

from __future__ import annotations

import os
from collections.abc import Iterator

from measure import BUILD, Command, Row, Spread, newer_lavapipe, ratio

DEVICES = {"Vulkan": "vulkan", "OpenCL": "opencl"}


def figures(device: str, job: str, count: int, threads: int = 0) -> list[list[float]]:
    words = [str(BUILD / "bench/runtime_figures"), device, job, str(count)]
    lines = Command(words, {"LP_NUM_THREADS": str(threads)}).output().splitlines()
    return [[float(word) for word in line.split()] for line in lines]


def launches(rounds: int) -> Iterator[Row]:
    yield ["Launches", "libkerf, ns", "By hand, ns", "Its batch", "Against by hand"]
    for name, device in DEVICES.items():
        for job in ("repeat", "chain"):
            ours, *by_hand = zip(*figures(device, job, 5 * rounds), strict=True)
            # The batch that leaves libkerf worst off.
            ratios = [ratio(ours, times).median for times in by_hand]
            best = ratios.index(max(ratios))
            batch, theirs = (256, 512, 1024)[best], by_hand[best]
            yield [
                f"{name}, {job}",
                f"{Spread.of(ours).median:,.0f}",
                f"{Spread.of(theirs).median:,.0f}",
                f"{batch:,}",
                ratio(ours, theirs).format(),
            ]


def events(_rounds: int) -> Iterator[Row]:
    yield ["API", "Allocations once warm", "Callbacks run once", "Pool", "ns an event"]
    for name, device in DEVICES.items():
        found = figures(device, "allocations", 10_000)[0] + figures(device, "events", 1_000_000)[0]
        yield [name, *(f"{figure:,.0f}" for figure in found)]


def comparisons(_rounds: int) -> Iterator[Row]:
    yield ["Device", "Kernel, µs", "Twins called different", "10% more work found"]
    for name, device, threads in (
        ("Vulkan", "vulkan", 0),
        ("Vulkan, with lavapipe's threads", "vulkan", os.cpu_count() or 1),
        ("OpenCL", "opencl", 0),
    ):
        different, found, time = figures(device, "comparisons", 100, threads)[0]
        yield [name, f"{time / 1000:,.0f}", f"{different:.0f} of 100", f"{found:.0f} of 100"]


def against_loops(command: Command) -> tuple[str, Row]:
    """The tree's launches; and a command buffer against the loop that leaves it worst off."""
    names, (_, launches, _), *times = (line.split() for line in command.output().splitlines())
    ours, *loops = ([float(ns) for ns in way] for way in zip(*times, strict=True))
    best = min((ratio(theirs, ours) for theirs in loops), key=lambda spread: spread.median)
    return f"{int(launches):,}", [f"{Spread.of(ours).median / 1e6:,.2f}", best.format()]


def nested(rounds: int) -> Iterator[Row]:
    threads = {"LP_NUM_THREADS": str(os.cpu_count() or 1)}
    newer = newer_lavapipe()
    drivers = {
        "Vulkan": ("vulkan", threads),
        "Mesa 26": ("vulkan", threads | {"VK_ICD_FILENAMES": str(newer)}),
        "OpenCL": ("opencl", threads),
    }
    yield [
        "Tree",
        "Work",
        "Launches",
        *(cell for name in drivers for cell in (f"{name}, ms", "Speed-up")),
    ]
    trees = [("flat", 0), ("flat", 64), ("deep", 64), ("deeper", 64), ("million", 0)]
    trees += [(tree, work) for tree in ("wide", "uneven") for work in (0, 64, 1024)]
    program = str(BUILD / "tests/runtime/nested_figures")
    for tree, work in trees:
        found = [
            against_loops(Command([program, device, tree, str(work), str(rounds)], env))
            for device, env in drivers.values()
        ]
        yield [tree, f"{work:,}", found[0][0], *(cell for _, cells in found for cell in cells)]
