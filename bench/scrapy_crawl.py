"""Measures a Scrapy crawl's CPU with each dupefilter, and the memory that a URL takes.

The crawl is of a generated site on loopback, with a JOBDIR and otherwise Scrapy's defaults. Its
spider does almost nothing, so a real one spends a smaller share on its dupefilter.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import servers
from workload import ROOT

sys.path.insert(0, str(ROOT / "clients/python/src"))

from alreadyseen import Client, FilterSpec
from python_worker import make_urls

OURS = {"DUPEFILTER_CLASS": "alreadyseen.scrapy.DupeFilter"}
WAYS: dict[str, dict[str, object]] = {
    "Scrapy's own": {},
    "alreadyseen": {**OURS},
    "with BatchMiddleware": {
        **OURS,
        "SPIDER_MIDDLEWARES": {"alreadyseen.scrapy.BatchMiddleware": 10},
    },
}
# Links on a page, and settings. The last is the worst case: no two pages share a call.
CRAWLS: dict[str, tuple[int, dict[str, object]]] = {
    "50 links a page": (50, {}),
    "5 links a page": (5, {}),
    "5 links, a page at a time": (5, {"CONCURRENT_REQUESTS": 1}),
}


def serve_site(pages: int, links: int) -> ThreadingHTTPServer:
    """Each page links to the next three of a tree, and to others at random."""

    class Page(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_GET(self) -> None:
            number = int(self.path.rpartition("-")[2])
            targets = [(3 * number + step) % pages for step in (1, 2, 3)]
            targets += random.Random(number).choices(range(pages), k=links - 3)
            anchors = "".join(f'<a href="/archive/story-{n}">Story {n}</a>' for n in targets)
            body = f"<html><title>{number}</title><body>{anchors}</body></html>".encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    site = ThreadingHTTPServer(("127.0.0.1", 0), Page)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    return site


def crawl_ms(url: str, pages: int, way: dict[str, object]) -> float:
    """CPU milliseconds a page, of the worker and the server together."""
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["PYTHONPATH"] = str(ROOT / "clients/python/src")
    with (
        servers.alreadyseen("--capacity", "1M", binary=servers.BINARY) as server,
        tempfile.TemporaryDirectory(dir=servers.BINARY.parent) as jobdir,
    ):
        settings = {
            "JOBDIR": jobdir,
            "ALREADYSEEN_ADDRESS": server.address,
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7",
            **way,
        }
        command = [sys.executable, str(ROOT / "bench/scrapy_worker.py"), url, json.dumps(settings)]
        before = servers.cpu_ns(server.process.pid)
        fetched, seconds = subprocess.check_output(command, env=environment).split()
        server_ns = servers.cpu_ns(server.process.pid) - before
    if int(fetched) != pages + 1:  # The start page is fetched again when a link to it is found.
        sys.exit(f"{int(fetched)} pages were fetched, not {pages + 1}")
    return (float(seconds) * 1e3 + server_ns / 1e6) / pages


def report_cpu(pages: int, runs: int) -> None:
    print(f"| Crawl | {' | '.join(WAYS)} |\n|---|{'---|' * len(WAYS)}")
    for name, (links, settings) in CRAWLS.items():
        with serve_site(pages, links) as site, ThreadPoolExecutor(len(WAYS)) as threads:
            url = f"http://127.0.0.1:{site.server_port}/archive/story-0"
            # All at once, because a machine's speed drifts by more than they differ.
            ways = [way | settings for way in WAYS.values()]
            rounds = [list(threads.map(partial(crawl_ms, url, pages), ways)) for _ in range(runs)]
            site.shutdown()
        stock = statistics.median(costs[0] for costs in rounds)
        ratios = zip(*([cost / costs[0] for cost in costs[1:]] for costs in rounds))
        cells = " | ".join(f"{float(statistics.median(each)) - 1:+.0%}" for each in ratios)
        print(f"| {name} | {stock:.1f} ms | {cells} |", flush=True)


def redis_set_bytes(urls: list[str]) -> int:
    """By Redis's own count, for what scrapy-redis stores: a SHA-1 in hex for each request."""
    port = servers.free_port()
    arguments = [servers.REDIS_SERVER, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as redis:
        try:
            with servers.connect(port, redis) as connection, connection.makefile("rb") as replies:
                for start in range(0, len(urls), 1000):
                    keys = (
                        hashlib.sha1(url.encode()).hexdigest() for url in urls[start : start + 1000]
                    )
                    connection.sendall(f"SADD set {' '.join(keys)}\r\n".encode())
                    replies.readline()
                connection.sendall(b"MEMORY USAGE set SAMPLES 0\r\n")
                return int(replies.readline()[1:])
        finally:
            redis.kill()


def report_memory(count: int) -> None:
    urls = make_urls(count)
    print(f"\n| {count:,} URLs in | Bytes a URL |\n|---|---|")
    print(f"| scrapy-redis's set | {redis_set_bytes(urls) / count:.1f} |")
    specs = {
        "A filter of that capacity": FilterSpec(name="sized", capacity=count),
        "A scalable filter": FilterSpec(name="scalable", engine="ENGINE_SCALABLE"),
    }
    with servers.alreadyseen("--capacity", "1M", binary=servers.BINARY) as server:
        for name, spec in specs.items():
            with Client(server.address, filter=spec.name) as client:
                client.admin.create_filter(spec)
                client.note(urls)
                size = client.admin.get_filter(spec.name).memory_bytes
            print(f"| {name} | {size / count:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=servers.BINARY)
    parser.add_argument("--pages", type=int, default=300, help="in the site")
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    parser.add_argument("--urls", type=int, default=2_000_000, help="for the memory; 0 skips it")
    arguments = parser.parse_args()
    servers.BINARY = arguments.binary.resolve()
    report_cpu(arguments.pages, arguments.runs)
    if arguments.urls:
        report_memory(arguments.urls)


if __name__ == "__main__":
    main()
