"""The blocking client."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, overload

from alreadyseen import _methods as methods
from alreadyseen._admin import Admin
from alreadyseen._channel import Channel
from alreadyseen._connection import Connection
from alreadyseen._job import Job, Url, chunks
from alreadyseen._merger import Merger
from alreadyseen._resend import ask, ask_keys, ask_to_forget_site
from alreadyseen._times import Age, Time
from alreadyseen._verdicts import Verdicts, decode
from alreadyseen.v1 import alreadyseen_pb2 as pb


class Client(Connection):
    """One filter on a server or a cluster. Threads may share it; make it after any fork.

    The `new` and `add` calls of concurrent threads are merged into one batch.

    Each method takes any iterable of URLs, sends it in batches, and resends a batch while the
    server is away. With `keys=True` the items are not canonicalized. With `base` they are the
    raw links of the page at that URL. With `max_age`, on a filter that keeps times, a URL that was
    last marked longer ago counts as unseen.
    """

    def _prepare(self) -> None:
        self._channel = Channel(self)
        self._merger = Merger(self._channel)
        self.admin = Admin(self._channel)

    @overload
    def new(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: None = None,
        max_age: Age | None = None,
    ) -> list[Url]: ...

    @overload
    def new(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None,
        max_age: Age | None = None,
    ) -> list[str]: ...

    def new(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        max_age: Age | None = None,
    ) -> list[Any]:
        """Marks the URLs seen, and returns those to fetch: all but the SEEN and the INVALID.

        With a base it returns absolute URLs. Without one, the first INVALID URL, such as a
        relative link, is logged as a warning.
        """
        return self._add(Job(self, urls, keys, base, max_age)).to_fetch()

    def iter_new(
        self, urls: Iterable[Url], *, keys: bool = False, max_age: Age | None = None
    ) -> Iterator[Url]:
        """`new` for input of any length. It reads and marks one batch ahead of the caller."""
        for chunk in chunks(urls, self.batch_size):
            yield from self.new(chunk, keys=keys, max_age=max_age)

    def add(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        max_age: Age | None = None,
    ) -> Verdicts:
        """Marks the URLs seen. Of all callers that add one URL, at most one is told NEW."""
        return self._add(Job(self, urls, keys, base, max_age)).verdicts

    def add_stream(
        self, groups: Iterable[Iterable[Url]], *, keys: bool = False, max_age: Age | None = None
    ) -> Iterator[Verdicts]:
        """`add` for each group of URLs. A group is sent when its turn comes."""
        for urls in groups:
            yield self.add(urls, keys=keys, max_age=max_age)

    def add_force(
        self, urls: Iterable[Url], *, keys: bool = False, base: str | None = None
    ) -> Verdicts:
        """`add` with FORCED in place of SEEN. Restarts each URL's recrawl window."""
        return self._run(methods.ADD_FORCE, Job(self, urls, keys, base)).verdicts

    def note(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        times: Iterable[Time | None] | None = None,
    ) -> Verdicts:
        """Marks URLs that were fetched some other way: now, or each at its one of `times`."""
        return self._run(methods.NOTE, Job(self, urls, keys, base, times=times)).verdicts

    def forget(
        self, urls: Iterable[Url], *, keys: bool = False, base: str | None = None
    ) -> Verdicts:
        """Makes the next add of each URL NEW. Answers FORGOTTEN, or NEW if it was unseen."""
        return self._run(methods.FORGET, Job(self, urls, keys, base)).verdicts

    def forget_site(self, host: str, path_prefix: str = "") -> None:
        """Makes every URL of a host and its subdomains new again, or those under a path."""
        self._channel.run(ask_to_forget_site(self, host, path_prefix))

    def contains(
        self,
        urls: Iterable[Url],
        *,
        keys: bool = False,
        base: str | None = None,
        max_age: Age | None = None,
        times: bool = False,
    ) -> Verdicts:
        """Answers NEW or SEEN, and marks nothing. `times` asks when each was last marked."""
        return self._run(methods.CONTAINS, Job(self, urls, keys, base, max_age), times).verdicts

    def canonicalize(self, urls: Iterable[Url], *, base: str | None = None) -> list[str | None]:
        """The key that the filter gives each URL, or None for an invalid one. Marks nothing."""
        keys: list[str | None] = []
        for inputs in Job(self, urls, base=base).batches:
            keys += self._channel.run(ask_keys(self, inputs.as_batch(self.filter)))
        return keys

    def count(self) -> pb.Counts:
        return self._channel.call(methods.COUNT, pb.FilterName(filter=self.filter))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add(self, job: Job[Url]) -> Job[Url]:
        with job:
            for inputs in job.batches:
                job.record(self._merger.add(inputs))
        return job

    def _run(
        self, method: methods.Method[pb.Verdicts], job: Job[Url], wants_times: bool = False
    ) -> Job[Url]:
        with job:
            for inputs in job.batches:
                steps = ask(self, method, inputs.as_batch(self.filter), wants_times)
                job.record(decode(self._channel.run(steps)))
        return job
