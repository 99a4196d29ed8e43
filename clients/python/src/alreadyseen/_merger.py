"""Merging the Adds of threads. There is no sending thread: one of the callers sends for all."""

from __future__ import annotations

import threading

from alreadyseen._channel import Channel
from alreadyseen._merge import MergedBatch, MergeQueue, Part
from alreadyseen._verdicts import Verdicts
from alreadyseen.v1 import alreadyseen_pb2 as pb


class _ThreadPart(Part):
    def __init__(self, batch: pb.Batch) -> None:
        super().__init__(batch)
        # Signals, and so KeyboardInterrupt, break off only the main thread.
        self.is_interruptible = threading.get_ident() == threading.main_thread().ident
        self.woken = threading.Lock()
        self.woken.acquire()

    def wake(self) -> None:
        self.woken.release()


def _is_interruptible(part: Part) -> bool:
    return isinstance(part, _ThreadPart) and part.is_interruptible


class Merger:
    """Safe to share among threads.

    An interrupt costs no other caller its answer: the main thread never sends for others, and its
    part comes last in a batch, where it can take no NEW from them.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._lock = threading.Lock()  # Guards the rest.
        self._queue = MergeQueue(channel.connection)
        self._sender: Part | None = None  # The part whose caller sends next, or is sending.

    def add(self, batch: pb.Batch) -> Verdicts:
        part = _ThreadPart(batch)
        others: list[Part] = []
        try:
            with self._lock:
                has_joined = self._queue.join(part)
                if has_joined and not self._sender:
                    self._sender = part
                must_wait = has_joined and self._sender is not part
            if must_wait:
                part.woken.acquire()
            if self._sender is part:
                with self._lock:
                    if part.is_interruptible:
                        self._queue.waiting.remove(part)
                    else:
                        others = sorted(self._queue.take(part)[1:], key=_is_interruptible)
                merged = MergedBatch(self._channel.connection, [part, *others])
                self._channel.run(merged.send(self._report_trouble))
        finally:
            with self._lock:
                if self._sender is part or not part.merged:
                    self._leave(part, others)
        return self._channel.run(part.answer(self._channel.connection))

    def _report_trouble(self) -> None:
        with self._lock:
            self._queue.report_trouble()

    def _leave(self, part: Part, others: list[Part]) -> None:
        waiting = self._queue.waiting
        if part in waiting:
            waiting.remove(part)
        if self._sender is part:
            self._queue.finish(others)
            self._sender = min(waiting[:2], key=_is_interruptible) if waiting else None
            if self._sender:
                self._sender.wake()
