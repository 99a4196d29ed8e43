// XXH3-128, compiled in so that the call does not go through a shared library.
#include "engines/hash.h"

#include "base/macros.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

Hash hash_of(Slice key, uint64_t seed) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data, key.size, seed);
    return (Hash){hash.low64, hash.high64};
}

// XXH3 branches on a key's length in steps of 32 bytes, and mispredicting that costs as much as the
// hash. So keys of like length are taken together.
__attribute__((flatten)) void hash_each(const Slice *keys, size_t count, uint64_t seed,
                                        Hash *hashes) {
    enum { STEP_BYTES = 32, MOST_STEPS = 7 };
    // The keys whose number of steps has each bit.
    BitSet ones = 0;
    BitSet twos = 0;
    BitSet fours = 0;
    for (size_t i = count; i-- > 0;) {
        const size_t steps = MIN((keys[i].size - 1) / STEP_BYTES, (size_t)MOST_STEPS);
        ones = 2 * ones + (steps & 1);
        twos = 2 * twos + (steps >> 1 & 1);
        fours = 2 * fours + (steps >> 2);
    }
    for (size_t steps = 0; steps <= MOST_STEPS; steps++) {
        BitSet left = bit_set_below(count) & (steps & 1 ? ones : ~ones) &
                      (steps & 2 ? twos : ~twos) & (steps & 4 ? fours : ~fours);
        while (left != 0) {
            const size_t i = bit_set_take(&left);
            hashes[i] = hash_of(keys[i], seed);
        }
    }
}
