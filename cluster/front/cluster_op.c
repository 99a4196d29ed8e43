// The definitions that a front end remembers, and one call's hold on them.
#include <stdlib.h>

#include "base/macros.h"
#include "cluster/front/front_end.h"

Status shared_filter_create(FrontEnd *front, Slice entry, SharedFilter **out, Error *error) {
    SharedFilter *filter = calloc(1, sizeof *filter);
    if (!filter) {
        return error_no_memory(error);
    }
    filter->references = 1;
    pthread_mutex_init(&filter->hosts.mutex, NULL);
    pthread_mutex_init(&filter->monitor.mutex, NULL);
    buffer_append(&filter->entry, entry.data, entry.size);
    Arena arena = {0};
    FilterSpec spec;
    Status status = filter->entry.failed
                        ? error_no_memory(error)
                        : entry_decode(entry, &filter->incarnation, &arena, &spec, error);
    if (status == STATUS_OK) {
        status = definition_create(&spec, &filter->definition, error);
    }
    arena_free(&arena);
    if (status != STATUS_OK) {
        shared_filter_release(filter);
        return status;
    }
    filter->profile_log = registry_profile_log(&front->base, filter->incarnation.filter.text);
    *out = filter;
    return STATUS_OK;
}

void shared_filter_release(SharedFilter *filter) {
    if (filter && --filter->references == 0) {
        definition_release(filter->definition);
        host_counter_destroy(&filter->hosts);
        pthread_mutex_destroy(&filter->monitor.mutex);
        buffer_free(&filter->entry);
        free(filter);
    }
}

// Needs known_lock. Returns known_count if there is none.
static size_t index_of(const FrontEnd *front, const char *name) {
    size_t index = 0;
    while (index < front->known_count &&
           strcmp(front->known[index]->incarnation.filter.text, name) != 0) {
        index++;
    }
    return index;
}

// Needs known_lock.
static void forget_at(FrontEnd *front, size_t index) {
    shared_filter_release(front->known[index]);
    front->known[index] = front->known[--front->known_count];
}

SharedFilter *recall_filter(FrontEnd *front, const char *name) {
    pthread_mutex_t *held = sharded_lock_read(&front->known_lock);
    const size_t index = index_of(front, name);
    SharedFilter *filter = index < front->known_count ? front->known[index] : NULL;
    if (filter) {
        filter->references++;
    }
    pthread_mutex_unlock(held);
    return filter;
}

size_t recall_all_filters(FrontEnd *front, SharedFilter *filters[REGISTRY_MAX_FILTERS]) {
    pthread_mutex_t *held = sharded_lock_read(&front->known_lock);
    const size_t count = front->known_count;
    for (size_t i = 0; i < count; i++) {
        filters[i] = front->known[i];
        filters[i]->references++;
    }
    pthread_mutex_unlock(held);
    return count;
}

// A change of settings does not start the filter's metrics again.
static void inherit(SharedFilter *filter, SharedFilter *older) {
    for (size_t verdict = 0; verdict < VERDICT_LIMIT; verdict++) {
        filter->verdict_totals[verdict] = older->verdict_totals[verdict];
    }
    filter->is_settled = older->is_settled;
    filter->resends = older->resends;
    filter->late_resends = older->late_resends;
    filter->pattern_limit_hits = older->pattern_limit_hits;
    host_counter_move(&filter->hosts, &older->hosts);
    filter->least_position_ms = older->least_position_ms;
    filter->named_snapshot_unix_ms = older->named_snapshot_unix_ms;
}

// With NULL, forgets the name. Several threads may each bring the same change, so a filter inherits
// from the one that it replaces here, under the lock.
static void remember(FrontEnd *front, const char *name, SharedFilter *filter) {
    sharded_lock_write(&front->known_lock);
    const size_t index = index_of(front, name);
    if (index < front->known_count) {
        if (filter && filter->incarnation.id == front->known[index]->incarnation.id) {
            inherit(filter, front->known[index]);
        }
        forget_at(front, index);
    }
    if (filter && front->known_count < COUNT_OF(front->known)) {
        filter->references++;
        front->known[front->known_count++] = filter;
    }
    sharded_unlock_write(&front->known_lock);
}

bool shared_filter_is_named_by(SharedFilter *filter, Slice entry) {
    Incarnation incarnation;
    if (!incarnation_decode(&(Decoder){.rest = entry}, &incarnation) ||
        incarnation.id != filter->incarnation.id) {
        return false;
    }
    filter->is_outdated = !slice_equals(entry, buffer_slice(&filter->entry));
    return true;
}

bool shared_filter_is_in(SharedFilter *filter, const Catalog *catalog) {
    for (size_t i = 0; i < catalog->filter_count; i++) {
        if (shared_filter_is_named_by(filter, catalog->filters[i].entry)) {
            return true;
        }
    }
    return false;
}

void forget_stale_filters(FrontEnd *front, const Catalog *catalog) {
    sharded_lock_write(&front->known_lock);
    for (size_t i = front->known_count; i-- > 0;) {
        if (!shared_filter_is_in(front->known[i], catalog)) {
            forget_at(front, i);
        }
    }
    sharded_unlock_write(&front->known_lock);
}

Status cluster_op_begin(Registry *base, ClusterOp *op, Error *error) {
    *op = (ClusterOp){.front = (FrontEnd *)base};
    return router_borrow(op->front->router, &op->pipeline, error);
}

Status cluster_op_end(ClusterOp *op, Status status) {
    shared_filter_release(op->filter);
    router_return(op->front->router, op->pipeline);
    return status;
}

// Replaces `filter`, which may be NULL, unless it is the one that the catalog has.
static Status bring_up_to_date(ClusterOp *op, const char *name, SharedFilter **filter,
                               Error *error) {
    Slice entry;
    Status status = catalog_get(op->pipeline, name, &entry, error);
    if (status == STATUS_NOT_FOUND) {
        remember(op->front, name, NULL);
    }
    TRY(status);
    if (*filter && slice_equals(entry, buffer_slice(&(*filter)->entry))) {
        return STATUS_OK;
    }
    shared_filter_release(*filter);
    *filter = NULL;
    status = shared_filter_create(op->front, entry, filter, error);
    if (status != STATUS_OK) {
        return error_wrap(error, status, "filter %s cannot be served", name);
    }
    remember(op->front, name, *filter);
    return STATUS_OK;
}

Status cluster_op_find(ClusterOp *op, Slice filter, bool may_be_stale, Error *error) {
    FilterName name;
    TRY(filter_name_resolve(filter, &name, error));
    SharedFilter *found = recall_filter(op->front, name.text);
    const Status status = found && may_be_stale && !found->is_outdated
                              ? STATUS_OK
                              : bring_up_to_date(op, name.text, &found, error);
    if (status != STATUS_OK) {
        shared_filter_release(found);
        return status;
    }
    shared_filter_release(op->filter);
    op->filter = found;
    return STATUS_OK;
}

Status cluster_op_recheck(ClusterOp *op, bool *was_replaced, Error *error) {
    const Incarnation incarnation = op->filter->incarnation;
    TRY(cluster_op_find(op, slice_of(incarnation.filter.text), false, error));
    *was_replaced = op->filter->incarnation.id != incarnation.id;
    return STATUS_OK;
}

Status cluster_op_confirm_loss(ClusterOp *op, const Error *loss, bool *was_replaced, Error *error) {
    TRY(cluster_op_recheck(op, was_replaced, error));
    if (!*was_replaced && !atomic_exchange(&op->filter->is_damaged, true)) {
        log_error(op->front->base.logger, "DATA_LOSS: %s", loss->text);
    }
    return STATUS_OK;
}
