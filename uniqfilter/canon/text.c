// The text functions that work on many bytes at a time.
#include "uniqfilter/canon/text.h"

#include <stdint.h>

#include "base/macros.h"

typedef signed char Block __attribute__((vector_size(16)));

// The block at `offset`, or else the text's last, which overlaps the one before it.
static inline Block block_near(Slice text, size_t offset) {
    Block block;
    memcpy(&block, text.data + MIN(offset, text.size - sizeof block), sizeof block);
    return block;
}

static inline bool any_lane(Block lanes) {
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

size_t text_find_any(Slice text, const ByteSet set) {
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t at = 0;
    // One branch for eight look-ups.
    for (; at + 8 <= text.size; at += 8) {
        const unsigned char *b = bytes + at;
        if (set[b[0]] | set[b[1]] | set[b[2]] | set[b[3]] | set[b[4]] | set[b[5]] | set[b[6]] |
            set[b[7]]) {
            break;
        }
    }
    while (at < text.size && !set[bytes[at]]) {
        at++;
    }
    return at;
}

bool text_has_pair(Slice text, char first, char second) {
    if (text.size <= sizeof(Block)) {
        bool found = false;
        for (size_t i = 1; i < text.size; i++) {
            found |= (text.data[i - 1] == first) & (text.data[i] == second);
        }
        return found;
    }
    const Slice firsts = text_first(text, text.size - 1);
    const Slice seconds = text_from(text, 1);
    Block found = {0};
    for (size_t at = 0; at < firsts.size; at += sizeof(Block)) {
        found |= (block_near(firsts, at) == (signed char)first) &
                 (block_near(seconds, at) == (signed char)second);
    }
    return any_lane(found);
}

static bool is_ascii_from_space(char c) {
    return (signed char)c >= ' ';
}

bool text_has_control_or_non_ascii(Slice text) {
    if (text.size < sizeof(Block)) {
        return !text_is_all(text, is_ascii_from_space);
    }
    Block found = {0};
    for (size_t at = 0; at < text.size; at += sizeof(Block)) {
        found |= block_near(text, at) < ' ';
    }
    return any_lane(found);
}

void text_append_lower(Buffer *out, Slice text) {
    char *to = buffer_reserve(out, text.size);
    if (!to) {
        return;
    }
    out->size += text.size;
    if (text.size < sizeof(Block)) {
        for (size_t i = 0; i < text.size; i++) {
            to[i] = ascii_lower(text.data[i]);
        }
        return;
    }
    for (size_t at = 0; at < text.size; at += sizeof(Block)) {
        Block block = block_near(text, at);
        block |= (block >= 'A') & (block <= 'Z') & 0x20;
        memcpy(to + MIN(at, text.size - sizeof block), &block, sizeof block);
    }
}
