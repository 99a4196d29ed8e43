// A rule that replaces the matches of a PCRE2 pattern, in bounded time.
#pragma once

#include "uniqfilter/canon/canon.h"
#include "uniqfilter/canon/key_builder.h"
#include "uniqfilter/canon/scan.h"

enum { PATTERN_LONGEST_KEY = 8 * 1024 }; // Before and after.

// Immutable once it has been optimized, so threads can share one.
typedef struct Pattern Pattern;

// Keeps no pointer into `rule`. A bad pattern or replacement is INVALID_ARGUMENT, with the
// position.
Status pattern_create(const Rule *rule, Pattern **out, Error *error);
void pattern_destroy(Pattern *pattern);

// Returns how many it has. Every match has one of them, unless there are none.
size_t pattern_needles(const Pattern *pattern, const Needle **needles);

// Finds its needles, and compiles it to machine code. Where the system forbids that, PCRE2
// interprets it. `rule` is the one that it was made of.
void pattern_optimize(Pattern *pattern, const Rule *rule);

// One thread's working memory. Returns NULL when out of memory.
typedef struct PatternScratch PatternScratch;
PatternScratch *pattern_scratch_create(void);
void pattern_scratch_destroy(PatternScratch *scratch);

// Returns false, and leaves the text as it was, if the work or the text is past a limit.
bool pattern_apply(const Pattern *pattern, PatternScratch *scratch, KeyBuilder *builder);
