// Scanning URLs, many bytes at a time. No function reads outside the text that it is given.
#pragma once

#include "base/bit_set.h"
#include "base/slice.h"

// Returns the offset of the first byte to stop at, from `from` on, or url.size if there is none.
// `from` is between 1 and url.size.
typedef size_t ScanFunction(Slice url, size_t from);

// A plain host follows "http://" or "https://" in a URL of a usual size, and is followed by a slash
// within the first BIT_SET_SIZE bytes. It has only what skip_host passes, and its last label starts
// with a letter, so it is no IP address.
enum { SCAN_SHORTEST_URL = 34, SCAN_LONGEST_URL = 8 * 1024 };

static inline bool scan_is_usual_size(Slice url) {
    return url.size >= SCAN_SHORTEST_URL && url.size <= SCAN_LONGEST_URL;
}

typedef struct {
    BitSet labels; // The offset at which each starts.
    size_t end;
} PlainHost;

// A short string to search for in any letter case. Its bytes are folded, and so are the text's.
typedef struct {
    char bytes[7];
    uint8_t size; // At least 1.
} Needle;

static inline char needle_fold(char c) {
    return (char)(c | 0x20);
}

// Every scanner gives the same answers.
typedef struct {
    const char *name;
    // Passes a-z, 0-9, "-" and ".".
    ScanFunction *skip_host;
    // Passes the bytes that the standard profile keeps wherever they stand in a path or query.
    // Stops at a dot that follows a slash.
    ScanFunction *skip_plain;
    // These two take up to BIT_SET_SIZE URLs. This gives those that have a plain host. The `hosts`
    // of the others mean nothing.
    BitSet (*find_hosts)(const Slice *urls, size_t count, PlainHost *hosts);
    // The same, but gives only those that have no final "?", and nothing that skip_plain stops at
    // but escapes in normal form. The standard profile leaves them as they are.
    BitSet (*find_plain)(const Slice *urls, size_t count, PlainHost *hosts);
    // The offset of the first ASCII byte from `low` to `high`, or url.size, in a URL of a usual
    // size.
    size_t (*find_within)(Slice url, char low, char high);
    bool (*has_any_needle)(Slice text, const Needle *needles, size_t count);
} Scanner;

// The scanners that this processor runs, from the scalar one to the fastest.
size_t scanner_count(void);
const Scanner *scanner_at(size_t index);

// Each exists only on its own architecture.
extern const Scanner scanner_scalar;
extern const Scanner scanner_sse2;
extern const Scanner scanner_avx2;
extern const Scanner scanner_avx512;
extern const Scanner scanner_neon;
