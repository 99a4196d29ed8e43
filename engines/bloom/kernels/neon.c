// The NEON kernel, which every 64-bit Arm processor runs: a line is four vectors.
#include "engines/bloom/kernels/kernel.h"

#if defined(__aarch64__)
#include <arm_neon.h>

// Look-ups race with adds by design, and C has no atomic vectors to tell ThreadSanitizer so.
#define KERNEL_FUNCTION __attribute__((no_sanitize("thread")))

// The bits that one pair of words lacks. A shift reads only the lowest byte of its lane.
KERNEL_FUNCTION static inline uint64x2_t missing_bits(const Line *line, uint64_t pattern, int pair,
                                                      bool with_first) {
    const int64x2_t to_lowest_byte = {-16 * pair, -16 * pair - 8};
    const uint64x2_t shifts = vshlq_u64(vdupq_n_u64(pattern & 0x3f3f3f3f3f3f3f3f), to_lowest_byte);
    const uint64x2_t ones = {with_first || pair > 0, 1};
    return vbicq_u64(vshlq_u64(ones, vreinterpretq_s64_u64(shifts)),
                     vld1q_u64(&line->words[2 * pair]));
}

KERNEL_FUNCTION static inline bool rest_matches(const Line *line, uint64_t pattern) {
    uint64x2_t missing = vdupq_n_u64(0);
#pragma GCC unroll 4
    for (int pair = 0; pair < 4; pair++) {
        missing = vorrq_u64(missing, missing_bits(line, pattern, pair, false));
    }
    return vmaxvq_u32(vreinterpretq_u32_u64(missing)) == 0;
}

KERNEL_FUNCTION static inline unsigned line_set(Line *line, uint64_t pattern, bool with_first) {
    uint64x2_t missing[4];
    uint8x16_t counts = vdupq_n_u8(0);
#pragma GCC unroll 4
    for (int pair = 0; pair < 4; pair++) {
        missing[pair] = missing_bits(line, pattern, pair, with_first);
        counts = vaddq_u8(counts, vcntq_u8(vreinterpretq_u8_u64(missing[pair])));
    }
    const unsigned flipped = vaddvq_u8(counts);
    if (flipped != 0) {
#pragma GCC unroll 4
        for (int pair = 0; pair < 4; pair++) {
            uint64_t *words = &line->words[2 * pair];
            vst1q_u64(words, vorrq_u64(vld1q_u64(words), missing[pair]));
        }
    }
    return flipped;
}

#include "engines/bloom/kernels/loops.h"

const Kernel neon_kernel = {locate, test, set, set_shared};
#endif
