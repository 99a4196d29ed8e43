// Reads the everyday part of PCRE2's syntax. Giving up is always right, so it does at any other.
// Needles ignore letter case, and so (?i) needs no attention.
#include "uniqfilter/canon/pattern_literals.h"

#include <stdio.h>

#include "base/macros.h"
#include "uniqfilter/canon/text.h"

enum {
    LONGEST_LITERAL = 31,
    SELECTIVE_SIZE = 5, // Few keys have a literal of this size by chance.
    DEEPEST_GROUP = 16,
};

typedef struct {
    uint8_t size;
    char bytes[LONGEST_LITERAL];
} Literal;

// Each match of a part of the pattern contains one of these.
typedef struct {
    bool is_exact; // It is one of them, with nothing before or after.
    size_t count;
    Literal items[PATTERN_MOST_NEEDLES];
} Literals;

// Any text contains the empty literal, and only the empty text is it exactly.
static const Literals ANYTHING = {.count = 1};
static const Literals EMPTY = {.is_exact = true, .count = 1};

typedef struct {
    Slice rest;
    size_t depth;
    bool has_given_up;
    Slice usual_text; // What too many keys have for a search to be worth it.
} Parser;

// ---- Sets of literals

// Appends each of `right` to each of `left`, if there is room.
static bool concatenate(Literals *left, const Literals *right) {
    Literals both = {.is_exact = true, .count = left->count * right->count};
    if (both.count > PATTERN_MOST_NEEDLES) {
        return false;
    }
    for (size_t i = 0; i < both.count; i++) {
        Literal *start = &both.items[i];
        const Literal *end = &right->items[i % right->count];
        *start = left->items[i / right->count];
        if (start->size + end->size > LONGEST_LITERAL) {
            return false;
        }
        memcpy(start->bytes + start->size, end->bytes, end->size);
        start->size += end->size;
    }
    *left = both;
    return true;
}

static void unite(Literals *left, const Literals *right) {
    if (left->count + right->count > PATTERN_MOST_NEEDLES) {
        *left = ANYTHING;
        return;
    }
    memcpy(left->items + left->count, right->items, right->count * sizeof(Literal));
    left->count += right->count;
    left->is_exact &= right->is_exact;
}

// The size of the shortest literal. A literal in the usual text counts as 1 byte, or as none if it
// has only 1.
static size_t selectivity(const Parser *parser, const Literals *literals) {
    size_t least = LONGEST_LITERAL;
    for (size_t i = 0; i < literals->count; i++) {
        const Literal *each = &literals->items[i];
        const bool is_usual =
            memmem(parser->usual_text.data, parser->usual_text.size, each->bytes, each->size);
        least = MIN(least, is_usual ? (size_t)(each->size > 1) : each->size);
    }
    return least;
}

static bool is_better(const Parser *parser, const Literals *offered, const Literals *kept) {
    const size_t offered_size = selectivity(parser, offered);
    const size_t kept_size = selectivity(parser, kept);
    const bool are_alike =
        offered_size == kept_size || MIN(offered_size, kept_size) >= SELECTIVE_SIZE;
    if (are_alike && offered->count != kept->count) {
        return offered->count < kept->count; // Each needle is a search of its own.
    }
    return offered_size >= kept_size;
}

// ---- The syntax

static Literals give_up(Parser *parser) {
    parser->has_given_up = true;
    parser->rest.size = 0;
    return ANYTHING;
}

// Returns NUL at the end of the pattern.
static char take_byte(Parser *parser) {
    if (parser->rest.size == 0) {
        return '\0';
    }
    parser->rest = text_from(parser->rest, 1);
    return parser->rest.data[-1];
}

static bool take(Parser *parser, const char *text) {
    return text_take(&parser->rest, slice_of(text));
}

static size_t skip_digits(Parser *parser) {
    const size_t count = text_span(parser->rest, ascii_is_digit);
    parser->rest = text_from(parser->rest, count);
    return count;
}

static Literals literal_of(char c) {
    return (Literals){.is_exact = true, .count = 1, .items = {{1, {ascii_lower(c)}}}};
}

// This and the next two start after the byte that opens their construct.
static Literals parse_escape(Parser *parser) {
    if (skip_digits(parser) > 0) {
        return ANYTHING;
    }
    const char c = take_byte(parser);
    if (!ascii_is_alphanumeric(c)) {
        return literal_of(c);
    }
    return strchr("ABDKSWZbdswz", c) ? ANYTHING : give_up(parser);
}

static Literals parse_class(Parser *parser) {
    take(parser, "^");
    take(parser, "]"); // Here it is a member.
    for (char c; (c = take_byte(parser)) != ']';) {
        if (c == '\0' || c == '[') {
            return give_up(parser);
        }
        if (c == '\\') {
            parse_escape(parser);
        }
    }
    return ANYTHING;
}

static Literals parse_alternation(Parser *parser);

static Literals parse_group(Parser *parser) {
    if (take(parser, "?i)")) {
        return ANYTHING;
    }
    const bool is_assertion =
        take(parser, "?=") || take(parser, "?!") || take(parser, "?<=") || take(parser, "?<!");
    if (!is_assertion && !take(parser, "?:")) {
        take(parser, "?i:");
    }
    if (++parser->depth > DEEPEST_GROUP) {
        return give_up(parser);
    }
    const Literals inside = parse_alternation(parser);
    parser->depth--;
    take(parser, ")");
    return is_assertion ? ANYTHING : inside;
}

static Literals parse_atom(Parser *parser) {
    const char c = take_byte(parser);
    switch (c) {
    case '\\':
        return parse_escape(parser);
    case '[':
        return parse_class(parser);
    case '(':
        return parse_group(parser);
    case '.':
    case '^':
    case '$':
        return ANYTHING;
    default: // After "(", a quantifier opens another kind of group, or a verb.
        return strchr("?*+{", c) ? give_up(parser) : literal_of(c);
    }
}

// An atom, and its quantifier if it has one.
static Literals parse_piece(Parser *parser) {
    Literals atom = parse_atom(parser);
    if (take(parser, "?") || take(parser, "*")) {
        atom = ANYTHING;
    } else if (take(parser, "{")) {
        atom = slice_starts_with(parser->rest, SLICE("0")) ? ANYTHING : atom;
        const bool has_minimum = skip_digits(parser) > 0;
        take(parser, ",");
        skip_digits(parser);
        if (!has_minimum || !take(parser, "}")) {
            return give_up(parser);
        }
    } else if (!take(parser, "+")) {
        return atom;
    }
    if (!take(parser, "?")) { // Lazy or possessive.
        take(parser, "+");
    }
    atom.is_exact = false;
    return atom;
}

static Literals parse_sequence(Parser *parser) {
    Literals run = EMPTY; // Of the exact pieces since the last other one.
    Literals best = ANYTHING;
    bool is_one_run = true;
    while (parser->rest.size > 0 && !strchr("|)", parser->rest.data[0])) {
        const Literals piece = parse_piece(parser);
        if (!piece.is_exact || !concatenate(&run, &piece)) {
            run = piece.is_exact ? piece : EMPTY;
            is_one_run = false;
        }
        const Literals *found = piece.is_exact ? &run : &piece;
        if (is_better(parser, found, &best)) {
            best = *found;
            best.is_exact = false;
        }
    }
    // A group's exact literals are worth more, since its neighbours may lengthen them.
    return is_one_run && parser->depth > 0 ? run : best;
}

static Literals parse_alternation(Parser *parser) {
    Literals all = parse_sequence(parser);
    while (take(parser, "|")) {
        const Literals next = parse_sequence(parser);
        unite(&all, &next);
    }
    return all;
}

// ---- Needles

// A long literal may start with the scheme and host that every key has, so this takes its end.
static Needle needle_of(const Literal *literal) {
    Needle needle = {.size = (uint8_t)MIN(literal->size, sizeof needle.bytes)};
    for (size_t i = 0; i < needle.size; i++) {
        needle.bytes[i] = needle_fold(literal->bytes[literal->size - needle.size + i]);
    }
    return needle;
}

size_t pattern_find_needles(Slice pattern, const char *host, Needle needles[PATTERN_MOST_NEEDLES]) {
    char usual_text[512];
    snprintf(usual_text, sizeof usual_text,
             "http://%1$.100s/ https://%1$.100s/ http://www.%1$.100s/ https://www.%1$.100s/ "
             ".html .php .aspx .pdf",
             host);
    Parser parser = {.rest = pattern, .usual_text = slice_of(usual_text)};
    const Literals literals = parse_alternation(&parser);
    if (parser.has_given_up || selectivity(&parser, &literals) == 0) {
        return 0;
    }
    for (size_t i = 0; i < literals.count; i++) {
        needles[i] = needle_of(&literals.items[i]);
    }
    return literals.count;
}
