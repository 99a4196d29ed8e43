// An exact set of hashes, each with a small tag. Not thread-safe.
//
// It grows and shrinks by one small chunk at a time, so no call pays for the whole set, and no
// change of size needs memory for two copies.
#pragma once

#include "base/allocator.h"
#include "base/buffer.h"
#include "engines/keys.h"

// With only `allocator` set, it is empty and holds no memory.
typedef struct {
    Allocator *allocator;
    Buffer chunks; // Pointers to them.
    size_t count;
    size_t capacity;
} HashSet;

enum {
    HASH_SET_BYTES_PER_HASH = 25, // Of its capacity.
    HASH_SET_CHUNK_HASHES = 64,   // Each allocation is for this many.
};

// Makes room for `count` hashes in all. Returns false when out of memory, and may then have made
// part of the room.
bool hash_set_reserve(HashSet *set, size_t count);

// Gives back the room that is not in use.
void hash_set_trim(HashSet *set);

static inline size_t hash_set_bytes(const HashSet *set) {
    return set->capacity * HASH_SET_BYTES_PER_HASH;
}

// Adds a hash for which there is room, unless it is there already. `tag` is not 0.
bool hash_set_insert(HashSet *set, Hash hash, uint8_t tag);

// These two return the hash's tag, or 0 if it is absent.
uint8_t hash_set_find(const HashSet *set, Hash hash);
uint8_t hash_set_remove(HashSet *set, Hash hash);

void hash_set_prefetch(const HashSet *set, Keys keys);

typedef struct {
    Hash hash;
    uint8_t tag;
} TaggedHash;

// The members are numbered from 0 to count - 1. Only a removal changes their numbers.
TaggedHash hash_set_at(const HashSet *set, size_t index);

// Adds `amount` to every tag, and removes the hashes whose tag would pass `limit`.
void hash_set_age(HashSet *set, uint64_t amount, uint8_t limit);

// Empties the set and gives its memory back.
void hash_set_free(HashSet *set);
