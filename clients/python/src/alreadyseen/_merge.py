"""Sending the batches of concurrent callers as one, by the merging policy of docs/api.md.

Nothing here waits or touches the network, and nothing is thread-safe. The blocking and the asyncio
client each supply the waiting, and send one merged batch at a time.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from alreadyseen._connection import Connection
from alreadyseen._errors import Error, Unavailable
from alreadyseen._inputs import BATCH_CHARACTERS, Inputs, resolve
from alreadyseen._methods import ADD, ADD_STREAM
from alreadyseen._resend import ask, ask_keys
from alreadyseen._tries import OnTrouble, Steps, Tries
from alreadyseen._verdicts import Verdict, Verdicts, decode, section
from alreadyseen.v1 import alreadyseen_pb2 as pb

# From this many URLs on, the cost of a call is a small share of the batch's.
_LARGE_BATCH = 1000

_OPTIONS = attrgetter("are_keys", "max_age_seconds")
_OPTIONS_AND_BASE = attrgetter("are_keys", "max_age_seconds", "base")
_ARRIVAL = attrgetter("arrived")


class Part:
    """One caller's batch. It is woken once: to take its answer, or to go by itself."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.size = len(inputs.items)
        self.arrived = time.monotonic()
        self.merged: MergedBatch | None = None
        self.start = 0  # Of its inputs in the merged batch.

    def wake(self) -> None:
        raise NotImplementedError

    def go_alone(
        self, connection: Connection, on_trouble: OnTrouble | None = None
    ) -> Steps[Verdicts]:
        """By Add, or on the stream if the caller holds that, and so has trouble to report."""
        method = ADD_STREAM if on_trouble else ADD
        batch = self.inputs.as_batch(connection.filter)
        tries = Tries(connection, self.arrived, on_trouble)
        verdicts = decode((yield from ask(connection, method, batch, tries=tries)))
        if self.merged and self.merged.may_have_marked:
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
        if base := self.inputs.base:
            verdicts.resolved[index] = url or resolve(base, self.inputs.items[index])


class MergedBatch:
    """If it ends with neither `verdicts` nor `error`, each of its parts goes by itself."""

    def __init__(self, connection: Connection, parts: Sequence[Part]) -> None:
        self._connection = connection
        self.parts = parts
        self._batch = _concatenate(parts, connection.filter)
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

    def send(self, on_trouble: OnTrouble) -> Steps[None]:
        tries = Tries(self._connection, max(map(_ARRIVAL, self.parts)), on_trouble)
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

    def share(self, part: Part) -> Verdicts | None:
        """The part's verdicts or error, or None if it has to go by itself.

        Parts take their shares in order, so each knows which earlier ones were abandoned.
        """
        if self.error:
            raise type(self.error)(str(self.error), self.error.status)
        if self.verdicts is None or len(self.parts) == 1:
            return self.verdicts
        has_base = bool(part.inputs.base)
        verdicts = section(self.verdicts, part.start, part.start + part.size, has_base)
        if unreceived := self._unreceived(part):
            if not self._keys:
                part.distrust_seen(verdicts)
                return verdicts
            sources = {self._keys[source]: source for source in unreceived}
            for index, verdict in enumerate(verdicts):
                key = self._keys[part.start + index]
                if verdict is Verdict.SEEN and (source := sources.pop(key, None)) is not None:
                    self._passed_on.add(source)
                    url = self.verdicts.resolved[source] if has_base else None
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


def _concatenate(parts: Sequence[Part], filter: str) -> pb.Batch:
    first = parts[0].inputs
    if len(parts) == 1:
        return first.as_batch(filter)
    items = []
    for part in parts:
        items += part.inputs.items
    runs = groupby(parts, attrgetter("inputs.base"))
    pages = [(base, sum(part.size for part in run)) for base, run in runs]
    if len(pages) == 1:
        return replace(first, items=items).as_batch(filter)
    batch = replace(first, items=items, base="").as_batch(filter)
    for base, count in pages:
        batch.pages.add(base=base, count=count)
    return batch


class MergeQueue:
    """The parts that wait for the stream, oldest first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._most_urls = min(connection.batch_size // 2, _LARGE_BATCH - 1)
        self.waiting: list[Part] = []
        self._is_in_trouble = False

    def accepts(self, inputs: Inputs) -> bool:
        """If not, the caller goes by itself at once."""
        return (
            len(inputs.items) <= self._most_urls
            and inputs.characters <= BATCH_CHARACTERS // 2
            and not self._is_in_trouble
        )

    def take(self, first: Part) -> list[Part]:
        """Removes the parts that can go with `first`, which no longer waits, and returns them."""
        connection = self._connection
        taken: list[Part] = []
        # Until a position has been fetched for it, a caller can still withdraw its part.
        if not self.waiting or connection.filter not in connection._positions:
            return taken

        knows_pages = pb.FEATURE_PAGES in connection._features
        options = _OPTIONS if knows_pages else _OPTIONS_AND_BASE
        wanted, left = options(first.inputs), []
        urls_left = connection.batch_size - first.size
        characters_left = BATCH_CHARACTERS - first.inputs.characters
        for part in self.waiting:
            fits = part.size <= urls_left and part.inputs.characters <= characters_left
            if fits and options(part.inputs) == wanted:
                taken.append(part)
                urls_left -= part.size
                characters_left -= part.inputs.characters
            else:
                left.append(part)
        counts, self.waiting = Counter(options(part.inputs) for part in left), []
        for part in left:
            if counts[options(part.inputs)] > 1:
                self.waiting.append(part)
            else:
                part.wake()  # Waiting would gain it nothing.
        return taken

    def report_trouble(self) -> None:
        """Until the batch under way is finished, no other caller waits for its resends."""
        self._is_in_trouble = True
        for part in self.waiting:
            part.wake()
        self.waiting = []

    def finish(self, parts: Sequence[Part] = ()) -> None:
        self._is_in_trouble = False
        for part in parts:
            part.wake()
