// The scan on AVX2.
#include "uniqfilter/canon/scan.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <stdint.h>

#define VECTOR_CODE __attribute__((target("avx2,bmi,bmi2")))
#define NARROWER scanner_sse2
#define LOOK_UP_LOW_BITS(table, lanes)                                                             \
    ((Bytes)_mm256_shuffle_epi8(                                                                   \
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(table))), (__m256i)(lanes)))

typedef signed char Bytes __attribute__((vector_size(32)));

VECTOR_CODE static inline uint64_t lanes_to_mask(Bytes lanes) {
    return (uint32_t)_mm256_movemask_epi8((__m256i)lanes);
}

#include "uniqfilter/canon/scan_vector.h"

const Scanner scanner_avx2 = {"avx2",     skip_host,   skip_plain,    find_hosts,
                              find_plain, find_within, has_any_needle};
#endif
