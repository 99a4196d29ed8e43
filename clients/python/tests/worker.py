"""A Scrapy worker for the tests: worker.py START_URL SETTINGS_JSON. Prints its stats as JSON.

Each line of a page is a link: "PATH", or "METHOD PATH BODY". The line "raise" does that. A link may
start with one of OPTIONS and a colon. The setting SPIDER names the spider's class.
"""

import json
import resource
import sys
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
import scrapy.crawler
from scrapy.core.scheduler import Scheduler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.spiders import SitemapSpider
from twisted.internet.task import LoopingCall

OPTIONS = {
    "verbatim": {"meta": {"verbatim_url": True}},
    "hourly": {"meta": {"alreadyseen_max_age": 3600}},
    "ageless": {"meta": {"alreadyseen_max_age": None}},
    "mistyped": {"meta": {"alreadyseen_max_age": "20h"}},
    "unfiltered": {"dont_filter": True},
    "lambda": {"errback": lambda failure: None},
}


def slot_of(engine):
    return getattr(engine, "_slot", None) or engine.slot


class Follower(scrapy.Spider):
    name = "follower"
    allowed_domains = ("127.0.0.1",)

    def parse(self, response):
        assert "depth" not in response.meta or response.meta["depth"] == 0, "lost its callback"
        return self.links(response)

    def parse_link(self, response, line):
        assert response.meta["line"] == line
        return self.links(response)

    def links(self, response):
        yield {"url": response.url}
        copied = response.meta if self.settings.getbool("COPY_META") else {}
        for line in response.text.splitlines():
            if line == "raise":
                raise RuntimeError("the callback broke")
            prefix, _, rest = line.partition(":")
            options, link = (OPTIONS[prefix], rest) if prefix in OPTIONS else ({}, line)
            method, path, body = link.split(" ") if " " in link else ("GET", link, "")
            meta = {**copied, **options.get("meta", {}), "line": line}
            request = scrapy.Request(
                response.urljoin(path),
                self.parse_link,
                method=method,
                body=body,
                cb_kwargs={"line": line},
                **options | {"meta": meta},
            )
            yield from [request] * (2 if prefix == "unfiltered" else 1)


class Second(Follower):
    name = "second"


class Rewritten(scrapy.Spider):
    """The follower after a change that took its callback away."""

    def __init__(self, **arguments):
        super().__init__("follower", **arguments)

    def parse(self, response):
        pass


class Flusher(Follower):
    name = "flusher"

    def parse(self, response):
        slot_of(self.crawler.engine).scheduler.flush()


class Patient(Follower):
    """Waits for work, as a RedisSpider does, until the file named by STOP_FILE exists."""

    name = "patient"

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.poll, scrapy.signals.spider_opened)
        crawler.signals.connect(spider.wait, scrapy.signals.spider_idle)
        return spider

    def poll(self):
        """Scrapy would look at the queue only every five seconds.

        Polling from `wait` is not enough. If another worker fills the queue just after this one
        found it empty, Scrapy neither fetches nor calls it idle.
        """
        LoopingCall(slot_of(self.crawler.engine).nextcall.schedule).start(0.05, now=False)

    def wait(self):
        if not Path(self.settings["STOP_FILE"]).exists():
            raise scrapy.exceptions.DontCloseSpider


class Unprompted(Follower):
    """Goes without the heartbeat that rouses a stalled engine every five seconds."""

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.stop_heartbeat, scrapy.signals.spider_opened)
        return spider

    def stop_heartbeat(self):
        slot_of(self.crawler.engine).heartbeat.start = lambda interval: None


class Mapper(SitemapSpider):
    name = "mapper"

    def __init__(self, start_urls):
        super().__init__()
        self.sitemap_urls = start_urls

    def parse(self, response):
        pass


class QueryBlindFingerprinter:
    def fingerprint(self, request):
        return request.url.partition("?")[0].encode()


class ByFragment:
    """Mixed into either dupefilter."""

    def request_fingerprint(self, request):
        return request.url.encode().hex()


class WithoutQuery:
    def request_seen(self, request):
        return super().request_seen(request.replace(url=request.url.partition("?")[0]))


class PickyScheduler(Scheduler):
    def enqueue_request(self, request):
        return urlsplit(request.url).path != "/refused" and super().enqueue_request(request)


def __getattr__(name):
    """Makes dupefilters such as StockByFragment and OurByFragment."""
    from alreadyseen.scrapy import DupeFilter

    for prefix, base in (("Stock", RFPDupeFilter), ("Our", DupeFilter)):
        if name.startswith(prefix):
            return type(name, (globals()[name.removeprefix(prefix)], base), {})
    raise AttributeError(name)


if __name__ == "__main__":
    settings = json.loads(sys.argv[2])
    if limit := settings.get("FILE_SIZE_LIMIT"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    has_reactor = settings.get("TWISTED_REACTOR_ENABLED", True)
    runner = scrapy.crawler.CrawlerProcess if has_reactor else scrapy.crawler.AsyncCrawlerProcess
    process = runner(settings)
    crawler = process.create_crawler(globals()[settings.get("SPIDER", "Follower")])

    def count_dropped():
        crawler.stats.inc_value("dropped")

    crawler.signals.connect(count_dropped, scrapy.signals.request_dropped)
    process.crawl(crawler, start_urls=sys.argv[1].split())
    process.start()
    print(json.dumps(crawler.stats.get_stats() if crawler.stats else {}, default=str))
