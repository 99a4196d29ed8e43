// Keeps a filter's counts of hosts in a file. They are only estimates, so the file is never synced,
// and one that cannot be read or written is no reason to fail.
#pragma once

#include "persist/data_dir.h"
#include "uniqfilter/host_counter.h"

typedef struct {
    DataDir *data;
    Path path;
    // Seeds the checksum, so that the counts of a cluster's filter do not pass to its replacement.
    uint64_t incarnation;
    Clock *clock;
} HostsFile;

// Saves the counts if they have changed, and either that is due or `is_urgent` is set. One thread
// at a time may save a counter.
void hosts_file_save(const HostsFile *hosts, HostCounter *counter, bool is_urgent);

// Adds the file's counts to the counter's.
void hosts_file_load(const HostsFile *hosts, HostCounter *counter, const Definition *definition);
