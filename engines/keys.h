// A selection from a run of hashes.
#pragma once

#include "engines/hash.h"

// A position in a run.
typedef uint16_t RunIndex;

// Some of a run's hashes, in the order to take them.
typedef struct {
    const Hash *hashes;
    const RunIndex *order;
    size_t count;
} Keys;

// All of them, listed in `order`.
static inline Keys keys_in_order(const Hash *hashes, size_t count, RunIndex *order) {
    for (size_t i = 0; i < count; i++) {
        order[i] = (RunIndex)i;
    }
    return (Keys){hashes, order, count};
}

static inline Keys keys_between(Keys keys, size_t first, size_t end) {
    return (Keys){keys.hashes, keys.order + first, end - first};
}

// Drops the positions that have that value in `values`, and returns how many are left.
static inline size_t order_without(RunIndex *order, size_t count, const uint8_t *values,
                                   uint8_t value) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        order[kept] = order[i];
        kept += values[order[i]] != value;
    }
    return kept;
}
