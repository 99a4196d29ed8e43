// The scan on NEON, which every 64-bit ARM processor has.
#include "uniqfilter/canon/scan.h"

#if defined(__AARCH64EL__)
#include <arm_neon.h>
#include <stdint.h>

#define VECTOR_CODE
#define NARROWER scanner_scalar

typedef signed char Bytes __attribute__((vector_size(16)));

VECTOR_CODE static inline uint64_t lanes_to_mask(Bytes lanes) {
    // NEON cannot gather one bit a lane, but it can add up the lanes of each half.
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint8x16_t bits = vandq_u8((uint8x16_t)lanes, weights);
    return vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

#include "uniqfilter/canon/scan_vector.h"

const Scanner scanner_neon = {"neon",     skip_host,   skip_plain,    find_hosts,
                              find_plain, find_within, has_any_needle};
#endif
