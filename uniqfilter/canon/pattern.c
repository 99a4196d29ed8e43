// A rule that replaces the matches of a PCRE2 pattern, in bounded time.
#include "uniqfilter/canon/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/macros.h"
#include "uniqfilter/canon/pattern_literals.h"
#include "uniqfilter/canon/text.h"

enum {
    MOST_GROUPS = 32,
    MOST_STEPS_AT_ONE_PLACE = 50 * 1000,
    MOST_BYTES_SCANNED = 2000 * 1000 * 1000,
    JIT_STACK_BYTES = 512 * 1024,
    INTERPRETER_HEAP_KIB = 4096,
};

struct Pattern {
    pcre2_code *code;
    bool is_anchored; // It is tried at one place only.
    bool has_machine_code;
    const Scanner *scanner;
    size_t needle_count;
    Needle needles[PATTERN_MOST_NEEDLES];
    size_t replacement_size;
    char replacement[]; // And a NUL.
};

struct PatternScratch {
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
};

#define invalid(...) error_set(error, STATUS_INVALID_ARGUMENT, __VA_ARGS__)

static bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

static Status check_text(const char *field, Slice text, Error *error) {
    if (text.size > CANON_MAX_PATTERN_BYTES) {
        return invalid("the %s is longer than the limit of %d bytes", field,
                       CANON_MAX_PATTERN_BYTES);
    }
    const size_t at = text_span(text, is_printable);
    if (at < text.size) {
        return invalid("character %zu of the %s is not printable ASCII; write it as keys do, "
                       "percent-encoded",
                       at + 1, field);
    }
    return STATUS_OK;
}

// Takes the "1" of "$1" or the "{1}" of "${1}", if the pattern has that group.
static bool take_group(Slice *rest, uint32_t group_count) {
    const bool is_braced = text_take(rest, SLICE("{"));
    const size_t digits = text_span(*rest, ascii_is_digit);
    const bool exists = digits > 0 && strtoul(rest->data, NULL, 10) <= group_count;
    *rest = text_from(*rest, digits);
    return exists && (!is_braced || text_take(rest, SLICE("}")));
}

// PCRE2 would find these faults only at the first match.
static Status check_replacement(Slice replacement, uint32_t group_count, Error *error) {
    for (Slice rest = replacement; rest.size > 0;) {
        const size_t position = replacement.size - rest.size + 1;
        const char c = rest.data[0];
        rest = text_from(rest, 1);
        if (c == '$' && !text_take(&rest, SLICE("$")) && !take_group(&rest, group_count)) {
            return invalid("the $ at character %zu of the replacement names no group of the "
                           "pattern, which has %u; write $1 or ${1} for a group, and $$ for a $",
                           position, group_count);
        }
        // As plain text, it would merge the pages that the group was to keep apart.
        if (c == '\\' && text_span(rest, ascii_is_digit) > 0) {
            return invalid("at character %zu of the replacement, write $%c for a group, not \\%c",
                           position, rest.data[0], rest.data[0]);
        }
    }
    return STATUS_OK;
}

static Status compile(Slice text, Pattern *pattern, Error *error) {
    int code;
    size_t offset;
    pattern->code =
        pcre2_compile((PCRE2_SPTR)text.data, text.size, PCRE2_NEVER_UTF, &code, &offset, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(code, reason, sizeof reason);
        if (code == PCRE2_ERROR_HEAP_FAILED) {
            return error_no_memory(error);
        }
        return invalid("the pattern does not compile at offset %zu: %s", offset, reason);
    }
    uint32_t options;
    uint32_t group_count;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_ALLOPTIONS, &options);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &group_count);
    pattern->is_anchored = options & PCRE2_ANCHORED;
    if (group_count > MOST_GROUPS) {
        return invalid("the pattern has more than the limit of %d capturing groups", MOST_GROUPS);
    }
    return check_replacement(slice_of(pattern->replacement), group_count, error);
}

Status pattern_create(const Rule *rule, Pattern **out, Error *error) {
    const Slice text = slice_of(rule->pattern);
    const Slice replacement = slice_of(rule->replacement);
    TRY(check_text("pattern", text, error));
    TRY(check_text("replacement", replacement, error));
    Pattern *created = calloc(1, sizeof *created + replacement.size + 1);
    if (!created) {
        return error_no_memory(error);
    }
    created->replacement_size = replacement.size;
    memcpy(created->replacement, replacement.data, replacement.size);
    const Status status = compile(text, created, error);
    if (status != STATUS_OK) {
        pattern_destroy(created);
        return status;
    }
    *out = created;
    return STATUS_OK;
}

void pattern_destroy(Pattern *pattern) {
    if (pattern) {
        pcre2_code_free(pattern->code);
        free(pattern);
    }
}

size_t pattern_needles(const Pattern *pattern, const Needle **needles) {
    *needles = pattern->needles;
    return pattern->needle_count;
}

void pattern_optimize(Pattern *pattern, const Rule *rule) {
    pattern->scanner = scanner_at(scanner_count() - 1);
    pattern->needle_count =
        pattern_find_needles(slice_of(rule->pattern), rule->host, pattern->needles);
    size_t code_size = 0;
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_JITSIZE, &code_size);
    pattern->has_machine_code = code_size > 0;
}

PatternScratch *pattern_scratch_create(void) {
    PatternScratch *scratch = calloc(1, sizeof *scratch);
    if (!scratch || !(scratch->match = pcre2_match_data_create(MOST_GROUPS + 1, NULL)) ||
        !(scratch->limits = pcre2_match_context_create(NULL))) {
        pattern_scratch_destroy(scratch);
        return NULL;
    }
    // Without a stack of its own, compiled code uses 32 KiB of the thread's.
    scratch->stack = pcre2_jit_stack_create(JIT_STACK_BYTES, JIT_STACK_BYTES, NULL);
    pcre2_jit_stack_assign(scratch->limits, NULL, scratch->stack);
    pcre2_set_heap_limit(scratch->limits, INTERPRETER_HEAP_KIB);
    return scratch;
}

void pattern_scratch_destroy(PatternScratch *scratch) {
    if (scratch) {
        pcre2_match_data_free(scratch->match);
        pcre2_match_context_free(scratch->limits);
        pcre2_jit_stack_free(scratch->stack);
        free(scratch);
    }
}

static bool replace_matches(const Pattern *pattern, PatternScratch *scratch, KeyBuilder *builder) {
    const Slice key = builder->text;
    Buffer *out = key_builder_rewrite(builder);
    size_t size = PATTERN_LONGEST_KEY + 1; // PCRE2 ends it with a NUL.
    char *to = buffer_reserve(out, size);
    if (!to) {
        return true;
    }
    const int count = pcre2_substitute(
        pattern->code, (PCRE2_SPTR)key.data, key.size, 0,
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY, scratch->match, scratch->limits,
        (PCRE2_SPTR)pattern->replacement, pattern->replacement_size, (PCRE2_UCHAR *)to, &size);
    if (count < 0) {
        return false;
    }
    out->size = size;
    // An empty key would read as a rejected URI.
    text_append(out, size == 0 ? SLICE("-") : SLICE(""));
    key_builder_commit(builder);
    return true;
}

// PCRE2 counts its steps afresh at each place where it tries a match, and one step may scan the
// whole key. So a fixed limit would let the time grow with the square of the key's length.
static uint32_t step_limit(const Pattern *pattern, Slice key) {
    const uint32_t size = (uint32_t)key.size + 1;
    const uint32_t places = pattern->is_anchored ? 1 : size;
    return MIN(MOST_BYTES_SCANNED / (places * size), MOST_STEPS_AT_ONE_PLACE);
}

bool pattern_apply(const Pattern *pattern, PatternScratch *scratch, KeyBuilder *builder) {
    const Slice key = builder->text;
    if (key.size > PATTERN_LONGEST_KEY) {
        return false;
    }
    // Among many patterns, this one's code is seldom in the cache.
    if (pattern->needle_count > 0 &&
        !pattern->scanner->has_any_needle(key, pattern->needles, pattern->needle_count)) {
        return true;
    }
    pcre2_set_match_limit(scratch->limits, step_limit(pattern, key));
    // Most keys do not match, and this finds so without copying them.
    const int found = (pattern->has_machine_code ? pcre2_jit_match : pcre2_match)(
        pattern->code, (PCRE2_SPTR)key.data, key.size, 0, 0, scratch->match, scratch->limits);
    return found == PCRE2_ERROR_NOMATCH ||
           (found > 0 && replace_matches(pattern, scratch, builder));
}
