"""What becomes of marked requests when a worker is killed, or stops early."""

import shutil
import threading

import pytest
from crawling import STOCK, Site, Worker, both_ways, crawl, once
from killing import crawl_with_kills
from lossy_proxy import LossyProxy
from processes import wait_until

LINKS = [f"/{n}" for n in range(20)]
STOP_EARLY = {"CLOSESPIDER_PAGECOUNT": 3, "CONCURRENT_REQUESTS": 1}


def kill_at(server, site, path, **settings):
    """Kills a worker while it waits for that page."""
    killed = threading.Event()
    site.on_fetch = lambda fetched: fetched == path and killed.wait(120)
    before = site.log.count(path)
    with Worker(server, f"{site.url}/start", **settings) as worker:
        wait_until(lambda: site.log.count(path) > before)
    killed.set()
    return worker


@both_ways
def test_kills_at_random_moments_lose_no_page(server, way):
    kills = 3
    repeats = crawl_with_kills(server, 300, kills, seed=1, JOBDIR="job", **way)
    assert repeats < 100 * kills


def test_scrapys_own_dupefilter_does_lose_pages_to_a_kill(server):
    """So the other tests here do not pass thanks to Scrapy."""
    with Site({"/start": ["/a"], "/a": LINKS}) as site:
        kill_at(server, site, LINKS[-1], JOBDIR="stock", CONCURRENT_REQUESTS=1, **STOCK)
        site.pages["/start"] = []
        crawl(server, site, errors=None, JOBDIR="stock", **STOCK)
    assert site.fetches.keys() < site.pages.keys() | set(LINKS)


@both_ways
def test_a_kill_between_the_mark_and_its_reply_loses_nothing(server, way):
    def kill_once_marked():
        while server.ask("Contains", [f"{site.url}/a"]) == ["NEW"]:
            yield "pass"
        worker.kill()
        yield "cut"

    pages = {"/start": ["/a", "POST /form x"], "/a": ["/b"]}
    with Site(pages) as site, LossyProxy(server.address, kill_once_marked()) as proxy:
        settings = {"JOBDIR": "job", **way}
        start = f"{site.url}/start"
        with Worker(server, start, ALREADYSEEN_ADDRESS=proxy.address, **settings) as worker:
            wait_until(lambda: proxy.lost)
        assert "/a" not in site.log
        # The links cannot be found again, and the second run marks those that the first did not.
        pages["/start"], pages["/b"] = [], ["/a", "POST /form x"]
        crawl(server, site, **settings)
    assert sorted(link for link in site.log if link != "/start") == ["/a", "/b", "POST /form x"]


def test_a_killed_worker_with_no_jobdir_loses_nothing_but_what_cannot_be_pickled(server):
    with Site({"/start": [*LINKS, "lambda:/odd"]}) as site:
        worker = kill_at(server, site, "/odd")
        assert "/odd> cannot be saved" in worker.log
        site.pages["/start"] = []
        worker = crawl(server, site, errors=1)
    assert site.fetches.keys() == {"/start", "/odd", *LINKS}
    assert f"lost 1 requests that could not be pickled, such as {site.url}/odd" in worker.log
    assert server.ask("Contains", [f"{site.url}/odd"]) == ["NEW"]


def test_an_early_stop_with_no_jobdir_is_an_error_and_the_next_run_finishes_the_crawl(server):
    with Site({"/start": [*LINKS, "unfiltered:/twice"]}) as site:
        worker = crawl(server, site, "closespider_pagecount", errors=1, **STOP_EARLY)
        left = len(LINKS) + 3 - len(site.log)
        assert f"{left} requests were queued as new but not fetched" in worker.log
        site.pages["/start"] = []
        # Adding a JOBDIR now does not strand them.
        assert crawl(server, site, JOBDIR="job").stats["alreadyseen/recovered"] == left
    assert site.fetches == once("/start", *LINKS, "/twice", "/twice")


def test_an_outage_with_no_jobdir_loses_nothing(serve):
    server = serve()
    pages = {"/start": LINKS, **{link: [f"{link}/child"] for link in LINKS}}
    with Site(pages, lambda path: path == LINKS[10] and server.kill()) as site:
        settings = {"ALREADYSEEN_RETRY_FOR": 0.1, "CONCURRENT_REQUESTS": 1}
        crawl(server, site, "alreadyseen_unavailable", errors=2, **settings)
        site.on_fetch = lambda path: None
        crawl(serve(), site)
    assert site.fetches == once("/start", *LINKS, *(f"{link}/child" for link in LINKS))


@pytest.mark.usefixtures("fresh_workers")
def test_a_clean_stop_resumes_from_scrapys_queue_and_a_later_kill_from_the_journal(
    server, tmp_path
):
    with Site({"/start": LINKS}) as site:
        crawl(server, site, "closespider_pagecount", JOBDIR="job", **STOP_EARLY)
        site.pages["/start"] = []
        before_the_kill = len(site.log)
        worker = kill_at(server, site, "/10", JOBDIR="job", CONCURRENT_REQUESTS=1)
        assert "Resuming crawl" in worker.log and "Took up" not in worker.log
        # Which links the first run fetches depends on how Scrapy slices its time.
        of_other_runs = {*LINKS} - {*site.log[before_the_kill:]} | {*site.log[1:before_the_kill]}
        crawl(server, site, JOBDIR="job")
    assert site.fetches.keys() == {"/start", *LINKS}
    assert {site.fetches[link] for link in of_other_runs} == {1}
    assert (tmp_path / "job/alreadyseen/queue.sqlite").stat().st_size <= 16384


def test_a_queue_that_scrapy_alone_wrote_survives_kills(server, tmp_path):
    with Site({"/start": LINKS}) as site:
        crawl(server, site, "closespider_pagecount", JOBDIR="job", **STOP_EARLY, **STOCK)
        site.pages["/start"] = []
        # As a kill leaves things while the queue is being moved into the journal.
        (tmp_path / "job/alreadyseen").mkdir()
        shutil.move(tmp_path / "job/requests.queue", tmp_path / "job/alreadyseen")
        kill_at(server, site, "/10", JOBDIR="job", CONCURRENT_REQUESTS=1)
        crawl(server, site, JOBDIR="job")
    assert site.fetches.keys() == {"/start", *LINKS}


def test_a_request_that_the_spider_cannot_read_is_kept(server, tmp_path):
    with Site({"/start": LINKS}) as site:
        crawl(server, site, "closespider_pagecount", errors=1, **STOP_EARLY)
        site.pages["/start"] = []
        worker = crawl(server, site, errors=2, SPIDER="Rewritten")
        assert "cannot be read" in worker.log and "parse_link" in worker.log
        crawl(server, site)
    assert site.fetches == once("/start", "/start", *LINKS)


def test_a_journal_that_cannot_be_written_closes_the_spider_before_anything_is_marked(server):
    links = [f"/{n}/{'x' * 1000}" for n in range(300)]
    with Site({"/start": links}) as site:
        worker = crawl(server, site, "alreadyseen_error", errors=None, FILE_SIZE_LIMIT=100_000)
        assert "cannot keep its requests" in worker.log
        crawl(server, site, CONCURRENT_ITEMS=1)
    assert site.fetches.keys() == {"/start", *links}


def test_with_nowhere_to_write_the_loss_is_counted(server, tmp_path):
    (tmp_path / ".scrapy").write_text("not a folder")
    with Site({"/start": LINKS}) as site:
        worker = crawl(server, site, "closespider_pagecount", errors=1, **STOP_EARLY)
    assert "Set a JOBDIR" in worker.log and "They are lost" in worker.log
    assert worker.stats["alreadyseen/unfetched"] == len(LINKS) + 1 - len(site.log)
