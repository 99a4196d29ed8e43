// A list of Bloom arrays that act as one: hashes in, probe results out.
//
// Functions marked "Exclusive" need the list to themselves. All others may run together, and of
// several threads that add one hash, exactly one finds it absent.
#pragma once

#include "engines/bloom/bloom.h"
#include "engines/engine.h"

enum {
    // The generations that a rotating engine may take beyond one for each slice. Its promise needs
    // two windows' worth. More let an overload raise the error rate slowly, where overfilling one
    // generation would make every URI SEEN until it expired.
    MAX_EXTRA_GENERATIONS = 2 * ENGINE_MAX_SLICES,
    MAX_LAYERS = ENGINE_MAX_SLICES + 1 + MAX_EXTRA_GENERATIONS,
};

typedef struct Layers Layers;

// Makes a list at `epoch` from saved layers, oldest first, whose bits the caller then fills in;
// with no layers, an empty one. It borrows the stripes. Returns NULL when out of memory.
Layers *layers_create(const EngineConfig *config, const Stripes *stripes, uint64_t epoch,
                      const BloomHeader *saved, size_t saved_count);
void layers_destroy(Layers *layers);

// `count` is at most RUN_MAX. Takes no lock, except during a snapshot.
void layers_contains(Layers *layers, const Hash *hashes, size_t count, uint8_t *found);

// Adds the hashes in order; `count` is at most RUN_MAX. With `refresh`, one that was written in an
// earlier slice is written again in this one.
void layers_add(Layers *layers, const Hash *hashes, size_t count, bool refresh, uint8_t *found);

// Whether `wanted` more insertions might need a new array. Takes no lock.
bool layers_may_grow(const Layers *layers, uint64_t wanted);

// Exclusive. From now on the arrays' bits do not change, and new hashes go into a write buffer of
// at most `most_bytes`. Returns false when out of memory.
bool layers_freeze(Layers *layers, uint64_t most_bytes);

// While they are frozen, makes room for `count` more hashes, or returns false.
bool layers_reserve(Layers *layers, size_t count);

// Lets the arrays be written again.
void layers_unfreeze(Layers *layers);

// Unfreezes them, moves the buffer's hashes into them while other callers go on, and frees it.
void layers_drain(Layers *layers);

// Exclusive. Moves on to a later slice, and drops the generations that have left the window.
void layers_advance(Layers *layers, uint64_t epoch);

// Exclusive.
void layers_clear(Layers *layers);

// Insertions that count against the capacity: for rotating, those of the last window.
uint64_t layers_load(const Layers *layers);

// The memory, the fill and the error rate. Reads totals only, never the arrays.
EngineStats layers_stats(const Layers *layers);

// Layers stay where they are until the next exclusive call.
size_t layers_count(const Layers *layers);
Bloom *layers_at(const Layers *layers, size_t index);
