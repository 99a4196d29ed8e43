"""A seeded fault test of a cluster on real nodes. See scripts/test-chaos.

The seed fixes the order of faults and what each worker asks. It cannot fix how they interleave.
"""

import argparse
import itertools
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[1:1] = [str(ROOT / "clients/python/src"), str(ROOT / "tests/e2e")]

import alreadyseen  # noqa: E402

# protobuf allows one definition of a message in a process, so the harness is given the package's.
sys.modules["alreadyseen_pb2"] = alreadyseen.v1.alreadyseen_pb2

from faults import FAULTS  # noqa: E402
from gateway import TROUBLES  # noqa: E402
from testbed import FILTERS, Testbed  # noqa: E402

WORKERS = 4
# Workers share a window of URLs that slides on, so each is fought over and then left alone.
WINDOW, URLS_A_SECOND = 200, 20
ADMIN_CALLS = ("snapshot", "snapshot", "restore", "clear", "flush", "forget site", "add rule")


def work(bed, number, rng, pause, done):
    with bed.client(first=number % 2) as client:
        while not done.wait(rng.expovariate(1 / pause)):
            first = int(bed.history.now() * URLS_A_SECOND)
            pages = rng.sample(range(first, first + WINDOW), rng.choice((1, 1, 3, 10, 30)))
            call = rng.choices(("add", "contains", "forget"), (5, 2, 2))[0]
            bed.ask(client, call, [f"https://example.org/{page}" for page in pages])


def administer(bed, rng, done):
    snapshots = {}

    def insist(call, *name, snapshot=None):
        """As an operator would, until it succeeds."""
        front = rng.randrange(2)
        while True:
            event = bed.administer(front, call, *name, snapshot=snapshot)
            if event.outcome == "OK" or done.wait(0.5):
                return

    for number in itertools.count():
        if done.wait(rng.uniform(1, 5)):
            return
        call = rng.choice(ADMIN_CALLS)
        if call == "restore" and snapshots:
            name = rng.choice(list(snapshots)[-2:])
            insist(call, name, snapshot=snapshots[name])
        elif call in ("snapshot", "restore"):
            event = bed.administer(rng.randrange(2), "snapshot", f"s{number}")
            if event.outcome == "OK":
                snapshots[f"s{number}"] = event
        elif call == "add rule":
            insist(call, f"unused{number}")
        else:
            insist(call)


def inject_faults(bed, rng, faults, seconds):
    """Deals the faults like cards, so that a short run repeats none."""
    deck = []
    while bed.history.now() < seconds:
        deck = deck or rng.sample(faults, len(faults))
        fault = deck.pop()
        print(f"{bed.history.now():9.3f} {fault.__name__}", flush=True)
        bed.counts[fault.__name__] += 1
        fault(bed, random.Random(rng.random()))
        bed.repair()
        time.sleep(rng.uniform(0, 1.5))


def check_calm(bed):
    """Reads back every URL, and shows that the cluster has not got by with never saying SEEN."""
    bed.calm_down()
    fresh = [f"https://example.org/calm/{page}" for page in range(500)]
    with bed.client(first=0) as one, bed.client(first=1) as other:
        assert "UNKNOWN" not in bed.ask(one, "contains", bed.history.urls())
        assert set(bed.ask(one, "add", fresh)) == {"NEW"}
        assert set(bed.ask(other, "add", fresh)) == {"SEEN"}
        assert set(bed.ask(other, "forget", fresh)) == {"FORGOTTEN"}
        assert set(bed.ask(one, "contains", fresh)) == {"NEW"}


def run(bed, options):
    def rng(name):
        return random.Random(f"{options.seed} {name}")

    done = threading.Event()
    with ThreadPoolExecutor(WORKERS + 1) as pool:
        callers = [pool.submit(work, bed, n, rng(n), options.pause, done) for n in range(WORKERS)]
        callers.append(pool.submit(administer, bed, rng("admin"), done))
        try:
            faults = [fault for fault in FAULTS if options.only in fault.__name__]
            inject_faults(bed, rng("faults"), faults, options.seconds)
        finally:
            done.set()
    for caller in callers:
        caller.result()
    assert bed.history.totals()["add SEEN"] > 0
    # A client that changed how it sends Adds could slip past the gateways, and prove nothing.
    assert any(bed.fault_counts()[f"Add {trouble}"] for trouble in TROUBLES)
    check_calm(bed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=1200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument(
        "--pause", type=float, default=0.05, help="seconds between a worker's calls"
    )
    parser.add_argument("--engine", choices=FILTERS, default="sharded")
    parser.add_argument("--only", default="", help="only the faults with this in their names")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs")
    options = parser.parse_args()
    print(f"Seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        with Testbed(folder.resolve(), options.seed, options.engine) as bed:
            try:
                run(bed, options)
            finally:
                for name, count in sorted((bed.history.totals() + bed.fault_counts()).items()):
                    print(f"{count:>9,} {name}")
                accounts = bed.history.false_seens()
                print(*accounts[:5], f"{len(accounts)} URLs had a false SEEN", sep="\n\n")
    return bool(accounts)


if __name__ == "__main__":
    sys.exit(main())
