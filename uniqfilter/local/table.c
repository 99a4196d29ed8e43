// The table of filters, and the calls that only read it.
#include "uniqfilter/local/local.h"

// The index of the first filter whose name is not below `name`. Needs lookup_lock.
static size_t lower_bound(const LocalRegistry *registry, const char *name) {
    size_t low = 0;
    for (size_t high = registry->filter_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (strcmp(registry->filters[middle]->name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool is_named(const LocalRegistry *registry, size_t index, const char *name) {
    return index < registry->filter_count && strcmp(registry->filters[index]->name, name) == 0;
}

Status registry_find(LocalRegistry *registry, Slice name, Filter **filter, Error *error) {
    FilterName resolved;
    TRY(filter_name_resolve(name, &resolved, error));
    const char *text = resolved.text;
    pthread_mutex_t *held = sharded_lock_read(&registry->environment.lookup_lock);
    const size_t index = lower_bound(registry, text);
    *filter = is_named(registry, index, text) ? filter_retain(registry->filters[index]) : NULL;
    pthread_mutex_unlock(held);
    return *filter ? STATUS_OK : error_set(error, STATUS_NOT_FOUND, "there is no filter %s", text);
}

Filter *registry_next(LocalRegistry *registry, Filter *previous) {
    const char *name = previous ? previous->name : "";
    pthread_mutex_t *held = sharded_lock_read(&registry->environment.lookup_lock);
    size_t index = lower_bound(registry, name);
    index += is_named(registry, index, name);
    Filter *next = index < registry->filter_count ? filter_retain(registry->filters[index]) : NULL;
    pthread_mutex_unlock(held);
    filter_release(previous);
    return next;
}

Status registry_new_filter(LocalRegistry *registry, const char *name, Filter **filter,
                           Error *error) {
    if (registry->base.data) {
        TRY(data_dir_check(registry->base.data, error));
    }
    if (registry->filter_count == REGISTRY_MAX_FILTERS) {
        return error_set(error, STATUS_RESOURCE_EXHAUSTED, "a server holds at most %d filters",
                         REGISTRY_MAX_FILTERS);
    }
    *filter = filter_allocate(&registry->environment, name);
    return *filter ? STATUS_OK : error_no_memory(error);
}

void registry_insert(LocalRegistry *registry, Filter *filter) {
    filter->profile_log = registry_profile_log(&registry->base, filter->name);
    sharded_lock_write(&registry->environment.lookup_lock);
    const size_t index = lower_bound(registry, filter->name);
    for (size_t i = registry->filter_count++; i > index; i--) {
        registry->filters[i] = registry->filters[i - 1];
    }
    registry->filters[index] = filter_retain(filter);
    sharded_unlock_write(&registry->environment.lookup_lock);
}

void registry_erase(LocalRegistry *registry, Filter *filter) {
    sharded_lock_write(&registry->environment.lookup_lock);
    for (size_t i = lower_bound(registry, filter->name) + 1; i < registry->filter_count; i++) {
        registry->filters[i - 1] = registry->filters[i];
    }
    registry->filter_count--;
    sharded_unlock_write(&registry->environment.lookup_lock);
    filter_release(filter);
}

Status local_apply(Registry *base, Operation operation, const Batch *batch, Workspace *workspace,
                   Answer *answer, Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    Filter *filter;
    TRY(registry_find(registry, batch->filter, &filter, error));
    const Status status = filter_apply(filter, operation, batch, workspace, answer, error);
    filter_release(filter);
    return status;
}

Status local_canonicalize(Registry *base, const Batch *batch, Workspace *workspace,
                          CanonicalKeys *keys, Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    Filter *filter;
    TRY(batch_check(batch, error));
    TRY(registry_find(registry, batch->filter, &filter, error));
    Status status = filter_check_served(filter, error);
    if (status == STATUS_OK) {
        Definition *definition = filter_retain_definition(filter);
        status = workspace_keys(workspace, definition, batch, keys, error);
        definition_release(definition);
    }
    filter_release(filter);
    return status;
}

Status local_count(Registry *base, Slice filter, Counts *counts, Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    Filter *found;
    TRY(registry_find(registry, filter, &found, error));
    const Status status = filter_counts(found, counts, error);
    filter_release(found);
    return status;
}

Status local_top_hosts(Registry *base, Slice filter, Arena *arena, HostList *list, Error *error) {
    Filter *found;
    TRY(registry_find((LocalRegistry *)base, filter, &found, error));
    const Status status = host_counter_report(&found->hosts, base->clock, arena, list, error);
    filter_release(found);
    return status;
}

Status local_get_filter(Registry *base, Slice filter, Arena *arena, FilterInfo *info,
                        Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    Filter *found;
    TRY(registry_find(registry, filter, &found, error));
    const Status status = filter_describe(found, arena, info, error);
    filter_release(found);
    return status;
}

Status local_list_filters(Registry *base, Arena *arena, FilterInfo **infos, size_t *count,
                          Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    Buffer list = {0};
    for (Filter *filter = NULL; (filter = registry_next(registry, filter));) {
        FilterInfo info;
        const Status status = filter_describe(filter, arena, &info, error);
        listing_add(&list, filter->name, status, &info, error, arena);
    }
    return listing_finish(&list, arena, infos, count, error);
}

MemoryInfo local_memory(Registry *base) {
    LocalRegistry *registry = (LocalRegistry *)base;
    Environment *environment = &registry->environment;
    const uint64_t reply_bytes = budget_used(&environment->replies.memory);
    return (MemoryInfo){
        .limit_bytes = environment->options.max_memory_bytes,
        .used_bytes = budget_used(&environment->memory) + reply_bytes,
        .retry_bytes = reply_bytes,
        .early_evictions = reply_store_early_evictions(&environment->replies),
    };
}
