// The rules that have names. Filters store keys for good, so what a released one does never
// changes.
#pragma once

#include "base/bit_set.h"
#include "uniqfilter/canon/key_builder.h"
#include "uniqfilter/canon/scan.h"

// A key that a Scanner's find_plain has passed. It has no fragment.
typedef struct {
    const Scanner *scanner;
    Slice text;
    Slice path;
    Slice query; // With its "?".
} PlainKey;

typedef struct {
    const char *name;
    // The text need not be a URL, since a pattern may have run first.
    void (*apply)(KeyBuilder *builder);
    // Quicker than `apply`, and true of every key that it changes.
    bool (*may_change)(const PlainKey *key);
    // It can uncover a name that the profile would have dropped or sorted, and then shortens the
    // key.
    bool repairs_param_names;
} BuiltInRule;

// NULL if there is none of that name.
const BuiltInRule *built_in_rule_find(const char *name);

// They are numbered from 0, and are fewer than 16.
size_t built_in_rule_number(const BuiltInRule *rule);

// Whether any of them may change a key that is as a PlainKey says.
bool built_in_rules_may_change(BitSet numbers, const Scanner *scanner, Slice plain_key,
                               size_t path_start);

// Appends all their names, with commas between.
void built_in_rules_list(Buffer *out);
