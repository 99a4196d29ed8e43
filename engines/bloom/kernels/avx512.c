// The AVX-512 kernel: a line is one vector, and eight keys are located at once.
#include "engines/bloom/kernels/kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

// Look-ups race with adds by design, and C has no atomic vectors to tell ThreadSanitizer so.
#define KERNEL_FUNCTION __attribute__((target("avx512f,avx512dq,bmi2"), no_sanitize("thread")))

// On Zen 4, bursts cost about a tenth more than a steady stream.
#define PREFETCH_IN_BURSTS false

enum { LANES = 8 };

typedef uint64_t Words __attribute__((vector_size(LANES * sizeof(uint64_t))));

// Rotating takes its count modulo 64.
KERNEL_FUNCTION static inline __m512i pattern_bits(uint64_t pattern) {
    const __m512i counts = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128((long long)pattern));
    return _mm512_rolv_epi64(_mm512_set1_epi64(1), counts);
}

KERNEL_FUNCTION static inline bool rest_matches(const Line *line, uint64_t pattern) {
    return _mm512_testn_epi64_mask(_mm512_load_si512(line), pattern_bits(pattern)) >> 1 == 0;
}

KERNEL_FUNCTION static inline unsigned line_set(Line *line, uint64_t pattern, bool with_first) {
    const __m512i words = _mm512_load_si512(line);
    const __m512i bits = pattern_bits(pattern);
    const __mmask8 wanted = with_first ? 0xff : 0xfe;
    const __mmask8 lacking = _mm512_mask_testn_epi64_mask(wanted, words, bits);
    if (lacking != 0) {
        _mm512_store_si512(line, _mm512_mask_or_epi64(words, wanted, words, bits));
    }
    return (unsigned)__builtin_popcount(lacking);
}

#include "engines/bloom/kernels/loops.h"

// Eight pairs of words.
typedef struct {
    Words low;
    Words high;
} Wide;

KERNEL_FUNCTION static inline Words multiply_low_halves(Words a, Words b) {
    return (Words)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

// Long multiplication in 32-bit digits. No sum can overflow.
KERNEL_FUNCTION static inline Words remix_each(Wide hashes, Hash salt) {
    const Words a = hashes.low ^ salt.low;
    const Words b = hashes.high ^ salt.high;
    const Words lowest = multiply_low_halves(a, b);
    const Words cross = multiply_low_halves(a >> 32, b) + (lowest >> 32);
    const Words middle = multiply_low_halves(a, b >> 32) + (cross & UINT32_MAX);
    const Words low = middle << 32 | (lowest & UINT32_MAX);
    const Words high = multiply_low_halves(a >> 32, b >> 32) + (cross >> 32) + (middle >> 32);
    return low ^ high;
}

// scale_to_range, for a range of one digit.
KERNEL_FUNCTION static inline Words scale_each(Words values, Words range) {
    const Words carry = multiply_low_halves(values, range) >> 32;
    return (multiply_low_halves(values >> 32, range) + carry) >> 32;
}

// Hashes and visits are both pairs of words, so a vector holds four. Interleaving two vectors'
// words turns pairs into columns, and columns back into the same pairs.
KERNEL_FUNCTION static inline Wide interleave(__m512i a, __m512i b) {
    return (Wide){(Words)_mm512_unpacklo_epi64(a, b), (Words)_mm512_unpackhi_epi64(a, b)};
}

KERNEL_FUNCTION static inline __m512i load_four(const Hash *hashes, const RunIndex *order) {
    __m512i four = _mm512_castsi128_si512(_mm_loadu_si128((const __m128i *)&hashes[order[0]]));
    four = _mm512_inserti64x2(four, _mm_loadu_si128((const __m128i *)&hashes[order[1]]), 1);
    four = _mm512_inserti64x2(four, _mm_loadu_si128((const __m128i *)&hashes[order[2]]), 2);
    return _mm512_inserti64x2(four, _mm_loadu_si128((const __m128i *)&hashes[order[3]]), 3);
}

KERNEL_FUNCTION static inline void store_four(Visit *visits, size_t stride, Words four) {
    _mm_storeu_si128((__m128i *)visits, _mm512_castsi512_si128((__m512i)four));
    _mm_storeu_si128((__m128i *)&visits[stride], _mm512_extracti64x2_epi64((__m512i)four, 1));
    _mm_storeu_si128((__m128i *)&visits[2 * stride], _mm512_extracti64x2_epi64((__m512i)four, 2));
    _mm_storeu_si128((__m128i *)&visits[3 * stride], _mm512_extracti64x2_epi64((__m512i)four, 3));
}

// The same as `locate`, which takes the keys that are left over, and shards of 256 GiB or more.
KERNEL_FUNCTION static void locate_by_eights(const BitArray *array, Keys keys, uint32_t first_line,
                                             uint32_t stride, Visit *restrict visits) {
    const Words shard_lines = (Words){0} + array->geometry.lines_per_shard;
    const bool fits = array->geometry.lines_per_shard <= UINT32_MAX;
    for (; fits && keys.count >= LANES; keys = keys_between(keys, LANES, keys.count)) {
        const Wide hashes =
            interleave(load_four(keys.hashes, keys.order), load_four(keys.hashes, keys.order + 4));
        const Words shard_start =
            multiply_low_halves(hashes.high >> 1 >> (63 - array->geometry.shard_bits), shard_lines);
        for (size_t i = 0; i < stride; i++) {
            const LineSalt *salt = &array->salts[first_line + i];
            const Words index =
                shard_start + scale_each(remix_each(hashes, salt->position), shard_lines);
            const Words address = (uintptr_t)array->lines + index * sizeof(Line);
            const Wide pairs =
                interleave((__m512i)address, (__m512i)remix_each(hashes, salt->pattern));
            store_four(visits + i, stride, pairs.low);
            store_four(visits + i + 4 * (size_t)stride, stride, pairs.high);
        }
        visits += LANES * (size_t)stride;
    }
    locate(array, keys, first_line, stride, visits);
}

const Kernel avx512_kernel = {locate_by_eights, test, set, set_shared};
#endif
