"""The servers under test, on loopback, and what their processes use."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import grpc
from workload import ROOT, field

BINARY = ROOT / "build/alreadyseen"
REDIS_SERVER = os.environ.get("REDIS_SERVER", "redis-server")
NEW, SEEN = 1, 2
VERDICTS_FIELD, POSITION_FIELD = 1, 20

request_numbers = itertools.count()


def cpu_ns(pid: int) -> int:
    """User plus system time, of all the process's threads."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime_ns(clock.value)


def memory_bytes(pid: int, kind: str) -> int:
    """`kind` is VmRSS for now, or VmHWM for the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.split(f"{kind}:")[1].split()[0])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def as_batch(uris: bytes, name: str) -> bytes:
    request_id = b"%032x" % next(request_numbers)
    return b"".join([field(1, name.encode()), uris, field(4, request_id)])


def read_varint(message: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = shift = 0
    while True:
        number |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if message[at - 1] < 0x80:
            return number, at


def byte_fields(reply: bytes) -> dict[int, bytes]:
    """The length-delimited fields of a Verdicts message, whose other fields are varints."""
    fields, at = {}, 0
    while at < len(reply):
        tag, at = read_varint(reply, at)
        size, at = read_varint(reply, at)
        if tag & 7 == 2:
            fields[tag >> 3], at = reply[at : at + size], at + size
    return fields


def verdicts(reply: bytes) -> bytes:
    """One byte for each URL, from a Verdicts message."""
    return byte_fields(reply)[VERDICTS_FIELD]


class Server:
    """`alreadyseen serve` with its default settings, and so with its journal on."""

    def __init__(self, data_dir: str, *flags: str, binary: Path = BINARY) -> None:
        self.command = [str(binary), "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir]
        self.command += flags
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True)
        self.log = ""
        while not (serving := re.search(r"serving on (\S+)", self.log)):
            line = self.process.stderr.readline() if self.process.stderr else ""
            if not line:
                raise RuntimeError(self.log)
            self.log += line
        self.address = serving.group(1)
        self.channel = grpc.insecure_channel(self.address)
        self.add = self.method("alreadyseen.v1.UriUniqFilter/Add")

    def kill(self) -> None:
        self.channel.close()
        self.process.kill()
        self.process.communicate()

    def method(self, name: str) -> Callable[[bytes], bytes]:
        call: Callable[[bytes], bytes] = self.channel.unary_unary(f"/{name}")
        return call

    def run(self, *arguments: str) -> None:
        command = [str(BINARY), *arguments, "--address", self.address]
        subprocess.run(command, check=True, capture_output=True)

    def send(self, uris: bytes) -> bytes:
        return verdicts(self.add(as_batch(uris, "default")))

    def cost(
        self, batches: Iterable[bytes], name: str = "default", pipelined: bool = False
    ) -> tuple[float, int]:
        """CPU nanoseconds for each URL, syncing the journal included; and how many were new."""
        total = new = 0
        requests = (as_batch(uris, name) for uris in batches)
        stream = self.channel.stream_stream("/alreadyseen.v1.UriUniqFilter/AddStream")
        before = cpu_ns(self.process.pid)
        for reply in stream(requests) if pipelined else map(self.add, requests):
            answers = verdicts(reply)
            total += len(answers)
            new += answers.count(NEW)
        self.method("alreadyseen.v1.Admin/Flush")(b"")
        return (cpu_ns(self.process.pid) - before) / total, new

    def memory_bytes(self, kind: str) -> int:
        return memory_bytes(self.process.pid, kind)


@contextlib.contextmanager
def alreadyseen(*flags: str, binary: Path = BINARY) -> Iterator[Server]:
    # Under build/, because the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=BINARY.parent) as data_dir:
        server = Server(data_dir, *flags, binary=binary)
        try:
            yield server
        finally:
            server.kill()


class Redis:
    """A Redis that stores nothing on disk."""

    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self.process = process
        self.address = f"127.0.0.1:{port}"
        self.connection = connect(port, process)

    def cost(self, commands: list[bytes], url_count: int, pipelined: bool) -> tuple[float, int]:
        """The same figures as Server.cost."""
        new = 0
        before = cpu_ns(self.process.pid)
        if pipelined:
            threading.Thread(target=send_all, args=(self.connection, commands)).start()
        with self.connection.makefile("rb") as replies:
            for command in commands:
                if not pipelined:
                    self.connection.sendall(command)
                new += int(replies.readline()[1:])
        return (cpu_ns(self.process.pid) - before) / url_count, new


@contextlib.contextmanager
def redis() -> Iterator[Redis]:
    port = free_port()
    arguments = [REDIS_SERVER, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        try:
            server = Redis(process, port)
            with server.connection:
                yield server
        finally:
            process.kill()


def sadd_cost(commands: list[bytes], url_count: int) -> tuple[float, int]:
    with redis() as server:
        return server.cost(commands, url_count, pipelined=False)


def send_all(connection: socket.socket, commands: list[bytes]) -> None:
    for command in commands:
        connection.sendall(command)


def connect(port: int, process: subprocess.Popen[bytes]) -> socket.socket:
    while process.poll() is None:
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))
        time.sleep(0.02)
    raise RuntimeError(f"{process.args!r} did not start")
