"""What the server says about each URL."""

from __future__ import annotations

from datetime import datetime
from enum import IntEnum
from itertools import repeat

from alreadyseen._times import time_from_seconds
from alreadyseen.v1 import alreadyseen_pb2 as pb


class Verdict(IntEnum):
    """The answer for one URL. Every verdict is truthy, so compare it or use `should_fetch`."""

    NEW = pb.VERDICT_NEW
    SEEN = pb.VERDICT_SEEN
    INVALID = pb.VERDICT_INVALID
    FORCED = pb.VERDICT_FORCED
    FORGOTTEN = pb.VERDICT_FORGOTTEN
    FULL = pb.VERDICT_FULL
    UNKNOWN = pb.VERDICT_UNKNOWN

    @property
    def should_fetch(self) -> bool:
        return self not in SKIPPED


SKIPPED = frozenset({Verdict.SEEN, Verdict.INVALID})

_BY_NUMBER = {verdict.value: verdict for verdict in Verdict}
_ALWAYS_UNKNOWN = repeat(Verdict.UNKNOWN)


class Verdicts(list[Verdict]):
    """One verdict for each URL, in order.

    `rejections` maps the index of each INVALID one to the reason. `saturated` says that the filter
    holds more than it was sized for, so that its error rate is above the promised one.

    After a call with a base, `resolved` has each link's absolute URL, or None if it is SEEN or
    INVALID. After `contains` with `times`, `times` has when each URL was last marked, or None.
    """

    def __init__(self) -> None:
        self.rejections: dict[int, str] = {}
        self.saturated = False
        self.resolved: list[str | None] = []
        self.times: list[datetime | None] = []


def decode(reply: pb.Verdicts) -> Verdicts:
    verdicts = Verdicts()
    # A verdict from a later release of the server is a doubt, and so is fetched. Slicing a
    # repeated field is much faster than iterating over it.
    verdicts += map(_BY_NUMBER.get, reply.verdicts[:], _ALWAYS_UNKNOWN)
    verdicts.saturated = reply.saturated
    if reply.rejections:
        verdicts.rejections = {each.index: each.reason for each in reply.rejections}
    if reply.resolved:
        verdicts.resolved = [url or None for url in reply.resolved[:]]
    if reply.marked_unix_seconds:
        verdicts.times += map(time_from_seconds, reply.marked_unix_seconds)
    return verdicts


def append(verdicts: Verdicts, more: Verdicts) -> None:
    start = len(verdicts)
    verdicts.rejections.update((start + index, why) for index, why in more.rejections.items())
    verdicts.saturated |= more.saturated
    verdicts.resolved += more.resolved
    verdicts.times += more.times
    verdicts += more


def section(verdicts: Verdicts, start: int, end: int, has_base: bool) -> Verdicts:
    """The verdicts of an Add from `start` to `end`, as if those inputs had been sent alone."""
    own = Verdicts()
    own += verdicts[start:end]
    own.saturated = verdicts.saturated
    if reasons := verdicts.rejections:
        own.rejections = {at - start: reasons[at] for at in range(start, end) if at in reasons}
    if has_base:
        own.resolved = verdicts.resolved[start:end]
    return own
