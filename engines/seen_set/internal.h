// What a SeenSet is made of. Private to this folder.
#pragma once

#include <stdatomic.h>

#include "engines/engine.h"
#include "engines/seen_set/stored_set.h"

struct SeenSet {
    Engine *engine;
    EngineSpec spec;
    Allocator *allocator;
    bool grows; // By itself, or into an overflow table.
    WhenFull when_full;
    uint64_t revision;
    Epoch epoch;

    atomic_bool is_in_snapshot;
    Buffer snapshot_header;

    // Every batch writes these, so they are kept away from what it only reads.
    struct {
        _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t added;
        _Atomic uint64_t duplicates;
        _Atomic uint64_t admitted; // Hashes between seen_set_admit and seen_set_dismiss.
    };
};

// Takes ownership of `engine`, which may be NULL. Returns NULL when out of memory.
SeenSet *seen_set_around(Engine *engine, const EngineSpec *spec, const SeenSetConfig *config,
                         Epoch epoch);

// The part of the header block that comes before the engine's.
void header_start_encode(Epoch epoch, uint64_t added, uint64_t duplicates, Buffer *out);

StoredEngine stored_engine_of(const StoredSet *stored);
