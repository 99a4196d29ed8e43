// The SSE2 kernel, which every x86-64 processor runs: a line is four vectors.
#include "engines/bloom/kernels/kernel.h"

#if defined(__x86_64__)
#include <emmintrin.h>

// Look-ups race with adds by design, and C has no atomic vectors to tell ThreadSanitizer so.
#define KERNEL_FUNCTION __attribute__((no_sanitize("thread")))

// The bits that one pair of words lacks. SSE2 cannot shift each lane by its own amount.
KERNEL_FUNCTION static inline __m128i missing_bits(const Line *line, uint64_t pattern, int pair,
                                                   bool with_first) {
    const uint64_t first = (uint64_t)(with_first || pair > 0) << (pattern >> (16 * pair) & 63);
    const uint64_t second = UINT64_C(1) << (pattern >> (16 * pair + 8) & 63);
    return _mm_andnot_si128(((const __m128i *)line)[pair],
                            _mm_set_epi64x((long long)second, (long long)first));
}

KERNEL_FUNCTION static inline bool rest_matches(const Line *line, uint64_t pattern) {
    __m128i missing = _mm_setzero_si128();
#pragma GCC unroll 4
    for (int pair = 0; pair < 4; pair++) {
        missing = _mm_or_si128(missing, missing_bits(line, pattern, pair, false));
    }
    return _mm_movemask_epi8(_mm_cmpeq_epi8(missing, _mm_setzero_si128())) == 0xffff;
}

KERNEL_FUNCTION static inline unsigned line_set(Line *line, uint64_t pattern, bool with_first) {
    const __m128i zero = _mm_setzero_si128();
    // A word lacks at most one bit, so counting the non-zero bytes counts the bits.
    __m128i missing[4];
    __m128i counts = zero;
#pragma GCC unroll 4
    for (int pair = 0; pair < 4; pair++) {
        missing[pair] = missing_bits(line, pattern, pair, with_first);
        counts = _mm_add_epi8(counts, _mm_min_epu8(missing[pair], _mm_set1_epi8(1)));
    }
    const __m128i sums = _mm_sad_epu8(counts, zero);
    const int flipped = _mm_cvtsi128_si32(sums) + _mm_extract_epi16(sums, 4);
    if (flipped != 0) {
        __m128i *pairs = (__m128i *)line;
#pragma GCC unroll 4
        for (int pair = 0; pair < 4; pair++) {
            pairs[pair] = _mm_or_si128(pairs[pair], missing[pair]);
        }
    }
    return (unsigned)flipped;
}

#include "engines/bloom/kernels/loops.h"

const Kernel sse2_kernel = {locate, test, set, set_shared};
#endif
