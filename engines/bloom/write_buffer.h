// Holds new hashes, in an exact set for each stripe, while a snapshot reads the arrays.
// Copy-on-write would double the memory, because random writes soon touch every page.
//
// A buffered hash already belongs to an array, and counts against its capacity. Only its bits are
// still to be set. Thread-safe.
#pragma once

#include "engines/bloom/bloom.h"

typedef struct WriteBuffer WriteBuffer;

// It takes at most `most_bytes` from the allocator. Returns NULL when out of memory.
WriteBuffer *write_buffer_create(const Stripes *stripes, Allocator *allocator, uint64_t most_bytes);
// Accepts NULL.
void write_buffer_destroy(WriteBuffer *buffer);

// Makes room for `count` more hashes. Returns false if there is none.
bool write_buffer_reserve(WriteBuffer *buffer, size_t count);

// Keeps, in order, those of `order` that it lacks, and returns how many they are. Sets
// found[order[i]] to FOUND_NOW for the others.
size_t write_buffer_search(WriteBuffer *buffer, const Hash *hashes, RunIndex *order, size_t count,
                           uint8_t *found);

// Like bloom_add to arrays[index], which it only reads. Without reserved room, a key is
// FOUND_NO_ROOM.
uint64_t write_buffer_add(WriteBuffer *buffer, Bloom *const *arrays, size_t index, Keys keys,
                          uint8_t *found);

// Sets the bits of all of its hashes, and still holds them. Nothing may be added to it any more.
void write_buffer_drain(WriteBuffer *buffer, Bloom *const *arrays);
