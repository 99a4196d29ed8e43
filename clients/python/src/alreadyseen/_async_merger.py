"""Merging the Adds of asyncio tasks. Another task sends, so no caller's cancellation stops it."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import cast

import grpc.aio

from alreadyseen._async_channel import AsyncChannel
from alreadyseen._merge import MergedBatch, MergeQueue, Part
from alreadyseen._verdicts import Verdicts
from alreadyseen.v1 import alreadyseen_pb2 as pb


class _TaskPart(Part):
    def __init__(self, batch: pb.Batch, woken: asyncio.Future[None]) -> None:
        super().__init__(batch)
        self.woken = woken

    def wake(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


class AsyncMerger:
    """Belongs to the event loop that it is made in."""

    def __init__(self, channel: AsyncChannel) -> None:
        self._channel = channel
        self._loop = asyncio.get_running_loop()
        self._queue = MergeQueue(channel.connection)
        self._sender: asyncio.Task[None] | None = None
        self._under_way: MergedBatch | None = None
        self._key_fetches: dict[MergedBatch, asyncio.Task[None]] = {}

    async def add(self, batch: pb.Batch) -> Verdicts:
        part = _TaskPart(batch, self._loop.create_future())
        if self._queue.join(part):
            if not self._sender:
                self._start_sender()
            try:
                await part.woken
                if part.merged and part.merged.abandoned and part.merged.needs_keys(part):
                    await asyncio.shield(self._fetch_keys(part.merged))
            except asyncio.CancelledError:
                self._abandon(part)
                raise
        return await self._channel.run(part.answer(self._channel.connection))

    async def close(self) -> None:
        """Closes the channel, and returns once no caller is left waiting."""
        self._break_off()
        await self._channel.close()
        while self._sender:
            await asyncio.wait([self._sender])

    def _break_off(self) -> None:
        if self._sender and self._under_way:
            self._sender.cancel()
            self._channel.stream.cancel()

    def _abandon(self, part: Part) -> None:
        if merged := part.merged:
            merged.abandoned.append(part)
            # A resend would mark URLs that nobody is left to fetch.
            if merged is self._under_way and len(merged.abandoned) == len(merged.parts):
                self._break_off()

    def _start_sender(self) -> None:
        self._sender = self._loop.create_task(self._send_all())
        self._sender.add_done_callback(self._on_sender_done)

    def _on_sender_done(self, sender: asyncio.Task[None]) -> None:
        self._sender = None
        if self._oldest():
            self._start_sender()

    def _oldest(self) -> Part | None:
        """Drops the parts whose callers have been cancelled, whether or not they know it yet."""
        queue = self._queue
        queue.waiting = [part for part in queue.waiting if not cast(_TaskPart, part).woken.done()]
        return queue.waiting[0] if queue.waiting else None

    async def _send_all(self) -> None:
        while first := self._oldest():
            parts = self._queue.take(first)
            try:
                self._under_way = MergedBatch(self._channel.connection, parts)
                # If the client has been closed, each caller meets that error by itself.
                with suppress(grpc.aio.UsageError):
                    await self._channel.run(self._under_way.send(self._queue.report_trouble))
            finally:
                self._under_way = None
                self._queue.finish(parts)
            # The callers run now, and those that ask again at once fill the next batch.
            await asyncio.sleep(0)

    def _fetch_keys(self, merged: MergedBatch) -> asyncio.Task[None]:
        if merged not in self._key_fetches:
            task = self._loop.create_task(self._channel.run(merged.fetch_keys()))
            task.add_done_callback(lambda _: self._key_fetches.pop(merged))
            self._key_fetches[merged] = task
        return self._key_fetches[merged]
