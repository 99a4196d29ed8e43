// The portable kernel, which the others must match bit for bit.
#include "engines/bloom/kernels/kernel.h"

#define KERNEL_FUNCTION

static inline uint64_t word_bit(uint64_t pattern, int word) {
    return UINT64_C(1) << (pattern >> (8 * word) & 63);
}

static inline bool rest_matches(const Line *line, uint64_t pattern) {
    uint64_t missing = 0;
    for (int word = 1; word < WORDS_PER_LINE; word++) {
        missing |= word_bit(pattern, word) & ~__atomic_load_n(&line->words[word], __ATOMIC_RELAXED);
    }
    return missing == 0;
}

static inline unsigned line_set(Line *line, uint64_t pattern, bool with_first) {
    if (rest_matches(line, pattern) && (!with_first || line->words[0] & word_bit(pattern, 0))) {
        return 0;
    }
    unsigned flipped = 0;
    for (int word = !with_first; word < WORDS_PER_LINE; word++) {
        const uint64_t before = __atomic_load_n(&line->words[word], __ATOMIC_RELAXED);
        const uint64_t after = before | word_bit(pattern, word);
        __atomic_store_n(&line->words[word], after, __ATOMIC_RELAXED);
        flipped += after != before;
    }
    return flipped;
}

#include "engines/bloom/kernels/loops.h"

const Kernel scalar_kernel = {locate, test, set, set_shared};
