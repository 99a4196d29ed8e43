"""One AddStream call that stays open between batches, for the blocking client.

grpcio's public streams pass each message through two threads of their own, which makes them slower
than a unary call. So this uses the layer below, as grpcio's unary calls do: the caller's thread
sends the batch and waits for the reply by itself.
"""

from __future__ import annotations

import math
import os
import threading
import time
import weakref
from typing import Any

import grpc
from grpc._cython import cygrpc

from alreadyseen._addresses import Address
from alreadyseen._connection import Connection
from alreadyseen._errors import CannotStream, Error, from_status, stream_ended
from alreadyseen._methods import ADD_STREAM, STREAM_IDLE_SECONDS
from alreadyseen._tries import SHORTEST_TIMEOUT, Call
from alreadyseen.v1 import alreadyseen_pb2 as pb

_STATUS_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
_STATUS, _REPLY = "status", "reply"  # The tags of operations.


def _has_fork_support() -> bool:
    """With it, a child waits for ever for the parent's open calls, and not all forks run hooks."""
    return os.environ.get("GRPC_ENABLE_FORK_SUPPORT", "").lower() in ("1", "true", "yes")


class Stream:
    """Carries one batch at a time. A failure or a change of address opens a new call.

    gRPC has a deadline for a whole call, but none for one reply, so a watchdog thread runs beside
    each call. Sending a batch does not wake it.
    """

    def __init__(self, connection: Connection, channels: dict[Address, Any]) -> None:
        self._connection = connection
        self._channels = channels
        self._lock = threading.Lock()  # Held by the thread that uses the call.
        self._call: Any = None
        self._address: Address | None = None
        self._status: Any = None
        self._deadline = math.inf
        self._last_used = 0.0
        self._is_late = False
        # Any exception from grpcio ends the use of streams. One from a signal can leave grpcio's
        # lock with the main thread, and then the watchdog could not end a wait.
        self._is_unusable = _has_fork_support()
        _streams.add(self)

    def send(self, step: Call) -> object:
        if self._is_unusable:
            raise CannotStream
        with self._lock:
            try:
                if self._address != step.address or self._is_late:
                    self._open(step.address)
                if (reply := self._exchange(step)) is not None:
                    return pb.Verdicts.FromString(reply)
                self._wait_for(_STATUS)
                self._free()
            except BaseException as error:
                self._is_unusable = True
                self._cancel()
                if isinstance(error, (AttributeError, TypeError)):
                    # grpcio has changed inside. The batch may have gone, so this is a lost reply.
                    raise stream_ended(step.address.name) from error
                raise
            raise self._failure(step.address)

    def close(self) -> None:
        """Ends the call, unless a batch is under way. The next batch opens another."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            self._deadline = time.monotonic() + SHORTEST_TIMEOUT
            if self._call and self._call.operate((cygrpc.SendCloseFromClientOperation(0),), None):
                self._wait_for(_STATUS)
            self._free()
        finally:
            self._cancel()
            self._lock.release()

    def _exchange(self, step: Call) -> bytes | None:
        receive = cygrpc.ReceiveMessageOperation(0)
        operations = (cygrpc.SendMessageOperation(step.request.SerializeToString(), 0), receive)
        self._deadline = time.monotonic() + step.timeout
        reply: bytes | None = None
        if self._call.operate(operations, _REPLY):
            self._wait_for(_REPLY)
            reply = receive.message()
        if reply is not None:
            self._deadline, self._last_used = math.inf, time.monotonic()
        return reply

    def _open(self, address: Address) -> None:
        self._free()
        metadata = self._connection._metadata
        try:
            start = [
                ((cygrpc.SendInitialMetadataOperation(metadata, 0),), None),
                ((cygrpc.ReceiveInitialMetadataOperation(0),), None),
                ((cygrpc.ReceiveStatusOnClientOperation(0),), _STATUS),
            ]
            flags, path = cygrpc.PropagationConstants.GRPC_PROPAGATE_DEFAULTS, ADD_STREAM.path
            channel = self._channels[address]._channel
            call = channel.segregated_call(flags, path.encode(), None, None, metadata, None, start)
            self._call, self._status, self._is_late = call, None, False
            self._last_used = time.monotonic()
            threading.Thread(target=self._watch, args=(call,), daemon=True).start()
        except (AttributeError, TypeError, RuntimeError) as error:
            self._free()
            raise CannotStream from error
        self._address = address

    def _wait_for(self, tag: str) -> None:
        while not (tag is _STATUS and self._status):
            event = self._call.next_event()
            if event.tag is _STATUS:
                self._status = event.batch_operations[0]
            elif event.tag is tag:
                return

    def _failure(self, address: Address) -> Error:
        status = _STATUS_NAMES.get(self._status.code(), "UNKNOWN")
        if self._is_late or status == "OK":
            return stream_ended(address.name)
        return from_status(status, self._status.details(), address.name)

    def _cancel(self) -> Any:
        """After an interrupt nothing more is safe: it may have lost one of the call's events."""
        call, self._call, self._address, self._deadline = self._call, None, None, math.inf
        if call:
            call.cancel(cygrpc.StatusCode.cancelled, "CANCELLED")
        return call

    def _free(self) -> None:
        """gRPC frees a call with its last event. Until then the call accepts an empty batch."""
        call = self._cancel()
        while call and call.operate((), None):
            call.next_event()
            call.next_event()

    def _watch(self, call: Any) -> None:
        # No deadline is set nearer than this, so none passes during a sleep.
        longest_sleep = min(self._connection.timeout, SHORTEST_TIMEOUT)
        while self._call is call:
            now, deadline = time.monotonic(), self._deadline
            if now >= deadline and self._call is call:
                self._is_late, self._deadline = True, math.inf
                call.cancel(cygrpc.StatusCode.cancelled, "CANCELLED")
            elif deadline == math.inf and now - self._last_used >= STREAM_IDLE_SECONDS:
                # On another thread, since this one has to time it.
                threading.Thread(target=self.close, daemon=True).start()
            time.sleep(max(0, min(longest_sleep, deadline - now)))


_streams: weakref.WeakSet[Stream] = weakref.WeakSet()


def _close_all() -> None:
    for stream in list(_streams):
        stream.close()


# A child that closed its copy of an open call would wait for the end with no watchdog.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all)
