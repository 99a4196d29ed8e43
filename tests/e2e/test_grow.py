"""`when_full = grow`: a Bloom filter that goes on past its capacity."""

import pytest
from calls import assert_refused
from harness import Server, pb, urls

F = pb.FilterName(filter="f")
CAPACITY = 4000


def create(server, **spec):
    server.admin.CreateFilter(pb.FilterSpec(name="f", **{"capacity": CAPACITY, **spec}))


def set_when_full(server, when_full):
    done = server.run("filter", "set", "f", "--when-full", when_full)
    assert done.returncode == 0, done.stderr


def verdicts(server, method, count, start=0):
    return set(server.ask(method, urls(count, start), filter="f"))


@pytest.mark.contract
def test_ten_times_the_capacity_keeps_every_url_and_the_error_rate(serve):
    server = serve()
    create(server, shards=16, error_rate=0.01, hash_seed=1)
    server.ask("Add", urls(CAPACITY * 95 // 100), filter="f")
    command = server.admin.GetFilter(F).next_command.split()
    assert command == ["alreadyseen", "filter", "set", "f", "--when-full", "grow"]
    assert server.run(*command[1:]).returncode == 0
    reply = server.uniq.Add(pb.Batch(filter="f", uris=urls(10 * CAPACITY)))
    assert not reply.saturated
    server.kill()

    server = serve()
    assert verdicts(server, "Contains", 10 * CAPACITY) == {"SEEN"}
    assert server.ask("Contains", urls(50_000, 10**6), filter="f").count("SEEN") <= 500
    info = server.admin.GetFilter(F)
    assert (info.state, info.saturated) == (pb.FILTER_STATE_OK, False)
    assert info.estimated_error_rate <= 0.01
    assert info.counts.count >= 0.99 * 10 * CAPACITY


@pytest.mark.contract
def test_a_grown_filter_forgets_clears_and_can_stop_growing(server):
    create(server, engine=pb.ENGINE_MEMORY, hash_count=30, when_full=pb.WHEN_FULL_GROW)
    assert verdicts(server, "Add", 2 * CAPACITY) == {"NEW"}
    assert verdicts(server, "Forget", 2000, CAPACITY - 1000) == {"FORGOTTEN"}
    assert verdicts(server, "Add", 2000, CAPACITY - 1000) == {"NEW"}
    assert verdicts(server, "AddForce", 2 * CAPACITY) == {"FORCED"}
    for start, (when_full, verdict) in enumerate(
        [("refuse", "FULL"), ("warn", "NEW"), ("grow", "NEW")], start=10
    ):
        set_when_full(server, when_full)
        assert verdicts(server, "Add", 2 * CAPACITY) == {"SEEN"}
        assert verdicts(server, "Add", 10, start * CAPACITY) == {verdict}
    assert verdicts(server, "Add", 10, 11 * CAPACITY) == {"SEEN"}
    assert server.uniq.Count(F).count == 2 * CAPACITY + 20
    server.admin.ClearFilter(F)
    assert verdicts(server, "Add", 2 * CAPACITY) == {"NEW"}


@pytest.mark.parametrize("shards", [1, 4, 128])
def test_a_grown_filter_moves_to_a_cluster_and_back(server, cluster, tmp_path, shards):
    def move(source, target):
        file = tmp_path / f"from-{source.on_cluster}"
        assert source.run("export", "--filter", "f", file).returncode == 0
        done = target.run("import-snapshot", "--replace", file)
        assert done.returncode == 0, done.stderr

    create(server, shards=shards, hash_count=30, when_full=pb.WHEN_FULL_GROW)
    (tmp_path / "front").mkdir()
    front = Server(tmp_path / "front", cluster.flags)
    try:
        for held, (source, target) in enumerate([(server, front), (front, server)], start=1):
            assert verdicts(source, "Add", 10_000, (held - 1) * 10_000) == {"NEW"}
            move(source, target)
            assert verdicts(target, "Add", held * 10_000) == {"SEEN"}
            assert target.uniq.Count(F).count == held * 10_000
    finally:
        front.close()


def test_a_snapshot_keeps_every_url_after_the_catalog_loses_a_switch_to_growth(
    server, cluster, tmp_path
):
    (tmp_path / "front").mkdir()
    front = Server(tmp_path / "front", cluster.flags)
    try:
        create(front, shards=4, hash_count=30)
        field = ("alreadyseen:catalog", "filter:f")
        (holder,) = (node for node in cluster.masters() if node.call("KEYS", field[0]))
        entry = holder.call("HGET", *field)
        set_when_full(front, "grow")
        assert verdicts(front, "Add", 3 * CAPACITY) == {"NEW"}
        holder.call("HSET", *field, entry)  # As a replica that had missed the change would have it.

        name = pb.SnapshotName(filter="f", name="kept")
        front.admin.Snapshot(name)
        assert front.run("export", "--filter", "f", tmp_path / "file").returncode == 0
        front.admin.Restore(name)
        done = server.run("import-snapshot", tmp_path / "file")
        assert done.returncode == 0, done.stderr
        for restored in front, server:
            assert verdicts(restored, "Contains", 3 * CAPACITY) == {"SEEN"}
            set_when_full(restored, "grow")
            assert verdicts(restored, "Add", CAPACITY, 3 * CAPACITY) == {"NEW"}
            assert restored.uniq.Count(F).count == 4 * CAPACITY
    finally:
        front.close()


def test_replicas_follow_a_switch_to_growth(serve, cluster):
    server = serve(*cluster.flags)
    create(server, shards=2)
    set_when_full(server, "grow")
    server.ask("Add", urls(3 * CAPACITY), filter="f", request_id="a")
    cluster.wait_for_replicas()
    pairs = [
        (master.call("alreadyseen.save", key), cluster.replica_of(master), key)
        for master in cluster.masters()
        for key in master.call("KEYS", "alreadyseen:f:*")
    ]
    assert len(pairs) == 2
    for payload, replica, key in pairs:
        replica.call("READONLY")
        assert replica.call("alreadyseen.save", key) == payload


def test_without_memory_to_grow_it_answers_full_and_loses_nothing(serve):
    flags = ("--max-memory", "128KiB", "--when-full", "grow")
    size = ("--capacity", CAPACITY, "--hash-count", 30)
    server = serve(*flags, size=size)
    answers = server.ask("Add", urls(50_000))
    assert set(answers) == {"NEW", "FULL"}
    assert server.admin.GetFilter(pb.FilterName()).state == pb.FILTER_STATE_OUT_OF_MEMORY
    server.kill()
    expected = ["SEEN" if answer == "NEW" else "NEW" for answer in answers]
    assert serve(*flags, size=size).ask("Contains", urls(50_000)) == expected


def test_a_rotating_filter_cannot_grow(server):
    create(server, engine=pb.ENGINE_ROTATING, window_seconds=60)
    update = pb.FilterUpdate(filter="f", when_full=pb.WHEN_FULL_GROW)
    assert_refused("INVALID_ARGUMENT", "not for the rotating", server.admin.UpdateFilter, update)
