// The number and size of a Bloom engine's partitions.
#include "engines/bloom/partitions.h"

#include <math.h>

#include "base/macros.h"
#include "base/units.h"

#define USUAL_BYTES (4 * MIB)
#define LARGEST_SHARD_BYTES (16 * MIB)
// The number of partitions is fixed, so a scalable filter starts with many, and small ones.
#define SCALABLE_FIRST_BYTES (512 * KIB)
enum { SCALABLE_FEWEST_BITS = 7 };

static bool is_flat(const EngineSpec *spec) {
    return spec->kind == ENGINE_MEMORY || spec->kind == ENGINE_SHARDED;
}

static EngineSpec partition_spec(const EngineSpec *spec, uint32_t bits) {
    EngineSpec share = *spec;
    share.kind = is_flat(spec) ? ENGINE_MEMORY : spec->kind;
    share.shards = 0;
    if (bits > 0) {
        // Shares vary, and few partitions should be full before the filter is.
        const double mean = ldexp((double)spec->capacity, -(int)bits);
        share.capacity = (uint64_t)ceil(mean + 3 * sqrt(mean));
    }
    return share;
}

static uint64_t empty_bytes(const EngineSpec *spec, uint32_t bits) {
    if (is_flat(spec)) {
        return geometry_bytes(sizing_geometry(spec->capacity, spec->error_rate, bits));
    }
    const EngineSpec share = partition_spec(spec, bits);
    return engine_plan(&share, 1).initial_bytes << bits;
}

static Status check_shards(const EngineSpec *spec, uint32_t bits, Error *error) {
    const uint64_t bytes = empty_bytes(spec, bits) >> bits;
    if (bytes > LARGEST_SHARD_BYTES) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "with shards = %u each shard takes %s, and a cluster takes at most %s in "
                         "one key; raise shards, or leave it out",
                         spec->shards, format_bytes(bytes).text,
                         format_bytes(LARGEST_SHARD_BYTES).text);
    }
    if (bits > PARTITION_MAX_BITS) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "shards must be at most %s on a cluster",
                         format_count(1U << PARTITION_MAX_BITS).text);
    }
    return STATUS_OK;
}

static Status choose_bits(const EngineSpec *spec, uint32_t *bits, Error *error) {
    if (spec->kind == ENGINE_SHARDED) {
        *bits = (uint32_t)__builtin_ctz(spec->shards);
        return check_shards(spec, *bits, error);
    }
    const bool grows = spec->kind == ENGINE_SCALABLE;
    const uint64_t most_bytes = grows ? SCALABLE_FIRST_BYTES : USUAL_BYTES;
    for (*bits = grows ? SCALABLE_FEWEST_BITS : 0; *bits <= PARTITION_MAX_BITS; ++*bits) {
        if (empty_bytes(spec, *bits) >> *bits <= most_bytes) {
            return STATUS_OK;
        }
    }
    return refuse_too_many_partitions(spec->capacity, error);
}

static Engine *create(const EngineSpec *spec, uint32_t bits, Allocator *allocator) {
    const EngineConfig config = {partition_spec(spec, bits), KERNEL_AUTO, allocator};
    // Exactly one shard of the array that a single server would make.
    BloomHeader shard = {.geometry = sizing_geometry(spec->capacity, spec->error_rate, bits),
                         .capacity = config.spec.capacity};
    shard.geometry.shard_bits = 0;
    return (Engine *)bloom_engine_create(&config, true, 0, &shard, is_flat(spec));
}

void close_earlier_layers(StoredHeader *header) {
    for (size_t i = 0; i + 1 < header->layer_count; i++) {
        BloomHeader *layer = &header->layers[i];
        if (layer->epoch == layer[1].epoch) {
            layer->inserted = MAX(layer->inserted, layer->capacity);
        }
    }
}

const PartitionOps bloom_partition_ops = {
    .choose_bits = choose_bits,
    .partition_spec = partition_spec,
    .empty_bytes = empty_bytes,
    .create = create,
    .split = bloom_split,
    .begin_join = bloom_begin_join,
    .join = bloom_join,
    .write_join = bloom_write_join,
    .end_join = bloom_end_join,
};
