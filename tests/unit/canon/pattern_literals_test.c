// A pattern's needles against PCRE2. A key that matched and had none of them would miss its rule.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/random.h"
#include "tests/unit/canon/fixture.h"
#include "uniqfilter/canon/pattern_literals.h"

static void expect_needles(const char *pattern, const char *expected) {
    Needle needles[PATTERN_MOST_NEEDLES];
    const size_t count = pattern_find_needles(slice_of(pattern), "example.org", needles);
    Buffer text = {0};
    buffer_format(&text, "%s", "");
    for (size_t i = 0; i < count; i++) {
        buffer_format(&text, "%s%.*s", i > 0 ? " " : "", needles[i].size, needles[i].bytes);
    }
    cr_expect_str_eq(text.data, expected, "%s has \"%s\"", pattern, text.data);
    buffer_free(&text);
}

Test(pattern_literals, are_found_in_the_patterns_that_operators_write) {
    expect_needles("/calendar/\\d{4}/.*", "lendar/");
    expect_needles("/(print|amp)/", "/print/ /amp/");
    expect_needles("/print/|/amp$", "/print/ /amp");
    expect_needles("/(?:en|fr)/(a|b)", "/en/a /en/b /fr/a /fr/b");
    expect_needles("/events/(day|week)/", "events/");
    expect_needles("(?i)[?&;]\\w*SessID=\\w+", "sessid=");
    expect_needles("^(.+)(?:sid=[0-9a-zA-Z]{32})(?:&(.*))?$", "sid=");
    expect_needles("(?<=/)pages?/\\d+(?!/keep)", "page");
    expect_needles("(/tag)+", "/tag");
}

Test(pattern_literals, are_not_what_most_keys_have_if_there_is_a_choice) {
    expect_needles("^(https?://www\\.example\\.org/.*)\\?p=\\d+", "?p=");
    expect_needles("/old/.*\\.html", "/old/");
    expect_needles("\\.html$", ".html");
    expect_needles("(/[^/]++)\\1+/", "");
}

Test(pattern_literals, are_none_past_a_limit_or_in_rare_syntax) {
    expect_needles("/print/|\\d", "");
    expect_needles("/print/(?x) a", "");
    expect_needles("a(*ACCEPT)/print/", "");
    expect_needles("0|1|2|3|4|5|6|7|8|9|b|c|i|j|k|q", "0 1 2 3 4 5 6 7 8 9 b c i j k q");
    expect_needles("0|1|2|3|4|5|6|7|8|9|b|c|i|j|k|q|u", "");
    expect_needles("((((((((((((((((print))))))))))))))))", "print");
    expect_needles("(((((((((((((((((print)))))))))))))))))", "");
}

#define pick(random, choices) (choices)[random_below(random, COUNT_OF(choices))]

static void write_pattern(Random *random, int depth, Buffer *out) {
    static const char *const letters[] = {"b", "c", "B", "bc", "\\-", "]", "}", " "};
    static const char *const others[] = {
        ".",     "^",    "$",      "|",     "|",       "[bc]",        "[^b]",     "[]b]",
        "[^]b]", "[)|]", "[\\]c]", "\\w",   "\\b",     "\\1",         "\\K",      "\\142",
        "\\x62", "\\Q",  "\\E",    "\\c\"", "[\\E]b]", "[[:alpha:]]", "(?i)",     "(?x)",
        "(?#)",  "#",    "{",      "(?1)",  "\\)",     "(*ACCEPT)",   "(?(1)b|c)"};
    static const char *const groups[] = {
        "(", "(", "(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>", "(?|"};
    static const char *const quantifiers[] = {"?",   "*",   "+",     "??",   "+?",   "++",
                                              "{0}", "{2}", "{0,2}", "{1,}", "{,2}", "{2}?"};
    for (uint64_t count = 1 + random_below(random, 4); count > 0; count--) {
        const uint64_t kind = random_below(random, depth < 2 ? 10 : 8);
        if (kind < 8) {
            buffer_format(out, "%s", kind < 6 ? pick(random, letters) : pick(random, others));
        } else {
            buffer_format(out, "%s", pick(random, groups));
            write_pattern(random, depth + 1, out);
            if (random_below(random, 2)) {
                buffer_format(out, "|");
                write_pattern(random, depth + 1, out);
            }
            buffer_format(out, ")");
        }
        buffer_format(out, "%s", random_below(random, 4) ? "" : pick(random, quantifiers));
    }
}

Test(pattern_literals, are_in_every_text_that_matches) {
    Random random = {1};
    Buffer pattern = {0};
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    size_t matches = 0;
    for (int round = 0; round < 40000; round++) {
        buffer_reset(&pattern);
        write_pattern(&random, 0, &pattern);
        pcre2_code *code =
            pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, 0, &(int){0}, &(size_t){0}, NULL);
        Needle needles[PATTERN_MOST_NEEDLES];
        const size_t count = code ? pattern_find_needles(buffer_slice(&pattern), "", needles) : 0;
        for (int each = 0; count > 0 && each < 100; each++) {
            char bytes[12];
            const Slice text = {bytes, random_below(&random, sizeof bytes)};
            for (size_t i = 0; i < text.size; i++) {
                bytes[i] = "bbbcccBC-]} "[random_below(&random, 12)];
            }
            if (pcre2_match(code, (PCRE2_SPTR)text.data, text.size, 0, 0, match, NULL) >= 0) {
                matches++;
                if (!scanner_scalar.has_any_needle(text, needles, count)) {
                    cr_assert_fail("%s matches \"%.*s\"", pattern.data, SLICE_ARGS(text));
                }
            }
        }
        pcre2_code_free(code);
    }
    cr_assert_gt(matches, 200000);
    pcre2_match_data_free(match);
    buffer_free(&pattern);
}
