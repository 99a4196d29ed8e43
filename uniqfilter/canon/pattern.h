// A rule that replaces the matches of a PCRE2 pattern, in bounded time.
#pragma once

#include "base/status.h"
#include "uniqfilter/canon/key_builder.h"
#include "uniqfilter/canon/scan.h"

enum { PATTERN_LONGEST_KEY = 8 * 1024 }; // Before and after.

// Immutable once it has been optimized, so threads can share one.
typedef struct Pattern Pattern;

// Keeps no pointer into its arguments. Bad ones are INVALID_ARGUMENT, with the position.
Status pattern_create(const char *pattern, const char *replacement, Pattern **out, Error *error);
void pattern_destroy(Pattern *pattern);

// Bytes that every match has, or NULL if the pattern does not plainly start with some.
const Needle *pattern_needle(const Pattern *pattern);

// Compiles it to machine code. Where the system forbids that, PCRE2 interprets it.
void pattern_optimize(Pattern *pattern);

// One thread's working memory. Returns NULL when out of memory.
typedef struct PatternScratch PatternScratch;
PatternScratch *pattern_scratch_create(void);
void pattern_scratch_destroy(PatternScratch *scratch);

// Returns false, and leaves the text as it was, if the work or the text is past a limit.
bool pattern_apply(const Pattern *pattern, PatternScratch *scratch, KeyBuilder *builder);
