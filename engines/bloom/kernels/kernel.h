// Which bits a hash maps to, and the inner loops that test and set them.
#pragma once

#include <stddef.h>

#include "engines/bloom/sizing.h"
#include "engines/kernel_choice.h"
#include "engines/keys.h"

// A key sets a bit in every word of a line, so either all of its words are zero or none is. That
// leaves a state free to be the line's lock, at no cost in memory or in cache misses: a writer
// takes the first word out, leaving zero, and puts it back last.
typedef struct {
    _Alignas(BYTES_PER_LINE) uint64_t words[WORDS_PER_LINE];
} Line;

// What makes a key's nth line independent of its other lines, and of its lines in other arrays.
typedef struct {
    Hash position;
    Hash pattern;
} LineSalt;

typedef struct {
    Line *lines;
    Geometry geometry;
    LineSalt salts[MAX_LINES_PER_KEY];
} BitArray;

// The two functions below and shard_of are the stored layout, and may never change.

// A fresh 64 bits from all 128 of the hash.
static inline uint64_t remix(Hash hash, Hash salt) {
    const __uint128_t product = (__uint128_t)(hash.low ^ salt.low) * (hash.high ^ salt.high);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// The key's nth line. Byte w of remix(hash, salts[nth].pattern), modulo 64, is its bit in word w.
static inline uint64_t line_index(const BitArray *array, Hash hash, uint32_t nth) {
    const uint64_t lines = array->geometry.lines_per_shard;
    return shard_of(hash, array->geometry.shard_bits) * lines +
           scale_to_range(remix(hash, array->salts[nth].position), lines);
}

// One key's business with one line.
typedef struct {
    Line *line;
    uint64_t pattern;
} Visit;

// Kernels prefetch this many visits ahead, so that many must follow the last; any lines will do.
enum { VISITS_AHEAD = 64 };

// Into the second-level cache, which can wait for several times more lines at once than the first.
#define prefetch_line(line) __builtin_prefetch(line, 0, 2)

// What was new.
typedef struct {
    uint64_t keys;
    uint64_t bits;
} SetCounts;

// Sets the bits of each key's `stride` visits, in order, and found[keys.order[i]] to whether all
// were set already.
typedef SetCounts SetFunction(const Visit *visits, Keys keys, uint32_t stride, uint8_t *found);

// Bits are only ever set, so `test` may run beside the last two: it sees each bit either way.
typedef struct {
    // Lists `stride` visits for each key: to its lines from `first_line` on.
    void (*locate)(const BitArray *array, Keys keys, uint32_t first_line, uint32_t stride,
                   Visit *visits);
    // Sets matches[i] to whether the eight bits of visit i are set.
    void (*test)(const Visit *visits, size_t count, uint8_t *matches);
    SetFunction *set;        // One thread at a time for a line.
    SetFunction *set_shared; // Thread-safe: it locks each new key's lines.
} Kernel;

// NULL if this processor cannot run it.
const Kernel *kernel_for(KernelChoice choice);

extern const Kernel scalar_kernel;
extern const Kernel sse2_kernel;
extern const Kernel avx2_kernel;
extern const Kernel avx512_kernel;
extern const Kernel neon_kernel;
