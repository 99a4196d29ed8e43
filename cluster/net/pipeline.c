// The loop that sends commands, polls their connections, and sends again what the cluster turns
// away.
#include "cluster/net/pipeline.h"

#include <poll.h>
#include <stdlib.h>

#include "base/macros.h"
#include "cluster/protocol.h"

enum {
    RETRY_PAUSE_MS = 25,
    // After this many, nodes are passing a command around while they agree on its slot.
    PROMPT_REDIRECTIONS = 4,
};

Pipeline *pipeline_create(Network *network) {
    Pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (pipeline) {
        pipeline->network = network;
    }
    return pipeline;
}

static void free_replies(Pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->command_count; i++) {
        freeReplyObject(pipeline->commands[i].reply);
    }
    pipeline->command_count = 0;
}

void pipeline_destroy(Pipeline *pipeline) {
    free_replies(pipeline);
    for (size_t i = 0; i < pipeline->connection_end; i++) {
        connection_destroy(pipeline->connections[i]);
    }
    arena_free(&pipeline->arena);
    free(pipeline);
}

NodeCommand *pipeline_begin(Pipeline *pipeline, size_t count) {
    free_replies(pipeline);
    arena_reset(&pipeline->arena);
    pipeline->commands = arena_allocate(&pipeline->arena, count * sizeof(NodeCommand));
    if (pipeline->commands) {
        memset(pipeline->commands, 0, count * sizeof(NodeCommand));
        pipeline->command_count = count;
    }
    return pipeline->commands;
}

static int64_t read_clock(Pipeline *pipeline) {
    return pipeline->now_ms = clock_monotonic_ms(pipeline->network->topology.clock);
}

static void drop_reply(NodeCommand *command) {
    freeReplyObject(command->reply);
    command->reply = NULL;
}

static void postpone(Pipeline *pipeline, NodeCommand *command) {
    command->is_asking = false;
    if (command->is_keyed) {
        STAILQ_INSERT_TAIL(&pipeline->postponed, command, next);
    }
}

static void mark_repeated(NodeCommand *command) {
    if (command->flags) {
        *command->flags |= REQUEST_REPEATED;
    }
}

static void fail_connection(Pipeline *pipeline, Connection *connection, int64_t waited_ms,
                            const char *reason) {
    if (!pipeline->network->is_closing) {
        node_note_failure(&pipeline->network->topology, connection->node, waited_ms, reason);
    }
    for (NodeCommand *command; (command = STAILQ_FIRST(&connection->awaiting));) {
        STAILQ_REMOVE_HEAD(&connection->awaiting, next);
        if (connection->has_written) {
            mark_repeated(command);
        }
        postpone(pipeline, command);
    }
    pipeline->lost_involved_connection |= connection->is_involved;
    connection_close(connection);
}

static bool is_given_up(const Pipeline *pipeline, const Node *node) {
    const int64_t since_ms = node->failing_since_ms;
    return since_ms != 0 && pipeline->now_ms - since_ms >= pipeline->network->timeout_ms;
}

// Leaves the command without a reply if its node is not worth waiting for.
static void send_to(Pipeline *pipeline, NodeCommand *command, Node *node) {
    Network *network = pipeline->network;
    drop_reply(command);
    command->node = node;
    if (node && command->is_keyed && is_given_up(pipeline, node) &&
        node_is_leased(node, pipeline->now_ms)) {
        return;
    }
    if (!node || !node->has_ip || (command->is_keyed && !node_is_leased(node, pipeline->now_ms))) {
        postpone(pipeline, command);
        return;
    }
    if (command->term && *command->term != network->topology.term) {
        *command->flags |= REQUEST_OLD_TERM;
    }
    Connection **connection = &pipeline->connections[node->index];
    if (!*connection && !(*connection = connection_create(node))) {
        return;
    }
    pipeline->connection_end = MAX(pipeline->connection_end, node->index + 1);
    Error error;
    if (connection_open(*connection, &network->topology, &network->credentials, &error) ==
        STATUS_OK) {
        if (!(*connection)->is_involved && STAILQ_EMPTY(&(*connection)->awaiting)) {
            (*connection)->first_sent_ms = pipeline->now_ms;
        }
        connection_send(*connection, command);
    } else {
        fail_connection(pipeline, *connection, 0, error.text);
        postpone(pipeline, command);
    }
}

static void send_to_owner(Pipeline *pipeline, NodeCommand *command) {
    send_to(pipeline, command, pipeline->network->topology.owners[command->slot]);
}

// With each of these errors the node has not run the command, and would run no other.
static bool is_out_of_service(const redisReply *reply) {
    static const char *const codes[] = {"CLUSTERDOWN", "LOADING", "MASTERDOWN", "READONLY", "BUSY"};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (reply_is_error(reply, codes[i])) {
            return true;
        }
    }
    return false;
}

static void follow_redirection(Pipeline *pipeline, NodeCommand *command) {
    Topology *topology = &pipeline->network->topology;
    const bool has_moved = reply_is_error(command->reply, "MOVED");
    Node *target = topology_redirection(topology, command->node, command->reply);
    drop_reply(command);
    if (target && has_moved) {
        topology->owners[command->slot] = target;
    }
    if (target && command->redirections++ < PROMPT_REDIRECTIONS) {
        command->is_asking = !has_moved;
        send_to(pipeline, command, target);
    } else {
        postpone(pipeline, command);
    }
}

static void on_keyed_reply(Pipeline *pipeline, Connection *connection, NodeCommand *command) {
    Topology *topology = &pipeline->network->topology;
    if (is_out_of_service(command->reply)) {
        node_note_failure(topology, connection->node, 0, command->reply->str);
        drop_reply(command);
        postpone(pipeline, command);
    } else if (reply_is_error(command->reply, "TRYAGAIN")) {
        drop_reply(command);
        postpone(pipeline, command);
    } else if (reply_is_redirection(command->reply)) {
        follow_redirection(pipeline, command);
    } else {
        node_note_answer(topology, connection->node);
        connection->is_involved = true;
        if (!node_is_leased(connection->node, pipeline->now_ms)) {
            postpone(pipeline, command);
        }
    }
}

static Status read_replies(Pipeline *pipeline, Connection *connection, Error *error) {
    TRY(connection_read(connection, error));
    read_clock(pipeline);
    for (;;) {
        NodeCommand *command;
        TRY(connection_next_answered(connection, &command, error));
        if (!command) {
            return STATUS_OK;
        }
        if (command->is_keyed) {
            on_keyed_reply(pipeline, connection, command);
        }
    }
}

static bool is_busy(const Connection *connection) {
    return connection && !STAILQ_EMPTY(&connection->awaiting);
}

// Writes what it can, waits up to `wait_ms` for any connection, and reads. Returns false if none is
// busy.
static bool exchange(Pipeline *pipeline, int64_t wait_ms) {
    struct pollfd sockets[MAX_NODES];
    uint16_t owners[MAX_NODES];
    size_t count = 0;
    Error error;
    for (size_t i = 0; i < pipeline->connection_end; i++) {
        Connection *connection = pipeline->connections[i];
        if (is_busy(connection) && connection->is_writing &&
            connection_write(connection, &error) != STATUS_OK) {
            fail_connection(pipeline, connection, 0, error.text);
        }
        if (is_busy(connection)) {
            const short events = connection->is_writing ? POLLIN | POLLOUT : POLLIN;
            sockets[count] = (struct pollfd){.fd = connection->context->fd, .events = events};
            owners[count++] = (uint16_t)i;
        }
    }
    if (count == 0) {
        return false;
    }
    poll(sockets, count, (int)wait_ms);
    for (size_t i = 0; i < count; i++) {
        Connection *connection = pipeline->connections[owners[i]];
        if ((sockets[i].revents & ~POLLOUT) &&
            read_replies(pipeline, connection, &error) != STATUS_OK) {
            fail_connection(pipeline, connection, 0, error.text);
        }
    }
    return true;
}

// A reply is kept if its node's lease is renewed, and is void if the node has been deposed.
static void try_again(Pipeline *pipeline, NodeCommand *command) {
    if (command->reply && node_is_leased(command->node, pipeline->now_ms)) {
        return;
    }
    if (command->reply && command->node->leased_until_ms != 0) {
        postpone(pipeline, command);
        return;
    }
    if (command->reply) {
        mark_repeated(command);
    }
    command->redirections = 0;
    send_to_owner(pipeline, command);
}

static void send_postponed(Pipeline *pipeline) {
    NodeCommandList due = STAILQ_HEAD_INITIALIZER(due);
    STAILQ_CONCAT(&due, &pipeline->postponed);
    for (NodeCommand *command; (command = STAILQ_FIRST(&due));) {
        STAILQ_REMOVE_HEAD(&due, next);
        try_again(pipeline, command);
    }
    ticker_hurry(&pipeline->network->watcher);
}

static bool is_cluster_down(const Pipeline *pipeline) {
    return health_check(pipeline->network->topology.health, &(Error){0}) != STATUS_OK;
}

void pipeline_run(Pipeline *pipeline, int64_t timeout_ms) {
    const int64_t start_ms = read_clock(pipeline);
    STAILQ_INIT(&pipeline->postponed);
    for (size_t i = 0; i < pipeline->command_count; i++) {
        NodeCommand *command = &pipeline->commands[i];
        command->is_keyed = !command->node;
        if (command->is_keyed) {
            const Slice key = command->words[1];
            const Slice rest = {key.data + command->prefix_size, key.size - command->prefix_size};
            command->slot = key_crc(command->prefix_crc, rest) % SLOT_COUNT;
            send_to_owner(pipeline, command);
        } else {
            send_to(pipeline, command, command->node);
        }
    }
    int64_t retry_ms = start_ms + RETRY_PAUSE_MS;
    for (int64_t now = start_ms; now - start_ms < timeout_ms && !pipeline->network->is_closing;
         now = read_clock(pipeline)) {
        if (now >= retry_ms) {
            retry_ms = now + RETRY_PAUSE_MS;
            if (!STAILQ_EMPTY(&pipeline->postponed)) {
                send_postponed(pipeline);
            }
        }
        const int64_t wait_ms = MIN(retry_ms, start_ms + timeout_ms) - now;
        if (!exchange(pipeline, wait_ms)) {
            if (STAILQ_EMPTY(&pipeline->postponed) || is_cluster_down(pipeline)) {
                break;
            }
            poll(NULL, 0, (int)wait_ms);
        }
    }
    // A reply that came later would be taken for another command's.
    for (size_t i = 0; i < pipeline->connection_end; i++) {
        if (is_busy(pipeline->connections[i])) {
            fail_connection(pipeline, pipeline->connections[i], timeout_ms,
                            "it did not answer in time");
        }
    }
    for (NodeCommand *command = STAILQ_FIRST(&pipeline->postponed); command;
         command = STAILQ_NEXT(command, next)) {
        drop_reply(command);
    }
}

Status pipeline_ask(Pipeline *pipeline, const NodeCommand *command, int64_t timeout_ms, int type,
                    const redisReply **reply, Error *error) {
    NodeCommand *copy = pipeline_begin(pipeline, 1);
    if (!copy) {
        return error_no_memory(error);
    }
    *copy = *command;
    pipeline_run(pipeline, timeout_ms);
    *reply = copy->reply;
    return reply_is(*reply, type) ? STATUS_OK
                                  : command_failure(&pipeline->network->topology, copy, error);
}

// Found only after writing to it, a closed connection would leave it in doubt whether the node had
// heard.
void pipeline_refresh(Pipeline *pipeline) {
    struct pollfd sockets[MAX_NODES];
    pipeline->lost_involved_connection = false;
    for (size_t i = 0; i < pipeline->connection_end; i++) {
        Connection *connection = pipeline->connections[i];
        sockets[i] = (struct pollfd){
            connection && connection->context ? connection->context->fd : -1, POLLIN, 0};
        if (connection) {
            connection->is_involved = false;
        }
    }
    const bool any_closed = poll(sockets, pipeline->connection_end, 0) > 0;
    for (size_t i = 0; any_closed && i < pipeline->connection_end; i++) {
        if (sockets[i].revents != 0) {
            connection_close(pipeline->connections[i]);
        }
    }
}
