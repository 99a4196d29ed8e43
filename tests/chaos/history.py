"""What every caller asked and was told, and the check that each SEEN had a right to be said.

A SEEN is right only if some caller was told to fetch the URL (NEW, or UNKNOWN, or an error), or a
Restore brought it back, and no acknowledged Forget, ForgetSite, Clear or Restore came wholly
between that and the SEEN. An Add that was answered SEEN gives no such right. So this also catches a
URL that was marked while nobody was told to fetch it.

Calls that overlap may have taken effect in either order, and one whose outcome is not known may
take effect at any later time.
"""

import math
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate

NEVER = math.inf
# Every URL is of the one site.
WIPES = ("clear", "restore", "forget site")


@dataclass(frozen=True)
class Event:
    call: str
    outcome: str  # A verdict, or for a call on the whole filter OK or UNKNOWN.
    start: float
    end: float
    snapshot: "Event | None" = None  # The one that a Restore was of.

    @property
    def settled(self):
        """When it can no longer take effect."""
        return NEVER if self.outcome == "UNKNOWN" else self.end

    def __str__(self):
        return f"{self.start:9.3f} to {self.end:9.3f}  {self.call} {self.outcome}"


class History:
    """Threads may record at once. Check it when they have finished."""

    def __init__(self):
        self._origin = time.monotonic()
        self._of_urls = []
        self._of_filter = []

    def now(self):
        return time.monotonic() - self._origin

    def record(self, call, urls, verdicts, start, end):
        events = {verdict: Event(call, verdict, start, end) for verdict in verdicts}
        self._of_urls += [(url, events[v]) for url, v in zip(urls, verdicts, strict=True)]

    def record_on_filter(self, event):
        self._of_filter.append(event)

    def urls(self):
        return sorted({url for url, _ in self._of_urls})

    def totals(self):
        events = [event for _, event in self._of_urls] + self._of_filter
        return Counter(f"{event.call} {event.outcome}" for event in events)

    def false_seens(self):
        """For each URL that had one, an account of its calls."""
        by_url = defaultdict(list)
        for url, event in self._of_urls:
            by_url[url].append(event)
        wipes = _Unmarks(e for e in self._of_filter if e.call in WIPES)
        restores = _bound_failures([e for e in self._of_filter if e.call == "restore"])
        accounts = []
        for url, events in by_url.items():
            may_be_seen = _rights(events, wipes, restores)
            wrong = [e for e in events if e.outcome == "SEEN" and not may_be_seen(e)]
            if wrong:
                accounts.append(self._account(url, events, min(wrong, key=lambda e: e.end)))
        return accounts

    def _account(self, url, events, wrong):
        first = min(event.start for event in events)
        near = events + [event for event in self._of_filter if event.end > first]
        before = sorted((e for e in near if e.start <= wrong.end), key=lambda e: e.start)
        return "\n".join([url, *(f"{e}{' <-- false' * (e is wrong)}" for e in before[-15:])])


class _Unmarks:
    """Those of some Forgets, Clears or Restores that were acknowledged."""

    def __init__(self, events):
        done = sorted((e for e in events if e.settled != NEVER), key=lambda event: event.end)
        self._ends = [event.end for event in done]
        self._latest_starts = list(accumulate((e.start for e in done), max, initial=-math.inf))

    def latest_start_before(self, time):
        """Of those that had ended by that time."""
        return self._latest_starts[bisect_left(self._ends, time)]


def _bound_failures(restores):
    """A Restore that failed cannot take effect after a later one has succeeded."""

    def bound(failed):
        later = [r.start for r in restores if r.outcome == "OK" and r.start > failed.end]
        return replace(failed, outcome="OVER", end=min(later) - 1e-9) if later else failed

    return [restore if restore.outcome == "OK" else bound(restore) for restore in restores]


def _rights(events, wipes, restores):
    """A function that says whether one URL may have been seen during a call."""
    forgets = _Unmarks(event for event in events if event.call == "forget")
    marks = [e for e in events if e.call == "add" and e.outcome in ("NEW", "UNKNOWN")]

    def may_be_seen(read):
        since = max(unmarks.latest_start_before(read.start) for unmarks in (forgets, wipes))

        def stands(mark):
            return mark.start <= read.end and mark.settled >= since

        return any(map(stands, marks))

    # In order of time, because a snapshot may hold what an earlier Restore brought back.
    for restore in sorted(restores, key=lambda event: event.start):
        if may_be_seen(restore.snapshot):
            marks.append(restore)
    return may_be_seen
