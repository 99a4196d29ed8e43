"""Many callers that share one client, and ways to get their Adds into one batch."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alreadyseen import AsyncClient, Client, Verdict
from harness import urls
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


only_tasks = pytest.mark.parametrize("kind", [Tasks])
only_threads = pytest.mark.parametrize("kind", [Threads])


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


def new_among(numbers, verdicts):
    assert set(verdicts) <= {NEW, SEEN}
    chosen = [number for number, verdict in zip(numbers, verdicts) if verdict is NEW]
    if verdicts.resolved:
        fetched = [url.partition("#")[0] for url in verdicts.resolved if url]
        assert fetched == [f"{PAGES}{number}" for number in chosen]
    return chosen
