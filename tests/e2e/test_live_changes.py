"""UpdateFilter and `filter set`: changing a filter while it is in use."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import assert_refused
from harness import pb, urls

DEFAULT = pb.FilterName()
MONTH = pb.StripRule(name="month", host="example.org")
JANUARY, FEBRUARY = (f"https://example.org/calendar?month={n}" for n in (1, 2))


def update(server, **fields):
    return server.admin.UpdateFilter(pb.FilterUpdate(**fields), timeout=60)


def strip_params(server):
    return list(server.admin.GetFilter(DEFAULT).spec.canonicalization.strip_params)


@pytest.mark.contract
def test_a_strip_rule_is_added_and_removed_and_the_filter_keeps_what_it_holds(server):
    server.ask("Add", urls(100))
    assert list(update(server, add_strip_params=[MONTH]).spec.canonicalization.strip_params) == [
        MONTH
    ]
    assert server.ask("Add", [JANUARY, FEBRUARY]) == ["NEW", "SEEN"]
    update(server, add_strip_params=[MONTH])
    assert strip_params(server) == [MONTH]

    for _ in range(2):
        update(server, remove_strip_params=[MONTH])
    assert server.ask("Contains", [FEBRUARY]) == ["NEW"]
    assert set(server.ask("Add", urls(100))) == {"SEEN"}


@pytest.mark.contract
def test_when_full_is_switched_both_ways(server):
    server.admin.CreateFilter(pb.FilterSpec(name="f", capacity=100, shards=1))
    server.ask("Add", urls(110), filter="f")
    update(server, filter="f", when_full=pb.WHEN_FULL_REFUSE)
    assert server.ask("Add", urls(1, 1000), filter="f") == ["FULL"]
    update(server, filter="f", when_full=pb.WHEN_FULL_WARN)
    assert server.ask("Add", urls(1, 1000), filter="f") == ["NEW"]


@pytest.mark.contract
@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_change_outlasts_the_server_and_the_old_flags_still_start_it(serve, ending):
    flags = ("--when-full", "warn", "--strip-params", "sid")
    server = serve(*flags)
    server.ask("Add", urls(10))
    sid = pb.StripRule(name="sid")
    update(
        server, when_full="WHEN_FULL_REFUSE", add_strip_params=[MONTH], remove_strip_params=[sid]
    )
    server.ask("Add", [JANUARY])
    for _ in range(2):
        getattr(server, ending)()
        server = serve(*flags)
        assert "It was changed" in server.log
        assert server.admin.GetFilter(DEFAULT).spec.when_full == pb.WHEN_FULL_REFUSE
        assert strip_params(server) == [MONTH]
        assert set(server.ask("Contains", [*urls(10), FEBRUARY])) == {"SEEN"}


@pytest.mark.contract
def test_restore_rolls_a_change_back_and_brings_it_back(server):
    before, after = (pb.SnapshotName(filter="default", name=name) for name in ("before", "after"))
    server.admin.Snapshot(before)
    update(server, add_strip_params=[MONTH])
    server.admin.Snapshot(after)
    server.admin.Restore(before)
    assert server.ask("Add", [JANUARY, FEBRUARY]) == ["NEW", "NEW"]
    server.admin.Restore(after)
    assert server.ask("Add", [JANUARY, FEBRUARY]) == ["NEW", "SEEN"]


@pytest.mark.contract
@pytest.mark.parametrize("has_position", [True, False])
def test_a_resend_across_a_change_gets_its_first_answer_or_unknown(server, has_position):
    position = server.uniq.Contains(pb.Batch()).position if has_position else b""
    untouched = {"uris": urls(50), "request_id": "a", "position": position}
    touched = {"uris": [JANUARY, *urls(50, 50)], "request_id": "b", "position": position}
    for batch in (untouched, touched):
        assert set(server.ask("Add", **batch)) == {"NEW"}
    update(server, add_strip_params=[MONTH])
    assert set(server.ask("Add", **untouched, resend_age_ms=60_000)) == {"NEW"}
    assert set(server.ask("Add", **touched, resend_age_ms=60_000)) <= {"NEW", "UNKNOWN"}


def test_a_changed_filter_still_refuses_an_id_that_is_used_for_another_batch(server):
    update(server, add_strip_params=[MONTH])
    server.ask("Add", urls(2), request_id="a")
    assert_refused("INVALID_ARGUMENT", "already used", server.ask, "Add", urls(3), request_id="a")


@pytest.mark.contract
def test_bad_updates_are_refused_and_change_nothing(server):
    server.admin.CreateFilter(
        pb.FilterSpec(name="raw", canonicalization={"profile": "PROFILE_NONE"}, capacity=1000)
    )
    too_many = [pb.StripRule(name=f"p{n}") for n in range(1025)]
    for code, text, fields in [
        ("NOT_FOUND", "no filter absent", {"filter": "absent"}),
        ("INVALID_ARGUMENT", "when_full 9", {"when_full": 9, "add_strip_params": [MONTH]}),
        ("INVALID_ARGUMENT", "strip_params", {"add_strip_params": [MONTH, pb.StripRule()]}),
        ("INVALID_ARGUMENT", "1024", {"add_strip_params": too_many}),
        ("INVALID_ARGUMENT", "strip_params", {"filter": "raw", "add_strip_params": [MONTH]}),
    ]:
        assert_refused(code, text, update, server, **fields)
    assert strip_params(server) == []


def test_only_a_changed_filter_has_files_of_format_2(server):
    def versions():
        files = (server.data_dir / "filters/default").glob("0*")
        return {file.suffix for file in files if file.read_bytes()[8] == 2}

    server.ask("Add", urls(10))
    update(server, when_full=pb.WHEN_FULL_WARN)
    assert versions() == set()
    update(server, when_full=pb.WHEN_FULL_REFUSE)
    assert versions() == {".journal"}
    server.stop()
    assert ".snapshot" in versions()


def test_the_command_changes_a_filter_and_catches_slips(server):
    done = server.run("filter", "set", "default", "--add-strip-params", "month@example.org")
    assert done.returncode == 0, done.stderr
    assert strip_params(server) == [MONTH]
    done = server.run("filter", "set", "default", "--remove-strip-params", "month")
    assert done.returncode == 1
    assert b"does not strip month" in done.stderr
    assert server.run("filter", "set", "default").returncode == 2
    done = server.run("filter", "set", "default", "--remove-strip-params", "month@example.org")
    assert b"--site" in done.stderr
    assert strip_params(server) == []


@pytest.mark.contract
def test_a_rule_closes_a_trap_and_outlasts_a_kill(serve):
    rule = r"s|/calendar/.*|/calendar/|@example.org"
    days = [f"https://example.org/calendar/{n}" for n in range(3)]
    server = serve()
    assert server.run("filter", "set", "default", "--add-rule", rule).returncode == 0
    server.kill()
    server = serve()
    assert server.ask("Add", days) == ["NEW", "SEEN", "SEEN"]
    assert server.run("filter", "set", "default", "--remove-rule", rule).returncode == 0
    assert server.ask("Add", days[1:]) == ["NEW", "NEW"]
    assert server.run("filter", "set", "default", "--remove-rule", rule).returncode == 1


def test_a_broad_rule_needs_force_and_a_broken_one_is_refused(server):
    broad = ("filter", "set", "default", "--add-rule", "s|//[^/]+|//host|")
    done = server.run(*broad)
    assert (done.returncode, b"--force" in done.stderr) == (2, True)
    assert not server.admin.GetFilter(DEFAULT).spec.canonicalization.rules
    assert server.run(*broad, "--force").returncode == 0
    assert_refused("INVALID_ARGUMENT", "a(b", update, server, add_rules=[pb.Rule(pattern="a(b")])


def test_removing_a_rule_makes_no_url_seen_that_was_new(server):
    rule = pb.Rule(pattern="org/en/", replacement="org/")
    pages = [f"https://example.org/{path}" for path in ("en/en/a", "en/a", "a")]
    update(server, add_rules=[rule])
    assert server.ask("Add", pages[:1] * 2) == ["NEW", "SEEN"]
    assert server.ask("Contains", pages[1:]) == ["NEW", "NEW"]
    update(server, remove_rules=[rule])
    assert server.ask("Contains", pages[1:]) == ["NEW", "NEW"]


def test_a_raw_key_forgets_a_url_unless_that_key_is_another_pages_too(server):
    english, twice = "https://example.org/en/a", "https://example.org/en/en/a"
    rule = pb.Rule(pattern="org/en/", replacement="org/")
    server.ask("Add", [english])
    update(server, add_rules=[rule])
    server.ask("Add", [english, twice])
    keys = [key.encode() for key in server.uniq.Canonicalize(pb.Batch(uris=[english, twice])).keys]
    assert keys[1] == english.encode()

    # The second key finds what was marked before the rule.
    assert server.ask("Forget", keys=keys) == ["FORGOTTEN"] * 2
    assert server.ask("Contains", [english, twice]) == ["NEW", "SEEN"]
    assert server.ask("Forget", [twice]) == ["FORGOTTEN"]


@pytest.fixture
def fronts(serve, cluster):
    return serve(*cluster.flags, "--shards", 16), serve(*cluster.flags)


@pytest.mark.parametrize("change", ["forget site", "add rule"])
def test_a_late_try_marks_nothing_after_a_change_whatever_the_clocks_say(
    serve, cluster, clock, change
):
    """The change moves the URL to a partition that never heard of the batch, or of its time."""
    clock.advance(3600)
    server = serve(*cluster.flags, "--shards", 64)
    ahead = serve(*cluster.flags, env=clock.environment)
    for number in range(5):
        page = [f"https://example.org/{number}?p{number}=1"]
        batch = {"request_id": f"{number}", "position": ahead.uniq.Contains(pb.Batch()).position}
        assert server.ask("Add", page, **batch) == ["NEW"]
        if change == "forget site":
            server.uniq.ForgetSite(pb.Site(host="example.org"))
        else:
            update(server, add_strip_params=[pb.StripRule(name=f"p{number}")])
        assert server.ask("Add", page, **batch) == ["UNKNOWN"]
        assert server.ask("Contains", page) == ["NEW"]
        ahead.ask("Contains", page)  # It learns of the change.


def test_another_front_end_answers_by_a_change_as_soon_as_it_has_returned(fronts):
    one, two = fronts
    for _ in range(10):
        assert set(two.ask("Add", urls(100))) == {"NEW"}
        one.uniq.ForgetSite(pb.Site(host="example.org"))
    assert set(two.ask("Contains", urls(100))) == {"NEW"}


def test_a_front_end_that_is_behind_does_not_call_a_newer_position_stale(fronts, cluster):
    """A copy of the batch could still mark URLs elsewhere, after its caller had moved on."""
    one, two = fronts
    assert set(two.ask("Contains", urls(100))) == {"NEW"}
    untold = [(n, key, n.call("DUMP", key)) for n in cluster.masters() for key in n.partitions()]
    one.uniq.ForgetSite(pb.Site(host="example.org"))
    position = one.uniq.Contains(pb.Batch()).position
    for node, key, dump in untold:
        node.call("RESTORE", key, 0, dump, "REPLACE")
    assert set(two.ask("Add", urls(100), request_id="a", position=position)) == {"NEW"}
    assert set(one.ask("Contains", urls(100))) == {"SEEN"}


def test_changes_from_several_front_ends_at_once_are_all_kept(fronts):
    def add(n):
        update(fronts[n % 2], add_strip_params=[pb.StripRule(name=f"p{n}")])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    assert len(strip_params(fronts[0])) == 20


def test_partitions_serve_again_after_the_catalog_loses_a_change(fronts, cluster):
    field = ("alreadyseen:catalog", "filter:default")
    (holder,) = (node for node in cluster.masters() if node.call("KEYS", field[0]))
    entry = holder.call("HGET", *field)
    update(fronts[0], add_strip_params=[MONTH])
    holder.call("HSET", *field, entry)
    done = fronts[1].run("add", JANUARY, FEBRUARY)
    assert (done.returncode, done.stdout.decode().split()) == (0, [JANUARY, FEBRUARY]), done.stderr
