"""Trying a request until it is answered: backoff, the retry time and the choice of address.

Nothing here waits or touches the network. It yields steps, which the blocking and the asyncio
channel carry out, so that both follow one policy.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from alreadyseen._addresses import Address
from alreadyseen._connection import Connection
from alreadyseen._errors import Error, Unavailable
from alreadyseen._methods import Method, Reply
from alreadyseen.v1 import alreadyseen_pb2 as pb

# gRPC reports some broken connections as INTERNAL or UNKNOWN. Batches are sized to the server's
# limits, so RESOURCE_EXHAUSTED means that it is short of memory or disk for now.
_TRANSIENT = frozenset(
    {"UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "RESOURCE_EXHAUSTED", "INTERNAL", "UNKNOWN"}
)
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0
# The last try gets long enough to be answered, even though that passes the retry time.
SHORTEST_TIMEOUT = 0.25
# How long an address that has refused a connection may hold up the others.
_RECONNECT_WAIT = 0.25

_HEALTH_CHECK = Method("/grpc.health.v1.Health/Check", Empty)


@dataclass(slots=True)
class Call:
    """The channel sends the reply back into the generator, or throws an Error into it."""

    address: Address
    method: Method[Any]
    request: Message
    timeout: float
    wait_for_ready: bool = False


Result = TypeVar("Result")
# A number is a pause, in seconds.
Steps = Generator[Call | float, Any, Result]
OnTrouble = Callable[[], None]


class Tries:
    """The tries of one request, or of several that share one retry time."""

    def __init__(
        self,
        connection: Connection,
        started: float | None = None,
        on_trouble: OnTrouble | None = None,
    ) -> None:
        """The retry time counts from `started`. `on_trouble` is told of each try that fails."""
        self._connection = connection
        self._addresses = connection._addresses
        self._address = self._addresses.current
        self._started = started or time.monotonic()
        self._on_trouble = on_trouble
        self._pause = _FIRST_PAUSE
        self._cause: Error | None = None
        self._request: Message | None = None
        self._first_sent = 0.0

    def send(self, method: Method[Reply], request: Message) -> Steps[Reply]:
        """Tries until there is a reply. To be given the same request again is to resend it."""
        while True:
            self._address = self._addresses.current
            try:
                if self._cause:
                    yield from self._connect()
                self._stamp(request)
                reply: Reply = yield Call(self._address, method, request, self._timeout())
            except Error as error:
                if error.status not in _TRANSIENT or error.status in method.final_statuses:
                    raise
                yield self.fail(error)
            else:
                self._cause = None
                return reply

    def fail(self, error: Error) -> float:
        """Counts the latest try as failed, and goes on to `pause`."""
        self._addresses.move_on_from(self._address)
        # A timeout says less than whatever came before it.
        if not self._cause or error.status != "DEADLINE_EXCEEDED":
            self._cause = error
        return self.pause(self._cause)

    def pause(self, cause: Error) -> float:
        """The seconds to wait before the next try. Raises if the retry time is up."""
        if self._on_trouble:
            self._on_trouble()
        time_left = self._time_left()
        if time_left <= 0:
            age = time.monotonic() - self._started
            raise Unavailable(f"gave up after {age:.1f} s on {cause}", cause.status) from None
        # Jitter keeps a crawl's workers from all coming back at one instant.
        pause = self._pause * random.uniform(0.5, 1)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        return min(pause, time_left)

    def _connect(self) -> Generator[Call, Any, None]:
        """Returns once the server answers, so that a resend's age is not stamped before a wait.

        gRPC is slow to reconnect unless a call is waiting, so the first check waits. The second
        waits only for a connection that is under way, and otherwise fails with the cause.
        """
        wait = _RECONNECT_WAIT if len(self._addresses.all) > 1 else _LONGEST_PAUSE
        try:
            yield from self._check_health(min(wait, self._timeout()), wait_for_ready=True)
        except Error:
            yield from self._check_health(self._timeout(), wait_for_ready=False)

    def _check_health(self, timeout: float, wait_for_ready: bool) -> Generator[Call, Any, None]:
        try:
            yield Call(self._address, _HEALTH_CHECK, Empty(), timeout, wait_for_ready)
        except Error as error:
            # Any other status is an answer, as from a proxy that does not pass health checks on.
            if isinstance(error, Unavailable):
                raise

    def _stamp(self, request: Message) -> None:
        if request is not self._request:
            self._request, self._first_sent = request, time.monotonic()
        elif isinstance(request, pb.Batch):
            request.resend_age_ms = int((time.monotonic() - self._first_sent) * 1000) + 1

    def _timeout(self) -> float:
        if not self._cause:
            return self._connection.timeout
        return min(self._connection.timeout, max(self._time_left(), SHORTEST_TIMEOUT))

    def _time_left(self) -> float:
        return self._started + self._connection.retry_for - time.monotonic()
