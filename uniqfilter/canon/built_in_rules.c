// The rules that have names.
#include "uniqfilter/canon/built_in_rules.h"

#include "base/macros.h"
#include "uniqfilter/canon/percent.h"
#include "uniqfilter/canon/query.h"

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

// Returns an empty slice if the path does not end in one.
static Slice find_index_page(Slice path) {
    const Slice pages[] = {SLICE("index.html"), SLICE("index.htm"), SLICE("index.php"),
                           SLICE("default.asp"), SLICE("default.aspx")};
    const Slice page = text_from(path, text_after_last(path, '/'));
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        if (text_is_like(page, pages[i])) {
            return page;
        }
    }
    return text_first(page, 0);
}

static bool has_index_page(const PlainKey *key) {
    return find_index_page(key->path).size > 0;
}

static void drop_index_page(KeyBuilder *builder) {
    key_builder_remove(builder, find_index_page(key_builder_folder_path(builder)));
}

static bool has_upper_case_path(const PlainKey *key) {
    return text_has_upper_case(key->path);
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

// A "+" in a query is a space. What has no meaning there is decoded, since most URLs leave it so.
static void append_query_text(Slice text, Buffer *scratch, Buffer *out) {
    static const ByteSet escaped = {
        CONTROLS_AND_NON_ASCII, [' '] = true, ['"'] = true,  ['#'] = true,
        ['%'] = true,           ['&'] = true, ['\''] = true, ['+'] = true,
        ['<'] = true,           ['='] = true, ['>'] = true,
    };
    if (text_find_any(text, escaped) == text.size) {
        text_append(out, text);
        return;
    }
    bool is_first = true;
    for (Slice word; text_next_piece(&text, '+', &word); is_first = false) {
        text_append(out, is_first ? SLICE("") : SLICE("%20"));
        scratch->size = 0;
        percent_decode(scratch, word);
        percent_encode(out, text_since(scratch, 0), escaped);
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

static bool may_respell(Slice path) {
    return text_has(path, '%') || text_has(path, ';');
}

static void respell_path(KeyBuilder *builder) {
    static const ByteSet needless = {
        ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['0' ... '9'] = true, ['&' ... '.'] = true,
        ['!'] = true,         ['$'] = true,         [':'] = true,         ['='] = true,
        ['@'] = true,         ['['] = true,         [']'] = true,         ['_'] = true,
        ['|'] = true,         ['~'] = true,
    };
    const Slice path = key_builder_folder_path(builder);
    if (!may_respell(path)) {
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

// All but a path without escapes or ";", and a query of one name=value that needs no escapes.
static bool may_be_unlike_scrapy(const PlainKey *key) {
    static const ByteSet in_query = {['%'] = true, ['&'] = true, ['+'] = true, ['='] = true};
    Slice rest = text_from(key->query, text_find_any(key->query, in_query));
    return may_respell(key->path) ||
           (key->query.size > 0 &&
            (!text_take(&rest, SLICE("=")) || text_find_any(rest, in_query) < rest.size));
}

static void like_scrapy(KeyBuilder *builder) {
    respell_path(builder);
    query_edit_each(builder, respell_param);
    query_sort_with_values(builder);
}

static const BuiltInRule rules[] = {
    {"ignore-scheme", ignore_scheme, .may_change = has_http_scheme},
    {"drop-trailing-slash", drop_trailing_slash, .may_change = has_trailing_slash},
    {"drop-index-page", drop_index_page, .may_change = has_index_page},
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

bool built_in_rules_may_change(BitSet numbers, Slice plain_key, size_t path_start) {
    PlainKey key = {plain_key, .path = text_from(plain_key, path_start)};
    key.query = text_cut(&key.path, '?');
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
