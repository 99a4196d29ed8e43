// One named filter: its life, locking and description.
#include "uniqfilter/local/filter.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"

static void *allocate_contents(Allocator *self, size_t size) {
    const Filter *filter = (Filter *)self;
    Budget *memory = &filter->environment->memory;
    reply_store_make_room(&filter->environment->replies, size);
    return filter->may_overdraw ? budget_overdraw(memory, size)
                                : allocator_allocate(&memory->allocator, size);
}

static void release_contents(Allocator *self, void *memory, size_t size) {
    allocator_release(&((Filter *)self)->environment->memory.allocator, memory, size);
}

Filter *filter_allocate(Environment *environment, const char *name) {
    Filter *filter = malloc(sizeof *filter);
    if (!filter) {
        return NULL;
    }
    *filter = (Filter){
        .allocator = {allocate_contents, release_contents},
        .environment = environment,
        .references = 1,
        .save_mutex = PTHREAD_MUTEX_INITIALIZER,
        // Otherwise a steady stream of adds would keep a forget or a snapshot out for ever.
        .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .problem_status = STATUS_UNAVAILABLE,
        .problem = {"the filter is not loaded"},
        .hosts.mutex = PTHREAD_MUTEX_INITIALIZER,
        .monitor.mutex = PTHREAD_MUTEX_INITIALIZER,
        .pages_lost.mutex = PTHREAD_MUTEX_INITIALIZER,
        .snapshot_mutex = PTHREAD_MUTEX_INITIALIZER,
        .snapshot_written = PTHREAD_COND_INITIALIZER,
    };
    if (!replies_open(&filter->replies, &environment->replies)) {
        free(filter);
        return NULL;
    }
    snprintf(filter->name, sizeof filter->name, "%s", name);
    return filter;
}

Filter *filter_retain(Filter *filter) {
    filter->references++;
    return filter;
}

void filter_release(Filter *filter) {
    if (!filter || --filter->references > 0) {
        return;
    }
    seen_set_destroy(filter->set);
    replies_close(&filter->replies);
    journal_destroy(filter->journal);
    definition_release(filter->definition);
    pthread_mutex_destroy(&filter->save_mutex);
    pthread_rwlock_destroy(&filter->lock);
    host_counter_destroy(&filter->hosts);
    pthread_mutex_destroy(&filter->monitor.mutex);
    pthread_mutex_destroy(&filter->pages_lost.mutex);
    pthread_mutex_destroy(&filter->snapshot_mutex);
    pthread_cond_destroy(&filter->snapshot_written);
    free(filter);
}

Status check_memory(Environment *environment, const char *name, uint64_t needed, uint64_t freed,
                    Error *error) {
    const Budget *memory = &environment->memory;
    const uint64_t kept = budget_used(memory) - freed;
    const uint64_t left = memory->limit - MIN(kept, memory->limit);
    if (needed <= left) {
        return STATUS_OK;
    }
    return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                     "filter %s needs %s of memory, and --max-memory (%s) leaves %s", name,
                     format_bytes(needed).text, format_bytes(environment->memory.limit).text,
                     format_bytes(left).text);
}

Status filter_define(Filter *filter, const FilterSpec *spec, Error *error) {
    FilterSpec named = *spec;
    named.name = filter->name;
    Definition *definition;
    TRY(definition_create(&named, &definition, error));
    filter_set_definition(filter, definition);
    return STATUS_OK;
}

void filter_set_definition(Filter *filter, Definition *definition) {
    sharded_lock_write(&filter->environment->lookup_lock);
    Definition *replaced = filter->definition;
    filter->definition = definition;
    sharded_unlock_write(&filter->environment->lookup_lock);
    definition_release(replaced);
}

Definition *filter_retain_definition(Filter *filter) {
    pthread_mutex_t *held = sharded_lock_read(&filter->environment->lookup_lock);
    Definition *definition = definition_retain(filter->definition);
    pthread_mutex_unlock(held);
    return definition;
}

Status filter_start_empty(Filter *filter, const FilterSpec *spec, Error *error) {
    Environment *environment = filter->environment;
    const uint64_t needed = engine_plan(&spec->engine, 1).initial_bytes;
    TRY(check_memory(environment, filter->name, needed, 0, error));
    TRY(filter_define(filter, spec, error));

    const int64_t now_ms = clock_wall_ms(environment->options.clock);
    const SeenSetConfig config =
        filter_set_config(spec, environment->options.kernel, &filter->allocator);
    filter->set = seen_set_create(&config, (Epoch){0, now_ms});
    if (!filter->set) {
        return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                         "filter %s needs %s of memory, which the system refuses", filter->name,
                         format_bytes(needed).text);
    }
    reply_cache_raise_horizon(filter->replies.cache, reply_store_now_ms(&environment->replies));
    filter->problem_status = STATUS_OK;
    return STATUS_OK;
}

void filter_unload(Filter *filter, Status status, const Error *problem) {
    filter->problem_status = status;
    filter->problem = *problem;
    seen_set_destroy(filter->set);
    filter->set = NULL;
    replies_reset(&filter->replies, NULL);
    if (filter->journal) {
        journal_attach(filter->journal, NULL, 0);
    }
}

static Epoch due_epoch(const Filter *filter) {
    return seen_set_due_epoch(filter->set, clock_wall_ms(filter->environment->options.clock));
}

static bool is_up_to_date(const Filter *filter) {
    return epoch_equals(due_epoch(filter), seen_set_epoch(filter->set));
}

static void advance(Filter *filter) {
    const Epoch current = seen_set_epoch(filter->set);
    const Epoch due = due_epoch(filter);
    if (due.number == current.number && due.start_ms < current.start_ms) {
        log_warning(filter->environment->options.logger,
                    "filter %s: the clock has gone back by %s, so %s", filter->name,
                    format_duration((uint64_t)current.start_ms - (uint64_t)due.start_ms).text,
                    seen_set_spec(filter->set)->keep_times ? "its URLs keep the ages that they had"
                                                           : "its current slice starts again");
    }
    seen_set_advance(filter->set, due);
}

static Status lock_if_served(Filter *filter, LockMode mode, Error *error) {
    (mode == SHARED ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&filter->lock);
    const Status status = filter->problem_status;
    if (status != STATUS_OK) {
        *error = filter->problem;
        filter_unlock(filter);
    }
    return status;
}

Status filter_lock(Filter *filter, LockMode mode, Error *error) {
    if (mode == SHARED) {
        TRY(lock_if_served(filter, SHARED, error));
        if (is_up_to_date(filter)) {
            return STATUS_OK;
        }
        filter_unlock(filter);
    }
    // A caller that asked to share keeps the exclusive lock, this once.
    TRY(lock_if_served(filter, EXCLUSIVE, error));
    advance(filter);
    return STATUS_OK;
}

bool filter_try_lock_shared(Filter *filter) {
    if (pthread_rwlock_tryrdlock(&filter->lock) != 0) {
        return false;
    }
    const bool is_ready = filter->problem_status == STATUS_OK && is_up_to_date(filter);
    if (!is_ready) {
        filter_unlock(filter);
    }
    return is_ready;
}

void filter_unlock(Filter *filter) {
    pthread_rwlock_unlock(&filter->lock);
}

Status filter_check_served(Filter *filter, Error *error) {
    TRY(lock_if_served(filter, SHARED, error));
    filter_unlock(filter);
    return STATUS_OK;
}

void filter_note_marks(Filter *filter, uint64_t fresh, uint64_t full) {
    pages_lost_count(&filter->pages_lost, filter->set, fresh + full);
    if (full > 0) {
        const FilterSpec *spec = &filter->definition->spec;
        const bool is_at_capacity = spec->when_full == WHEN_FULL_REFUSE &&
                                    !engine_grows(&spec->engine) &&
                                    seen_set_load(filter->set) >= spec->engine.capacity;
        monitor_note_refusal(&filter->monitor,
                             is_at_capacity ? FULL_CAUSE_CAPACITY : FULL_CAUSE_MEMORY);
    }
}

static Counts counts_of(Filter *filter) {
    const SeenSetStats stats = seen_set_stats(filter->set);
    return (Counts){
        .count = stats.count,
        .added = stats.added,
        .duplicates = stats.duplicates,
        .pending = filter->journal ? journal_state(filter->journal).pending : 0,
    };
}

Status filter_counts(Filter *filter, Counts *counts, Error *error) {
    TRY(filter_lock(filter, SHARED, error));
    *counts = counts_of(filter);
    filter_unlock(filter);
    return STATUS_OK;
}

static StorageInfo storage_of(Filter *filter) {
    if (!filter->journal) {
        return (StorageInfo){0};
    }
    const Checkpoints *checkpoints = &filter->checkpoints;
    const uint64_t origin = checkpoints->journal_origin;
    const JournalState journal = journal_state(filter->journal);
    return (StorageInfo){
        .durable = true,
        .failing = journal.is_failing,
        .journal_bytes = journal.bytes_written - origin,
        .journal_lag_ms = journal.lag_ms,
        .snapshot_unix_ms = checkpoints->taken_unix_ms,
        .snapshot_took_ms = checkpoints->took_ms,
        .snapshot_failures = checkpoints->failures,
        .snapshots_failing = checkpoints->failures_in_a_row > 0,
    };
}

Status filter_describe(Filter *filter, Arena *arena, FilterInfo *info, Error *error) {
    TRY(filter_lock(filter, SHARED, error));
    const SeenSet *set = filter->set;
    const Definition *definition = filter->definition;
    const EngineStats stats = seen_set_stats(set).engine;
    *info = (FilterInfo){
        .spec = definition->spec,
        .counts = counts_of(filter),
        .memory_bytes = stats.memory_bytes,
        .forgotten = stats.forgotten,
        .forgotten_sites = sites_count(definition->spec.changes.sites),
        .load = stats.load,
        .fill_ratio = stats.fill_ratio,
        .estimated_error_rate = stats.error_rate,
        .estimated_pages_lost = pages_lost_total(&filter->pages_lost, set),
        .saturated = seen_set_is_saturated(set),
        .activity = {.resends = filter->resends,
                     .late_resends = filter->late_resends,
                     .pattern_limit_hits = filter->pattern_limit_hits},
        .storage = storage_of(filter),
        .named_snapshot_unix_ms = filter->named_snapshot_unix_ms,
    };
    const Environment *environment = filter->environment;
    const uint64_t free_bytes = budget_left(&environment->memory);
    monitor_review(&filter->monitor, info, stats.memory_bytes - stats.forgotten_bytes + free_bytes,
                   environment->options.clock, environment->options.logger);
    const bool is_whole = filter_spec_copy(&definition->spec, arena, &info->spec);
    filter_unlock(filter);
    for (size_t verdict = 0; verdict < VERDICT_LIMIT; verdict++) {
        info->activity.verdicts[verdict] = filter->verdict_totals[verdict];
    }
    return is_whole ? STATUS_OK : error_no_memory(error);
}
