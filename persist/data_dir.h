// Where files lie in the data directory:
//
//   alreadyseen.lock
//   alreadyseen.declared                  the declarations of the last start
//   alreadyseen.tmp/                      unfinished files; emptied at start
//   filters/NAME/00000007.snapshot        the filter before journal 7
//   filters/NAME/00000007.journal
//   filters/NAME/snapshots/SAVED.snapshot
//   damaged/NAME-TIME/                    files that were moved aside; never removed
//
// Whatever must appear whole is built in alreadyseen.tmp and renamed into place. Callers have
// checked that names are safe as file names. Thread-safe.
//
// The directory is pinned while it is open. So if it is removed or moved, and another appears at
// its path, nothing is read from or written to that other one.
#pragma once

#include <stdatomic.h>

#include "persist/file.h"

#define SNAPSHOT_SUFFIX ".snapshot"
#define JOURNAL_SUFFIX ".journal"

typedef struct {
    FileSystem *system;
    Path root;
    Path temporary;
    unsigned number; // The N of data_dir_share.
    bool is_pinned;
    File lock;
    File filters; // The folder, open so that data_dir_check can tell it from another.
    _Atomic uint64_t next_temporary;
} DataDir;

// Makes the directory if it is missing, and locks it against other servers.
Status data_dir_open(FileSystem *system, const char *path, DataDir *data, Error *error);
// Uses the folder `cluster` within `path`, which any number of front ends can share. Each takes
// the first free alreadyseen-N.lock, and the folders alreadyseen-N.tmp and alreadyseen-N.hosts with
// it.
Status data_dir_share(FileSystem *system, const char *path, DataDir *data, Error *error);
void data_dir_close(DataDir *data);

// UNAVAILABLE, saying what to do, if the next start would not find this directory at its path. The
// functions below that add, publish or remove something make this check themselves.
Status data_dir_check(const DataDir *data, Error *error);

// A path in alreadyseen.tmp that has not been used.
Path data_dir_temporary(DataDir *data);
// While data_dir_check fails the file is in /tmp, so that filters can still be exported.
Status data_dir_create_temporary(DataDir *data, File *file, Error *error);

// Syncs a temporary file and durably renames it to `path`, leaving it open. On failure it has been
// discarded, and nothing is at `path`.
Status data_dir_publish(DataDir *data, File *file, const char *path, Error *error);

Path data_dir_declared(const DataDir *data);
Path data_dir_shared_lock(const DataDir *data, unsigned number);
Path data_dir_hosts(const DataDir *data, unsigned number);
Path data_dir_filters(const DataDir *data);
Path data_dir_filter(const DataDir *data, const char *filter);
Path data_dir_saved_folder(const DataDir *data, const char *filter);
Path data_dir_saved(const DataDir *data, const char *filter, const char *snapshot);

// The number that data_dir_hosts gave that name to, or 0 if it is some other name.
unsigned data_dir_hosts_number(const char *name);

// Durably makes a temporary folder the filter's own. On failure nothing has changed.
Status data_dir_add_filter(DataDir *data, const char *filter, const Path *staging, Error *error);

// The filter is gone, in one step, once this succeeds.
Status data_dir_remove_filter(DataDir *data, const char *filter, Error *error);

// Moves a filter's file or folder under damaged/, and says where in `folder`.
Status data_dir_set_aside(DataDir *data, const char *filter, const char *path, int64_t now_ms,
                          Path *folder, Error *error);

// `suffix` is SNAPSHOT_SUFFIX or JOURNAL_SUFFIX.
Path numbered_path(const Path *folder, uint64_t number, const char *suffix);

// The number of a file so named, or 0.
uint64_t numbered_name(const char *name, const char *suffix);

// The highest number, up to `most`, of the `names` with that suffix, or 0.
uint64_t highest_number(const Buffer *names, const char *suffix, uint64_t most);
