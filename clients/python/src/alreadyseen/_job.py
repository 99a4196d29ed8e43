"""One call's URLs: split into batches that fit the server's limits, and matched with replies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar, Union

from alreadyseen._connection import Connection
from alreadyseen._errors import Error
from alreadyseen._inputs import BATCH_CHARACTERS, Inputs, as_key, as_uri, resolve
from alreadyseen._times import Age, Time, age_to_seconds, time_to_seconds
from alreadyseen._verdicts import SKIPPED, Verdict, Verdicts, append

Url = TypeVar("Url", bound=Union[str, bytes])

_SHOWN_CHARACTERS = 200


def _iterate(urls: Iterable[Url]) -> Iterator[Url]:
    if isinstance(urls, (str, bytes)):
        raise TypeError("expected an iterable of URLs, not one URL: put it in a list")
    return iter(urls)


def chunks(urls: Iterable[Url], size: int) -> Iterator[list[Url]]:
    remaining = _iterate(urls)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _as_base(base: str | bytes) -> str:
    if not base:
        raise ValueError("base is empty: give the URL of the page that the links were found on")
    return as_uri(base[:BATCH_CHARACTERS])


class Job(Generic[Url]):
    """Reads and checks all of the input first, so that a fault in it leaves nothing marked.

    Send the batches inside `with`, which gives an Error the answers that came before it.
    """

    def __init__(
        self,
        connection: Connection,
        urls: Iterable[Url],
        keys: bool = False,
        base: str | bytes | None = None,
        max_age: Age | None = None,
        times: Iterable[Time | None] | None = None,
    ) -> None:
        self._connection = connection
        self._keys = keys
        self._base = "" if base is None else _as_base(base)
        self._max_age_seconds = age_to_seconds(max_age)
        self._urls = list(_iterate(urls))
        for kind in set(map(type, self._urls)):
            if not issubclass(kind, (str, bytes)):
                raise TypeError(f"a URL must be str or bytes, not {kind.__name__}")
        self.batches: list[Inputs] = []
        for start in range(0, len(self._urls), connection.batch_size):
            self._cut(self._urls[start : start + connection.batch_size])
        self.verdicts = Verdicts()
        if times is not None:
            self._deal_out(list(map(time_to_seconds, times)))

    def __enter__(self) -> Job[Url]:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        warn = self._connection._warn_once
        if isinstance(error, Error):
            unanswered = self._urls[len(self.verdicts) :]
            self.verdicts += [Verdict.UNKNOWN] * len(unanswered)
            if self._base:
                self.verdicts.resolved += [resolve(self._base, link) for link in unanswered]
            if self.verdicts.times:
                self.verdicts.times += [None] * len(unanswered)
            error.verdicts = self.verdicts
            error.to_fetch = self._not_skipped()
        elif Verdict.FULL in self.verdicts:
            warn("is full: URLs that it cannot record are fetched each time")
        elif self.verdicts.saturated:
            warn("holds more than it was sized for, and loses more pages than promised")

    def record(self, verdicts: Verdicts) -> None:
        if self.verdicts:
            append(self.verdicts, verdicts)
        else:
            self.verdicts = verdicts

    def to_fetch(self) -> list[Any]:
        """Warns of invalid URLs, since a caller who gets only this list cannot learn of them."""
        # Among a page's raw links, some such as mailto: are to be expected.
        if self.verdicts.rejections and not self._base:
            index, reason = min(self.verdicts.rejections.items())
            self._connection._warn_once(
                "cannot use some URLs, so new() leaves them out",
                f". The first is {self._urls[index][:_SHOWN_CHARACTERS]!r}: {reason}",
            )
        return self._not_skipped()

    def _cut(self, urls: list[Any]) -> None:
        characters = sum(map(len, urls)) + len(self._base) * len(urls)
        if characters > BATCH_CHARACTERS:
            if len(urls) > 1:
                self._cut(urls[: len(urls) // 2])
                self._cut(urls[len(urls) // 2 :])
                return
            # Still far over the limit on one URL, so it is INVALID and does not fail its batch.
            urls = [urls[0][:BATCH_CHARACTERS]]
        items = list(map(as_key, urls)) if self._keys else urls
        self.batches.append(
            Inputs(items, characters, self._keys, self._base, self._max_age_seconds)
        )

    def _deal_out(self, times: list[int]) -> None:
        if len(times) != len(self._urls):
            raise ValueError(f"there are {len(times)} times for {len(self._urls)} URLs")
        remaining = iter(times)
        for inputs in self.batches:
            inputs.times = list(islice(remaining, len(inputs.items)))

    def _not_skipped(self) -> list[Any]:
        if self._base:
            return [url for url in self.verdicts.resolved if url]
        return [url for url, verdict in zip(self._urls, self.verdicts) if verdict not in SKIPPED]
