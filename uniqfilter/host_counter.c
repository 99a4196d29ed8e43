// A Space-Saving sketch of hosts (Metwally, Agrawal and El Abbadi, 2005), fed with a sample of the
// new URLs. Every URL counts while a period has had few, and the sample thins as more come.
#include "uniqfilter/host_counter.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/random.h"
#include "uniqfilter/canon/host.h"
#include "uniqfilter/canon/text.h"
#include "uniqfilter/canon/url_parts.h"
#include "uniqfilter/workspace.h"

enum {
    // A host competes only within its bucket, so that a sample need not search the whole sketch.
    BUCKETS = 32,
    BUCKET_SLOTS = 8,
    HOST_BYTES = 104, // A longer one is known by its end.
    // The stride doubles when the period's URLs would give more samples than this.
    MOST_SAMPLES = 4096,
    MOST_STRIDE_BITS = 30,
};

typedef struct {
    uint64_t hashes[BUCKET_SLOTS];
    // A host that takes over a slot inherits its rank, so that a latecomer can stay. Only what it
    // brings itself is reported.
    uint64_t ranks[BUCKET_SLOTS];
    uint64_t counts[BUCKET_SLOTS];
    char hosts[BUCKET_SLOTS][HOST_BYTES];
} HostBucket;

typedef struct {
    uint64_t total;
    HostBucket buckets[BUCKETS];
} HostSketch;

// Times are on the wall clock.
struct HostSketches {
    int64_t since_ms; // When the older began to count.
    int64_t period_start_ms;
    HostSketch current;
    HostSketch previous;
};

static HostSketches *exchange(HostCounter *counter, HostSketches *sketches) {
    pthread_mutex_lock(&counter->mutex);
    HostSketches *old = counter->sketches;
    counter->sketches = sketches;
    counter->stride_bits = 0;
    counter->period_end_ms = 0;
    if (old || sketches) {
        counter->is_unsaved = true;
    }
    pthread_mutex_unlock(&counter->mutex);
    return old;
}

void host_counter_destroy(HostCounter *counter) {
    free(counter->sketches);
    pthread_mutex_destroy(&counter->mutex);
}

void host_counter_clear(HostCounter *counter) {
    free(exchange(counter, NULL));
}

void host_counter_move(HostCounter *to, HostCounter *from) {
    free(exchange(to, exchange(from, NULL)));
}

static void sketches_begin(HostSketches *sketches, int64_t start_ms) {
    sketches->since_ms = start_ms;
    sketches->period_start_ms = start_ms - start_ms % HOST_PERIOD_MS;
}

// Begins a new period if one is due, and says whether it did. A thread may bring a time from just
// before the present period. If it is earlier still, the clock has been set back.
static bool sketches_advance(HostSketches *sketches, int64_t now_ms) {
    const int64_t periods = now_ms / HOST_PERIOD_MS - sketches->period_start_ms / HOST_PERIOD_MS;
    if (periods == 0 || periods == -1) {
        return false;
    }
    sketches->previous = sketches->current;
    memset(&sketches->current, 0, sizeof(HostSketch));
    sketches->period_start_ms += periods * HOST_PERIOD_MS;
    const int64_t previous_start_ms = sketches->period_start_ms - HOST_PERIOD_MS;
    if (periods == 1) {
        sketches->since_ms = MAX(sketches->since_ms, previous_start_ms);
    } else {
        sketches->since_ms = previous_start_ms;
        sketches->previous = sketches->current;
    }
    return true;
}

// Needs the mutex.
static void advance(HostCounter *counter, int64_t now_ms) {
    if (sketches_advance(counter->sketches, now_ms)) {
        counter->stride_bits = 0;
    }
    counter->period_end_ms = counter->sketches->period_start_ms + HOST_PERIOD_MS;
}

// ---- Counting

static void sketch_add(HostSketch *sketch, Slice host, Hash hash, uint64_t weight) {
    HostBucket *bucket = &sketch->buckets[hash.high % BUCKETS];
    size_t slot = 0;
    for (size_t i = 0; i < BUCKET_SLOTS && bucket->hashes[slot] != hash.low; i++) {
        if (bucket->hashes[i] == hash.low || bucket->ranks[i] < bucket->ranks[slot]) {
            slot = i;
        }
    }
    if (bucket->hashes[slot] != hash.low) {
        bucket->hashes[slot] = hash.low;
        bucket->counts[slot] = 0;
        *(char *)mempcpy(bucket->hosts[slot], host.data, host.size) = '\0';
    }
    bucket->ranks[slot] += weight;
    bucket->counts[slot] += weight;
}

static bool is_visible(char c) {
    return c > ' ' && c <= '~';
}

// Empty if there is none. A raw key may hold any bytes.
static Slice host_of(const Definition *definition, const Batch *batch, size_t index,
                     Workspace *workspace) {
    CanonResult result = {.key = batch->inputs[index]};
    if (!batch->are_keys && canonicalize_uri(definition->canonicalizer, workspace->scratch,
                                             result.key, &result) != STATUS_OK) {
        return SLICE("");
    }
    const Slice host = host_without_final_dots(url_split(result.key).host);
    const Slice end = text_from(host, host.size - MIN(host.size, (size_t)HOST_BYTES - 1));
    return text_is_all(end, is_visible) ? end : SLICE("");
}

static void add_sample(HostCounter *counter, Slice host, Hash hash, uint64_t weight,
                       int64_t now_ms) {
    pthread_mutex_lock(&counter->mutex);
    if (!counter->sketches && (counter->sketches = calloc(1, sizeof(HostSketches)))) {
        sketches_begin(counter->sketches, now_ms);
    }
    if (counter->sketches) {
        advance(counter, now_ms);
        counter->is_unsaved = true;
        HostSketch *sketch = &counter->sketches->current;
        sketch->total += weight;
        if (host.size > 0) {
            sketch_add(sketch, host, hash, weight);
        }
        if (sketch->total >> counter->stride_bits > MOST_SAMPLES &&
            counter->stride_bits < MOST_STRIDE_BITS) {
            counter->stride_bits++;
        }
    }
    pthread_mutex_unlock(&counter->mutex);
}

// The last period's stride would miss most of a quiet one, and make one URL look like thousands.
static size_t stride_at(HostCounter *counter, int64_t now_ms) {
    return now_ms < counter->period_end_ms ? (size_t)1 << counter->stride_bits : 1;
}

// Takes one input at random from each stride, so the inputs in between cost nothing.
void host_counter_add(HostCounter *counter, const Definition *definition, const Batch *batch,
                      Workspace *workspace, Clock *clock) {
    const int64_t now_ms = clock_wall_ms(clock);
    for (size_t start = 0, stride; start < batch->count; start += stride) {
        stride = stride_at(counter, now_ms);
        const size_t index = start + (random_next(&workspace->random) & (stride - 1));
        if (index < batch->count && workspace->verdicts[index] == VERDICT_NEW) {
            const Slice host = host_of(definition, batch, index, workspace);
            add_sample(counter, host, hash_of(host, definition->spec.hash_seed), stride, now_ms);
        }
    }
}

// ---- Saving

static void sketch_encode(const HostSketch *sketch, Buffer *out) {
    encode_u64(out, sketch->total);
    for (const HostBucket *bucket = sketch->buckets; bucket < sketch->buckets + BUCKETS; bucket++) {
        for (size_t slot = 0; slot < BUCKET_SLOTS && bucket->counts[slot] > 0; slot++) {
            encode_u64(out, bucket->counts[slot]);
            encode_slice(out, slice_of(bucket->hosts[slot]));
        }
    }
    encode_u64(out, 0);
}

static void sketch_decode(Decoder *in, uint64_t seed, HostSketch *sketch) {
    sketch->total = decode_u64(in);
    for (uint64_t count; (count = decode_u64(in)) > 0;) {
        const Slice host = decode_slice(in);
        in->failed |= host.size == 0 || host.size >= HOST_BYTES;
        if (!in->failed) {
            sketch_add(sketch, host, hash_of(host, seed), count);
        }
    }
}

void host_counter_save(HostCounter *counter, Buffer *out) {
    pthread_mutex_lock(&counter->mutex);
    const HostSketches *sketches = counter->sketches;
    if (counter->is_unsaved) {
        encode_u8(out, sketches != NULL);
        if (sketches) {
            const int64_t start_ms = MAX(sketches->period_start_ms, sketches->since_ms);
            encode_u64(out, (uint64_t)start_ms);
            encode_u32(out, (uint32_t)(start_ms - sketches->since_ms));
            sketch_encode(&sketches->current, out);
            sketch_encode(&sketches->previous, out);
        }
        counter->is_unsaved = false;
    }
    pthread_mutex_unlock(&counter->mutex);
}

static void sketch_merge(HostSketch *to, const HostSketch *from, uint64_t seed) {
    to->total += from->total;
    for (const HostBucket *bucket = from->buckets; bucket < from->buckets + BUCKETS; bucket++) {
        for (size_t slot = 0; slot < BUCKET_SLOTS && bucket->counts[slot] > 0; slot++) {
            const Slice host = slice_of(bucket->hosts[slot]);
            sketch_add(to, host, hash_of(host, seed), bucket->counts[slot]);
        }
    }
}

// Takes ownership of `added`, which has been advanced to `now_ms`.
static void merge(HostCounter *counter, HostSketches *added, uint64_t seed, int64_t now_ms) {
    pthread_mutex_lock(&counter->mutex);
    HostSketches *own = counter->sketches;
    if (own) {
        sketches_advance(own, now_ms);
        sketches_advance(added, own->period_start_ms);
        sketch_merge(&added->current, &own->current, seed);
        sketch_merge(&added->previous, &own->previous, seed);
        added->since_ms = MIN(added->since_ms, own->since_ms);
    }
    counter->sketches = added;
    counter->period_end_ms = 0;
    counter->is_unsaved = true;
    pthread_mutex_unlock(&counter->mutex);
    free(own);
}

void host_counter_load(HostCounter *counter, const Definition *definition, Clock *clock,
                       Decoder *in) {
    HostSketches *sketches = decode_u8(in) ? calloc(1, sizeof *sketches) : NULL;
    if (!sketches) {
        return;
    }
    const int64_t now_ms = clock_wall_ms(clock);
    const uint64_t start_ms = decode_u64(in);
    // The clock may have been set back.
    sketches_begin(sketches, (int64_t)MIN(start_ms, (uint64_t)now_ms));
    sketches->since_ms -= decode_u32(in);
    sketch_decode(in, definition->spec.hash_seed, &sketches->current);
    sketch_decode(in, definition->spec.hash_seed, &sketches->previous);
    sketches_advance(sketches, now_ms);
    if (decode_finished(in) && sketches->current.total + sketches->previous.total > 0) {
        merge(counter, sketches, definition->spec.hash_seed, now_ms);
    } else {
        free(sketches);
    }
}

// ---- Reporting

static bool list_sketch(const HostSketch *sketch, Arena *arena, HostList *list) {
    list->new_uris += sketch->total;
    for (const HostBucket *bucket = sketch->buckets; bucket < sketch->buckets + BUCKETS; bucket++) {
        for (size_t slot = 0; slot < BUCKET_SLOTS && bucket->counts[slot] > 0; slot++) {
            const char *host = arena_copy(arena, slice_of(bucket->hosts[slot]));
            if (!host) {
                return false;
            }
            list->hosts[list->count++] = (HostCount){host, bucket->counts[slot]};
        }
    }
    return true;
}

Status host_counter_report(HostCounter *counter, Clock *clock, Arena *arena, HostList *list,
                           Error *error) {
    *list =
        (HostList){.hosts = arena_allocate(arena, sizeof(HostCount) * 2 * BUCKETS * BUCKET_SLOTS)};
    bool is_whole = list->hosts != NULL;
    pthread_mutex_lock(&counter->mutex);
    const HostSketches *sketches = counter->sketches;
    if (is_whole && sketches) {
        const int64_t now_ms = clock_wall_ms(clock);
        advance(counter, now_ms);
        list->seconds = (uint64_t)(MAX(now_ms - sketches->since_ms, 0) + 999) / 1000;
        is_whole = list_sketch(&sketches->current, arena, list) &&
                   list_sketch(&sketches->previous, arena, list);
    }
    pthread_mutex_unlock(&counter->mutex);
    if (!is_whole) {
        return error_no_memory(error);
    }
    host_list_rank(list);
    return STATUS_OK;
}

static int by_host(const void *left, const void *right) {
    return strcmp(((const HostCount *)left)->host, ((const HostCount *)right)->host);
}

static int by_count(const void *left, const void *right) {
    const HostCount *a = left;
    const HostCount *b = right;
    return a->new_uris == b->new_uris ? by_host(a, b) : a->new_uris < b->new_uris ? 1 : -1;
}

void host_list_rank(HostList *list) {
    if (list->count == 0) {
        return;
    }
    qsort(list->hosts, list->count, sizeof(HostCount), by_host);
    size_t last = 0;
    for (size_t i = 1; i < list->count; i++) {
        if (by_host(&list->hosts[last], &list->hosts[i]) == 0) {
            list->hosts[last].new_uris += list->hosts[i].new_uris;
        } else {
            list->hosts[++last] = list->hosts[i];
        }
    }
    qsort(list->hosts, last + 1, sizeof(HostCount), by_count);
    list->count = MIN(last + 1, (size_t)HOST_LIST_MAX);
}
