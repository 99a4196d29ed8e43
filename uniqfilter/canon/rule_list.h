// A filter's rules made ready to run, and indexed so that a key pays only for those of its host.
#pragma once

#include "uniqfilter/canon/built_in_rules.h"
#include "uniqfilter/canon/canon.h"
#include "uniqfilter/canon/pattern.h"

typedef struct {
    const char *text;            // As rule_format writes it.
    const BuiltInRule *built_in; // It has this or a pattern.
    Pattern *pattern;
} ReadyRule;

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

// Appends each host that has rules and ends in `suffix`, with a NUL after it.
void rule_list_hosts(const RuleList *list, Slice suffix, Buffer *hosts);

// Gives those of the `chosen` keys that plainly no rule changes. Their `hosts` are from a Scanner.
BitSet rule_list_precheck(const RuleList *list, const Slice *keys, const PlainHost *hosts,
                          BitSet chosen);

typedef struct RuleLink RuleLink;

enum { RULE_MAX_HOST_BYTES = 255 };

// The rules of a key's host, of each domain above it, and of all hosts, which are still to run.
typedef struct {
    size_t chain_count;
    const RuleLink *chains[RULE_MAX_HOST_BYTES + 2];
} RuleCursor;

void rule_list_select(const RuleList *list, Slice key, RuleCursor *cursor);

// Gives them in the order in which they were listed, and then NULL.
const ReadyRule *rule_cursor_next(RuleCursor *cursor);
