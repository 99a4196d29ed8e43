// ASCII character classes and slice cutting. Unlike <ctype.h>, none of it depends on the locale.
#pragma once

#include "base/buffer.h"

// Which bytes belong to a set; look one up with byte_in.
typedef bool ByteSet[256];

static inline bool byte_in(const ByteSet set, char c) {
    return set[(unsigned char)c];
}

static inline bool ascii_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool ascii_is_alphanumeric(char c) {
    return ascii_is_letter(c) || ascii_is_digit(c);
}

static inline bool ascii_is_space_or_control(char c) {
    return (unsigned char)c <= ' ';
}

static inline bool is_ascii(char c) {
    return (unsigned char)c < 0x80;
}

static inline char ascii_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c | 0x20 : c);
}

static inline bool ascii_is_hex(char c) {
    static const ByteSet hex = {['0' ... '9'] = true, ['A' ... 'F'] = true, ['a' ... 'f'] = true};
    return byte_in(hex, c);
}

// `c` is a hex digit. Of those, only letters have bit 6.
static inline int ascii_hex_value(char c) {
    return (c & 0xf) + (c >> 6) * 9;
}

static inline const char *text_end(Slice text) {
    return text.data + text.size;
}

static inline Slice text_between(const char *start, const char *end) {
    return (Slice){start, (size_t)(end - start)};
}

static inline Slice text_first(Slice text, size_t count) {
    return (Slice){text.data, count};
}

static inline Slice text_from(Slice text, size_t offset) {
    return (Slice){text.data + offset, text.size - offset};
}

// The offset of the first `c`, or text.size.
static inline size_t text_find(Slice text, char c) {
    const char *found = text.size > 0 ? memchr(text.data, c, text.size) : NULL;
    return found ? (size_t)(found - text.data) : text.size;
}

// The offset of the first byte that is in `set`, or text.size.
size_t text_find_any(Slice text, const ByteSet set);

// The offset just after the last `c`, or 0.
static inline size_t text_after_last(Slice text, char c) {
    const char *found = text.size > 0 ? memrchr(text.data, c, text.size) : NULL;
    return found ? (size_t)(found - text.data) + 1 : 0;
}

static inline bool text_has(Slice text, char c) {
    return text_find(text, c) < text.size;
}

// Whether `second` follows `first` anywhere.
bool text_has_pair(Slice text, char first, char second);

// Whether there is a byte below the space or beyond ASCII.
bool text_has_control_or_non_ascii(Slice text);

// How many bytes at the start of `text` pass the test.
static inline size_t text_span(Slice text, bool (*test)(char)) {
    size_t count = 0;
    while (count < text.size && test(text.data[count])) {
        count++;
    }
    return count;
}

static inline bool text_is_all(Slice text, bool (*test)(char)) {
    return text_span(text, test) == text.size;
}

static inline bool text_ends_with(Slice text, Slice suffix) {
    return text.size >= suffix.size &&
           slice_equals(text_from(text, text.size - suffix.size), suffix);
}

// Ignores the letter case of `text`. `prefix` is in lower case.
static inline bool text_starts_like(Slice text, Slice prefix) {
    if (text.size < prefix.size) {
        return false;
    }
    for (size_t i = 0; i < prefix.size; i++) {
        if (ascii_lower(text.data[i]) != prefix.data[i]) {
            return false;
        }
    }
    return true;
}

static inline bool text_is_like(Slice text, Slice lower_case) {
    return text.size == lower_case.size && text_starts_like(text, lower_case);
}

// Orders byte by byte, and a text before any that it is the start of.
static inline int text_compare(Slice a, Slice b) {
    const size_t size = a.size < b.size ? a.size : b.size;
    const int order = size > 0 ? memcmp(a.data, b.data, size) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

// Takes `prefix` off the front of `text`, if it is there.
static inline bool text_take(Slice *text, Slice prefix) {
    if (!slice_starts_with(*text, prefix)) {
        return false;
    }
    *text = text_from(*text, prefix.size);
    return true;
}

// Ends `text` before its first `c`, and returns what was cut off: that `c` and all after it.
static inline Slice text_cut(Slice *text, char c) {
    const Slice tail = text_from(*text, text_find(*text, c));
    text->size -= tail.size;
    return tail;
}

// Takes the next of the pieces that `separator` divides `rest` into, empty ones included. After
// the last piece rest->data is NULL, and the result is false.
static inline bool text_next_piece(Slice *rest, char separator, Slice *piece) {
    if (!rest->data) {
        return false;
    }
    *piece = *rest;
    const Slice tail = text_cut(piece, separator);
    *rest = tail.size > 0 ? text_from(tail, 1) : (Slice){0};
    return true;
}

// Without the spaces and control characters at either end.
static inline Slice text_trim(Slice text) {
    text = text_from(text, text_span(text, ascii_is_space_or_control));
    while (text.size > 0 && ascii_is_space_or_control(text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

static inline void text_append(Buffer *out, Slice text) {
    buffer_append(out, text.data, text.size);
}

void text_append_lower(Buffer *out, Slice text);

// What has been appended to `out` since its size was `start`. The next append invalidates it.
static inline Slice text_since(const Buffer *out, size_t start) {
    return out->size > start ? text_from(buffer_slice(out), start) : SLICE("");
}
