"""Stands between clients and one front end, and holds, repeats and loses their batches."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import grpc

BATCH_METHODS = ("Add", "Forget", "Contains")
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.use_local_subchannel_pool", 1),
]
LONGEST_DELAY = 4
TROUBLES = ("held", "repeated", "reply lost")


class Gateway(grpc.GenericRpcHandler):
    def __init__(self, front_end_address, seed, catch):
        """`catch` gets each request, and a function to deliver it later if it returns True."""
        self.catch = catch
        self.trouble_rate = 0.0
        self.counts = Counter()
        self._random = random.Random(seed)
        self._timers = []
        self._channel = grpc.insecure_channel(front_end_address, CHANNEL_OPTIONS)
        self._server = grpc.server(ThreadPoolExecutor(32), [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def service(self, details):
        if not details.method.endswith("/AddStream"):
            return grpc.unary_unary_rpc_method_handler(partial(self._relay, details.method))
        # Each batch goes on as a call of its own, so that it can be held after the stream ends.
        add = details.method.removesuffix("Stream")
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: (self._relay(add, request, context) for request in requests)
        )

    def _relay(self, method, request, context):
        send = self._channel.unary_unary(method)
        if self.catch(method, request, lambda: self._deliver(send, request)):
            context.abort(grpc.StatusCode.UNAVAILABLE, "the connection broke")
        name, trouble = method.rpartition("/")[2], None
        if name in BATCH_METHODS and self._random.random() < self.trouble_rate:
            trouble = self._random.choice(TROUBLES)
            self.counts[f"{name} {trouble}"] += 1
        if trouble in ("held", "repeated"):
            self._send_later(send, request)
        try:
            # The client's deadline is not passed on, so a frozen front end takes it late.
            reply = None if trouble == "held" else send(request, timeout=60)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        if trouble in ("held", "reply lost"):
            context.abort(grpc.StatusCode.UNAVAILABLE, "the connection broke")
        return reply

    def _deliver(self, send, request):
        with suppress(grpc.RpcError):
            send(request, timeout=60)

    def _send_later(self, send, request):
        delay = self._random.uniform(0.05, LONGEST_DELAY)
        timer = threading.Timer(delay, self._deliver, (send, request))
        timer.start()
        self._timers.append(timer)

    def deliver_all(self):
        while self._timers:
            self._timers.pop().join()

    def close(self):
        self._server.stop(None).wait()
        self.deliver_all()
        self._channel.close()
