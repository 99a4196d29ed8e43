"""Concurrent callers for python_client.py: python_worker.py ADDRESS, with the client on PYTHONPATH.

Each line of input is one run: the client's class, the callers, the URLs in a call, and the calls of
each caller. Each line of output has its seconds, its CPU seconds and a call's median seconds.
"""

from __future__ import annotations

import asyncio
import itertools
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from alreadyseen import AsyncClient, Client

Calls = list[list[str]]

numbers = itertools.count()


def make_urls(count: int) -> list[str]:
    """All new, and about 80 bytes each, as real ones are."""
    return [
        f"https://www.site-{n % 9973}.example.org/archive/{n % 89}/story-about-item-{n}.html?page=2"
        for n in itertools.islice(numbers, count)
    ]


def call_in_thread(client: Client, calls: Calls) -> list[float]:
    latencies = []
    for urls in calls:
        start = time.perf_counter()
        passed = client.new(urls)
        latencies.append(time.perf_counter() - start)
        assert passed == urls
    return latencies


async def call_in_task(client: AsyncClient, calls: Calls) -> list[float]:
    latencies = []
    for urls in calls:
        start = time.perf_counter()
        passed = await client.new(urls)
        latencies.append(time.perf_counter() - start)
        assert passed == urls
    return latencies


async def call_in_tasks(client: AsyncClient, work: list[Calls]) -> list[list[float]]:
    return await asyncio.gather(*(call_in_task(client, calls) for calls in work))


def main() -> None:
    loop = asyncio.new_event_loop()
    async_client = AsyncClient(sys.argv[1])
    with Client(sys.argv[1]) as client, ThreadPoolExecutor(64) as threads:
        for kind, *sizes in map(str.split, sys.stdin):
            callers, urls, calls = map(int, sizes)
            work = [[make_urls(urls) for _ in range(calls)] for _ in range(callers)]
            start, cpu_start = time.perf_counter(), time.process_time()
            if kind == "Client":
                latencies = list(threads.map(partial(call_in_thread, client), work))
            else:
                latencies = loop.run_until_complete(call_in_tasks(async_client, work))
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
            print(seconds, cpu_seconds, statistics.median(itertools.chain(*latencies)), flush=True)
    loop.run_until_complete(async_client.close())
    loop.close()


if __name__ == "__main__":
    main()
