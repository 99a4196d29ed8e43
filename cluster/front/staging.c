// The life of incarnations that are not in service: staged incarnations, and those that have been
// retired.
#include "cluster/front/staging.h"

#include "base/random.h"
#include "cluster/front/nodes.h"

enum {
    LEASE_MS = 10 * 60 * 1000,
    RENEWAL_MS = 60 * 1000,
    UNLINK_WINDOW = 256,
};

static Status define(ClusterOp *op, const Incarnation *incarnation, const FilterSpec *spec,
                     Error *error) {
    Buffer entry = {0};
    entry_encode(incarnation, spec, &entry);
    shared_filter_release(op->filter);
    op->filter = NULL;
    const Status status =
        entry.failed ? error_no_memory(error)
                     : shared_filter_create(op->front, buffer_slice(&entry), &op->filter, error);
    buffer_free(&entry);
    return status;
}

Status staging_begin(StagedIncarnation *staged, ClusterOp *op, const FilterSpec *spec,
                     uint32_t bits, uint64_t bytes, Error *error) {
    *staged = (StagedIncarnation){.op = op,
                                  .record = {incarnation_make(spec->name, random_u64(), bits),
                                             clock_wall_ms(op->front->base.clock) + LEASE_MS}};
    TRY(define(op, &staged->record.incarnation, spec, error));
    TRY(nodes_check_room(op->pipeline, spec->name, bytes, op->front->options.max_memory_bytes,
                         error));
    TRY(catalog_swap_lease(op->pipeline, NULL, &staged->record, error));
    staged->is_recorded = true;
    return STATUS_OK;
}

Status staging_renew(StagedIncarnation *staged, Error *error) {
    Lease renewed = staged->record;
    renewed.keep_until_ms = clock_wall_ms(staged->op->front->base.clock) + LEASE_MS;
    if (renewed.keep_until_ms - staged->record.keep_until_ms >= RENEWAL_MS) {
        TRY(catalog_swap_lease(staged->op->pipeline, &staged->record, &renewed, error));
        staged->record = renewed;
    }
    return STATUS_OK;
}

Status staging_commit(StagedIncarnation *staged, Slice replaced, Error *error) {
    ClusterOp *op = staged->op;
    // Otherwise a failover could leave the catalog naming partitions that no node has.
    TRY(pipeline_await_replicas(op->pipeline, op->front->slow_timeout_ms, error));
    TRY(catalog_swap_filter(op->pipeline, staged->record.incarnation.filter.text, replaced,
                            buffer_slice(&op->filter->entry), &staged->record, error));
    staged->is_recorded = false;
    return settle_catalog(op, error);
}

// Marks it first, so that it cannot enter service with some of its partitions gone.
static Status remove_lease(ClusterOp *op, const Lease *lease, Error *error) {
    Pipeline *pipeline = op->pipeline;
    const Lease doomed = {.incarnation = lease->incarnation};
    const PartitionScan scan = {.command = SLICE("UNLINK"),
                                .window = UNLINK_WINDOW,
                                .timeout_ms = pipeline->network->timeout_ms};
    pipeline_refresh(pipeline);
    TRY(catalog_swap_lease(pipeline, lease, &doomed, error));
    TRY(pipeline_await_replicas(pipeline, pipeline->network->timeout_ms, error));
    TRY(incarnation_walk(pipeline, &lease->incarnation, &scan, error));
    // A front end that holds the old definition would use partitions that a failover brought back.
    TRY(pipeline_await_replicas(pipeline, pipeline->network->timeout_ms, error));
    return catalog_swap_lease(pipeline, &doomed, NULL, error);
}

// If a commit's reply was lost, the staged incarnation may be in service. Its record is then gone,
// so it stays.
Status staging_end(StagedIncarnation *staged, Status status) {
    if (staged->is_recorded) {
        remove_lease(staged->op, &staged->record, &(Error){0});
    }
    return status;
}

Status sweep_leases(ClusterOp *op, const Catalog *catalog, Error *error) {
    const int64_t now_ms = clock_wall_ms(op->front->base.clock);
    for (size_t i = 0; i < catalog->lease_count; i++) {
        const Lease *lease = &catalog->leases[i];
        const Status status =
            lease->keep_until_ms < now_ms ? remove_lease(op, lease, error) : STATUS_OK;
        // Unless another front end has removed or renewed it.
        if (status != STATUS_OK && status != STATUS_FAILED_PRECONDITION) {
            return status;
        }
    }
    return STATUS_OK;
}

Status settle_catalog(ClusterOp *op, Error *error) {
    Status status = pipeline_await_replicas(op->pipeline, op->front->slow_timeout_ms, error);
    if (status != STATUS_OK) {
        return error_wrap(error, status, "the change was made, but a failover could undo it");
    }
    Arena arena = {0};
    Catalog catalog;
    status = catalog_read(op->pipeline, &arena, &catalog, error);
    if (status == STATUS_OK) {
        forget_stale_filters(op->front, &catalog);
        status = sweep_leases(op, &catalog, error);
    }
    arena_free(&arena);
    if (status != STATUS_OK) {
        return error_wrap(error, STATUS_UNAVAILABLE,
                          "the change was made, but other front ends may answer from the old "
                          "partitions until those can be removed");
    }
    return STATUS_OK;
}

static bool has_retired_incarnation(const Catalog *catalog, const char *filter) {
    for (size_t i = 0; i < catalog->lease_count; i++) {
        const Lease *lease = &catalog->leases[i];
        if (lease->keep_until_ms == 0 && strcmp(lease->incarnation.filter.text, filter) == 0) {
            return true;
        }
    }
    return false;
}

// The record of a retired incarnation goes only once the replicas have its successor's entry.
static Status settle_incarnation(ClusterOp *op, Arena *arena, Error *error) {
    const char *name = op->filter->incarnation.filter.text;
    Catalog catalog;
    TRY(catalog_read(op->pipeline, arena, &catalog, error));
    if (has_retired_incarnation(&catalog, name)) {
        TRY(sweep_leases(op, &catalog, error));
        TRY(catalog_read(op->pipeline, arena, &catalog, error));
    }
    op->filter->is_settled =
        shared_filter_is_in(op->filter, &catalog) && !has_retired_incarnation(&catalog, name);
    return STATUS_OK;
}

Status confirm_changes(ClusterOp *op, int64_t timeout_ms, Error *error) {
    SharedFilter *filter = op->filter;
    TRY(pipeline_await_replicas(op->pipeline, timeout_ms, error));
    Arena arena = {0};
    const Status status = filter->is_settled ? STATUS_OK : settle_incarnation(op, &arena, error);
    arena_free(&arena);
    TRY(status);
    // Other front ends may already be using a successor, which has not had the changes.
    const char *name = filter->incarnation.filter.text;
    Slice entry;
    TRY(catalog_get(op->pipeline, name, &entry, error));
    return filter->is_settled && shared_filter_is_named_by(filter, entry)
               ? STATUS_OK
               : error_set(error, (Status)STATUS_UNAVAILABLE, "filter %s is being replaced", name);
}
