"""Measures how many URLs a second one Python client gets through a server with its journal on.

Each run adds distinct URLs to a cleared default filter, and then adds them again. The time covers
all of `new`: batching, encoding, the server's work, and picking out the URLs to fetch.
"""

from __future__ import annotations

import argparse
import asyncio
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import servers
from workload import ROOT

sys.path.insert(0, str(ROOT / "clients/python/src"))

from alreadyseen import AsyncClient, Client


def make_urls(count: int) -> list[str]:
    """About 80 bytes each, as real ones are."""
    return [
        f"https://www.site-{n % 9973}.example.org/archive/{n % 89}/story-about-item-{n}.html?page=2"
        for n in range(count)
    ]


def rate(new: Callable[[list[str]], list[str]], urls: list[str], expected: int) -> float:
    start = time.perf_counter()
    passed = len(new(urls))
    seconds = time.perf_counter() - start
    # The filter's own error rate allows a very few false positives.
    if not expected * 0.9999 <= passed <= expected:
        sys.exit(f"{passed} URLs were called new, not {expected}")
    return len(urls) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=servers.BINARY)
    parser.add_argument("--count", type=int, default=2_000_000, help="URLs in a run")
    parser.add_argument("--runs", type=int, default=5, help="the median is reported")
    parser.add_argument("--batch-size", type=int, help="by default the client's own")
    arguments = parser.parse_args()
    servers.BINARY = arguments.binary.resolve()
    options = {"batch_size": arguments.batch_size} if arguments.batch_size else {}
    urls = make_urls(arguments.count)

    with servers.alreadyseen() as server, Client(server.address, **options) as client:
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
            for _ in range(arguments.runs):
                client.admin.clear_filter("default")
                fresh.append(rate(new, urls, expected=len(urls)))
                repeated.append(rate(new, urls, expected=0))
            medians = " | ".join(f"{statistics.median(each):,.0f}" for each in (fresh, repeated))
            print(f"| {name} | {medians} |")
        loop.run_until_complete(async_client.close())
        loop.close()


if __name__ == "__main__":
    main()
