"""Getting one batch answered, by the resend policy of docs/api.md."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sized
from functools import partial
from itertools import groupby

from alreadyseen._connection import Connection
from alreadyseen._errors import Error, Unavailable
from alreadyseen._features import Needs, check_features, needs_of_batch
from alreadyseen._methods import CANONICALIZE, CONTAINS, FORGET_SITE, Method
from alreadyseen._tries import Steps, Tries
from alreadyseen.v1 import alreadyseen_pb2 as pb


def check_count(batch: pb.Batch, answers: Sized) -> None:
    asked = len(batch.uris) + len(batch.keys)
    if len(answers) != asked:
        raise Error(f"the server gave {len(answers)} answers for {asked} URLs", "INTERNAL")


def _new_id() -> str:
    return os.urandom(16).hex()


def _identify(batch: pb.Batch, position: bytes) -> pb.Batch:
    batch.request_id = _new_id()
    batch.position = position
    return batch


def _has_base(batch: pb.Batch) -> bool:
    return bool(batch.base or batch.pages)


def _pages_of(batch: pb.Batch, indexes: Iterable[int]) -> list[pb.Page]:
    """The pages for a batch that holds only those of the inputs."""
    bases = [page.base for page in batch.pages for _ in range(page.count)]
    runs = groupby(bases[index] for index in indexes)
    return [pb.Page(base=base, count=len(list(run))) for base, run in runs]


class _PartialAnswer:
    """A batch's verdicts, gathered from replies that each left some UNKNOWN."""

    def __init__(self, batch: pb.Batch, size: int) -> None:
        self.verdicts = pb.Verdicts(verdicts=[pb.VERDICT_UNKNOWN] * size)
        if _has_base(batch):
            self.verdicts.resolved.extend([""] * size)
        self.batch = batch  # The one being sent: the original, or a new batch of what was stale.
        # For each input that is still UNKNOWN: its index in that batch, and in the original.
        self.missing = {index: index for index in range(size)}
        self._distrusts_seen = False

    def fill_in(self, reply: pb.Verdicts) -> None:
        self.verdicts.saturated |= reply.saturated
        for rejection in reply.rejections:
            if rejection.index in self.missing:
                index = self.missing[rejection.index]
                self.verdicts.rejections.add(index=index, reason=rejection.reason)
        if reply.marked_unix_seconds and not self.verdicts.marked_unix_seconds:
            self.verdicts.marked_unix_seconds.extend([0] * len(self.verdicts.verdicts))
        for index, original in list(self.missing.items()):
            verdict = reply.verdicts[index]
            if verdict != pb.VERDICT_UNKNOWN:
                del self.missing[index]
            if verdict == pb.VERDICT_SEEN and self._distrusts_seen:
                continue  # It stays UNKNOWN, and keeps the URL that came with that verdict.
            self.verdicts.verdicts[original] = verdict
            if _has_base(self.batch):
                self.verdicts.resolved[original] = reply.resolved[index]
            if reply.marked_unix_seconds:
                self.verdicts.marked_unix_seconds[original] = reply.marked_unix_seconds[index]

    def start_new_batch(self, position: bytes) -> None:
        stale = self.batch
        # If that was a resend, an earlier try may have marked the inputs.
        self._distrusts_seen |= stale.resend_age_ms > 0
        self.batch = _identify(
            pb.Batch(filter=stale.filter, base=stale.base, max_age_seconds=stale.max_age_seconds),
            position,
        )
        for field in ("uris", "keys", "marked_unix_seconds"):
            if values := getattr(stale, field):
                getattr(self.batch, field).extend(values[index] for index in self.missing)
        if stale.pages:
            self.batch.pages.extend(_pages_of(stale, self.missing))
        self.missing = dict(enumerate(self.missing.values()))


def _send(
    connection: Connection, tries: Tries, needs: Needs, method: Method[pb.Verdicts], batch: pb.Batch
) -> Steps[pb.Verdicts]:
    reply = yield from tries.send(method, batch)
    connection._features = frozenset(reply.features[:])
    # Each reply is checked, since the server may have changed since the one before.
    check_features(needs, connection._features)
    check_count(batch, reply.verdicts)
    if "base" in needs or "pages" in needs:
        check_count(batch, reply.resolved)
    if "marked_unix_seconds" not in needs:
        reply.ClearField("marked_unix_seconds")  # Nobody asked, and decoding them is slow.
    elif reply.marked_unix_seconds:
        check_count(batch, reply.marked_unix_seconds)
    connection._positions[batch.filter] = reply.position
    return reply


def ask(
    connection: Connection,
    method: Method[pb.Verdicts],
    batch: pb.Batch,
    wants_times: bool = False,
    tries: Tries | None = None,
) -> Steps[pb.Verdicts]:
    """The batch's verdicts. It raises only if no usable reply came at all."""
    tries = tries or Tries(connection)
    positions = connection._positions
    needs = needs_of_batch(batch)
    if wants_times:
        needs["marked_unix_seconds"] = pb.FEATURE_MARKED_UNIX_SECONDS
    send = partial(_send, connection, tries, needs)

    knows_server = batch.filter in positions and connection._features.issuperset(needs.values())
    if method is not CONTAINS and not knows_server:
        yield from send(CONTAINS, pb.Batch(filter=batch.filter))
    reply = yield from send(method, _identify(batch, positions.get(batch.filter, b"")))
    if wants_times and not reply.marked_unix_seconds:
        message = f"times needs a filter with keep_times, and filter {batch.filter} keeps no times"
        raise Error(message, "FAILED_PRECONDITION")
    if not (reply.stale or reply.incomplete):
        return reply

    answer = _PartialAnswer(batch, len(reply.verdicts))
    answer.fill_in(reply)
    try:
        while answer.missing and (reply.stale or reply.incomplete):
            if reply.incomplete:
                yield tries.fail(Unavailable("a cluster that cannot reach some partitions"))
            else:
                if answer.batch is not batch:
                    yield tries.pause(Unavailable("a server that keeps calling the batch stale"))
                answer.start_new_batch(reply.position)
            reply = yield from send(method, answer.batch)
            answer.fill_in(reply)
    except Error as error:
        connection._warn_once("left some URLs UNKNOWN, so they may be fetched twice", f": {error}")
    return answer.verdicts


def ask_keys(connection: Connection, batch: pb.Batch) -> Steps[list[str | None]]:
    tries = Tries(connection)
    if needs := needs_of_batch(batch):  # Canonicalize's own reply lists no features.
        yield from _send(connection, tries, needs, CONTAINS, pb.Batch(filter=batch.filter))
    reply = yield from tries.send(CANONICALIZE, batch)
    check_count(batch, reply.keys)
    return [key or None for key in reply.keys]


def ask_to_forget_site(
    connection: Connection, host: str, path_prefix: str
) -> Steps[pb.ForgetSiteReply]:
    """The id keeps a resend from forgetting what workers have added since the first try."""
    site = pb.Site(
        filter=connection.filter, host=host, path_prefix=path_prefix, request_id=_new_id()
    )
    return Tries(connection).send(FORGET_SITE, site)
