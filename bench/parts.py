"""The parts of a batch's cost, each against its yardstick."""

import argparse
import itertools
import subprocess
import tempfile
from collections import defaultdict
from statistics import median

import workload
from servers import BINARY


def report(what: str, ours: list[float], other: str, theirs: list[float]) -> None:
    ratio = median(ours) / median(theirs)
    verdict = f"{1 / ratio:.1f} times less than" if ratio < 0.75 else f"{ratio:.2f} times"
    print(
        f"{what:<34}{median(ours):>9,.1f} ns ({min(ours):,.0f} to {max(ours):,.0f}): {verdict}"
        f" {other}, {median(theirs):,.1f} ns",
        flush=True,
    )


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
    parser.add_argument("--rounds", type=int, default=3)
    parts(parser.parse_args().rounds)


if __name__ == "__main__":
    main()
