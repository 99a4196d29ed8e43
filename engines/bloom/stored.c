// Writing a Bloom engine's blocks while it goes on serving, and reading them back.
#include "engines/bloom/stored.h"

#include <stdlib.h>

#include "base/macros.h"
#include "engines/bloom/layer_policy.h"
#include "engines/bloom/stored_bits.h"

enum { FORGOTTEN_ENTRY_BYTES = HASH_STORED_BYTES + 1, FORGOTTEN_PER_BLOCK = 32 * 1024 };

#define SMALLEST_WRITE_BUFFER (448 * KIB)
// Far above anything real, and low enough that no sum of sizes or counts can overflow.
#define LARGEST_STORED_COUNT (UINT64_C(1) << 48)

// The bits are not copied, since the write buffer keeps them as they are.
struct BloomSnapshot {
    size_t layer_count;
    Buffer forgotten;
};

void stored_header_encode(const StoredHeader *header, const EngineSpec *spec, Buffer *out) {
    for (size_t age = 0; age <= spec->slices; age++) {
        encode_u64(out, (uint64_t)header->seen_by_age[age]);
    }
    encode_u64(out, header->forgotten_count);
    encode_u32(out, header->layer_count);
    for (size_t i = 0; i < header->layer_count; i++) {
        const BloomHeader *layer = &header->layers[i];
        encode_u32(out, layer->geometry.lines_per_key);
        encode_u32(out, layer->geometry.shard_bits);
        encode_u64(out, layer->geometry.lines_per_shard);
        encode_u64(out, layer->salt);
        encode_u64(out, layer->capacity);
        encode_u64(out, layer->epoch);
        encode_u64(out, layer->inserted);
        encode_u64(out, layer->bits_set);
    }
}

void forgotten_encode(const Forgotten *forgotten, Buffer *entries) {
    char *entry = buffer_reserve(entries, forgotten->count * FORGOTTEN_ENTRY_BYTES);
    for (size_t stripe = 0; entry && stripe < stripes_count(forgotten->stripes); stripe++) {
        const HashSet *set = &forgotten->sets[stripe];
        for (size_t i = 0; i < set->count; i++, entry += FORGOTTEN_ENTRY_BYTES) {
            const TaggedHash member = hash_set_at(set, i);
            store_hash(entry, member.hash);
            entry[HASH_STORED_BYTES] = (char)(member.tag - FOUND_NOW);
            entries->size += FORGOTTEN_ENTRY_BYTES;
        }
    }
}

Status forgotten_write(const Buffer *entries, BlockWriter *writer, Error *error) {
    const size_t most = FORGOTTEN_PER_BLOCK * FORGOTTEN_ENTRY_BYTES;
    for (size_t done = 0; done < entries->size; done += most) {
        TRY(writer->write(writer, (Slice){entries->data + done, MIN(most, entries->size - done)},
                          error));
    }
    return STATUS_OK;
}

Status bloom_begin_snapshot(Engine *base, uint64_t spare_bytes, Buffer *header, Error *error) {
    BloomEngine *engine = (BloomEngine *)base;
    StoredHeader now = {.forgotten_count = engine->forgotten.count,
                        .layer_count = (uint32_t)layers_count(engine->layers)};
    for (size_t age = 0; age <= engine->spec.slices; age++) {
        now.seen_by_age[age] = engine->seen_by_age[age];
    }
    for (size_t i = 0; i < now.layer_count; i++) {
        now.layers[i] = bloom_header(layers_at(engine->layers, i));
    }
    stored_header_encode(&now, &engine->spec, header);

    BloomSnapshot snapshot = {.layer_count = now.layer_count};
    forgotten_encode(&engine->forgotten, &snapshot.forgotten);
    engine->snapshot = snapshot.forgotten.failed ? NULL : malloc(sizeof snapshot);
    const uint64_t wanted = layers_stats(engine->layers).memory_bytes / 6;
    if (!engine->snapshot ||
        !layers_freeze(engine->layers, MIN(MAX(wanted, SMALLEST_WRITE_BUFFER), spare_bytes))) {
        buffer_free(&snapshot.forgotten);
        free(engine->snapshot);
        engine->snapshot = NULL;
        return error_no_memory(error);
    }
    *engine->snapshot = snapshot;
    return STATUS_OK;
}

Status bloom_write_snapshot(Engine *base, BlockWriter *writer, Error *error) {
    BloomEngine *engine = (BloomEngine *)base;
    Status status = STATUS_OK;
    for (size_t i = 0; i < engine->snapshot->layer_count && status == STATUS_OK; i++) {
        const Bloom *layer = layers_at(engine->layers, i);
        status = bits_write(layer, 0, geometry_lines(layer->array.geometry), writer, error);
    }
    layers_unfreeze(engine->layers);
    TRY(status);
    return forgotten_write(&engine->snapshot->forgotten, writer, error);
}

void bloom_end_snapshot(Engine *base) {
    BloomEngine *engine = (BloomEngine *)base;
    buffer_free(&engine->snapshot->forgotten);
    free(engine->snapshot);
    engine->snapshot = NULL;
    layers_drain(engine->layers);
}

// The other engines' arrays have shards if they were joined from a cluster's partitions.
static bool shards_fit(uint32_t shards, const EngineSpec *spec) {
    return spec->kind == ENGINE_SHARDED ? shards == spec->shards : shards <= ENGINE_MAX_SHARDS;
}

static bool layer_is_sound(const BloomHeader *layer, const EngineSpec *spec, uint64_t slice) {
    const Geometry *geometry = &layer->geometry;
    return geometry->lines_per_key >= 1 && geometry->lines_per_key <= MAX_LINES_PER_KEY &&
           geometry->shard_bits < 32 && shards_fit(1U << geometry->shard_bits, spec) &&
           geometry->lines_per_shard >= 1 &&
           geometry->lines_per_shard <= LARGEST_STORED_COUNT >> geometry->shard_bits &&
           layer->capacity >= 1 && layer->capacity <= LARGEST_STORED_COUNT &&
           layer->inserted <= LARGEST_STORED_COUNT && layer->epoch <= slice &&
           slice - layer->epoch <= spec->slices;
}

static bool header_is_sound(const StoredHeader *header, const EngineSpec *spec, uint64_t slice) {
    const bool rotates = spec->kind == ENGINE_ROTATING;
    bool sound = header->forgotten_count <= LARGEST_STORED_COUNT &&
                 (rotates || header->layer_count >= 1) &&
                 (header->layer_count == 1 || layer_policy_of(spec->kind)->grow);
    for (size_t age = 0; age <= spec->slices; age++) {
        sound = sound && header->seen_by_age[age] >= -(int64_t)LARGEST_STORED_COUNT &&
                header->seen_by_age[age] <= (int64_t)LARGEST_STORED_COUNT;
    }
    for (size_t i = 0; i < header->layer_count; i++) {
        sound = sound && layer_is_sound(&header->layers[i], spec, slice) &&
                (i == 0 || header->layers[i - 1].epoch <= header->layers[i].epoch);
    }
    return sound;
}

Status stored_header_decode(const StoredEngine *stored, StoredHeader *header, Error *error) {
    Decoder in = {.rest = stored->header};
    *header = (StoredHeader){0};
    for (size_t age = 0; age <= stored->spec->slices; age++) {
        header->seen_by_age[age] = (int64_t)decode_u64(&in);
    }
    header->forgotten_count = decode_u64(&in);
    header->layer_count = decode_u32(&in);
    in.failed |= header->layer_count > MAX_LAYERS;
    for (size_t i = 0; i < header->layer_count && !in.failed; i++) {
        BloomHeader *layer = &header->layers[i];
        layer->geometry.lines_per_key = decode_u32(&in);
        layer->geometry.shard_bits = decode_u32(&in);
        layer->geometry.lines_per_shard = decode_u64(&in);
        layer->salt = decode_u64(&in);
        layer->capacity = decode_u64(&in);
        layer->epoch = decode_u64(&in);
        layer->inserted = decode_u64(&in);
        layer->bits_set = decode_u64(&in);
    }
    if (!decode_finished(&in) || !header_is_sound(header, stored->spec, stored->slice)) {
        return error_set(error, STATUS_DATA_LOSS, "its layers do not fit its settings");
    }
    return STATUS_OK;
}

Status bloom_describe_stored(const StoredEngine *stored, EngineStats *stats, Error *error) {
    const EngineSpec *spec = stored->spec;
    StoredHeader header;
    TRY(stored_header_decode(stored, &header, error));
    *stats = (EngineStats){.forgotten = header.forgotten_count,
                           .forgotten_bytes = header.forgotten_count * HASH_SET_BYTES_PER_HASH};
    for (size_t age = 0; age <= spec->slices; age++) {
        stats->count += header.seen_by_age[age];
    }
    stats->memory_bytes = stats->forgotten_bytes;
    for (size_t i = 0; i < header.layer_count; i++) {
        stats->memory_bytes += geometry_bytes(header.layers[i].geometry);
    }
    if (spec->kind == ENGINE_ROTATING && header.layer_count <= spec->slices) {
        const uint64_t spares = spec->slices + 1 - header.layer_count;
        stats->memory_bytes += spares * geometry_bytes(rotating_policy.shape(spec, 0).geometry);
    }
    return STATUS_OK;
}

Status forgotten_read(const StoredEngine *stored, uint64_t count, Forgotten *set, Error *error) {
    for (uint64_t done = 0; done < count; done += FORGOTTEN_PER_BLOCK) {
        const size_t in_block = MIN(FORGOTTEN_PER_BLOCK, count - done);
        Decoder in = {0};
        TRY(stored->blocks->read(stored->blocks, &in.rest, error));
        for (size_t i = 0; i < in_block && !in.failed; i++) {
            const Hash hash = decode_hash(&in);
            const uint8_t age = decode_u8(&in);
            in.failed |= age > stored->spec->slices;
            if (set && !in.failed && !forgotten_insert(set, (TaggedHash){hash, FOUND_NOW + age})) {
                return error_no_memory(error);
            }
        }
        if (!decode_finished(&in)) {
            return error_set(error, STATUS_DATA_LOSS, "a block of forgotten hashes is malformed");
        }
    }
    return STATUS_OK;
}

static Status read_contents(const StoredEngine *stored, const StoredHeader *header,
                            BloomEngine *engine, Error *error) {
    for (size_t i = 0; i < header->layer_count; i++) {
        TRY(bits_read(stored->blocks, engine ? layers_at(engine->layers, i)->array.lines : NULL,
                      geometry_lines(header->layers[i].geometry), error));
    }
    return forgotten_read(stored, header->forgotten_count, engine ? &engine->forgotten : NULL,
                          error);
}

Status bloom_read_stored(const StoredEngine *stored, const EngineConfig *config, Engine **out,
                         Error *error) {
    StoredHeader header;
    TRY(stored_header_decode(stored, &header, error));
    if (!out) {
        return read_contents(stored, &header, NULL, error);
    }
    BloomEngine *engine = bloom_engine_create(config, stored->is_partition, stored->slice,
                                              header.layers, header.layer_count);
    if (!engine) {
        return error_no_memory(error);
    }
    const Status status = read_contents(stored, &header, engine, error);
    if (status != STATUS_OK) {
        bloom_ops.destroy(&engine->base);
        return status;
    }
    forgotten_publish(&engine->forgotten);
    for (size_t age = 0; age <= stored->spec->slices; age++) {
        engine->seen_by_age[age] = header.seen_by_age[age];
    }
    *out = &engine->base;
    return STATUS_OK;
}
