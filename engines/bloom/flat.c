// The memory and sharded engines: one array of a fixed size. Memory is the case of one shard.
#include "base/macros.h"
#include "engines/bloom/bloom_engine.h"
#include "engines/bloom/layer_policy.h"

#define DEFAULT_SHARD_BYTES (4 * MIB)

static BloomHeader flat_shape(const EngineSpec *spec, size_t nth) {
    (void)nth;
    const uint32_t shard_bits = spec->shards ? (uint32_t)__builtin_ctz(spec->shards) : 0;
    return (BloomHeader){
        .geometry = sizing_geometry(spec->capacity, spec->error_rate, shard_bits),
        .capacity = spec->capacity,
    };
}

const LayerPolicy flat_policy = {
    .shape = flat_shape,
    .start = layers_start_with_one_layer,
};

static void choose_shards(EngineSpec *spec) {
    uint32_t bits = 0;
    while (1U << bits < ENGINE_MAX_SHARDS &&
           sizing_geometry(spec->capacity, spec->error_rate, bits).lines_per_shard >
               DEFAULT_SHARD_BYTES / BYTES_PER_LINE) {
        bits++;
    }
    spec->shards = spec->shards ? spec->shards : 1U << bits;
}

const EngineType memory_engine = {
    .kind = ENGINE_MEMORY,
    .name = "memory",
    .plan = bloom_plan,
    .ops = &bloom_ops,
    .partitions = &bloom_partition_ops,
};

const EngineType sharded_engine = {
    .kind = ENGINE_SHARDED,
    .name = "sharded",
    .has_shards = true,
    .resolve = choose_shards,
    .plan = bloom_plan,
    .ops = &bloom_ops,
    .partitions = &bloom_partition_ops,
};
