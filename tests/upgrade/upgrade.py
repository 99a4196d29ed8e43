"""Has a release store filters, then opens copies of them with that release and today's build."""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import BINARY, Server
from history import SLICE_SECONDS, SPECS, History, grows_whole
from nodes import MODULE, Cluster
from processes import wait_until

RETENTION = ("--retry-retention", "1h")
AOF = ("--appendonly", "yes", "--appendfsync", "always", "--aof-use-rdb-preamble", "no")


class SingleServer:
    """A data directory with a snapshot of each filter and, if it was killed, a journal tail."""

    def __init__(self, store, folder):
        self.store, self.folder = store, folder

    def start(self, build):
        flags = (*RETENTION, "--compress") if self.store == "stopped" else RETENTION
        self.build = build
        self.server = Server(self.folder, flags, binary=build / BINARY.name)

    def checkpoint(self):
        self.server.stop()
        self.start(self.build)

    def stop(self):
        if self.store == "killed":
            self.server.kill()
        self.server.close()


class FrontEnd:
    """Three masters' files, and the named snapshots in a front end's data directory."""

    def __init__(self, store, folder, stack):
        self.store, self.folder = store, folder
        settings = () if store == "rdb" else AOF
        self.cluster = stack.enter_context(Cluster(folder, *settings, replicas=False))
        self._kill_nodes()

    def _kill_nodes(self):
        for node in self.cluster.nodes:
            node.kill()

    def start(self, build):
        nodes = self.cluster.nodes
        for node in nodes:
            node.command[node.command.index("--loadmodule") + 1] = build / MODULE.name
            node.start()
        wait_until(lambda: all(n.info("CLUSTER", "INFO")["cluster_state"] == "ok" for n in nodes))
        flags = (*RETENTION, *self.cluster.flags, "--shards", 16)
        self.server = Server(self.folder, flags, binary=build / BINARY.name)

    def checkpoint(self):
        if self.store == "rewritten-aof":
            for node in self.cluster.nodes:
                node.rewrite_aof()

    def stop(self):
        self.server.close()
        if self.store == "rdb":
            for node in self.cluster.nodes:
                node.call("SAVE")
        self._kill_nodes()


def write(deployment, release):
    histories = [History(spec) for spec in SPECS]
    deployment.start(release)
    try:
        for history in histories:
            history.write_beginning(deployment.server)
        time.sleep(SLICE_SECONDS)
        for history in histories:
            history.write_middle(deployment.server)
        deployment.checkpoint()
        for history in histories:
            history.write_end(deployment.server)
    finally:
        deployment.stop()
    return histories


def start_on_copy(deployment, build, stored):
    shutil.rmtree(deployment.folder)
    shutil.copytree(stored, deployment.folder)
    deployment.start(build)


def question(deployment, build, histories, stored):
    start_on_copy(deployment, build, stored)
    try:
        return {
            f"{history.name}: {topic}": answers
            for history in histories
            for topic, answers in history.question(deployment.server)
        }
    finally:
        deployment.stop()


def fail_to_grow(deployment, stored):
    """The names of the release's filters that today's build cannot grow."""
    start_on_copy(deployment, BINARY.parent, stored)
    try:
        names = ("memory-none", "sharded-none", "full")
        return [name for name in names if not grows_whole(deployment.server, name)]
    finally:
        deployment.stop()


def describe_difference(then, now):
    if len(then) != len(now):
        return f"{len(then)} answers became {len(now)}"
    changed = [at for at in range(len(then)) if then[at] != now[at]]
    at = changed[0]
    return f"{len(changed)} of {len(then)} differ; number {at} was {then[at]!r} and is {now[at]!r}"


def check(store, release):
    """Prints each difference, and returns whether there was none."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder, stored = scratch / "live", scratch / "stored"
        folder.mkdir()
        single = store in ("stopped", "killed")
        deployment = SingleServer(store, folder) if single else FrontEnd(store, folder, stack)
        histories = write(deployment, release)
        shutil.copytree(folder, stored)
        then = question(deployment, release, histories, stored)
        now = question(deployment, BINARY.parent, histories, stored)
        not_grown = fail_to_grow(deployment, stored)
    for name in not_grown:
        print(f"{store}: {name}: it lost URLs or took too few when it was set to grow")
    differing = [topic for topic in then if then[topic] != now[topic]]
    for topic in differing:
        print(f"{store}: {topic}: {describe_difference(then[topic], now[topic])}")
    total = sum(map(len, then.values()))
    outcome = f"{len(differing)} of {len(then)} topics differ" if differing else "all the same"
    print(f"{store}: {len(histories)} filters, {total:,} answers, {outcome}", flush=True)
    return not differing and not not_grown


def main():
    every_store = ["stopped", "killed", "rdb", "aof", "rewritten-aof"]
    parser = argparse.ArgumentParser(prog="scripts/test-upgrade", description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("stores", nargs="*", metavar="store")
    arguments = parser.parse_args()
    if unknown := set(arguments.stores) - set(every_store):
        parser.error(f"{min(unknown)} is not one of {', '.join(every_store)}")
    passed = [check(store, arguments.release) for store in arguments.stores or every_store]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
