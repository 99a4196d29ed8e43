// The four Bloom engines: a list of layers, with an exact set of forgotten hashes above it.
//
// Bloom bits cannot be cleared, so a forgotten hash goes into a set where it reads as unseen, and
// adding it takes it out again. That disturbs no other hash.
#pragma once

#include "engines/bloom/forgotten.h"
#include "engines/bloom/layers.h"

extern const EngineType memory_engine;
extern const EngineType sharded_engine;
extern const EngineType scalable_engine;
extern const EngineType rotating_engine;

// The rest is private to this folder.

typedef struct BloomSnapshot BloomSnapshot;

typedef struct {
    Engine base;
    EngineSpec spec;
    uint64_t slice;
    Stripes stripes;
    Layers *layers;
    BloomSnapshot *snapshot; // NULL unless one is being taken.
    Forgotten forgotten;
    // Seen hashes, by slices since they were written.
    struct {
        _Alignas(CACHE_LINE_BYTES) _Atomic int64_t seen_by_age[ENGINE_MAX_SLICES + 1];
    };
} BloomEngine;

// Takes saved layers as layers_create does. Returns NULL when out of memory.
BloomEngine *bloom_engine_create(const EngineConfig *config, bool is_partition, uint64_t slice,
                                 const BloomHeader *saved, size_t saved_count);

EnginePlan bloom_plan(const EngineSpec *spec, uint64_t uris);

extern const EngineOps bloom_ops;
extern const PartitionOps bloom_partition_ops;
