"""Measures one Python client against a server with its journal on.

The first table is for one long list. Each run adds distinct URLs to a cleared default filter, and
then adds them again. The time covers all of `new`: batching, encoding, the server's work, and
picking out the URLs to fetch. The second is for callers that each send one link or one page, and
ask again as soon as they have their answer.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import servers
from workload import ROOT

sys.path.insert(0, str(ROOT / "clients/python/src"))

from alreadyseen import AsyncClient, Client
from python_worker import make_urls

# Callers, and the URLs in each of their calls.
SHAPES = [(1, 1), (64, 1), (25, 50)]

Measure = Callable[[str, int, int, int], list[float]]


def rate(new: Callable[[list[str]], list[str]], urls: list[str], expected: int) -> float:
    start = time.perf_counter()
    passed = len(new(urls))
    seconds = time.perf_counter() - start
    # The filter's own error rate allows a very few false positives.
    if not expected * 0.9999 <= passed <= expected:
        sys.exit(f"{passed} URLs were called new, not {expected}")
    return len(urls) / seconds


def report_long_list(count: int, runs: int, batch_size: int | None) -> None:
    options: dict[str, Any] = {"batch_size": batch_size} if batch_size else {}
    urls = make_urls(count)
    with (
        servers.alreadyseen(binary=servers.BINARY) as server,
        Client(server.address, **options) as client,
    ):
        loop = asyncio.new_event_loop()
        async_client = AsyncClient(server.address, **options)
        ways: dict[str, Callable[[list[str]], list[str]]] = {
            "Client.new": client.new,
            "AsyncClient.new": lambda urls: loop.run_until_complete(async_client.new(urls)),
        }
        mean_bytes = statistics.fmean(map(len, urls))
        print(f"{len(urls):,} URLs of {mean_bytes:.0f} bytes, batches of {client.batch_size:,}\n")
        print("| Method | New URLs/s | Duplicates/s |\n|---|---|---|")
        for name, new in ways.items():
            fresh, repeated = [], []
            for _ in range(runs):
                client.admin.clear_filter("default")
                fresh.append(rate(new, urls, expected=len(urls)))
                repeated.append(rate(new, urls, expected=0))
            medians = " | ".join(f"{statistics.median(each):,.0f}" for each in (fresh, repeated))
            print(f"| {name} | {medians} |")
        loop.run_until_complete(async_client.close())
        loop.close()


@contextlib.contextmanager
def client_and_server(checkout: Path, binary: Path) -> Iterator[Measure]:
    """The client has a process of its own, so that two checkouts can take turns."""
    environment = {**os.environ, "PYTHONPATH": str(checkout / "clients/python/src")}
    with (
        servers.alreadyseen(binary=binary) as server,
        subprocess.Popen(
            [sys.executable, ROOT / "bench/python_worker.py", server.address],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as worker,
    ):

        def measure(kind: str, callers: int, urls: int, calls: int) -> list[float]:
            assert worker.stdout
            before = servers.cpu_ns(server.process.pid)
            print(kind, callers, urls, calls, file=worker.stdin, flush=True)
            seconds, cpu_seconds, latency = map(float, worker.stdout.readline().split())
            server_ns, total = servers.cpu_ns(server.process.pid) - before, callers * calls
            return [
                total / seconds,
                latency * 1e6,
                cpu_seconds * 1e6 / total,
                server_ns / 1e3 / total,
            ]

        yield measure


def medians_of(runs: Sequence[list[float]]) -> list[float]:
    return [statistics.median(figures) for figures in zip(*runs)]


def report_callers(calls: int, runs: int, against: Path | None) -> None:
    builds = [(ROOT, servers.BINARY)]
    if against:
        builds.append((against, against / "build/alreadyseen"))
        print(f"\nIn brackets: the client and the server of {against}")
    print("\n| Client | Callers | URLs a call | Calls/s | Median latency, us |", end="")
    print(" Client's CPU a call, us | Server's CPU a call, us |\n" + "|---" * 7 + "|")
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(client_and_server(*build)) for build in builds]
        for kind, (callers, urls) in itertools.product(("Client", "AsyncClient"), SHAPES):
            each = max(calls // callers, 1)
            rounds = [[side(kind, callers, urls, each) for side in sides] for _ in range(runs)]
            ours, *others = (medians_of(side) for side in zip(*rounds))
            cells = [f"{figure:,.{int(figure < 100)}f}" for figure in ours]
            for other in others:
                cells = [f"{cell} ({figure:,.0f})" for cell, figure in zip(cells, other)]
            print(f"| {kind} | {callers} | {urls} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=servers.BINARY)
    parser.add_argument("--count", type=int, default=2_000_000, help="URLs in the list; 0 skips it")
    parser.add_argument("--calls", type=int, default=2000, help="of all callers in a run")
    parser.add_argument("--runs", type=int, default=5, help="the median is reported")
    parser.add_argument("--batch-size", type=int, help="for the list; by default the client's own")
    parser.add_argument("--against", type=Path, help="another checkout, built in its build/")
    arguments = parser.parse_args()
    servers.BINARY = arguments.binary.resolve()
    if arguments.count:
        report_long_list(arguments.count, arguments.runs, arguments.batch_size)
    report_callers(arguments.calls, arguments.runs, arguments.against)


if __name__ == "__main__":
    main()
