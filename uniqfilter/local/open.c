// The life of a registry: open, warm up, close.
#include <stdlib.h>

#include "uniqfilter/local/local.h"

static Status set_up(LocalRegistry *registry, Error *error) {
    Environment *environment = &registry->environment;
    RegistryOptions *options = &environment->options;
    options->allocator = options->allocator ? options->allocator : &registry->system_allocator;
    options->clock = options->clock ? options->clock : &registry->system_clock;
    options->file_system =
        options->file_system ? options->file_system : &registry->system_files.system;
    registry->base.clock = options->clock;
    registry->base.logger = options->logger;

    if (!kernel_choice_is_supported(options->kernel)) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "this processor cannot run the %s kernel",
                         kernel_choice_name(options->kernel));
    }
    budget_init(&environment->memory, options->allocator,
                options->max_memory_bytes ? options->max_memory_bytes : SIZE_MAX / 2);
    reply_store_init(
        &environment->replies, &environment->memory,
        options->retry_memory_bytes ? options->retry_memory_bytes : DEFAULT_RETRY_MEMORY,
        options->retry_retention_ms ? options->retry_retention_ms : DEFAULT_RETRY_RETENTION_MS,
        options->clock);
    if (options->data_dir) {
        TRY(data_dir_open(options->file_system, options->data_dir, &registry->data, error));
        environment->data = registry->base.data = &registry->data;
    }
    return STATUS_OK;
}

// Damage or a newer format takes out one filter. Anything else is the operator's to put right
// first.
static Status load_filter(LocalRegistry *registry, const char *name, Error *error) {
    Filter *filter;
    TRY(registry_new_filter(registry, name, &filter, error));
    Status status = filter_recover(filter, error);
    if (status == STATUS_OK) {
        filter_load_hosts(filter);
    } else if (status == STATUS_DATA_LOSS || status == STATUS_FAILED_PRECONDITION) {
        log_error(registry->environment.options.logger, "%s", error->text);
        status = STATUS_OK;
    }
    if (status == STATUS_OK) {
        registry_insert(registry, filter);
    }
    filter_release(filter);
    return status;
}

static Status load_stored_filters(LocalRegistry *registry, Error *error) {
    DataDir *data = registry->environment.data;
    Buffer names = {0};
    Status status = directory_list(data->system, data_dir_filters(data).text, &names, error);
    for (const char *name = NULL; status == STATUS_OK && (name = directory_next(&names, name));) {
        if (name_check(slice_of(name), "name", error) == STATUS_OK) {
            status = load_filter(registry, name, error);
        }
    }
    buffer_free(&names);
    return status;
}

static Status check_stored(LocalRegistry *registry, Filter *filter, const Declaration *declaration,
                           Error *error) {
    if (filter->problem_status != STATUS_OK) {
        const bool is_damaged = filter->problem_status == STATUS_DATA_LOSS;
        return is_damaged && declaration->reseed_if_damaged
                   ? registry_remove(registry, filter, error)
                   : STATUS_OK;
    }
    const Definition *definition = filter->definition;
    const Status status = filter_spec_match(&declaration->spec, &definition->spec, error);
    if (status != STATUS_OK &&
        !declaration_may_be_skipped(&registry->base, declaration, status, error)) {
        const Error difference = *error;
        return error_set(
            error, STATUS_FAILED_PRECONDITION,
            "filter %s is stored in %s with other settings: %s. Only `alreadyseen filter "
            "set` changes a filter. Leave that setting out to keep the filter, or "
            "start afresh with another filter name, another --data-dir, or "
            "`alreadyseen filter drop %s`",
            filter->name, registry->data.root.text, difference.text, filter->name);
    }
    return STATUS_OK;
}

static Status warm_up(LocalRegistry *registry, const Declaration *declarations, size_t count,
                      Error *error) {
    if (registry->environment.data) {
        TRY(load_stored_filters(registry, error));
    }
    // Every conflict comes out before anything is made.
    for (size_t i = 0; i < count; i++) {
        Filter *filter;
        if (registry_find(registry, slice_of(declared_name(&declarations[i])), &filter, error) ==
            STATUS_OK) {
            const Status status = check_stored(registry, filter, &declarations[i], error);
            filter_release(filter);
            TRY(status);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = declared_name(&declarations[i]);
        Filter *filter = NULL;
        const Status status = registry_find(registry, slice_of(name), &filter, error) == STATUS_OK
                                  ? STATUS_OK
                                  : registry_make(registry, &declarations[i], error);
        filter_release(filter);
        if (status != STATUS_OK &&
            !declaration_may_be_skipped(&registry->base, &declarations[i], status, error)) {
            return error_wrap(error, status, "cannot make filter %s", name);
        }
    }
    return STATUS_OK;
}

static Status local_warm_up(Registry *base, const Declaration *declarations, size_t count,
                            Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    pthread_mutex_lock(&registry->membership_mutex);
    const Status status = warm_up(registry, declarations, count, error);
    pthread_mutex_unlock(&registry->membership_mutex);
    if (status != STATUS_OK || registry->environment.options.manual_maintenance) {
        return status;
    }
    return maintenance_start(registry, error);
}

// Either a synced journal or a snapshot is enough to lose nothing.
static Status save_at_close(Filter *filter, Error *error) {
    const Status flushed = filter_flush(filter, &(uint64_t){0}, error);
    TRY(filter_check_files(filter, error));
    filter_save_hosts(filter, true);
    const Status saved = filter_checkpoint(filter, true, error);
    if (saved != STATUS_OK && flushed == STATUS_OK) {
        log_warning(filter->environment->options.logger, "%s; its journal holds every change",
                    error->text);
        return STATUS_OK;
    }
    return saved;
}

static Status local_close(Registry *base, Error *error) {
    LocalRegistry *registry = (LocalRegistry *)base;
    maintenance_stop(registry);
    Status status = STATUS_OK;
    for (size_t i = 0; i < registry->filter_count; i++) {
        Error cause;
        const Status saved =
            registry->environment.data ? save_at_close(registry->filters[i], &cause) : STATUS_OK;
        if (saved != STATUS_OK) {
            status = saved;
            *error = cause;
        }
        filter_release(registry->filters[i]);
    }
    data_dir_close(&registry->data);
    pthread_mutex_destroy(&registry->syncer.mutex);
    pthread_cond_destroy(&registry->syncer.changed);
    pthread_mutex_destroy(&registry->membership_mutex);
    sharded_lock_destroy(&registry->environment.lookup_lock);
    free(registry);
    return status;
}

static const Backend local_backend = {
    .warm_up = local_warm_up,
    .close = local_close,
    .apply = local_apply,
    .canonicalize = local_canonicalize,
    .count = local_count,
    .top_hosts = local_top_hosts,
    .get_filter = local_get_filter,
    .list_filters = local_list_filters,
    .memory = local_memory,
    .create_filter = local_create_filter,
    .change_filter = local_change_filter,
    .clear_filter = local_clear_filter,
    .drop_filter = local_drop_filter,
    .flush = local_flush,
    .has_declaration = local_has_declaration,
    .record_declarations = local_record_declarations,
    .find = local_find,
    .write_snapshot = local_write_snapshot,
    .snapshot = local_snapshot,
    .restore = local_restore,
    .import = local_import,
};

Status registry_open(const RegistryOptions *options, Registry **out, Error *error) {
    LocalRegistry *registry = malloc(sizeof *registry);
    if (!registry) {
        return error_no_memory(error);
    }
    *registry = (LocalRegistry){
        .base.backend = &local_backend,
        .environment = {.options = *options},
        .system_allocator = system_allocator(),
        .system_clock = system_clock(),
        .system_files = posix_file_system(),
        .syncer = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        .membership_mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    sharded_lock_init(&registry->environment.lookup_lock);
    const Status status = set_up(registry, error);
    if (status != STATUS_OK) {
        local_close(&registry->base, &(Error){0});
        return status;
    }
    *out = &registry->base;
    return STATUS_OK;
}
