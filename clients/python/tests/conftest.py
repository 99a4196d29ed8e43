"""Fixtures: the real server from the end-to-end harness, and either client behind one face."""

import asyncio
import inspect
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[1] / "src"
E2E = SOURCE.parents[2] / "tests/e2e"
sys.path[1:1] = [str(SOURCE), str(E2E)]

import alreadyseen  # noqa: E402

pytest.register_assert_rewrite("callers")

# protobuf allows one definition of a message in a process, so the harness is given the package's.
sys.modules["alreadyseen_pb2"] = alreadyseen.v1.alreadyseen_pb2

from callers import Tasks, Threads  # noqa: E402
from gate import Gate  # noqa: E402

_e2e_fixtures = runpy.run_path(str(E2E / "conftest.py"))
backend, serve, server = (_e2e_fixtures[name] for name in ("backend", "serve", "server"))


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith("ALREADYSEEN_") and not name.startswith("ALREADYSEEN_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def fresh_workers(monkeypatch):
    """Each Scrapy worker starts and ends an interpreter of its own, with its own hash seed."""
    monkeypatch.setattr("crawling.Worker.launch", subprocess.Popen)


class Awaited:
    """Makes an AsyncClient look like a Client."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if name == "admin":
            return Awaited(member, self._loop)
        if inspect.isasyncgenfunction(member):
            return lambda *arguments, **options: self._iterate(member(*arguments, **options))
        return lambda *arguments, **options: self._wait(member(*arguments, **options))

    def _wait(self, awaitable):
        return self._loop.run_until_complete(awaitable)

    def _iterate(self, generator):
        with suppress(StopAsyncIteration):
            while True:
                yield self._wait(generator.__anext__())


@pytest.fixture(scope="session")
def loop():
    loop = asyncio.new_event_loop()
    yield loop
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, loop):
    clients = []

    def make(*arguments, **options):
        if request.param == "blocking":
            clients.append(alreadyseen.Client(*arguments, **options))
        else:
            clients.append(Awaited(alreadyseen.AsyncClient(*arguments, **options), loop))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def client(server, connect):
    return connect(server.address)


@pytest.fixture(params=[Threads, Tasks])
def kind(request):
    return request.param


@pytest.fixture
def gate(server):
    with Gate(server) as gate:
        yield gate


@pytest.fixture
def start(kind, gate):
    started = []

    def make(address=gate.address, **options):
        started.append(kind(address, **options))
        return started[-1]

    yield make
    gate.open()
    for callers in started:
        callers.close()
        if kind is Tasks:
            callers.stop()
