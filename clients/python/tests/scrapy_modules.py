"""Imports what a Scrapy worker would, for the process that workers are forked from."""

import gc
import sys

import alreadyseen.scrapy  # noqa: F401
import scrapy.crawler  # noqa: F401
from scrapy.settings import default_settings
from scrapy.utils.misc import load_object

for table in ("DOWNLOADER_MIDDLEWARES_BASE", "EXTENSIONS_BASE", "SPIDER_MIDDLEWARES_BASE"):
    for component in getattr(default_settings, table):
        if "telnet" not in component:  # It installs a reactor.
            load_object(component)
load_object(default_settings.DOWNLOAD_HANDLERS_BASE["http"])

assert "twisted.internet.reactor" not in sys.modules, "each worker has to choose its own"
gc.freeze()
