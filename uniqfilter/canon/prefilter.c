// Sums up rules in a prefilter.
#include "uniqfilter/canon/prefilter.h"

#include "uniqfilter/canon/text.h"

void prefilter_add_built_in(Prefilter *prefilter, const BuiltInRule *rule) {
    prefilter->built_ins |= (uint16_t)(1U << built_in_rule_number(rule));
}

void prefilter_add_pattern(Prefilter *prefilter, const Pattern *pattern, Buffer *needles) {
    const Needle *own;
    const size_t count = pattern_needles(pattern, &own);
    buffer_append(needles, own, count * sizeof *own);
    prefilter->has_pattern_without_needles |= count == 0;
}

bool prefilter_finish(Prefilter *prefilter, Buffer *needles, Arena *arena) {
    prefilter->needles = (const Needle *)arena_copy(arena, text_since(needles, 0));
    prefilter->needle_count = (uint32_t)(needles->size / sizeof(Needle));
    return prefilter->needles && !needles->failed;
}
