"""What the dupefilter and the middleware let through."""

import hashlib
import itertools
import re
import time
from types import SimpleNamespace

import pytest
from alreadyseen.scrapy import BatchMiddleware, DupeFilter
from certificates import WORKER, serve_guarded
from crawling import BATCHED, Site, Worker, both_ways, crawl, once
from harness import pb
from lossy_proxy import LossyProxy
from processes import wait_until
from scrapy.settings import Settings
from stand_in import StandIn

ASYNCIO = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
EPOLL = "twisted.internet.epollreactor.EPollReactor"


def create_filter(server, **spec):
    server.admin.CreateFilter(pb.FilterSpec(**{"capacity": 1000, **spec}), timeout=60)


@both_ways
def test_what_counts_as_a_duplicate(server, way):
    create_filter(server, name="news")
    distinct = ["/a", "POST /a x", "POST /a y", "PUT /a x", "GET /a x", "POST /b x"]
    duplicates = ["/a", "/a#top", "/%61", "POST /a x", "POST /a#top y", "/noted"]
    with Site({"/start": distinct + duplicates}) as site:
        server.ask("Note", [f"{site.url}/noted"], filter="news")
        settings = {"ALREADYSEEN_FILTER": "news", "DUPEFILTER_DEBUG": True, "LOG_LEVEL": "DEBUG"}
        worker = crawl(server, site, **settings, **way)
    assert site.fetches == once(*distinct)
    assert worker.stats["dupefilter/filtered"] == len(duplicates)
    assert worker.log.count("Filtered duplicate request") == len(duplicates)
    assert not re.search(r"Warning.*alreadyseen|alreadyseen.*Warning", worker.log)
    stored = f"POST {hashlib.sha256(b'x').hexdigest()} {site.url}/a".encode()
    assert server.ask("Contains", keys=[stored], filter="news") == ["SEEN"]


@both_ways
def test_a_projects_fingerprinter_decides(server, way):
    pages = {"/start": ["/a?1", "/a?2", "/a#top", "/b"], "/b": ("redirect", "/b?moved")}
    with Site(pages) as site:
        crawl(server, site, REQUEST_FINGERPRINTER_CLASS="__main__.QueryBlindFingerprinter", **way)
    assert site.fetches == once("/a?1", "/a", "/b", "/b?moved")
    assert server.ask("Contains", keys=[f"{site.url}/a".encode().hex().encode()]) == ["SEEN"]


@both_ways
def test_redirects_even_if_the_spider_copies_meta(server, way):
    create_filter(server, name="loose", canonicalization={"profile": "PROFILE_AGGRESSIVE"})
    pages = {
        "/start": ["/a?utm_source=x", "/b", "/to-b", "/c", "/loop", "/to-d"],
        "/a?utm_source=x": ("redirect", "/a"),
        "/a": ["/a", "/a?utm_source=y", "/b"],
        "/to-b": ("redirect", "/b"),
        "/c": ("redirect", "/login"),
        "/login": ("redirect", "/c?gclid=1"),
        "/loop": ("redirect", "/loop"),
        "/to-d": ("redirect", "/d"),
        "/d": ["/d"],
    }
    with Site(pages) as site:
        crawl(server, site, ALREADYSEEN_FILTER="loose", COPY_META=True, **way)
    assert site.fetches == once(
        *pages["/start"], "/a", "/login", "/c?gclid=1", "/d", *["/loop"] * 20
    )


@both_ways
def test_invalid_urls_and_a_full_filter_are_let_through_once(server, way):
    rules = {"profile": "PROFILE_HERITRIX"}
    create_filter(server, name="full", when_full="WHEN_FULL_REFUSE", canonicalization=rules)
    server.ask("Note", [f"http://example.org/{n}" for n in range(2000)], filter="full")
    too_long = "/" + "x" * 3000
    links = ["/a", too_long, f"POST {too_long} x"]
    with Site({"/start": links, "/a": links}) as site:
        worker = crawl(server, site, ALREADYSEEN_FILTER="full", URLLENGTH_LIMIT=0, **way)
    assert site.fetches == once(*links)
    assert (worker.stats["alreadyseen/full"], worker.stats["alreadyseen/invalid"]) == (1, 2)


@pytest.mark.parametrize(
    ("reactor", "way"),
    [(ASYNCIO, {}), (ASYNCIO, BATCHED), (EPOLL, BATCHED)],
    ids=["alone", "middleware-asyncio", "middleware-epoll"],
)
def test_only_what_will_be_fetched_is_asked_about_and_in_batches(server, reactor, way):
    links = [f"/{n}" for n in range(20)]
    replies = itertools.count()
    with Site({"/0": ["/too-deep"]}) as site:
        offsite = f"http://localhost:{site.server_port}/offsite"
        site.pages["/start"] = [*links * 10, offsite, "raise", "/never"]
        with LossyProxy(server.address, ("pass" for _ in replies)) as proxy:
            settings = {"ALREADYSEEN_ADDRESS": proxy.address, "TWISTED_REACTOR": reactor, **way}
            worker = crawl(server, site, errors=1, DEPTH_LIMIT=1, **settings)
    assert site.fetches == once(*links)
    assert "the callback broke" in worker.log
    assert server.uniq.Count(pb.FilterName()).added == 200
    assert next(replies) < 100
    assert worker.stats["dropped"] == 180


def test_the_middleware_wakes_the_engine_after_each_batch(server):
    pages = {"/start": ["/0"], **{f"/{n}": [f"/{n + 1}"] for n in range(20)}}
    with Site(pages) as site:
        crawl(server, site, SPIDER="Unprompted", CLOSESPIDER_TIMEOUT=60, **BATCHED)
    assert site.fetches == once(*(f"/{n}" for n in range(21)))


def test_the_reactor_runs_while_the_middleware_waits(server):
    def hold_the_reply():
        wait_until(lambda: worker.log.count("Crawled 1 pages") >= 3)
        yield from itertools.repeat("pass")

    with Site({"/start": ["/a"]}) as site, LossyProxy(server.address, hold_the_reply()) as proxy:
        settings = {"ALREADYSEEN_ADDRESS": proxy.address, "LOGSTATS_INTERVAL": 0.05, **BATCHED}
        with Worker(server, f"{site.url}/start", ALREADYSEEN_RETRY_FOR=0, **settings) as worker:
            worker.finish()
    assert site.fetches == once("/a")


@both_ways
def test_a_long_outage_closes_the_spider_and_a_jobdir_keeps_its_links(serve, way, tmp_path):
    server = serve()
    server.kill()
    links = [f"/{n}" for n in range(40)]
    with Site({"/start": links}) as site:
        settings = {"JOBDIR": str(tmp_path / "job"), "ALREADYSEEN_RETRY_FOR": 0.1, **way}
        worker = crawl(server, site, "alreadyseen_unavailable", errors=1, **settings)
        assert server.address in worker.log and "dupefilter/filtered" not in worker.stats
        assert len(site.log) < len(links)
        site.pages["/start"] = []
        crawl(serve(), site, **settings)
    assert site.fetches == once("/start", *links)


@both_ways
def test_an_outage_may_let_requests_through_until_the_server_is_back(serve, way):
    server = serve()
    pages = {"/start": ["/a"], "/a": ["/a", "/b"], "/b": ["/a", "/noted", "/c"]}

    def on_fetch(path):
        if path == "/b":
            serve(listen=server.address)
            wait_until(lambda: "is back" in worker.log)

    with Site(pages, on_fetch) as site:
        server.ask("Note", [f"{site.url}/noted"])
        server.kill()
        settings = {"ALREADYSEEN_ON_OUTAGE": "allow", "ALREADYSEEN_RETRY_FOR": 0.1, **way}
        with Worker(server, f"{site.url}/start", **settings) as worker:
            worker.finish()
    assert site.fetches == once("/a", "/b", "/c")
    assert worker.stats["alreadyseen/unknown"] == 2


@pytest.fixture
def doubtful_server():
    """Answers UNKNOWN to everything, as a cluster's front end does without its masters."""

    def answer(method, batch, call):
        return pb.Verdicts(verdicts=[pb.VERDICT_UNKNOWN] * len(batch.uris))

    server = StandIn(answer)
    server.start()
    yield server.address
    server.close()


def test_nothing_but_unknown_for_the_retry_time_is_an_outage(server, doubtful_server):
    pages = {"/start": ["/0"], **{f"/{n}": [f"/{n + 1}"] for n in range(20)}}
    settings = {"ALREADYSEEN_ADDRESS": doubtful_server, "JOBDIR": "job"}
    with Site(pages, lambda path: time.sleep(0.02)) as site:
        worker = crawl(
            server, site, "alreadyseen_unavailable", 1, ALREADYSEEN_RETRY_FOR=0.1, **settings
        )
        assert "nothing but UNKNOWN" in worker.log and "/20" not in site.log
        crawl(server, site, ALREADYSEEN_RETRY_FOR=600, **settings)
    assert site.fetches.keys() == {*pages, "/20"}


def test_a_refusal_closes_the_spider_even_if_outages_are_allowed(serve, tmp_path):
    server, tls = serve_guarded(serve, tmp_path)
    settings = {f"ALREADYSEEN_{name.upper()}": value for name, value in tls.items()}
    settings |= {"ALREADYSEEN_TOKEN": WORKER, "ALREADYSEEN_ON_OUTAGE": "allow"}
    with Site({"/start": ["/a"]}) as site:
        worker = crawl(
            server, site, "alreadyseen_error", None, ALREADYSEEN_FILTER="typo", **settings
        )
    assert "NOT_FOUND" in worker.log and WORKER not in worker.log
    assert f"`alreadyseen filter create typo --address {server.address} " in worker.log


@pytest.mark.parametrize(
    ("settings", "failed"),
    [
        ({}, "SEEN"),
        ({"ALREADYSEEN_FORGET_FAILED": True}, "NEW"),
        ({"ALREADYSEEN_FORGET_FAILED": True, **BATCHED}, "NEW"),
    ],
    ids=["off", "alone", "middleware"],
)
def test_downloads_that_finally_fail_may_be_forgotten(server, settings, failed):
    def on_fetch(path):
        if path == "/flaky" and site.log.count(path) == 2:
            site.pages[path] = []

    pages = {"/busy": 503, "/dead": "hang up", "/moved": ("redirect", "/to"), "/to": 500}
    pages |= {"/missing": 404, "/flaky": 503, "/fine": []}
    with Site({"/start": [path for path in pages if path != "/to"], **pages}, on_fetch) as site:
        crawl(server, site, errors=None, **settings)
    assert (
        server.ask("Contains", [site.url + path for path in pages]) == [failed] * 4 + ["SEEN"] * 3
    )


def test_a_page_that_keeps_failing_is_given_up_but_stays_forgotten(server):
    pages = {f"/{n}": ["/busy", f"/{n + 1}"] for n in range(8)}
    with Site({"/start": ["/0"], "/busy": 503, **pages}) as site:
        one_by_one = {"CONCURRENT_REQUESTS": 1, "DEPTH_PRIORITY": 1, "RETRY_ENABLED": False}
        crawl(server, site, ALREADYSEEN_FORGET_FAILED=True, **one_by_one)
    assert site.fetches["/busy"] == 3
    assert server.ask("Contains", [f"{site.url}/busy"]) == ["NEW"]


@pytest.mark.parametrize(
    ("component", "settings", "cause"),
    [
        (DupeFilter, {"ALREADYSEEN_ON_OUTAGE": "ignore"}, '"close" or "allow"'),
        (DupeFilter, {"ALREADYSEEN_RETRY_FOR": "1m"}, "ALREADYSEEN_RETRY_FOR"),
        (DupeFilter, {"ALREADYSEEN_CREATE_FILTER": {"size": 5}}, "ALREADYSEEN_CREATE_FILTER.*size"),
        (DupeFilter, {"ALREADYSEEN_CREATE_FILTER": "yes"}, "ALREADYSEEN_CREATE_FILTER"),
        (BatchMiddleware, BATCHED, "needs DUPEFILTER_CLASS"),
    ],
)
def test_a_bad_setting_is_named(component, settings, cause):
    crawler = SimpleNamespace(
        settings=Settings(settings), request_fingerprinter=object(), spider=None
    )
    with pytest.raises(ValueError, match=cause):
        component.from_crawler(crawler)
