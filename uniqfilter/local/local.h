// The registry that keeps its filters in this process. Private to this folder.
#pragma once

#include "base/ticker.h"
#include "uniqfilter/backend.h"
#include "uniqfilter/local/filter.h"

// The threads that sync each filter and check its files, once a second. See maintenance.c.
typedef struct {
    Ticker ticker;
    pthread_mutex_t mutex; // Guards the rest.
    pthread_cond_t changed;
    bool has_work;  // Some filters have not been taken in this round.
    Filter *cursor; // The last that was. Holds a reference.
    size_t thread_count;
} Syncer;

typedef struct {
    Registry base;
    Environment environment;
    Allocator system_allocator;
    Clock system_clock;
    PosixFileSystem system_files;
    DataDir data;
    Syncer syncer;
    Ticker saver; // Its own thread, so that a long snapshot delays no sync.

    // Held to add or remove a filter, from the first check to the last file. Taken before any
    // filter's locks.
    pthread_mutex_t membership_mutex;
    // Guarded by the environment's lookup_lock.
    Filter *filters[REGISTRY_MAX_FILTERS]; // Sorted by name. Each holds a reference.
    size_t filter_count;
} LocalRegistry;

// Gives a reference to the filter, served or not. An empty name means "default".
Status registry_find(LocalRegistry *registry, Slice name, Filter **filter, Error *error);

// Gives a reference to the next filter by name, or NULL. Releases `previous`, which may be NULL.
Filter *registry_next(LocalRegistry *registry, Filter *previous);

// These need membership_mutex. The first gives a filter that is not yet in the table.
Status registry_new_filter(LocalRegistry *registry, const char *name, Filter **filter,
                           Error *error);
void registry_insert(LocalRegistry *registry, Filter *filter);
void registry_erase(LocalRegistry *registry, Filter *filter);

// Makes, seeds, stores and inserts a filter. Needs membership_mutex.
Status registry_make(LocalRegistry *registry, const Declaration *declaration, Error *error);

// Takes a filter out of service and off the disk. Needs membership_mutex.
Status registry_remove(LocalRegistry *registry, Filter *filter, Error *error);

Status maintenance_start(LocalRegistry *registry, Error *error);
// Waits for the work that is under way.
void maintenance_stop(LocalRegistry *registry);

// Its Backend.
Status local_apply(Registry *base, Operation operation, const Batch *batch, Workspace *workspace,
                   Answer *answer, Error *error);
Status local_canonicalize(Registry *base, const Batch *batch, Workspace *workspace,
                          CanonicalKeys *keys, Error *error);
Status local_count(Registry *base, Slice filter, Counts *counts, Error *error);
Status local_top_hosts(Registry *base, Slice filter, Arena *arena, HostList *list, Error *error);
Status local_get_filter(Registry *base, Slice filter, Arena *arena, FilterInfo *info, Error *error);
Status local_list_filters(Registry *base, Arena *arena, FilterInfo **infos, size_t *count,
                          Error *error);
MemoryInfo local_memory(Registry *base);
Status local_create_filter(Registry *base, const FilterSpec *spec, Arena *arena, FilterInfo *info,
                           Error *error);
Status local_change_filter(Registry *base, Slice filter, const ChangeRequest *request,
                           Error *error);
Status local_clear_filter(Registry *base, Slice filter, Arena *arena, FilterInfo *info,
                          Error *error);
Status local_drop_filter(Registry *base, Slice filter, Error *error);
Status local_flush(Registry *base, Slice filter, uint64_t *flushed, Error *error);
bool local_has_declaration(Registry *base, const DeclarationId *id);
Status local_record_declarations(Registry *base, const DeclarationId *ids, size_t count,
                                 Error *error);
Status local_find(Registry *base, Slice filter, Error *error);
Status local_write_snapshot(Registry *base, Slice filter, File *file, SnapshotInfo *info,
                            Error *error);
Status local_snapshot(Registry *base, Slice filter, SnapshotInfo *info, Error *error);
Status local_restore(Registry *base, Slice filter, const Path *path, Error *error);
Status local_import(Registry *base, const char *filter, bool replace, File *file,
                    const SnapshotDescription *description, Error *error);
