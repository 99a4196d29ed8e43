"""TopHosts and `alreadyseen hosts`."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import assert_refused
from harness import pb, run
from nodes import Node
from processes import wait_until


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


def saved_counts(server, number=1, name="default"):
    if server.on_cluster:
        return server.data_dir / f"cluster/alreadyseen-{number}.hosts/{name}"
    return server.data_dir / f"filters/{name}/hosts"


@pytest.mark.contract
def test_counts_outlast_a_kill_and_a_stop_and_damage_only_loses_them(serve):
    server = serve()
    file = saved_counts(server)
    server.ask("Add", pages("a.example", 1))
    wait_until(file.exists)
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


@pytest.mark.contract
def test_a_save_that_failed_is_tried_again(serve):
    server = serve()
    scratch = next(server.data_dir.rglob("alreadyseen*.tmp"))
    scratch.rmdir()
    server.ask("Add", pages("a.example", 1))
    time.sleep(2.5)  # The first save is due within a second.
    assert not saved_counts(server).exists()
    scratch.mkdir()
    server.stop()
    assert top(serve()) == [("a.example", 1)]


@pytest.mark.contract
def test_a_restart_does_not_bring_back_counts_from_before_a_restore(serve):
    server = serve()
    server.admin.Snapshot(pb.SnapshotName(name="empty"))
    server.ask("Add", pages("a.example", 1))
    server.stop()
    server = serve()
    server.admin.Restore(pb.SnapshotName(filter="default", name="empty"))
    server.stop()
    assert top(serve()) == []


@pytest.mark.parametrize("backend", ["cluster"])
def test_the_counts_of_a_front_end_that_stops_pass_to_just_one_other(serve):
    def total(servers, name):
        lists = [server.admin.TopHosts(pb.FilterName(filter=name)) for server in servers]
        return sum(each.new_uris for each in lists)

    stopped, killed, *running = (serve() for _ in range(4))
    assert killed.run("filter", "create", "news", "--capacity", "1000").returncode == 0
    stopped.ask("Add", pages("a.example", 1))
    running[0].ask("Add", pages("b.example", 2))
    killed.ask("Add", pages("c.example", 4))
    killed.ask("Add", pages("d.example", 8), filter="news")
    for name in ("default", "news"):
        wait_until(saved_counts(killed, 2, name).exists)
    assert top(running[1]) == []
    stopped.stop()
    killed.kill()
    wait_until(lambda: not any(saved_counts(killed, n).parent.exists() for n in (1, 2)))
    assert (total(running, "default"), total(running, "news")) == (7, 8)

    for server in running:
        server.stop()
    successors = [serve(), serve()]
    assert (total(successors, "default"), total(successors, "news")) == (7, 8)


@pytest.mark.parametrize("fault", ["no catalog", "no temporary folder"])
def test_counts_that_cannot_be_taken_over_yet_are_kept(serve, tmp_path, fault):
    with Node(tmp_path) as node:
        taker, stopped = serve(*node.flags), serve(*node.flags)
        stopped.ask("Add", pages("a.example", 5))
        scratch = taker.data_dir / "cluster/alreadyseen-1.tmp"
        if fault == "no catalog":
            node.call("RENAME", "alreadyseen:catalog", "aside")
        else:
            scratch.rmdir()
        stopped.stop()
        time.sleep(2.5)  # A try is due every second.
        assert (taker.data_dir / "cluster/alreadyseen-2.hosts/default").exists()
        if fault == "no catalog":
            node.call("RENAME", "aside", "alreadyseen:catalog")
        else:
            scratch.mkdir()
        wait_until(lambda: top(taker) == [("a.example", 5)])


def test_a_front_end_gets_its_own_counts_although_the_node_stalls_as_it_starts(serve, tmp_path):
    with Node(tmp_path) as node, ThreadPoolExecutor() as background:
        server = serve(*node.flags)
        assert server.run("filter", "create", "news", "--capacity", "1000").returncode == 0
        for name in ("default", "news"):
            server.ask("Add", pages("a.example", 5), filter=name)
        server.stop()

        # Reading a pipe holds the start between the two files.
        folder = server.data_dir / "cluster/alreadyseen-1.hosts"
        for name in ("default", "news"):
            (folder / name).symlink_to((folder / name).rename(tmp_path / name))
        first, second = folder.iterdir()
        (tmp_path / first.name).unlink()
        os.mkfifo(tmp_path / first.name)
        starting = background.submit(serve, "--cluster", node.address, "--cluster-timeout", "2s")
        wait_until(lambda: not first.exists())
        node.call("CLIENT", "PAUSE", 4000)
        (tmp_path / first.name).write_bytes(b"")
        server = starting.result()
        node.call("PING")
        request = pb.FilterName(filter=second.name)
        wait_until(lambda: server.admin.TopHosts(request).new_uris == 5)


@pytest.mark.parametrize("backend", ["cluster"])
def test_counts_are_taken_over_although_an_unused_lock_file_has_been_removed(serve):
    taker, gone, stopped = serve(), serve(), serve()
    stopped.ask("Add", pages("a.example", 5))
    gone.stop()
    wait_until(lambda: not saved_counts(gone, 2).parent.exists())
    (taker.data_dir / "cluster/alreadyseen-2.lock").unlink()
    stopped.stop()
    wait_until(lambda: top(taker) == [("a.example", 5)])


@pytest.mark.parametrize("backend", ["cluster"])
def test_a_front_end_saves_again_when_its_folder_has_been_removed(serve):
    server = serve()
    saved_counts(server).parent.rmdir()
    server.ask("Add", pages("a.example", 1))
    server.stop()
    assert top(serve()) == [("a.example", 1)]


@pytest.mark.parametrize("backend", ["cluster"])
def test_a_front_end_removes_the_counts_of_a_filter_that_another_has_dropped(serve):
    first, second = serve(), serve("--ephemeral")
    assert first.run("filter", "create", "news", "--capacity", "1000").returncode == 0
    first.ask("Add", pages("a.example", 1), filter="news")
    file = saved_counts(first, name="news")
    wait_until(file.exists)
    second.admin.DropFilter(pb.FilterName(filter="news"))
    wait_until(lambda: not file.exists())


@pytest.mark.parametrize("backend", ["cluster"])
def test_counts_outlast_a_change_that_many_calls_find_at_once(serve):
    first, second = serve("--threads", 8), serve()
    first.ask("Add", pages("a.example", 3))
    with ThreadPoolExecutor(8) as callers:
        for change in range(10):
            rules = [pb.Rule(pattern=f"/{change}/{n}", host="b.example") for n in range(100)]
            second.admin.UpdateFilter(pb.FilterUpdate(add_rules=rules))
            list(callers.map(first.ask, ["Contains"] * 8, [pages("a.example", 1)] * 8))
            assert top(first) == [("a.example", 3)]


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
