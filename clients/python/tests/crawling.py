"""A site on loopback, and Scrapy workers that crawl it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from forking import Fork

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {
    **{k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")},
    "PYTHONPATH": os.pathsep.join(
        [str(HERE.parent / "src"), str(HERE), os.getenv("PYTHONPATH", "")]
    ),
}
STOCK = {"DUPEFILTER_CLASS": "scrapy.dupefilters.RFPDupeFilter"}
BATCHED = {"SPIDER_MIDDLEWARES": {"alreadyseen.scrapy.BatchMiddleware": 10}}

both_ways = pytest.mark.parametrize("way", [{}, BATCHED], ids=["alone", "middleware"])


class Site(ThreadingHTTPServer):
    """`pages` maps a path to its links, a status, ("redirect", path) or "hang up".

    A key may also be "METHOD PATH BODY". A path that it lacks is an empty page.
    `on_fetch(path)` runs before each answer.
    """

    request_queue_size = 128

    def __init__(self, pages, on_fetch=lambda path: None):
        super().__init__(("127.0.0.1", 0), Page)
        self.pages, self.on_fetch = pages, on_fetch
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def fetches(self):
        return Counter(self.log)

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # Workers are killed on purpose.
            super().handle_error(request, address)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Page(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        plain = self.command == "GET" and not body
        link = self.path if plain else f"{self.command} {self.path} {body}"
        self.server.log.append(link)
        self.server.on_fetch(self.path)
        page = self.server.pages.get(link, self.server.pages.get(self.path, []))
        if page == "hang up":
            self.close_connection = True
            return
        text = "\n".join(page).encode() if isinstance(page, list) else b""
        self.send_response({list: 200, tuple: 302}.get(type(page), page))
        if isinstance(page, tuple):
            self.send_header("Location", page[1])
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass


def base_settings(server):
    return {
        "DUPEFILTER_CLASS": "alreadyseen.scrapy.DupeFilter",
        "ALREADYSEEN_ADDRESS": server.address,
        "LOG_LEVEL": "INFO",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "COOKIES_ENABLED": False,
        "REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7",
    }


class Worker:
    """One Scrapy process, which is killed if the test leaves it running."""

    launch = Fork

    def __init__(self, server, start_url, **settings):
        settings = base_settings(server) | settings
        folder = server.data_dir.parent
        command = [sys.executable, HERE / "worker.py", start_url, json.dumps(settings)]
        new_file = partial(tempfile.NamedTemporaryFile, dir=folder, delete=False)
        with new_file() as output, new_file() as log:
            self._output, self._log = Path(output.name), Path(log.name)
            self.process = self.launch(
                command, env=ENVIRONMENT, cwd=folder, stdout=output, stderr=log
            )

    @property
    def log(self):
        return self._log.read_text()

    def finish(self, reason="finished", errors=0):
        self.process.wait(300)
        self.stats = json.loads(self._output.read_text() or "{}")
        assert self.stats.get("finish_reason") == reason, self.log
        assert errors is None or self.log.count(" ERROR: ") == errors, self.log
        return self

    def __enter__(self):
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __exit__(self, *exception):
        self.kill()


def crawl(server, site, reason="finished", errors=0, **settings):
    """Runs one worker from /start to its end."""
    with Worker(server, f"{site.url}/start", **settings) as worker:
        return worker.finish(reason, errors)


def side_by_side(server, pages, stock=STOCK, ours=None, start="/start", **settings):
    """Crawls a copy of the site with each dupefilter. Returns what Scrapy's and ours fetched."""
    with (
        Site(pages) as first,
        Site(pages) as second,
        Worker(server, first.url + start, **settings | stock) as stock_worker,
        Worker(server, second.url + start, **settings | (ours or {})) as our_worker,
    ):
        stock_worker.finish()
        our_worker.finish()
    return first.fetches, second.fetches


def run_python(folder, *arguments, check=True):
    """Runs a module in the project that `write_project` made."""
    command = [sys.executable, "-m", *arguments]
    environment = {**ENVIRONMENT, "SCRAPY_SETTINGS_MODULE": "settings"}
    new_file = partial(tempfile.NamedTemporaryFile, "w+")
    with new_file() as output, new_file() as log:
        process = Fork(command, env=environment, cwd=folder, stdout=output, stderr=log)
        try:
            process.wait(300)
        finally:
            process.kill()
        done = subprocess.CompletedProcess(command, process.poll(), output.read(), log.read())
    assert not check or done.returncode == 0, done.stderr
    return done


def write_project(server, **settings):
    folder = server.data_dir.parent
    settings = {"SPIDER_MODULES": ["worker"], **base_settings(server), **settings}
    lines = [f"{name} = {value!r}\n" for name, value in settings.items()]
    (folder / "settings.py").write_text("".join(lines))
    return folder


def documented_settings(heading):
    """What the examples under a heading of docs/scrapy.md set, without their addresses."""
    manual = (HERE.parents[2] / "docs/scrapy.md").read_text()
    section = manual.partition(f"# {heading}\n")[2].partition("\n## ")[0]
    settings = {}
    exec("".join(re.findall(r"```python\n(.*?)```", section, re.S)), {}, settings)
    assert settings
    return {name: value for name, value in settings.items() if "127.0.0.1" not in str(value)}


def once(*paths):
    return Counter(["/start", *paths])
