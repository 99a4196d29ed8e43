"""Carries out the steps of a request, on asyncio."""

from __future__ import annotations

import asyncio

import grpc
import grpc.aio
from google.protobuf.message import Message

from alreadyseen._async_stream import AsyncStream
from alreadyseen._connection import Connection
from alreadyseen._errors import CannotStream, Error, translate
from alreadyseen._methods import ADD, ADD_STREAM, Method, Reply
from alreadyseen._tries import Call, Result, Steps, Tries


class AsyncChannel:
    """A gRPC channel for each address. Belongs to the event loop that it is made in."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.grpc = connection._open_channels(grpc.aio)
        self._stream = AsyncStream(connection, self.grpc)

    async def call(self, method: Method[Reply], request: Message) -> Reply:
        """For requests that can be repeated without harm."""
        return await self.run(Tries(self.connection).send(method, request))

    async def run(self, steps: Steps[Result]) -> Result:
        try:
            step = next(steps)
            while True:
                try:
                    outcome = await self._take(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outcome)
        except StopIteration as end:
            result: Result = end.value
            return result

    async def close(self) -> None:
        await self._stream.close()
        for channel in self.grpc.values():
            await channel.close()

    async def _take(self, step: Call | float) -> object:
        if not isinstance(step, Call):
            await asyncio.sleep(step)
            return None
        method = step.method
        if method is ADD_STREAM:
            try:
                return await self._stream.send(step)
            except CannotStream:
                method = ADD
        try:
            return await method.on(self.grpc[step.address])(
                step.request,
                timeout=step.timeout,
                metadata=self.connection._metadata,
                wait_for_ready=step.wait_for_ready,
            )
        except grpc.RpcError as failure:
            raise translate(failure, step.address.name) from None
