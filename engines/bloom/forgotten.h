// The hashes that have been forgotten: an exact set for each stripe. Each is tagged with its probe
// result, and so expires with its bits. A stripe that has none costs nothing.
#pragma once

#include <stdatomic.h>

#include "engines/bloom/stripes.h"
#include "engines/hash_set.h"

typedef struct {
    const Stripes *stripes;
    _Atomic StripeMask occupied;
    HashSet sets[STRIPES_MAX];
    atomic_size_t count;
    atomic_size_t bytes;
} Forgotten;

void forgotten_init(Forgotten *forgotten, const Stripes *stripes, Allocator *allocator);

// Writes each key's tag, or 0, to tags[keys.order[i]], and removes those whose tag is at most
// `remove_up_to`. Leaves `tags` alone for a stripe that is not occupied. Thread-safe.
void forgotten_look_up(Forgotten *forgotten, Keys keys, uint8_t remove_up_to, uint8_t *tags);

// The rest need the set to themselves.

HashSet *forgotten_set_of(Forgotten *forgotten, Hash hash);

// Returns false when out of memory.
bool forgotten_insert(Forgotten *forgotten, TaggedHash member);

// Call it after changing the sets by those two. It gives spare memory back, and counts again.
void forgotten_publish(Forgotten *forgotten);

// As hash_set_age.
void forgotten_age(Forgotten *forgotten, uint64_t amount, uint8_t limit);

// Gives all of its memory back.
void forgotten_clear(Forgotten *forgotten);
