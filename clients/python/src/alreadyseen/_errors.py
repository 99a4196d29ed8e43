"""What a failed call raises."""

from __future__ import annotations

from typing import Any

import grpc

from alreadyseen._verdicts import Verdicts

_PLAIN_WORDS = {
    "CANCELLED": "the server dropped the call, as it does when it stops",
    "DEADLINE_EXCEEDED": "no reply came in time",
}


class Error(Exception):
    """A call failed. `status` is the name of its gRPC status, such as "NOT_FOUND".

    Batches before the failed one have been marked, so asking again would call their URLs seen.
    Their answers are kept here: `verdicts` has one for each URL of the call, UNKNOWN where none
    came, and `to_fetch` has every URL that is not known to be SEEN or INVALID.
    """

    def __init__(self, message: str, status: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.status = status
        self.verdicts = Verdicts()
        self.to_fetch: list[Any] = []


class Unavailable(Error):
    """The server did not answer in time. It may still have carried out the call."""


class CannotStream(Exception):
    """Nothing was sent, as when grpcio has changed inside. The batch goes by Add instead."""


def translate(failure: grpc.RpcError, address: str) -> Error:
    return from_status(failure.code().name, failure.details(), address)


def from_status(status: str, details: str | None, address: str) -> Error:
    details = details or status
    # Where gRPC has nothing to add, it repeats the status.
    if details.upper().replace(" ", "_") == status:
        details = _PLAIN_WORDS.get(status, "the call failed")
    if status == "UNIMPLEMENTED":
        details += "; the server may be too old for this call"
    kind = Unavailable if status in ("UNAVAILABLE", "DEADLINE_EXCEEDED") else Error
    return kind(f"{address}: {details} ({status})", status)


def stream_ended(address: str) -> Error:
    """For a stream that timed out or was closed before its reply, which gRPC has no error for."""
    return Unavailable(f"{address}: no reply on the stream", "DEADLINE_EXCEEDED")
