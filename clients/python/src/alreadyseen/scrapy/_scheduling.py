"""Stands between the engine and its scheduler, so that no marked request is lost.

A request is written to the journal before the server is asked about it. It stays there until it
turns out to be a duplicate, or the engine has finished with it and its links are in the journal.
After a kill, whatever the journal holds is fetched, even if the server's answer never came.

Scrapy has no signal for those moments, and its settings are frozen by the time a dupefilter is
made, so this wraps the methods of the scheduler that is there.
"""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from itertools import compress
from typing import Any, NamedTuple

from scrapy import Request, signals
from scrapy.crawler import Crawler

from alreadyseen import Verdict
from alreadyseen.scrapy._checker import Check, Checker, Link
from alreadyseen.scrapy._engine import slot_of
from alreadyseen.scrapy._records import Records
from alreadyseen.scrapy._recovery import recover
from alreadyseen.scrapy._service import Service
from alreadyseen.scrapy._storage import Storage

logger = logging.getLogger("alreadyseen.scrapy")

# A request's id in the journal. It is in the meta only while the request is in the queue.
_ID = "alreadyseen_id"
_MOST_WAITING = 1000


class _Batch(NamedTuple):
    """Requests that another thread is asking about."""

    requests: dict[int, Request]
    check: Check
    verdicts: Future[list[Verdict]]


class SchedulerHook:
    """Requests wait until the engine next looks at the queue, and are then checked in one call.

    Without `in_batches`, the scheduler asks the dupefilter about each, as Scrapy would. With
    `in_thread`, the crawl goes on during the call, until too many more requests are waiting.
    """

    def __init__(
        self,
        crawler: Crawler,
        service: Service,
        checker: Checker,
        storage: Storage,
        in_batches: bool,
    ) -> None:
        self._crawler = crawler
        self._service = service
        self._checker = checker
        self._storage = storage
        self._in_batches = in_batches
        self._journal = storage.journal
        self._records = Records(crawler.spider)
        self._waiting: list[Link] = []
        self._batch: _Batch | None = None
        # The id of each request that the engine has taken and not finished with.
        self._in_progress: dict[Request, int] = {}
        self.in_thread = False
        self._has_started = self._has_failed = False
        self.has_fetched_shared = False

        self._slot = slot_of(crawler)
        scheduler = self._scheduler = self._slot.scheduler
        self._push, scheduler.enqueue_request = scheduler.enqueue_request, self._enqueue_request
        self._pop, scheduler.next_request = scheduler.next_request, self._next_request
        self._has_queued = scheduler.has_pending_requests
        scheduler.has_pending_requests = self._has_pending_requests
        self._close_scheduler = getattr(scheduler, "close", lambda reason: None)
        scheduler.close = self._close

    def _enqueue_request(self, request: Request) -> bool:
        self._waiting.append(self._checker.link(request))
        if len(self._waiting) >= _MOST_WAITING:
            self._settle(wait=True)
        return True

    def _has_pending_requests(self) -> bool:
        self._settle()
        return bool(self._has_failed or self._waiting or self._batch or self._has_queued())

    def _next_request(self) -> Request | None:
        self._settle()
        request = None if self._has_failed else self._pop()
        if request is None:
            return None
        self.has_fetched_shared = self.has_fetched_shared or self._checker.is_shared(request)
        if self._storage.queue_is_local and _ID in request.meta:
            self._in_progress[request] = request.meta.pop(_ID)
            return request
        try:
            ids = self._journal.add([self._records.encode(self._checker.link(request))])
            self._journal.commit()
        except sqlite3.Error as error:
            self._fail(error)
            with self._checker.letting_through():
                self._push(request)
            return None
        self._in_progress[request] = ids[0]
        return request

    def _settle(self, wait: bool = False) -> None:
        """Checks and queues the waiting requests, and drops finished ones from the journal."""
        if self._has_failed:
            # These are not marked, and the pages that they came from stay in the journal.
            self._waiting.clear()
            return
        try:
            if not self._has_started:
                self._start()
            if self._batch and (wait or self._batch.verdicts.done()):
                (requests, check, verdicts), self._batch = self._batch, None
                self._queue_new(requests, self._checker.finish(check, verdicts.result()))
            if not self._batch:
                self._send_waiting()
        except Exception as error:
            self._fail(error)

    def _send_waiting(self) -> None:
        links, self._waiting = self._waiting, []
        finished = self._in_progress.keys() - self._slot.inprogress
        # In one commit, so that a page leaves the journal only as its last links enter it.
        self._journal.remove([self._in_progress.pop(request) for request in finished])
        ids = self._journal.add(map(self._records.encode, links)) if links else ()
        self._journal.commit()
        if not links:
            return
        requests = {id: link.request for id, link in zip(ids, links)}
        if not self._in_batches:
            self._signal_dropped(self._queue(requests))
        elif not self.in_thread:
            self._queue_new(requests, self._checker.duplicates(links))
        else:
            check = self._checker.begin(links)
            verdicts = self._service.in_thread(self._service.add, check.questions)
            self._batch = _Batch(requests, check, verdicts)
            verdicts.add_done_callback(lambda _: self._service.loop.call_from_thread(self._wake))

    def _wake(self) -> None:
        if self._batch:
            self._settle()
        # Even if the batch was settled earlier: the engine may have only asked whether it is idle.
        if self._slot.closing is None:
            self._slot.nextcall.schedule()

    def _queue_new(self, requests: dict[int, Request], duplicates: Sequence[bool]) -> None:
        dropped = {id: requests.pop(id) for id in compress(list(requests), duplicates)}
        self._journal.remove(dropped)
        self._journal.commit()
        for request in dropped.values():
            self._scheduler.df.log(request, self._crawler.spider)
        with self._checker.letting_through():
            refused = self._queue(requests)
        self._signal_dropped([*dropped.values(), *refused])

    def _signal_dropped(self, requests: Sequence[Request]) -> None:
        for request in requests:
            self._crawler.signals.send_catch_log(
                signals.request_dropped, request=request, spider=self._crawler.spider
            )

    def _queue(self, requests: dict[int, Request]) -> list[Request]:
        """Returns those that the scheduler refused. Commits the journal."""
        refused, obsolete = [], []
        for id, request in requests.items():
            if self._storage.queue_is_local:
                # A spider may yield one request twice.
                request = request.copy() if _ID in request.meta else request
                request.meta[_ID] = id
            try:
                accepted = self._push(request)
            except Exception:
                logger.exception("Could not queue %s, which is kept for the next run", request)
                continue
            if not accepted:
                refused.append(request)
            if not accepted or not self._storage.queue_is_local:
                obsolete.append(id)
        self._journal.remove(obsolete)
        self._journal.commit()
        return refused

    def _start(self) -> None:
        """Queues what earlier runs left."""
        self._has_started = True
        disk_queue = self._storage.disk_queue
        popped: Iterator[Request] = iter(self._pop, None)
        queued = (self._records.encode(self._checker.link(each)) for each in popped)
        is_empty = disk_queue.start(queued) if disk_queue else True
        last_queued = 0 if is_empty else self._journal.last_id
        self._storage.take_over_abandoned()
        stats = self._crawler.stats
        for requests in recover(self._journal, last_queued, self._records, self._service, stats):
            self._checker.mark(requests.values())
            with self._checker.letting_through():
                self._queue(requests)

    def _fail(self, error: Exception) -> None:
        self._has_failed, self._batch = True, None
        self._journal.roll_back()
        logger.error(
            "Closing the spider, which cannot keep its requests in %s: %s",
            self._journal.path,
            error,
            exc_info=not isinstance(error, (sqlite3.Error, OSError)),
        )
        self._service.loop.close_spider("alreadyseen_error")

    def _close(self, reason: str) -> Any:
        self.in_thread = False
        self._settle(wait=True)
        disk_queue = self._storage.disk_queue
        on_disk = len(getattr(self._scheduler, "dqs", None) or ()) if disk_queue else 0
        with closing(self._journal):
            result = self._close_scheduler(reason)
            if (left := len(self._journal) - on_disk) > 0:
                self._report_left(left)
            if not self._has_failed:
                if disk_queue and left == 0:
                    disk_queue.stop()
                self._journal.shrink()
        return result

    def _report_left(self, count: int) -> None:
        self._crawler.stats.set_value("alreadyseen/unfetched", count)
        if self._journal.path is None:
            fate = "They are lost: set a JOBDIR"
        else:
            fate = f"They are saved in {self._journal.path}, and the next run takes them up"
            if self._records.has_failed:
                fate += ", but for those that could not be pickled"
        logger.error("%d requests were queued as new but not fetched. %s", count, fate)
