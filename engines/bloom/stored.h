// A Bloom engine as stored blocks: a header, each layer's bits, then the forgotten hashes.
// docs/storage.md gives the layout.
#pragma once

#include "engines/bloom/bloom_engine.h"

// The engine's part of the header block: all but the bits and the forgotten hashes.
typedef struct {
    int64_t seen_by_age[ENGINE_MAX_SLICES + 1];
    uint64_t forgotten_count;
    uint32_t layer_count;
    BloomHeader layers[MAX_LAYERS];
} StoredHeader;

void stored_header_encode(const StoredHeader *header, const EngineSpec *spec, Buffer *out);
Status stored_header_decode(const StoredEngine *stored, StoredHeader *header, Error *error);

// Appends a set's hashes in their stored form, and writes such entries as blocks.
void forgotten_encode(const Forgotten *forgotten, Buffer *entries);
Status forgotten_write(const Buffer *entries, BlockWriter *writer, Error *error);

// Adds `count` stored hashes to `set`. With NULL, only checks the blocks.
Status forgotten_read(const StoredEngine *stored, uint64_t count, Forgotten *set, Error *error);

// Its EngineOps.
Status bloom_begin_snapshot(Engine *base, uint64_t spare_bytes, Buffer *header, Error *error);
Status bloom_write_snapshot(Engine *base, BlockWriter *writer, Error *error);
void bloom_end_snapshot(Engine *base);
Status bloom_describe_stored(const StoredEngine *stored, EngineStats *stats, Error *error);
Status bloom_read_stored(const StoredEngine *stored, const EngineConfig *config, Engine **out,
                         Error *error);
