"""Resharding, failover, and nodes and front ends that stall or die."""

import random
import re
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from calls import assert_refused
from harness import pb, urls
from nodes import SERVER, Cluster
from processes import stalled, wait_until

SHARDS = ("--shards", 32)


def commands_run(node):
    found = re.search(rb"alreadyseen.apply:calls=(\d+)", node.call("INFO", "commandstats"))
    return int(found.group(1)) if found else 0


def winners(batch, verdicts):
    assert set(verdicts) <= {"NEW", "SEEN"}
    return [url for url, verdict in zip(batch, verdicts) if verdict == "NEW"]


def test_each_url_is_new_once_through_two_front_ends_during_a_reshard(serve, tmp_path):
    with Cluster(tmp_path, replicas=False) as cluster:
        # So strict that a false positive cannot be taken for a lost verdict.
        flags = (*cluster.flags, *SHARDS, "--hash-count", 40)
        servers = [serve(*flags), serve(*flags)]
        done = threading.Event()
        rounds = [0] * 4

        def work(number):
            won = []
            while not done.is_set():
                batch = random.Random(number).sample(urls(200, start=200 * rounds[number]), 200)
                request_id = f"{number}/{rounds[number]}" if number < 2 else ""
                won += winners(batch, servers[number % 2].ask("Add", batch, request_id=request_id))
                rounds[number] += 1
            return won

        def let_all_work():
            before = list(rounds)
            wait_until(
                lambda: (
                    any(worker.done() for worker in workers)
                    or all(now > then + 1 for now, then in zip(rounds, before))
                )
            )

        with ThreadPoolExecutor(4) as pool:
            workers = [pool.submit(work, number) for number in range(4)]
            try:
                homes = [master.partitions() for master in cluster.nodes]
                for number, keys in enumerate(homes):
                    source, target = cluster.nodes[number], cluster.nodes[(number + 1) % 3]
                    for key in keys + source.call("KEYS", "alreadyseen:catalog"):
                        if source.call("KEYS", key):  # Unless it shared an earlier key's slot.
                            cluster.move_slot(key, source, target, midway=let_all_work)
            finally:
                done.set()
        won = Counter(url for worker in workers for url in worker.result())
        assert won == Counter(urls(200 * max(rounds)))
        assert [master.partitions() for master in cluster.nodes] == homes[-1:] + homes[:-1]
        assert any("errorstat_ASK" in master.info("INFO", "errorstats") for master in cluster.nodes)


def migrate_atomically(source, target):
    """Starts to move the first master's slots through a snapshot and a replication stream. It
    keeps slot 0, and so stays a master: to a front end, the move is no failover."""
    if "valkey" in SERVER:
        source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 1, 5460, "NODE", target.id)
    else:
        target.call("CLUSTER", "MIGRATION", "IMPORT", 1, 5460)


def can_migrate_atomically():
    version = subprocess.check_output([SERVER, "--version"], text=True)
    major, minor = map(int, re.search(r"v=(\d+)\.(\d+)", version).groups())
    return (major, minor) >= ((9, 0) if "valkey" in SERVER else (8, 4))


@pytest.mark.skipif(not can_migrate_atomically(), reason="needs Valkey 9 or Redis 8.4")
def test_atomic_migration_carries_partitions_and_lets_no_late_copy_undo_a_forget(serve, tmp_path):
    with Cluster(tmp_path, replicas=False) as cluster:
        server = serve(*cluster.flags, *SHARDS, "--hash-count", 40)
        source, target, _ = cluster.nodes
        batches, copies = [], []

        def add_until_moved():
            batches.append(urls(100, start=100 * len(batches)))
            assert server.ask("Add", batches[-1], request_id=str(len(batches))) == ["NEW"] * 100
            for _ in range(2):
                position = server.uniq.Contains(pb.Batch()).position
                add = pb.Batch(uris=batches[-1], request_id=f"c{len(copies)}", position=position)
                if not server.uniq.Add(add).stale:
                    copies.append(add)
            return min(source.call("CLUSTER", "SLOTS"))[1] == 0

        assert not add_until_moved()
        migrate_atomically(source, target)
        wait_until(add_until_moved)
        for number, batch in enumerate(batches, 1):
            assert server.ask("Add", batch, request_id=str(number)) == ["NEW"] * 100
            assert server.ask("Add", batch) == ["SEEN"] * 100
        every_url = urls(100 * len(batches))
        assert set(server.ask("Forget", every_url)) == {"FORGOTTEN"}
        for add in copies:
            server.uniq.Add(add)
        assert set(server.ask("Contains", every_url)) == {"NEW"}


def test_killing_a_master_loses_nothing_flushed_and_service_returns(serve, tmp_path):
    with Cluster(tmp_path) as cluster:
        # The only node that the front end is told of, and so the hardest to do without.
        victim = cluster.nodes[0]
        server = serve(*victim.flags, "--shards", 64, "--cluster-timeout", "1s")
        kept, forgotten = urls(5000), urls(500, start=5000)
        first = server.ask("Add", kept + forgotten, request_id="first")
        server.admin.Flush(pb.FilterName())
        assert set(server.ask("Forget", forgotten)) == {"FORGOTTEN"}
        assert victim.partitions()
        victim.kill()

        fresh = urls(2000, start=10_000)
        assert set(server.ask("Add", fresh, request_id="amid")) == {"NEW", "UNKNOWN"}
        for node in cluster.nodes[1:]:
            node.call("CONFIG", "SET", "cluster-node-timeout", 1000)
        wait_until(lambda: "UNKNOWN" not in server.ask("Contains", kept))
        assert server.ask("Contains", kept + forgotten) == ["SEEN"] * 5000 + ["NEW"] * 500
        assert server.ask("Add", kept + forgotten, request_id="first") == first
        assert server.ask("Add", fresh, request_id="amid") == ["NEW"] * 2000
        assert f"{victim.address} cannot be used" in server.log


def test_a_resend_mends_a_batch_that_a_stalled_node_left_unknown(serve, cluster):
    hasty = serve(*cluster.flags, *SHARDS, "--cluster-timeout", "1s")
    patient = serve(*cluster.flags)
    batch = urls(2000)
    with stalled(max(cluster.masters(), key=lambda master: len(master.partitions()))):
        assert set(hasty.ask("Add", batch, request_id="r")) == {"NEW", "UNKNOWN"}
        assert_refused("UNAVAILABLE", "cannot be used", hasty.admin.Flush, pb.FilterName())
    # The stalled node may or may not run the first try when it wakes.
    assert patient.ask("Add", batch, request_id="r") == ["NEW"] * 2000
    wait_until(lambda: hasty.ask("Contains", batch) == ["SEEN"] * 2000)


def test_flush_and_forget_wait_for_a_connected_replica(serve, cluster):
    server = serve(*cluster.flags, *SHARDS, "--cluster-timeout", "500ms")
    server.ask("Add", urls(1000))
    master = max(cluster.nodes[:3], key=lambda master: len(master.partitions()))
    with stalled(cluster.nodes[cluster.nodes.index(master) + 3]):
        assert set(server.ask("Forget", urls(500), request_id="r")) == {"UNKNOWN"}
        unconfirmed = server.run("forget", "--retry-for", "0s", *urls(500))
        assert b"could not confirm 500 of" in unconfirmed.stderr
        text = f"a replica of cluster node {master.address}"
        assert_refused("UNAVAILABLE", text, server.admin.Flush, pb.FilterName())
    wait_until(lambda: set(server.ask("Forget", urls(500), request_id="r")) == {"FORGOTTEN"})
    server.admin.Flush(pb.FilterName())


def test_killing_a_front_end_loses_no_verdict_that_is_resent_to_the_other(serve, cluster):
    doomed = serve(*cluster.flags, *SHARDS, "--hash-count", 40)
    survivor = serve(*cluster.flags)
    batches = [urls(1000, start=1000 * number) for number in range(4)]
    master, *others = sorted(cluster.masters(), key=lambda master: len(master.partitions()))[::-1]

    # With one master held up, the front end dies with its batches applied only in part.
    before = sum(map(commands_run, others))
    one_batch = sum(len(other.partitions()) for other in others)
    master.call("CLIENT", "PAUSE", 60_000, "WRITE")
    try:
        calls = [
            doomed.uniq.Add.future(pb.Batch(uris=batch, request_id=str(number)))
            for number, batch in enumerate(batches)
        ]
        wait_until(lambda: sum(map(commands_run, others)) - before >= one_batch)
        doomed.kill()
    finally:
        master.call("CLIENT", "UNPAUSE")
    for number, batch in enumerate(batches):
        assert calls[number].exception().code() == grpc.StatusCode.UNAVAILABLE
        assert survivor.ask("Add", batch, request_id=str(number)) == ["NEW"] * 1000


def test_a_broken_connection_never_turns_new_into_seen(serve, cluster):
    server = serve(*cluster.flags, *SHARDS, "--hash-count", 40)
    done = threading.Event()

    def cut_connections():
        while not done.wait(0.01):
            for master in cluster.nodes[:3]:
                master.call("CLIENT", "KILL", "TYPE", "normal")

    with ThreadPoolExecutor(1) as pool:
        cutter = pool.submit(cut_connections)
        try:
            for number in range(100):
                batch = urls(2000, start=2000 * number)
                if number % 2:
                    assert set(server.ask("Add", batch, request_id=str(number))) == {"NEW"}
                else:
                    assert set(server.ask("Add", batch)) <= {"NEW", "UNKNOWN"}
        finally:
            done.set()
    cutter.result()
