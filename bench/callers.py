"""Callers that each wait for one answer before they ask again, in a process of their own.

It is a process so that it can import any build's client from PYTHONPATH. For each pickled list of
calls on standard input, it writes how many URLs were new and the median nanoseconds of a call.
"""

import argparse
import asyncio
import pickle
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from statistics import median

from alreadyseen import AsyncClient, Client
from workload import Batch, as_sadd

Ask = Callable[[Batch], Awaitable[int]]


async def redis_caller(address: str) -> Ask:
    host, _, port = address.rpartition(":")
    replies, commands = await asyncio.open_connection(host, int(port))

    async def ask(urls: Batch) -> int:
        commands.write(as_sadd(urls))
        return int((await replies.readline())[1:])

    return ask


def blocking_caller(client: Client) -> Ask:
    async def ask(urls: Batch) -> int:
        return len(client.new(urls))

    return ask


def asyncio_caller(client: AsyncClient) -> Ask:
    async def ask(urls: Batch) -> int:
        return len(await client.new(urls))

    return ask


async def make_calls(ask: Ask, calls: Iterator[Batch], latencies: list[int]) -> int:
    new = 0
    for urls in calls:
        start = time.perf_counter_ns()
        new += await ask(urls)
        latencies.append(time.perf_counter_ns() - start)
    return new


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["blocking", "asyncio", "redis"])
    parser.add_argument("address")
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    if options.kind == "redis":
        callers = [await redis_caller(options.address) for _ in range(options.count)]
    elif options.kind == "asyncio":
        callers = [asyncio_caller(AsyncClient(options.address))] * options.count
    else:
        callers = [blocking_caller(Client(options.address))]
    while sys.stdin.buffer.peek():  # type: ignore[attr-defined]
        calls = iter(pickle.load(sys.stdin.buffer))
        latencies: list[int] = []
        new = await asyncio.gather(*(make_calls(ask, calls, latencies) for ask in callers))
        print(sum(new), median(latencies), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
