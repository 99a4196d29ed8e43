"""One call's URLs: split into batches that fit the server's limits, and matched with replies."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar, Union
from urllib.parse import urljoin, urlsplit

from alreadyseen._connection import Connection
from alreadyseen._errors import Error
from alreadyseen._times import Age, Time, age_to_seconds, time_to_seconds
from alreadyseen._verdicts import SKIPPED, Verdict, Verdicts, append
from alreadyseen.v1 import alreadyseen_pb2 as pb

Url = TypeVar("Url", bound=Union[str, bytes])

# A character takes at most 9 bytes once escaped, so this keeps a batch under the server's 16 MiB.
BATCH_CHARACTERS = 1 << 20
_SHOWN_CHARACTERS = 200
_NOT_FETCHED = ("", "javascript", "mailto", "tel", "data")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _surrogate_bytes(match: re.Match[str]) -> bytes:
    """The byte that Python's surrogateescape hid in a character, or else the character's own."""
    hides_byte = "\udc80" <= match[0] <= "\udcff"
    return match[0].encode("utf-8", "surrogateescape" if hides_byte else "surrogatepass")


def _as_uri(url: str | bytes) -> str:
    """The contract wants UTF-8, with any other byte percent-encoded."""
    text = url.decode("utf-8", "surrogateescape") if isinstance(url, bytes) else url
    return _SURROGATE.sub(lambda match: "%" + _surrogate_bytes(match).hex("%").upper(), text)


def _as_key(key: str | bytes) -> bytes:
    return key if isinstance(key, bytes) else key.encode("utf-8", "surrogateescape")


def _cut(urls: list[Any], keys: bool, base: str) -> Iterator[pb.Batch]:
    # The server limits the resolved URLs too, and each may be as long as the base and the link.
    size = sum(map(len, urls)) + len(base) * len(urls)
    if size > BATCH_CHARACTERS and len(urls) > 1:
        yield from _cut(urls[: len(urls) // 2], keys, base)
        yield from _cut(urls[len(urls) // 2 :], keys, base)
    elif len(urls[0]) > BATCH_CHARACTERS:
        # Still far over the limit on one URL, so it is INVALID and does not fail its batch.
        yield from _cut([urls[0][:BATCH_CHARACTERS]], keys, base)
    elif keys:
        yield pb.Batch(keys=map(_as_key, urls))
    else:
        try:
            batch = pb.Batch(uris=urls)
        except ValueError:
            batch = pb.Batch(uris=map(_as_uri, urls))
        yield batch


def chunks(urls: Iterable[Url], size: int) -> Iterator[list[Url]]:
    if isinstance(urls, (str, bytes)):
        raise TypeError("expected an iterable of URLs, not one URL: put it in a list")
    remaining = iter(urls)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _as_base(base: str | bytes | None) -> str:
    if base is None:
        return ""
    if not base:
        raise ValueError("base is empty: give the URL of the page that the links were found on")
    return _as_uri(base[:BATCH_CHARACTERS])


def resolve(base: str, link: str | bytes) -> str | None:
    """Stands in for the server's resolving, for a link that got no answer."""
    try:
        url = urljoin(base, _as_uri(link).strip())
        return None if urlsplit(url).scheme in _NOT_FETCHED else url
    except ValueError:
        return None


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
        self._base = _as_base(base)
        max_age_seconds = age_to_seconds(max_age)
        self._urls: list[Url] = []
        self.batches: list[pb.Batch] = []
        self.verdicts = Verdicts()
        for chunk in chunks(urls, connection.batch_size):
            for kind in set(map(type, chunk)):
                if not issubclass(kind, (str, bytes)):
                    raise TypeError(f"a URL must be str or bytes, not {kind.__name__}")
            self._urls += chunk
            self.batches += _cut(chunk, keys, self._base)
        for batch in self.batches:
            batch.filter = connection.filter
            batch.base = self._base
            batch.max_age_seconds = max_age_seconds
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

    def _deal_out(self, times: list[int]) -> None:
        if len(times) != len(self._urls):
            raise ValueError(f"there are {len(times)} times for {len(self._urls)} URLs")
        remaining = iter(times)
        for batch in self.batches:
            batch.marked_unix_seconds.extend(islice(remaining, len(batch.uris) + len(batch.keys)))

    def _not_skipped(self) -> list[Any]:
        if self._base:
            return [url for url in self.verdicts.resolved if url]
        return [url for url, verdict in zip(self._urls, self.verdicts) if verdict not in SKIPPED]
