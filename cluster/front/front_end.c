// The life of a front end: open, connect and check, poll the catalog, close.
#include <poll.h>
#include <stdlib.h>

#include "base/units.h"
#include "cluster/cluster.h"
#include "cluster/front/nodes.h"
#include "cluster/front/staging.h"

enum {
    POLL_PERIOD_MS = 1000,
    START_PAUSE_MS = 100,
    SLOW_TIMEOUT_FACTOR = 5,
};

// Old partitions that are gone tell a front end at once that its definition is out of date. This is
// for when they are not yet gone, because the front end that retired them has died.
static void poll_catalog(void *context) {
    FrontEnd *front = context;
    ClusterOp op;
    Error error;
    if (cluster_op_begin(&front->base, &op, &error) != STATUS_OK) {
        return;
    }
    Arena arena = {0};
    Catalog catalog;
    const Status status = catalog_read(op.pipeline, &arena, &catalog, &error);
    if (status == STATUS_OK) {
        forget_stale_filters(front, &catalog);
        sweep_leases(&op, &catalog, &error);
        review_filters(&op);
    } else if (status == STATUS_DATA_LOSS && !front->has_missed_catalog) {
        log_error(front->base.logger, "DATA_LOSS: %s", error.text);
    }
    front->has_missed_catalog = status == STATUS_DATA_LOSS;
    arena_free(&arena);
    cluster_op_end(&op, status);
}

static Status refuse_conflict(const char *name, Error *error) {
    const Error difference = *error;
    return error_set(
        error, STATUS_FAILED_PRECONDITION,
        "filter %s is in the cluster with other settings: %s. Only `alreadyseen "
        "filter set` changes a filter. Leave that setting out to keep the filter, or start "
        "afresh with another filter name or `alreadyseen filter drop %s`",
        name, difference.text, name);
}

// Damage is logged, and leaves the other filters and partitions in service.
static Status log_filters(ClusterOp *op, Arena *arena, Error *error) {
    Catalog catalog;
    TRY(catalog_read(op->pipeline, arena, &catalog, error));
    for (size_t i = 0; i < catalog.filter_count; i++) {
        const char *name = catalog.filters[i].name;
        PartitionStats total;
        const Status status = cluster_op_collect_stats(op, slice_of(name), &total, error);
        if (status == STATUS_OK) {
            log_info(op->front->base.logger, "filter %s holds %s URIs in %s partitions, %s", name,
                     format_count(total.count > 0 ? (uint64_t)total.count : 0).text,
                     format_count(incarnation_size(&op->filter->incarnation)).text,
                     format_bytes(total.memory_bytes).text);
        } else if (status != STATUS_DATA_LOSS) {
            log_warning(op->front->base.logger, "filter %s: %s", name, error->text);
        }
    }
    return STATUS_OK;
}

// A cluster that has just been made, or is failing over, has its slot map before it serves.
static Status await_catalog(ClusterOp *op, Error *error) {
    const FrontEnd *front = op->front;
    const int64_t start_ms = clock_monotonic_ms(front->base.clock);
    Status status;
    while ((status = catalog_ensure(op->pipeline, error)) == STATUS_UNAVAILABLE &&
           clock_monotonic_ms(front->base.clock) - start_ms < front->slow_timeout_ms) {
        poll(NULL, 0, START_PAUSE_MS);
    }
    pipeline_refresh(op->pipeline);
    return status;
}

static Status warm_up(ClusterOp *op, const Declaration *declarations, size_t count, Error *error) {
    TRY(nodes_check(op->pipeline, error));
    TRY(await_catalog(op, error));
    for (size_t i = 0; i < count; i++) {
        const char *name = declared_name(&declarations[i]);
        const Status status = cluster_op_create(op, &declarations[i], error);
        if (status != STATUS_OK &&
            !declaration_may_be_skipped(&op->front->base, &declarations[i], status, error)) {
            return status == STATUS_ALREADY_EXISTS
                       ? refuse_conflict(name, error)
                       : error_wrap(error, status, "cannot make filter %s", name);
        }
    }
    Arena arena = {0};
    const Status status = log_filters(op, &arena, error);
    arena_free(&arena);
    return status;
}

static Status front_warm_up(Registry *base, const Declaration *declarations, size_t count,
                            Error *error) {
    FrontEnd *front = (FrontEnd *)base;
    ClusterOp op;
    TRY(router_connect(front->router, front->slow_timeout_ms, error));
    TRY(cluster_op_begin(base, &op, error));
    TRY(cluster_op_end(&op, warm_up(&op, declarations, count, error)));
    TRY(saved_hosts_start(front, error));
    return ticker_start(&front->catalog_poller, POLL_PERIOD_MS, poll_catalog, front, error);
}

static bool front_has_declaration(Registry *base, const DeclarationId *id) {
    ClusterOp op;
    Error error;
    return cluster_op_begin(base, &op, &error) == STATUS_OK &&
           cluster_op_end(&op, catalog_find_declaration(op.pipeline, id, &error)) == STATUS_OK;
}

// It only adds to the record, because other front ends may have other settings.
static Status front_record_declarations(Registry *base, const DeclarationId *ids, size_t count,
                                        Error *error) {
    ClusterOp op;
    TRY(cluster_op_begin(base, &op, error));
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < count; i++) {
        status = catalog_add_declaration(op.pipeline, &ids[i], error);
    }
    return cluster_op_end(&op, status);
}

static Status front_close(Registry *base, Error *error) {
    (void)error;
    FrontEnd *front = (FrontEnd *)base;
    if (front->router) {
        // The poller may be waiting for a node that has gone. Whatever it leaves, another takes up.
        front->router->network.is_closing = true;
    }
    ticker_stop(&front->catalog_poller);
    saved_hosts_stop(front);
    router_destroy(front->router);
    forget_stale_filters(front, &(Catalog){0});
    data_dir_close(&front->data);
    sharded_lock_destroy(&front->known_lock);
    pthread_mutex_destroy(&front->snapshot_mutex);
    free(front);
    return STATUS_OK;
}

static const Backend cluster_backend = {
    .warm_up = front_warm_up,
    .close = front_close,
    .apply = front_apply,
    .canonicalize = front_canonicalize,
    .count = front_count,
    .top_hosts = front_top_hosts,
    .get_filter = front_get_filter,
    .list_filters = front_list_filters,
    .memory = front_memory,
    .create_filter = front_create_filter,
    .change_filter = front_change_filter,
    .clear_filter = front_clear_filter,
    .drop_filter = front_drop_filter,
    .flush = front_flush,
    .has_declaration = front_has_declaration,
    .record_declarations = front_record_declarations,
    .find = front_find,
    .write_snapshot = front_write_snapshot,
    .snapshot = front_snapshot,
    .restore = front_restore,
    .import = front_import,
};

Status cluster_open(const ClusterOptions *cluster, const RegistryOptions *options, Registry **out,
                    Error *error) {
    FrontEnd *front = malloc(sizeof *front);
    if (!front) {
        return error_no_memory(error);
    }
    *front = (FrontEnd){
        .base = {.backend = &cluster_backend,
                 .clock = &front->system_clock,
                 .logger = options->logger},
        .options = *options,
        .system_clock = system_clock(),
        .system_files = posix_file_system(),
        .slow_timeout_ms = (int64_t)cluster->timeout_ms * SLOW_TIMEOUT_FACTOR,
        .free_threads = (int)cluster->threads,
        .snapshot_mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    sharded_lock_init(&front->known_lock);
    const RouterOptions routing = {.addresses = cluster->addresses,
                                   .address_count = cluster->address_count,
                                   .credentials = {cluster->username, cluster->password},
                                   .timeout_ms = (int64_t)cluster->timeout_ms,
                                   .clock = front->base.clock,
                                   .logger = options->logger,
                                   .health = &front->base.health};
    Status status = router_create(&routing, &front->router, error);
    if (status == STATUS_OK && options->data_dir) {
        front->base.data = &front->data;
        status =
            data_dir_share(&front->system_files.system, options->data_dir, &front->data, error);
    }
    if (status != STATUS_OK) {
        front_close(&front->base, error);
        return status;
    }
    *out = &front->base;
    return STATUS_OK;
}
