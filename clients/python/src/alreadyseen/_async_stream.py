"""One AddStream call that stays open between batches, for the asyncio client."""

from __future__ import annotations

import asyncio
import math
from contextlib import suppress
from typing import Any

import grpc
import grpc.aio

from alreadyseen._addresses import Address
from alreadyseen._connection import Connection
from alreadyseen._errors import stream_ended
from alreadyseen._methods import ADD_STREAM, STREAM_IDLE_SECONDS
from alreadyseen._tries import SHORTEST_TIMEOUT, Call


class AsyncStream:
    """Carries one batch at a time. A failure or a change of address opens a new call.

    gRPC has a deadline for a whole call, but none for one reply, so a watchdog task runs beside
    each call. Sending a batch does not wake it.
    """

    def __init__(self, connection: Connection, channels: dict[Address, Any]) -> None:
        self._connection = connection
        self._channels = channels
        self._loop = asyncio.get_running_loop()
        self._call: Any = None
        self._address: Address | None = None
        self._watchdog: asyncio.Task[None] | None = None
        self._deadline = math.inf
        self._last_used = 0.0
        self._is_late = False

    async def send(self, step: Call) -> object:
        # The watchdog misses an idle time during which the loop did not run.
        if self._address != step.address or self._call.done() or self._is_idle():
            self._open(step.address)
        call, reply = self._call, grpc.aio.EOF
        self._deadline = self._loop.time() + step.timeout
        try:
            # If the call has ended, it is the read that says why.
            with suppress(asyncio.InvalidStateError, grpc.RpcError):
                await call.write(step.request)
            reply = await call.read()
        except asyncio.CancelledError:
            if not self._is_late:
                raise
        finally:
            self._deadline, self._last_used = math.inf, self._loop.time()
            if reply is grpc.aio.EOF:
                self.cancel()
        if reply is grpc.aio.EOF:
            raise stream_ended(step.address.name)
        return reply

    def cancel(self) -> None:
        """Cancelling the task in `send` takes this too, or it could be mistaken for a timeout."""
        if self._watchdog:
            self._watchdog.cancel()
            self._call.cancel()
        self._call = self._address = self._watchdog = None
        self._is_late = False

    async def close(self) -> None:
        """Ends the call. The next batch opens another."""
        call, self._call, self._address = self._call, None, None
        watchdog, self._watchdog = self._watchdog, None
        if not watchdog:
            return
        if watchdog is not asyncio.current_task():
            watchdog.cancel()
        ending = self._loop.create_task(_end(call))
        try:
            await asyncio.wait([ending], timeout=SHORTEST_TIMEOUT)
        finally:
            ending.cancel()
            call.cancel()

    def _open(self, address: Address) -> None:
        self.cancel()
        start = ADD_STREAM.on(self._channels[address])
        self._call, self._address = start(metadata=self._connection._metadata), address
        self._watchdog = self._loop.create_task(self._watch())

    def _is_idle(self) -> bool:
        unused_for = self._loop.time() - self._last_used
        return self._deadline == math.inf and unused_for >= STREAM_IDLE_SECONDS

    async def _watch(self) -> None:
        # No deadline is set nearer than this, so none passes during a sleep.
        longest_sleep = min(self._connection.timeout, SHORTEST_TIMEOUT)
        while (time_left := self._deadline - self._loop.time()) > 0:
            if self._is_idle():
                return await self.close()
            await asyncio.sleep(min(longest_sleep, time_left))
        self._is_late = True
        self._call.cancel()


async def _end(call: Any) -> None:
    with suppress(grpc.RpcError, grpc.aio.InternalError):
        await call.done_writing()
        await call.code()
