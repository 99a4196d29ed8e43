// What must hold of canonicalization for any input.
#include "tests/unit/canon/properties.h"

#include <stdlib.h>

#include "base/macros.h"
#include "uniqfilter/canon/key_builder.h"
#include "uniqfilter/canon/link_resolver.h"
#include "uniqfilter/canon/rule.h"
#include "uniqfilter/canon/text.h"

static const StripRule strip_rules[] = {{"a", ""}, {"x*", "example.org"}, {"b", "www.example.org"}};

#define WITH_STRIP_RULES .strip_params = strip_rules, .strip_param_count = COUNT_OF(strip_rules)

static const Rule host_rules[] = {
    {"drop-trailing-slash", "", "", "example.org"},
    {"", "[0-9]+(.?)", "$1", "www.example.com"},
    {"ignore-scheme", "", "", "a"},
    {"", "//www\\.(.*/page)", "//a.$1", "www.example.org"}, // Moves a page to other rules.
    {"lower-case-path", "", "", "a.example.org"},
    {"like-scrapy", "", "", "org"},
};

// The patterns come first, so that the other rules meet text that is no URL.
static const Rule all_rules[] = {
    {"", "^http:(.*)x$", "$1", ""},       {"", "(a+)+b|/\\[", "[", ""},
    {"drop-repeated-params", "", "", ""}, {"drop-index-page", "", "", ""},
    {"lower-case-path", "", "", ""},      {"drop-anchors", "", "", ""},
    {"like-scrapy", "", "", ""},          {"drop-trailing-slash", "", "", ""},
};

#define WITH_RULES(list) .rules = (list), .rule_count = COUNT_OF(list)

static const CanonRules variants[] = {
    {.profile = PROFILE_STANDARD},
    {.profile = PROFILE_STANDARD, .keep_fragment = true, WITH_STRIP_RULES},
    {.profile = PROFILE_STANDARD, .sort_query = true, WITH_STRIP_RULES},
    {.profile = PROFILE_AGGRESSIVE},
    {.profile = PROFILE_AGGRESSIVE, .keep_fragment = true, WITH_STRIP_RULES},
    {.profile = PROFILE_HERITRIX},
    {.profile = PROFILE_NONE},
    {.profile = PROFILE_STANDARD, WITH_RULES(host_rules)},
    {.profile = PROFILE_STANDARD, WITH_RULES(all_rules)},
    {.profile = PROFILE_AGGRESSIVE, .keep_fragment = true, WITH_RULES(all_rules)},
    {.profile = PROFILE_HERITRIX, WITH_RULES(all_rules)},
};

struct Properties {
    Canonicalizer *canonicalizers[COUNT_OF(variants)];
    CanonScratch *first;
    CanonScratch *second;
    LinkResolver *resolver;
    Idna *idna;
};

Properties *properties_create(void) {
    Properties *properties = malloc(sizeof *properties);
    if (!properties || !(properties->first = canon_scratch_create()) ||
        !(properties->second = canon_scratch_create()) ||
        !(properties->resolver = link_resolver_create()) || !(properties->idna = idna_create())) {
        abort();
    }
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        Error error;
        if (canonicalizer_create(&variants[i], &properties->canonicalizers[i], &error) !=
            STATUS_OK) {
            abort();
        }
    }
    return properties;
}

void properties_destroy(Properties *properties) {
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        canonicalizer_destroy(properties->canonicalizers[i]);
    }
    canon_scratch_destroy(properties->first);
    canon_scratch_destroy(properties->second);
    link_resolver_destroy(properties->resolver);
    idna_destroy(properties->idna);
    free(properties);
}

static void ignore_step(void *context, const char *step, Slice text) {
    (void)context;
    (void)step;
    (void)text;
}

static bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

static bool are_same(const CanonResult *a, const CanonResult *b) {
    return slice_equals(a->key, b->key) && slice_equals(a->profile_key, b->profile_key) &&
           a->hit_limit == b->hit_limit && a->is_unsettled == b->is_unsettled;
}

static const char *check_variant(Properties *properties, const Canonicalizer *canonicalizer,
                                 const CanonRules *rules, Slice uri) {
    const Profile profile = rules->profile;
    CanonResult result;
    CanonResult other;
    const Status status = canonicalize_uri(canonicalizer, properties->first, uri, &result);
    if (status != canonicalize_explained(canonicalizer, properties->second, uri, ignore_step, NULL,
                                         &other) ||
        !are_same(&result, &other)) {
        return "the fast path agrees with the full parser";
    }
    Precheck precheck;
    const bool has_passed = canonicalize_precheck(canonicalizer, &uri, 1, &precheck);
    if (has_passed && (status != STATUS_OK || result.hit_limit || !slice_equals(result.key, uri))) {
        return "a URI that passes the pre-check is its own key";
    }
    if (precheck.plain && !has_passed &&
        (canonicalize_plain(canonicalizer, properties->second, uri, precheck.hosts, &other) !=
             status ||
         !are_same(&result, &other))) {
        return "a plain URI's own path agrees with the full parser";
    }
    if (status != STATUS_OK) {
        return status == STATUS_INVALID_ARGUMENT && result.reason ? NULL : "a refusal has a reason";
    }
    if (profile == PROFILE_NONE) {
        return slice_equals(result.key, uri) ? NULL : "the none profile changes nothing";
    }
    if (result.key.size == 0 || !text_is_all(result.key, is_printable)) {
        return "a key is printable ASCII";
    }
    if (profile != PROFILE_HERITRIX && rules->rule_count == 0 &&
        result.key.size <= CANON_MAX_URI_BYTES &&
        (canonicalize_uri(canonicalizer, properties->second, result.key, &other) != STATUS_OK ||
         !slice_equals(result.key, other.key))) {
        return "a key is its own key";
    }
    return NULL;
}

const char *properties_check(Properties *properties, Slice uri) {
    const char *broken = NULL;
    for (size_t i = 0; i < COUNT_OF(variants) && !broken; i++) {
        broken = check_variant(properties, properties->canonicalizers[i], &variants[i], uri);
    }
    return broken;
}

static bool parses_to(const Properties *properties, Slice input, Slice expected) {
    KeyBuilder builder = {.idna = properties->idna, .text = input};
    const bool is_same = !key_builder_parse(&builder) && slice_equals(builder.text, expected);
    key_builder_free(&builder);
    return is_same;
}

const char *properties_check_link(Properties *properties, Slice base, Slice link) {
    if (link_resolver_set_base(properties->resolver, base, &(Error){0}) != STATUS_OK) {
        return NULL;
    }
    Slice url;
    const char *reason;
    const Status status = link_resolve(properties->resolver, link, &url, &reason);
    if (status != STATUS_OK) {
        return status == STATUS_INVALID_ARGUMENT && reason ? NULL : "a refusal has a reason";
    }
    if (!text_is_all(url, is_printable)) {
        return "a resolved URL is printable ASCII";
    }
    return parses_to(properties, url, url) ? NULL : "the parser leaves a resolved URL as it is";
}

const char *properties_check_rule(Properties *properties, Slice rule_text, Slice uri) {
    Arena arena = {0};
    Rule rule;
    const CanonRules rules = {.rules = &rule, .rule_count = 1};
    Canonicalizer *canonicalizer = NULL;
    Error error;
    const char *broken = NULL;
    if (rule_parse(arena_copy(&arena, rule_text), &arena, &rule, &error) == STATUS_OK &&
        canonicalizer_create(&rules, &canonicalizer, &error) == STATUS_OK) {
        const Status breadth = rules_check_breadth(&rules, &error);
        broken = breadth == STATUS_OK || breadth == STATUS_FAILED_PRECONDITION
                     ? check_variant(properties, canonicalizer, &rules, uri)
                     : "a legal rule's breadth can be judged";
    }
    canonicalizer_destroy(canonicalizer);
    arena_free(&arena);
    return broken;
}
