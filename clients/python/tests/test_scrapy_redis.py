"""The dupefilter under scrapy-redis's scheduler."""

import subprocess
import threading
from contextlib import ExitStack

import pytest
from crawling import Site, Worker, crawl, documented_settings, once, run_python, write_project
from killing import tree
from processes import wait_until

pytest.importorskip("scrapy_redis")

ITS_OWN_SET = {"DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter"}
LINKS = [f"/{n}" for n in range(20)]
STOP_EARLY = {"CLOSESPIDER_PAGECOUNT": 3, "CONCURRENT_REQUESTS": 1}


@pytest.fixture
def shared_queue(tmp_path_factory):
    """The settings for a Redis of the test's own."""
    path = tmp_path_factory.mktemp("redis") / "socket"
    command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(path.exists)
        settings = documented_settings("Several workers with scrapy-redis")
        del settings["DUPEFILTER_CLASS"]  # The default in these tests, which some replace.
        yield settings | {"REDIS_URL": f"unix://{path}"}
        process.kill()


def test_three_workers_share_the_work_and_fetch_each_page_once(server, shared_queue, tmp_path):
    pages = tree(600)
    settings = {"SPIDER": "Patient", "STOP_FILE": "stop", "CONCURRENT_ITEMS": 1, **shared_queue}
    with Site(pages) as site, ExitStack() as stack:
        starts = ["", "", f"{site.url}/start"]
        workers = [stack.enter_context(Worker(server, start, **settings)) for start in starts]
        # No worker may run off with the site before the others are up. "Spider opened" is logged
        # before the scheduler opens, and the first line of statistics after.
        site.on_fetch = lambda path: (
            path == "/start"
            and wait_until(lambda: all("Crawled 0 pages" in worker.log for worker in workers))
        )
        wait_until(lambda: len(site.fetches) == len(pages))
        (tmp_path / "stop").touch()
        shares = [worker.finish().stats["item_scraped_count"] for worker in workers]
    assert site.fetches == dict.fromkeys(pages, 1)
    assert sum(shares) == 601 and min(shares) > 30


def test_neither_the_filter_nor_the_queue_is_ever_emptied(server, shared_queue):
    server.ask("Note", ["https://example.org/of-another-crawl"])
    settings = {**shared_queue, "SCHEDULER_PERSIST": False, "SCHEDULER_FLUSH_ON_START": True}
    with Site({"/start": LINKS}) as site:
        crawl(server, site, "closespider_pagecount", **settings, **STOP_EARLY)
        assert "queue in Redis is kept" in crawl(server, site, **settings).log
        worker = crawl(server, site, SPIDER="Flusher", **shared_queue)
    assert site.fetches == once("/start", "/start", *LINKS)
    assert "The filter is not cleared" in worker.log
    assert server.ask("Contains", ["https://example.org/of-another-crawl"]) == ["SEEN"]


@pytest.mark.parametrize(
    ("dupefilter", "lost"), [(ITS_OWN_SET, {"/b"}), ({}, set())], ids=["its-set", "ours"]
)
def test_a_page_under_way_when_a_worker_is_killed(server, shared_queue, dupefilter, lost):
    killed = threading.Event()
    pages = {"/start": ["/a"], "/a": ["/b"], "/b": []}
    with Site(pages, lambda path: path == "/a" and killed.wait(120)) as site:
        with Worker(server, f"{site.url}/start", **shared_queue, **dupefilter):
            wait_until(lambda: "/a" in site.log)
        killed.set()
        crawl(server, site, **shared_queue, **dupefilter)
    assert pages.keys() - site.fetches.keys() == lost


def test_a_redirect_keeps_its_history_across_a_kill(server, shared_queue):
    killed = threading.Event()

    def log_in(path):
        if path == "/login":
            killed.wait(120)
            site.pages["/a"] = ["/b"]

    pages = {"/start": ["/a"], "/a": ("redirect", "/login"), "/login": ("redirect", "/a")}
    with Site(pages, log_in) as site:
        with Worker(server, f"{site.url}/start", **shared_queue):
            wait_until(lambda: "/login" in site.log)
        killed.set()
        crawl(server, site, **shared_queue)
    assert "/b" in site.log


def test_a_half_done_crawl_moves_over_with_nothing_fetched_again(server, shared_queue):
    links = [*(f"{link}?b=1&a=2" for link in LINKS), "POST /form x"]
    with Site({"/start": links, **dict.fromkeys(links, links)}) as site:
        crawl(server, site, "closespider_pagecount", **shared_queue, **STOP_EARLY, **ITS_OWN_SET)
        project = write_project(server, **shared_queue)
        done = run_python(project, "alreadyseen.scrapy", "import-redis", "second", check=False)
        assert "Redis has no set 'second:dupefilter'" in done.stderr
        report = run_python(project, "alreadyseen.scrapy", "import-redis", "follower").stdout
        exec(report.partition("Set ")[2], {}, shared_queue)
        crawl(server, site, **shared_queue)
    assert site.fetches == once("/start", *links)
