// Holds new hashes while a snapshot reads the arrays.
#include "engines/bloom/write_buffer.h"

#include <stdlib.h>

#include "base/macros.h"
#include "engines/hash_set.h"

enum {
    CHUNK_BYTES = HASH_SET_CHUNK_HASHES * HASH_SET_BYTES_PER_HASH,
    SLAB_CHUNKS = 16,
    SLAB_BYTES = SLAB_CHUNKS * CHUNK_BYTES,
    DRAIN_RUN = 256, // All are of one stripe, which other threads then wait for.
};

// Each hash is tagged with its array's index plus one.
typedef struct {
    _Alignas(CACHE_LINE_BYTES) HashSet set;
} PaddedSet;

// Room is reserved before anyone knows which stripes will need it. So it is kept in slabs, from
// which the sets take their chunks one after another.
struct WriteBuffer {
    Allocator chunks;
    const Stripes *stripes;
    Allocator *allocator;
    size_t most_slabs;
    char **slabs;
    PaddedSet sets[STRIPES_MAX];
    atomic_size_t chunks_taken;
    atomic_size_t slab_count;
    pthread_mutex_t slab_mutex; // Held to append one.
};

static void *take_chunk(Allocator *self, size_t size) {
    WriteBuffer *buffer = (WriteBuffer *)self;
    const size_t nth = atomic_fetch_add(&buffer->chunks_taken, 1);
    return nth / SLAB_CHUNKS < buffer->slab_count
               ? buffer->slabs[nth / SLAB_CHUNKS] + nth % SLAB_CHUNKS * size
               : NULL;
}

static void leave_chunk(Allocator *self, void *chunk, size_t size) {
    (void)self;
    (void)chunk;
    (void)size;
}

WriteBuffer *write_buffer_create(const Stripes *stripes, Allocator *allocator,
                                 uint64_t most_bytes) {
    const size_t most_slabs = most_bytes / SLAB_BYTES;
    char **slabs = malloc((most_slabs + 1) * sizeof *slabs);
    WriteBuffer *buffer = slabs ? aligned_alloc(_Alignof(WriteBuffer), sizeof *buffer) : NULL;
    if (!buffer) {
        free(slabs);
        return NULL;
    }
    *buffer = (WriteBuffer){{take_chunk, leave_chunk},
                            stripes,
                            allocator,
                            most_slabs,
                            slabs,
                            .slab_mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    for (size_t i = 0; i < STRIPES_MAX; i++) {
        buffer->sets[i].set.allocator = &buffer->chunks;
    }
    return buffer;
}

void write_buffer_destroy(WriteBuffer *buffer) {
    if (!buffer) {
        return;
    }
    for (size_t i = 0; i < STRIPES_MAX; i++) {
        hash_set_free(&buffer->sets[i].set);
    }
    for (size_t i = 0; i < buffer->slab_count; i++) {
        allocator_release(buffer->allocator, buffer->slabs[i], SLAB_BYTES);
    }
    pthread_mutex_destroy(&buffer->slab_mutex);
    free(buffer->slabs);
    free(buffer);
}

// The slab is allocated before the mutex is taken, since that is nearly all of the time.
static bool append_slab(WriteBuffer *buffer) {
    char *slab = allocator_allocate(buffer->allocator, SLAB_BYTES);
    if (!slab) {
        return false;
    }
    pthread_mutex_lock(&buffer->slab_mutex);
    const bool fits = buffer->slab_count < buffer->most_slabs;
    if (fits) {
        buffer->slabs[buffer->slab_count] = slab;
        buffer->slab_count++;
    }
    pthread_mutex_unlock(&buffer->slab_mutex);
    if (!fits) {
        allocator_release(buffer->allocator, slab, SLAB_BYTES);
    }
    return true;
}

bool write_buffer_reserve(WriteBuffer *buffer, size_t count) {
    // Each stripe may take a chunk for one hash.
    const size_t chunks = buffer->chunks_taken + count / HASH_SET_CHUNK_HASHES +
                          MIN(count, stripes_count(buffer->stripes));
    const size_t slabs = howmany(chunks, SLAB_CHUNKS);
    while (buffer->slab_count < slabs) {
        if (slabs > buffer->most_slabs || !append_slab(buffer)) {
            return false;
        }
    }
    return true;
}

size_t write_buffer_search(WriteBuffer *buffer, const Hash *hashes, RunIndex *order, size_t count,
                           uint8_t *found) {
    StripeIterator at;
    for (stripe_iterator_start(&at, buffer->stripes, (Keys){hashes, order, count}, ALL_STRIPES);
         stripe_iterator_next(&at);) {
        const HashSet *set = &buffer->sets[at.stripe].set;
        hash_set_prefetch(set, at.keys);
        for (size_t i = 0; i < at.keys.count; i++) {
            const RunIndex key = at.keys.order[i];
            found[key] = hash_set_find(set, hashes[key]) ? FOUND_NOW : found[key];
        }
    }
    return order_without(order, count, found, FOUND_NOW);
}

uint64_t write_buffer_add(WriteBuffer *buffer, Bloom *const *arrays, size_t index, Keys keys,
                          uint8_t *found) {
    RunIndex order[RUN_MAX];
    for (size_t i = 0; i < keys.count; i++) {
        order[i] = keys.order[i];
        found[order[i]] = FOUND_ABSENT;
    }
    for (size_t i = bloom_sift(arrays[index], keys.hashes, order, keys.count); i-- > 0;) {
        found[order[i]] = FOUND_NOW;
    }
    memcpy(order, keys.order, keys.count * sizeof *order);
    const Keys absent = {keys.hashes, order, order_without(order, keys.count, found, FOUND_NOW)};

    uint64_t inserted = 0;
    StripeIterator at;
    for (stripe_iterator_start(&at, buffer->stripes, absent, ALL_STRIPES);
         stripe_iterator_next(&at);) {
        HashSet *set = &buffer->sets[at.stripe].set;
        hash_set_prefetch(set, at.keys);
        for (size_t i = 0; i < at.keys.count; i++) {
            const RunIndex key = at.keys.order[i];
            if (hash_set_find(set, keys.hashes[key])) {
                found[key] = FOUND_NOW;
            } else if (hash_set_reserve(set, set->count + 1)) {
                inserted += hash_set_insert(set, keys.hashes[key], (uint8_t)(index + 1));
            } else {
                found[key] = FOUND_NO_ROOM;
            }
        }
    }
    return inserted;
}

// The sets no longer change, so they are read without their locks.
void write_buffer_drain(WriteBuffer *buffer, Bloom *const *arrays) {
    for (size_t stripe = 0; stripe < STRIPES_MAX; stripe++) {
        const HashSet *set = &buffer->sets[stripe].set;
        for (size_t next = 0; next < set->count;) {
            Hash run[DRAIN_RUN];
            uint8_t found[DRAIN_RUN];
            const uint8_t tag = hash_set_at(set, next).tag;
            size_t count = 0;
            while (count < DRAIN_RUN && next < set->count && hash_set_at(set, next).tag == tag) {
                run[count++] = hash_set_at(set, next++).hash;
            }
            RunIndex order[DRAIN_RUN];
            bloom_add(arrays[tag - 1], buffer->stripes, keys_in_order(run, count, order), found);
        }
    }
}
