// A front end's way into the cluster: it keeps the slot map fresh, and lends out pipelines.
// Thread-safe once it is connected.
#pragma once

#include "base/sharded_lock.h"
#include "cluster/net/watcher.h"

// Idle pipelines. Each processor has its own pool, so that batches share no lock.
typedef struct {
    pthread_mutex_t mutex;
    Pipeline *first;
    char padding[CACHE_LINE_BYTES];
} PipelinePool;

typedef struct {
    Network network;
    Watcher *watcher;
    PipelinePool pools[LOCK_SHARDS];
} Router;

typedef struct {
    const char *const *addresses;
    size_t address_count;
    Credentials credentials;
    int64_t timeout_ms;
    Clock *clock;
    Logger *logger;
    Health *health; // Is told when the cluster is down.
} RouterOptions;

// Checks the addresses, and uses none of them yet. The options' pointers are borrowed.
Status router_create(const RouterOptions *options, Router **out, Error *error);

// Reads the slot map, waiting up to `timeout_ms` for there to be one, and then keeps it fresh.
Status router_connect(Router *router, int64_t timeout_ms, Error *error);

// Every pipeline must be back. Accepts NULL.
void router_destroy(Router *router);

Status router_borrow(Router *router, Pipeline **pipeline, Error *error);
void router_return(Router *router, Pipeline *pipeline);

// Sends one command, of up to two words, to each node that the slot map lists and that is not
// failing. The commands are then the pipeline's.
Status ask_listed_nodes(Pipeline *pipeline, Slice command, Slice argument, Error *error);
