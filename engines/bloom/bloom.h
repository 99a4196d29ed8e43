// One Bloom array. Every engine is a list of these.
#pragma once

#include <stdatomic.h>

#include "engines/bloom/kernels/kernel.h"
#include "engines/bloom/stripes.h"

// A probe result is one byte. FOUND_NOW + n means that the hash was last written n slices ago.
enum {
    FOUND_ABSENT = 0,
    FOUND_NOW = 1,
    FOUND_NO_ROOM = 255, // Absent, and not added because the engine could not grow.
};

// All that is stored of an array but its bits.
typedef struct {
    Geometry geometry;
    uint64_t salt;     // Differs among an engine's arrays, which makes their errors independent.
    uint64_t capacity; // The insertions that it was sized for.
    uint64_t epoch;    // The slice of time that it serves; 0 unless the engine rotates.
    uint64_t inserted;
    uint64_t bits_set;
} BloomHeader;

typedef struct {
    BitArray array;
    const Kernel *kernel;
    uint64_t salt;
    uint64_t capacity;
    uint64_t epoch;
    // After bloom_recycle, a PageState for each page of lines.
    atomic_uchar *pages;
    atomic_size_t stale_count;
    // Every batch writes these, so they are kept away from what it only reads.
    struct {
        _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t inserted;
        _Atomic uint64_t bits_set;
    };
} Bloom;

// Its bits are clear, whatever `header` counts. Returns NULL when out of memory.
Bloom *bloom_create(const BloomHeader *header, const Kernel *kernel, Allocator *allocator);
void bloom_destroy(Bloom *bloom, Allocator *allocator);

// Only for an array that is empty, and that nothing else is using.
void bloom_set_salt(Bloom *bloom, uint64_t salt);

BloomHeader bloom_header(const Bloom *bloom);

// Keeps, in order, those of `order` that the array holds, and returns how many they are. Takes no
// lock, and may run beside bloom_add.
size_t bloom_sift(const Bloom *bloom, const Hash *hashes, RunIndex *order, size_t count);

// Sets the keys' bits, as if in order, and found[keys.order[i]] to FOUND_NOW if all were set
// already, or else to FOUND_ABSENT. Returns how many were absent, for the caller to add to
// `inserted`. Thread-safe.
uint64_t bloom_add(Bloom *bloom, const Stripes *stripes, Keys keys, uint8_t *found);

// Empties the array. Nothing else may use it meanwhile.
void bloom_clear(Bloom *bloom);

// The same, but at once: each page is wiped when bloom_add first needs it, so that no one call pays
// for the whole array.
void bloom_recycle(Bloom *bloom);

// Returns `count` lines from `first` on: in place or, where some are stale, copied to `spare`.
const Line *bloom_read(const Bloom *bloom, uint64_t first, size_t count, Line *spare);
