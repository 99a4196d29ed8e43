// Searching and adding across the layers and the write buffer, one prefetched pass for each.
#include "base/macros.h"
#include "engines/bloom/layer_policy.h"

// What is left to do of a run.
typedef struct {
    const Hash *hashes;
    RunIndex *order;
    size_t count;
    uint64_t max_age; // A hash that was written more slices ago is written again.
    uint8_t *found;
} Run;

static Run start_run(const Hash *hashes, size_t count, RunIndex *order, uint64_t max_age,
                     uint8_t *found) {
    memset(found, FOUND_ABSENT, count);
    return (Run){hashes, order, keys_in_order(hashes, count, order).count, max_age, found};
}

// Looks in layers `first` to `end`, newest first, and records where each hash is found.
static void search_layers(const Layers *layers, size_t first, size_t end, Run *run) {
    uint8_t *found = run->found;
    for (size_t index = end; index-- > first && run->count > 0;) {
        const Bloom *layer = layers->arrays[index];
        RunIndex hits[RUN_MAX];
        memcpy(hits, run->order, run->count * sizeof *hits);
        const size_t hit_count = bloom_sift(layer, run->hashes, hits, run->count);

        const uint64_t age = layers->epoch - layer->epoch;
        for (size_t i = 0; i < hit_count; i++) {
            if (found[hits[i]] == FOUND_ABSENT || found[hits[i]] > FOUND_NOW + age) {
                found[hits[i]] = (uint8_t)(FOUND_NOW + age);
            }
        }
        if (hit_count > 0 && age <= run->max_age) {
            run->count = order_without(run->order, run->count, found, (uint8_t)(FOUND_NOW + age));
        }
    }
}

// Needs the lock.
static void search_buffer(const Layers *layers, Run *run) {
    if (layers->buffer) {
        run->count =
            write_buffer_search(layers->buffer, run->hashes, run->order, run->count, run->found);
    }
}

void layers_contains(Layers *layers, const Hash *hashes, size_t count, uint8_t *found) {
    RunIndex order[RUN_MAX];
    Run run = start_run(hashes, count, order, UINT64_MAX, found);
    // The buffer first, so that a hash which is drained meanwhile is found in one or the other.
    if (layers->buffer) {
        pthread_rwlock_rdlock(&layers->lock);
        search_buffer(layers, &run);
        pthread_rwlock_unlock(&layers->lock);
    }
    search_layers(layers, 0, layers->count, &run);
}

// The insertions that a layer can still take. One of an earlier slice takes none.
static uint64_t room_in(const Layers *layers, const Bloom *layer) {
    if (layer->epoch != layers->epoch) {
        return 0;
    }
    const uint64_t inserted = layer->inserted;
    return layer->capacity - MIN(inserted, layer->capacity);
}

// The first layer with room, or the layer count if there is none. Later ones are still empty.
static size_t first_open_layer(const Layers *layers) {
    size_t index = 0;
    while (index < layers->count && room_in(layers, layers->arrays[index]) == 0) {
        index++;
    }
    return index;
}

// Takes the run's next `count` hashes.
static void write_layer(Layers *layers, size_t index, Run *run, size_t count) {
    Bloom *layer = layers->arrays[index];
    const Keys keys = {run->hashes, run->order, count};
    uint8_t found_here[RUN_MAX];
    const uint64_t inserted =
        layers->is_frozen
            ? write_buffer_add(layers->buffer, layers->arrays, index, keys, found_here)
            : bloom_add(layer, layers->stripes, keys, found_here);
    if (inserted > 0) {
        layer->inserted += inserted;
    }
    uint8_t *found = run->found;
    for (size_t i = 0; i < count; i++) {
        const RunIndex key = keys.order[i];
        found[key] = found_here[key] != FOUND_ABSENT ? found_here[key] : found[key];
    }
    run->order += count;
    run->count -= count;
}

// Shares the lock with other runs. It adds nothing unless all of them surely fit in the open layer,
// so they agree on which layer that is, and the earlier layers do not change.
static void add_if_it_fits(Layers *layers, Run *run) {
    if (!layers->is_frozen) {
        search_buffer(layers, run);
    }
    if (!layers->policy->grow) {
        write_layer(layers, 0, run, run->count);
        return;
    }
    const size_t open = first_open_layer(layers);
    search_layers(layers, 0, open, run);
    const size_t count = run->count;
    if (count > 0 && open < layers->count) {
        const uint64_t reserved = atomic_fetch_add(&layers->reserved, count) + count;
        if (reserved <= room_in(layers, layers->arrays[open])) {
            write_layer(layers, open, run, count);
        }
        layers->reserved -= count;
    }
}

static void refuse_rest(Run *run) {
    for (; run->count > 0; run->count--) {
        uint8_t *found = &run->found[*run->order++];
        *found = *found == FOUND_ABSENT ? FOUND_NO_ROOM : *found;
    }
}

// Holds the lock alone, and fills each layer exactly. The journal has one hash for each insertion,
// so its replay, in any order, then needs no layer that the engine did not have.
static void add_and_grow(Layers *layers, Run *run) {
    for (size_t searched = 0; run->count > 0;) {
        // After the first time round, this covers only a layer that the run itself has filled.
        const size_t open = first_open_layer(layers);
        search_layers(layers, searched, open, run);
        search_buffer(layers, run);
        searched = open;
        if (run->count == 0) {
            break;
        }
        const Growth growth = open < layers->count ? GROWTH_DONE : layers->policy->grow(layers);
        if (growth == GROWTH_NO_MEMORY) {
            refuse_rest(run);
        } else if (growth == GROWTH_OVERFILL) {
            write_layer(layers, open - 1, run, run->count);
        } else {
            write_layer(layers, open, run, MIN(run->count, room_in(layers, layers->arrays[open])));
        }
    }
}

void layers_add(Layers *layers, const Hash *hashes, size_t count, bool refresh, uint8_t *found) {
    RunIndex order[RUN_MAX];
    Run run = start_run(hashes, count, order, refresh ? 0 : UINT64_MAX, found);
    // One array with no snapshot has nothing that the lock guards.
    if (!layers->policy->grow && !layers->buffer) {
        write_layer(layers, 0, &run, count);
        return;
    }
    pthread_rwlock_rdlock(&layers->lock);
    add_if_it_fits(layers, &run);
    pthread_rwlock_unlock(&layers->lock);
    if (run.count > 0) {
        pthread_rwlock_wrlock(&layers->lock);
        add_and_grow(layers, &run);
        pthread_rwlock_unlock(&layers->lock);
    }
}

bool layers_may_grow(const Layers *layers, uint64_t wanted) {
    if (!layers->policy->grow || layers->spare_count > 0) {
        return false;
    }
    const size_t count = layers->count;
    uint64_t room = 0;
    for (size_t i = 0; i < count; i++) {
        room += room_in(layers, layers->arrays[i]);
    }
    return room < wanted;
}
