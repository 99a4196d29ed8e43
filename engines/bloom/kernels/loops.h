// The loops that all kernels share. A kernel's file defines these, and then includes this one:
//
//   KERNEL_FUNCTION                      the attributes that its instructions need
//   bool rest_matches(line, pattern)     whether the pattern's bits are set in words 1 to 7
//   unsigned line_set(line, pattern,     sets its bits in those, and in word 0 if `with_first`, and
//                     with_first)        returns how many were clear; writes nothing if none was,
//                                        so duplicates dirty no memory
#pragma once

#include <sched.h>

#include "engines/bloom/kernels/kernel.h"

// Addresses are worked out beforehand because the fewer instructions lie between two prefetches,
// the more misses the processor overlaps.
KERNEL_FUNCTION static void locate(const BitArray *array, Keys keys, uint32_t first_line,
                                   uint32_t stride, Visit *restrict visits) {
    for (uint32_t nth = first_line; nth < first_line + stride; nth++, visits++) {
        for (size_t i = 0; i < keys.count; i++) {
            const Hash hash = keys.hashes[keys.order[i]];
            visits[i * stride] = (Visit){array->lines + line_index(array, hash, nth),
                                         remix(hash, array->salts[nth].pattern)};
        }
    }
}

// Twice for each line: from memory well ahead, and from the second-level cache just before its
// turn.
KERNEL_FUNCTION static inline void prefetch_after(const Visit *visit) {
    prefetch_line(visit[VISITS_AHEAD].line);
    __builtin_prefetch(visit[VISITS_AHEAD / 4].line);
}

KERNEL_FUNCTION static inline uint64_t load_word(const Line *line, int word) {
    return __atomic_load_n(&line->words[word], __ATOMIC_ACQUIRE);
}

// If the other words match, the line is not empty, and a first word of zero is its lock.
KERNEL_FUNCTION static inline bool line_matches(const Line *line, uint64_t pattern) {
    const uint64_t rest = rest_matches(line, pattern);
    uint64_t first = load_word(line, 0);
    while (__builtin_expect(first < rest, false)) {
        sched_yield();
        first = load_word(line, 0);
    }
    return first >> (pattern & 63) & rest;
}

// An empty line has no first word to take out. It is locked by setting the bit of its second.
KERNEL_FUNCTION static inline unsigned line_set_shared(Line *line, uint64_t pattern) {
    if (line_matches(line, pattern)) {
        return 0;
    }
    for (;; sched_yield()) {
        const bool is_empty = load_word(line, 1) == 0;
        const uint64_t first = load_word(line, 0) & ((uint64_t)is_empty - 1);
        const uint64_t locked = (uint64_t)is_empty << (pattern >> 8 & 63);
        uint64_t expected = first;
        if (first != locked &&
            __atomic_compare_exchange_n(&line->words[is_empty], &expected, locked, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            const unsigned flipped = is_empty + line_set(line, pattern, false);
            const uint64_t after = first | UINT64_C(1) << (pattern & 63);
            __atomic_store_n(&line->words[0], after, __ATOMIC_RELEASE);
            return flipped + (after != first);
        }
    }
}

KERNEL_FUNCTION static void test(const Visit *visits, size_t count, uint8_t *restrict matches) {
    for (size_t i = 0; i < count; i++) {
        prefetch_after(&visits[i]);
        matches[i] = line_matches(visits[i].line, visits[i].pattern);
    }
}

KERNEL_FUNCTION static inline SetCounts set_each(const Visit *visit, Keys keys, uint32_t stride,
                                                 bool is_shared, uint8_t *restrict found) {
    SetCounts counts = {0};
    for (size_t i = 0; i < keys.count; i++) {
        unsigned flipped = 0;
        for (uint32_t nth = 0; nth < stride; nth++, visit++) {
            prefetch_after(visit);
            flipped += is_shared ? line_set_shared(visit->line, visit->pattern)
                                 : line_set(visit->line, visit->pattern, true);
        }
        found[keys.order[i]] = flipped == 0;
        counts.keys += flipped != 0;
        counts.bits += flipped;
    }
    return counts;
}

// The default error rate takes three lines, and a constant lets the compiler unroll their loop.
KERNEL_FUNCTION static SetCounts set(const Visit *visits, Keys keys, uint32_t stride,
                                     uint8_t *found) {
    return stride == 3 ? set_each(visits, keys, 3, false, found)
                       : set_each(visits, keys, stride, false, found);
}

KERNEL_FUNCTION static SetCounts set_shared(const Visit *visits, Keys keys, uint32_t stride,
                                            uint8_t *found) {
    return set_each(visits, keys, stride, true, found);
}
