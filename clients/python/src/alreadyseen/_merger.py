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
        if self.woken.locked():
            self.woken.release()


def _is_interruptible(part: Part) -> bool:
    """Signals, and so KeyboardInterrupt, break off only the main thread."""
    return cast(_ThreadPart, part).thread == threading.main_thread().ident


class Merger:
    """Safe to share among threads.

    Because of interrupts the main thread never sends for others, and its part comes last in a
    batch, where it can take no NEW from them. A signal's handler can also hold that thread up in
    the middle of its call, while it adds URLs itself or waits for other threads.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._threads_inside: set[int] = set()
        self._lock = threading.Lock()  # Guards the rest.
        self._queue = MergeQueue(channel.connection)
        self._sender: Part | None = None  # The part whose caller sends next, or is sending.

    def add(self, inputs: Inputs) -> Verdicts:
        part = _ThreadPart(inputs)
        if part.thread in self._threads_inside:
            return self._channel.run(part.go_alone(self._channel.connection))
        try:
            self._threads_inside.add(part.thread)
            verdicts = self._take_part(part)
            self._leave(part)
        except BaseException:
            self._leave(part)  # Perhaps again: an interrupt can come at any point of the above.
            raise
        finally:
            self._threads_inside.discard(part.thread)
        if part.merged:
            verdicts = part.merged.share(part)
        return verdicts or self._channel.run(part.go_alone(self._channel.connection))

    def _take_part(self, part: _ThreadPart) -> Verdicts | None:
        """Waits for the part's turn. Returns verdicts if it was on the stream by itself."""
        channel, queue = self._channel, self._queue
        with self._lock:
            if not queue.accepts(part.inputs):
                return None
            if must_wait := self._sender is not None:
                queue.waiting.append(part)
            else:
                self._sender = part
        if must_wait:
            self._wait(part)
            if part.merged or not self._become_sender(part):
                return None
        if part.merged:
            channel.run(part.merged.send(self._report_trouble))
            return None
        return channel.run(part.go_alone(channel.connection, self._report_trouble))

    def _wait(self, part: _ThreadPart) -> None:
        """A sender that is held up cannot report its own trouble."""
        if not part.woken.acquire(timeout=self._channel.connection.timeout):
            with self._lock:
                if part in self._queue.waiting and self._sender is not part:
                    self._queue.report_trouble()
            part.woken.acquire()

    def _become_sender(self, part: Part) -> bool:
        """False if the part was woken to go by itself. Otherwise it takes the next batch."""
        with self._lock:
            if self._sender is not part:
                return False
            if part in self._queue.waiting:
                self._queue.waiting.remove(part)
            if not _is_interruptible(part) and (others := self._queue.take(part)):
                others.sort(key=_is_interruptible)
                part.merged = MergedBatch(self._channel.connection, [part, *others])
            return True

    def _report_trouble(self) -> None:
        with self._lock:
            self._queue.report_trouble()

    def _leave(self, part: Part) -> None:
        """If it is interrupted, calling it again completes it."""
        if part.merged and self._sender is not part:
            return
        with self._lock:
            waiting = self._queue.waiting
            if part in waiting:
                waiting.remove(part)
            if self._sender is part:
                self._queue.finish(part.merged.parts if part.merged else ())
                successor = min(waiting[:2], key=_is_interruptible) if waiting else None
                if successor:
                    successor.wake()
                self._sender = successor
