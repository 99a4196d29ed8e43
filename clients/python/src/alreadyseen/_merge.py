"""Sending the batches of concurrent callers as one, by the merging policy of docs/api.md.

Nothing here waits or touches the network, and nothing is thread-safe. The blocking and the asyncio
client each supply the waiting, and send one merged batch at a time.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby

from alreadyseen._connection import Connection
from alreadyseen._errors import Error, Unavailable
from alreadyseen._job import BATCH_CHARACTERS, resolve
from alreadyseen._methods import ADD, ADD_STREAM
from alreadyseen._resend import ask, ask_keys
from alreadyseen._tries import Steps, Tries
from alreadyseen._verdicts import Verdict, Verdicts, decode, section
from alreadyseen.v1 import alreadyseen_pb2 as pb

# From this many URLs on, the cost of a call is a small share of the batch's.
_LARGE_BATCH = 1000


class Part:
    """One caller's batch. It is woken once: to take its answer, or to go by itself."""

    def __init__(self, batch: pb.Batch) -> None:
        self.batch = batch
        self.base = batch.base
        keys = len(batch.keys)
        self.size = keys or len(batch.uris)
        self.weight = batch.ByteSize() + len(self.base) * self.size
        self.options = (keys > 0, batch.max_age_seconds)
        self.arrived = time.monotonic()
        self.merged: MergedBatch | None = None
        self.start = 0  # Of its inputs in the merged batch.

    def wake(self) -> None:
        raise NotImplementedError

    def answer(self, connection: Connection) -> Steps[Verdicts]:
        """What the caller does once it is woken."""
        merged = self.merged
        if merged and merged.verdicts is not None:
            return merged.share(self)
        if merged and merged.error:
            raise type(merged.error)(str(merged.error), merged.error.status)
        tries = Tries(connection, started=self.arrived)
        verdicts = decode((yield from ask(connection, ADD, self.batch, tries=tries)))
        if merged and merged.may_have_marked:
            self.distrust_seen(verdicts)
        return verdicts

    def distrust_seen(self, verdicts: Verdicts) -> None:
        for index, verdict in enumerate(verdicts):
            if verdict is Verdict.SEEN:
                self.pass_on(verdicts, index, Verdict.UNKNOWN)

    def pass_on(
        self, verdicts: Verdicts, index: int, verdict: Verdict, url: str | None = None
    ) -> None:
        """Replaces a SEEN, which came without a URL to fetch."""
        verdicts[index] = verdict
        if self.base:
            verdicts.resolved[index] = url or resolve(self.base, self.batch.uris[index])


class MergedBatch:
    """If it ends with neither `verdicts` nor `error`, each of its parts goes by itself."""

    def __init__(self, connection: Connection, parts: Sequence[Part]) -> None:
        self._connection = connection
        self.parts = parts
        self._batch = _concatenate(parts) if len(parts) > 1 else parts[0].batch
        start = 0
        for part in parts:
            part.merged, part.start = self, start
            start += part.size
        self.verdicts: Verdicts | None = None
        self.error: Error | None = None
        self.may_have_marked = True
        self.abandoned: list[Part] = []
        self._keys: Sequence[str | bytes | None] | None = None
        self._passed_on: set[int] = set()

    def send(self, on_trouble: Callable[[], None]) -> Steps[None]:
        started = max(part.arrived for part in self.parts)
        tries = Tries(self._connection, started, on_trouble)
        try:
            reply = yield from ask(self._connection, ADD_STREAM, self._batch, tries=tries)
            self.verdicts = decode(reply)
        except Error as error:
            if len(self.parts) == 1 or isinstance(error, Unavailable):
                self.error = error
            elif error.status == "INVALID_ARGUMENT" and not self._batch.resend_age_ms:
                self.may_have_marked = False

    def needs_keys(self, part: Part) -> bool:
        """Whether `fetch_keys` has to come before this part's share."""
        return (
            self._keys is None
            and bool(self._unreceived(part))
            and Verdict.SEEN in (self.verdicts or [])[part.start : part.start + part.size]
        )

    def fetch_keys(self) -> Steps[None]:
        """Only the server knows which spellings are the same URL."""
        if self._batch.keys:
            self._keys = self._batch.keys
            return
        try:
            self._keys = yield from ask_keys(self._connection, self._batch)
        except Error:
            self._keys = []

    def share(self, part: Part) -> Verdicts:
        """Parts take their shares in order, so each knows which earlier ones were abandoned."""
        assert self.verdicts is not None
        if len(self.parts) == 1:
            return self.verdicts
        verdicts = section(self.verdicts, part.start, part.start + part.size, bool(part.base))
        if unreceived := self._unreceived(part):
            if not self._keys:
                part.distrust_seen(verdicts)
                return verdicts
            sources = {self._keys[source]: source for source in unreceived}
            for index, verdict in enumerate(verdicts):
                key = self._keys[part.start + index]
                if verdict is Verdict.SEEN and (source := sources.pop(key, None)) is not None:
                    self._passed_on.add(source)
                    url = self.verdicts.resolved[source] if part.base else None
                    part.pass_on(verdicts, index, self.verdicts[source], url)
        return verdicts

    def _unreceived(self, part: Part) -> list[int]:
        """The inputs before this part's that are to be fetched, and whose caller has gone."""
        if not self.abandoned or self.verdicts is None:
            return []
        return [
            index
            for gone in self.abandoned
            if gone.start < part.start
            for index in range(gone.start, gone.start + gone.size)
            if self.verdicts[index].should_fetch and index not in self._passed_on
        ]


def _concatenate(parts: Sequence[Part]) -> pb.Batch:
    batch = pb.Batch()
    for part in parts:
        batch.MergeFrom(part.batch)
    pages = [(base, list(run)) for base, run in groupby(parts, lambda part: part.base)]
    if len(pages) > 1:
        batch.ClearField("base")
        for base, run in pages:
            batch.pages.add(base=base, count=sum(part.size for part in run))
    return batch


class MergeQueue:
    """The parts that wait for the stream, oldest first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._most_urls = min(connection.batch_size // 2, _LARGE_BATCH - 1)
        self.waiting: list[Part] = []
        self._is_in_trouble = False

    def join(self, part: Part) -> bool:
        """False if the part is to go by itself, at once."""
        if self._is_in_trouble or part.size > self._most_urls or 2 * part.weight > BATCH_CHARACTERS:
            return False
        self.waiting.append(part)
        return True

    def take(self, first: Part) -> list[Part]:
        """Removes `first` and the parts that can go with it, and returns them."""
        connection = self._connection
        self.waiting.remove(first)
        taken = [first]
        # Until a position has been fetched for it, a caller can still withdraw its part.
        if not self.waiting or connection.filter not in connection._positions:
            return taken

        knows_pages = pb.FEATURE_PAGES in connection._features

        def kind(part: Part) -> object:
            return part.options if knows_pages else (part.options, part.base)

        left, wanted, size, weight = [], kind(first), first.size, first.weight
        for part in self.waiting:
            fits = size + part.size <= connection.batch_size
            if fits and weight + part.weight <= BATCH_CHARACTERS and kind(part) == wanted:
                taken.append(part)
                size, weight = size + part.size, weight + part.weight
            else:
                left.append(part)
        kinds, self.waiting = Counter(map(kind, left)), []
        for part in left:
            if kinds[kind(part)] > 1:
                self.waiting.append(part)
            else:
                part.wake()  # Waiting would gain it nothing.
        return taken

    def report_trouble(self) -> None:
        """Until the batch under way is finished, no other caller waits for its resends."""
        self._is_in_trouble = True
        parts, self.waiting = self.waiting, []
        for part in parts:
            part.wake()

    def finish(self, parts: Sequence[Part]) -> None:
        self._is_in_trouble = False
        for part in parts:
            part.wake()
