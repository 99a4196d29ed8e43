// The AVX2 kernel: a line is two vectors.
#include "engines/bloom/kernels/kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

// Look-ups race with adds by design, and C has no atomic vectors to tell ThreadSanitizer so.
#define KERNEL_FUNCTION __attribute__((target("avx2,bmi2,popcnt"), no_sanitize("thread")))

// The bits that four words lack, given their four bytes of the pattern.
KERNEL_FUNCTION static inline __m256i missing_bits(__m256i words, uint32_t pattern,
                                                   bool with_first) {
    const __m256i shifts = _mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)(pattern & 0x3f3f3f3f)));
    return _mm256_andnot_si256(words,
                               _mm256_sllv_epi64(_mm256_set_epi64x(1, 1, 1, with_first), shifts));
}

KERNEL_FUNCTION static inline bool rest_matches(const Line *line, uint64_t pattern) {
    const __m256i *halves = (const __m256i *)line;
    const __m256i missing =
        _mm256_or_si256(missing_bits(halves[0], (uint32_t)pattern, false),
                        missing_bits(halves[1], (uint32_t)(pattern >> 32), true));
    return _mm256_testz_si256(missing, missing);
}

KERNEL_FUNCTION static inline unsigned line_set(Line *line, uint64_t pattern, bool with_first) {
    __m256i *halves = (__m256i *)line;
    const __m256i first = missing_bits(halves[0], (uint32_t)pattern, with_first);
    const __m256i second = missing_bits(halves[1], (uint32_t)(pattern >> 32), true);
    const __m256i zero = _mm256_setzero_si256();
    const __m256i complete =
        _mm256_blend_epi32(_mm256_cmpeq_epi64(first, zero), _mm256_cmpeq_epi64(second, zero), 0xaa);
    const unsigned lacking = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(complete)) ^ 0xff;
    if (lacking != 0) {
        halves[0] = _mm256_or_si256(halves[0], first);
        halves[1] = _mm256_or_si256(halves[1], second);
    }
    return (unsigned)__builtin_popcount(lacking);
}

#include "engines/bloom/kernels/loops.h"

const Kernel avx2_kernel = {locate, test, set, set_shared};
#endif
