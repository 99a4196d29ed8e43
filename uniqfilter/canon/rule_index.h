// Rules by host, so that a key pays only for those of its own.
#pragma once

#include "uniqfilter/canon/built_in_rules.h"
#include "uniqfilter/canon/pattern.h"

enum { RULE_MAX_HOST_BYTES = 255 };

typedef struct {
    const char *text;            // As rule_format writes it.
    const BuiltInRule *built_in; // It has this or a pattern.
    Pattern *pattern;
} ReadyRule;

// Immutable once it is finished, so threads can share one.
typedef struct RuleIndex RuleIndex;

// These three return NULL or false when out of memory.
RuleIndex *rule_index_create(size_t most_hosts);
// An empty host means all. The rules are borrowed from one array, and are added in its order.
bool rule_index_add(RuleIndex *index, Slice host, bool with_subdomains, const ReadyRule *rule);
bool rule_index_finish(RuleIndex *index);
void rule_index_destroy(RuleIndex *index);

// Appends each host that has rules and ends in `suffix`, with a NUL after it.
void rule_index_hosts(const RuleIndex *index, Slice suffix, Buffer *hosts);

// Gives those of the `chosen` keys that plainly no rule changes. A Scanner has found them plain,
// and has found their `hosts`.
BitSet rule_index_precheck(const RuleIndex *index, const Slice *keys, const PlainHost *hosts,
                           BitSet chosen);

// The rules of a host, which lead on to those of each domain above it and of all hosts.
typedef struct RuleChain RuleChain;

const RuleChain *rule_index_find(const RuleIndex *index, Slice key);
// The same, for a key whose host a Scanner has found.
const RuleChain *rule_index_find_plain(const RuleIndex *index, Slice key, const PlainHost *host);

typedef struct RuleLink RuleLink;

// Those of a chain's rules that are still to run.
typedef struct {
    size_t chain_count;
    const RuleLink *chains[RULE_MAX_HOST_BYTES + 2];
} RuleCursor;

void rule_cursor_open(RuleCursor *cursor, const RuleChain *chain);

// Gives them in the order in which they were listed, and then NULL.
const ReadyRule *rule_cursor_next(RuleCursor *cursor);
