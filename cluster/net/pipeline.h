// Runs many commands on all of their nodes at once, and follows the cluster's redirections. A
// command for a key goes only to a master that holds a lease, and its reply counts only under one.
// One thread at a time may use a pipeline; router.h lends them out.
#pragma once

#include "base/arena.h"
#include "base/ticker.h"
#include "cluster/net/connection.h"
#include "cluster/net/topology.h"

// What all of a front end's pipelines share.
typedef struct {
    Topology topology;
    Credentials credentials;
    // How long a batch waits. A node that has been failing for as long is not waited for at all,
    // so that one dead node does not slow down the batches of all the others.
    int64_t timeout_ms;
    atomic_bool is_closing; // No command waits any longer.
    Ticker watcher;         // See watcher.h.
} Network;

typedef struct Pipeline Pipeline;
struct Pipeline {
    Network *network;
    Arena arena; // Holds the commands, and is free for their words. Emptied by pipeline_begin.
    NodeCommand *commands;
    size_t command_count;

    Connection *connections[MAX_NODES]; // By the node's index.
    size_t connection_end;
    int64_t now_ms;            // Monotonic, and read again after each wait.
    NodeCommandList postponed; // One that has a reply awaits the renewal of its node's lease.
    bool lost_involved_connection;
    Pipeline *next_idle;
};

// Returns NULL when out of memory.
Pipeline *pipeline_create(Network *network);
void pipeline_destroy(Pipeline *pipeline);

// Frees the last commands and their replies, and returns `count` zeroed ones, or NULL.
NodeCommand *pipeline_begin(Pipeline *pipeline, size_t count);

// Returns once each command has its reply, or `timeout_ms` have passed.
void pipeline_run(Pipeline *pipeline, int64_t timeout_ms);

// Runs a single command, and fails unless its reply is of that type. The reply is valid until the
// next pipeline_begin.
Status pipeline_ask(Pipeline *pipeline, const NodeCommand *command, int64_t timeout_ms, int type,
                    const redisReply **reply, Error *error);

// Forgets which nodes have answered for keys, and closes the connections that they have hung up on.
void pipeline_refresh(Pipeline *pipeline);

// Waits until each node that has answered for a key since pipeline_refresh has got all of its
// writes to each replica that could take over from it, and no master before it is still leased.
// Frees the last commands.
Status pipeline_await_replicas(Pipeline *pipeline, int64_t timeout_ms, Error *error);
