"""What rules, forgotten sites and a base add to the server's cost, and urljoin for comparison."""

from __future__ import annotations

import argparse
import collections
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
PATTERN = r"s|/calendar/\d{4}/.*|/calendar/|"
# No URL can be ruled out for it without PCRE2.
PATTERN_WITH_CHOICE = r"s!/(print|amp)/!/!"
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


def create(server: Server, name: str, rule_hosts: list[str], pattern: str = PATTERN) -> None:
    rules = [f"--rule={pattern}@{host}" for host in rule_hosts]
    server.run("filter", "create", name, *rules)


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


def compare_filters(server: Server, rounds: int, url_count: int, site_count: int) -> None:
    """Each filter gets the same new URLs, in turn, so that a slow spell hurts all alike."""
    hosts = hosts_by_size(base_urls())
    shuffled = random.Random(3).sample(sorted(hosts), len(hosts))
    absent = [f"absent{n}.example" for n in range(max(site_count, RULES))]
    busiest = [host for host, _ in hosts.most_common(RULES)]
    rule_cases = {
        "other hosts": (absent[:RULES], PATTERN),
        "random hosts": (shuffled[:RULES], PATTERN),
        "busiest hosts": (busiest, PATTERN),
        "random, with |": (shuffled[:RULES], PATTERN_WITH_CHOICE),
        "busiest, with |": (busiest, PATTERN_WITH_CHOICE),
    }
    cases = {}
    for number, (label, (chosen, pattern)) in enumerate(rule_cases.items()):
        create(server, f"rules{number}", chosen, pattern)
        cases[f"rules{number}"] = (f"{RULES:,} rules, {label}", chosen)
    # The server logs each forgotten site, and would wait once the pipe was full.
    threading.Thread(target=list, args=(server.process.stderr,), daemon=True).start()
    sites = (shuffled[:RULES] + absent)[:site_count]
    create(server, "sites", [])
    forget_sites(server, "sites", sites)
    cases["sites"] = (f"{site_count:,} forgotten sites", sites)

    encoded = [as_uris(batch) for batch in batches(total=url_count)]
    costs: dict[str, list[float]] = {name: [] for name in ("default", *cases)}
    for number in range(rounds + 1):
        fresh = [renumber(batch, number) for batch in encoded]
        for name, figures in costs.items():
            figures.append(server.cost(fresh, name)[0])
    plain = costs["default"][1:]  # The first round faults the filters' memory in.
    print(f"{'a plain filter':32}{statistics.median(plain):5.0f} ns a URL")
    for name, (label, chosen) in cases.items():
        ratio = statistics.median(a / b for a, b in zip(costs[name][1:], plain, strict=True))
        print(
            f"{label:32}{statistics.median(costs[name][1:]):5.0f} ns a URL, {ratio - 1:+.0%}, "
            f"covering {share_covered(hosts, chosen):.0%} of the URLs"
        )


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
    print(f"{'resolving and sending back':32}{resolving:5.0f} ns a link")
    print(f"{'urljoin':32}{joining:5.0f} ns a link, {joining / resolving:.0f} times as much")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--urls", type=int, default=500_000, help="in each round")
    parser.add_argument("--sites", type=int, default=SITES)
    arguments = parser.parse_args()
    # Otherwise each forgotten site would wait for the disk. Every round still ends with a Flush.
    with alreadyseen("--fsync", "never") as server:
        compare_filters(server, arguments.rounds, arguments.urls, arguments.sites)
        server.run("filter", "create", "links", "--capacity", "1M")
        compare_resolving(server, arguments.rounds)


if __name__ == "__main__":
    main()
