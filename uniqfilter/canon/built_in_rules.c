// The rules that have names.
#include "uniqfilter/canon/built_in_rules.h"

#include "base/coding.h"
#include "base/macros.h"
#include "uniqfilter/canon/percent.h"
#include "uniqfilter/canon/query.h"

// Whether a byte from `low` to `high` comes before the query. A plain key's origin has none of
// those that the rules ask about.
static bool path_may_have(const PlainKey *key, char low, char high) {
    return key->scanner->find_within(key->text, low, high) < key->text.size - key->query.size;
}

static bool is_http(Slice key) {
    return slice_starts_with(key, SLICE("http://"));
}

static bool has_http_scheme(const PlainKey *key) {
    return is_http(key->text);
}

// Most URLs are https, so this is the direction that changes the fewest keys of a live filter.
static void ignore_scheme(KeyBuilder *builder) {
    if (is_http(builder->text)) {
        key_builder_replace(builder, text_first(builder->text, strlen("http")), SLICE("https"));
    }
}

// Returns an empty slice if the path does not end in one, or is only that.
static Slice find_trailing_slash(Slice path) {
    return text_from(path, path.size - (path.size > 1 && text_ends_with(path, SLICE("/"))));
}

static bool has_trailing_slash(const PlainKey *key) {
    return find_trailing_slash(key->path).size > 0;
}

static void drop_trailing_slash(KeyBuilder *builder) {
    key_builder_remove(builder, find_trailing_slash(key_builder_folder_path(builder)));
}

// Each has at least 8 bytes.
static const char *const index_pages[] = {"index.html", "index.htm", "index.php", "default.asp",
                                          "default.aspx"};

// Returns an empty slice if the path does not end in one.
static Slice find_index_page(Slice path) {
    const Slice page = text_from(path, text_after_last(path, '/'));
    for (size_t i = 0; i < COUNT_OF(index_pages); i++) {
        if (text_is_like(page, slice_of(index_pages[i]))) {
            return page;
        }
    }
    return text_first(page, 0);
}

// Compares the last 8 bytes, in lower case. Those of a shorter path begin in the origin.
static bool may_have_index_page(const PlainKey *key) {
    const uint64_t end = load_u64(text_end(key->path) - 8) | UINT64_C(0x2020202020202020);
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(index_pages); i++) {
        is_found |= end == load_u64(text_end(slice_of(index_pages[i])) - 8);
    }
    return is_found;
}

static void drop_index_page(KeyBuilder *builder) {
    key_builder_remove(builder, find_index_page(key_builder_folder_path(builder)));
}

static bool has_upper_case_path(const PlainKey *key) {
    return path_may_have(key, 'A', 'Z');
}

// Escapes stay in the case that the profile gave them.
static void lower_case_path(KeyBuilder *builder) {
    const Slice path = key_builder_folder_path(builder);
    Buffer *out = key_builder_new_piece(builder);
    for (Slice rest = path; rest.size > 0;) {
        const Slice escaped = text_cut(&rest, '%');
        const size_t escape_size = MIN(escaped.size, strlen("%2F"));
        text_append_lower(out, rest);
        text_append(out, text_first(escaped, escape_size));
        rest = text_from(escaped, escape_size);
    }
    key_builder_replace(builder, path, text_since(out, 0));
}

// What is left of "&amp;" once the query has been split at its "&".
static void drop_entity_remains(QueryParam param, Buffer *scratch, Buffer *out) {
    (void)scratch;
    while (text_take(&param.name, SLICE("amp;"))) {
    }
    text_append(out, text_between(param.name.data, text_end(param.value)));
}

// Parameters that differ in their size or their first or last byte are no repeats.
static bool may_repeat_params(const PlainKey *key) {
    BitSet seen = 0;
    Slice rest = key->query;
    if (!text_take(&rest, SLICE("?"))) {
        return false;
    }
    for (Slice param; text_next_piece(&rest, '&', &param);) {
        if (param.size == 0 || slice_starts_with(param, SLICE("amp;"))) {
            return true;
        }
        const size_t sum =
            param.size + 5 * (size_t)param.data[0] + 11 * (size_t)text_end(param)[-1];
        const BitSet bit = bit_set_if(true, sum % BIT_SET_SIZE);
        if (seen & bit) {
            return true;
        }
        seen |= bit;
    }
    return false;
}

static void drop_repeated_params(KeyBuilder *builder) {
    query_edit_each(builder, drop_entity_remains);
    query_drop_repeats(builder);
}

// No plain key has one.
static bool has_fragment(const PlainKey *key) {
    (void)key;
    return false;
}

static void drop_anchors(KeyBuilder *builder) {
    const Slice fragment = key_builder_url(builder)->fragment;
    if (!slice_starts_with(fragment, SLICE("#!")) && !slice_starts_with(fragment, SLICE("#/"))) {
        key_builder_remove(builder, fragment);
    }
}

// ---- like-scrapy, which merges what w3lib's canonicalize_url does, but in its own spelling.

// What has no meaning in a query is decoded, since most URLs leave it so.
static const ByteSet escaped_in_query = {
    CONTROLS_AND_NON_ASCII, [' '] = true, ['"'] = true, ['#'] = true, ['%'] = true, ['&'] = true,
    ['\''] = true,          ['+'] = true, ['<'] = true, ['='] = true, ['>'] = true,
};

// A "+" is a space.
static void append_query_text(Slice text, Buffer *scratch, Buffer *out) {
    if (text_find_any(text, escaped_in_query) == text.size) {
        text_append(out, text);
        return;
    }
    bool is_first = true;
    for (Slice word; text_next_piece(&text, '+', &word); is_first = false) {
        text_append(out, is_first ? SLICE("") : SLICE("%20"));
        scratch->size = 0;
        percent_decode(scratch, word);
        percent_encode(out, text_since(scratch, 0), escaped_in_query);
    }
}

static void respell_param(QueryParam param, Buffer *scratch, Buffer *out) {
    if (param.name.size + param.value.size > 0) {
        text_take(&param.value, SLICE("="));
        append_query_text(param.name, scratch, out);
        text_append(out, SLICE("="));
        append_query_text(param.value, scratch, out);
    }
}

static void respell_path(KeyBuilder *builder) {
    static const ByteSet needless = {
        ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['0' ... '9'] = true, ['&' ... '.'] = true,
        ['!'] = true,         ['$'] = true,         [':'] = true,         ['='] = true,
        ['@'] = true,         ['['] = true,         [']'] = true,         ['_'] = true,
        ['|'] = true,         ['~'] = true,
    };
    const Slice path = key_builder_folder_path(builder);
    if (!text_has(path, '%') && !text_has(path, ';')) {
        return;
    }
    // What follows the first ";" of the last segment keeps its escapes. If nothing does, it goes.
    Slice page = text_from(path, text_after_last(path, '/'));
    const Slice params = text_cut(&page, ';');
    Buffer *out = key_builder_new_piece(builder);
    percent_decode_only(out, text_between(path.data, params.data), needless);
    text_append(out, params.size > 1 ? params : SLICE(""));
    key_builder_replace(builder, path, text_since(out, 0));
}

typedef enum { QUERY_DONE, QUERY_UNSORTED, QUERY_MISSPELLED } QueryState;

// A query is done if each parameter is a name=value that needs no escapes, and the names rise.
// Some others would not change either.
static QueryState query_state(Slice query) {
    QueryState state = QUERY_DONE;
    Slice last_name = {0};
    while (query.size > 0) {
        query = text_from(query, 1);
        const Slice name = text_first(query, text_find_any(query, escaped_in_query));
        query = text_from(query, name.size);
        if (!text_take(&query, SLICE("="))) {
            return QUERY_MISSPELLED;
        }
        query = text_from(query, text_find_any(query, escaped_in_query));
        if (query.size > 0 && query.data[0] != '&') {
            return QUERY_MISSPELLED;
        }
        state = text_compare(last_name, name) < 0 ? state : QUERY_UNSORTED;
        last_name = name;
    }
    return state;
}

static bool may_be_unlike_scrapy(const PlainKey *key) {
    return path_may_have(key, '%', '%') || path_may_have(key, ';', ';') ||
           query_state(key->query) != QUERY_DONE;
}

static void like_scrapy(KeyBuilder *builder) {
    respell_path(builder);
    const QueryState state = query_state(key_builder_url(builder)->query);
    if (state == QUERY_MISSPELLED) {
        query_edit_each(builder, respell_param);
    }
    if (state != QUERY_DONE) {
        query_sort_with_values(builder);
    }
}

static const BuiltInRule rules[] = {
    {"ignore-scheme", ignore_scheme, .may_change = has_http_scheme},
    {"drop-trailing-slash", drop_trailing_slash, .may_change = has_trailing_slash},
    {"drop-index-page", drop_index_page, .may_change = may_have_index_page},
    {"lower-case-path", lower_case_path, .may_change = has_upper_case_path},
    {"drop-repeated-params", drop_repeated_params, .may_change = may_repeat_params,
     .repairs_param_names = true},
    {"drop-anchors", drop_anchors, .may_change = has_fragment},
    {"like-scrapy", like_scrapy, .may_change = may_be_unlike_scrapy},
};

const BuiltInRule *built_in_rule_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(name, rules[i].name) == 0) {
            return &rules[i];
        }
    }
    return NULL;
}

size_t built_in_rule_number(const BuiltInRule *rule) {
    _Static_assert(COUNT_OF(rules) < 16, "a Prefilter has a bit for each");
    return (size_t)(rule - rules);
}

bool built_in_rules_may_change(BitSet numbers, const Scanner *scanner, Slice plain_key,
                               size_t path_start) {
    const size_t query_start = scanner->find_within(plain_key, '?', '?');
    const PlainKey key = {scanner, plain_key,
                          text_from(text_first(plain_key, query_start), path_start),
                          text_from(plain_key, query_start)};
    bool may_change = false;
    while (numbers != 0) {
        may_change |= rules[bit_set_take(&numbers)].may_change(&key);
    }
    return may_change;
}

void built_in_rules_list(Buffer *out) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        buffer_format(out, "%s%s", i > 0 ? ", " : "", rules[i].name);
    }
}
