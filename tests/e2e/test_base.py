"""Batches that have a base, and --base."""

import pytest
from calls import assert_refused
from harness import pb

BASE = "https://Example.org/news/today/?page=1#top"
LINKS = {
    "story": "https://example.org/news/today/story",
    " ../../About us\n": "https://example.org/About%20us",
    "/%7eann#cv": "https://example.org/%7eann#cv",
    "//cdn.example.org": "https://cdn.example.org/",
    "?page=2": "https://example.org/news/today/?page=2",
    "": "https://example.org/news/today/?page=1",
    "http://other.example/": "http://other.example/",
}
NO_PAGES = ["JavaScript:void(0)", "mailto:ann@example.org", "tel:555", "data:,x"]


def names(reply):
    return [pb.Verdict.Name(verdict).removeprefix("VERDICT_") for verdict in reply.verdicts]


@pytest.mark.contract
def test_links_come_back_as_the_urls_to_fetch(server):
    batch = pb.Batch(base=BASE, uris=[*LINKS, "./story#end", "http://[", *NO_PAGES], request_id="1")
    reply = server.uniq.Add(batch)
    assert names(reply) == ["NEW"] * len(LINKS) + ["SEEN"] + ["INVALID"] * 5
    assert reply.resolved == [*LINKS.values()] + [""] * 6
    assert reply.rejections[0].reason == "invalid IPv6 address"
    assert all("no crawler fetches" in each.reason for each in reply.rejections[1:])
    assert pb.FEATURE_BASE in reply.features

    again = server.uniq.Add(batch)
    assert (again.verdicts, again.resolved) == (reply.verdicts, reply.resolved)
    assert server.ask("Contains", LINKS.values()) == ["SEEN"] * len(LINKS)
    assert server.uniq.AddForce(pb.Batch(base=BASE, uris=["story"])).resolved == [LINKS["story"]]
    assert not server.uniq.Add(pb.Batch(uris=["https://example.org/"])).resolved


@pytest.mark.contract
def test_each_page_of_a_batch_has_its_own_base(server):
    pages = [(BASE, ["story", "tel:5"]), ("http://empty.example/", [])]
    pages += [
        ("", ["story", "https://example.org/é", LINKS["story"]]),
        ("http://b.example", ["story"]),
    ]
    batch = pb.Batch(
        uris=[link for _, links in pages for link in links],
        pages=[pb.Page(base=base, count=len(links)) for base, links in pages],
    )
    reply = server.uniq.Add(batch)
    assert names(reply) == ["NEW", "INVALID", "INVALID", "NEW", "SEEN", "NEW"]
    assert reply.resolved == [LINKS["story"], "", "", "", "", "http://b.example/story"]
    assert ["no crawler fetches" in each.reason for each in reply.rejections] == [True, False]
    assert pb.FEATURE_PAGES in reply.features


def test_pages_that_do_not_fit_the_batch_are_refused(server):
    def assert_bad(text, *pages, code="INVALID_ARGUMENT", **fields):
        batch = pb.Batch(pages=pages, **(fields or {"uris": ["a", "b"]}))
        assert_refused(code, text, server.uniq.Add, batch)

    one = pb.Page(base=BASE, count=1)
    assert_bad("add up to 1, and the batch has 2", one)
    assert_bad("add up to 4294967298", one, one, pb.Page(count=2**31), pb.Page(count=2**31))
    assert_bad("base is not the absolute URL", one, pb.Page(base="/news/", count=1))
    assert_bad("not both", one, base=BASE, uris=["a"])
    assert_bad("base is for uris", one, keys=[b"a"])
    assert_bad("100,000 pages", *[pb.Page()] * 100_001, code="RESOURCE_EXHAUSTED")
    assert server.uniq.Count(pb.FilterName()).count == 0


def test_the_key_is_made_from_the_resolved_url(serve):
    server = serve("--profile", "none")
    reply = server.uniq.Canonicalize(pb.Batch(base=BASE, uris=["story", "tel:5"]))
    assert reply.keys == [LINKS["story"], ""]
    assert "no crawler fetches" in reply.rejections[0].reason


def test_a_bad_base_refuses_the_whole_batch(server):
    def assert_bad(text, **fields):
        assert_refused("INVALID_ARGUMENT", text, server.uniq.Add, pb.Batch(**fields))

    for base in ("/news/", "example.org", "example.org:8080/a", "about:blank", "https://", " "):
        assert_bad("base is not the absolute URL", base=base, uris=["https://example.org/"])
    assert_bad("base is for uris", base=BASE, keys=[b"a"])
    assert_bad("split it", base=BASE.replace("today", "x" * 60_000), uris=["a"] * 600)
    assert server.uniq.Count(pb.FilterName()).count == 0


def test_add_prints_absolute_urls(server):
    hrefs = "story\n../a b,c\n#comments\nmailto:ann@example.org\nstory\nwww.example.com\n"
    result = server.run("add", "--base", BASE, stdin=hrefs)
    assert result.stdout.decode().splitlines() == [
        LINKS["story"],
        "https://example.org/news/a%20b,c",
        "https://example.org/news/today/?page=1#comments",
        "https://example.org/news/today/www.example.com",
    ]
    assert b"line 4: a javascript:, mailto:" in result.stderr
    assert server.run("add", "--base", BASE, "tel:555").returncode == 0

    refused = server.run("add", "--base", "example.org", "a")
    assert (refused.returncode, refused.stdout) == (2, b"")
    assert b"base is not the absolute URL" in refused.stderr
