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
    enum { STEP_BYTES = 32, GROUPS = 9 };
    uint8_t members[GROUPS][HASH_EACH_MAX] = {0};
    size_t sizes[GROUPS] = {0};
    for (size_t i = 0; i < count; i++) {
        const size_t group = MIN((keys[i].size - 1) / STEP_BYTES, GROUPS - 1);
        members[group][sizes[group]++] = (uint8_t)i;
    }
    for (size_t group = 0; group < GROUPS; group++) {
        for (size_t i = 0; i < sizes[group]; i++) {
            hashes[members[group][i]] = hash_of(keys[members[group][i]], seed);
        }
    }
}
