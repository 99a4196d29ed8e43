"""The worker's methods, on both clients."""

import asyncio
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from alreadyseen import AsyncClient, Client, Error, FilterSpec, Unavailable, Verdict
from alreadyseen._verdicts import decode
from harness import pb, urls

NEW, SEEN, INVALID = Verdict.NEW, Verdict.SEEN, Verdict.INVALID
A, B, C = urls(3)


def test_new_returns_the_urls_as_they_were_given(client):
    spelling = "HTTPS://Example.org/page/0#top"
    assert client.new([spelling, A, "/relative", B]) == [spelling, B]
    assert client.new(iter([A, B, C])) == [C]
    assert client.new([]) == []


def test_new_warns_once_of_the_urls_that_it_leaves_out(client, caplog):
    assert client.add(["/told"]) == [INVALID] and not caplog.records
    assert client.new([A, "/about\n" + "x" * 999, "/contact"]) == [A]
    assert list(client.iter_new(["/news"])) == []
    (warning,) = caplog.messages
    assert "'/about\\nxxx" in warning and "no scheme" in warning and len(warning) < 400


def test_each_method_has_its_own_effect(client):
    assert client.contains([A]) == client.add([A]) == [NEW]
    assert client.add_force([A, B]) == [Verdict.FORCED, NEW]
    assert client.forget([A, C]) == [Verdict.FORGOTTEN, NEW]
    assert client.note([B, C]) == [SEEN, NEW]
    assert client.contains([A, B, C]) == [NEW, SEEN, SEEN]
    assert client.canonicalize(["HTTP://A.example:80/#x", "nothing"]) == ["http://a.example/", None]
    counts = client.count()
    assert (counts.count, counts.added) == (2, 1)


def test_rejections_are_indexed_over_the_whole_input(server, connect):
    verdicts = connect(server.address, batch_size=2).add([A, B, A, "nothing", C])
    assert verdicts == [NEW, NEW, SEEN, INVALID, NEW]
    assert list(verdicts.rejections) == [3] and "scheme" in verdicts.rejections[3]
    assert [verdict.should_fetch for verdict in verdicts] == [True, True, False, False, True]


def test_keys_are_used_byte_for_byte(client):
    assert client.new([b"\xff", "a", b"a", "A", ""], keys=True) == [b"\xff", "a", "A"]


def test_bytes_that_are_not_utf8_are_percent_encoded(client):
    spellings = [b"http://a.example/\xe9", "http://a.example/\udce9", "http://a.example/%E9"]
    others = ["http://a.example/é", "http://a.example/é".encode(), "http://a.example/\ud800"]
    assert client.add(spellings + others) == [NEW, SEEN, SEEN, NEW, SEEN, NEW]


def test_input_over_the_limits_of_a_request_is_split(client):
    assert client.new(iter(urls(100_001))) == urls(100_001)
    long = [f"{url}/{'x' * 60_000}" for url in urls(300)]
    assert client.new([*long, f"{A}/{'x' * 17_000_000}"]) == long
    assert client.canonicalize(long) == long


def test_faulty_input_marks_nothing(server, connect):
    def breaks_off():
        yield from urls(5)
        raise OSError("the disk is gone")

    client = connect(server.address, batch_size=2)
    with pytest.raises(OSError, match="disk"):
        client.new(breaks_off())
    with pytest.raises(TypeError, match="not NoneType"):
        client.new([*urls(5), None])
    with pytest.raises(TypeError, match="not one URL"):
        client.new(A)
    assert client.count().count == 0


def test_iter_new_stays_one_batch_ahead(server, connect):
    client = connect(server.address, batch_size=10)
    endless = (f"https://example.org/page/{n // 2}" for n in itertools.count())
    assert list(itertools.islice(client.iter_new(endless), 12)) == urls(12)
    assert client.count().added == 30


def test_a_stream_answers_each_group_and_marks_none_early(server, connect):
    client = connect(server.address, batch_size=2)
    stream = client.add_stream([[A, A, B], [], [B], [C]])
    assert list(itertools.islice(stream, 3)) == [[NEW, SEEN, NEW], [], [SEEN]]
    assert client.contains([C]) == [NEW]
    assert list(stream) == [[NEW]]


def test_a_refusal_is_raised_without_resending(server, connect):
    client = connect(server.address, "missing", retry_for=float("inf"))
    for call in (client.new, lambda links: list(client.add_stream([links]))):
        with pytest.raises(Error, match="missing") as caught:
            call([A])
        assert not isinstance(caught.value, Unavailable)
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (copy.status, copy.to_fetch) == ("NOT_FOUND", [A])


@pytest.mark.parametrize(
    ("when_full", "warning"), [("WHEN_FULL_REFUSE", "is full"), ("WHEN_FULL_WARN", "sized for")]
)
def test_an_overfull_filter_passes_urls_and_warns_once(server, connect, caplog, when_full, warning):
    client = connect(server.address, "small")
    client.admin.create_filter(
        FilterSpec(name="small", capacity=1000, error_rate=1e-12, when_full=when_full, hash_seed=1)
    )
    assert client.new(urls(1500)) == urls(1500)
    verdicts = client.add(urls(1, start=5000))
    assert verdicts == [Verdict.FULL] if "REFUSE" in when_full else verdicts.saturated
    assert caplog.text.count(warning) == 1


def test_a_verdict_from_a_later_release_is_fetched():
    assert decode(pb.Verdicts(verdicts=[0, 99])) == [Verdict.UNKNOWN] * 2


def test_threads_share_a_client(server):
    with Client(server.address, batch_size=50) as client, ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(client.new, [urls(1000)] * 4))
    assert sorted(itertools.chain(*shares)) == sorted(urls(1000))


def test_tasks_share_a_client_and_feed_it_asynchronously(server, loop):
    async def slowly(items):
        for item in items:
            await asyncio.sleep(0)
            yield item

    async def worker(client):
        return [url async for url in client.iter_new(slowly(urls(520)))]

    async def main():
        async with AsyncClient(server.address, batch_size=50) as client:
            assert [each async for each in client.add_stream(slowly([["a:b"]]))] == [[NEW]]
            return await asyncio.gather(*(worker(client) for _ in range(4)))

    assert sorted(itertools.chain(*loop.run_until_complete(main()))) == sorted(urls(520))
