"""CPU for each URL on a cluster's masters, replicas and front end, against Redis's SADD or
against another build."""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median

import workload
from servers import (
    BINARY,
    NEW,
    POSITION_FIELD,
    REDIS_SERVER,
    SEEN,
    VERDICTS_FIELD,
    Server,
    alreadyseen,
    as_batch,
    byte_fields,
    cpu_ns,
    sadd_cost,
)

PORTS = range(7451, 7457)
OTHER_PORTS = range(7461, 7467)
ROLES = {"front end": "front end", "master": "masters", "slave": "replicas"}
MANY_SHARDS = 32768
# Capacities, each with its default number of shards.
SIZES = [(125 * 10**6, 128), (10**10, 16384), (10**11, 131072)]
SAMPLE = 32
# In a comparison, smaller batches get fewer URLs: `--urls` divided by this.
BATCH_SIZES = {10_000: 1, 1000: 4, 50: 40}
DUPLICATE_PERCENTS = (0, 90)
TURNS = 25


def ask(port: int, *words: str) -> str:
    return subprocess.check_output(["redis-cli", "-p", str(port), *words], text=True)


def info(port: int) -> dict[str, str]:
    return dict(re.findall(r"^(\w+):(\S*)", ask(port, "info"), re.MULTILINE))


@contextlib.contextmanager
def running_nodes(ports: range = PORTS, build: Path = BINARY.parent) -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=BINARY.parent) as folder:
        settings = {"CLUSTER_DIR": folder, "BUILD_DIR": str(build), "FRONT_PORTS": ""}
        settings["NODE_PORTS"] = " ".join(map(str, ports))
        script = workload.ROOT / "scripts/cluster"
        with subprocess.Popen(
            script, env={**os.environ, **settings}, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                if not process.stderr or not any("are at" in line for line in process.stderr):
                    raise RuntimeError("the nodes did not start; try scripts/cluster")
                while sum(info(port).get("master_link_status") == "up" for port in ports) < 3:
                    time.sleep(0.05)
                yield
            finally:
                process.terminate()


def used_memory() -> int:
    """Of the masters, without their buffers for replicas."""
    masters = [node for node in map(info, PORTS) if node["role"] == "master"]
    return sum(int(n["used_memory"]) - int(n["mem_total_replication_buffers"]) for n in masters)


def send_each(server: Server, messages: list[bytes]) -> Iterator[bytes]:
    """As a client does: each batch has a request id, and the position of the reply before it."""
    reply = byte_fields(server.method("alreadyseen.v1.UriUniqFilter/Contains")(b""))
    for uris in messages:
        position = workload.field(POSITION_FIELD, reply.get(POSITION_FIELD, b""))
        reply = byte_fields(server.add(as_batch(uris + position, "default")))
        yield reply[VERDICTS_FIELD]


def processes_by_role(server: Server, ports: range) -> dict[str, list[int]]:
    processes: dict[str, list[int]] = {"front end": [server.process.pid], "master": [], "slave": []}
    for node in map(info, ports):
        processes[node["role"]].append(int(node["process_id"]))
    return processes


def measure(
    sides: list[tuple[Server, range]], messages: list[bytes], new_share: float = 1
) -> list[dict[str, float]]:
    """Nanoseconds for each URL, on an empty filter, for each front end and its nodes."""
    processes = [processes_by_role(*side) for side in sides]

    def used() -> list[dict[str, int]]:
        return [{role: sum(map(cpu_ns, side[role])) for role in ROLES} for side in processes]

    for server, _ in sides:
        server.run("filter", "clear", "default")
    senders = [send_each(server, messages) for server, _ in sides]
    answers = [bytearray() for _ in sides]
    before = used()
    for _ in range(TURNS):
        for sender, given in zip(senders, answers):
            given.extend(b"".join(islice(sender, math.ceil(len(messages) / TURNS))))
    for server, _ in sides:
        server.method("alreadyseen.v1.Admin/Flush")(b"")
    after = used()
    for given in answers:
        # A few of the real URLs are invalid.
        new, seen = given.count(NEW), given.count(SEEN)
        if new + seen < 0.9999 * len(given) or abs(new / len(given) - new_share) > 0.01:
            raise RuntimeError(f"of {len(given)} URLs, {new} were new and {seen} seen")
    return [
        {role: (end[role] - start[role]) / len(answers[0]) for role in ROLES}
        for start, end in zip(before, after)
    ]


def report(what: str, server: Server, messages: list[bytes], rounds: int) -> float:
    """Returns the masters' cost."""
    runs = [measure([(server, PORTS)], messages)[0] for _ in range(rounds)]
    masters = [run["master"] for run in runs]
    print(
        f"{what:<42}masters {median(masters):>6,.0f} ({min(masters):,.0f} to {max(masters):,.0f}),"
        f" replicas {median(run['slave'] for run in runs):,.0f},"
        f" front end {median(run['front end'] for run in runs):,.0f}"
    )
    return median(masters)


def report_memory(server: Server, capacity: int, partitions: int) -> None:
    """Makes a few partitions of the size that such a filter has."""
    before = used_memory()
    share = capacity * SAMPLE // partitions
    server.run("filter", "create", "sample", "--capacity", str(share), "--shards", str(SAMPLE))
    each = (used_memory() - before) / SAMPLE
    server.run("filter", "drop", "sample")
    print(f"A filter for {capacity:,}: {partitions:,} partitions of {each / 2**20:.2f} MiB")


def regroup(batches: list[bytes], size: int) -> list[bytes]:
    step = size // workload.BATCH
    return [b"".join(batches[at : at + step]) for at in range(0, len(batches), step)]


def set_append_only(value: str, ports: range = PORTS) -> None:
    for port in ports:
        ask(port, "config", "set", "appendonly", value, "auto-aof-rewrite-percentage", "0")
    while any(info(port)["aof_rewrite_in_progress"] == "1" for port in ports):
        time.sleep(0.1)


def row_messages(size: int, duplicates: int, total: int) -> list[bytes]:
    batches = workload.batches(duplicates / 100, total // BATCH_SIZES[size])
    urls = [url for batch in batches for url in batch]
    return [workload.as_uris(urls[at : at + size]) for at in range(0, len(urls), size)]


def compare(other: Path, rows: list[tuple[int, int]], rounds: int, total: int) -> None:
    """Each build has nodes of its own. They take short turns, so that both meet the same noise."""
    with contextlib.ExitStack() as stack:
        builds = {OTHER_PORTS: other, PORTS: BINARY.parent}
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, map(running_nodes, builds, builds.values())))
        sides = []
        for ports, build in builds.items():
            flags = ("--cluster", f"127.0.0.1:{ports[0]}")
            server = stack.enter_context(alreadyseen(*flags, binary=build / BINARY.name))
            sides.append((server, ports))
            set_append_only("yes", ports)
        print(f"CPU nanoseconds for each URL, in {other} and then here; medians of {rounds} rounds")
        print(f"{'Batches of':<24}", *(f"{name:>18}" for name in (*ROLES.values(), "together")))
        for size, duplicates in rows:
            messages = row_messages(size, duplicates, total)
            runs = [measure(sides, messages, 1 - duplicates / 100) for _ in range(rounds)]
            costs = [
                [median(run[side][role] for run in runs) for role in ROLES] for side in range(2)
            ]
            before, after = ([*side, sum(side)] for side in costs)
            pairs = (f"{old:,.0f} to {new:,.0f}" for old, new in zip(before, after))
            what = f"{size:,}, {duplicates}% duplicates"
            change = median(sum(new.values()) / sum(old.values()) for old, new in runs) - 1
            print(f"{what:<24}", *(f"{pair:>18}" for pair in pairs), f"{change:+7.1%}")


def against_sadd(rounds: int, total: int) -> None:
    batches = workload.batches(total=total)
    small = [workload.as_uris(batch) for batch in batches]
    large = regroup(small, 10_000)
    print(f"CPU nanoseconds for each new URL; medians of {rounds} rounds")

    urls = [url for batch in batches for url in batch]
    commands = [workload.as_sadd(urls[at : at + 10_000]) for at in range(0, len(urls), 10_000)]
    sadd = median(sadd_cost(commands, len(urls))[0] for _ in range(rounds))
    print(f"{'SADD, batches of 10,000':<50}{sadd:>6,.0f}")

    cluster = ("--cluster", f"127.0.0.1:{PORTS[0]}")
    with running_nodes():
        with alreadyseen(*cluster) as server:
            report("Batches of 10,000, appendonly", server, large, rounds)
            set_append_only("no")
            ours = report("Batches of 10,000", server, large, rounds)
            report("Batches of 1,000", server, small, rounds)
            server.run("filter", "drop", "default")
            for capacity, partitions in SIZES:
                report_memory(server, capacity, partitions)
        with alreadyseen(*cluster, "--shards", str(MANY_SHARDS)) as server:
            # As on a very large filter, nearly each URL is a command of its own.
            report(f"Batches of 1,000, {MANY_SHARDS:,} partitions", server, small[:500], rounds)
    print(f"In batches of 10,000 the masters spend {sadd / ours:.1f} times less than SADD")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--urls", type=int, default=workload.TOTAL, help="how many in a round")
    parser.add_argument("--against", type=Path, help="a folder with another build and its module")
    parser.add_argument("--batch", type=int, choices=BATCH_SIZES, help="compare only this size")
    parser.add_argument("--duplicates", type=int, help="compare only this percentage")
    options = parser.parse_args()
    print(subprocess.check_output([REDIS_SERVER, "--version"], text=True).strip())
    if options.against:
        sizes = [options.batch] if options.batch else list(BATCH_SIZES)
        percents = DUPLICATE_PERCENTS if options.duplicates is None else [options.duplicates]
        rows = [(size, percent) for percent in percents for size in sizes]
        compare(options.against.resolve(), rows, options.rounds, options.urls)
    else:
        against_sadd(options.rounds, options.urls)


if __name__ == "__main__":
    main()
