"""Masters that have been replaced without knowing it, and replicas that have fallen behind."""

from contextlib import ExitStack
from threading import Event
from time import monotonic

import pytest
from calls import assert_refused
from harness import pb, urls
from network import Network, leave_alone
from nodes import Cluster
from processes import stalled, wait_until

SHARDS = ("--shards", 32, "--hash-count", 40)
PAGES = urls(300)


@pytest.fixture(scope="module")
def obedient_cluster(tmp_path_factory):
    """No node is taken for failed, so the test decides when a replica takes over."""
    folder = tmp_path_factory.mktemp("failover")
    timeouts = ("--cluster-node-timeout", 600_000, "--repl-timeout", 600)
    with Network() as network, Cluster(folder, *timeouts, network=network) as cluster:
        yield cluster


@pytest.fixture
def cluster(obedient_cluster):
    obedient_cluster.network.heal()
    obedient_cluster.network.tamper = leave_alone
    for node in obedient_cluster.nodes:
        if node.process.poll() is not None:
            node.start()
    obedient_cluster.wait_until_settled()
    for master in obedient_cluster.masters():
        master.call("FLUSHALL", "SYNC")
    wait_until(lambda: not any(node.call("DBSIZE") for node in obedient_cluster.nodes))
    return obedient_cluster


def largest_shard(cluster):
    master = max(cluster.masters(), key=lambda master: len(master.partitions()))
    return master, cluster.replica_of(master)


def mark(server):
    assert set(server.ask("Add", PAGES)) == {"NEW"}
    server.admin.Flush(pb.FilterName())


def take_over(replica):
    replica.call("CLUSTER", "FAILOVER", "TAKEOVER")


def forget_once_failed_over(server):
    """A frozen master must not find the Forget in its socket when it wakes."""
    wait_until(lambda: "UNKNOWN" not in server.ask("Contains", PAGES))
    forget(server)


def forget(server):
    wait_until(lambda: "UNKNOWN" not in server.ask("Forget", PAGES))


def test_a_front_end_that_froze_with_a_master_does_not_pass_on_its_answers(serve, cluster):
    awake = serve(*cluster.flags, *SHARDS, "--cluster-timeout", "1s")
    frozen = serve(*cluster.flags)
    mark(frozen)
    master, replica = largest_shard(cluster)
    cluster.network.cut(master, cluster.nodes)
    with stalled(master), ExitStack() as freeze:
        freeze.enter_context(stalled(frozen))
        take_over(replica)
        forget_once_failed_over(awake)
        is_sending = Event()

        def watch(data):
            if b"alreadyseen.apply" in data:
                is_sending.set()
            return 0, None

        cluster.network.tamper = watch
        call = frozen.uniq.Add.future(pb.Batch(uris=PAGES))
        freeze.close()
        wait_until(lambda: is_sending.is_set() or call.done())
    assert pb.VERDICT_SEEN not in call.result().verdicts
    wait_until(lambda: frozen.ask("Contains", PAGES) == ["SEEN"] * 300)


def test_a_deposed_master_that_only_front_ends_can_reach_is_not_used(serve, cluster):
    master, replica = cluster.masters()[0], cluster.replica_of(cluster.masters()[0])
    flags = (*SHARDS, "--cluster-timeout", "1s")
    # It is the only node that one of them is told of.
    misled, other = serve(*master.flags, *flags), serve(*replica.flags, *flags)
    mark(misled)
    assert master.partitions()
    cluster.network.cut(master, cluster.nodes)
    with stalled(master):
        take_over(replica)
        forget_once_failed_over(other)
    # Long enough for a front end to have asked each node for its slot map.
    until = monotonic() + 3.5
    while monotonic() < until:
        assert "SEEN" not in misled.ask("Contains", PAGES)
    wait_until(lambda: misled.ask("Contains", PAGES) == ["NEW"] * 300)
    assert master.is_master()


def test_a_copy_of_an_add_that_a_failover_lost_does_not_undo_a_forget(serve, cluster):
    server = serve(*cluster.flags, *SHARDS)
    position = server.uniq.Contains(pb.Batch()).position
    master, replica = largest_shard(cluster)
    cluster.network.cut(master, cluster.nodes)
    add = pb.Batch(uris=PAGES, request_id="lost", position=position)
    assert set(server.uniq.Add(add).verdicts) == {pb.VERDICT_NEW}
    take_over(replica)
    wait_until(lambda: "NEW" in server.ask("Contains", PAGES))
    forget(server)
    copy = server.uniq.Add(add)
    assert server.ask("Contains", PAGES) == ["NEW"] * 300
    assert copy.stale and set(copy.verdicts) == {pb.VERDICT_NEW, pb.VERDICT_UNKNOWN}
    again = server.ask("Add", PAGES, request_id="new", position=copy.position)
    assert again == ["NEW"] * 300


def test_a_forget_is_not_confirmed_while_a_failover_could_undo_a_restore(serve, cluster):
    server = serve(*cluster.flags, *SHARDS, "--cluster-timeout", "1s")
    name = pb.SnapshotName(filter="default", name="empty")
    server.admin.Snapshot(name)
    mark(server)
    (master,) = (master for master in cluster.masters() if master.call("KEYS", "*:catalog"))
    replica = cluster.replica_of(master)
    entry = master.call("HGET", "alreadyseen:catalog", "filter:default")

    def cut_at_the_commit(data):
        if b"alreadyseen.swap" in data and b"filter:default" in data:
            cluster.network.cut(master, cluster.nodes)
        return 0, None

    cluster.network.tamper = cut_at_the_commit
    restore = server.admin.Restore.future(name)
    wait_until(lambda: master.call("HGET", "alreadyseen:catalog", "filter:default") != entry)
    wait_until(lambda: server.ask("Contains", PAGES) == ["NEW"] * 300)
    # A batch for each, so that some are on masters whose replicas are in step.
    calls = [server.uniq.Forget.future(pb.Batch(uris=[url])) for url in PAGES[:10]]
    verdicts = [call.result().verdicts[0] for call in calls]
    # Or the Restore would wait for the replica until its time was up.
    master.call("CLIENT", "KILL", "TYPE", "normal")
    assert restore.exception()
    take_over(replica)
    wait_until(lambda: server.ask("Contains", PAGES) == ["SEEN"] * 300)
    assert set(verdicts) == {pb.VERDICT_UNKNOWN}


def test_a_master_that_is_demoted_while_it_waits_for_its_replica_confirms_nothing(serve, cluster):
    server = serve(*cluster.flags, *SHARDS)
    mark(server)
    master, replica = largest_shard(cluster)
    cluster.network.cut(master, cluster.nodes)
    call = server.uniq.Forget.future(pb.Batch(uris=PAGES))
    wait_until(lambda: int(master.info()["blocked_clients"]) > 0)
    take_over(replica)
    cluster.network.heal()
    assert set(call.result().verdicts) == {pb.VERDICT_UNKNOWN}


def test_nothing_is_confirmed_while_a_replica_that_could_take_over_lacks_it(serve, cluster):
    serve(*cluster.flags, *SHARDS).close()  # It has the time to make the filter.
    server = serve(*cluster.flags, *SHARDS, "--cluster-timeout", "200ms")
    wait_until(lambda: server.ask("Add", PAGES) == ["SEEN"] * 300)
    master, replica = largest_shard(cluster)
    with stalled(replica):
        assert master.call("CLIENT", "KILL", "TYPE", "replica") == 1
        assert set(server.ask("Forget", PAGES)) == {"UNKNOWN"}
        name = pb.FilterName(filter="default")
        assert_refused("UNAVAILABLE", "CLUSTER FORGET", server.admin.ClearFilter, name)
        # One that has ended cannot be elected until it has synchronized again.
        replica.kill()
    forget(server)
