"""Concurrent Adds go as one batch, and each caller gets what it would have got alone."""

import asyncio
import itertools
import random
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
from alreadyseen import AsyncClient, Client, Unavailable, Verdict
from crawling import ENVIRONMENT
from gate import Gate
from grpc._cython import cygrpc
from harness import pb, urls
from lossy_proxy import LossyProxy
from processes import wait_until

NEW, SEEN, INVALID, UNKNOWN = (Verdict[name] for name in ("NEW", "SEEN", "INVALID", "UNKNOWN"))
A, B, C, D = urls(4)
PAGES = "https://example.org/page/"
OTHER = "https://other.example/"


class Threads:
    """Starts each call on a thread of its own."""

    def __init__(self, *arguments, **options):
        self.client = Client(*arguments, **options)
        self._threads = ThreadPoolExecutor(32)

    def add(self, links, **options):
        return self._threads.submit(self.client.add, links, **options)

    def close(self):
        self.client.close()
        self._threads.shutdown()


class Tasks:
    """Starts each call as a task, on a loop that runs beside the test."""

    def __init__(self, *arguments, **options):
        self.client = AsyncClient(*arguments, **options)
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def add(self, links, **options):
        return self.run(self.client.add(links, **options))

    def cancel(self, *calls):
        for call in calls:
            call.cancel()
        self.run(asyncio.sleep(0.001)).result()

    def close(self):
        self.run(self.client.close()).result(60)

    def stop(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


@pytest.fixture(params=[Threads, Tasks])
def kind(request):
    return request.param


only_tasks = pytest.mark.parametrize("kind", [Tasks])
only_threads = pytest.mark.parametrize("kind", [Threads])


@pytest.fixture
def gate(server):
    with Gate(server) as gate:
        yield gate


@pytest.fixture
def start(kind, gate):
    started = []

    def make(address=gate.address, **options):
        started.append(kind(address, **options))
        return started[-1]

    yield make
    gate.open()
    for callers in started:
        callers.close()
        if kind is Tasks:
            callers.stop()


def waiting(callers):
    return len(callers.client._merger._queue.waiting)


def line_up(callers, gate, *calls):
    """Starts the calls in order, behind a batch that the gate holds. `gate.step()` lets it go."""
    gate.shut()
    callers.add(["https://example.org/first"])
    gate.wait_for_batch()
    futures = []
    for call in calls:
        links, options = call if isinstance(call, tuple) else (call, {})
        futures.append(callers.add(links, **options))
        wait_until(lambda: waiting(callers) == len(futures))
    return futures


def merge(callers, gate, *calls):
    """Like `line_up`, but the gate holds the batch that the calls were merged into."""
    futures = line_up(callers, gate, *calls)
    gate.step()
    gate.wait_for_batch()
    return futures


def results(futures):
    return [future.result(60) for future in futures]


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


FORKING = """
import os, subprocess, sys, alreadyseen
parent = alreadyseen.Client(sys.argv[1])
parent.add(["a:1"])
if not os.fork():
    os._exit(alreadyseen.Client(sys.argv[1]).new(["a:1", "a:2"]) != ["a:2"])
assert os.wait()[1] == 0 and parent.new(["a:2", "a:3"]) == ["a:3"]
subprocess.run(["true"], user=os.getuid())  # This forks without Python's hooks.
"""

CLOSING_IN_A_CHILD = """
import os, sys, alreadyseen
parent = alreadyseen.Client(sys.argv[1])
parent.add(["a:1"])
if not os.fork():
    parent._channel._stream.close()
    os._exit(0)
assert os.wait()[1] == 0 and parent.new(["a:1", "a:2"]) == ["a:2"]
"""


@pytest.mark.parametrize("support", ["0", "1"])
def test_a_process_can_fork_and_exit_just_after_an_add(server, support):
    program = FORKING if support == "1" else CLOSING_IN_A_CHILD
    command = ["timeout", "-s", "KILL", "60", sys.executable, "-c", program, server.address]
    subprocess.run(command, env={**ENVIRONMENT, "GRPC_ENABLE_FORK_SUPPORT": support}, check=True)


def wait_for_main_threads_batch(gate):
    """A signal that came while grpcio was still sending could leave its channel locked."""
    gate.wait_for_batch()
    main = threading.main_thread().ident
    wait_until(lambda: sys._current_frames()[main].f_code.co_name == "_wait_for")


@only_threads
@pytest.mark.parametrize("when", ["sending", "waiting", "merged"])
def test_an_interrupt_costs_other_threads_nothing(start, gate, when):
    callers, others = start(), []
    if when == "sending":
        gate.shut()
    else:
        line_up(callers, gate)

    def interrupt():
        if when == "sending":
            wait_for_main_threads_batch(gate)
        else:
            wait_until(lambda: waiting(callers) == 1)
        others.append(callers.add([B] if when == "sending" else [A]))
        wait_until(lambda: waiting(callers) == (1 if when == "sending" else 2))
        if when == "merged":
            gate.step()
            gate.wait_for_batch()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            callers.client.add([A])
    finally:
        signal.signal(signal.SIGINT, previous)
    gate.open()
    assert results(others) == [[NEW]]
    assert callers.client.add([C]) == [NEW]


INTERRUPTED = """
import random, signal, sys, alreadyseen
signal.signal(signal.SIGALRM, signal.default_int_handler)
rng = random.Random(3)
# All are kept: an interrupt can leave a channel locked, and its finalizer would then block.
clients = [alreadyseen.Client(sys.argv[1]) for _ in range(200)]
for number, client in enumerate(clients):
    with client:
        client.add(["b:1"])
        try:
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 1e-3))
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                client.add(["b:1"])
        except KeyboardInterrupt:
            pass
        assert client.new([f"a:{number}"] * 2) == [f"a:{number}"]
"""


def test_an_interrupt_at_any_moment_leaves_the_client_working(server):
    command = ["timeout", "60", sys.executable, "-c", INTERRUPTED, server.address]
    subprocess.run(command, env=ENVIRONMENT, check=True)


@only_threads
@pytest.mark.parametrize("who", ["itself", "another thread"])
def test_a_signal_handler_can_wait_for_an_add(start, gate, who):
    callers, answers = start(timeout=60 if who == "itself" else 0.3), []

    def handle(*_):
        answers.append(callers.client.add([B]) if who == "itself" else callers.add([B]).result(10))
        gate.open()

    def send_signal():
        wait_for_main_threads_batch(gate)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    gate.shut()
    previous = signal.signal(signal.SIGUSR1, handle)
    try:
        threading.Thread(target=send_signal).start()
        assert callers.client.add([A]) == [NEW]
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert answers == [[NEW]]
    assert callers.client.add([C]) == [NEW] and gate.methods[-1] == "AddStream"


@only_tasks
def test_the_client_works_after_all_tasks_are_cancelled(start):
    callers = start()

    async def main():
        others = [asyncio.ensure_future(callers.client.add([url])) for url in (A, B)]
        await callers.client.add([C])
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.wait(others)
        return await callers.client.add([A, B, C])

    assert callers.run(main()).result(10) == [NEW, NEW, SEEN]


@only_tasks
def test_a_caller_that_is_cancelled_while_it_waits_is_not_sent(server, start, gate):
    callers = start()
    cancelled, other = line_up(callers, gate, [A], [B])
    callers.cancel(cancelled)
    gate.open()
    assert other.result(60) == [NEW]
    assert server.ask("Contains", [A]) == ["NEW"]


@only_tasks
def test_a_cancelled_callers_new_goes_to_one_other_caller(server, start, gate):
    server.ask("Add", [D])
    callers = start()
    spelling = (["3", "0#top", "0"], {"base": PAGES})
    cancelled, *others = merge(callers, gate, [A, B, D], spelling, [A, B.upper()[:5] + B[5:]])
    callers.cancel(cancelled)
    gate.open("lose the reply")
    first, second = results(others)
    assert (first, first.resolved) == ([SEEN, NEW, SEEN], [None, A + "#top", None])
    assert second == [SEEN, NEW]


@only_tasks
def test_so_it_does_with_keys_and_after_the_reply_has_come(start, gate):
    callers = start()

    async def main():
        add = partial(callers.client.add, keys=True)

        async def cancel_the_next():
            await add(["first"])
            tasks[1].cancel()

        calls = cancel_the_next(), add(["a"]), add(["a", "first"]), add(["a"])
        tasks = [asyncio.ensure_future(call) for call in calls]
        await add(["ahead"])
        return await asyncio.gather(*tasks[2:])

    assert callers.run(main()).result(60) == [[NEW, SEEN], [SEEN]]
    assert [len(batch.keys) for batch in gate.batches] == [1, 5]


@only_tasks
def test_without_the_keys_no_later_seen_is_trusted(start, gate):
    gate.refuses_canonicalize = True
    callers = start()
    before, cancelled, after = merge(callers, gate, [B, B], [A], [A, C])
    callers.cancel(cancelled)
    gate.open()
    assert results([before, after]) == [[NEW, SEEN], [UNKNOWN, NEW]]


@only_tasks
def test_a_batch_is_not_resent_once_all_its_callers_are_cancelled(server, start, gate):
    callers = start()
    callers.cancel(*merge(callers, gate, [A], [B]))
    gate.step("UNAVAILABLE")
    gate.open()
    assert callers.add([C]).result(60) == [NEW]
    assert server.ask("Contains", [A, B]) == ["NEW"] * 2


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


def new_among(numbers, verdicts):
    assert set(verdicts) <= {NEW, SEEN}
    chosen = [number for number, verdict in zip(numbers, verdicts) if verdict is NEW]
    if verdicts.resolved:
        fetched = [url.partition("#")[0] for url in verdicts.resolved if url]
        assert fetched == [f"{PAGES}{number}" for number in chosen]
    return chosen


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


@only_tasks
def test_cancelling_at_any_moment_loses_no_url_of_the_batchs_other_callers(server, start):
    callers, rng = start(server.address), random.Random(2)

    async def cancel_soon(task):
        for _ in range(rng.randrange(30)):
            await asyncio.sleep(0)
        task.cancel()

    async def one_round(first):
        """Twelve callers share ten URLs, and half of them are cancelled if there is time."""
        pages = [[first + rng.randrange(10) for _ in range(3)] for _ in range(12)]
        tasks = [
            asyncio.ensure_future(callers.client.add([f"{n}#{at}" for n in page], base=PAGES))
            for at, page in enumerate(pages)
        ]
        cancelling = asyncio.gather(*map(cancel_soon, rng.sample(tasks, 6)))
        await callers.client.add([OTHER])  # The twelve line up behind it.
        await cancelling
        await asyncio.wait(tasks)
        answered = [
            (page, task.result()) for page, task in zip(pages, tasks) if not task.cancelled()
        ]
        new = Counter(number for answer in answered for number in new_among(*answer))
        assert new == Counter({number for page, _ in answered for number in page})
        return len(tasks) - len(answered)

    async def main():
        return sum([await one_round(10 * round) for round in range(200)])

    assert callers.run(main()).result(120) > 100
