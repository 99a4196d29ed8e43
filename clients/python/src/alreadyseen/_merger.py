"""Merging the Adds of threads. There is no sending thread: one of the callers sends for all."""

from __future__ import annotations

import threading
from typing import cast

from alreadyseen._channel import Channel
from alreadyseen._inputs import Inputs
from alreadyseen._merge import MergedBatch, MergeQueue, Part
from alreadyseen._verdicts import Verdicts


class _ThreadPart(Part):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.thread = threading.get_ident()
        self.woken = threading.Lock()
        self.woken.acquire()

    def wake(self) -> None:
        self.woken.release()


def _is_interruptible(part: Part) -> bool:
    """Signals, and so KeyboardInterrupt, break off only the main thread."""
    return cast(_ThreadPart, part).thread == threading.main_thread().ident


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

    def add(self, inputs: Inputs) -> Verdicts:
        channel, queue = self._channel, self._queue
        part = _ThreadPart(inputs)
        others: list[Part] = []
        try:
            if self._join(part):
                part.woken.acquire()
            if self._sender is part:
                if queue.waiting and not _is_interruptible(part):
                    with self._lock:
                        others = sorted(queue.take(part), key=_is_interruptible)
                if not others:
                    return channel.run(part.go_alone(channel.connection, self._report_trouble))
                merged = MergedBatch(channel.connection, [part, *others])
                channel.run(merged.send(self._report_trouble))
        finally:
            if self._sender is part or not part.merged:
                self._leave(part, others)
        if part.merged and (verdicts := part.merged.share(part)):
            return verdicts
        return channel.run(part.go_alone(channel.connection))

    def _join(self, part: Part) -> bool:
        """Whether the caller has to wait."""
        with self._lock:
            if not self._queue.accepts(part.inputs):
                return False
            if not self._sender:
                self._sender = part
                return False
            self._queue.waiting.append(part)
            return True

    def _report_trouble(self) -> None:
        with self._lock:
            self._queue.report_trouble()

    def _leave(self, part: Part, others: list[Part]) -> None:
        with self._lock:
            waiting = self._queue.waiting
            if self._sender is part:
                self._queue.finish(others)
                self._sender = None
                if waiting:
                    self._sender = min(waiting[:2], key=_is_interruptible)
                    waiting.remove(self._sender)
                    self._sender.wake()
            elif part in waiting:
                waiting.remove(part)
