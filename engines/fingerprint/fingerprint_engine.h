// The fingerprint engine: the top 64 to 128 bits of each hash, and its time if that is asked for,
// in cuckoo tables that grow one at a time.
//
// A hash's top bits choose a *stripe*, which has a lock. The bits after them choose one of the
// stripe's *shards*, each of which is one table. A shard that would become too large to copy in a
// few milliseconds splits in two, as in extendible hashing.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "engines/engine.h"
#include "engines/fingerprint/cuckoo.h"

extern const EngineType fingerprint_engine;
extern const EngineOps fingerprint_ops;
extern const PartitionOps fingerprint_partition_ops;

enum {
    STRIPE_BITS = CUCKOO_MIN_DEPTH,
    // Entries past the window are given up in this many steps for each length of the window.
    EXPIRY_STEPS = 64,
    EXPIRY_RING = EXPIRY_STEPS + 2,
};

typedef struct ShardAtSnapshot ShardAtSnapshot;

typedef struct {
    _Alignas(CACHE_LINE_BYTES) uint64_t start; // Its lowest Hash.high, without a partition's bits.
    uint32_t earliest;                         // No entry has an earlier time.
    ShardAtSnapshot *unsaved;                  // Set while a snapshot has yet to copy it.
    Cuckoo table;
} Shard;

_Static_assert(offsetof(Shard, table.count) == CACHE_LINE_BYTES,
               "an insertion must not take the rest of a shard out of other cores' caches");

typedef struct {
    _Alignas(CACHE_LINE_BYTES) pthread_mutex_t mutex; // Guards the rest, and the shards.
    // Indexed by the hash's bits down to `depth`. A shard that is less deep is there repeatedly.
    Shard **directory;
    uint32_t depth;
    atomic_bool is_growing; // A shard of it is full, and is being copied. Read without the lock.
    _Alignas(CACHE_LINE_BYTES) Buffer undo_log; // What a snapshot has yet to collect.
    uint64_t count_by_step[EXPIRY_RING];        // Only with a window.
} Stripe;

typedef struct {
    ShardAtSnapshot *shards;
    size_t shard_count;
    uint64_t most_bytes;
    _Atomic uint64_t bytes; // Of undo logs, and of tables that only the snapshot still needs.
    atomic_bool is_writing;
} FingerprintSnapshot;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps written fields apart.
typedef struct {
    Engine base;
    EngineSpec spec;
    Allocator *allocator;
    uint32_t partition_bits; // The top bits that all of its hashes share. 0 on a single server.
    uint32_t stripe_depth;   // A partition is one stripe.
    Stripe *stripes;
    atomic_bool is_contended; // Some run has found a stripe busy.

    uint32_t now;
    uint32_t step_seconds; // 0 without a window.
    uint32_t kept_from;    // Earlier entries are not counted, and go when their room is needed.

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t count; // Apart from what every hash reads.
    _Atomic uint64_t slot_count;
    _Atomic uint64_t shard_count;
    _Atomic uint64_t memory_bytes;

    uint32_t *removed_times; // Of the last removal, for undoing it.
    FingerprintSnapshot snapshot;
} FingerprintEngine;

static inline size_t stripe_count(const FingerprintEngine *engine) {
    return (size_t)1 << (engine->stripe_depth - engine->partition_bits);
}

// The bits of `high` that come after its top `from` bits, down to its top `to`.
static inline size_t bits_between(uint64_t high, uint32_t from, uint32_t to) {
    return shard_of((Hash){.high = high << from}, to - from);
}

static inline size_t stripe_index(const FingerprintEngine *engine, uint64_t high) {
    return bits_between(high, engine->partition_bits, engine->stripe_depth);
}

static inline Stripe *stripe_of(const FingerprintEngine *engine, uint64_t high) {
    return &engine->stripes[stripe_index(engine, high)];
}

static inline Shard *shard_in(const FingerprintEngine *engine, const Stripe *stripe,
                              uint64_t high) {
    return stripe->directory[bits_between(high, engine->stripe_depth, stripe->depth)];
}

// Writes only if it must, since every thread reads that cache line.
static inline void shard_note_time(Shard *shard, uint32_t time) {
    if (time < shard->earliest) {
        shard->earliest = time;
    }
}

// How many of a stripe's entries have a time in the same step as `time`. Only with a window.
static inline uint64_t *step_count(const FingerprintEngine *engine, Stripe *stripe, uint32_t time) {
    return &stripe->count_by_step[time / engine->step_seconds % EXPIRY_RING];
}

// ---- shards.c

// An engine with no shards yet. Either returns NULL when out of memory.
FingerprintEngine *fingerprint_create_bare(const EngineConfig *config, uint32_t partition_bits,
                                           uint64_t now);
FingerprintEngine *fingerprint_create(const EngineConfig *config, uint32_t partition_bits,
                                      uint64_t now);
void fingerprint_destroy(Engine *base);
void fingerprint_clear(Engine *base);
void fingerprint_advance(Engine *base, uint64_t now);

// Gives a bare engine the shard at `start`. Takes the table's memory even if it fails.
bool fingerprint_adopt(FingerprintEngine *engine, Cuckoo table, uint64_t start);

// The shards in order of their hashes. Pass NULL for the first; NULL follows the last.
Shard *fingerprint_next_shard(const FingerprintEngine *engine, const Shard *shard);

// Inserts a hash that is not there, growing its shard if it must. Needs the lock of its stripe.
// Returns false when out of memory.
bool fingerprint_insert(FingerprintEngine *engine, Hash hash, uint32_t time);

// For a thread that holds no lock, and would otherwise wait while a shard grows: grows another that
// is about to fill up, if there is one. Every batch needs every stripe, so all would wait again.
void fingerprint_grow_ahead(FingerprintEngine *engine);

// ---- snapshot.c. The first two need the shard's lock, and a shard that is `unsaved`.

// Notes the time that a hash had before a change, or 0 if it was absent.
void snapshot_log_change(FingerprintEngine *engine, Hash hash, uint32_t time);
// Takes over the table of a shard that is being replaced.
void snapshot_keep_table(FingerprintEngine *engine, Shard *shard);

Admission fingerprint_admit(Engine *base, uint64_t count);
Status fingerprint_begin_snapshot(Engine *base, uint64_t spare_bytes, Buffer *header, Error *error);
Status fingerprint_write_snapshot(Engine *base, BlockWriter *writer, Error *error);
void fingerprint_end_snapshot(Engine *base);
