// A quick test of whether any of some rules may change a key. It reads none of the rules, which
// among many are seldom in the cache.
#pragma once

#include "base/arena.h"
#include "uniqfilter/canon/built_in_rules.h"
#include "uniqfilter/canon/pattern.h"

// A zeroed one is that of no rules.
typedef struct {
    const Needle *needles; // Those of all the patterns.
    uint32_t needle_count;
    uint16_t built_ins; // A bit for each, by its number.
    bool has_pattern_without_needles;
} Prefilter;

void prefilter_add_built_in(Prefilter *prefilter, const BuiltInRule *rule);

// Gathers the needles in `needles`, until prefilter_finish moves them to `arena`. That returns
// false when out of memory.
void prefilter_add_pattern(Prefilter *prefilter, const Pattern *pattern, Buffer *needles);
bool prefilter_finish(Prefilter *prefilter, Buffer *needles, Arena *arena);

// `key` is one that the scanner's find_plain has passed. If this is false, the rules leave it
// alone.
static inline bool prefilter_may_change(const Prefilter *prefilter, const Scanner *scanner,
                                        Slice key, const PlainHost *host) {
    return prefilter->has_pattern_without_needles ||
           (prefilter->needle_count > 0 &&
            scanner->has_any_needle(key, prefilter->needles, prefilter->needle_count)) ||
           (prefilter->built_ins != 0 &&
            built_in_rules_may_change(prefilter->built_ins, scanner, key, host->end));
}
