"""Concurrent Adds go as one batch, and each caller gets what it would have got alone."""

import asyncio
import itertools
import random
import signal
import socket
import threading
from types import SimpleNamespace

import pytest
from alreadyseen import AsyncClient, Unavailable
from callers import (
    INVALID,
    NEW,
    OTHER,
    PAGES,
    SEEN,
    UNKNOWN,
    A,
    B,
    C,
    D,
    line_up,
    merge,
    new_among,
    only_tasks,
    results,
    waiting,
)
from grpc._cython import cygrpc
from harness import pb, urls
from lossy_proxy import LossyProxy
from processes import wait_until


def test_each_caller_gets_its_own_verdicts(start, gate):
    futures = merge(
        start(),
        gate,
        [A, "nothing"],
        (["0", "tel:5", "1"], {"base": PAGES}),
        (["1", "2"], {"base": PAGES}),
        (["x"], {"base": OTHER}),
        ["/relative", C, D],
    )
    gate.open()
    answers = results(futures)
    assert [(each, each.resolved, list(each.rejections)) for each in answers] == [
        ([NEW, INVALID], [], [1]),
        ([SEEN, INVALID, NEW], [None, None, B], [1]),
        ([SEEN, NEW], [None, C], []),
        ([NEW], [OTHER + "x"], []),
        ([INVALID, SEEN, NEW], [], [0]),
    ]
    assert gate.methods == ["AddStream"] * 2 and gate.streams == 1
    pages = [(page.base, page.count) for page in gate.batches[1].pages]
    assert pages == [("", 2), (PAGES, 5), (OTHER, 1), ("", 3)]


def test_only_equal_options_merge_and_within_the_batch_size(start, gate):
    keys = {"keys": True}
    calls = [[A, B], (["a"], keys), [C, D], (["a", "b"], keys), urls(2, 4), urls(1, 6)]
    futures = line_up(start(batch_size=4), gate, *calls, (urls(1, 7), {"max_age": 60}))
    gate.open()
    assert results(futures[:-1]) == [[NEW] * 2, [NEW], [NEW] * 2, [SEEN, NEW], [NEW] * 2, [NEW]]
    assert "keep_times" in str(futures[-1].exception(60))
    streamed = [[*each.uris, *each.keys] for each in gate.batches if not each.max_age_seconds]
    assert streamed[1:] == [urls(4), [b"a", b"a", b"b"], urls(3, 4)]


def test_a_large_batch_does_not_wait_for_the_stream(start, gate):
    callers = start()
    line_up(callers, gate)
    assert callers.add(urls(1000)).result(60) == [NEW] * 1000
    assert gate.methods == ["AddStream", "Add"]


def test_long_urls_are_not_merged_past_the_limit_on_a_request(start, gate):
    calls = [[f"{url}/{'x' * 60_000}"] * 8 for url in urls(4)]
    futures = line_up(start(), gate, *calls)
    gate.open()
    assert results(futures) == [[NEW] + [SEEN] * 7] * 4
    assert [len(batch.uris) for batch in gate.batches] == [1, 16, 16]


def test_an_older_server_is_sent_one_base_in_a_batch(start, gate):
    gate.hidden_feature = pb.FEATURE_PAGES
    calls = [([name], {"base": base}) for name in "ab" for base in (PAGES, OTHER)]
    futures = line_up(start(), gate, *calls)
    gate.open()
    resolved = [each.resolved for each in results(futures)]
    assert resolved == [[options["base"] + name] for (name,), options in calls]
    sent = [(batch.base, batch.uris, list(batch.pages)) for batch in gate.batches[1:]]
    assert sent == [(PAGES, ["a", "b"], []), (OTHER, ["a", "b"], [])]


def test_a_bad_base_fails_only_its_own_caller(server, start, gate):
    server.ask("Add", [D])
    good, bad, other = merge(start(), gate, [A, D], (["1"], {"base": "/page/"}), [B])
    gate.open()
    assert results([good, other]) == [[NEW, SEEN], [NEW]]
    assert bad.exception(60).status == "INVALID_ARGUMENT"


def test_a_refused_resend_does_not_turn_new_into_seen(start, gate):
    futures = merge(start(), gate, [A], (["1"], {"base": PAGES}))
    gate.open("lose the reply", "INVALID_ARGUMENT")
    first, second = results(futures)
    assert (first, second, second.resolved) == ([UNKNOWN], [UNKNOWN], [B])


def test_each_caller_gets_an_error_of_its_own(start, gate):
    futures = merge(start(retry_for=0), gate, [A], (["1"], {"base": PAGES}))
    gate.open("lose the reply")
    errors = [future.exception(60) for future in futures]
    assert all(isinstance(error, Unavailable) for error in errors)
    assert [error.to_fetch for error in errors] == [[A], [B]]


def test_a_merged_batch_is_resent_as_it_was(start, gate):
    futures = merge(start(), gate, [A], (["0", "1"], {"base": PAGES}))
    gate.open("lose the reply", "UNAVAILABLE")
    assert results(futures) == [[NEW], [SEEN, NEW]]
    _, first, *resends = gate.batches
    assert len(resends) == 2 and all(batch.resend_age_ms for batch in resends)
    for batch in resends:
        batch.ClearField("resend_age_ms")
        assert batch == first


def test_the_stale_inputs_of_several_pages_keep_their_bases(start, gate):
    futures = merge(start(), gate, (["0", "1"], {"base": PAGES}), [C], (["x"], {"base": OTHER}))
    verdicts, resolved = [SEEN, UNKNOWN, NEW, UNKNOWN], ["", B, "", OTHER + "x"]
    gate.open(
        pb.Verdicts(verdicts=verdicts, resolved=resolved, stale=True, features=pb.Feature.values())
    )
    answers = [(each, each.resolved) for each in results(futures)]
    assert answers == [([SEEN, NEW], [None, B]), ([NEW], []), ([NEW], [OTHER + "x"])]
    assert [(page.base, page.count) for page in gate.batches[2].pages] == [(PAGES, 1), (OTHER, 1)]


def test_no_caller_waits_for_the_resends_of_another(start, gate):
    callers = start()
    futures = line_up(callers, gate, [A])
    gate.step("UNAVAILABLE")
    gate.wait_for_batch()
    assert results([*futures, callers.add([B])]) == [[NEW], [NEW]]


def test_a_silent_stream_is_a_lost_reply(start, gate):
    callers = start(timeout=0.3)
    assert callers.add([A]).result(60) == [NEW]
    gate.open("never reply")
    assert callers.add([A, B]).result(60) == [SEEN, NEW]
    assert gate.streams >= 2 and gate.batches[-1].resend_age_ms >= 300


def test_a_stream_that_never_connects_times_out(start):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        callers = start(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.1, retry_for=0)
        callers.client._positions["default"] = b""
        assert callers.add([A]).exception(10).status == "DEADLINE_EXCEEDED"


def test_a_paused_server_times_every_caller_out(server, start):
    callers = start(server.address, timeout=0.3, retry_for=0.3)
    wait_until(lambda: not callers.add([A]).exception(60))
    server.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: callers.add([A]).exception(60))
        errors = [each.exception(60) for each in [callers.add([url]) for url in urls(8, 1)]]
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert [(error.status, error.to_fetch) for error in errors] == [
        ("DEADLINE_EXCEEDED", [url]) for url in urls(8, 1)
    ]
    wait_until(lambda: not callers.add([A]).exception(60))


def test_closing_ends_every_call(start, gate):
    callers = start()
    futures = merge(callers, gate, [A], [B])
    futures.append(callers.add([C]))
    wait_until(lambda: waiting(callers) == 1)
    callers.close()
    assert all("closed" in str(future.exception(60)) for future in futures)


def test_an_unused_stream_is_ended_and_opened_again(start, gate):
    callers = start()
    assert callers.add([A]).result(60) == [NEW]
    wait_until(lambda: gate.streams_ended == 1)
    assert callers.add([A]).result(60) == [SEEN]
    assert gate.streams == 2 and not any(batch.resend_age_ms for batch in gate.batches)


def test_batches_go_by_add_if_grpcio_has_changed_inside(start, gate, monkeypatch):
    monkeypatch.setattr("alreadyseen._stream.cygrpc", None)
    monkeypatch.setattr("alreadyseen._async_stream.cygrpc", None)
    assert start().add([A, A]).result(60) == [NEW, SEEN]
    assert gate.methods == ["Add"]


@pytest.mark.parametrize("step", ["sending", "receiving"])
def test_so_they_do_if_the_change_shows_only_on_an_open_stream(start, gate, monkeypatch, step):
    changed = SimpleNamespace(**vars(cygrpc))
    if step == "sending":
        del changed.SendMessageOperation
    else:
        no_message = {"message": property()}
        changed.ReceiveMessageOperation = type("", (cygrpc.ReceiveMessageOperation,), no_message)
    monkeypatch.setattr("alreadyseen._stream.cygrpc", changed)
    monkeypatch.setattr("alreadyseen._async_stream.cygrpc", changed)
    callers = start()
    assert callers.add([A, A]).result(60) == [NEW, SEEN]
    streams = gate.streams
    assert callers.add([A, B]).result(60) == [SEEN, NEW]
    assert gate.methods[-2:] == ["Add"] * 2 and gate.streams == streams


@pytest.mark.parametrize("idle_seconds", [0, 1.3])
def test_a_client_can_be_closed_after_its_loop_has_ended(server, idle_seconds):
    client = AsyncClient(server.address)

    async def main():
        await asyncio.gather(*(client.add([url]) for url in (A, B, C)))
        await asyncio.sleep(idle_seconds)

    asyncio.run(main())
    asyncio.run(client.close())


@only_tasks
def test_callers_that_ask_again_at_once_fill_every_batch(start, gate):
    callers = start()

    async def caller(number):
        for url in urls(5, 5 * number):
            assert await callers.client.new([url]) == [url]

    async def main():
        everyone = asyncio.gather(*map(caller, range(64)))
        await callers.client.new([OTHER])
        await everyone

    callers.run(main()).result(60)
    assert [len(batch.uris) for batch in gate.batches] == [1] + [64] * 5


def random_page(rng):
    """Some page numbers, and the arguments of an Add that spells them in one of three ways."""
    numbers = rng.choices(range(2000), k=rng.randint(1, 6))
    prefix, base = rng.choice([(PAGES, None), ("", PAGES), ("../page/", "https://example.org/a/")])
    return numbers, [f"{prefix}{number}#{rng.random()}" for number in numbers], base


def test_each_url_is_new_once_through_lost_replies_and_a_crash(serve, server, start):
    def fates():
        yield from ["pass", "pass", "cut", "pass"] * 3
        server.kill()
        serve(listen=server.address)
        yield "cut"
        yield from itertools.cycle(["pass"] * 30 + ["cut"])

    lock, remaining = threading.Lock(), fates()

    def next_fate():
        with lock:
            return next(remaining)

    rng = random.Random(1)
    pages = [random_page(rng) for _ in range(1500)]
    with LossyProxy(server.address, iter(next_fate, None)) as proxy:
        callers, new = start(proxy.address), []
        for at in range(0, len(pages), 30):
            group = pages[at : at + 30]
            answers = results([callers.add(links, base=base) for _, links, base in group])
            for (numbers, _, _), verdicts in zip(group, answers):
                new += new_among(numbers, verdicts)
    assert proxy.lost >= 4
    assert sorted(new) == sorted({number for numbers, _, _ in pages for number in numbers})
