"""A gRPC proxy that records the batches of Adds, and holds those on a stream until told."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from harness import pb


class Gate:
    """A streamed batch's fate is "pass", "lose the reply", "never reply", a status or a reply."""

    def __init__(self, server):
        self._upstream = server.uniq
        self.batches, self.methods = [], []
        self.streams = self.streams_ended = 0
        self.hidden_feature = None
        self.refuses_canonicalize = False
        self._is_open = True
        self._fates = []
        self._changed = threading.Condition()
        self._arrivals = queue.SimpleQueue()

        codec = (pb.Batch.FromString, lambda reply: reply.SerializeToString())
        handlers = {
            name: grpc.unary_unary_rpc_method_handler(partial(self._unary, name), *codec)
            for name in ("Add", "Contains", "Canonicalize")
        }
        handlers["AddStream"] = grpc.stream_stream_rpc_method_handler(self._stream, *codec)
        service = grpc.method_handlers_generic_handler("alreadyseen.v1.UriUniqFilter", handlers)
        self._server = grpc.server(ThreadPoolExecutor(8), [service])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *exception):
        self.open()
        self._server.stop(None).wait()

    def shut(self):
        self._is_open = False

    def wait_for_batch(self):
        """Returns when one more batch is held."""
        self._arrivals.get(timeout=60)

    def step(self, fate="pass"):
        """Lets the held batch go."""
        with self._changed:
            self._fates.append(fate)
            self._changed.notify_all()
            assert self._changed.wait_for(lambda: not self._fates, 60)

    def open(self, *fates):
        """The next batches meet these fates, and the rest pass."""
        with self._changed:
            self._fates += fates
            self._is_open = True
            self._changed.notify_all()

    def _forward(self, method, batch, call):
        try:
            reply = getattr(self._upstream, method)(batch)
        except grpc.RpcError as failure:
            call.abort(failure.code(), failure.details())
        if self.hidden_feature in getattr(reply, "features", ()):
            reply.features.remove(self.hidden_feature)
        return reply

    def _unary(self, method, batch, call):
        if method == "Add":
            self._record(method, batch)
        elif method == "Canonicalize" and self.refuses_canonicalize:
            call.abort(grpc.StatusCode.PERMISSION_DENIED, "scripted")
        return self._forward(method, batch, call)

    def _record(self, method, batch):
        self.methods.append(method)
        self.batches.append(batch)

    def _next_fate(self):
        with self._changed:
            if not self._is_open:
                self._arrivals.put(None)
            self._changed.wait_for(lambda: self._fates or self._is_open)
            self._changed.notify_all()
            return self._fates.pop(0) if self._fates else "pass"

    def _stream(self, batches, call):
        self.streams += 1
        for batch in batches:
            self._record("AddStream", batch)
            fate = self._next_fate()
            if isinstance(fate, pb.Verdicts):
                yield fate
                continue
            if fate.isupper():
                call.abort(grpc.StatusCode[fate], "scripted")
            reply = self._forward("Add", batch, call)
            if fate == "lose the reply":
                call.abort(grpc.StatusCode.UNAVAILABLE, "scripted")
            if fate == "pass":
                yield reply
        self.streams_ended += 1
