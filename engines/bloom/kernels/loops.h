// The loops that all kernels share. A kernel's file defines these, and then includes this one:
//
//   KERNEL_FUNCTION                      the attributes that its instructions need
//   bool rest_matches(line, pattern)     whether the pattern's bits are set in words 1 to 7
//   unsigned line_set(line, pattern,     sets its bits in those, and in word 0 if `with_first`, and
//                     with_first)        returns how many were clear; writes nothing if none was,
//                                        so duplicates dirty no memory
//
// It may define PREFETCH_IN_BURSTS as false, which holds where no line is locked.
#pragma once

#include <sched.h>

#include "base/macros.h"
#include "engines/bloom/kernels/kernel.h"

// Lets a constant stride reach the loops.
#define KERNEL_INLINE KERNEL_FUNCTION __attribute__((always_inline)) static inline

// The default error rate takes this many lines. A constant lets the compiler unroll their loop.
enum { USUAL_STRIDE = 3 };

KERNEL_FUNCTION static inline void locate_each(const BitArray *array, Keys keys,
                                               uint32_t first_line, uint32_t stride,
                                               Visit *restrict visits) {
    for (size_t i = 0; i < keys.count; i++) {
        const Hash hash = keys.hashes[keys.order[i]];
        for (size_t j = 0; j < stride; j++) {
            const uint32_t nth = first_line + (uint32_t)j;
            *visits++ = (Visit){array->lines + line_index(array, hash, nth),
                                remix(hash, array->salts[nth].pattern)};
        }
    }
}

// Addresses are worked out beforehand because the fewer instructions lie between two prefetches,
// the more misses the processor overlaps.
KERNEL_FUNCTION static void locate(const BitArray *array, Keys keys, uint32_t first_line,
                                   uint32_t stride, Visit *restrict visits) {
    if (stride == 1) {
        locate_each(array, keys, first_line, 1, visits);
    } else if (stride == USUAL_STRIDE && first_line == 0) {
        locate_each(array, keys, 0, USUAL_STRIDE, visits);
    } else {
        locate_each(array, keys, first_line, stride, visits);
    }
}

// For the same reason lines are asked for in bursts, of about as many as a core can wait for at
// once. That matters most when the page tables have left the cache, as they do between calls.
enum { BURST_VISITS = 24 };

#ifndef PREFETCH_IN_BURSTS
#define PREFETCH_IN_BURSTS true
#endif

KERNEL_INLINE void prefetch_burst(const Visit *visits, size_t count, bool in_bursts) {
    for (size_t i = 0; in_bursts && i < count; i++) {
        prefetch_line(visits[VISITS_AHEAD + i].line);
    }
}

// Each line is asked for twice: from memory well ahead, and from the second-level cache just before
// its turn.
KERNEL_INLINE void prefetch_after(const Visit *visit, bool in_bursts) {
    if (!in_bursts) {
        prefetch_line(visit[VISITS_AHEAD].line);
    }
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

// Takes the line's first word out. An empty line has none to take, and is locked by setting the
// key's bit in its second word instead.
KERNEL_FUNCTION static inline bool line_try_lock(Visit visit, uint64_t *first) {
    const bool is_empty = load_word(visit.line, 1) == 0;
    const uint64_t locked = (uint64_t)is_empty << (visit.pattern >> 8 & 63);
    uint64_t expected = *first = load_word(visit.line, 0) & ((uint64_t)is_empty - 1);
    return expected != locked &&
           __atomic_compare_exchange_n(&visit.line->words[is_empty], &expected, locked, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

// The lines of one key, some of which may be the same line.
typedef struct {
    uint32_t locked_by[MAX_LINES_PER_KEY]; // For each visit, the first one to its line.
    uint64_t firsts[MAX_LINES_PER_KEY];    // For each of those, the word that it took out.
} LockedLines;

// A line that is still empty gets its second word back instead.
KERNEL_FUNCTION static inline void lines_unlock(const Visit *visits, uint32_t count,
                                                const LockedLines *lines) {
    for (uint32_t nth = 0; nth < count; nth++) {
        if (lines->locked_by[nth] == nth) {
            const uint64_t first = lines->firsts[nth];
            __atomic_store_n(&visits[nth].line->words[first == 0], first, __ATOMIC_RELEASE);
        }
    }
}

// Locks all of them or none, so that no thread waits while it holds a line.
KERNEL_INLINE bool lines_try_lock(const Visit *visits, uint32_t count, LockedLines *lines) {
    for (uint32_t nth = 0; nth < count; nth++) {
        uint32_t owner = nth;
        if (!line_try_lock(visits[nth], &lines->firsts[nth])) {
            for (owner = 0; visits[owner].line != visits[nth].line;) {
                owner++;
            }
            if (owner == nth) {
                lines_unlock(visits, nth, lines);
                return false;
            }
        }
        lines->locked_by[nth] = owner;
    }
    return true;
}

// Holds all of a key's lines together, so that of the threads that race to add it, only one flips
// any bit. A duplicate locks none.
KERNEL_INLINE unsigned key_set_shared(const Visit *visits, uint32_t stride) {
    uint32_t matched = 0;
    while (matched < stride && line_matches(visits[matched].line, visits[matched].pattern)) {
        matched++;
    }
    if (matched == stride) {
        return 0;
    }
    LockedLines lines;
    while (!lines_try_lock(visits, stride, &lines)) {
        sched_yield();
    }
    unsigned flipped = 0;
    for (uint32_t nth = 0; nth < stride; nth++) {
        uint64_t *first = &lines.firsts[lines.locked_by[nth]];
        const uint64_t bit = UINT64_C(1) << (visits[nth].pattern & 63);
        flipped += line_set(visits[nth].line, visits[nth].pattern, false) + !(*first & bit);
        flipped += *first == 0; // The bit that locked an empty line.
        *first |= bit;
    }
    lines_unlock(visits, stride, &lines);
    return flipped;
}

KERNEL_FUNCTION static void test(const Visit *visits, size_t count, uint8_t *restrict matches) {
    for (size_t i = 0; i < count;) {
        const size_t end = MIN(count, i + BURST_VISITS);
        prefetch_burst(&visits[i], end - i, PREFETCH_IN_BURSTS);
        for (; i < end; i++) {
            prefetch_after(&visits[i], PREFETCH_IN_BURSTS);
            matches[i] = line_matches(visits[i].line, visits[i].pattern);
        }
    }
}

KERNEL_INLINE SetCounts set_each(const Visit *visit, Keys keys, uint32_t stride, bool is_shared,
                                 uint8_t *restrict found) {
    SetCounts counts = {0};
    const bool in_bursts = PREFETCH_IN_BURSTS || is_shared;
    const size_t burst_keys = in_bursts ? howmany(BURST_VISITS, stride) : keys.count;
    for (size_t i = 0; i < keys.count;) {
        const size_t end = MIN(keys.count, i + burst_keys);
        prefetch_burst(visit, (end - i) * stride, in_bursts);
        for (; i < end; i++, visit += stride) {
            unsigned flipped = is_shared ? key_set_shared(visit, stride) : 0;
            for (uint32_t nth = 0; nth < stride; nth++) {
                prefetch_after(&visit[nth], in_bursts);
                flipped += is_shared ? 0 : line_set(visit[nth].line, visit[nth].pattern, true);
            }
            found[keys.order[i]] = flipped == 0;
            counts.keys += flipped != 0;
            counts.bits += flipped;
        }
    }
    return counts;
}

KERNEL_FUNCTION static SetCounts set(const Visit *visits, Keys keys, uint32_t stride,
                                     uint8_t *found) {
    return stride == USUAL_STRIDE ? set_each(visits, keys, USUAL_STRIDE, false, found)
                                  : set_each(visits, keys, stride, false, found);
}

KERNEL_FUNCTION static SetCounts set_shared(const Visit *visits, Keys keys, uint32_t stride,
                                            uint8_t *found) {
    return stride == USUAL_STRIDE ? set_each(visits, keys, USUAL_STRIDE, true, found)
                                  : set_each(visits, keys, stride, true, found);
}
