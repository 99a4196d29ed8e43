"""The fingerprint engine end to end: against the sharded engine, Redis and RocksDB.

Resident bytes are those of the whole process.
"""

import argparse
import hashlib
import itertools
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import workload
from servers import BINARY, NEW, REDIS_SERVER, alreadyseen, connect, cpu_ns, free_port, memory_bytes
from workload import BATCH, TOTAL

FINGERPRINT = ("--engine", "fingerprint")
MILLION = 1_000_000


def report(what: str, cost: float, more: str) -> None:
    print(f"{what:<38}{cost:>7,.0f} ns of CPU a URL; {more}", flush=True)


def fill(first: list[bytes], count: int, *flags: object) -> tuple[float, str]:
    """A fresh server's CPU for each new URL, its journal and automatic snapshots included."""
    rounds = (workload.renumber(uris, n) for n in range(1000) for uris in first)
    with alreadyseen(*map(str, flags)) as server:
        pid = server.process.pid
        new, longest = 0, 0.0
        before = cpu_ns(pid)
        for uris in itertools.islice(rounds, count // BATCH):
            started = time.perf_counter()
            new += server.send(uris).count(NEW)
            longest = max(longest, time.perf_counter() - started)
        server.method("alreadyseen.v1.Admin/Flush")(b"")
        # A few of the real URLs are invalid.
        if new < 0.9999 * count:
            raise RuntimeError(f"only {new} of {count} URLs were new")
        return (cpu_ns(pid) - before) / count, (
            f"{memory_bytes(pid, 'VmRSS') / count:.1f} resident bytes a URL, "
            f"{memory_bytes(pid, 'VmHWM') / count:.1f} at the peak; "
            f"the longest call took {1000 * longest:.1f} ms"
        )


def against_sharded(first: list[bytes], count: int) -> None:
    print(f"{count:,} new URLs, {BATCH:,} in each call")
    sharded, more = fill(first, count, "--capacity", count)
    report("Sharded", sharded, more)
    for what, capacity in ("sized", count), ("grown from 1,000", 1000):
        cost, more = fill(first, count, *FINGERPRINT, "--capacity", capacity)
        report(f"Fingerprint, {what}", cost, f"{cost / sharded:.2f} times sharded; {more}")


def redis_commands(verb: bytes, score: list[bytes], count: int) -> Iterator[bytes]:
    """With 8-byte hashes as members, which is the least that Redis could be asked to keep."""
    for start in range(0, count, BATCH):
        words = [verb, b"seen"]
        for number in range(start, start + BATCH):
            words += [*score, hashlib.blake2b(b"%d" % number, digest_size=8).digest()]
        yield b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def redis(what: str, verb: bytes, score: list[bytes], count: int) -> None:
    port = free_port()
    arguments = [REDIS_SERVER, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        try:
            with connect(port, process) as connection, connection.makefile("rb") as replies:
                before = cpu_ns(process.pid)
                for command in redis_commands(verb, score, count):
                    connection.sendall(command)
                    if replies.readline() != b":%d\r\n" % BATCH:
                        raise RuntimeError("Redis did not take every member as new")
                size = memory_bytes(process.pid, "VmRSS") / count
                cost = (cpu_ns(process.pid) - before) / count
                report(what, cost, f"{size:.1f} resident bytes a URL")
        finally:
            process.kill()


def rocksdb(count: int) -> None:
    with tempfile.TemporaryDirectory(dir=BINARY.parent) as folder:
        program = [str(BINARY.parent / "rocksdb_bench"), folder, str(count)]
        usage = subprocess.check_output(
            ["/usr/bin/time", "--format", "%U %S %M", *program], stderr=subprocess.STDOUT
        )
        user, system, peak_kib = map(float, usage.split())
        cost, peak = (user + system) * 1e9 / count, 1024 * peak_kib
        disk = sum(file.stat().st_size for file in Path(folder).iterdir())
    sizes = f"{peak / count:.1f} resident bytes a URL at the peak, and {disk / count:.1f} on disk"
    report("RocksDB, in the process", cost, sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=50, help="of URLs, against sharded")
    parser.add_argument("--other-millions", type=int, default=3, help="for Redis and RocksDB")
    options = parser.parse_args()
    count, few = options.millions * MILLION, options.other_millions * MILLION

    subprocess.run([BINARY.parent / "fingerprint_bench", "growth"], check=True)
    subprocess.run([BINARY.parent / "fingerprint_bench", "threads", str(count // 3)], check=True)
    first = [workload.as_uris(batch) for batch in workload.batches(total=min(count, TOTAL // 4))]
    against_sharded(first, count)
    banner = subprocess.check_output([REDIS_SERVER, "--version"], text=True).split()[2]
    print(f"{few:,} new URLs. The others get 8-byte hashes, and Redis ({banner}) stores nothing")
    report("Fingerprint, grown, with times", *fill(first, few, *FINGERPRINT, "--keep-times"))
    redis("Redis SADD", b"SADD", [], few)
    redis("Redis ZADD, with times", b"ZADD", [b"%d" % time.time()], few)
    rocksdb(few)


if __name__ == "__main__":
    main()
