// The registry of a front end, and what its files share. Private to this folder.
#pragma once

#include "base/sharded_lock.h"
#include "cluster/front/catalog.h"
#include "cluster/net/router.h"
#include "cluster/protocol.h"
#include "uniqfilter/definition.h"
#include "uniqfilter/host_counter.h"
#include "uniqfilter/monitor.h"

// What a front end holds of one incarnation and revision of a filter. Only the atomics and the
// monitor change.
typedef struct {
    atomic_size_t references;
    Buffer entry;            // As the catalog has it.
    atomic_bool is_outdated; // The catalog has been seen with another revision.
    Incarnation incarnation;
    Definition *definition;
    ProfileLog *profile_log;
    // The latest position that a partition has asked for. No earlier one is given out, so that
    // positions are not all stale while this front end's clock is behind the partitions' times.
    _Atomic int64_t least_position_ms;

    atomic_bool is_settled; // No failover can bring back the incarnation that it replaced.

    _Atomic uint64_t verdict_totals[VERDICT_LIMIT];
    _Atomic uint64_t resends;
    _Atomic uint64_t late_resends;
    _Atomic uint64_t pattern_limit_hits;
    _Atomic uint64_t retry_bytes; // These two are as the partitions last reported them.
    _Atomic uint64_t early_evictions;

    _Atomic int64_t named_snapshot_unix_ms;

    HostCounter hosts;
    Monitor monitor;
    atomic_bool is_busy; // It has had a batch since the catalog poller last described it.
    _Atomic int64_t next_review_ms;

    // So that each is logged once, not for every batch.
    atomic_bool is_damaged;
    _Atomic int64_t complained_ms;
} SharedFilter;

typedef struct {
    Registry base;
    RegistryOptions options;
    Clock system_clock;
    PosixFileSystem system_files;
    DataDir data;
    Router *router;
    int64_t slow_timeout_ms; // For each step of start-up and of slow calls.
    Ticker catalog_poller;   // Follows the catalog, and removes retired incarnations.
    Ticker hosts_saver;
    bool has_missed_catalog; // The catalog poller's own.
    bool may_save_hosts;     // The hosts saver's own.
    atomic_int free_threads; // Of the server's, those that are not in a batch.
    pthread_mutex_t snapshot_mutex;

    ShardedLock known_lock;
    SharedFilter *known[REGISTRY_MAX_FILTERS]; // Each holds a reference.
    size_t known_count;
} FrontEnd;

// ---- cluster_op.c

// What one call holds.
typedef struct {
    FrontEnd *front;
    Pipeline *pipeline;
    SharedFilter *filter; // NULL until one is found.
} ClusterOp;

Status cluster_op_begin(Registry *base, ClusterOp *op, Error *error);
// Returns `status`.
Status cluster_op_end(ClusterOp *op, Status status);

// Asks the catalog, unless `may_be_stale` and the filter is known. On failure the operation keeps
// the filter that it had.
Status cluster_op_find(ClusterOp *op, Slice filter, bool may_be_stale, Error *error);

// Asks the catalog whether the filter has been replaced, and if so moves on to the new one.
Status cluster_op_recheck(ClusterOp *op, bool *was_replaced, Error *error);
// The same, for when a partition is missing. If it has been lost, logs that the first time.
Status cluster_op_confirm_loss(ClusterOp *op, const Error *loss, bool *was_replaced, Error *error);

Status shared_filter_create(FrontEnd *front, Slice entry, SharedFilter **out, Error *error);
void shared_filter_release(SharedFilter *filter);
// Both go by its incarnation, and note whether the entry has another revision.
bool shared_filter_is_named_by(SharedFilter *filter, Slice entry);
bool shared_filter_is_in(SharedFilter *filter, const Catalog *catalog);

// These give references to known filters. The first returns NULL if there is none of that name, and
// the second how many there are.
SharedFilter *recall_filter(FrontEnd *front, const char *name);
size_t recall_all_filters(FrontEnd *front, SharedFilter *filters[REGISTRY_MAX_FILTERS]);

// Lets go of the known filters that the catalog no longer has.
void forget_stale_filters(FrontEnd *front, const Catalog *catalog);

// ---- stats.c

// Finds the filter, and adds up its partitions. A missing one is DATA_LOSS.
Status cluster_op_collect_stats(ClusterOp *op, Slice filter, PartitionStats *total, Error *error);
Status cluster_op_describe(ClusterOp *op, Slice filter, Arena *arena, FilterInfo *info,
                           Error *error);

// Says that the partition of `command` is missing, and returns DATA_LOSS.
Status report_missing(ClusterOp *op, const NodeCommand *command, Error *error);

// Describes the filters that are busy or in trouble, so that changes of their states are logged.
void review_filters(ClusterOp *op);

double estimate_pages_lost(const EngineSpec *spec, uint64_t load);

// ---- admin.c

// RESOURCE_EXHAUSTED if the cluster may take no more filters.
Status check_filter_count(ClusterOp *op, Error *error);

// Makes the filter unless it exists, and then checks it against the declaration's settings.
Status cluster_op_create(ClusterOp *op, const Declaration *declaration, Error *error);

// ---- change.c

// For when partitions know a later revision than the catalog, because a failover undid a change
// whose call had not returned. Gives the catalog a later one still, so that they serve again.
void cluster_op_overtake_partitions(ClusterOp *op);

// ---- saved_hosts.c

// Loads the counts of hosts, and goes on to save them. Without a data directory, it
// does nothing.
Status saved_hosts_start(FrontEnd *front, Error *error);
void saved_hosts_stop(FrontEnd *front);

// ---- Its Backend.

Status front_apply(Registry *base, Operation operation, const Batch *batch, Workspace *workspace,
                   Answer *answer, Error *error);
Status front_canonicalize(Registry *base, const Batch *batch, Workspace *workspace,
                          CanonicalKeys *keys, Error *error);
Status front_count(Registry *base, Slice filter, Counts *counts, Error *error);
Status front_top_hosts(Registry *base, Slice filter, Arena *arena, HostList *list, Error *error);
Status front_get_filter(Registry *base, Slice filter, Arena *arena, FilterInfo *info, Error *error);
Status front_list_filters(Registry *base, Arena *arena, FilterInfo **infos, size_t *count,
                          Error *error);
MemoryInfo front_memory(Registry *base);
Status front_create_filter(Registry *base, const FilterSpec *spec, Arena *arena, FilterInfo *info,
                           Error *error);
Status front_change_filter(Registry *base, Slice filter, const ChangeRequest *request,
                           Error *error);
Status front_clear_filter(Registry *base, Slice filter, Arena *arena, FilterInfo *info,
                          Error *error);
Status front_drop_filter(Registry *base, Slice filter, Error *error);
Status front_flush(Registry *base, Slice filter, uint64_t *flushed, Error *error);
Status front_find(Registry *base, Slice filter, Error *error);
Status front_write_snapshot(Registry *base, Slice filter, File *file, SnapshotInfo *info,
                            Error *error);
Status front_snapshot(Registry *base, Slice filter, SnapshotInfo *info, Error *error);
Status front_restore(Registry *base, Slice filter, const Path *path, Error *error);
Status front_import(Registry *base, const char *filter, bool replace, File *file,
                    const SnapshotDescription *description, Error *error);
