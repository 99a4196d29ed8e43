"""The server's methods: their paths, shapes and reply types."""

from __future__ import annotations

from dataclasses import dataclass
from operator import methodcaller
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

from alreadyseen.v1 import alreadyseen_pb2 as pb

Reply = TypeVar("Reply", bound=Message)

_WORKER = "/alreadyseen.v1.UriUniqFilter/"
_ADMIN = "/alreadyseen.v1.Admin/"

# An unused stream is closed after this long, since nothing tells its client if it has broken.
STREAM_IDLE_SECONDS = 1.0


@dataclass(frozen=True)
class Method(Generic[Reply]):
    path: str
    reply: type[Reply]
    shape: str = "unary_unary"
    # Statuses that are passing troubles for other methods, but that waiting does not lift here.
    final_statuses: tuple[str, ...] = ()

    def on(self, channel: Any) -> Any:
        """gRPC's callable for this method, on a blocking or an asyncio channel."""
        encode = methodcaller("SerializeToString")
        return getattr(channel, self.shape)(self.path, encode, self.reply.FromString)


ADD = Method(_WORKER + "Add", pb.Verdicts)
ADD_STREAM = Method(_WORKER + "AddStream", pb.Verdicts, "stream_stream")
ADD_FORCE = Method(_WORKER + "AddForce", pb.Verdicts)
NOTE = Method(_WORKER + "Note", pb.Verdicts)
FORGET = Method(_WORKER + "Forget", pb.Verdicts)
CONTAINS = Method(_WORKER + "Contains", pb.Verdicts)
COUNT = Method(_WORKER + "Count", pb.Counts)
CANONICALIZE = Method(_WORKER + "Canonicalize", pb.CanonicalKeys)
FORGET_SITE = Method(
    _WORKER + "ForgetSite", pb.ForgetSiteReply, final_statuses=("RESOURCE_EXHAUSTED",)
)

CREATE_FILTER = Method(_ADMIN + "CreateFilter", pb.Filter)
UPDATE_FILTER = Method(_ADMIN + "UpdateFilter", pb.Filter)
GET_FILTER = Method(_ADMIN + "GetFilter", pb.Filter)
LIST_FILTERS = Method(_ADMIN + "ListFilters", pb.FilterList)
TOP_HOSTS = Method(_ADMIN + "TopHosts", pb.HostList)
CLEAR_FILTER = Method(_ADMIN + "ClearFilter", pb.Filter)
DROP_FILTER = Method(_ADMIN + "DropFilter", pb.DropFilterReply)
FLUSH = Method(_ADMIN + "Flush", pb.FlushReply)
SNAPSHOT = Method(_ADMIN + "Snapshot", pb.SnapshotInfo)
LIST_SNAPSHOTS = Method(_ADMIN + "ListSnapshots", pb.SnapshotList)
RESTORE = Method(_ADMIN + "Restore", pb.Filter)
DELETE_SNAPSHOT = Method(_ADMIN + "DeleteSnapshot", pb.DeleteSnapshotReply)
EXPORT_SNAPSHOT = Method(_ADMIN + "ExportSnapshot", pb.SnapshotChunk, "unary_stream")
IMPORT_SNAPSHOT = Method(_ADMIN + "ImportSnapshot", pb.Filter, "stream_unary")
