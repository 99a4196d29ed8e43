"""The module in a real host: persistence, replication, accounting, and bad input."""

import random
import struct

import pytest
from harness import ROOT, pb
from nodes import Node, NodeError
from processes import wait_until
from web import create

ADD, ADD_FORCE, NOTE, FORGET, CONTAINS = range(1, 6)
STALE = 8
HOUR_MS = 3_600_000
SPECS = {
    "memory": {"engine": pb.ENGINE_MEMORY, "when_full": pb.WHEN_FULL_REFUSE},
    "scalable": {"engine": pb.ENGINE_SCALABLE},
    "rotating": {"engine": pb.ENGINE_ROTATING, "window_seconds": 6 * 3600},
}


def request(operation, now_ms, hashes, tag=0):
    """As docs/cluster-protocol.md lays it out."""
    header = struct.pack("<BBBqQQQI", 1, operation, 0, now_ms, tag, 0, 2 * HOUR_MS, 4096)
    return header + b"".join(hashes)


def positioned(operation, now_ms, hashes, tag):
    """Its position is `now_ms`, and it need not be replicated if all of its hashes are seen."""
    header = struct.pack("<BBBqQQQIq", 2, operation, 4, now_ms, tag, 0, 2 * HOUR_MS, 4096, now_ms)
    return header + b"".join(hashes)


def decision(body, reserved_ms=0, totals=(0, 0), reply=b"", version=1):
    header = struct.pack("<BIqqQQ?", version, 0, reserved_ms, 0, *totals, bool(reply))
    return header + reply + body


@pytest.fixture
def node(tmp_path):
    with Node(tmp_path, "--appendonly", "yes", "--aof-use-rdb-preamble", "no") as node:
        yield node


@pytest.fixture
def keys(node, serve):
    """One partition of each kind of engine, and no front end left to touch them."""
    server = serve(*node.flags)
    for name, spec in SPECS.items():
        create(server, name, **spec)
    server.stop()
    return [min(node.call("KEYS", f"alreadyseen:{name}:*")) for name in SPECS]


class Traffic:
    """Random operations as the hours go by. Each marking batch has a hash that is new."""

    def __init__(self, node, keys):
        self.node, self.keys, self.chance = node, keys, random.Random(1)
        self.now_ms = 1000 * int(node.call("TIME")[0])
        self.pool = [self.chance.randbytes(16) for _ in range(600)]

    def run(self):
        for _ in range(150):
            self.now_ms += self.chance.randrange(HOUR_MS // 4)
            # Not Add, whose totals a replica learns only from batches that change something.
            operation = self.chance.choice([ADD_FORCE, NOTE, NOTE, FORGET, CONTAINS])
            hashes = [*self.chance.choices(self.pool, k=30), self.chance.randbytes(16)]
            body = request(operation, self.now_ms, hashes, self.chance.getrandbits(64))
            for key in self.keys:
                try:
                    self.node.call("alreadyseen.apply", key, body)
                except NodeError as error:
                    assert operation == FORGET and "OOM" in str(error)

    def state_of(self, node):
        """The payloads. The order of forgotten hashes is not part of the state."""
        return [sorted_forgotten(node.call("alreadyseen.save", key)) for key in self.keys]


def sorted_forgotten(payload):
    slices, size = struct.unpack_from("<II", payload, 27)
    forgotten, layers = struct.unpack_from("<QI", payload, 35 + 8 * (5 + slices))
    at = 35 + size
    for _ in range(layers):
        at += 4 + struct.unpack_from("<I", payload, at)[0]
    start, end = at + 4 * (forgotten > 0), at + 4 * (forgotten > 0) + 17 * forgotten
    return (
        payload[:start],
        sorted(payload[i : i + 17] for i in range(start, end, 17)),
        payload[end:],
    )


def test_replicas_and_every_kind_of_file_reach_the_same_state(node, keys, tmp_path):
    traffic = Traffic(node, keys)
    traffic.run()
    with Node(tmp_path, "--replicaof", "127.0.0.1", node.port) as replica:
        wait_until(lambda: replica.has_caught_up_with(node))
        # Whether a partition may grow is the master's decision alone.
        for limit in ("1", "0"):
            node.call("CONFIG", "SET", "maxmemory", limit)
            traffic.run()
        wait_until(lambda: replica.has_caught_up_with(node))
        assert traffic.state_of(replica) == traffic.state_of(node)

    for rewrite in (None, "no", "yes"):
        if rewrite:
            node.call("CONFIG", "SET", "aof-use-rdb-preamble", rewrite)
            node.rewrite_aof()
            traffic.run()
        expected = traffic.state_of(node)
        node.kill()
        node.start()
        assert traffic.state_of(node) == expected


@pytest.mark.parametrize("successor", ["replica", "aof", "rewritten aof"])
def test_a_reply_that_was_not_replicated_does_not_let_a_late_copy_undo_a_forget(
    node, keys, tmp_path, successor
):
    key, hashes, now_ms = keys[0], [b"h" * 16], 1000 * int(node.call("TIME")[0]) + 5000

    def apply(node, operation, tag):
        return node.call("alreadyseen.apply", key, positioned(operation, now_ms, hashes, tag))

    assert [apply(node, ADD, tag)[2] for tag in (1, 3)] == [pb.VERDICT_NEW, pb.VERDICT_SEEN]
    with Node(tmp_path, "--replicaof", "127.0.0.1", node.port) as replica:
        wait_until(lambda: replica.has_caught_up_with(node))
        if successor == "rewritten aof":
            node.rewrite_aof()
        written = node.info()["aof_current_size"]
        assert apply(node, ADD, 5)[2] == pb.VERDICT_SEEN
        assert node.info()["aof_current_size"] == written
        assert apply(node, FORGET, 7)[2] == pb.VERDICT_FORGOTTEN
        wait_until(lambda: replica.has_caught_up_with(node))
        node.kill()
        if successor == "replica":
            replica.call("REPLICAOF", "NO", "ONE")
            node = replica
        else:
            node.start()
        assert apply(node, ADD, 5)[0] == STALE
        assert apply(node, ADD, 1)[2] == pb.VERDICT_NEW
        assert apply(node, CONTAINS, 0)[2] == pb.VERDICT_NEW


def test_a_decision_is_read_as_it_is_specified(node, keys):
    key, hashes, now_ms = keys[0], [b"h" * 16], 1000 * int(node.call("TIME")[0]) + 5000
    told_new = struct.pack("<QqIB", 1, now_ms, 1, 0)
    body = decision(positioned(ADD, now_ms, hashes, 0), now_ms + 700, (9, 8), told_new)
    assert node.call("alreadyseen.replay", key, body) == 1
    assert struct.unpack_from("<qQQ", node.call("alreadyseen.stats", key, now_ms)) == (1, 9, 8)
    resend, other = (positioned(ADD, now_ms, hashes, tag) for tag in (1, 3))
    assert node.call("alreadyseen.apply", key, resend)[2] == pb.VERDICT_NEW
    refusal = struct.unpack("<BBq", node.call("alreadyseen.apply", key, other))
    assert refusal == (STALE, 0, now_ms + 701)


def test_a_decision_that_cannot_be_followed_is_an_error(node, keys):
    revision = struct.pack("<QBB", 1, pb.WHEN_FULL_WARN, 0)
    extension = struct.pack("<II", 20, len(revision)) + revision
    change = b"\3" + positioned(ADD, 0, [], 0)[1:] + struct.pack("<I", len(extension)) + extension
    node.call("alreadyseen.apply", keys[0], change)
    with pytest.raises(NodeError, match="OUTDATED"):
        node.call("alreadyseen.replay", keys[0], decision(request(FORGET, 0, [b"h" * 16])))


def test_a_replica_that_cannot_read_a_change_stops_and_does_not_acknowledge_it(node, tmp_path):
    node.call("FLUSHALL", "SYNC")
    settings = ("--include", ROOT / "deploy/cluster/node.conf", "--cluster-enabled", "no")
    settings += ("--crash-memcheck-enabled", "no")  # It would read a sanitizer's own memory.
    replica = Node(tmp_path, *settings, "--replicaof", node.host, node.port, module=None)
    try:
        wait_until(lambda: replica.has_caught_up_with(node))
        node.call("alreadyseen.barrier")
        assert node.call("WAIT", 1, 500) == 0
        assert replica.process.wait(60) != 0 and "alreadyseen.barrier" in replica.log
    finally:
        replica.kill()


def test_the_host_counts_a_partitions_memory(node, serve):
    before = int(node.info()["used_memory"])
    size = serve(*node.flags).admin.GetFilter(pb.FilterName()).memory_bytes
    (key,) = node.partitions()
    assert size <= node.call("MEMORY", "USAGE", key) <= size * 1.01
    assert int(node.info()["used_memory"]) - before >= size
    node.call("DEL", key)
    assert int(node.info()["used_memory"]) - before < size / 2
    assert node.call("alreadyseen.census") == 0


def test_bad_arguments_are_refused_and_change_nothing(node, keys):
    key, good = keys[0], request(ADD, 0, [b"h" * 16])
    payload = node.call("alreadyseen.save", key)
    node.call("SET", "text", "value")
    cases = [
        ("wrong number", name, *["x"] * count)
        for name in ("apply", "replay", "stats", "save", "load", "swap", "barrier", "census")
        for count in ({"barrier": 1, "census": 1}.get(name, 0), 5)
    ]
    cases += [
        ("malformed", "apply", key, body)
        for body in (b"", good[:-1], good[:20], b"\2" + good[1:], request(6, 0, []))
    ]
    cases += [
        ("malformed", "apply", key, request(ADD, -1, [])),
        ("malformed", "apply", key, request(ADD, 0, [b"h" * 16] * 100_001)),
        ("malformed", "apply", key, good, -1),
        ("malformed", "replay", key, good),
        ("malformed", "replay", key, decision(request(ADD, 0, [b"h" * 16], tag=1))),
        ("malformed", "replay", key, decision(good, reserved_ms=-1)),
        ("malformed", "replay", key, decision(b"", reply=b"cut short")),
        ("newer", "replay", key, decision(good, version=2)),
        ("malformed", "swap", "hash", b""),
        ("malformed", "swap", "hash", b"\xff" * 12),
        ("WRONGTYPE", "swap", key, b"\0" * 12),
        ("milliseconds", "stats", key, "soon"),
        ("cannot be loaded", "load", key, b""),
        ("cannot be loaded", "load", key, payload[:-1]),
        ("newer", "load", key, b"\3" + payload[1:]),
    ]
    for other in ("missing", "text"):
        cases += [
            ("NOPARTITION", "apply", other, good),
            ("NOPARTITION", "replay", other, decision(good)),
            ("NOPARTITION", "stats", other, 0),
            ("NOPARTITION", "save", other),
        ]
    for text, name, *words in cases:
        with pytest.raises(NodeError, match=text):
            node.call(f"alreadyseen.{name}", *words)
    assert node.call("alreadyseen.save", key) == payload
    assert node.call("EXISTS", "missing", "hash") == 0


def crc64(data):
    """The checksum that ends a DUMP."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x95AC9329AC4BC9B5 if crc & 1 else 0)
    return struct.pack("<Q", crc)


def test_a_damaged_dump_is_refused_or_harmless(node, keys):
    node.call("CONFIG", "SET", "rdbcompression", "no")
    for key in keys:
        node.call("alreadyseen.apply", key, request(ADD, 0, [b"h" * 16], tag=1))
        dump = node.call("DUMP", key)[:-8]
        assert node.call("RESTORE", "copy", 0, dump + crc64(dump), "REPLACE") == "OK"
        refused = 0
        # The first ten bytes are the host's own, and name the type.
        for at in range(10, len(dump) - 2):
            spoilt = dump[:at] + bytes([dump[at] ^ 0x41]) + dump[at + 1 :]
            try:
                node.call("RESTORE", "copy", 0, spoilt + crc64(spoilt), "REPLACE")
            except NodeError:
                refused += 1
            assert len(node.call("alreadyseen.apply", "copy", request(ADD, 0, [b"i" * 16]))) == 3
        assert refused > 20
