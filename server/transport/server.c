// A server's life: configure gRPC, bind, start the threads, and stop in the order that gRPC needs.
#include "server/transport/server.h"

#include <grpc/support/time.h>
#include <sched.h>
#include <stdlib.h>

#include "server/transport/call_stats.h"
#include "server/transport/limits.h"
#include "server/transport/listen.h"
#include "server/transport/runtime.h"
#include "server/transport/tls.h"
#include "server/transport/workers.h"

enum {
    // A commit that finds no thread free is covered by the next sync all the same.
    COMMIT_THREADS = 32,
    FILTER_THREADS = 32,
    SLOW_THREADS = 8,
    // When stopping: for the calls under way to end, and then for clients to acknowledge the
    // GOAWAY.
    DRAIN_MS = 3000,
    GOODBYE_MS = 250,
};

struct Server {
    Transport transport;
    grpc_completion_queue *stop_queue;
    Workers *workers;
    BoundAddress addresses[];
};

static grpc_arg setting(const char *key, int value) {
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)key, .value.integer = value};
}

static grpc_server *create_grpc_server(void) {
    grpc_resource_quota *quota = grpc_resource_quota_create("alreadyseen");
    grpc_resource_quota_resize(quota, RECEIVE_QUOTA_BYTES);
    grpc_arg settings[] = {
        // By default a second server would share the port in silence.
        setting(GRPC_ARG_ALLOW_REUSEPORT, 0),

        {.type = GRPC_ARG_POINTER,
         .key = GRPC_ARG_RESOURCE_QUOTA,
         .value.pointer = {quota, grpc_resource_quota_arg_vtable()}},
        setting(GRPC_ARG_MAX_CONCURRENT_STREAMS, STREAMS_PER_CONNECTION),
        setting(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20 * 1000),
        // request.c checks sizes, and inflates: gRPC would inflate all of a message first.
        setting(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        setting(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),

        // Allow clients' keepalives, and drop clients whose machines have gone.
        setting(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        setting(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),
        setting(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        setting(GRPC_ARG_KEEPALIVE_TIME_MS, 5 * 60 * 1000),
        setting(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60 * 1000),

        setting(GRPC_ARG_ENABLE_CHANNELZ, 0),
    };
    const grpc_channel_args arguments = {COUNT_OF(settings), settings};
    grpc_server *server = grpc_server_create(&arguments, NULL);
    grpc_resource_quota_unref(quota);
    return server;
}

// No thread watches this queue until the end, so it must not be given connections.
static grpc_completion_queue *create_stop_queue(grpc_server *server) {
    const grpc_completion_queue_attributes attributes = {.version = GRPC_CQ_CURRENT_VERSION,
                                                         .cq_completion_type = GRPC_CQ_NEXT,
                                                         .cq_polling_type = GRPC_CQ_NON_LISTENING};
    grpc_completion_queue *queue = grpc_completion_queue_create(
        grpc_completion_queue_factory_lookup(&attributes), &attributes, NULL);
    grpc_server_register_completion_queue(server, queue, NULL);
    return queue;
}

static unsigned thread_count(const ServerOptions *options) {
    if (options->threads > 0) {
        return options->threads;
    }
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        return SERVER_MAX_THREADS; // There are more than the set can hold.
    }
    return (unsigned)MIN(CPU_COUNT(&cpus), SERVER_MAX_THREADS);
}

static Status bind_addresses(Server *server, const ServerOptions *options, Error *error) {
    grpc_server_credentials *credentials;
    TRY(tls_credentials_create(options, &credentials, error));
    Status status = STATUS_OK;
    for (size_t i = 0; i < options->listen_count && status == STATUS_OK; i++) {
        status = listen_on(server->transport.grpc, credentials, options->listen[i],
                           &server->addresses[i], error);
    }
    grpc_server_credentials_release(credentials);
    return status;
}

static Status launch(Server *server, const ServerOptions *options, Error *error) {
    Transport *transport = &server->transport;
    transport->routes = routes_create();
    if (!transport->routes) {
        return error_no_memory(error);
    }
    TRY(bind_addresses(server, options, error));
    TRY(pool_create("commits", COMMIT_THREADS, &transport->commit_pool, error));
    TRY(pool_create("busy-filters", FILTER_THREADS, &transport->filter_pool, error));
    TRY(pool_create("admin", SLOW_THREADS, &transport->slow_pool, error));
    server->workers = workers_create(transport, thread_count(options));
    if (!server->workers) {
        return error_no_memory(error);
    }
    grpc_server_start(transport->grpc);
    return workers_start(server->workers, error);
}

Status server_start(const ServerOptions *options, Registry *registry, Server **out, Error *error) {
    if (options->listen_count == 0) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "there is no address to listen on");
    }
    if (options->threads > SERVER_MAX_THREADS) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "threads may be at most %d",
                         SERVER_MAX_THREADS);
    }
    const Tokens tokens = {.worker = options->worker_token, .admin = options->admin_token};
    TRY(tokens_check(&tokens, error));
    TRY(runtime_start(thread_count(options), options->logger, error));
    Server *server = calloc(1, sizeof *server + options->listen_count * sizeof(BoundAddress));
    if (!server) {
        runtime_stop();
        return error_no_memory(error);
    }
    server->transport =
        (Transport){.grpc = create_grpc_server(), .registry = registry, .tokens = tokens};
    server->stop_queue = create_stop_queue(server->transport.grpc);

    const Status status = launch(server, options, error);
    if (status != STATUS_OK) {
        server_stop(server);
        return status;
    }
    *out = server;
    return STATUS_OK;
}

static void set_state(Server *server, ServerState state) {
    server->transport.state = state;
    if (server->workers) {
        workers_announce_state(server->workers);
    }
}

static void follow_health(void *server, bool can_serve) {
    set_state(server, can_serve ? SERVER_SERVING : SERVER_UNHEALTHY);
}

void server_set_serving(Server *server) {
    health_observe(registry_health(server->transport.registry), follow_health, server);
}

const char *server_address(const Server *server, size_t index) {
    return server->addresses[index].text;
}

bool server_call_stats(const Server *server, size_t index, CallStats *stats) {
    const Routes *routes = server->transport.routes;
    if (index >= routes->count) {
        return false;
    }
    const Route *route = &routes->all[index];
    stats->service = route->method ? route->service->name : "unknown";
    stats->method = route->method ? route->method->name : "unknown";
    call_counters_read(&route->counters, stats);
    return true;
}

static gpr_timespec deadline_in(int64_t milliseconds) {
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                        gpr_time_from_millis(milliseconds, GPR_TIMESPAN));
}

// Once gRPC is shutting down, it closes a connection the moment that its last call ends. A client
// that is still sending would then lose the last reply, whose URIs are marked. Replies that leave
// before then are safe: gRPC's GOAWAY follows them, and waits for the client to answer a ping.
static void drain(const Transport *transport) {
    for (int waited_ms = 0; transport->open_calls > 0 && waited_ms < DRAIN_MS; waited_ms += 10) {
        gpr_sleep_until(deadline_in(10));
    }
}

static bool has_shut_down(Server *server, gpr_timespec deadline) {
    return grpc_completion_queue_next(server->stop_queue, deadline, NULL).type == GRPC_OP_COMPLETE;
}

void server_stop(Server *server) {
    if (!server) {
        return;
    }
    Transport *transport = &server->transport;
    if (transport->state != SERVER_WARMING_UP) {
        health_observe(registry_health(transport->registry), NULL, NULL);
    }
    set_state(server, SERVER_STOPPING);
    drain(transport);
    grpc_server_shutdown_and_notify(transport->grpc, server->stop_queue, server);
    if (server->workers) {
        workers_finish(server->workers);
    }
    pool_destroy(transport->commit_pool);
    pool_destroy(transport->filter_pool);
    pool_destroy(transport->slow_pool);
    while (!has_shut_down(server, deadline_in(GOODBYE_MS))) {
        grpc_server_cancel_all_calls(transport->grpc);
    }
    grpc_server_destroy(transport->grpc);
    if (server->workers) {
        workers_destroy(server->workers);
    }
    queue_destroy(server->stop_queue);
    free(transport->routes);
    free(server);
    runtime_stop();
}
