"""Kills a Scrapy worker again and again, on a site where each lost request loses pages."""

import random
import time

from crawling import Site, Worker
from processes import wait_until


def tree(size):
    """Each page is the only way to three more. Of every ten, one is a POST and one has moved.

    Pages also link back to a few that lie on the way to them, as a site's navigation does.
    """

    def link(n):
        return {3: f"POST /form {n}", 7: f"/old/{n}"}.get(n % 10, f"/{n}")

    pages = {"/start": [link(0)]}
    for n in range(size):
        children = [link(child) for child in range(3 * n + 1, 3 * n + 4) if child < size]
        links = [*children, link(0), link(max(n - 1, 0) // 3)]
        if n % 10 == 7:
            pages[link(n)], pages[f"/{n}"] = ("redirect", f"/{n}"), links
        else:
            pages[link(n)] = links
    return pages


def crawl_with_kills(server, size, kills, seed, **settings):
    """Asserts that no page is lost, and returns how many fetches were repeats."""
    chance = random.Random(seed)
    pages = tree(size)
    # More than any page yields. Scrapy's default of 100 doubles the time of a crawl.
    settings = {"CONCURRENT_ITEMS": 8, **settings}
    # Kills fall in the first four fifths, so that the crawl cannot end before the last of them.
    marks = sorted(chance.sample(range(len(pages) * 4 // 5), kills))
    with Site(pages) as site:
        for number, mark in enumerate(marks):
            with Worker(server, f"{site.url}/start", **settings) as worker:
                if number % 5 == 1:  # While it takes up what the last one left.
                    wait_until(lambda: "Spider opened" in worker.log)
                else:
                    target = max(mark, len(site.fetches) + 1)
                    wait_until(lambda: len(site.fetches) >= target)  # noqa: B023
                time.sleep(chance.uniform(0, 0.03))
                assert worker.process.poll() is None, worker.log
            assert " ERROR: " not in worker.log, worker.log
        with Worker(server, f"{site.url}/start", **settings) as worker:
            worker.finish()
    fetches = site.fetches
    assert fetches.keys() == pages.keys()
    del fetches["/start"]  # Every run fetches it.
    return fetches.total() - len(fetches)
