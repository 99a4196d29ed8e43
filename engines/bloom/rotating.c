// The rotating engine: each slice of time writes its own generation, which expires a window later.
//
// A generation is sized for even traffic, and a slice that fills one takes another. The live slices
// span more than one window, so bursts can put two windows' keys, or 2 * slices full generations,
// in them at once. The error rate is shared among that many.
#include "engines/bloom/bloom_engine.h"
#include "engines/bloom/layer_policy.h"

static size_t usual_generations(const Layers *layers) {
    return layers->config.spec.slices + 1;
}

static BloomHeader rotating_shape(const EngineSpec *spec, size_t nth) {
    (void)nth;
    // A twentieth to spare, or nearly even traffic would take a second generation for a few keys.
    const uint64_t share = spec->capacity / spec->slices;
    const uint64_t capacity = share + share / 20 + 1;
    return (BloomHeader){
        .geometry = sizing_geometry(capacity, spec->error_rate / (2 * spec->slices), 0),
        .capacity = capacity,
    };
}

static bool rotating_start(Layers *layers) {
    while (layers->count + layers->spare_count < usual_generations(layers)) {
        Bloom *spare = layers_new_bloom(layers, 0);
        if (!spare) {
            return false;
        }
        layers->spares[layers->spare_count++] = spare;
    }
    return true;
}

// The generations that are not the first of their slice.
static size_t extra_generations(const Layers *layers) {
    size_t extra = 0;
    for (size_t i = 1; i < layers->count; i++) {
        extra += layers->arrays[i]->epoch == layers->arrays[i - 1]->epoch;
    }
    return extra;
}

// Unused generations are not saved, so a salt kept in one would differ between an engine and its
// reloaded copy. This salt is the same in both, and in all partitions of a filter on a cluster.
static uint64_t next_generation_salt(const Layers *layers) {
    uint64_t salt = layers->epoch * MAX_LAYERS;
    for (size_t i = 0; i < layers->count; i++) {
        salt += layers->arrays[i]->epoch == layers->epoch;
    }
    return salt;
}

static Growth rotating_grow(Layers *layers) {
    const size_t count = layers->count;
    if (count > 0 && layers->arrays[count - 1]->epoch == layers->epoch &&
        extra_generations(layers) >= MAX_EXTRA_GENERATIONS) {
        return GROWTH_OVERFILL;
    }
    if (count == MAX_LAYERS) {
        return GROWTH_NO_MEMORY;
    }
    Bloom *generation = layers->spare_count > 0 ? layers->spares[--layers->spare_count]
                                                : layers_new_bloom(layers, 0);
    if (!generation) {
        return GROWTH_NO_MEMORY;
    }
    generation->epoch = layers->epoch;
    bloom_set_salt(generation, next_generation_salt(layers));
    layers_append(layers, generation);
    return GROWTH_DONE;
}

static void rotating_retire(Layers *layers, size_t count) {
    const size_t live = layers->count - count;
    for (size_t i = 0; i < count; i++) {
        Bloom *generation = layers->arrays[i];
        if (live + layers->spare_count < usual_generations(layers)) {
            bloom_recycle(generation);
            layers->spares[layers->spare_count++] = generation;
        } else {
            layers_free_bloom(layers, generation);
        }
    }
    for (size_t i = 0; i < live; i++) {
        layers->arrays[i] = layers->arrays[count + i];
    }
    layers->count = live;
}

const LayerPolicy rotating_policy = {
    .shape = rotating_shape,
    .start = rotating_start,
    .grow = rotating_grow,
    .retire = rotating_retire,
};

const EngineType rotating_engine = {
    .kind = ENGINE_ROTATING,
    .name = "rotating",
    .has_slices = true,
    .plan = bloom_plan,
    .ops = &bloom_ops,
    .partitions = &bloom_partition_ops,
};
