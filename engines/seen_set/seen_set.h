// The contract on hashes, over any engine: the counts, the limit on capacity, and the slice of
// time. With stored_set.h, partitions.h and apply.h, it is all that the rest of the program knows
// of an engine.
//
// Functions marked "Exclusive" need the set to themselves. All others may run together.
#pragma once

#include "base/blocks.h"
#include "engines/engine_config.h"
#include "engines/epoch.h"
#include "engines/hash.h"
#include "engines/verdict.h"

typedef struct SeenSet SeenSet;

// The values are those of the wire contract and of stored files.
typedef enum {
    WHEN_FULL_UNSPECIFIED = 0,
    WHEN_FULL_WARN = 1,
    WHEN_FULL_REFUSE = 2,
    WHEN_FULL_GROW = 3,
} WhenFull;

typedef struct {
    EngineConfig engine;
    WhenFull when_full; // Means nothing to an engine that grows.
    uint64_t revision;  // See seen_set_revision.
} SeenSetConfig;

// Returns NULL when out of memory.
SeenSet *seen_set_create(const SeenSetConfig *config, Epoch epoch);
// Accepts NULL.
void seen_set_destroy(SeenSet *set);

const EngineSpec *seen_set_spec(const SeenSet *set);
// Always WHEN_FULL_WARN for an engine that grows by itself.
WhenFull seen_set_when_full(const SeenSet *set);
// Exclusive, and never during a snapshot. The set is one of 2^partition_bits. The first switch to
// WHEN_FULL_GROW sets `has_overflow` in its spec; only that can fail, for lack of memory.
bool seen_set_switch_when_full(SeenSet *set, WhenFull when_full, uint32_t partition_bits);

// Of the filter's settings, as a partition on a cluster last heard it. At first it is 0.
uint64_t seen_set_revision(const SeenSet *set);
// Exclusive.
void seen_set_revise(SeenSet *set, uint64_t revision);

// Says what it takes to mark `count` hashes. Whatever the answer, follow it with seen_set_dismiss.
// A caller that is alone, even during its snapshots, needs neither.
Admission seen_set_admit(SeenSet *set, size_t count);
void seen_set_dismiss(SeenSet *set, size_t count);

// Add, AddForce or Note, in order. Writes NEW, SEEN, FORCED or FULL for each hash.
void seen_set_mark(SeenSet *set, Operation operation, const Hash *hashes, size_t count,
                   uint8_t *verdicts);

// Writes NEW or SEEN for each hash.
void seen_set_contains(SeenSet *set, const Hash *hashes, size_t count, uint8_t *verdicts);

// Either of the two above, with times, for a set that keeps them. Given times are Unix seconds,
// with 0 for now, and so are the old times of a Contains, with 0 for none. The old times of the
// other operations are only for seen_set_roll_back_times.
void seen_set_apply_timed(SeenSet *set, Operation operation, const Hash *hashes, size_t count,
                          const Timing *timing, uint8_t *verdicts);

// Exclusive. Undoes that, given the hashes that it changed.
void seen_set_roll_back_times(SeenSet *set, const Hash *hashes, const uint32_t *old_times,
                              size_t count);

// Exclusive. Writes FORGOTTEN or NEW for each hash. Returns false, having changed nothing, when out
// of memory.
bool seen_set_forget(SeenSet *set, const Hash *hashes, size_t count, uint8_t *verdicts);

// Exclusive. Undoes an operation, given the hashes that it marked as NEW or answered FORGOTTEN. A
// Forget can be undone only if nothing has happened since. Returns false when out of memory, with
// some hashes still marked.
bool seen_set_roll_back(SeenSet *set, Operation operation, const Hash *hashes, size_t count);

// A mask with bit v set if verdict v of `operation` stands for a change, which a journal must
// record. Running the operation on just those hashes makes the same changes; on a set that
// keeps times, running Note does so for any operation that marks.
unsigned seen_set_changing_verdicts(const SeenSet *set, Operation operation);

// Adds to the `added` and `duplicates` totals.
void seen_set_tally(SeenSet *set, uint64_t added, uint64_t duplicates);

typedef struct {
    uint64_t added;
    uint64_t duplicates;
} SeenSetTotals;

// For a replica, which is not sent every batch that its master counts. Both need the set alone.
SeenSetTotals seen_set_totals(const SeenSet *set);
void seen_set_restore_totals(SeenSet *set, SeenSetTotals totals);

Epoch seen_set_epoch(const SeenSet *set);

// The slice that it should be in at that time. Unless it keeps times, it stays where it is during
// a snapshot.
Epoch seen_set_due_epoch(const SeenSet *set, int64_t now_ms);

// Exclusive. During a snapshot a set may be moved only to its due epoch, and not be cleared.
void seen_set_advance(SeenSet *set, Epoch epoch);
void seen_set_clear(SeenSet *set);

typedef struct {
    EngineStats engine;
    uint64_t count; // The engine's, but never below 0.
    uint64_t added;
    uint64_t duplicates;
} SeenSetStats;

SeenSetStats seen_set_stats(const SeenSet *set);

// These two are cheap enough for every batch.
uint64_t seen_set_load(const SeenSet *set);
bool seen_set_is_saturated(const SeenSet *set);

// Exclusive. Fixes the instant of a snapshot; there may be one at a time. The set goes on serving,
// and may take `spare_bytes` more to do so. If this succeeds, seen_set_end_snapshot must follow.
Status seen_set_begin_snapshot(SeenSet *set, uint64_t spare_bytes, Error *error);

// Once this has succeeded, or the next has returned, no batch is told ADMIT_AFTER_SNAPSHOT.
Status seen_set_write_snapshot(SeenSet *set, BlockWriter *writer, Error *error);
void seen_set_end_snapshot(SeenSet *set);
