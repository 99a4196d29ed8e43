"""What rules, forgotten sites and a base add to the server's cost, and urljoin for comparison."""

from __future__ import annotations

import argparse
import collections
import itertools
import posixpath
import random
import statistics
import threading
import time
from collections.abc import Iterator
from urllib.parse import urljoin, urlsplit

from servers import Server, alreadyseen
from workload import BATCH, as_uris, base_urls, batches, field, renumber

RULES = 1000
SITES = 10_000
# Each host gets its own copy of the rule, compiled apart.
KINDS_OF_RULE = (
    r"s|/calendar/\d{4}/.*|/calendar/|",
    r"s!/(print|amp)/!/!",
    r"s|(?i)[?&;]\w*sessid=\w+||",
    r"s!(/[^/]++)\1+/!$1/!",
    "drop-index-page",
    "drop-trailing-slash",
    "lower-case-path",
    "ignore-scheme",
    "drop-repeated-params",
    "like-scrapy",
)
BASE_FIELD = 6
PAGES = 100

Page = tuple[str, list[str]]


def host_of(url: bytes) -> str:
    return url.partition(b"//")[2].partition(b"/")[0].decode(errors="replace")


def hosts_by_size(urls: list[bytes]) -> collections.Counter[str]:
    hosts = collections.Counter(map(host_of, urls))
    usable = set("abcdefghijklmnopqrstuvwxyz0123456789.-")
    return collections.Counter(
        {host: n for host, n in hosts.items() if "." in host.strip(".") and set(host) <= usable}
    )


def create(server: Server, name: str, rules: list[str]) -> None:
    server.run("filter", "create", name, *(f"--rule={rule}" for rule in rules))


def forget_sites(server: Server, name: str, hosts: list[str]) -> None:
    forget_site = server.method("alreadyseen.v1.UriUniqFilter/ForgetSite")
    for host in hosts:
        forget_site(field(1, name.encode()) + field(2, host.encode()))


def share_covered(hosts: collections.Counter[str], chosen: list[str]) -> float:
    named = set(chosen)

    def is_covered(host: str) -> bool:
        labels = host.split(".")
        return any(".".join(labels[start:]) in named for start in range(len(labels)))

    return sum(n for host, n in hosts.items() if is_covered(host)) / hosts.total()


def compare_with_plain(server: Server, rounds: list[list[bytes]]) -> tuple[float, float]:
    """A plain filter's cost, and that of the filter "tried" as a multiple of it. Drops both.

    They get the same new URLs in turn, so that a slow spell hurts both alike.
    """
    create(server, "plain", [])
    costs = [(server.cost(urls, "plain")[0], server.cost(urls, "tried")[0]) for urls in rounds]
    for name in ("plain", "tried"):
        server.run("filter", "drop", name)
    return (
        statistics.median(plain for plain, _ in costs),
        statistics.median(tried / plain for plain, tried in costs),
    )


def compare_filters(server: Server, round_count: int, url_count: int, site_count: int) -> None:
    hosts = hosts_by_size(base_urls())
    chosen = random.Random(3).sample(sorted(hosts), len(hosts))[:RULES]
    absent = [f"absent{n}.example" for n in range(max(site_count, RULES))]
    busiest = [host for host, _ in hosts.most_common(RULES)]
    encoded = [as_uris(batch) for batch in batches(total=url_count)]
    rounds = [[renumber(batch, number) for batch in encoded] for number in range(round_count)]
    # The server logs each filter and forgotten site, and would wait once the pipe was full.
    threading.Thread(target=list, args=(server.process.stderr,), daemon=True).start()

    def report(label: str, named: list[str]) -> None:
        plain, ratio = compare_with_plain(server, rounds)
        print(
            f"{label:36}{ratio - 1:+5.0%} on {plain:.0f} ns a URL, "
            f"covering {share_covered(hosts, named):.0%} of the URLs"
        )

    cases = itertools.product(KINDS_OF_RULE, (chosen, busiest))
    for rule, named in [(KINDS_OF_RULE[0], absent[:RULES]), *cases]:
        create(server, "tried", [f"{rule}@{host}" for host in named])
        report(rule, named)
    for named in (chosen, busiest):
        mixed = zip(itertools.cycle(KINDS_OF_RULE), named)
        create(server, "tried", [f"{rule}@{host}" for rule, host in mixed])
        report("each of those in turn", named)
    sites = (chosen + absent)[:site_count]
    create(server, "tried", [])
    forget_sites(server, "tried", sites)
    report(f"{site_count:,} forgotten sites", sites)


def pages() -> Iterator[Page]:
    """Real URLs as links: a third each are absolute, from the root, and from the page's folder."""
    urls = [url.decode() for url in base_urls() if url.isascii() and url.startswith(b"http")]
    for start in range(0, PAGES * BATCH, BATCH):
        base = urls[start].partition("?")[0]
        folder = posixpath.dirname(urlsplit(base).path) or "/"
        links = []
        for number, url in enumerate(urls[start : start + BATCH]):
            rooted = "/" + url.partition("//")[2].partition("/")[2]
            links.append([url, rooted, posixpath.relpath(rooted, folder)][number % 3])
        yield base, links


def compare_resolving(server: Server, rounds: int) -> None:
    """The cost of resolving is that of links with a base, less that of the same URLs without."""
    all_pages = list(pages())
    with_base = [
        as_uris([link.encode() for link in links]) + field(BASE_FIELD, base.encode())
        for base, links in all_pages
    ]
    absolute = [
        as_uris([urljoin(base, link).encode() for link in links]) for base, links in all_pages
    ]
    ours, theirs = [], []
    for _ in range(rounds):
        # Cleared, so that every URL is new and is sent back.
        server.run("filter", "clear", "links")
        cost = server.cost(with_base, "links")[0]
        server.run("filter", "clear", "links")
        ours.append(cost - server.cost(absolute, "links")[0])
        start = time.process_time_ns()
        for base, links in all_pages:
            for link in links:
                urljoin(base, link)
        theirs.append((time.process_time_ns() - start) / (PAGES * BATCH))
    resolving, joining = statistics.median(ours), statistics.median(theirs)
    print(f"{'resolving and sending back':36}{resolving:5.0f} ns a link")
    print(f"{'urljoin':36}{joining:5.0f} ns a link, {joining / resolving:.0f} times as much")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--urls", type=int, default=100_000, help="in each round")
    parser.add_argument("--sites", type=int, default=SITES)
    arguments = parser.parse_args()
    # Otherwise each forgotten site would wait for the disk. Every round still ends with a Flush.
    with alreadyseen("--fsync", "never") as server:
        compare_filters(server, arguments.rounds, arguments.urls, arguments.sites)
        server.run("filter", "create", "links", "--capacity", "1M")
        compare_resolving(server, arguments.rounds)


if __name__ == "__main__":
    main()
