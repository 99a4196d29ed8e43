"""Carries out the steps of a request, blocking."""

from __future__ import annotations

import time

import grpc
from google.protobuf.message import Message

from alreadyseen._connection import Connection
from alreadyseen._errors import CannotStream, Error, translate
from alreadyseen._methods import ADD, ADD_STREAM, Method, Reply
from alreadyseen._stream import Stream
from alreadyseen._tries import Call, Result, Steps, Tries


class Channel:
    """A gRPC channel for each address. Safe to share among threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.grpc = connection._open_channels(grpc)
        self._stream = Stream(connection, self.grpc)

    def call(self, method: Method[Reply], request: Message) -> Reply:
        """For requests that can be repeated without harm."""
        return self.run(Tries(self.connection).send(method, request))

    def run(self, steps: Steps[Result]) -> Result:
        try:
            step = next(steps)
            while True:
                try:
                    outcome = self._take(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outcome)
        except StopIteration as end:
            result: Result = end.value
            return result

    def close(self) -> None:
        self._stream.close()
        for channel in self.grpc.values():
            channel.close()

    def _take(self, step: Call | float) -> object:
        if not isinstance(step, Call):
            time.sleep(step)
            return None
        method = step.method
        if method is ADD_STREAM:
            try:
                return self._stream.send(step)
            except CannotStream:
                method = ADD
        try:
            return method.on(self.grpc[step.address])(
                step.request,
                timeout=step.timeout,
                metadata=self.connection._metadata,
                wait_for_ready=step.wait_for_ready,
            )
        except grpc.RpcError as failure:
            raise translate(failure, step.address.name) from None
