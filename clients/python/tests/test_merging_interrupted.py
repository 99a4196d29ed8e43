"""A fork, a signal or a cancelled task costs the other callers of a client nothing."""

import asyncio
import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial

import pytest
from callers import (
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
    only_threads,
    results,
    waiting,
)
from crawling import ENVIRONMENT
from processes import wait_until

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
# The timer reads zero before its handler has run, and a finalizer can swallow the exception.
interrupts = []
def interrupt(*_):
    interrupts.append(True)
    raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
rng = random.Random(3)
# All are kept: an interrupt can leave a channel locked, and its finalizer would then block.
clients = [alreadyseen.Client(sys.argv[1]) for _ in range(200)]
for number, client in enumerate(clients):
    with client:
        client.add(["b:1"])
        try:
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 1e-3))
            while len(interrupts) <= number:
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
