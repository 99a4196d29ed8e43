// Checks every vector scanner that the processor runs against the scalar one. It needs only
// libc and a few files, so it can be cross-compiled and run under an emulator.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/random.h"
#include "uniqfilter/canon/scan.h"

enum {
    LONGEST_TEXT = 140, // Over two of the widest vectors.
    LONGEST_URL = 200,  // Over what is scanned without a loop.
    RANDOM_TEXTS = 100,
};

static void fail(const Scanner *scanner, Slice text, size_t from) {
    fprintf(stderr, "%s differs from scalar, from offset %zu of", scanner->name, from);
    for (size_t i = 0; i < text.size; i++) {
        fprintf(stderr, " %02x", (unsigned char)text.data[i]);
    }
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static void compare(const Scanner *scanner, Slice text, size_t from) {
    if (scanner->skip_host(text, from) != scanner_scalar.skip_host(text, from) ||
        scanner->skip_plain(text, from) != scanner_scalar.skip_plain(text, from)) {
        fail(scanner, text, from);
    }
}

// Returns whether the URL is plain.
static bool compare_whole(const Scanner *scanner, Slice url, const Needle *needle) {
    PlainHost host;
    PlainHost plain_host;
    PlainHost expected;
    const BitSet found = scanner_scalar.find_hosts(&url, 1, &expected);
    const BitSet plain = scanner_scalar.find_plain(&url, 1, &(PlainHost){0});
    if (scanner->find_hosts(&url, 1, &host) != found ||
        (found && (host.labels != expected.labels || host.end != expected.end)) ||
        scanner->find_plain(&url, 1, &plain_host) != plain ||
        (plain && (plain_host.labels != expected.labels || plain_host.end != expected.end)) ||
        scanner->has_any_needle(url, needle, 1) != scanner_scalar.has_any_needle(url, needle, 1)) {
        fail(scanner, url, 0);
    }
    for (const char *range = "??AZ%&"; *range && scan_is_usual_size(url); range += 2) {
        if (scanner->find_within(url, range[0], range[1]) !=
            scanner_scalar.find_within(url, range[0], range[1])) {
            fail(scanner, url, 0);
        }
    }
    return plain;
}

// Returns how many were plain.
static size_t check_urls(const Scanner *scanner, char *url, size_t size, Random *random) {
    static const char *const pieces[] = {".", ".", "/",   "/",   "?",   "1",
                                         "-", "A", "%2F", "%41", "%c3", "%"};
    size_t plain = 0;
    for (int round = 0; round < RANDOM_TEXTS; round++) {
        char text[2 * LONGEST_URL];
        memset(text, 'a', sizeof text);
        const Slice scheme = round % 2 ? SLICE("http://") : SLICE("https://");
        memcpy(text, scheme.data, scheme.size);
        text[scheme.size + random_below(random, 64)] = '/';
        for (uint64_t count = random_below(random, 5); count > 0; count--) {
            const Slice piece = slice_of(pieces[random_below(random, COUNT_OF(pieces))]);
            memcpy(text + random_below(random, size), piece.data, piece.size);
        }
        text[random_below(random, sizeof text)] = (char)random_next(random);
        Needle needle = {"aaaaaaa", (uint8_t)(1 + random_below(random, sizeof needle.bytes))};
        needle.bytes[random_below(random, needle.size)] = "/.?"[round % 3];
        plain += compare_whole(scanner, (Slice){memcpy(url, text, size), size}, &needle);
    }
    return plain;
}

static void check_every_byte_in_every_place(const Scanner *scanner, char *text, size_t size) {
    memset(text, 'a', size);
    for (size_t place = 0; place < size; place++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            text[place] = (char)byte;
            compare(scanner, (Slice){text, size}, 1);
        }
        text[place] = 'a';
    }
}

static void check_every_start(const Scanner *scanner, char *text, size_t size, Random *random) {
    static const char marks[] = "//..%#A\xff";
    for (int round = 0; round < RANDOM_TEXTS; round++) {
        for (size_t i = 0; i < size; i++) {
            const bool is_mark = random_below(random, 4) == 0;
            text[i] = (char)(is_mark ? marks[random_below(random, strlen(marks))] : 'a');
        }
        for (size_t from = 1; from <= size; from++) {
            compare(scanner, (Slice){text, size}, from);
        }
    }
}

int main(void) {
    // Texts touch one end or the other of a page between two that cannot be read.
    const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page_size, page_size, PROT_READ | PROT_WRITE)) {
        perror("cannot map memory");
        return EXIT_FAILURE;
    }
    char *page = pages + page_size;

    Random random = {1};
    for (size_t i = 1; i < scanner_count(); i++) {
        const Scanner *scanner = scanner_at(i);
        for (size_t size = 1; size <= LONGEST_TEXT; size++) {
            check_every_byte_in_every_place(scanner, page + page_size - size, size);
            check_every_start(scanner, page + page_size - size, size, &random);
            check_every_start(scanner, page, size, &random);
        }
        size_t plain = 0;
        for (size_t size = 1; size <= LONGEST_URL; size++) {
            plain += check_urls(scanner, page + page_size - size, size, &random);
            plain += check_urls(scanner, page, size, &random);
        }
        if (plain == 0) {
            fputs("no URL was plain\n", stderr);
            return EXIT_FAILURE;
        }
        printf("%s agrees with scalar\n", scanner->name);
    }
    if (scanner_count() == 1) {
        fputs("this build has no vector scanner to check\n", stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
