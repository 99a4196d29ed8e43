"""Merging the Adds of asyncio tasks."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import cast

import grpc.aio

from alreadyseen._async_channel import AsyncChannel
from alreadyseen._inputs import Inputs
from alreadyseen._merge import MergedBatch, MergeQueue, Part
from alreadyseen._verdicts import Verdicts


class _TaskPart(Part):
    def __init__(self, inputs: Inputs, woken: asyncio.Future[None]) -> None:
        super().__init__(inputs)
        self.woken = woken

    def wake(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


class AsyncMerger:
    """Belongs to the event loop that it is made in.

    A caller that finds the stream idle sends for itself. Merged batches are sent by a task of their
    own, which no caller's cancellation stops.
    """

    def __init__(self, channel: AsyncChannel) -> None:
        self._channel = channel
        self._loop = asyncio.get_running_loop()
        self._queue = MergeQueue(channel.connection)
        self._is_busy = False
        self._sender: asyncio.Task[None] | None = None
        self._under_way: MergedBatch | None = None
        self._key_fetches: dict[MergedBatch, asyncio.Task[None]] = {}

    async def add(self, inputs: Inputs) -> Verdicts:
        channel, queue = self._channel, self._queue
        if not queue.accepts(inputs):
            return await channel.run(Part(inputs).go_alone(channel.connection))
        if not self._is_busy:
            self._is_busy = True
            try:
                return await channel.run(
                    Part(inputs).go_alone(channel.connection, queue.report_trouble)
                )
            finally:
                queue.finish()
                self._pass_on()

        part = _TaskPart(inputs, self._loop.create_future())
        queue.waiting.append(part)
        try:
            await part.woken
            if part.merged and part.merged.abandoned and part.merged.needs_keys(part):
                await asyncio.shield(self._fetch_keys(part.merged))
        except asyncio.CancelledError:
            self._abandon(part)
            raise
        if part.merged and (verdicts := part.merged.share(part)):
            return verdicts
        return await channel.run(part.go_alone(channel.connection))

    async def close(self) -> None:
        """Closes the channel, and returns once no caller is left waiting for another."""
        await self._channel.close()
        while self._sender and not self._sender.done() and asyncio.get_running_loop() is self._loop:
            await asyncio.wait([self._sender])

    def _abandon(self, part: Part) -> None:
        if merged := part.merged:
            merged.abandoned.append(part)
            # A resend would mark URLs that nobody is left to fetch.
            is_unwanted = merged is self._under_way and len(merged.abandoned) == len(merged.parts)
            if is_unwanted and self._sender:
                self._sender.cancel()

    def _pass_on(self, callers_were_woken: bool = False) -> None:
        """The task starts after the woken callers, so those that ask again fill its batch."""
        self._is_busy = callers_were_woken or bool(self._queue.waiting)
        if self._is_busy:
            self._sender = self._loop.create_task(self._send_next())
            self._sender.add_done_callback(self._replace_if_unstarted)

    def _replace_if_unstarted(self, sender: asyncio.Task[None]) -> None:
        """A program may cancel all tasks. One that had not started then runs no `finally`."""
        if sender is self._sender and sender.cancelled():
            self._pass_on()

    async def _send_next(self) -> None:
        queue = self._queue
        # A cancelled caller's future is done before that caller has run.
        queue.waiting = [part for part in queue.waiting if not cast(_TaskPart, part).woken.done()]
        parts = []
        try:
            if queue.waiting:
                first = queue.waiting.pop(0)
                parts = [first, *queue.take(first)]
                self._under_way = MergedBatch(self._channel.connection, parts)
                # If the client has been closed, each caller meets that error by itself.
                with suppress(grpc.aio.UsageError):
                    await self._channel.run(self._under_way.send(queue.report_trouble))
        finally:
            self._under_way = self._sender = None
            queue.finish(parts)
            self._pass_on(len(parts) > 1)

    def _fetch_keys(self, merged: MergedBatch) -> asyncio.Task[None]:
        if merged not in self._key_fetches:
            task = self._loop.create_task(self._channel.run(merged.fetch_keys()))
            task.add_done_callback(lambda _: self._key_fetches.pop(merged))
            self._key_fetches[merged] = task
        return self._key_fetches[merged]
