// The scan on AVX-512 with VBMI. Masked loads stop at a URL's end, and one instruction classifies
// every byte, so it shares no code with the narrower scans.
#include "uniqfilter/canon/scan.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <stdint.h>

#include "base/coding.h"
#include "base/macros.h"

#define VECTOR_CODE __attribute__((target("avx512bw,avx512vbmi,bmi,bmi2")))

enum { BLOCK_BYTES = 64 };

// Something about each ASCII character.
typedef struct {
    _Alignas(BLOCK_BYTES) uint8_t of[128];
} Table;

enum {
    PLAIN = 1, // Kept wherever it stands in a path or query, but for "/." and some escapes.
    HOST = PLAIN | 2,
};

static const Table kinds = {{
    ['a' ... 'z'] = HOST,  ['0' ... '9'] = HOST,  ['-'] = HOST,          ['.'] = HOST,
    ['A' ... 'Z'] = PLAIN, ['$' ... '&'] = PLAIN, ['(' ... ','] = PLAIN, ['!'] = PLAIN,
    ['/'] = PLAIN,         [':'] = PLAIN,         [';'] = PLAIN,         ['='] = PLAIN,
    ['?'] = PLAIN,         ['@'] = PLAIN,         ['['] = PLAIN,         [']'] = PLAIN,
    ['_'] = PLAIN,         ['|'] = PLAIN,         ['~'] = PLAIN,
}};

// An escape is kept if it is in upper case and is not of a letter, a digit or one of "-._~". Its
// first digit picks a row of the ASCII chart, and its second says in which rows that holds.
enum {
    ROW_WHOLE = 1, // Controls, and all that is not ASCII.
    ROW_2 = 2,
    ROW_3 = 4,
    ROW_4_OR_6 = 8,
    ROW_5 = 16,
    ROW_7 = 32,
};

static const Table first_digits = {{
    ['0' ... '1'] = ROW_WHOLE,
    ['2'] = ROW_2,
    ['3'] = ROW_3,
    ['4'] = ROW_4_OR_6,
    ['5'] = ROW_5,
    ['6'] = ROW_4_OR_6,
    ['7'] = ROW_7,
    ['8' ... '9'] = ROW_WHOLE,
    ['A' ... 'F'] = ROW_WHOLE,
}};

static const Table second_digits = {{
    ['0'] = ROW_WHOLE | ROW_2 | ROW_4_OR_6,
    ['1' ... '9'] = ROW_WHOLE | ROW_2,
    ['A'] = ROW_WHOLE | ROW_2 | ROW_3,
    ['B' ... 'C'] = ROW_WHOLE | ROW_2 | ROW_3 | ROW_5 | ROW_7,
    ['D'] = ROW_WHOLE | ROW_3 | ROW_5 | ROW_7,
    ['E'] = ROW_WHOLE | ROW_3 | ROW_5,
    ['F'] = ROW_WHOLE | ROW_2 | ROW_3 | ROW_7,
}};

// Ignores each byte's top bit.
VECTOR_CODE static inline __m512i look_up(const Table *table, __m512i bytes) {
    return _mm512_permutex2var_epi8(_mm512_load_si512(table->of), bytes,
                                    _mm512_load_si512(table->of + BLOCK_BYTES));
}

// Up to 64 bytes of a URL, and then zeros. Masks have a bit for each byte, the first lowest.
typedef struct {
    __m512i bytes;
    uint64_t inside;
} Block;

// Empty if `at` is past the URL's end.
VECTOR_CODE static inline Block block_at(Slice url, size_t at) {
    const size_t start = MIN(at, url.size);
    const uint64_t inside = _bzhi_u64(UINT64_MAX, (unsigned)MIN(url.size - start, BLOCK_BYTES));
    return (Block){_mm512_maskz_loadu_epi8(inside, url.data + start), inside};
}

VECTOR_CODE static inline uint64_t where(Block block, char c) {
    return _mm512_cmpeq_epi8_mask(block.bytes, _mm512_set1_epi8(c));
}

VECTOR_CODE static inline uint64_t host_bytes(Block block) {
    return _mm512_cmpeq_epi8_mask(look_up(&kinds, block.bytes), _mm512_set1_epi8(HOST)) &
           ~_mm512_movepi8_mask(block.bytes);
}

// The bytes that the parser might change, escapes aside. `slashed` has those that follow a slash.
VECTOR_CODE static inline uint64_t doubts(Block block, uint64_t slashed) {
    const __m512i kind = look_up(&kinds, block.bytes);
    const uint64_t not_plain = _mm512_testn_epi8_mask(kind, kind) & block.inside;
    const uint64_t not_ascii = _mm512_movepi8_mask(block.bytes);
    return not_plain | not_ascii | (slashed & where(block, '.'));
}

// ---- One URL at a time

VECTOR_CODE static size_t skip_host(Slice url, size_t from) {
    uint64_t stops;
    while ((stops = ~host_bytes(block_at(url, from))) == 0) {
        from += BLOCK_BYTES;
    }
    return from + bit_set_take(&stops);
}

VECTOR_CODE static size_t skip_plain(Slice url, size_t from) {
    for (; from < url.size; from += BLOCK_BYTES) {
        const Block block = block_at(url, from);
        const uint64_t slashed = where(block, '/') << 1 | (url.data[from - 1] == '/');
        uint64_t stops = doubts(block, slashed) | where(block, '%');
        if (stops != 0) {
            return from + bit_set_take(&stops);
        }
    }
    return url.size;
}

// ---- Without branches, since real URLs differ too much for those to be predicted

// `url` has at least SCAN_SHORTEST_URL bytes.
VECTOR_CODE static inline bool find_host(Slice url, PlainHost *host) {
    const Block first = block_at(url, 0);
    const BitSet start = bit_set_if(load_u64(url.data) == load_u64("https://"), 8) |
                         bit_set_if(load_u64(url.data) << 8 == load_u64("\0http://"), 7);
    const BitSet dots = where(first, '.');
    const BitSet letters = _mm512_cmpge_epi8_mask(first.bytes, _mm512_set1_epi8('a'));
    const BitSet end = bit_set_run_ends(host_bytes(first), start);
    *host = (PlainHost){(dots & (end - start)) << 1 | start, _tzcnt_u64(end)};
    return (bit_set_run_ends((end - 1) & ~dots, host->labels & letters) & end &
            where(first, '/')) != 0;
}

VECTOR_CODE static BitSet find_hosts(const Slice *urls, size_t count, PlainHost *restrict hosts) {
    BitSet found = 0;
    for (size_t i = 0; i < count; i++) {
        found |= bit_set_if(scan_is_usual_size(urls[i]) && find_host(urls[i], &hosts[i]), i);
    }
    return found;
}

// Looks at the first two blocks, within which five URLs in six end. Sets `has_more` if the URL is
// longer, or holds an escape.
VECTOR_CODE static inline bool begins_plainly(Slice url, bool *has_more) {
    const Block first = block_at(url, 0);
    const Block second = block_at(url, BLOCK_BYTES);
    const uint64_t slashes = where(first, '/');
    *has_more =
        (url.size > 2 * (size_t)BLOCK_BYTES) | ((where(first, '%') | where(second, '%')) != 0);
    return ((doubts(first, slashes << 1) |
             doubts(second, where(second, '/') << 1 | slashes >> 63)) == 0) &
           (url.data[url.size - 1] != '?');
}

// Looks at every byte but the first, with its neighbours.
VECTOR_CODE static inline bool is_plain_throughout(Slice url) {
    uint64_t found = 0;
    for (size_t at = 1; at < url.size; at += BLOCK_BYTES) {
        const Block block = block_at(url, at);
        found |= doubts(block, where(block_at(url, at - 1), '/'));
        found |= _mm512_mask_testn_epi8_mask(where(block, '%'),
                                             look_up(&first_digits, block_at(url, at + 1).bytes),
                                             look_up(&second_digits, block_at(url, at + 2).bytes));
    }
    return found == 0;
}

VECTOR_CODE static BitSet find_plain(const Slice *urls, size_t count, PlainHost *restrict hosts) {
    BitSet found = 0;
    BitSet unfinished = 0;
    for (size_t i = 0; i < count; i++) {
        if (scan_is_usual_size(urls[i])) {
            bool has_more;
            const bool has_host = find_host(urls[i], &hosts[i]);
            found |= bit_set_if(begins_plainly(urls[i], &has_more) & has_host, i);
            unfinished |= bit_set_if(has_more, i);
        }
    }
    while (unfinished != 0) {
        const size_t i = bit_set_take(&unfinished);
        found &= ~bit_set_if(!is_plain_throughout(urls[i]), i);
    }
    return found;
}

VECTOR_CODE static inline uint64_t within(Block block, char low, char high) {
    return _mm512_mask_cmple_epu8_mask(block.inside,
                                       _mm512_sub_epi8(block.bytes, _mm512_set1_epi8(low)),
                                       _mm512_set1_epi8((char)(high - low)));
}

VECTOR_CODE static size_t find_within(Slice url, char low, char high) {
    for (size_t at = 0;; at += 2 * (size_t)BLOCK_BYTES) {
        const size_t first = _tzcnt_u64(within(block_at(url, at), low, high));
        const size_t second = _tzcnt_u64(within(block_at(url, at + BLOCK_BYTES), low, high));
        const size_t found = MIN(at + first + (second & -(first / BLOCK_BYTES)), url.size);
        if (found < at + 2 * (size_t)BLOCK_BYTES) {
            return found;
        }
    }
}

// The places in the block at which a copy of the needle would have that byte of it.
VECTOR_CODE static inline uint64_t has_byte_of(const Needle *needle, size_t offset, Block block) {
    const __m512i folded = _mm512_or_si512(block.bytes, _mm512_set1_epi8(needle_fold(0)));
    const __m512i byte = _mm512_set1_epi8(needle->bytes[offset]);
    return _mm512_mask_cmpeq_epi8_mask(block.inside, folded, byte) >> offset;
}

// The first, middle and last bytes alone rule out most blocks.
VECTOR_CODE static inline bool has_needle(Block block, const Needle *needle) {
    const size_t last = needle->size - 1U;
    uint64_t places = has_byte_of(needle, 0, block) & has_byte_of(needle, last / 2, block) &
                      has_byte_of(needle, last, block);
    for (size_t offset = 1; places != 0 && offset < last; offset++) {
        places &= has_byte_of(needle, offset, block);
    }
    return places != 0;
}

// The blocks overlap, so that each copy of a needle lies within one. Most URLs end within two.
VECTOR_CODE static bool has_any_needle(Slice text, const Needle *needles, size_t count) {
    const size_t step = BLOCK_BYTES - sizeof needles->bytes + 1;
    for (size_t at = 0; at < text.size; at += 2 * step) {
        const Block first = block_at(text, at);
        const Block second = block_at(text, at + step);
        for (size_t i = 0; i < count; i++) {
            if (has_needle(first, &needles[i]) || has_needle(second, &needles[i])) {
                return true;
            }
        }
    }
    return false;
}

const Scanner scanner_avx512 = {"avx512",   skip_host,   skip_plain,    find_hosts,
                                find_plain, find_within, has_any_needle};
#endif
