// A fingerprint engine's shards: making them, finding them, growing them and expiring their
// entries.
#include <stdlib.h>

#include "base/macros.h"
#include "engines/fingerprint/fingerprint_engine.h"
#include "engines/fingerprint/sizing.h"

// Only hashes that were chosen to collide find no place in a table this empty. Growing for them
// would never end.
enum { SPARSE_FACTOR = 4, SPARSE_SLACK = 256 };

static uint64_t span_of(uint32_t depth) {
    return UINT64_C(1) << (64 - depth);
}

static size_t directory_size(const FingerprintEngine *engine, const Stripe *stripe) {
    return (size_t)1 << (stripe->depth - engine->stripe_depth);
}

// ---- The directory

static bool deepen(const FingerprintEngine *engine, Stripe *stripe, uint32_t depth) {
    if (stripe->directory && depth <= stripe->depth) {
        return true;
    }
    const size_t size = (size_t)1 << (depth - engine->stripe_depth);
    Shard **directory = calloc(size, sizeof(Shard *));
    if (!directory) {
        return false;
    }
    for (size_t i = 0; stripe->directory && i < size; i++) {
        directory[i] = stripe->directory[i >> (depth - stripe->depth)];
    }
    free(stripe->directory);
    stripe->directory = directory;
    stripe->depth = depth;
    return true;
}

// `sign` is 1 or -1.
static void account_for(FingerprintEngine *engine, const Cuckoo *table, int64_t sign) {
    engine->shard_count += (uint64_t)sign;
    engine->slot_count += (uint64_t)sign * table->bucket_count * table->slots;
    engine->memory_bytes += (uint64_t)sign * cuckoo_bytes(table);
}

// The directory is deep enough.
static void enter(FingerprintEngine *engine, Stripe *stripe, Shard *shard) {
    const size_t first = bits_between(shard->start, engine->stripe_depth, stripe->depth);
    stripe->directory[first] = shard;
    for (size_t i = 1; i < (size_t)1 << (stripe->depth - shard->table.depth); i++) {
        stripe->directory[first + i] = shard;
    }
    account_for(engine, &shard->table, 1);
}

static void release_table(FingerprintEngine *engine, Shard *shard) {
    account_for(engine, &shard->table, -1);
    if (shard->unsaved) {
        snapshot_keep_table(engine, shard);
    } else {
        cuckoo_release(&shard->table, engine->allocator);
    }
}

static void empty_stripe(FingerprintEngine *engine, Stripe *stripe) {
    for (size_t i = 0; stripe->directory && i < directory_size(engine, stripe);) {
        Shard *shard = stripe->directory[i];
        i += shard ? (size_t)1 << (stripe->depth - shard->table.depth) : 1;
        if (shard) {
            release_table(engine, shard);
            free(shard);
        }
    }
    free(stripe->directory);
    stripe->directory = NULL;
}

// Takes the table's memory even if it fails.
static Shard *add_shard(FingerprintEngine *engine, Stripe *stripe, Cuckoo table, uint64_t start) {
    Shard *shard =
        deepen(engine, stripe, table.depth) ? aligned_alloc(CACHE_LINE_BYTES, sizeof *shard) : NULL;
    if (!shard) {
        cuckoo_release(&table, engine->allocator);
        return NULL;
    }
    *shard = (Shard){start, UINT32_MAX, .table = table};
    enter(engine, stripe, shard);
    return shard;
}

Shard *fingerprint_next_shard(const FingerprintEngine *engine, const Shard *shard) {
    const uint64_t start = shard ? shard->start + span_of(shard->table.depth) : 0;
    const bool is_past_end = shard && start << engine->partition_bits == 0;
    return is_past_end ? NULL : shard_in(engine, stripe_of(engine, start), start);
}

// ---- Making and clearing

FingerprintEngine *fingerprint_create_bare(const EngineConfig *config, uint32_t partition_bits,
                                           uint64_t now) {
    FingerprintEngine *engine = aligned_alloc(CACHE_LINE_BYTES, sizeof *engine);
    if (!engine) {
        return NULL;
    }
    *engine = (FingerprintEngine){
        .base = {&fingerprint_ops},
        .spec = config->spec,
        .allocator = config->allocator,
        .partition_bits = partition_bits,
        .stripe_depth = MAX(partition_bits, STRIPE_BITS),
        .now = UNTIMED,
        .step_seconds = (uint32_t)howmany(config->spec.window_seconds, EXPIRY_STEPS),
        .kept_from = 1,
    };
    engine->stripes = aligned_alloc(CACHE_LINE_BYTES, stripe_count(engine) * sizeof(Stripe));
    if (!engine->stripes) {
        free(engine);
        return NULL;
    }
    for (size_t i = 0; i < stripe_count(engine); i++) {
        engine->stripes[i] = (Stripe){.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    }
    fingerprint_advance(&engine->base, now);
    return engine;
}

// Gives `stripe`, which is empty, the first shards of the stripe with that index.
static bool fill_stripe(FingerprintEngine *engine, Stripe *stripe, size_t index) {
    const uint64_t span = span_of(engine->stripe_depth);
    uint64_t offset = 0;
    do {
        const uint64_t start = index * span + offset;
        Cuckoo table = first_shape(&engine->spec, engine->partition_bits, start);
        if (!cuckoo_allocate(&table, engine->allocator) ||
            !add_shard(engine, stripe, table, start)) {
            empty_stripe(engine, stripe);
            return false;
        }
        offset += span_of(table.depth);
    } while (offset < span);
    return true;
}

FingerprintEngine *fingerprint_create(const EngineConfig *config, uint32_t partition_bits,
                                      uint64_t now) {
    FingerprintEngine *engine = fingerprint_create_bare(config, partition_bits, now);
    for (size_t i = 0; engine && i < stripe_count(engine); i++) {
        if (!fill_stripe(engine, &engine->stripes[i], i)) {
            fingerprint_destroy(&engine->base);
            return NULL;
        }
    }
    return engine;
}

void fingerprint_destroy(Engine *base) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    for (size_t i = 0; i < stripe_count(engine); i++) {
        empty_stripe(engine, &engine->stripes[i]);
        pthread_mutex_destroy(&engine->stripes[i].mutex);
    }
    free(engine->removed_times);
    free(engine->stripes);
    free(engine);
}

// A stripe goes back to its first size, unless there is no memory to make that beside it.
void fingerprint_clear(Engine *base) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    for (size_t i = 0; i < stripe_count(engine); i++) {
        Stripe *stripe = &engine->stripes[i];
        Stripe fresh = {0};
        if (fill_stripe(engine, &fresh, i)) {
            empty_stripe(engine, stripe);
            stripe->directory = fresh.directory;
            stripe->depth = fresh.depth;
        }
        memset(stripe->count_by_step, 0, sizeof stripe->count_by_step);
    }
    for (Shard *shard = NULL; (shard = fingerprint_next_shard(engine, shard));) {
        if (shard->table.count > 0) {
            memset(shard->table.memory, 0, cuckoo_bytes(&shard->table));
            shard->table.count = 0;
        }
    }
    engine->count = 0;
}

bool fingerprint_adopt(FingerprintEngine *engine, Cuckoo table, uint64_t start) {
    Stripe *stripe = stripe_of(engine, start);
    Shard *shard = add_shard(engine, stripe, table, start);
    if (!shard) {
        return false;
    }
    uint64_t kept = table.count;
    for (uint32_t bucket = 0; engine->step_seconds > 0 && bucket < table.bucket_count; bucket++) {
        for (uint32_t index = 0; index < *cuckoo_line(&table, bucket); index++) {
            const uint32_t time = cuckoo_time(&table, (CuckooSlot){bucket, index});
            shard_note_time(shard, time);
            kept -= time < engine->kept_from;
            *step_count(engine, stripe, time) += time >= engine->kept_from;
        }
    }
    engine->count += kept;
    return true;
}

// ---- Time

void fingerprint_advance(Engine *base, uint64_t now) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    if (!engine->spec.keep_times) {
        return;
    }
    engine->now = (uint32_t)MAX(engine->now, MIN(now, UINT32_MAX));
    if (engine->step_seconds == 0 || engine->now <= engine->spec.window_seconds) {
        return;
    }
    const uint32_t step = engine->step_seconds;
    const uint32_t first_kept = (engine->now - (uint32_t)engine->spec.window_seconds) / step;
    const uint32_t first_gone = engine->kept_from / step;
    for (uint32_t gone = first_gone; gone < first_kept && gone - first_gone < EXPIRY_RING; gone++) {
        for (size_t i = 0; i < stripe_count(engine); i++) {
            uint64_t *count = step_count(engine, &engine->stripes[i], gone * step);
            engine->count -= *count;
            *count = 0;
        }
    }
    engine->kept_from = MAX(first_kept * step, 1);
}

// ---- Growing

// Fills one table of that shape, or two if it is deeper. On failure they are left with no memory.
static Status rebuild(FingerprintEngine *engine, const Cuckoo *from, Cuckoo to[2]) {
    const bool splits = to[0].depth > from->depth;
    Status status = STATUS_RESOURCE_EXHAUSTED;
    if (cuckoo_allocate(&to[0], engine->allocator) &&
        (!splits || cuckoo_allocate(&to[1], engine->allocator))) {
        status = cuckoo_copy_entries(from, to) ? STATUS_OK : STATUS_INTERNAL;
    }
    if (status != STATUS_OK) {
        cuckoo_release(&to[0], engine->allocator);
        cuckoo_release(&to[1], engine->allocator);
    }
    return status;
}

static bool is_sparse(const Cuckoo *shape, uint32_t count) {
    return shape->limit > SPARSE_FACTOR * count + SPARSE_SLACK;
}

static bool grow(FingerprintEngine *engine, Stripe *stripe, Shard *shard) {
    Cuckoo tables[2] = {shard->table};
    Status status;
    do {
        tables[0] = tables[1] =
            next_shape(&engine->spec, engine->partition_bits, &tables[0], shard->start);
        if (tables[0].bucket_count == 0 || tables[0].depth > shard->table.depth + 1 ||
            is_sparse(&tables[0], shard->table.count)) {
            return false;
        }
        status = rebuild(engine, &shard->table, tables);
    } while (status == STATUS_INTERNAL);
    if (status != STATUS_OK) {
        return false;
    }
    if (tables[1].memory) {
        Shard *upper =
            add_shard(engine, stripe, tables[1], shard->start + span_of(tables[1].depth));
        if (!upper) {
            cuckoo_release(&tables[0], engine->allocator);
            return false;
        }
        upper->earliest = shard->earliest;
    }
    release_table(engine, shard);
    shard->table = tables[0];
    enter(engine, stripe, shard);
    return true;
}

bool fingerprint_insert(FingerprintEngine *engine, Hash hash, uint32_t time) {
    Stripe *stripe = stripe_of(engine, hash.high);
    for (;;) {
        Shard *shard = shard_in(engine, stripe, hash.high);
        Cuckoo *table = &shard->table;
        if (table->count < table->limit && cuckoo_insert(table, cuckoo_entry(table, hash, time))) {
            shard_note_time(shard, time);
            return true;
        }
        if (shard->earliest < engine->kept_from) {
            shard->earliest = cuckoo_remove_before(table, engine->kept_from);
            continue;
        }
        stripe->is_growing = true;
        const bool has_grown = grow(engine, stripe, shard);
        stripe->is_growing = false;
        if (!has_grown) {
            return false;
        }
    }
}

// The more shards there are, the sooner the next is due. About four are as near as this.
static Shard *nearly_full_shard(const FingerprintEngine *engine, const Stripe *stripe) {
    const uint64_t shard_count = engine->shard_count;
    for (size_t i = 0; i < directory_size(engine, stripe); i++) {
        Shard *shard = stripe->directory[i];
        const Cuckoo *table = &shard->table;
        if (table->count + table->limit / shard_count > table->limit &&
            shard->earliest >= engine->kept_from) {
            return shard;
        }
    }
    return NULL;
}

void fingerprint_grow_ahead(FingerprintEngine *engine) {
    Shard *shard = NULL;
    for (size_t i = 0; !shard && i < stripe_count(engine); i++) {
        Stripe *stripe = &engine->stripes[i];
        if (pthread_mutex_trylock(&stripe->mutex) == 0) {
            shard = nearly_full_shard(engine, stripe);
            if (shard) {
                grow(engine, stripe, shard);
            }
            pthread_mutex_unlock(&stripe->mutex);
        }
    }
}
