// One named filter: its definition, its seen set, its journal, and the locks that order them.
//
// Locks, outermost first:
//   save_mutex  One snapshot, change, clear, restore or drop at a time.
//   lock        Shared by look-ups, and by batches that mark, from their first bit to their journal
//               record; marks commute, so their order does not matter. Held exclusively for what
//               does not commute with them: forget, clear, a new slice, the instant of a snapshot.
#pragma once

#include "base/budget.h"
#include "base/sharded_lock.h"
#include "persist/journal.h"
#include "uniqfilter/host_counter.h"
#include "uniqfilter/local/pages_lost.h"
#include "uniqfilter/local/record.h"
#include "uniqfilter/local/reply_store.h"
#include "uniqfilter/monitor.h"
#include "uniqfilter/profile_log.h"
#include "uniqfilter/registry_open.h"
#include "uniqfilter/workspace.h"

// What all filters of a registry share.
typedef struct {
    RegistryOptions options; // With every default filled in.
    Budget memory;           // For the filters' sets. The replies use what that leaves.
    ReplyStore replies;
    DataDir *data; // NULL if ephemeral.
    // Held for a moment, to find a filter or its definition and take a reference, or to replace
    // one.
    ShardedLock lookup_lock;
    // While the stored filters are loaded: how much of `memory` holds their forgotten hashes.
    uint64_t loaded_forgotten_bytes;
} Environment;

// When the next automatic snapshot is due, and how the last one went. Written under save_mutex.
typedef struct {
    uint64_t number;                 // Of the newest good one.
    _Atomic uint64_t journal_origin; // The journal's bytes_written, less what came after it.
    uint64_t extended_journal; // The number of the last journal that was made to take changes.
    bool is_wanted_now;
    int64_t last_attempt_ms; // On the monotonic clock.
    atomic_uint failures_in_a_row;
    _Atomic int64_t taken_unix_ms;
    _Atomic int64_t took_ms;
    _Atomic uint64_t failures;
} Checkpoints;

typedef struct {
    Allocator allocator; // For its set.
    Environment *environment;
    char name[NAME_MAX_BYTES + 1];
    atomic_size_t references;
    ProfileLog *profile_log; // Borrowed, or NULL.
    // NULL until first loaded. It is replaced under save_mutex, `lock` and lookup_lock, so any
    // one of them is enough to read it.
    Definition *definition;

    pthread_mutex_t save_mutex;
    Checkpoints checkpoints;

    pthread_rwlock_t lock;
    Status problem_status; // OK while it is served.
    Error problem;
    SeenSet *set;
    bool may_overdraw; // The set is being loaded; see filter_recover.c.

    Journal *journal; // NULL if ephemeral, and until it is first stored.
    atomic_size_t open_commits;
    atomic_bool is_disk_failing;  // As last logged.
    atomic_bool is_syncing;       // One of the Syncer's threads has it.
    atomic_bool is_being_dropped; // So its files are expected to go.
    FilterReplies replies;
    HostCounter hosts;
    Monitor monitor;
    PagesLost pages_lost;
    _Atomic int64_t named_snapshot_unix_ms;

    pthread_mutex_t snapshot_mutex;
    pthread_cond_t snapshot_written;
    bool is_writing_snapshot;

    _Atomic uint64_t verdict_totals[VERDICT_LIMIT];
    _Atomic uint64_t resends;
    _Atomic uint64_t late_resends;
    _Atomic uint64_t pattern_limit_hits;
} Filter;

// ---- filter.c: life, locking and description

// A filter with one reference, nothing in it, and not served. NULL when out of memory.
Filter *filter_allocate(Environment *environment, const char *name);
Filter *filter_retain(Filter *filter);
void filter_release(Filter *filter);

// RESOURCE_EXHAUSTED, giving both figures, unless `needed` bytes fit once `freed` are given back.
Status check_memory(Environment *environment, const char *name, uint64_t needed, uint64_t freed,
                    Error *error);

// These four need the filter to themselves. The first gives it empty contents, and serves them.
Status filter_start_empty(Filter *filter, const FilterSpec *spec, Error *error);
Status filter_define(Filter *filter, const FilterSpec *spec, Error *error);
// Takes over the reference.
void filter_set_definition(Filter *filter, Definition *definition);
// Frees the contents and closes the files. From now on, calls fail with this status and text.
void filter_unload(Filter *filter, Status status, const Error *problem);

typedef enum { SHARED, EXCLUSIVE } LockMode;

// Takes `lock`, with expired generations gone. Fails, without the lock, if the filter is not
// served.
Status filter_lock(Filter *filter, LockMode mode, Error *error);
// Takes it only if that needs no waiting and the filter is served.
bool filter_try_lock_shared(Filter *filter);
void filter_unlock(Filter *filter);

// Fails with the filter's problem if it is not served.
Status filter_check_served(Filter *filter, Error *error);

// Gives a reference, or NULL if the filter has never been loaded. Waits for no slow work.
Definition *filter_retain_definition(Filter *filter);

// Called under `lock` after each batch that marks, with its numbers of NEW and FULL verdicts.
void filter_note_marks(Filter *filter, uint64_t fresh, uint64_t full);

Status filter_counts(Filter *filter, Counts *counts, Error *error);
Status filter_describe(Filter *filter, Arena *arena, FilterInfo *info, Error *error);

// ---- filter_apply.c: the contract

Status filter_apply(Filter *filter, Operation operation, const Batch *batch, Workspace *workspace,
                    Answer *answer, Error *error);

// ---- filter_change.c

// Waits for a snapshot that is being written.
Status filter_change(Filter *filter, const ChangeRequest *request, Error *error);

// ---- filter_journal.c

Status filter_clear(Filter *filter, Error *error);

// UNAVAILABLE if the next start would not find the filter's files. The filter then refuses changes
// until a later check succeeds.
Status filter_check_files(Filter *filter, Error *error);

// Needs a data directory.
Status filter_flush(Filter *filter, uint64_t *flushed, Error *error);

// ---- filter_save.c: snapshots

// Returns once no snapshot is being written.
void filter_await_snapshot(Filter *filter);

// The rest need save_mutex and a data directory.

// Writes the filter as of one instant to a new temporary file, which is not yet synced.
Status filter_write_snapshot(Filter *filter, File *file, SnapshotInfo *info, Error *error);

// Gives a new filter its folder and journal.
Status filter_store(Filter *filter, Error *error);

// Takes an automatic snapshot if one is due or, with `is_last`, if anything has changed.
Status filter_checkpoint(Filter *filter, bool is_last, Error *error);

// Saves the counts of hosts if they have changed, and either that is due or `is_last` is set.
void filter_save_hosts(Filter *filter, bool is_last);

// For a filter that has just been recovered.
void filter_load_hosts(Filter *filter);

// ---- filter_recover.c: loading. Both need save_mutex and a data directory.

// Loads an unserved filter from its folder. On failure it stays unserved, with that problem.
Status filter_recover(Filter *filter, Error *error);

// Makes a verified temporary snapshot file the filter's whole state, and closes it. With `is_new`,
// the filter has no folder yet.
Status filter_install(Filter *filter, bool is_new, File *file,
                      const SnapshotDescription *description, Error *error);
