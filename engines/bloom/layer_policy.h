// What a list of layers is made of, and the part of it that each Bloom engine decides for itself.
#pragma once

#include "engines/bloom/layers.h"
#include "engines/bloom/write_buffer.h"

typedef enum {
    GROWTH_DONE,
    GROWTH_OVERFILL, // The engine is at its largest; go on in the newest layer.
    GROWTH_NO_MEMORY,
} Growth;

typedef struct {
    // The header of the engine's nth array, without salt or epoch.
    BloomHeader (*shape)(const EngineSpec *spec, size_t nth);
    // Allocates what the engine has from its first day, unless saved layers have supplied it.
    bool (*start)(Layers *layers);
    // Appends an empty layer, with the lock held alone. NULL if the engine has a fixed size.
    Growth (*grow)(Layers *layers);
    // Removes the oldest `count` layers. NULL if the engine never expires any.
    void (*retire)(Layers *layers, size_t count);
} LayerPolicy;

struct Layers {
    const LayerPolicy *policy;
    EngineConfig config;
    const Stripes *stripes;
    uint64_t epoch;
    uint64_t next_salt;
    // Oldest first. A layer is stored before the count that covers it, so readers need no lock.
    Bloom *arrays[MAX_LAYERS];
    atomic_size_t count;
    // Empty generations that wait for their slice. Guarded by the lock.
    Bloom *spares[ENGINE_MAX_SLICES + 1];
    atomic_size_t spare_count;
    _Atomic uint64_t memory_bytes;
    // A snapshot sets these two while it has the list to itself, and clears them under the lock.
    _Atomic(WriteBuffer *) buffer;
    atomic_bool is_frozen; // New hashes go into the buffer.

    // Taken before any stripe's. Shared by runs that add or that use the buffer, and held alone by
    // one that may fill a layer.
    struct {
        _Alignas(CACHE_LINE_BYTES) pthread_rwlock_t lock;
        _Atomic uint64_t reserved; // Of the open layer's room, by the runs that are under way.
    };
};

extern const LayerPolicy flat_policy; // memory and sharded
extern const LayerPolicy scalable_policy;
extern const LayerPolicy rotating_policy;

const LayerPolicy *layer_policy_of(EngineKind kind);

// Allocates the engine's nth array, or returns NULL. It is not yet a layer.
Bloom *layers_new_bloom(Layers *layers, size_t nth);
void layers_free_bloom(Layers *layers, Bloom *bloom);
void layers_append(Layers *layers, Bloom *bloom);

// LayerPolicy.start for an engine that begins with one layer.
bool layers_start_with_one_layer(Layers *layers);
