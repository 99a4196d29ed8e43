// A set of the numbers below 64, in one word. Collecting items in one and then visiting them takes
// no branch for each item, and no store whose address the next item would have to wait for.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t BitSet;

enum { BIT_SET_SIZE = 64 };

static inline BitSet bit_set_below(size_t count) {
    return count < BIT_SET_SIZE ? ((BitSet)1 << count) - 1 : UINT64_MAX;
}

// Holds `number` alone, or nothing.
static inline BitSet bit_set_if(bool is_member, size_t number) {
    return (BitSet)is_member << number;
}

// Removes the lowest member, and returns it. There must be one.
static inline size_t bit_set_take(BitSet *set) {
    const size_t lowest = (size_t)__builtin_ctzll(*set);
    *set &= *set - 1;
    return lowest;
}

// The number after each run of members that has one of `starts` in it. A sum carries it there.
static inline BitSet bit_set_run_ends(BitSet set, BitSet starts) {
    return (set + (starts & set)) & ~set;
}
