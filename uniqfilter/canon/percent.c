// Percent-encoding.
#include "uniqfilter/canon/percent.h"

enum { ESCAPE_BYTES = 3 };

static const char hex_digits[] = "0123456789ABCDEF";

static const ByteSet unreserved = {
    ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['0' ... '9'] = true, ['-'] = true,
    ['.'] = true,         ['_'] = true,         ['~'] = true,
};

static char *write_escape(char *to, char c) {
    to[0] = '%';
    to[1] = hex_digits[(unsigned char)c >> 4];
    to[2] = hex_digits[c & 0xf];
    return to + ESCAPE_BYTES;
}

static inline bool read_escape(Slice text, char *c) {
    if (text.size < ESCAPE_BYTES || text.data[0] != '%' || !ascii_is_hex(text.data[1]) ||
        !ascii_is_hex(text.data[2])) {
        return false;
    }
    *c = (char)(ascii_hex_value(text.data[1]) << 4 | ascii_hex_value(text.data[2]));
    return true;
}

void percent_encode(Buffer *out, Slice text, const ByteSet set) {
    const size_t plain = text_find_any(text, set);
    buffer_append(out, text.data, plain);
    if (plain == text.size) {
        return;
    }
    char *to = buffer_reserve(out, text.size * ESCAPE_BYTES);
    if (!to) {
        return;
    }
    for (size_t i = plain; i < text.size; i++) {
        if (byte_in(set, text.data[i])) {
            to = write_escape(to, text.data[i]);
        } else {
            *to++ = text.data[i];
        }
    }
    out->size = (size_t)(to - out->data);
}

void percent_decode_only(Buffer *out, Slice text, const ByteSet set) {
    char *to = buffer_reserve(out, text.size);
    if (!to) {
        return;
    }
    while (text.size > 0) {
        const size_t plain = text_find(text, '%');
        to = mempcpy(to, text.data, plain);
        text = text_from(text, plain);
        while (slice_starts_with(text, SLICE("%"))) {
            char c;
            const bool decodes = read_escape(text, &c) && (!set || byte_in(set, c));
            *to++ = (char)(decodes ? c : '%');
            text = text_from(text, decodes ? ESCAPE_BYTES : 1);
        }
    }
    out->size = (size_t)(to - out->data);
}

void percent_decode(Buffer *out, Slice text) {
    percent_decode_only(out, text, NULL);
}

void percent_normalize(Buffer *out, Slice text) {
    char *to = buffer_reserve(out, text.size * ESCAPE_BYTES);
    if (!to) {
        return;
    }
    for (size_t i = 0; i < text.size;) {
        char c = text.data[i];
        const bool escaped = read_escape(text_from(text, i), &c);
        i += escaped ? ESCAPE_BYTES : 1;
        if (escaped ? !byte_in(unreserved, c) : c == '%' || !is_ascii(c)) {
            to = write_escape(to, c);
        } else {
            *to++ = c;
        }
    }
    out->size = (size_t)(to - out->data);
}

size_t percent_span_normal(Slice text) {
    Slice rest = text;
    char c;
    while (read_escape(rest, &c) && !byte_in(unreserved, c) && rest.data[1] < 'a' &&
           rest.data[2] < 'a') {
        rest = text_from(rest, ESCAPE_BYTES);
    }
    return text.size - rest.size;
}
