"""Server CPU for each URL, in the shapes that crawlers send.

Fresh servers get the same URLs in short turns: this build, Redis, a bare gRPC handler (the floor),
and another build if one is named.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import pickle
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import chart
import servers
import workload
from workload import ROOT, Batch

OURS, REDIS, FLOOR, OTHER = "alreadyseen", "Redis", "floor", "other build"
TURNS = 10  # The machine's speed drifts within seconds.


class Shape(NamedTuple):
    title: str
    size: int  # URLs in a call.
    total: int
    client: str = ""  # Which of our clients the callers share. Without one, calls are pre-encoded.
    callers: int = 1
    pipelined: bool = False
    duplicate_share: float = 0
    skewed: bool = False


SHAPES = [
    Shape("64 callers of 1 URL", 1, 60_000, "asyncio", callers=64),
    Shape("25 callers of 50 URLs", 50, 1_000_000, "asyncio", callers=25),
    Shape("One caller of 1 URL", 1, 10_000, "blocking"),
    Shape("One asyncio caller of 1 URL", 1, 10_000, "asyncio"),
    Shape("One caller of 50 URLs", 50, 250_000, "blocking"),
    Shape("1 URL, by call", 1, 10_000),
    Shape("50 URLs, by call", 50, 250_000),
    *(
        Shape(f"1,000 URLs, {mix}, {way}", 1000, workload.TOTAL, "", 1, pipelined, share, skewed)
        for mix, share, skewed in [
            ("all new", 0, False),
            ("90% duplicates", 0.9, False),
            ("90% skewed duplicates", 0.9, True),
        ]
        for way, pipelined in [("by call", False), ("pipelined", True)]
    ),
]


class Turn(NamedTuple):
    cpu_ns: float  # For each URL.
    new: int
    latency_ns: float = 0


Contender = Callable[[int], Turn]  # Sends the calls of the turn with that number.


@functools.lru_cache(maxsize=1)
def calls_of(size: int, total: int, duplicate_share: float, skewed: bool) -> list[list[Batch]]:
    """Those of each turn."""
    calls = workload.batches(duplicate_share, total, size, skewed)
    step = len(calls) // TURNS
    return [calls[start : start + step] for start in range(0, len(calls), step)]


@contextlib.contextmanager
def through_callers(
    shape: Shape, turns: list[list[Batch]], server: servers.Server | servers.Redis, checkout: Path
) -> Iterator[Contender]:
    kind = "redis" if isinstance(server, servers.Redis) else shape.client
    with subprocess.Popen(
        [sys.executable, str(ROOT / "bench/callers.py"), kind, server.address, str(shape.callers)],
        env={**os.environ, "PYTHONPATH": str(checkout / "clients/python/src")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as callers:

        def take_turn(number: int) -> Turn:
            assert callers.stdin and callers.stdout
            before = servers.cpu_ns(server.process.pid)
            pickle.dump(turns[number], callers.stdin)
            callers.stdin.flush()
            new, latency_ns = callers.stdout.readline().split()
            spent = servers.cpu_ns(server.process.pid) - before
            return Turn(spent / sum(map(len, turns[number])), int(new), float(latency_ns))

        yield take_turn


def pre_encoded(
    shape: Shape, turns: list[list[Batch]], server: servers.Server | servers.Redis
) -> Contender:
    def take_turn(number: int) -> Turn:
        calls = turns[number]
        if isinstance(server, servers.Redis):
            commands = [workload.as_sadd(call) for call in calls]
            return Turn(*server.cost(commands, len(calls) * shape.size, shape.pipelined))
        messages = [workload.as_uris(call) for call in calls]
        return Turn(*server.cost(messages, pipelined=shape.pipelined))

    return take_turn


def run_round(shape: Shape, other: Path | None) -> dict[str, Turn]:
    turns = calls_of(shape.size, shape.total, shape.duplicate_share, shape.skewed)
    builds = {OURS: (ROOT, "alreadyseen")}
    # The floor answers one call at a time, and our clients make others while their stream is open.
    builds |= {} if shape.client else {FLOOR: (ROOT, "floor_server")}
    builds |= {OTHER: (other, "alreadyseen")} if other else {}
    results = defaultdict(list)
    with contextlib.ExitStack() as stack:

        def enter(server: servers.Server | servers.Redis, checkout: Path) -> Contender:
            if shape.client:
                return stack.enter_context(through_callers(shape, turns, server, checkout))
            return pre_encoded(shape, turns, server)

        contenders = [(REDIS, enter(stack.enter_context(servers.redis()), ROOT))]
        for name, (checkout, program) in builds.items():
            server = stack.enter_context(servers.alreadyseen(binary=checkout / "build" / program))
            contenders.append((name, enter(server, checkout)))
        for number in range(TURNS):
            for name, take_turn in contenders:
                results[name].append(take_turn(number))
            contenders.append(contenders.pop(0))
    totals = {
        name: Turn(
            fmean(turn.cpu_ns for turn in each),
            sum(turn.new for turn in each),
            median(turn.latency_ns for turn in each),
        )
        for name, each in results.items()
    }
    # A few of the real URLs are invalid, which Redis does not notice.
    if not 0.999 * totals[REDIS].new <= totals[OURS].new <= totals[REDIS].new:
        raise RuntimeError(f"we found {totals[OURS].new} new URLs, and Redis {totals[REDIS].new}")
    return totals


def report(shape: Shape, rounds: list[dict[str, Turn]]) -> None:
    print(shape.title)
    for name in rounds[0]:
        ratios = [each[name].cpu_ns / each[OURS].cpu_ns for each in rounds]
        line = f"  {name:<12}{median(each[name].cpu_ns for each in rounds):>8,.0f} ns"
        line += f"  {median(ratios):5.2f} times ours ({min(ratios):.2f} to {max(ratios):.2f})"
        if shape.client:
            line += f"  latency {median(each[name].latency_ns for each in rounds) / 1000:,.0f} us"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout, built in its build/")
    parser.add_argument("--only", default="", help="the shapes whose titles match this pattern")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, default=ROOT / "build/performance.svg")
    parser.add_argument("--processor", default="", help="its name, for the chart")
    options = parser.parse_args()

    banner = subprocess.check_output([servers.REDIS_SERVER, "--version"], text=True)
    redis = "Redis " + re.findall(r"v=(\d+\.\d+)", banner)[0]
    source = "real" if workload.url_files() else "generated"
    print(f"{redis}; {source} URLs; medians of {options.rounds} rounds, with their range")
    pairs = []
    for shape in (each for each in SHAPES if re.search(options.only, each.title)):
        rounds = [run_round(shape, options.against) for _ in range(options.rounds)]
        report(shape, rounds)
        ours, theirs = (median(each[name].cpu_ns for each in rounds) for name in (OURS, REDIS))
        pairs.append(chart.Pair(shape.title, ours, theirs))
    options.chart.write_text(chart.draw(pairs, f"{redis} SADD", options.processor))
    print(f"The chart is in {options.chart}")


if __name__ == "__main__":
    main()
