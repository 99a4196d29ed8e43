// Finds literals that every match of a pattern has one of, so that most keys need not meet PCRE2.
#pragma once

#include "uniqfilter/canon/scan.h"

enum { PATTERN_MOST_NEEDLES = 16 };

// `pattern` compiles, and is for the keys of `host`, or for all if that is empty. Returns how many
// needles it wrote. A key that has none of them has no match, unless that number is 0.
size_t pattern_find_needles(Slice pattern, const char *host, Needle needles[PATTERN_MOST_NEEDLES]);
