"""Server CPU for each URL, against Redis's SADD; and the parts, each against its yardstick."""

import argparse
import itertools
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import chart
import workload
from servers import BINARY, REDIS_SERVER, alreadyseen, cpu_ns, sadd_cost

SINGLE_CALLS = 5000


def report(what: str, ours: list[float], other: str, theirs: list[float]) -> None:
    ratio = median(ours) / median(theirs)
    verdict = f"{1 / ratio:.1f} times less than" if ratio < 0.75 else f"{ratio:.2f} times"
    print(
        f"{what:<34}{median(ours):>9,.1f} ns ({min(ours):,.0f} to {max(ours):,.0f}): {verdict}"
        f" {other}, {median(theirs):,.1f} ns",
        flush=True,
    )


def against_sadd(mix: str, duplicate_share: float, rounds: int) -> Iterator[chart.Pair]:
    batches = workload.batches(duplicate_share)
    messages = [workload.as_uris(batch) for batch in batches]
    commands = [workload.as_sadd(batch) for batch in batches]
    for pipelined in (False, True):
        ours, theirs = [], []
        for _ in range(rounds):
            with alreadyseen() as server:
                cost, new = server.cost(messages, pipelined=pipelined)
            redis_cost, redis_new = sadd_cost(commands, workload.TOTAL, pipelined)
            # A few of the real URLs are invalid, which Redis does not notice.
            if not 0.9999 * redis_new <= new <= redis_new:
                raise RuntimeError(f"we found {new} new URLs, and Redis {redis_new}")
            ours.append(cost)
            theirs.append(redis_cost)
        what = f"{mix}, {'pipelined' if pipelined else 'a call at a time'}"
        report(what, ours, "Redis SADD", theirs)
        yield chart.Pair(what, median(ours), median(theirs))


def one_uri_a_call(rounds: int) -> None:
    urls = workload.distinct_urls()
    ours, idle = [], []
    with alreadyseen() as server:
        health_check = server.method("grpc.health.v1.Health/Check")
        for _ in range(3 * rounds):
            singles = [workload.as_uris([url]) for url in itertools.islice(urls, SINGLE_CALLS)]
            ours.append(server.cost(singles)[0])
            before = cpu_ns(server.process.pid)
            for _ in range(SINGLE_CALLS):
                health_check(b"")
            idle.append((cpu_ns(server.process.pid) - before) / SINGLE_CALLS)
    report("One URI a call", ours, "a health check", idle)


def run_programs(commands: list[list[str]], rounds: int) -> dict[str, list[float]]:
    figures = defaultdict(list)
    for _, (name, *arguments) in itertools.product(range(rounds), commands):
        output = subprocess.check_output([str(BINARY.parent / name), *arguments], text=True)
        for line in output.splitlines():
            key, value = line.split("\t")
            figures[key].append(float(value))
    return figures


def parts(rounds: int) -> None:
    with tempfile.NamedTemporaryFile() as urls:
        urls.write(b"\n".join(workload.base_urls()) + b"\n")
        urls.flush()
        figures = run_programs(
            [["kernel_bench"], ["libbloom_bench"], ["canon_bench", urls.name]], rounds
        )
    best, floor = figures["one_thread_ns"], figures["touch_only_ns"]
    report("Best kernel, 125M keys", figures["kernel_only_ns"], "only touching the lines", floor)
    report("The sharded engine on it", best, "only touching the lines", floor)
    report("The sharded engine on it", best, "libbloom", figures["libbloom_ns"])
    for kernel in ("avx2", "sse2", "scalar"):
        if f"{kernel}_ns" in figures:
            report(f"On the {kernel} kernel", figures[f"{kernel}_ns"], "the best", best)
    for profile in ("standard", "aggressive", "heritrix"):
        report(f"The {profile} profile", figures[f"{profile}_ns"], "libcurl", figures["libcurl_ns"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, default=BINARY.parent / "performance.svg")
    options = parser.parse_args()

    banner = subprocess.check_output([REDIS_SERVER, "--version"], text=True)
    redis = "Redis " + re.findall(r"v=(\d+\.\d+)", banner)[0]
    source = "real" if workload.url_files() else "generated"
    print(f"{redis}; {source} URLs; medians of {options.rounds} rounds, with their range")
    pairs = [
        *against_sadd("All URLs new", 0, options.rounds),
        *against_sadd("90% duplicates", 0.9, options.rounds),
    ]
    options.chart.write_text(chart.draw(pairs, f"{redis} SADD"))
    one_uri_a_call(options.rounds)
    parts(min(options.rounds, 3))
    print(f"The chart is in {options.chart}")


if __name__ == "__main__":
    main()
