// The calls that ask every partition how it is: counts, descriptions and Flush.
#include "base/macros.h"
#include "base/units.h"
#include "cluster/front/front_end.h"
#include "cluster/front/nodes.h"
#include "uniqfilter/filter_state.h"

enum { STATS_WINDOW = 2048, ESTIMATE_MAX_STEPS = 8 };

Status report_missing(ClusterOp *op, const NodeCommand *command, Error *error) {
    return error_set(error, STATUS_DATA_LOSS,
                     "filter %s has lost a partition: cluster node %s has no key %.*s. Its URIs "
                     "are answered UNKNOWN. Bring the node's data back, restore a snapshot, or "
                     "clear the filter",
                     op->filter->incarnation.filter.text, command->node->address,
                     SLICE_ARGS(command->words[1]));
}

typedef struct {
    ClusterOp *op;
    PartitionStats *total;
} StatsCollection;

static Status add_partition(void *context, const NodeCommand *command, Error *error) {
    const StatsCollection *collect = context;
    if (reply_is_error(command->reply, ERROR_NO_PARTITION)) {
        return report_missing(collect->op, command, error);
    }
    if (!reply_is(command->reply, REDIS_REPLY_STRING) ||
        !stats_accumulate(reply_text(command->reply), collect->total)) {
        return command_failure(&collect->op->pipeline->network->topology, command, error);
    }
    return STATUS_OK;
}

Status cluster_op_collect_stats(ClusterOp *op, Slice filter, PartitionStats *total, Error *error) {
    const PartitionScan scan = {.command = SLICE(COMMAND_STATS),
                                .is_timed = true,
                                .window = STATS_WINDOW,
                                .timeout_ms = op->pipeline->network->timeout_ms,
                                .take = add_partition,
                                .context = &(StatsCollection){op, total}};
    TRY(cluster_op_find(op, filter, false, error));
    for (;;) {
        *total = (PartitionStats){0};
        const Status status =
            incarnation_walk(op->pipeline, &op->filter->incarnation, &scan, error);
        if (status == STATUS_OK) {
            op->filter->is_damaged = false;
            op->filter->retry_bytes = total->retry_bytes;
            op->filter->early_evictions = total->early_evictions;
        }
        if (status != STATUS_DATA_LOSS) {
            return status;
        }
        const Error loss = *error;
        bool was_replaced;
        TRY(cluster_op_confirm_loss(op, &loss, &was_replaced, error));
        if (!was_replaced) {
            *error = loss;
            return STATUS_DATA_LOSS;
        }
    }
}

// A single server adds this up as it goes, but no front end sees all of the batches. The load lacks
// the URLs that were lost, so Newton's method finds the crawl that would have left this load.
double estimate_pages_lost(const EngineSpec *spec, uint64_t load) {
    double lost = 0;
    for (int step = 0; load > 0 && step < ESTIMATE_MAX_STEPS; step++) {
        const EnginePlan plan = engine_plan(spec, MIN(load + (uint64_t)lost, ENGINE_MAX_CAPACITY));
        const double shortfall = plan.pages_lost - lost;
        if (shortfall <= (double)load / 1000 || plan.final_error_rate >= HOPELESS_ERROR_RATE) {
            return plan.pages_lost;
        }
        lost += shortfall / (1 - plan.final_error_rate);
    }
    return lost;
}

// The most memory that the filter could have. If the nodes do not say, the partitions' own limit.
static uint64_t room_for(ClusterOp *op, const PartitionStats *total) {
    const uint64_t most = PARTITION_MAX_BYTES * incarnation_size(&op->filter->incarnation);
    MemoryInfo nodes;
    if (nodes_memory(op->pipeline, &nodes, &(Error){0}) != STATUS_OK) {
        return most;
    }
    const uint64_t left = nodes.limit_bytes - MIN(nodes.used_bytes, nodes.limit_bytes);
    return MIN(total->memory_bytes + left, most);
}

static Counts counts_of(const PartitionStats *total) {
    return (Counts){(uint64_t)MAX(total->count, 0), total->added, total->duplicates, 0};
}

Status cluster_op_describe(ClusterOp *op, Slice filter, Arena *arena, FilterInfo *info,
                           Error *error) {
    PartitionStats total;
    TRY(cluster_op_collect_stats(op, filter, &total, error));
    SharedFilter *found = op->filter;
    const FilterSpec *spec = &found->definition->spec;
    const double partitions = (double)incarnation_size(&found->incarnation);
    const bool is_overfull = !filter_grows(spec) && total.load > spec->engine.capacity;
    *info = (FilterInfo){
        .spec = *spec,
        .counts = counts_of(&total),
        .memory_bytes = total.memory_bytes,
        .forgotten = total.forgotten,
        .forgotten_sites = sites_count(spec->changes.sites),
        .load = total.load,
        .fill_ratio = total.fill_ratio / partitions,
        .estimated_error_rate = total.error_rate / partitions,
        .estimated_pages_lost = estimate_pages_lost(&spec->engine, total.load),
        .saturated = is_overfull || total.saturated > 0,
        .activity = {.resends = found->resends,
                     .late_resends = found->late_resends,
                     .pattern_limit_hits = found->pattern_limit_hits},
        .storage.on_cluster = true,
        .named_snapshot_unix_ms = found->named_snapshot_unix_ms,
    };
    // The plan takes the arrays to have been sealed in time, which their error rate may belie.
    if (spec->engine.has_overflow && total.load > spec->engine.capacity) {
        const double at_this_rate =
            (double)(total.load - spec->engine.capacity) * info->estimated_error_rate;
        info->estimated_pages_lost = MAX(info->estimated_pages_lost, at_this_rate);
    }
    if (info->estimated_error_rate >= HOPELESS_ERROR_RATE) {
        info->estimated_pages_lost = MAX(info->estimated_pages_lost, (double)total.duplicates);
    }
    // A filter of a fixed size never asks for memory, so the nodes need not be asked either.
    const bool is_fixed = !filter_grows(spec) && !engine_expires(&spec->engine);
    monitor_review(&found->monitor, info, is_fixed ? total.memory_bytes : room_for(op, &total),
                   op->front->base.clock, op->front->base.logger);
    for (size_t verdict = 0; verdict < VERDICT_LIMIT; verdict++) {
        info->activity.verdicts[verdict] = found->verdict_totals[verdict];
    }
    return filter_spec_copy(spec, arena, &info->spec) ? STATUS_OK : error_no_memory(error);
}

// Finds the next filter from `*index` on that is due. The pause of a millisecond for each partition
// keeps the nodes' work small, however large the filter is.
static bool next_to_review(FrontEnd *front, size_t *index, FilterName *name) {
    const int64_t now_ms = clock_monotonic_ms(front->base.clock);
    bool is_due = false;
    sharded_lock_write(&front->known_lock);
    while (!is_due && *index < front->known_count) {
        SharedFilter *filter = front->known[(*index)++];
        is_due = now_ms >= filter->next_review_ms &&
                 (atomic_exchange(&filter->is_busy, false) || filter->monitor.is_troubled);
        if (is_due) {
            filter->next_review_ms = now_ms + (int64_t)incarnation_size(&filter->incarnation);
            *name = filter->incarnation.filter;
        }
    }
    sharded_unlock_write(&front->known_lock);
    return is_due;
}

void review_filters(ClusterOp *op) {
    Arena arena = {0};
    FilterName name;
    Status status = STATUS_OK;
    // With a node out of reach, each filter would take a whole timeout.
    for (size_t i = 0; status != STATUS_UNAVAILABLE && next_to_review(op->front, &i, &name);) {
        status =
            cluster_op_describe(op, slice_of(name.text), &arena, &(FilterInfo){0}, &(Error){0});
    }
    arena_free(&arena);
}

Status front_top_hosts(Registry *base, Slice filter, Arena *arena, HostList *list, Error *error) {
    ClusterOp op;
    TRY(cluster_op_begin(base, &op, error));
    Status status = cluster_op_find(&op, filter, false, error);
    if (status == STATUS_OK) {
        status = host_counter_report(&op.filter->hosts, base->clock, arena, list, error);
        list->is_one_front_end = true;
    }
    return cluster_op_end(&op, status);
}

Status front_count(Registry *base, Slice filter, Counts *counts, Error *error) {
    ClusterOp op;
    PartitionStats total = {0};
    TRY(cluster_op_begin(base, &op, error));
    const Status status = cluster_op_collect_stats(&op, filter, &total, error);
    *counts = counts_of(&total);
    return cluster_op_end(&op, status);
}

Status front_get_filter(Registry *base, Slice filter, Arena *arena, FilterInfo *info,
                        Error *error) {
    ClusterOp op;
    TRY(cluster_op_begin(base, &op, error));
    return cluster_op_end(&op, cluster_op_describe(&op, filter, arena, info, error));
}

// While the catalog cannot be read, the filters that are known are listed with that problem, so
// that metrics and the status page go on working when they are most needed.
static Status list_known(FrontEnd *front, Status status, const Error *error, Arena *arena,
                         Buffer *list) {
    sharded_lock_write(&front->known_lock);
    for (size_t i = 0; i < front->known_count; i++) {
        listing_add(list, front->known[i]->incarnation.filter.text, status, NULL, error, arena);
    }
    sharded_unlock_write(&front->known_lock);
    return list->size > 0 ? STATUS_OK : status;
}

static Status list_filters(ClusterOp *op, Arena *arena, Buffer *list, Error *error) {
    Catalog catalog;
    const Status read = catalog_read(op->pipeline, arena, &catalog, error);
    if (read != STATUS_OK) {
        return list_known(op->front, read, error, arena, list);
    }
    for (size_t i = 0; i < catalog.filter_count; i++) {
        const char *name = catalog.filters[i].name;
        FilterInfo info;
        const Status status = cluster_op_describe(op, slice_of(name), arena, &info, error);
        listing_add(list, name, status, &info, error, arena);
    }
    return STATUS_OK;
}

Status front_list_filters(Registry *base, Arena *arena, FilterInfo **infos, size_t *count,
                          Error *error) {
    ClusterOp op;
    Buffer list = {0};
    TRY(cluster_op_begin(base, &op, error));
    TRY(cluster_op_end(&op, list_filters(&op, arena, &list, error)));
    return listing_finish(&list, arena, infos, count, error);
}

MemoryInfo front_memory(Registry *base) {
    FrontEnd *front = (FrontEnd *)base;
    MemoryInfo memory = {0};
    ClusterOp op;
    Error error;
    if (cluster_op_begin(base, &op, &error) == STATUS_OK) {
        cluster_op_end(&op, nodes_memory(op.pipeline, &memory, &error));
    }
    if (front->options.max_memory_bytes != 0) {
        memory.limit_bytes = MIN(memory.limit_bytes, front->options.max_memory_bytes);
    }
    sharded_lock_write(&front->known_lock);
    for (size_t i = 0; i < front->known_count; i++) {
        memory.retry_bytes += front->known[i]->retry_bytes;
        memory.early_evictions += front->known[i]->early_evictions;
    }
    sharded_unlock_write(&front->known_lock);
    return memory;
}

// One damaged filter does not keep the others from being flushed.
static Status collect_all(ClusterOp *op, Arena *arena, Error *error) {
    Catalog catalog;
    TRY(catalog_read(op->pipeline, arena, &catalog, error));
    for (size_t i = 0; i < catalog.filter_count; i++) {
        const Status status = cluster_op_collect_stats(op, slice_of(catalog.filters[i].name),
                                                       &(PartitionStats){0}, error);
        if (status == STATUS_UNAVAILABLE || status == STATUS_RESOURCE_EXHAUSTED) {
            return status;
        }
    }
    return STATUS_OK;
}

// Asking every partition finds the nodes that hold them now, even in the middle of a reshard.
Status front_flush(Registry *base, Slice filter, uint64_t *flushed, Error *error) {
    ClusterOp op;
    Arena arena = {0};
    *flushed = 0;
    TRY(cluster_op_begin(base, &op, error));
    Status status = filter.size > 0
                        ? cluster_op_collect_stats(&op, filter, &(PartitionStats){0}, error)
                        : collect_all(&op, &arena, error);
    if (status == STATUS_OK) {
        status = pipeline_await_replicas(op.pipeline, op.front->slow_timeout_ms, error);
    }
    arena_free(&arena);
    return cluster_op_end(&op, status);
}
