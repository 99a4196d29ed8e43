"""URLs or keys on their way into a batch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

from alreadyseen.v1 import alreadyseen_pb2 as pb

# A character takes at most 9 bytes once escaped, so this keeps a batch under the server's 16 MiB.
BATCH_CHARACTERS = 1 << 20

_NOT_FETCHED = ("", "javascript", "mailto", "tel", "data")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class Inputs:
    """As many as fit in one batch."""

    items: list[Any]
    # Of the items, and of the base once for each: the server limits the resolved URLs too.
    characters: int
    are_keys: bool
    base: str
    max_age_seconds: int
    times: Sequence[int] = ()

    def as_batch(self, filter: str) -> pb.Batch:
        batch = pb.Batch()
        batch.filter = filter
        if self.are_keys:
            batch.keys.extend(self.items)
        else:
            try:
                batch.uris.extend(self.items)
            except ValueError:
                batch.uris[:] = [as_uri(url) for url in self.items]
        if self.base:
            batch.base = self.base
        if self.max_age_seconds:
            batch.max_age_seconds = self.max_age_seconds
        if self.times:
            batch.marked_unix_seconds.extend(self.times)
        return batch


def _surrogate_bytes(match: re.Match[str]) -> bytes:
    """The byte that Python's surrogateescape hid in a character, or else the character's own."""
    hides_byte = "\udc80" <= match[0] <= "\udcff"
    return match[0].encode("utf-8", "surrogateescape" if hides_byte else "surrogatepass")


def as_uri(url: str | bytes) -> str:
    """The contract wants UTF-8, with any other byte percent-encoded."""
    text = url.decode("utf-8", "surrogateescape") if isinstance(url, bytes) else url
    if text.isascii():
        return text
    return _SURROGATE.sub(lambda match: "%" + _surrogate_bytes(match).hex("%").upper(), text)


def as_key(key: str | bytes) -> bytes:
    return key if isinstance(key, bytes) else key.encode("utf-8", "surrogateescape")


def resolve(base: str, link: str | bytes) -> str | None:
    """Stands in for the server's resolving, for a link that got no answer."""
    try:
        url = urljoin(base, as_uri(link).strip())
        return None if urlsplit(url).scheme in _NOT_FETCHED else url
    except ValueError:
        return None
