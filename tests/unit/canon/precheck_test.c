// The pre-check against the full parser. A URL that it passes wrongly would get the wrong key.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "tests/unit/canon/fixture.h"
#include "uniqfilter/canon/scan.h"
#include "uniqfilter/canon/text.h"

enum { LONGEST = 200 }; // Over what is scanned without a loop.

static Fixture standard;

static void open_standard(void) {
    standard = fixture_open((CanonRules){0});
}

static void close_standard(void) {
    fixture_close(&standard);
}

TestSuite(precheck, .init = open_standard, .fini = close_standard);

static void ignore_step(void *context, const char *step, Slice text) {
    (void)context;
    (void)step;
    (void)text;
}

static bool is_own_key(Slice url) {
    CanonResult result;
    return canonicalize_explained(standard.canonicalizer, standard.scratch, url, ignore_step, NULL,
                                  &result) == STATUS_OK &&
           slice_equals(result.key, url);
}

// Fails the test if it passes a URL that the parser changes.
static bool passes(Slice url) {
    const bool has_passed = canonicalize_precheck(standard.canonicalizer, &url, 1, &(Precheck){0});
    if (has_passed && !is_own_key(url)) {
        cr_assert_fail("it passed %.*s", SLICE_ARGS(url));
    }
    return has_passed;
}

static void write_plain_url(char *url, size_t size) {
    const Slice origin = SLICE("https://www.example.de/");
    memset(url, 'x', size);
    memcpy(url, origin.data, MIN(size, origin.size));
}

Test(precheck, passes_the_commonest_urls) {
    const char *const urls[] = {
        "http://a/a-page-with-a-name-of-some-length",
        "http://a-host-that-is-longer-than-one-vector.example.de/",
        "https://3.example-1.ca/a.b/c_d~E;f=1,2?g=h&i=[j]|k:l@m!$(*)+",
        "https://example.org/caf%C3%A9%20au%2Flait?q=100%25",
    };
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        cr_expect(passes(slice_of(urls[i])), "%s", urls[i]);
    }
}

Test(precheck, stops_at_the_limit_of_length) {
    static char url[CANON_MAX_URI_BYTES + 1];
    write_plain_url(url, sizeof url);
    cr_assert(passes((Slice){url, SCAN_LONGEST_URL}));
    cr_assert_not(passes((Slice){url, SCAN_LONGEST_URL + 1}));
    cr_assert_not(passes((Slice){url, sizeof url}));
}

Test(precheck, is_right_with_any_byte_in_any_place) {
    char url[LONGEST];
    const size_t sizes[] = {SCAN_SHORTEST_URL, 64, 135, 136, LONGEST};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t place = 0; place < sizes[i]; place++) {
            write_plain_url(url, sizes[i]);
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                url[place] = (char)byte;
                passes((Slice){url, sizes[i]});
            }
        }
    }
}

Test(precheck, passes_just_the_escapes_that_are_kept) {
    char url[] = "https://www.example.org/search?query=%..x";
    char *digits = strchr(url, '%') + 1;
    size_t passed = 0;
    for (int pair = 0; pair <= UINT16_MAX; pair++) {
        digits[0] = (char)(pair >> 8);
        digits[1] = (char)pair;
        passed += passes((Slice){url, sizeof url - 1});
    }
    cr_assert_eq(passed, 256 - (26 + 26 + 10 + strlen("-._~")));
}

Test(precheck, sees_what_spans_two_vectors_or_is_cut_by_the_end) {
    const char *const pieces[] = {"/./", "/../", "%41", "%2f", "%2E", "%2x"};
    char url[LONGEST];
    for (size_t place = SCAN_SHORTEST_URL; place + 4 < LONGEST; place++) {
        for (size_t i = 0; i < COUNT_OF(pieces); i++) {
            write_plain_url(url, LONGEST);
            memcpy(url + place, pieces[i], strlen(pieces[i]));
            cr_assert_not(passes((Slice){url, LONGEST}));
            cr_assert_not(passes((Slice){url, place + strlen(pieces[i])}));
        }
        write_plain_url(url, LONGEST);
        memcpy(url + place, (char[]){'%', '2', '0'}, 3);
        cr_assert(passes((Slice){url, place + 3}));
        cr_assert_not(passes((Slice){url, place + 2}) || passes((Slice){url, place + 1}));
    }
}

Test(precheck, passes_no_host_that_is_an_address_or_unfinished) {
    const char *const pieces[] = {"a", "1", "0x", "f", ".",    ".",
                                  "-", "/", ":",  "@", "xn--", "abcdefghijklmnopqrstuvwx"};
    Random random = {1};
    Buffer url = {0};
    size_t passed = 0;
    for (int round = 0; round < 100000; round++) {
        buffer_reset(&url);
        text_append(&url, round % 2 ? SLICE("http://") : SLICE("https://"));
        for (uint64_t count = random_below(&random, 9); count > 0; count--) {
            text_append(&url, slice_of(pieces[random_below(&random, COUNT_OF(pieces))]));
        }
        text_append(&url, random_below(&random, 8) ? SLICE("/") : SLICE(""));
        text_append(&url, SLICE("abcdefghijklmnopqrstuvwxyz"));
        passed += passes(buffer_slice(&url));
    }
    cr_assert_gt(passed, 10000);
    buffer_free(&url);
}

Test(precheck, answers_each_of_a_list_for_itself) {
    const char *const samples[] = {
        "http://www.example.org/a/folder/page", "http://www.example.org/a/folder/page%20",
        "http://www.example.org/a/folder/page%41", "http://WWW.example.org/a/folder/page", ""};
    Random random = {1};
    for (size_t count = 0; count <= BIT_SET_SIZE; count++) {
        Slice urls[BIT_SET_SIZE];
        BitSet own_keys = 0;
        for (size_t i = 0; i < count; i++) {
            urls[i] = slice_of(samples[random_below(&random, COUNT_OF(samples))]);
            own_keys |= bit_set_if(is_own_key(urls[i]), i);
        }
        cr_assert_eq(canonicalize_precheck(standard.canonicalizer, urls, count, &(Precheck){0}),
                     own_keys);
    }
}

static void use_rule(Rule rule) {
    fixture_close(&standard);
    standard = fixture_open((CanonRules){.rules = &rule, .rule_count = 1});
}

Test(precheck, passes_a_url_that_no_rule_can_change) {
    const Slice calendar = SLICE("https://a.b.example.org/calendar/2031/01");
    const char *const hosts[] = {"", "org", "example.org", "b.example.org", "a.b.example.org"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        use_rule((Rule){"", "/calendar/\\d+", "/", hosts[i]});
        cr_expect_not(passes(calendar));
        cr_expect(passes(SLICE("https://a.b.example.org/reports/2031/01")));
    }
    use_rule((Rule){"lower-case-path", "", "", "c.example.org"});
    cr_expect(passes(calendar));
    cr_expect_not(passes(SLICE("https://c.example.org/Calendar/2031/01")));
}

Test(precheck, heeds_every_rule_of_a_host) {
    const Rule rules[] = {{"", "/calendar/.*", "/", "example.org"},
                          {"drop-trailing-slash", "", "", "example.org"},
                          {"", "/(printable|amp)/", "/", "example.org"}};
    fixture_close(&standard);
    standard = fixture_open((CanonRules){.rules = rules, .rule_count = COUNT_OF(rules)});
    cr_expect_not(passes(SLICE("https://www.example.org/calendar/2031")));
    cr_expect_not(passes(SLICE("https://www.example.org/printable/2031")));
    cr_expect_not(passes(SLICE("https://www.example.org/amp/reports/2031")));
    cr_expect_not(passes(SLICE("https://www.example.org/reports/2031/")));
    cr_expect(passes(SLICE("https://www.example.org/reports/2031")));
}

Test(precheck, passes_no_url_that_a_built_in_rule_changes) {
    const char *const names[] = {"ignore-scheme",   "drop-trailing-slash",  "drop-index-page",
                                 "lower-case-path", "drop-repeated-params", "drop-anchors",
                                 "like-scrapy"};
    const char *const pieces[] = {
        "a", "b",    "A",   "/",   "/",           "?",           "?a=1",         "&",
        "=", "&a=1", "+",   ";",   "amp;",        "%2C",         "%20",          "#",
        ",", "&b=2", "%3D", "1%2", "/index.html", "/INDEX.html", "/default.asp", "a-longer-piece"};
    Random random = {1};
    Buffer url = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        use_rule((Rule){names[i / 2], "", "", i % 2 ? "example.de" : ""});
        size_t passed = 0;
        for (int round = 0; round < 20000; round++) {
            buffer_reset(&url);
            buffer_format(&url, "http%s://www.a-host-of-some-length.example.de/",
                          round % 8 ? "s" : "");
            for (uint64_t count = random_below(&random, 6); count > 0; count--) {
                text_append(&url, slice_of(pieces[random_below(&random, COUNT_OF(pieces))]));
            }
            passed += passes(buffer_slice(&url));
        }
        cr_expect_gt(passed, 5000, "%s", names[i / 2]);
    }
    buffer_free(&url);
}

Test(precheck, passes_no_url_that_a_pattern_matches) {
    const char *const pieces[] = {
        "a",    "b",    "a",   "b", "/",    "ab",  "ababababab", "\\/", "\\.", ".",     "?",
        "*",    "+",    "{0}", "{", "}",    "]",   "|",          "^",   "$",   "(a)",   "[ab]",
        "(?i)", "(?x)", " ",   "#", "(?#)", "\\E", "\\Q",        "\\K", "\\w", "\\x61", "(*ACCEPT)",
    };
    Random random = {1};
    Buffer text = {0};
    size_t passed = 0;
    for (int round = 0; round < 4000; round++) {
        buffer_reset(&text);
        for (uint64_t count = 1 + random_below(&random, 5); count > 0; count--) {
            buffer_format(&text, "%s", pieces[random_below(&random, COUNT_OF(pieces))]);
        }
        const Rule rule = {"", text.data, "X", round % 2 ? "example.de" : ""};
        if (canon_rules_resolve(&(CanonRules){.rules = &rule, .rule_count = 1}, &(Error){0}) !=
            STATUS_OK) {
            continue;
        }
        use_rule(rule);
        // The same pattern, with no needles.
        char hidden[LONGEST];
        snprintf(hidden, sizeof hidden, "(?#)%s", text.data);
        Fixture reference =
            fixture_open((CanonRules){.rules = &(Rule){"", hidden, "X", ""}, .rule_count = 1});
        for (int each = 0; each < 20; each++) {
            char url[LONGEST];
            const size_t size =
                SCAN_SHORTEST_URL + random_below(&random, LONGEST - SCAN_SHORTEST_URL);
            write_plain_url(url, size);
            for (size_t at = size - random_below(&random, 10); at < size; at++) {
                url[at] = "aabb/.A]"[random_below(&random, 8)];
            }
            passed += passes((Slice){url, size});
            if (!slice_equals(fixture_outcome(&standard, (Slice){url, size}),
                              fixture_outcome(&reference, (Slice){url, size}))) {
                cr_assert_fail("%s on %.*s", text.data, (int)size, url);
            }
        }
        fixture_close(&reference);
    }
    cr_assert_gt(passed, 5000);
    buffer_free(&text);
}

Test(precheck, reads_nothing_outside_a_url) {
    const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_eq(mprotect(pages + page_size, page_size, PROT_READ | PROT_WRITE), 0);
    for (size_t size = 0; size <= LONGEST; size++) {
        char *const places[] = {pages + page_size, pages + 2 * page_size - size};
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            write_plain_url(places[i], size);
            cr_assert_eq(passes((Slice){places[i], size}), size >= SCAN_SHORTEST_URL);
            if (size > 0) {
                places[i][size - 1] = '%';
                cr_assert_not(passes((Slice){places[i], size}));
            }
        }
    }
    munmap(pages, 3 * page_size);
}
