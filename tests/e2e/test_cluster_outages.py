"""What a front end says, and how soon, when nodes cannot be found, reached or used."""

import json
import re
import subprocess
from contextlib import ExitStack

import pytest
from calls import Health, assert_refused, check_health, health_of, health_pb
from harness import SMALL, pb, refusal, run, urls
from network import Network
from nodes import Cluster, Node
from processes import stalled, wait_until
from web import HTTP, get, page_of, scrape

SHARDS = ("--shards", 32)
HASTY = ("--cluster-timeout", "500ms")

# Stands in for DNS: "here.test" is this machine, and the lookup of "slow.test" lasts as long as a
# file is there.
RESOLVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    if (host && strstr(host, ".test") && !(hints->ai_flags & AI_NUMERICHOST)) {
        while (strcmp(host, "slow.test") == 0 && access(getenv("WHILE_SLOW"), F_OK) == 0) {
            usleep(10000);
        }
        host = "127.0.0.1";
    }
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(host, port, hints, found);
}
"""


@pytest.fixture(scope="module")
def masters(tmp_path_factory):
    """Three masters on one machine, each with an address of its own, as in containers."""
    folder = tmp_path_factory.mktemp("masters")
    with Network() as network, Cluster(folder, replicas=False, network=network) as cluster:
        yield cluster


def refused_commands(node):
    found = re.search(rb"apply:.*rejected_calls=(\d+)", node.call("INFO", "commandstats"))
    return int(found.group(1)) if found else 0


def test_a_cluster_without_a_majority_is_not_serving_until_it_has_one(serve, masters):
    server = serve(*masters.flags, *SHARDS, *HASTY, *HTTP)
    changes = health_of(server.channel).Watch(health_pb.HealthCheckRequest(), timeout=60)
    assert next(changes).status == Health.SERVING
    with stalled(masters.nodes[1]), stalled(masters.nodes[2]):
        assert next(changes).status == Health.NOT_SERVING
        assert check_health(server.channel) == Health.NOT_SERVING
        assert server.run("health").stdout == b"NOT_SERVING\n"
        assert_refused("UNAVAILABLE", "no majority", server.ask, "Add", urls(100))
        assert scrape(page_of(server))["serving"] == 0
        assert "no majority" in json.loads(get(page_of(server) + "status.json"))["outage"]
    assert next(changes).status == Health.SERVING
    changes.cancel()
    wait_until(lambda: server.ask("Contains", urls(100)) == ["NEW"] * 100)
    assert scrape(page_of(server))["serving"] == 1


def test_batches_stop_trying_a_node_that_says_that_it_is_down(serve, masters):
    server = serve(*masters.flags, *SHARDS, *HASTY)
    node = max(masters.nodes, key=lambda node: len(node.partitions()))
    slot = next(first for first, _, owner in node.call("CLUSTER", "SLOTS") if node.id in str(owner))
    node.call("CONFIG", "SET", "cluster-require-full-coverage", "yes")
    node.call("CLUSTER", "DELSLOTS", slot)
    try:
        server.wait_for_log(f"{node.address} cannot be used: CLUSTERDOWN", seconds=20)

        def is_left_alone():
            before = refused_commands(node)
            verdicts = set(server.ask("Contains", urls(1000)))
            return verdicts == {"NEW", "UNKNOWN"} and refused_commands(node) == before

        wait_until(is_left_alone)
    finally:
        node.call("CLUSTER", "ADDSLOTS", slot)
        node.call("CONFIG", "SET", "cluster-require-full-coverage", "no")
    wait_until(lambda: set(server.ask("Contains", urls(1000))) == {"NEW"})


def test_nodes_on_one_machine_share_its_memory(serve, masters):
    server = serve(*masters.flags, *SHARDS, *HTTP)
    machine = int(masters.nodes[0].info()["total_system_memory"])
    assert scrape(page_of(server))["memory_limit_bytes"] == pytest.approx(0.8 * machine, rel=0.01)


def test_a_node_that_is_still_loading_is_not_serving(serve, tmp_path):
    with Node(tmp_path) as node:
        server = serve(*node.flags, *HASTY)
        node.call("CONFIG", "SET", "rdbcompression", "no")
        node.call("MSET", *(word for n in range(1000) for word in (n, "x" * 1024)))
        node.call("SAVE")
        node.kill()
        # A tenth of a second for each key, with commands answered in between.
        node.command += ["--key-load-delay", 100_000]
        node.command += ["--loading-process-events-interval-bytes", 1024]
        node.launch()
        wait_until(lambda: check_health(server.channel) == Health.NOT_SERVING)
        wait_until(lambda: "LOADING" in refusal(server.ask, "Add", urls(1)).details())


def test_names_are_resolved_apart_from_batches_and_need_not_all_be_set(serve, cluster, tmp_path):
    library, while_slow = tmp_path / "resolver.so", tmp_path / "slow"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-"]
    subprocess.run(compiler, input=RESOLVER, text=True, check=True)
    env = {"LD_PRELOAD": str(library), "WHILE_SLOW": str(while_slow)}
    with ExitStack() as undo:

        def configure(node, setting, value):
            undo.callback(
                node.call, "CONFIG", "SET", setting, node.call("CONFIG", "GET", setting)[1]
            )
            node.call("CONFIG", "SET", setting, value)

        # The third master has no name, so the others call it "?".
        configure(cluster.nodes[0], "cluster-announce-hostname", "here.test")
        configure(cluster.nodes[1], "cluster-announce-hostname", "slow.test")
        for node in cluster.nodes:
            configure(node, "cluster-preferred-endpoint-type", "hostname")
        cluster.wait_for_gossip(lambda view: view.count(".test") == 2)
        wait_until(
            lambda: all(str(n.call("CLUSTER", "SLOTS")).count(".test") == 2 for n in cluster.nodes)
        )
        server = serve(*cluster.flags, *SHARDS, env=env)
        assert set(server.ask("Add", urls(1000))) == {"NEW"}

        while_slow.touch()
        undo.callback(while_slow.unlink)
        cluster.nodes[1].call("CLIENT", "KILL", "TYPE", "normal")
        assert set(server.ask("Add", urls(1000))) == {"SEEN"}


def test_a_refused_login_is_not_always_blamed_on_the_password(tmp_path):
    with Node(tmp_path, "--maxclients", 1) as node:
        flags = ("--ephemeral", "--listen", "127.0.0.1:0", "--cluster", node.address, *SMALL)
        env = {"ALREADYSEEN_CLUSTER_PASSWORD": "sesame"}
        log = run("serve", *flags, "--cluster-timeout", "50ms", env=env).stderr.decode()
    assert "max number of clients" in log and "password" not in log


def test_health_is_answered_while_every_thread_waits_for_a_node(serve, tmp_path):
    with Node(tmp_path) as node:
        server = serve(*node.flags, "--threads", 2, "--cluster-timeout", "10m")
        node.call("CLIENT", "PAUSE", 600_000, "WRITE")
        calls = [server.uniq.Add.future(pb.Batch(uris=[url])) for url in urls(8)]
        wait_until(lambda: int(node.info()["blocked_clients"]) >= 2)
        try:
            assert check_health(server.channel) == Health.SERVING
            assert not any(call.done() for call in calls)
        finally:
            node.call("CLIENT", "UNPAUSE")
        assert [list(call.result().verdicts) for call in calls] == [[pb.VERDICT_NEW]] * 8


def test_stopping_does_not_wait_for_a_node_that_does_not_answer(serve, tmp_path):
    with Node(tmp_path) as node:
        server = serve(*node.flags, "--cluster-timeout", "10m")
        # A lease that has expired, so that the catalog poller has something to write.
        lease = bytes(8) + b"\1\0\0\0f" + bytes(9)
        node.call("MULTI")
        node.call("HSET", "alreadyseen:catalog", "spare:" + "0" * 16, lease)
        node.call("CLIENT", "PAUSE", 600_000, "WRITE")
        node.call("EXEC")
        wait_until(lambda: int(node.info()["blocked_clients"]) > 0)
        server.stop()
