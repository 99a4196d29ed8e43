// The scan, written once for vectors of any width. The file that includes this defines:
//   Bytes, a vector of signed char
//   lanes_to_mask(Bytes), which packs a comparison's result into one bit a lane
//   NARROWER, the scanner for URLs too short for one vector
//   VECTOR_CODE, the attributes of functions that use the instructions
//   LOOK_UP_LOW_BITS(table, Bytes), if the instructions can index 16 bytes by each lane
#pragma once

#include <stdint.h>

#include "base/coding.h"
#include "base/macros.h"
#include "uniqfilter/canon/scan.h"

VECTOR_CODE static inline Bytes load(const char *at) {
    Bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

typedef unsigned char UnsignedBytes __attribute__((vector_size(sizeof(Bytes))));

// The sum moves the range to the bottom of the signed bytes, where one comparison finds it.
VECTOR_CODE static inline Bytes within(Bytes c, char low, char high) {
    const Bytes moved = (Bytes)((UnsignedBytes)c + (unsigned char)(128 - low));
    return moved < (signed char)(high - low - 127);
}

VECTOR_CODE static inline Bytes host_stops(const char *at) {
    const Bytes c = load(at);
    return ~(within(c, 'a', 'z') | within(c, '-', '9')) | (c == '/');
}

// The printable characters to stop at, and DEL. Setting a bit folds two into one comparison.
VECTOR_CODE static inline Bytes marks(Bytes c) {
    const Bytes folded = c | 2;
#ifdef LOOK_UP_LOW_BITS
    // Apart from < and >, no two have the same low four bits.
    static const char by_low_bits[16] = "`\0\"#\0%\0'\0\0\0{\\}^\x7f";
    return (LOOK_UP_LOW_BITS(by_low_bits, c) == c) | (folded == '>');
#else
    // The pairs are " and #, % and ', < and >, \ and ^, } and DEL.
    return ((c | 1) == '#') | (folded == '\'') | (folded == '>') | (folded == '^') |
           (folded == 0x7f) | (c == '`') | (c == '{');
#endif
}

VECTOR_CODE static inline Bytes plain_stops(const char *at) {
    // Lanes are signed, so "below !" takes in non-ASCII.
    const Bytes c = load(at);
    return (c < '!') | marks(c) | ((c == '.') & (load(at - 1) == '/'));
}

// ---- One URL at a time

// `url` is longer than a vector, so that there is always a byte before the one loaded.
VECTOR_CODE static inline size_t skip(Slice url, size_t from, Bytes (*stops)(const char *)) {
    while (from < url.size) {
        // The last vector ends where the URL does, and so overlaps bytes that are done with.
        const size_t at = MIN(from, url.size - sizeof(Bytes));
        const uint64_t mask = lanes_to_mask(stops(url.data + at)) >> (from - at);
        if (mask != 0) {
            return from + (size_t)__builtin_ctzll(mask);
        }
        from += sizeof(Bytes);
    }
    return url.size;
}

VECTOR_CODE static size_t skip_host(Slice url, size_t from) {
    return url.size > sizeof(Bytes) ? skip(url, from, host_stops) : NARROWER.skip_host(url, from);
}

VECTOR_CODE static size_t skip_plain(Slice url, size_t from) {
    return url.size > sizeof(Bytes) ? skip(url, from, plain_stops) : NARROWER.skip_plain(url, from);
}

// ---- Without branches
//
// Real URLs differ too much for a branch on their length or bytes to be predicted. So these look at
// as many vectors as most URLs need, and those that would pass the end repeat the last.

enum { USUAL_BYTES = 128 };

// `url` has at least SCAN_SHORTEST_URL bytes.
VECTOR_CODE static inline bool find_host(Slice url, PlainHost *host) {
    const bool is_https = load_u64(url.data) == load_u64("https://");
    const bool is_http = load_u64(url.data) << 8 == load_u64("\0http://");
    const size_t start = strlen("http://") + is_https;
    BitSet letters = 0;
    BitSet dots = 0;
    BitSet stops = 0;
    for (size_t next = start; stops >> start == 0 && next < BIT_SET_SIZE; next += sizeof(Bytes)) {
        const size_t at = MIN(next, url.size - sizeof(Bytes));
        letters |= lanes_to_mask(within(load(url.data + at), 'a', 'z')) << at;
        dots |= lanes_to_mask(load(url.data + at) == '.') << at;
        stops |= lanes_to_mask(host_stops(url.data + at)) << at;
    }
    stops = stops >> start << start;
    if (stops == 0) {
        return false;
    }
    const BitSet end = stops & -stops;
    *host = (PlainHost){(dots & (end - 1)) << 1 | bit_set_if(true, start), bit_set_take(&stops)};
    const BitSet name_ends = bit_set_run_ends((end - 1) & ~dots, host->labels & letters);
    return (is_https | is_http) & ((name_ends & end) != 0) & (url.data[host->end] == '/');
}

VECTOR_CODE static BitSet find_hosts(const Slice *urls, size_t count, PlainHost *restrict hosts) {
    BitSet found = 0;
    for (size_t i = 0; i < count; i++) {
        found |= bit_set_if(scan_is_usual_size(urls[i]) && find_host(urls[i], &hosts[i]), i);
    }
    return found;
}

VECTOR_CODE static inline Bytes is_upper_hex(Bytes c) {
    return within(c, '0', '9') | within(c, 'A', 'F');
}

VECTOR_CODE static inline UnsignedBytes hex_value(Bytes c) {
    return (UnsignedBytes)((c & 0xf) + ((c > '9') & 9));
}

// Whether each byte and the one before are digits that percent_normalize would keep in an escape.
VECTOR_CODE static inline Bytes ends_normal_escape(const char *at) {
    const Bytes high = load(at - 1);
    const Bytes low = load(at);
    const Bytes c = (Bytes)(hex_value(high) << 4 | hex_value(low));
    const Bytes is_unreserved =
        within(c | 0x20, 'a', 'z') | (within(c, '-', '9') & (c != '/')) | (c == '_') | (c == '~');
    return is_upper_hex(high) & is_upper_hex(low) & ~is_unreserved;
}

enum { SCHEME_BYTES = sizeof "http://" - 1 };

VECTOR_CODE static inline bool is_plain_throughout(Slice url) {
    Bytes stops = {0};
    for (size_t next = SCHEME_BYTES; next < url.size; next += sizeof(Bytes)) {
        const char *at = url.data + MIN(next, url.size - sizeof(Bytes));
        stops |= plain_stops(at) & (load(at) != '%');
        stops |= (load(at - 2) == '%') & ~ends_normal_escape(at);
    }
    return (lanes_to_mask(stops) == 0) & (url.data[url.size - 2] != '%') &
           (url.data[url.size - 1] != '%') & (url.data[url.size - 1] != '?');
}

// True only if is_plain_throughout is, and of most such URLs.
VECTOR_CODE static inline bool is_short_and_plain(Slice url) {
    Bytes stops = {0};
    for (size_t next = 0; next < USUAL_BYTES; next += sizeof(Bytes)) {
        stops |= plain_stops(url.data + MIN(SCHEME_BYTES + next, url.size - sizeof(Bytes)));
    }
    return (lanes_to_mask(stops) == 0) & (url.size <= SCHEME_BYTES + USUAL_BYTES) &
           (url.data[url.size - 1] != '?');
}

VECTOR_CODE static BitSet find_plain(const Slice *urls, size_t count, PlainHost *hosts) {
    const BitSet with_hosts = find_hosts(urls, count, hosts);
    BitSet found = 0;
    for (BitSet left = with_hosts; left != 0;) {
        const size_t i = bit_set_take(&left);
        found |= bit_set_if(is_short_and_plain(urls[i]), i);
    }
    for (BitSet left = with_hosts & ~found; left != 0;) {
        const size_t i = bit_set_take(&left);
        found |= bit_set_if(is_plain_throughout(urls[i]), i);
    }
    return found;
}

VECTOR_CODE static size_t find_within(Slice url, char low, char high) {
    for (size_t from = 0;; from += USUAL_BYTES) {
        size_t found = url.size;
        for (size_t next = 0; next < USUAL_BYTES; next += sizeof(Bytes)) {
            const size_t at = MIN(from + next, url.size - sizeof(Bytes));
            const uint64_t mask = lanes_to_mask(within(load(url.data + at), low, high));
            const size_t offset = at + (size_t)__builtin_ctzll(mask | UINT64_C(1) << 63);
            found = MIN(found, offset | -(size_t)(mask == 0));
        }
        if (found < from + USUAL_BYTES) {
            return found;
        }
    }
}

VECTOR_CODE static inline Bytes has_byte_of(const Needle *needle, size_t offset, const char *at) {
    return (load(at + offset) | (signed char)needle_fold(0)) == (signed char)needle->bytes[offset];
}

// The first, middle and last bytes alone rule out most texts.
typedef enum { COMPARE_THREE_BYTES, COMPARE_ALL_BYTES } Comparison;

VECTOR_CODE static inline bool search(Slice text, const Needle *needle, Comparison comparison) {
    const size_t last = needle->size - 1U;
    const size_t places = text.size - last;
    Bytes found = {0};
    for (size_t from = 0; from < places; from += USUAL_BYTES) {
        for (size_t next = 0; next < USUAL_BYTES; next += sizeof(Bytes)) {
            const char *at = text.data + MIN(from + next, places - sizeof(Bytes));
            Bytes same = has_byte_of(needle, 0, at) & has_byte_of(needle, last / 2, at) &
                         has_byte_of(needle, last, at);
            for (size_t offset = 1; comparison == COMPARE_ALL_BYTES && offset < last; offset++) {
                same &= has_byte_of(needle, offset, at);
            }
            found |= same;
        }
    }
    return lanes_to_mask(found) != 0;
}

VECTOR_CODE static bool has_any_needle(Slice text, const Needle *needles, size_t count) {
    if (text.size < sizeof needles->bytes + sizeof(Bytes)) {
        return NARROWER.has_any_needle(text, needles, count);
    }
    for (size_t i = 0; i < count; i++) {
        if (search(text, &needles[i], COMPARE_THREE_BYTES) &&
            search(text, &needles[i], COMPARE_ALL_BYTES)) {
            return true;
        }
    }
    return false;
}
