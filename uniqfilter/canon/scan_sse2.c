// The scan on SSE2, which every x86-64 processor has.
#include "uniqfilter/canon/scan.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#include <stdint.h>

#define VECTOR_CODE
#define NARROWER scanner_scalar

typedef signed char Bytes __attribute__((vector_size(16)));

VECTOR_CODE static inline uint64_t lanes_to_mask(Bytes lanes) {
    return (uint32_t)_mm_movemask_epi8((__m128i)lanes);
}

#include "uniqfilter/canon/scan_vector.h"

const Scanner scanner_sse2 = {"sse2",     skip_host,   skip_plain,    find_hosts,
                              find_plain, find_within, has_any_needle};
#endif
