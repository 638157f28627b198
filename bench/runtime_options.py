"""The tables of libkerf's options, from bench/options."""

from __future__ import annotations

import gzip
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

from measure import BUILD, Command, Figures, Row, Spread, newer_lavapipe, ratio
from traces import LARGE

MIB = 1 << 20
DRIVERS = ("OpenCL", "Vulkan", "Mesa 26")


def figures(driver: str, job: str, which: object, rounds: int) -> Figures:
    """With cold caches, so that a variant is really compiled."""
    env = {"LP_NUM_THREADS": str(os.cpu_count() or 1), "MESA_SHADER_CACHE_DISABLE": "true"}
    env |= {"KERF_CACHE": "0", "POCL_CACHE_DIR": str(Path(f"pocl-{job}-{which}").resolve())}
    if driver == "Mesa 26":
        env["VK_ICD_FILENAMES"] = str(newer_lavapipe())
    device = "opencl" if driver == "OpenCL" else "vulkan"
    words = [str(BUILD / "tests/runtime/option_figures"), device, job, str(which), str(rounds)]
    return Command(words, env).figures()


def ms(nanoseconds: float, digits: int = 1) -> str:
    return f"{nanoseconds / 1e6:,.{digits}f}"


def overlap(rounds: int) -> Iterator[Row]:
    yield ["Driver", "Median kernel, µs", "In order, ms", "Out of order, ms", "Speed-up"]
    for driver, length in [("OpenCL", 500), ("OpenCL", 50), ("OpenCL", 5), ("Vulkan", 500)]:
        found = figures(driver, "overlap", length, rounds)
        plain, ours = found["in_order"], found["out_of_order"]
        yield [
            driver,
            str(length),
            ms(median(plain)),
            ms(median(ours)),
            ratio(plain, ours).format(),
        ]


def scheduling(rounds: int) -> Iterator[Row]:
    yield ["Arguments", "With barriers, ns", "On lanes, ns"]
    for which, name in [("buffers", "256 whole buffers"), ("views", "Any views of one buffer")]:
        found = figures("OpenCL", "scheduling", which, rounds)
        yield [name, *(Spread.of(found[way]).format(0) for way in ("barriers", "lanes"))]


def variants(rounds: int) -> Iterator[Row]:
    times = ["Generic, ms", "Speed-up", "Ready after, ms", "Longest call, ms", "Longest trip, ms"]
    yield ["Driver", "Radius", *times]
    for driver in DRIVERS:
        for radius in (1, 2, 4):
            found = figures(driver, "variants", radius, rounds)
            gain = ratio(found["generic"], found["variant"]).format()
            yield [
                driver,
                str(radius),
                ms(median(found["generic"]), 2),
                gain if found["in_use"][0] else "dropped",
                ms(found["settling"][0], 0),
                ms(found["longest_call"][0], 2),
                ms(found["longest_trip"][0]),
            ]


def write_requests(trace: Path) -> Path:
    """A GPU's allocations in each whole step. Without an address, a free is of the latest of its
    size. A trace of one step is played twice."""
    with gzip.open(trace) as file:
        events = json.load(file)["traceEvents"]
    records = [e for e in events if e.get("name") == "[memory]" and e["args"]["Device Type"] == 1]
    records.sort(key=lambda event: (event["ts"], event["args"].get("Ev Idx", 0)))
    steps = [e for e in events if e.get("name", "").startswith("ProfilerStep")]
    steps = sorted((e for e in steps if "gpu" not in e["cat"]), key=lambda event: event["ts"])
    alive: dict[int, list[int]] = defaultdict(list)
    lines: list[str] = []
    for step in steps * (2 if len(steps) == 1 else 1):
        for args in (e["args"] for e in records if 0 <= e["ts"] - step["ts"] < step["dur"]):
            same = alive[args.get("Addr", abs(args["Bytes"]))]
            if args["Bytes"] > 0:
                same.append(len(lines) + 1)
                lines.append(f"{same[-1]} {args['Bytes']}")
            elif same:
                lines.append(f"{same.pop()} 0")
        lines.append("0 0")
    path = Path(trace.name.split(".")[0])
    path.write_text("\n".join(lines))
    return path


def arena(_rounds: int) -> Iterator[Row]:
    sizes = ["Alive, MiB", "Caching, over that", "Arena, over that", "Less waste", "First step"]
    yield ["Steps", "Allocations", *sizes, "Planning, ms"]
    inputs = ["prefill", "training", "recomputing", "accumulating", "long", "deep", "random"]
    for name in (
        "h100_bert_small",
        "v100_resnet50_before",
        "v100_resnet50_after",
        "v100_nccl_large",
    ):
        trace = LARGE.with_name(f"{name}.json.gz")
        inputs += [str(write_requests(trace))] if trace.exists() else []
    for which in inputs:
        found = figures("OpenCL", "arena", which, 4)
        live, held, caching = (found[name][-1] for name in ("live", "held", "caching"))
        yield [
            which,
            f"{found['allocations'][-1]:,.0f}",
            f"{live / MIB:,.0f}",
            f"{caching / live - 1:.1%}",
            f"{held / live - 1:.2%}",
            f"{1 - (held - live) / (caching - live):.1%}",
            f"{found['held'][0] / live - 1:.0%}",
            ms(found["ending"][0], 0),
        ]


def middle_and_tail(times: list[float]) -> tuple[float, float]:
    return median(times), quantiles(times, n=100, method="inclusive")[-1]


def priorities(rounds: int) -> Iterator[Row]:
    ways = ["Alone, ms", "First come, ms", "Ranked, ms"]
    yield ["Driver", "Pauses", *ways, "p99 gain", "Median over alone", "Idle time used"]
    for driver in DRIVERS:
        for pauses in ("regular", "random"):
            found = figures(driver, "priorities", pauses, rounds)
            paused, awake, first_come, ranked = (
                middle_and_tail(found[f"{way}_latencies"])
                for way in ("alone", "awake", "first_come", "ranked")
            )
            alone = min(paused, awake)
            runs = zip(found["ranked"], found["ranked_requests"], strict=True)
            idle = [time - requests * alone[0] for time, requests in runs]
            yield [
                driver,
                pauses,
                *(f"{ms(middle)} / {ms(tail)}" for middle, tail in (alone, first_come, ranked)),
                f"{first_come[1] / ranked[1]:.1f}",
                f"{ranked[0] / alone[0]:.2f}",
                ratio(found["alone"], idle).format(),
            ]


def paging(rounds: int) -> Iterator[Row]:
    stalls = ["Blocks, ms", "Changed blocks, ms", "Paged, ms"]
    yield ["Driver", "Page, KiB", "Pages a copy", *stalls, "Less stall"]
    for driver in DRIVERS:
        for page in (8, 32, 128):
            found = figures(driver, "paging", page, rounds)
            blocks, changed, paged = (
                median(a - b for a, b in zip(found[way], found["no_swaps"], strict=True))
                for way in ("blocks", "changed_blocks", "paged")
            )
            yield [
                driver,
                str(page),
                f"{found['bytes'][0] / found['copies'][0] / page / 1024:.0f}",
                *map(ms, (blocks, changed, paged)),
                f"{blocks / paged:.1f}" if paged > 0 else "no stall",
            ]
