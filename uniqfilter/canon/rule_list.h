// A filter's rules, checked and made ready to run.
#pragma once

#include "uniqfilter/canon/rule_index.h"

// Immutable, so threads can share one.
typedef struct RuleList RuleList;

// Appends the host that the keys of `host` have: a profile may drop "www.". Returns false when out
// of memory.
typedef bool KeyHostFinder(void *context, Slice host, Buffer *out);

// Keeps no pointer into `rules`. A bad rule is INVALID_ARGUMENT. Sets `out` last.
Status rule_list_create(const Rule *rules, size_t count, KeyHostFinder *find_key_host,
                        void *context, RuleList **out, Error *error);
void rule_list_destroy(RuleList *list);

// Fails as rule_list_create would.
Status rule_list_check(const Rule *rules, size_t count, Error *error);

const RuleIndex *rule_list_index(const RuleList *list);
