// A registry whose filters live on Valkey or Redis: the front end of `serve --cluster`.
#pragma once

#include "uniqfilter/registry_open.h"

// Pointers are borrowed until the registry is closed.
typedef struct {
    const char *const *addresses; // HOST:PORT of one or more nodes.
    size_t address_count;
    const char *username; // Either may be NULL.
    const char *password;
    uint64_t timeout_ms; // How long a batch waits for a partition.
    unsigned threads;    // How many call registry_apply with `must_not_wait`.
} ClusterOptions;

// Returns at once; registry_warm_up connects and checks the nodes. Every call then waits for the
// network. Of `options`, those on the journal, automatic snapshots and the kernel mean nothing
// here, and the data directory holds only named snapshots and counts of hosts.
Status cluster_open(const ClusterOptions *cluster, const RegistryOptions *options, Registry **out,
                    Error *error);

// INVALID_ARGUMENT unless it is HOST:PORT or [IPV6]:PORT.
Status cluster_check_address(const char *address, Error *error);
