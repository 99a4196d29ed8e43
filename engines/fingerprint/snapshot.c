// Snapshots of a fingerprint engine that goes on serving.
//
// One batch changes nearly every shard, so copying each before its first change would double the
// memory at once. Instead a shard logs what its changes replaced until the snapshot comes to it.
// The snapshot then copies the shard, and undoes the log in the copy. A shard that grows first
// leaves its old table to the snapshot.
//
// Batches write to one log for each stripe, so that threads share few cache lines. The snapshot
// sorts that into a log for each shard.
#include <stdlib.h>

#include "base/macros.h"
#include "engines/fingerprint/fingerprint_engine.h"
#include "engines/fingerprint/stored.h"

// Batches wait for the snapshot once it holds this share of the engine's size, or this many bytes.
enum { EXTRA_MEMORY_SHIFT = 3 };
#define LEAST_EXTRA_BYTES (4 * MIB)

// A change is Hash.high, the time, and then Hash.low if the engine keeps any of it.
enum { TIME_AT = 8, LOW_AT = 12, CHANGE_MAX_BYTES = 20 };

static size_t change_bytes(const FingerprintEngine *engine) {
    return engine->spec.fingerprint_bits > 64 ? CHANGE_MAX_BYTES : LOW_AT;
}

struct ShardAtSnapshot {
    uint64_t start;
    // These two are guarded by the lock of the stripe, while `live` is set.
    Shard *live; // NULL once the snapshot has a table of its own.
    Cuckoo kept;
    Buffer undo_log; // Only the snapshot touches it.
};

// Returns where the change goes, or NULL when out of memory.
static char *extend_log(FingerprintEngine *engine, Buffer *log, size_t first_capacity) {
    const size_t size = change_bytes(engine);
    const size_t capacity = log->capacity;
    if (log->size + size > capacity) {
        if (!buffer_reserve(log, capacity > 0 ? size : MAX(size, first_capacity))) {
            return NULL;
        }
        engine->snapshot.bytes += log->capacity - capacity;
    }
    log->size += size;
    return log->data + log->size - size;
}

static void free_log(FingerprintEngine *engine, Buffer *log) {
    engine->snapshot.bytes -= log->capacity;
    buffer_free(log);
}

void snapshot_log_change(FingerprintEngine *engine, Hash hash, uint32_t time) {
    // The logs start with a fifth of the room, so that each is moved only twice.
    const size_t first_capacity =
        engine->snapshot.most_bytes / 5 >> (engine->stripe_depth - engine->partition_bits);
    char *change = extend_log(engine, &stripe_of(engine, hash.high)->undo_log, first_capacity);
    if (change) {
        store_u64(change, hash.high);
        store_u32(change + TIME_AT, time);
        if (change_bytes(engine) > LOW_AT) {
            store_u64(change + LOW_AT, hash.low);
        }
    }
}

static void detach(ShardAtSnapshot *saved) {
    if (saved->live) {
        saved->live->unsaved = NULL;
        saved->live = NULL;
    }
}

void snapshot_keep_table(FingerprintEngine *engine, Shard *shard) {
    shard->unsaved->kept = shard->table;
    engine->snapshot.bytes += cuckoo_bytes(&shard->table);
    detach(shard->unsaved);
}

Admission fingerprint_admit(Engine *base, uint64_t count) {
    const FingerprintEngine *engine = (FingerprintEngine *)base;
    const FingerprintSnapshot *snapshot = &engine->snapshot;
    return snapshot->is_writing &&
                   snapshot->bytes + count * change_bytes(engine) > snapshot->most_bytes
               ? ADMIT_AFTER_SNAPSHOT
               : ADMIT_AT_ONCE;
}

Status fingerprint_begin_snapshot(Engine *base, uint64_t spare_bytes, Buffer *header,
                                  Error *error) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    FingerprintSnapshot *snapshot = &engine->snapshot;
    snapshot->shards = calloc(engine->shard_count, sizeof *snapshot->shards);
    if (!snapshot->shards) {
        return error_no_memory(error);
    }
    snapshot->shard_count = 0;
    for (Shard *shard = NULL; (shard = fingerprint_next_shard(engine, shard));) {
        shard->unsaved = &snapshot->shards[snapshot->shard_count++];
        *shard->unsaved = (ShardAtSnapshot){shard->start, .live = shard};
    }
    const uint64_t share = MAX(engine->memory_bytes >> EXTRA_MEMORY_SHIFT, LEAST_EXTRA_BYTES);
    snapshot->most_bytes = MIN(spare_bytes, share);
    snapshot->is_writing = true;
    fingerprint_header_encode(
        &(FingerprintHeader){engine->partition_bits, engine->count, engine->memory_bytes}, header);
    return STATUS_OK;
}

static ShardAtSnapshot *shard_holding(const FingerprintEngine *engine, uint64_t high) {
    const uint64_t wanted = high << engine->partition_bits >> engine->partition_bits;
    ShardAtSnapshot *first = engine->snapshot.shards;
    for (size_t count = engine->snapshot.shard_count; count > 1; count -= count / 2) {
        first += first[count / 2].start <= wanted ? count / 2 : 0;
    }
    return first;
}

// Empties what was a stripe's log into those of its shards. Returns false when out of memory.
static bool sort_changes(FingerprintEngine *engine, Buffer *log) {
    const size_t size = change_bytes(engine);
    bool is_whole = !log->failed;
    for (size_t at = 0; is_whole && at < log->size; at += size) {
        const char *change = log->data + at;
        char *copy = extend_log(engine, &shard_holding(engine, load_u64(change))->undo_log, 0);
        is_whole = copy != NULL;
        if (is_whole) {
            memcpy(copy, change, size);
        }
    }
    free_log(engine, log);
    return is_whole;
}

static bool undo_changes(Cuckoo *table, const Buffer *log, size_t size) {
    for (size_t end = log->size; end > 0; end -= size) {
        const char *change = log->data + end - size;
        const Hash hash = {size > LOW_AT ? load_u64(change + LOW_AT) : 0, load_u64(change)};
        const CuckooEntry entry = cuckoo_entry(table, hash, load_u32(change + TIME_AT));
        const CuckooProbe probe = cuckoo_probe(table, entry);
        CuckooSlot slot;
        if (!cuckoo_find(table, &probe, &slot)) {
            if (entry.time != 0 && !cuckoo_insert(table, entry)) {
                return false;
            }
        } else if (entry.time == 0) {
            cuckoo_remove(table, slot);
        } else {
            cuckoo_set_time(table, slot, entry.time);
        }
    }
    return true;
}

static void let_go(FingerprintEngine *engine, ShardAtSnapshot *saved) {
    free_log(engine, &saved->undo_log);
    engine->snapshot.bytes -= saved->kept.memory ? cuckoo_bytes(&saved->kept) : 0;
    cuckoo_release(&saved->kept, engine->allocator);
}

static Status write_as_it_was(FingerprintEngine *engine, ShardAtSnapshot *saved, Buffer *copy,
                              BlockWriter *writer, Error *error) {
    Stripe *stripe = stripe_of(engine, saved->start);
    pthread_mutex_lock(&stripe->mutex);
    Cuckoo table = saved->live ? saved->live->table : saved->kept;
    if (saved->live) {
        buffer_reset(copy);
        buffer_append(copy, table.memory, cuckoo_bytes(&table));
        table.memory = (uint8_t *)copy->data;
        detach(saved);
    }
    Buffer changes = stripe->undo_log;
    stripe->undo_log = (Buffer){0};
    pthread_mutex_unlock(&stripe->mutex);
    if (!sort_changes(engine, &changes) || copy->failed) {
        return error_no_memory(error);
    }
    if (!undo_changes(&table, &saved->undo_log, change_bytes(engine))) {
        return error_set(error, STATUS_UNAVAILABLE, "a shard could not be copied; try again");
    }
    return shard_write(&table, writer, error);
}

// Batches then go on without logging.
static void stop_logging(FingerprintEngine *engine) {
    FingerprintSnapshot *snapshot = &engine->snapshot;
    for (size_t i = 0; snapshot->is_writing && i < snapshot->shard_count; i++) {
        ShardAtSnapshot *saved = &snapshot->shards[i];
        Stripe *stripe = stripe_of(engine, saved->start);
        pthread_mutex_lock(&stripe->mutex);
        detach(saved);
        free_log(engine, &stripe->undo_log);
        pthread_mutex_unlock(&stripe->mutex);
        let_go(engine, saved);
    }
    snapshot->is_writing = false;
}

Status fingerprint_write_snapshot(Engine *base, BlockWriter *writer, Error *error) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    Buffer copy = {0};
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < engine->snapshot.shard_count; i++) {
        ShardAtSnapshot *saved = &engine->snapshot.shards[i];
        status = write_as_it_was(engine, saved, &copy, writer, error);
        let_go(engine, saved);
    }
    buffer_free(&copy);
    stop_logging(engine);
    return status;
}

void fingerprint_end_snapshot(Engine *base) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    stop_logging(engine);
    free(engine->snapshot.shards);
    engine->snapshot.shards = NULL;
}
