// What the four Bloom engines have in common: a list of layers.
#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "engines/bloom/layer_policy.h"

const LayerPolicy *layer_policy_of(EngineKind kind) {
    switch (kind) {
    case ENGINE_SCALABLE:
        return &scalable_policy;
    case ENGINE_ROTATING:
        return &rotating_policy;
    default:
        return &flat_policy;
    }
}

static Bloom *allocate_bloom(Layers *layers, const BloomHeader *header) {
    Bloom *bloom =
        bloom_create(header, kernel_for(layers->config.kernel), layers->config.allocator);
    if (bloom) {
        layers->memory_bytes += geometry_bytes(header->geometry);
        layers->next_salt = MAX(layers->next_salt, header->salt + 1);
    }
    return bloom;
}

Bloom *layers_new_bloom(Layers *layers, size_t nth) {
    BloomHeader header = layers->policy->shape(&layers->config.spec, nth);
    header.salt = layers->next_salt;
    return allocate_bloom(layers, &header);
}

void layers_free_bloom(Layers *layers, Bloom *bloom) {
    layers->memory_bytes -= geometry_bytes(bloom->array.geometry);
    bloom_destroy(bloom, layers->config.allocator);
}

void layers_append(Layers *layers, Bloom *bloom) {
    layers->arrays[layers->count] = bloom;
    layers->count++;
}

bool layers_start_with_one_layer(Layers *layers) {
    if (layers->count == 0) {
        Bloom *bloom = layers_new_bloom(layers, 0);
        if (!bloom) {
            return false;
        }
        layers_append(layers, bloom);
    }
    return true;
}

Layers *layers_create(const EngineConfig *config, const Stripes *stripes, uint64_t epoch,
                      const BloomHeader *saved, size_t saved_count) {
    Layers *layers = aligned_alloc(_Alignof(Layers), sizeof *layers);
    if (!layers) {
        return NULL;
    }
    *layers = (Layers){
        .policy = layer_policy_of(config->spec.kind),
        .config = *config,
        .stripes = stripes,
        .epoch = epoch,
        // Otherwise a steady stream of runs would keep out the one that has to add a layer.
        .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
    };
    for (size_t i = 0; i < saved_count; i++) {
        Bloom *bloom = allocate_bloom(layers, &saved[i]);
        if (!bloom) {
            break;
        }
        layers_append(layers, bloom);
    }
    if (layers->count < saved_count || !layers->policy->start(layers)) {
        layers_destroy(layers);
        return NULL;
    }
    return layers;
}

void layers_destroy(Layers *layers) {
    if (!layers) {
        return;
    }
    while (layers->count > 0) {
        layers_free_bloom(layers, layers->arrays[--layers->count]);
    }
    while (layers->spare_count > 0) {
        layers_free_bloom(layers, layers->spares[--layers->spare_count]);
    }
    pthread_rwlock_destroy(&layers->lock);
    free(layers);
}

bool layers_freeze(Layers *layers, uint64_t most_bytes) {
    layers->buffer = write_buffer_create(layers->stripes, layers->config.allocator, most_bytes);
    layers->is_frozen = layers->buffer != NULL;
    return layers->is_frozen;
}

bool layers_reserve(Layers *layers, size_t count) {
    if (!layers->is_frozen) {
        return true;
    }
    pthread_rwlock_rdlock(&layers->lock);
    const bool has_room = !layers->is_frozen || write_buffer_reserve(layers->buffer, count);
    pthread_rwlock_unlock(&layers->lock);
    return has_room;
}

void layers_unfreeze(Layers *layers) {
    pthread_rwlock_wrlock(&layers->lock);
    layers->is_frozen = false;
    pthread_rwlock_unlock(&layers->lock);
}

void layers_drain(Layers *layers) {
    layers_unfreeze(layers);
    WriteBuffer *buffer = layers->buffer;
    write_buffer_drain(buffer, layers->arrays);
    pthread_rwlock_wrlock(&layers->lock);
    layers->buffer = NULL;
    pthread_rwlock_unlock(&layers->lock);
    write_buffer_destroy(buffer);
}

void layers_advance(Layers *layers, uint64_t epoch) {
    layers->epoch = epoch;
    size_t expired = 0;
    while (expired < layers->count &&
           epoch - layers->arrays[expired]->epoch > layers->config.spec.slices) {
        expired++;
    }
    if (expired > 0) {
        layers->policy->retire(layers, expired);
    }
}

void layers_clear(Layers *layers) {
    if (layers->policy->retire) {
        layers->policy->retire(layers, layers->count);
        return;
    }
    while (layers->count > 1) {
        layers_free_bloom(layers, layers->arrays[--layers->count]);
    }
    bloom_clear(layers->arrays[0]);
}

uint64_t layers_load(const Layers *layers) {
    uint64_t live = 0;
    uint64_t in_window = 0;
    uint64_t at_least = 0;
    for (size_t i = layers->count; i-- > 0;) {
        const Bloom *layer = layers->arrays[i];
        const uint64_t inserted = layer->inserted;
        live += inserted;
        // An overfilled layer calls new keys seen, and so hides the load on the others.
        if (inserted > layer->capacity) {
            at_least = layers->config.spec.capacity + 1;
        }
        if (layers->epoch - layer->epoch < MAX(layers->config.spec.slices, 1)) {
            in_window += inserted;
        }
    }
    // The oldest generation of a rotating engine belongs to the window before.
    return MAX(MAX(in_window, live / 2), at_least);
}

EngineStats layers_stats(const Layers *layers) {
    double bits = 0;
    double bits_set = 0;
    double log_of_no_error = 0;
    for (size_t i = layers->count; i-- > 0;) {
        const BloomHeader layer = bloom_header(layers->arrays[i]);
        bits += (double)geometry_lines(layer.geometry) * BITS_PER_LINE;
        bits_set += (double)layer.bits_set;
        log_of_no_error += log1p(-sizing_error_rate_from_bits(layer.geometry, layer.bits_set));
    }
    return (EngineStats){
        .memory_bytes = layers->memory_bytes,
        .bookkeeping_bytes = layers->count * sizeof(Bloom),
        .fill_ratio = bits > 0 ? bits_set / bits : 0,
        .error_rate = fabs(expm1(log_of_no_error)),
    };
}

size_t layers_count(const Layers *layers) {
    return layers->count;
}

Bloom *layers_at(const Layers *layers, size_t index) {
    return layers->arrays[index];
}
