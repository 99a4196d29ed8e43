"""One AddStream call that stays open between batches, for the asyncio client.

grpcio's public `write` and `read` each wait for its polling thread. The layer below does both in
one wait, as it does for grpcio's unary calls.
"""

from __future__ import annotations

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

import grpc
import grpc.aio
from grpc._cython import cygrpc

from alreadyseen._addresses import Address
from alreadyseen._connection import Connection
from alreadyseen._errors import CannotStream, from_status, stream_ended
from alreadyseen._methods import ADD_STREAM, STREAM_IDLE_SECONDS
from alreadyseen._tries import SHORTEST_TIMEOUT, Call
from alreadyseen.v1 import alreadyseen_pb2 as pb


class AsyncStream:
    """Carries one batch at a time. A failure or a change of address opens a new call.

    gRPC has a deadline for a whole call, but none for one reply, so a watchdog timer runs beside
    each call. Sending a batch does not touch it.
    """

    def __init__(self, connection: Connection, channels: dict[Address, Any]) -> None:
        self._connection = connection
        self._channels = channels
        self._loop = asyncio.get_running_loop()
        self._call: Any = None
        self._address: Address | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._ending: asyncio.Task[None] | None = None
        self._deadline = math.inf
        self._last_used = 0.0
        self._is_unusable = False

    async def send(self, step: Call) -> object:
        if self._is_unusable:
            raise CannotStream
        # The watchdog misses an idle time during which the loop did not run.
        now = time.monotonic()
        if self._address != step.address or self._is_idle(now) or self._call.done():
            self._cancel()
        self._deadline = now + step.timeout
        try:
            call = self._call or await self._open(step)
            with suppress(grpc.aio.InternalError):  # The call has ended, and its status says why.
                if not call.done() and (reply := await self._exchange(call, step)) is not None:
                    return pb.Verdicts.FromString(reply)
            status = (await call.code()).name
            if status == "OK" or time.monotonic() >= self._deadline:
                raise stream_ended(step.address.name)
            raise from_status(status, await call.details(), step.address.name)
        except BaseException as error:
            self._cancel()
            self._is_unusable = isinstance(error, (CannotStream, AttributeError, TypeError))
            if isinstance(error, (AttributeError, TypeError)):
                # grpcio has changed inside. The batch may have gone, so this is a lost reply.
                raise stream_ended(step.address.name) from error
            raise
        finally:
            self._deadline, self._last_used = math.inf, time.monotonic()

    async def close(self) -> None:
        """Breaks off a batch that is under way. The next batch opens another call."""
        if asyncio.get_running_loop() is not self._loop:
            with suppress(RuntimeError):  # gRPC ends the call, and then finds its loop closed.
                self._cancel()
            return
        if self._deadline < math.inf:
            self._cancel()
        elif self._call:
            self._end()
        if self._ending:
            await asyncio.wait([self._ending])

    async def _open(self, step: Call) -> Any:
        start = ADD_STREAM.on(self._channels[step.address])
        call = self._call = start(metadata=self._connection._metadata)
        self._address = step.address
        self._watch()
        # The wait for a connection does not end when the call is cancelled, but the other one does.
        waits = [self._loop.create_task(each) for each in (_connect(call), call.code())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        return call

    async def _exchange(self, call: Any, step: Call) -> bytes | None:
        try:
            receive = cygrpc.ReceiveMessageOperation(0)
            operations = (cygrpc.SendMessageOperation(step.request.SerializeToString(), 0), receive)
            done = cygrpc.execute_batch(call._cython_call, operations, self._loop)
        except (AttributeError, TypeError) as error:
            raise CannotStream from error
        await done
        reply: bytes | None = receive.message()
        return reply

    def _is_idle(self, now: float) -> bool:
        return self._deadline == math.inf and now - self._last_used >= STREAM_IDLE_SECONDS

    def _watch(self) -> None:
        now = time.monotonic()
        if now >= self._deadline:
            self._cancel()
        elif self._is_idle(now):
            self._end()
        else:
            # No deadline is set nearer than this, so none passes before the next look.
            longest_sleep = min(self._connection.timeout, SHORTEST_TIMEOUT)
            sleep = min(longest_sleep, self._deadline - now)
            self._watchdog = self._loop.call_later(sleep, self._watch)

    def _detach(self) -> Any:
        if self._watchdog:
            self._watchdog.cancel()
        call, self._call, self._address = self._call, None, None
        return call

    def _cancel(self) -> None:
        if call := self._detach():
            call.cancel()

    def _end(self) -> None:
        self._ending = self._loop.create_task(_end(self._detach()))


async def _connect(call: Any) -> None:
    with suppress(grpc.RpcError):
        await call.wait_for_connection()


async def _end(call: Any) -> None:
    """Lets the server end the call with OK, if it does so soon."""
    timer = asyncio.get_running_loop().call_later(SHORTEST_TIMEOUT, call.cancel)
    try:
        with suppress(grpc.RpcError, grpc.aio.InternalError):
            await call.done_writing()
            await call.code()
    finally:
        timer.cancel()
        call.cancel()
