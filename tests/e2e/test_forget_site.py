"""ForgetSite and `forget --site`."""

import json
import re
from collections import Counter
from itertools import product
from random import Random
from urllib.parse import urlsplit

import pytest
from calls import assert_refused
from harness import DATA, ROOT, needs_data, pb, urls
from web import HTTP, page_of, scrape


def forget(server, host, path_prefix="", **fields):
    server.uniq.ForgetSite(pb.Site(host=host, path_prefix=path_prefix, **fields), timeout=60)


def create(server, **canonicalization):
    server.admin.CreateFilter(
        pb.FilterSpec(name="f", capacity=1_000_000, shards=4, canonicalization=canonicalization)
    )


def assert_forgets(server, site, inside, outside, field="uris"):
    # Long keys are matched by other code than short ones.
    inside, outside = (
        each + [f"{url}{'&' if '?' in url else '?'}{'x' * 40}" for url in each]
        for each in (inside, outside)
    )
    inputs = [each.encode() if field == "keys" else each for each in inside + outside]
    server.ask("Add", filter="f", **{field: inputs})
    forget(server, *site, filter="f")
    verdicts = server.ask("Contains", filter="f", **{field: inputs})
    assert dict(zip(inside + outside, verdicts, strict=True)) == {
        **dict.fromkeys(inside, "NEW"),
        **dict.fromkeys(outside, "SEEN"),
    }


@pytest.mark.contract
@pytest.mark.parametrize("field", ["uris", "keys"])
def test_a_site_is_its_host_and_subdomains_on_any_scheme_and_port(server, field):
    create(server)
    inside = [
        "http://example.org/",
        "ftp://user:x@example.org:2121/a",
        "https://a.b.EXAMPLE.org./?q",
        "https://example.org?q",
        "https://example.org",
        f"https://{'a.' * 100}example.org/",
    ]
    outside = [
        "https://notexample.org/",
        "https://example.org.uk/",
        "https://example.org@other.org/",
        "https://other.org/?https://example.org/",
        "https://other.org/@example.org",
        "mailto:a@example.org",
    ]
    assert_forgets(server, ["Example.ORG."], inside, outside, field)


def test_a_prefix_narrows_it_to_paths_and_is_spelled_as_keys_are(server):
    create(server)
    inside = ["https://xn--bcher-kva.de/caf%C3%A9/1", "http://www.bücher.de/café/"]
    outside = ["https://bücher.de/café", "https://bücher.de/?/café/", "https://bücher.de/Café/"]
    assert_forgets(server, ["bücher.de", "/café/"], inside, outside)
    assert_forgets(server, ["[0::1]"], ["http://[::1]:80/a", "http://[::1]/"], ["http://[::2]/"])
    assert_forgets(server, ["10.0.0.1"], ["http://10.0.0.1:81/"], ["http://110.0.0.1/"])
    assert_forgets(server, ["localhost"], ["http://localhost/", "http://a.localhost:81/"], [])
    for long in ("/" + "a" * 64, "/" + "b" * 1023):
        assert_forgets(server, ["a.org", long], [f"http://a.org{long}b"], ["http://a.org/a"])


@pytest.mark.parametrize("profile", ["PROFILE_AGGRESSIVE", "PROFILE_HERITRIX"])
def test_www_does_not_split_a_site_in_two(server, profile):
    create(server, profile=profile)
    inside = ["http://www.example.org/", "http://www.example.org/a", "http://example.org/a"]
    assert_forgets(
        server,
        ["www.example.org"],
        [*inside, "http://a.www.example.org/a"],
        ["http://blog.example.org/a"],
    )
    inside = ["http://www.example.com/a/1", "http://example.com/a/2"]
    assert_forgets(server, ["www.example.com", "/a/"], inside, ["http://example.com/b/1"])


def test_the_page_at_a_prefix_is_forgotten_whatever_rules_make_of_it(server):
    create(server, rules=[{"name": "lower-case-path"}, {"name": "drop-trailing-slash"}])
    inside = ["http://example.org/Shop/", "http://example.org/shop/?q", "http://example.org/SHOP/1"]
    assert_forgets(server, ["example.org", "/Shop/"], inside, ["http://example.org/shopping"])


@pytest.mark.contract
def test_subdomains_are_forgotten_as_their_own_rules_spell_them(server):
    rules = [
        {"name": "lower-case-path", "host": "a.example.org"},
        {"pattern": "/shop/", "replacement": "/store/", "host": "b.a.example.org"},
        {"name": "drop-trailing-slash", "host": "c.example.org"},
        {"pattern": r"d\.example\.org", "replacement": "example.net", "host": "d.example.org"},
        {"name": "lower-case-path", "host": "notexample.org"},
    ]
    create(server, rules=rules)
    hosts = [f"{label}example.org" for label in ("", "a.", "x.a.", "b.a.", "c.", "d.", "e.")]
    inside = [f"https://{host}/Shop/{page}" for host in hosts for page in ("", "a-longer-name")]
    outside = [f"https://{host}/Shopping/a-longer-name" for host in hosts]
    outside += ["https://example.org/shop/", "https://notexample.org/Shop/"]
    assert_forgets(server, ["Example.org.", "/Shop/"], inside, outside)

    for verdict in ("NEW", "SEEN"):
        forget(server, "example.org", "/Shop/", filter="f", request_id="repeated")
        assert set(server.ask("Add", inside, filter="f")) == {verdict}


def test_a_site_is_forgotten_even_if_its_keys_have_no_host(server):
    create(server, rules=[{"pattern": r"^https?://a\.", "host": "a.example.org"}])
    for site in ("example.org", "a.example.org"):
        assert_forgets(server, [site], ["https://a.example.org/1"], ["https://example.com/1"])


@pytest.mark.contract
@pytest.mark.parametrize(
    ("pattern", "replacement", "elsewhere"),
    [
        (r"/shop/(\d+)", "/item/$1", "example.org/item/7"),
        (r"org/shop/(\d+)", "net/$1", "example.net/7"),
        (r"/shop/[a-z]+$", "/sale", "example.org/sales-team"),
        (r"/shop/[a-z]+$", "/", "example.org/about"),
        (r"/shop/[a-z]+$", "/quiz", "example.org/quit"),
        (r"/shop/shop/", "/", "example.org/about"),
    ],
)
def test_a_pattern_that_moves_some_of_a_sites_pages_hides_none(
    server, pattern, replacement, elsewhere
):
    create(server, rules=[{"pattern": pattern, "replacement": replacement}])
    inside = [f"https://example.org/shop/{page}" for page in ("hats", "12", "shop/shop/shop/a")]
    for _ in range(2):
        assert_forgets(server, ["example.org", "/shop/"], inside, [f"https://{elsewhere}"])


def test_a_host_that_a_pattern_moves_into_a_folder_takes_only_that_folder_with_it(server):
    create(server, rules=[{"pattern": r"blog\.example\.org/", "replacement": "example.org/blog/"}])
    inside = ["https://blog.example.org/1", "https://example.org/blog/2"]
    assert_forgets(server, ["blog.example.org"], inside, ["https://example.org/about"])


def test_a_page_that_a_rule_moves_away_from_where_the_site_went_is_not_forgotten(server):
    moves = [{"pattern": "/b/", "replacement": "/c/"}, {"pattern": "/a/", "replacement": "/b/"}]
    create(server, rules=moves)
    assert_forgets(server, ["x.org", "/a/"], ["https://x.org/a/1"], ["https://x.org/b/1"])


def test_raw_keys_are_forgotten_where_a_pattern_adds_to_their_paths(server):
    create(server, rules=[{"pattern": r"m\.x\.org/(.*)", "replacement": "x.org/m/$1.html"}])
    assert_forgets(server, ["m.x.org"], ["https://x.org/m/a.html"], ["https://x.org/a"], "keys")


def test_a_prefix_may_end_in_what_the_profile_drops(server):
    create(server, profile="PROFILE_AGGRESSIVE")
    inside = ["https://x.org/app;jsessionid=AB12/cart"]
    assert_forgets(server, ["x.org", "/app;jsessionid=AB12"], inside, ["https://x.org/about"])


def test_rules_go_on_merging_the_pages_of_a_forgotten_site(server):
    trap = {"pattern": r"/shop/\d+", "replacement": "/item"}
    create(server, rules=[{"name": "lower-case-path"}, trap])
    for prefix in ("/Shop/", "/shop/", "/"):
        forget(server, "example.org", prefix, filter="f")
        for spellings in (["Shop/a", "shop/a", "SHOP/A"], ["shop/1", "shop/2"]):
            pages = [f"https://example.org/{path}" for path in spellings]
            assert server.ask("Add", pages, filter="f") == ["NEW"] + ["SEEN"] * (len(pages) - 1)


def test_any_history_of_rules_and_sites_leaves_no_forgotten_page_seen(server):
    """A page may be seen only if one with its key has been marked since its site was forgotten."""
    moves = [
        (r"/a/(\d)", "/b/$1"),
        (r"/b/1", "/c/"),
        (r"/c/2", "/a/2"),
        (r"x\.org/a/1", "y.org/a/"),
    ]
    rules = [pb.Rule(pattern=pattern, replacement=to) for pattern, to in moves]
    rules += [pb.Rule(name="lower-case-path"), pb.Rule(name="drop-trailing-slash", host="m.x.org")]
    hosts, folders = ("x.org", "m.x.org", "y.org"), ("/a/", "/A/", "/b/", "/c/")
    pages = list(product(hosts, [a + b for a in folders for b in ("", "1", "2", "k")]))
    all_urls = [f"https://{host}{path}" for host, path in pages]
    marked_keys = {url: set() for url in all_urls}
    rng = Random(1)
    for _ in range(300):
        edit = rng.choice(["add_rules", "remove_rules"])
        server.admin.UpdateFilter(pb.FilterUpdate(**{edit: [rng.choice(rules)]}))
        key_of = dict(
            zip(all_urls, server.uniq.Canonicalize(pb.Batch(uris=all_urls)).keys, strict=True)
        )
        added = rng.sample(all_urls, 20)
        server.ask("Add", added)
        assert set(server.ask("Contains", added)) == {"SEEN"}
        for keys in marked_keys.values():
            keys.update(key_of[url] for url in added)
        for url, verdict in zip(all_urls, server.ask("Contains", all_urls), strict=True):
            assert verdict == "NEW" or key_of[url] in marked_keys[url], url

        site, prefix = rng.choice(hosts), rng.choice(["", "/a/1", *folders])
        forget(server, site, prefix)
        for url, (host, path) in zip(all_urls, pages, strict=True):
            if f".{host}".endswith(f".{site}") and path.startswith(prefix):
                marked_keys[url].clear()


def test_removing_a_rule_brings_no_forgotten_page_back(server):
    page = ["https://example.org/Shop/1"]
    rules = [pb.Rule(name="lower-case-path")]
    server.ask("Add", page)
    server.admin.UpdateFilter(pb.FilterUpdate(add_rules=rules))
    forget(server, "example.org", "/Shop/")
    server.admin.UpdateFilter(pb.FilterUpdate(remove_rules=rules))
    assert server.ask("Contains", page) == ["NEW"]


@pytest.mark.contract
def test_a_site_can_be_forgotten_again_but_a_repeated_call_does_not(server):
    for request_id in ("a", "b"):
        assert server.ask("Add", urls(1) * 2) == ["NEW", "SEEN"]
        forget(server, "example.org", request_id=request_id)
    assert server.ask("Add", urls(1)) == ["NEW"]
    forget(server, "example.org", request_id="b")
    assert server.ask("Forget", urls(1)) == ["FORGOTTEN"]
    assert server.uniq.Count(pb.FilterName()).count == 2


@pytest.mark.parametrize(
    ("host", "path_prefix", "text"),
    [
        ("", "", "empty"),
        ("org", "", "top-level"),
        ("org.", "/a", "top-level"),
        (".org", "", "empty label"),
        ("*.example.org", "", "no *"),
        ("example.org:8080", "", "every scheme and port"),
        ("https://example.org", "", "name alone"),
        ("exa^mple.org", "", "not valid"),
        ("a." * 127 + "org", "", "253"),
        ("example.org", "shop", "start with /"),
        ("example.org", "/shop?page=", "only paths"),
        ("example.org", "/" + "a" * 1024, "1024"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_a_site_is_refused(server, host, path_prefix, text):
    assert_refused("INVALID_ARGUMENT", text, forget, server, host, path_prefix)


def test_the_command_takes_a_site_as_people_type_it(server):
    pages = ["https://example.org/shop/1", "https://example.org/about"]
    for site in ("example.org/shop/", "https://example.org/shop"):
        server.ask("Add", pages)
        done = server.run("forget", "--site", site)
        assert done.returncode == 0, done.stderr
        assert server.ask("Contains", pages) == ["NEW", "SEEN"]
    for misuse in (["org"], ["example.org/*"], ["example.org", pages[1]], [""]):
        assert server.run("forget", "--site", *misuse, stdin=pages[1]).returncode == 2
    assert server.ask("Contains", pages[1:]) == ["SEEN"]


@pytest.mark.contract
def test_the_filter_says_how_much_of_the_limit_on_sites_is_used(serve):
    server = serve(*HTTP)
    assert b"Forgotten sites" not in server.run("filter", "show", "default").stdout
    forget(server, "example.org")
    server.admin.Snapshot(pb.SnapshotName(name="one"))
    for site in (["example.org"], ["example.org", "/shop/"], ["example.com"]):
        forget(server, *site)
    shown = server.run("filter", "show", "default").stdout
    assert re.search(rb"^Forgotten sites +3 of 20,000$", shown, re.MULTILINE)
    described = json.loads(server.run("filter", "show", "default", "--json").stdout)
    assert described["forgotten_sites"] == 3
    assert scrape(page_of(server))['filter_forgotten_sites{filter="default"}'] == 3
    assert server.admin.Restore(pb.SnapshotName(filter="default", name="one")).forgotten_sites == 1


def host_and_path(key):
    try:
        parts = urlsplit(key)
    except ValueError:
        return "", ""
    return (parts.hostname or "").rstrip("."), parts.path


def real_urls():
    lists = sorted((DATA / "urls").iterdir())
    return [url for each in lists for url in each.read_text(errors="ignore").split("\n")[::15]]


@needs_data
@pytest.mark.parametrize(
    ("backend", "profile"),
    [("single", each) for each in ("standard", "aggressive", "heritrix", "none", "heritrix keys")]
    + [("cluster", "heritrix keys")],
)
def test_exactly_the_real_urls_of_a_site_become_new(serve, profile):
    server = serve()
    create(server, profile="PROFILE_" + profile.split()[0].upper())
    inputs = real_urls()
    keys = server.uniq.Canonicalize(pb.Batch(filter="f", uris=inputs)).keys
    url_of = {key: url for key, url in zip(keys, inputs, strict=True) if key}
    batch = {"filter": "f", "uris": list(url_of.values())}
    if profile.endswith("keys"):
        batch = {"filter": "f", "keys": [key.encode() for key in url_of]}
    places = [host_and_path(key) for key in url_of]

    domains = Counter(".".join(host.split(".")[-2:]) for host, _ in places if host.endswith(".gov"))
    sites = [(domain, "") for domain, _ in domains.most_common(40)[1::2]]
    folders = Counter((host, path[:4]) for host, path in places if path[1:4].isalpha())
    sites += [site for site, _ in folders.most_common(200) if not site[0].startswith("www")][:20]
    expected = [
        "NEW"
        if any(f".{host}".endswith(f".{site}") and path.startswith(at) for site, at in sites)
        else "SEEN"
        for host, path in places
    ]
    assert min(expected.count("NEW"), expected.count("SEEN")) > 500

    first_try = {**batch, "request_id": "a"}
    first_try["position"] = server.uniq.Contains(pb.Batch(filter="f")).position
    server.ask("Add", **first_try)
    before, after = (pb.SnapshotName(filter="f", name=name) for name in ("before", "after"))
    server.admin.Snapshot(before)
    for site in sites:
        forget(server, *site, filter="f")
    for _ in range(2):
        assert "SEEN" not in server.ask("Add", **first_try, resend_age_ms=1)
        assert server.ask("Contains", **batch) == expected
        server.kill()
        server = serve()
    server.admin.Snapshot(after)
    server.admin.Restore(before)
    assert set(server.ask("Contains", **batch)) == {"SEEN"}
    server.admin.Restore(after)
    assert server.ask("Add", **batch) == expected
    assert set(server.ask("Add", **batch)) == {"SEEN"}


@pytest.mark.contract
def test_the_golden_snapshot_keeps_the_hashes_of_moved_pages(server):
    """A rule moves /shop/N and /sale/N to /item/N. /shop/ was forgotten by a release that matched
    only keys, and /sale/ by one that matches pages too. Then /shop/1 and /sale/2 were added."""
    golden = ROOT / "tests/golden/format-2/moved.snapshot"
    assert server.run("import-snapshot", golden).returncode == 0
    pages = [f"https://example.org/{at}/{n}" for n in (1, 2) for at in ("shop", "item", "sale")]
    verdicts = server.ask("Contains", pages, filter="moved")
    assert verdicts == ["SEEN", "SEEN", "NEW", "NEW", "NEW", "SEEN"]
