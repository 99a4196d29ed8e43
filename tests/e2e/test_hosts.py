"""TopHosts and `alreadyseen hosts`."""

import json
import random
import time

import pytest
from calls import assert_refused
from harness import pb, run


def pages(host, count):
    return [f"https://{host}/{n}" for n in range(count)]


def top(server):
    return [(each.host, each.new_uris) for each in server.admin.TopHosts(pb.FilterName()).hosts]


@pytest.mark.contract
def test_only_new_urls_count(server):
    assert top(server) == []
    for _ in range(2):
        server.ask("Add", [*pages("A.example:8080", 3), "nonsense"], request_id="twice")
    server.ask("Add", pages("a.example:8080", 3) + pages("b.example", 5))
    server.ask("Add", keys=[b"http://c.example/", b"no host", b"http://\xff/"])
    server.ask("Contains", pages("d.example", 9))
    server.ask("Forget", pages("d.example", 9))
    expected = [("b.example", 5), ("a.example", 3), ("c.example", 1)]
    assert top(server) == expected

    server.admin.UpdateFilter(pb.FilterUpdate(add_rules=[pb.Rule(name="ignore-scheme")]))
    assert top(server) == expected
    server.admin.Snapshot(pb.SnapshotName(name="now"))
    server.admin.Restore(pb.SnapshotName(filter="default", name="now"))
    assert top(server) == []
    assert_refused("NOT_FOUND", "absent", server.admin.TopHosts, pb.FilterName(filter="absent"))


@pytest.mark.contract
def test_a_tenth_among_100_000_hosts_comes_first(server):
    urls = pages("trap.example", 11_111) + [f"https://h{n}.example/" for n in range(100_000)]
    random.Random(1).shuffle(urls)
    for start in range(0, len(urls), 10_000):
        server.uniq.Add(pb.Batch(uris=urls[start : start + 10_000]))
    host, estimate = top(server)[0]
    assert host == "trap.example"
    assert estimate == pytest.approx(11_111, rel=0.2)


def test_counts_outlast_a_kill_and_a_stop_and_damage_only_loses_them(serve):
    server = serve()
    file = server.data_dir / "filters/default/hosts"
    server.ask("Add", pages("a.example", 1))
    deadline = time.monotonic() + 60
    while not file.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    server.kill()

    server = serve()
    server.ask("Add", pages("a.example", 3) + pages("b.example", 1))
    server.stop()
    server = serve()
    assert top(server) == [("a.example", 3), ("b.example", 1)]
    server.stop()

    file.write_bytes(file.read_bytes().replace(b"a.example", b"c.example"))
    server = serve()
    assert top(server) == []
    assert server.ask("Add", pages("b.example", 1)) == ["SEEN"]


def test_a_restart_does_not_bring_back_counts_from_before_a_restore(serve):
    server = serve()
    server.admin.Snapshot(pb.SnapshotName(name="empty"))
    server.ask("Add", pages("a.example", 1))
    server.stop()
    server = serve()
    server.admin.Restore(pb.SnapshotName(filter="default", name="empty"))
    server.stop()
    assert top(serve()) == []


def test_the_command_shows_shares(server):
    assert server.run("hosts").stdout == b"No new URLs have come lately.\n"
    server.ask("Add", pages("a.example", 1) + pages("b.example", 3))
    lines = server.run("hosts", "--limit", "1").stdout.decode().splitlines()
    assert lines[0].startswith("About 4 new URLs in the last ")
    assert [line.split() for line in lines[2:]] == [["b.example", "3", "75.0%"]]


@pytest.mark.parametrize("backend", ["cluster"])
def test_the_command_adds_up_front_ends(serve):
    first, second = serve(), serve("--ephemeral")
    first.ask("Add", pages("a.example", 2))
    second.ask("Add", pages("a.example", 3) + pages("b.example", 1))
    assert b"one front end" in first.run("hosts").stderr
    both = run("hosts", "--json", "--address", f"{first.address},{second.address}")
    assert json.loads(both.stdout)["hosts"] == [
        {"host": "a.example", "new_uris": 3, "share": 0.75},
        {"host": "b.example", "new_uris": 1, "share": 0.25},
    ]
