"""The asyncio client."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from functools import cached_property
from typing import Any, TypeVar, overload

from alreadyseen import _methods as methods
from alreadyseen._admin import Admin, AsyncAdmin
from alreadyseen._async_channel import AsyncChannel
from alreadyseen._async_merger import AsyncMerger
from alreadyseen._channel import Channel
from alreadyseen._connection import Connection
from alreadyseen._job import Job, Url, chunks
from alreadyseen._resend import ask, ask_keys, ask_to_forget_site
from alreadyseen._times import Age, Time
from alreadyseen._verdicts import Verdicts, decode
from alreadyseen.v1 import alreadyseen_pb2 as pb

T = TypeVar("T")


async def _each(items: Iterable[T] | AsyncIterable[T]) -> AsyncIterator[T]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item


async def _chunks(urls: Iterable[Url] | AsyncIterable[Url], size: int) -> AsyncIterator[list[Url]]:
    if not isinstance(urls, AsyncIterable):
        for chunk in chunks(urls, size):
            yield chunk
        return
    chunk = []
    async for url in urls:
        chunk.append(url)
        if len(chunk) == size:
            yield chunk
            chunk = []
    yield chunk


class AsyncClient(Connection):
    """Client's methods as coroutines. Tasks of one event loop may share it.

    A cancelled call may have marked its URLs, and their verdicts are lost with it.
    """

    def _prepare(self) -> None:
        self._admin_channel = Channel(self)
        self.admin = AsyncAdmin(Admin(self._admin_channel))

    @cached_property
    def _channel(self) -> AsyncChannel:
        # Made at the first call, because the client may be made before its event loop runs.
        return AsyncChannel(self)

    @cached_property
    def _merger(self) -> AsyncMerger:
        return AsyncMerger(self._channel)

    @overload
    async def new(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: None = None,
        max_age: Age | None = None,
    ) -> list[Url]: ...

    @overload
    async def new(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None,
        max_age: Age | None = None,
    ) -> list[str]: ...

    async def new(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        max_age: Age | None = None,
    ) -> list[Any]:
        return (await self._add(Job(self, urls, keys, base, max_age))).to_fetch()

    async def iter_new(
        self,
        urls: Iterable[Url] | AsyncIterable[Url],
        *,
        keys: bool = False,
        max_age: Age | None = None,
    ) -> AsyncIterator[Url]:
        async for chunk in _chunks(urls, self.batch_size):
            for url in await self.new(chunk, keys=keys, max_age=max_age):
                yield url

    async def add(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        max_age: Age | None = None,
    ) -> Verdicts:
        return (await self._add(Job(self, urls, keys, base, max_age))).verdicts

    async def add_stream(
        self,
        groups: Iterable[Iterable[Url]] | AsyncIterable[Iterable[Url]],
        *,
        keys: bool = False,
        max_age: Age | None = None,
    ) -> AsyncIterator[Verdicts]:
        async for urls in _each(groups):
            yield await self.add(urls, keys=keys, max_age=max_age)

    async def add_force(
        self, urls: Iterable[Url], *, keys: bool = False, base: str | None = None
    ) -> Verdicts:
        return (await self._run(methods.ADD_FORCE, Job(self, urls, keys, base))).verdicts

    async def note(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        times: Iterable[Time | None] | None = None,
    ) -> Verdicts:
        return (await self._run(methods.NOTE, Job(self, urls, keys, base, times=times))).verdicts

    async def forget(
        self, urls: Iterable[Url], *, keys: bool = False, base: str | None = None
    ) -> Verdicts:
        return (await self._run(methods.FORGET, Job(self, urls, keys, base))).verdicts

    async def forget_site(self, host: str, path_prefix: str = "") -> None:
        await self._channel.run(ask_to_forget_site(self, host, path_prefix))

    async def contains(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        max_age: Age | None = None,
        times: bool = False,
    ) -> Verdicts:
        return (
            await self._run(methods.CONTAINS, Job(self, urls, keys, base, max_age), times)
        ).verdicts

    async def canonicalize(
        self, urls: Iterable[Url], *, base: str | None = None
    ) -> list[str | None]:
        keys: list[str | None] = []
        for inputs in Job(self, urls, base=base).batches:
            keys += await self._channel.run(ask_keys(self, inputs.as_batch(self.filter)))
        return keys

    async def count(self) -> pb.Counts:
        return await self._channel.call(methods.COUNT, pb.FilterName(filter=self.filter))

    async def close(self) -> None:
        self._admin_channel.close()
        await self._merger.close()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _add(self, job: Job[Url]) -> Job[Url]:
        with job:
            for inputs in job.batches:
                job.record(await self._merger.add(inputs))
        return job

    async def _run(
        self, method: methods.Method[pb.Verdicts], job: Job[Url], wants_times: bool = False
    ) -> Job[Url]:
        with job:
            for inputs in job.batches:
                steps = ask(self, method, inputs.as_batch(self.filter), wants_times)
                job.record(decode(await self._channel.run(steps)))
        return job
