// The addresses that a front end is given, and the pool of pipelines.
#include "cluster/net/router.h"

#include <sched.h>
#include <stdlib.h>

#include "base/host_port.h"
#include "cluster/cluster.h"

static Status read_seed(const char *text, HostPort *address, Error *error) {
    // The address is not quoted, because a URL might hold a password.
    if (strpbrk(text, "@/") || !host_port_split(text, address) || address->host[0] == '\0' ||
        host_port_number(address) == 0) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "each address must be HOST:PORT or [IPV6]:PORT, and not a URL");
    }
    return STATUS_OK;
}

Status cluster_check_address(const char *address, Error *error) {
    return read_seed(address, &(HostPort){0}, error);
}

static Status add_seeds(Topology *topology, const RouterOptions *options, Error *error) {
    for (size_t i = 0; i < options->address_count; i++) {
        HostPort address;
        TRY(read_seed(options->addresses[i], &address, error));
        Node *node = topology_node(topology, slice_of(address.host), host_port_number(&address));
        if (!node) {
            return error_no_memory(error);
        }
        node->is_seed = true;
    }
    return STATUS_OK;
}

Status router_create(const RouterOptions *options, Router **out, Error *error) {
    Router *router = calloc(1, sizeof *router);
    if (!router) {
        return error_no_memory(error);
    }
    Network *network = &router->network;
    network->credentials = options->credentials;
    network->timeout_ms = options->timeout_ms;
    network->topology.clock = options->clock;
    network->topology.logger = options->logger;
    network->topology.health = options->health;
    pthread_mutex_init(&network->topology.mutex, NULL);
    for (size_t i = 0; i < LOCK_SHARDS; i++) {
        pthread_mutex_init(&router->pools[i].mutex, NULL);
    }
    router->watcher = watcher_create(network);
    const Status status =
        router->watcher ? add_seeds(&network->topology, options, error) : error_no_memory(error);
    if (status != STATUS_OK) {
        router_destroy(router);
        return status;
    }
    *out = router;
    return STATUS_OK;
}

static Pipeline *take_from(PipelinePool *pool) {
    pthread_mutex_lock(&pool->mutex);
    Pipeline *pipeline = pool->first;
    pool->first = pipeline ? pipeline->next_idle : NULL;
    pthread_mutex_unlock(&pool->mutex);
    return pipeline;
}

void router_destroy(Router *router) {
    if (!router) {
        return;
    }
    watcher_destroy(router->watcher);
    for (size_t i = 0; i < LOCK_SHARDS; i++) {
        for (Pipeline *pipeline; (pipeline = take_from(&router->pools[i]));) {
            pipeline_destroy(pipeline);
        }
        pthread_mutex_destroy(&router->pools[i].mutex);
    }
    topology_free(&router->network.topology);
    free(router);
}

Status router_borrow(Router *router, Pipeline **pipeline, Error *error) {
    // Another processor's pipeline is better than a new one, which needs new connections.
    const size_t own = (unsigned)sched_getcpu();
    *pipeline = NULL;
    for (size_t i = 0; !*pipeline && i < LOCK_SHARDS; i++) {
        *pipeline = take_from(&router->pools[(own + i) % LOCK_SHARDS]);
    }
    if (!*pipeline && !(*pipeline = pipeline_create(&router->network))) {
        return error_no_memory(error);
    }
    pipeline_refresh(*pipeline);
    return STATUS_OK;
}

void router_return(Router *router, Pipeline *pipeline) {
    pipeline_begin(pipeline, 0);
    PipelinePool *pool = &router->pools[(unsigned)sched_getcpu() % LOCK_SHARDS];
    pthread_mutex_lock(&pool->mutex);
    pipeline->next_idle = pool->first;
    pool->first = pipeline;
    pthread_mutex_unlock(&pool->mutex);
}

Status ask_listed_nodes(Pipeline *pipeline, Slice command, Slice argument, Error *error) {
    const Topology *topology = &pipeline->network->topology;
    const size_t known = topology->node_count;
    NodeCommand *commands = pipeline_begin(pipeline, known);
    if (!commands) {
        return error_no_memory(error);
    }
    pipeline->command_count = 0;
    for (size_t i = 0; i < known; i++) {
        Node *node = topology->nodes[i];
        if (node->is_listed && node->failing_since_ms == 0) {
            commands[pipeline->command_count++] = (NodeCommand){{command, argument}, .node = node};
        }
    }
    pipeline_run(pipeline, pipeline->network->timeout_ms);
    return STATUS_OK;
}

Status router_connect(Router *router, int64_t timeout_ms, Error *error) {
    return watcher_start(router->watcher, timeout_ms, error);
}
