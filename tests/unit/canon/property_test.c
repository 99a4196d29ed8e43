// The properties of canonicalization on generated URIs, and when the fast path is taken.
#include <stdlib.h>

#include "base/random.h"
#include "tests/unit/canon/fixture.h"
#include "tests/unit/canon/properties.h"
#include "uniqfilter/canon/text.h"

#define PICK(random, choices) slice_of((choices)[random_below(random, COUNT_OF(choices))])

static const char *const starts[] = {
    "http://", "https://", "https://", "HTTP://", "http:", "ftp://",
    "file://", "file:///", "app://",   "app:/",   "app:",
};

static const char *const authority_pieces[] = {
    "example.org", "example.org", "www.",  "www2.", ".",      "a",         "1",
    "0x",          "-",           "A",     "%41",   "\u00fc", "@",         ":",
    ":80",         ":443",        ":8080", ":0080", "[::1]",  "localhost",
};

static const char *const path_pieces[] = {
    "/",   "/",   "/",     "page",   "a",
    "b",   "x1",  ".",     "..",     "%2e",
    "%2F", "%2f", "%43",   "%",      "4",
    "?",   "?",   "&",     "&",      "=",
    "#",   " ",   "\t",    "\\",     "'",
    "^",   "|",   ";",     "\u00e9", ";jsessionid=1",
    "(S(", "))",  "utm_a", "sid=",   "abcdefghijklmnopqrstuvwxyz012345",
};

static void generate_uri(Random *random, Buffer *uri) {
    buffer_reset(uri);
    text_append(uri, PICK(random, starts));
    for (uint64_t count = random_below(random, 4); count > 0; count--) {
        text_append(uri, PICK(random, authority_pieces));
    }
    text_append(uri, random_below(random, 4) ? SLICE("/") : SLICE(""));
    for (uint64_t count = random_below(random, 10); count > 0; count--) {
        text_append(uri, PICK(random, path_pieces));
    }
}

// Checks a copy of just the right size, so that the sanitizers see any read outside it.
static void check(Properties *properties, Slice uri) {
    char *copy = memcpy(malloc(uri.size), uri.data, uri.size);
    const char *broken = properties_check(properties, (Slice){copy, uri.size});
    free(copy);
    if (broken) {
        cr_assert_fail("\"%s\" is untrue of %.*s", broken, SLICE_ARGS(uri));
    }
}

Test(properties, hold_for_generated_uris) {
    Properties *properties = properties_create();
    Random random = {1};
    Buffer uri = {0};
    for (int i = 0; i < 50000; i++) {
        generate_uri(&random, &uri);
        check(properties, buffer_slice(&uri));
    }
    buffer_free(&uri);
    properties_destroy(properties);
}

// Few of the others are plain enough for the pre-check.
Test(properties, hold_for_generated_plain_urls) {
    const char *const origins[] = {"https://www.example.org", "http://www.example.org",
                                   "https://a.example.org", "http://www.example.com", "http://b.a"};
    const char *const pieces[] = {"/",
                                  "/",
                                  "/page",
                                  "/index.html",
                                  "A",
                                  "1",
                                  "x",
                                  "?",
                                  "?b=1",
                                  "&a=2",
                                  "&a=2",
                                  "&amp;",
                                  "=",
                                  "+",
                                  ";",
                                  "%2C",
                                  "/abcdefghijklmnopqrstuvwxyz"};
    Properties *properties = properties_create();
    Random random = {1};
    Buffer url = {0};
    for (int i = 0; i < 20000; i++) {
        buffer_reset(&url);
        text_append(&url, PICK(&random, origins));
        text_append(&url, SLICE("/"));
        for (uint64_t count = 2 + random_below(&random, 6); count > 0; count--) {
            text_append(&url, PICK(&random, pieces));
        }
        check(properties, buffer_slice(&url));
    }
    buffer_free(&url);
    properties_destroy(properties);
}

Test(properties, hold_with_any_byte_in_any_place) {
    Properties *properties = properties_create();
    const char original[] = "https://www.example.org:8080/a/b%2F/.c.html?x=1&a=%20";
    char uri[sizeof original];
    for (size_t place = 0; place < strlen(original); place++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            memcpy(uri, original, sizeof uri);
            uri[place] = (char)byte;
            check(properties, (Slice){uri, strlen(original)});
            check(properties, (Slice){uri, place + 1});
        }
    }
    properties_destroy(properties);
}

Test(properties, hold_for_links_with_any_byte_in_any_place) {
    const Slice bases[] = {SLICE("https://example.org/a/b?c#d"), SLICE("file:///C:/a/b"),
                           SLICE("scheme:/a/b")};
    Properties *properties = properties_create();
    const char original[] = "../x/%2F?y=1#z";
    char link[sizeof original];
    for (size_t place = 0; place < strlen(original); place++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            memcpy(link, original, sizeof link);
            link[place] = (char)byte;
            for (size_t i = 0; i < 2 * COUNT_OF(bases); i++) {
                const Slice text = {link, i % 2 ? place + 1 : strlen(original)};
                const char *broken = properties_check_link(properties, bases[i / 2], text);
                cr_assert_null(broken, "untrue of %.*s: %s", SLICE_ARGS(text), broken);
            }
        }
    }
    properties_destroy(properties);
}

Test(properties, hold_for_the_longest_uris) {
    Properties *properties = properties_create();
    Buffer uri = {0};
    for (size_t i = 0; i < COUNT_OF(path_pieces); i++) {
        buffer_reset(&uri);
        text_append(&uri, SLICE("http://example.org/"));
        append_repeated(&uri, path_pieces[i],
                        (CANON_MAX_URI_BYTES - uri.size) / strlen(path_pieces[i]));
        check(properties, buffer_slice(&uri));
    }
    buffer_free(&uri);
    properties_destroy(properties);
}

Test(fast_path, returns_a_slice_of_a_url_that_needs_no_rewriting) {
    const char *const urls[] = {
        "http://a.de/",
        "https://example.org:8080/.well-known/it's%20caf%C3%A9?q={a|b}&u=/../%2F",
        "https://example.org/page#top",
        "https://example.org/page?",
    };
    Fixture fixture = fixture_open((CanonRules){0});
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        cr_expect_eq(fixture_outcome(&fixture, slice_of(urls[i])).data, urls[i], "%s", urls[i]);
    }
    fixture_close(&fixture);
}
