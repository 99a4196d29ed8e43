// The scalable engine: when a layer fills, a new one follows it, twice as large and stricter.
#include <math.h>

#include "engines/bloom/bloom_engine.h"
#include "engines/bloom/layer_policy.h"

#define TIGHTENING 0.85

// The layers' rates are a geometric series that sums to first / (1 - TIGHTENING). That sum, and not
// the first rate, is what was promised.
static BloomHeader scalable_shape(const EngineSpec *spec, size_t nth) {
    const uint64_t capacity = spec->capacity << nth;
    const double error_rate = spec->error_rate * (1 - TIGHTENING) * pow(TIGHTENING, (double)nth);
    return (BloomHeader){.geometry = sizing_geometry(capacity, error_rate, 0),
                         .capacity = capacity};
}

static Growth scalable_grow(Layers *layers) {
    const size_t nth = layers->count;
    if (nth >= 64 || layers->config.spec.capacity > ENGINE_MAX_CAPACITY >> nth) {
        return GROWTH_NO_MEMORY;
    }
    Bloom *layer = layers_new_bloom(layers, nth);
    if (!layer) {
        return GROWTH_NO_MEMORY;
    }
    layers_append(layers, layer);
    return GROWTH_DONE;
}

static uint64_t most_uris(const EngineSpec *spec, uint64_t bytes) {
    uint64_t uris = 0;
    for (size_t nth = 0; spec->capacity <= ENGINE_MAX_CAPACITY >> nth; nth++) {
        const BloomHeader layer = scalable_shape(spec, nth);
        if (geometry_bytes(layer.geometry) > bytes) {
            break;
        }
        bytes -= geometry_bytes(layer.geometry);
        uris += layer.capacity;
    }
    return uris;
}

const LayerPolicy scalable_policy = {
    .shape = scalable_shape,
    .start = layers_start_with_one_layer,
    .grow = scalable_grow,
};

const EngineType scalable_engine = {
    .kind = ENGINE_SCALABLE,
    .name = "scalable",
    .grows = true,
    .plan = bloom_plan,
    .most_uris = most_uris,
    .ops = &bloom_ops,
    .partitions = &bloom_partition_ops,
};
