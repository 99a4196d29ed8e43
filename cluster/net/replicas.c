// Waiting until no failover can undo a write.
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "base/host_port.h"
#include "base/macros.h"
#include "cluster/net/pipeline.h"
#include "cluster/node_info.h"
#include "cluster/protocol.h"

// Replicas are counted again this often, so that one that has gone is not waited for.
#define WAIT_STEP_MS "100"

enum { CONNECT_TIMEOUT_US = 100 * 1000 };

// What each involved master is sent in a round. The two sections of INFO come last, so that they
// show whether WAIT waited for the right thing. The last shows that the node was a master
// throughout.
enum { BARRIER, WAIT, INFO_MODULE, INFO_REPLICATION, ROUND_SIZE };

typedef struct {
    uint16_t replicas[MAX_NODES]; // How many each master has to wait for, by its index.
    int64_t not_before_ms;        // When the masters that these replaced have lost their leases.
    bool is_lagging;
} Confirmation;

static bool has_stopped(const HostPort *replica) {
    redisContext *context = redisConnectWithTimeout(replica->host, host_port_number(replica),
                                                    (struct timeval){0, CONNECT_TIMEOUT_US});
    const bool is_refused = context && strcmp(context->errstr, strerror(ECONNREFUSED)) == 0;
    redisFree(context);
    return is_refused;
}

// A replica that is cut off or frozen can be promoted later with what it has. One whose process
// has ended cannot: once restarted, it stands for election only after it has synchronized.
static size_t count_electable(Slice addresses, size_t connected) {
    size_t known = addresses.size > 0;
    for (size_t i = 0; i < addresses.size; i++) {
        known += addresses.data[i] == ',';
    }
    const char *end = addresses.data + addresses.size;
    for (const char *next = addresses.data; known > connected && next < end;) {
        const size_t size = strcspn(next, ",\r\n");
        char text[sizeof(HostPort)];
        HostPort replica;
        snprintf(text, sizeof text, "%.*s", (int)size, next);
        known -= host_port_split(text, &replica) && has_stopped(&replica);
        next += size + 1;
    }
    return MAX(known, connected);
}

static Status send_round(Pipeline *pipeline, const Confirmation *confirmation, int64_t timeout_ms,
                         Error *error) {
    size_t count = 0;
    for (size_t i = 0; i < pipeline->connection_end; i++) {
        count += pipeline->connections[i] && pipeline->connections[i]->is_involved;
    }
    NodeCommand *round = pipeline_begin(pipeline, count * ROUND_SIZE);
    char(*number)[8] = arena_allocate(&pipeline->arena, count * sizeof *number);
    if (!round || !number) {
        return error_no_memory(error);
    }
    for (size_t i = 0; i < pipeline->connection_end; i++) {
        if (pipeline->connections[i] && pipeline->connections[i]->is_involved) {
            Node *node = pipeline->connections[i]->node;
            snprintf(*number, sizeof *number, "%u", confirmation->replicas[i]);
            round[BARRIER] = (NodeCommand){{SLICE(COMMAND_BARRIER)}, .node = node};
            round[WAIT] = (NodeCommand){{SLICE("WAIT"), slice_of(*number++), SLICE(WAIT_STEP_MS)},
                                        .node = node};
            round[INFO_REPLICATION] =
                (NodeCommand){{SLICE("INFO"), SLICE("replication")}, .node = node};
            round[INFO_MODULE] = (NodeCommand){{SLICE("INFO"), SLICE(INFO_SECTION)}, .node = node};
            round += ROUND_SIZE;
        }
    }
    pipeline_run(pipeline, timeout_ms);
    return STATUS_OK;
}

// A master whose replicas have caught up ceases to be involved. For one that lags, `error` says
// why.
static Status read_round(Pipeline *pipeline, const NodeCommand *round, Confirmation *confirmation,
                         Error *error) {
    for (size_t i = 0; i < ROUND_SIZE; i++) {
        if (!reply_is(round[i].reply, i <= WAIT ? REDIS_REPLY_INTEGER : REDIS_REPLY_STRING)) {
            return command_failure(&pipeline->network->topology, &round[i], error);
        }
    }
    const Node *master = round->node;
    Connection *connection = pipeline->connections[master->index];
    const redisReply *module = round[INFO_MODULE].reply;
    const bool was_promoted = info_text(module, INFO_FIELD(PROMOTED_MS_AGO)).size > 0;
    // A master that has been replaced has no replicas left to wait for, and Valkey lets its WAIT
    // end as usual. One that has been a replica since it took the writes may have dropped them.
    if (master->leased_until_ms == 0 ||
        !slice_equals(info_text(round[INFO_REPLICATION].reply, "role"), SLICE("master")) ||
        (was_promoted && (int64_t)info_number(module, INFO_FIELD(PROMOTED_MS_AGO)) <
                             pipeline->now_ms - connection->first_sent_ms)) {
        return error_set(error, STATUS_UNAVAILABLE,
                         "cluster node %s went through a failover before its replicas confirmed",
                         master->address);
    }
    if (was_promoted) {
        confirmation->not_before_ms =
            MAX(confirmation->not_before_ms, master->leased_since_ms + MASTER_LEASE_MS);
    }
    const size_t connected = info_number(round[INFO_REPLICATION].reply, "connected_slaves");
    const size_t electable = count_electable(info_text(module, INFO_FIELD(REPLICAS)), connected);
    confirmation->replicas[master->index] = (uint16_t)electable;
    connection->is_involved = round[WAIT].reply->integer < (long long)electable;
    if (connection->is_involved) {
        confirmation->is_lagging = true;
        error_format(error, "a replica of cluster node %s %s", master->address,
                     electable > connected
                         ? "is not connected to it, and would undo the change if it took over. "
                           "Bring the replica back, stop it, or remove it with CLUSTER FORGET"
                         : "has not confirmed in time");
    }
    return STATUS_OK;
}

Status pipeline_await_replicas(Pipeline *pipeline, int64_t timeout_ms, Error *error) {
    // On another connection, it might be a node that has restarted without the writes.
    if (pipeline->lost_involved_connection) {
        return error_set(error, STATUS_UNAVAILABLE,
                         "the connection to a cluster node broke before its replicas confirmed");
    }
    Clock *clock = pipeline->network->topology.clock;
    const int64_t start_ms = clock_monotonic_ms(clock);
    Confirmation confirmation = {.is_lagging = true};
    // The first round only learns how many replicas there are.
    for (size_t rounds = 0; confirmation.is_lagging; rounds++) {
        if (rounds >= 2 && clock_monotonic_ms(clock) - start_ms >= timeout_ms) {
            return STATUS_UNAVAILABLE;
        }
        // A node that is waiting as it was told to must not be taken for one that has failed.
        TRY(send_round(pipeline, &confirmation, MAX(timeout_ms, 1000), error));
        confirmation.is_lagging = false;
        for (size_t i = 0; i < pipeline->command_count; i += ROUND_SIZE) {
            TRY(read_round(pipeline, &pipeline->commands[i], &confirmation, error));
        }
    }
    for (int64_t left_ms; (left_ms = confirmation.not_before_ms - clock_monotonic_ms(clock)) > 0;) {
        poll(NULL, 0, (int)left_ms);
    }
    return STATUS_OK;
}
