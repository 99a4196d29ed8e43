// A registry's background work: syncing, watching its files, expiry and automatic snapshots.
#include "uniqfilter/local/local.h"

enum {
    PERIOD_MS = 1000,
    // A round of syncs gets another thread each time that it has lasted this much longer.
    ADD_THREAD_AFTER_NS = 10 * 1000 * 1000,
};

// Failures are logged where they occur.
static void sync_filter(Filter *filter) {
    const Environment *environment = filter->environment;
    if (environment->data && environment->options.fsync == FSYNC_SECOND) {
        filter_flush(filter, &(uint64_t){0}, &(Error){0});
    } else {
        filter_check_files(filter, &(Error){0});
    }
    // This turns an idle rotating filter over, and has the monitor log a change of state.
    Arena arena = {0};
    filter_describe(filter, &arena, &(FilterInfo){0}, &(Error){0});
    arena_free(&arena);
}

// Takes filters until the round has none left. It needs the mutex, and lets go of it for each.
static void sync_remaining_filters(LocalRegistry *registry) {
    Syncer *syncer = &registry->syncer;
    while (syncer->has_work) {
        Filter *filter = syncer->cursor = registry_next(registry, syncer->cursor);
        syncer->has_work = filter != NULL;
        // A thread of an earlier round may still be waiting for it.
        if (filter && !atomic_exchange(&filter->is_syncing, true)) {
            filter_retain(filter);
            pthread_mutex_unlock(&syncer->mutex);
            sync_filter(filter);
            filter->is_syncing = false;
            filter_release(filter);
            pthread_mutex_lock(&syncer->mutex);
        }
    }
}

static void *run_sync_thread(void *context) {
    LocalRegistry *registry = context;
    Syncer *syncer = &registry->syncer;
    pthread_mutex_lock(&syncer->mutex);
    sync_remaining_filters(registry);
    syncer->thread_count--;
    pthread_cond_broadcast(&syncer->changed);
    pthread_mutex_unlock(&syncer->mutex);
    return NULL;
}

// Returns once some thread has taken each filter. A filter that is slow to lock or to sync keeps
// its thread, and others are added, so it delays no other filter.
static void start_syncs(LocalRegistry *registry) {
    Syncer *syncer = &registry->syncer;
    pthread_mutex_lock(&syncer->mutex);
    for (syncer->has_work = true; syncer->has_work;) {
        pthread_t thread;
        if (registry->environment.options.manual_maintenance ||
            pthread_create(&thread, NULL, run_sync_thread, registry) != 0) {
            sync_remaining_filters(registry);
            break;
        }
        pthread_detach(thread);
        syncer->thread_count++;
        const struct timespec deadline = monotonic_after_ns(ADD_THREAD_AFTER_NS);
        pthread_cond_clockwait(&syncer->changed, &syncer->mutex, CLOCK_MONOTONIC, &deadline);
    }
    pthread_mutex_unlock(&syncer->mutex);
}

static void sync_and_expire(void *context) {
    LocalRegistry *registry = context;
    Environment *environment = &registry->environment;
    start_syncs(registry);
    if (environment->data) {
        Error error;
        const bool is_lost = data_dir_check(environment->data, &error) != STATUS_OK;
        health_report(&registry->base.health, registry->base.logger, is_lost ? error.text : NULL);
    }
    reply_store_expire(&environment->replies);
}

static void save_due_filters(void *context) {
    LocalRegistry *registry = context;
    if (!registry->environment.data) {
        return;
    }
    for (Filter *filter = NULL; (filter = registry_next(registry, filter));) {
        Error error;
        pthread_mutex_lock(&filter->save_mutex);
        filter_save_hosts(filter, false);
        if (filter_checkpoint(filter, false, &error) != STATUS_OK) {
            log_error(registry->environment.options.logger, "%s", error.text);
        }
        pthread_mutex_unlock(&filter->save_mutex);
    }
}

void registry_maintain(Registry *registry) {
    sync_and_expire(registry);
    save_due_filters(registry);
}

Status maintenance_start(LocalRegistry *registry, Error *error) {
    TRY(ticker_start(&registry->syncer.ticker, PERIOD_MS, sync_and_expire, registry, error));
    return ticker_start(&registry->saver, PERIOD_MS, save_due_filters, registry, error);
}

void maintenance_stop(LocalRegistry *registry) {
    Syncer *syncer = &registry->syncer;
    ticker_stop(&registry->saver);
    ticker_stop(&syncer->ticker);
    pthread_mutex_lock(&syncer->mutex);
    while (syncer->thread_count > 0) {
        pthread_cond_wait(&syncer->changed, &syncer->mutex);
    }
    pthread_mutex_unlock(&syncer->mutex);
}
