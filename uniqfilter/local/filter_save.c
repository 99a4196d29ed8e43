// Writing a filter's snapshots while it goes on serving.
#include "base/units.h"
#include "persist/file_set.h"
#include "uniqfilter/hosts_file.h"
#include "uniqfilter/local/filter_journal.h"
#include "uniqfilter/snapshot.h"

#define SMALLEST_JOURNAL_LIMIT (64 * MIB)

// A filter at one instant.
typedef struct {
    SnapshotPreface preface;
    SnapshotHeader header;
    uint64_t count;
    uint64_t replies_end;
    JournalState journal;
    uint64_t record_count;
} SnapshotPoint;

static Status engine_bytes(Filter *filter, uint64_t *bytes, Error *error) {
    TRY(filter_lock(filter, SHARED, error));
    const EngineStats stats = seen_set_stats(filter->set).engine;
    *bytes = stats.memory_bytes - stats.forgotten_bytes;
    filter_unlock(filter);
    return STATUS_OK;
}

static void set_writing_snapshot(Filter *filter, bool is_writing) {
    pthread_mutex_lock(&filter->snapshot_mutex);
    filter->is_writing_snapshot = is_writing;
    pthread_cond_broadcast(&filter->snapshot_written);
    pthread_mutex_unlock(&filter->snapshot_mutex);
}

void filter_await_snapshot(Filter *filter) {
    pthread_mutex_lock(&filter->snapshot_mutex);
    while (filter->is_writing_snapshot) {
        pthread_cond_wait(&filter->snapshot_written, &filter->snapshot_mutex);
    }
    pthread_mutex_unlock(&filter->snapshot_mutex);
}

// Needs the lock exclusively. With `next`, the journal goes on there.
static Status capture(Filter *filter, JournalFile *next, SnapshotPoint *point, Error *error) {
    const Definition *definition = filter->definition;
    if (filter->journal) {
        point->journal = journal_state(filter->journal);
        point->record_count = journal_records_written(filter->journal);
    }
    // Marks that are about to be rolled back must not be saved.
    if (point->journal.is_suspended || (point->journal.is_broken && filter->open_commits > 0)) {
        return error_set(error, STATUS_UNAVAILABLE, "a failed write is being undone; try again");
    }
    point->count = seen_set_stats(filter->set).count;
    point->preface.spec = definition->spec;
    point->preface.pages_lost = pages_lost_total(&filter->pages_lost, filter->set);
    point->header = (SnapshotHeader){
        .digest = definition->digest,
        .is_extended = definition->is_extended,
        .sequence = point->journal.sequence,
        .created_unix_ms = clock_wall_ms(filter->environment->options.clock),
    };
    point->replies_end = reply_cache_stats(filter->replies.cache).end;
    // A file that a failed attempt began, and that is still empty, will do again.
    const bool can_reuse =
        point->journal.is_fresh && point->journal.number > filter->checkpoints.number;
    // Half of what is free stays so, for forgets and for rolling back a failed write.
    TRY(seen_set_begin_snapshot(filter->set, budget_left(&filter->environment->memory) / 2, error));
    const Status status =
        next && !can_reuse ? journal_roll(filter->journal, next, error) : STATUS_OK;
    if (status == STATUS_OK) {
        set_writing_snapshot(filter, true);
    } else {
        seen_set_end_snapshot(filter->set);
    }
    return status;
}

// Whatever frees or clears the set needs save_mutex, so only the first step needs the lock.
static Status write_set(Filter *filter, JournalFile *next, SnapshotPoint *point,
                        BlockWriter *writer, Error *error) {
    TRY(filter_lock(filter, EXCLUSIVE, error));
    Status status = capture(filter, next, point, error);
    filter_unlock(filter);
    TRY(status);

    status = snapshot_write_preface(&point->preface, writer, error);
    if (status == STATUS_OK) {
        status = seen_set_write_snapshot(filter->set, writer, error);
    }
    if (status == STATUS_OK) {
        set_writing_snapshot(filter, false);
    }
    seen_set_end_snapshot(filter->set);
    set_writing_snapshot(filter, false);
    if (filter->journal) {
        // If this sync fails, batches in the snapshot are refused after all, so the snapshot is
        // void.
        Error cause;
        const Status synced = journal_sync(filter->journal, point->record_count, &cause);
        if (status == STATUS_OK && synced != STATUS_OK && !point->journal.is_broken) {
            *error = cause;
            status = filter_note_disk(filter, synced, error);
        }
    }
    return status;
}

// Leaves the snapshot in a new temporary file. Only the snapshot's headers are of use afterwards.
static Status write_to_temporary(Filter *filter, JournalFile *next, SnapshotPoint *point,
                                 File *file, Error *error) {
    Environment *environment = filter->environment;
    TRY(data_dir_create_temporary(environment->data, file, error));
    SnapshotWriter writer = snapshot_writer(file, environment->options.compress);
    Status status = write_set(filter, next, point, &writer.blocks, error);
    if (status == STATUS_OK && point->preface.has_replies) {
        status = replies_write(&filter->replies, point->replies_end, &writer.blocks, error);
    }
    if (status == STATUS_OK) {
        status = snapshot_writer_finish(&writer, &point->header, error);
    }
    snapshot_writer_free(&writer);
    if (status != STATUS_OK) {
        file_discard(file);
    }
    return status;
}

Status filter_write_snapshot(Filter *filter, File *file, SnapshotInfo *info, Error *error) {
    SnapshotPoint point = {0};
    TRY(write_to_temporary(filter, NULL, &point, file, error));
    info->count = point.count;
    info->size_bytes = point.header.size_bytes;
    info->created_unix_ms = point.header.created_unix_ms;
    return STATUS_OK;
}

Status filter_store(Filter *filter, Error *error) {
    Environment *environment = filter->environment;
    DataDir *data = environment->data;
    Checkpoints *checkpoints = &filter->checkpoints;
    SnapshotPoint point = {.preface.has_replies = true};
    File file;
    TRY(write_to_temporary(filter, NULL, &point, &file, error));
    TRY(file_set_start(data, filter->name, true, &file, point.header.digest, &checkpoints->number,
                       error));
    checkpoints->taken_unix_ms = point.header.created_unix_ms;
    checkpoints->last_attempt_ms = clock_monotonic_ms(environment->options.clock);

    const Path folder = data_dir_filter(data, filter->name);
    JournalFile first;
    filter->journal =
        journal_create(environment->options.clock, environment->options.fsync == FSYNC_ALWAYS);
    const Status status = filter->journal
                              ? journal_file_open(data->system, &folder, checkpoints->number,
                                                  point.header.digest, &first, error)
                              : error_no_memory(error);
    if (status != STATUS_OK) {
        data_dir_remove_filter(data, filter->name, &(Error){0});
        return status;
    }
    journal_attach(filter->journal, &first, point.header.sequence);
    return STATUS_OK;
}

// The snapshot before this one, and its journals, stay as a fallback.
static Status take_checkpoint(Filter *filter, SnapshotPoint *point, Error *error) {
    DataDir *data = filter->environment->data;
    const Definition *definition = filter->definition;
    const Path folder = data_dir_filter(data, filter->name);
    uint64_t number = journal_state(filter->journal).number + 1;
    JournalFile next;
    File file;
    TRY(filter_check_files(filter, error));
    TRY(journal_file_create(data, &folder, number, definition->digest, &next, error));
    const Status status = write_to_temporary(filter, &next, point, &file, error);
    file_discard(&next.file); // Unless the journal took it.
    TRY(status);
    if (filter_check_files(filter, error) != STATUS_OK) {
        file_discard(&file);
        return STATUS_UNAVAILABLE;
    }
    number = journal_state(filter->journal).number;
    TRY(data_dir_publish(data, &file, numbered_path(&folder, number, SNAPSHOT_SUFFIX).text, error));
    file_close(&file);

    if (point->journal.is_broken) {
        journal_supersede(filter->journal);
        filter_note_disk(filter, STATUS_OK, error);
    }
    // The next checkpoint removes whatever this one cannot.
    file_set_remove(data, filter->name, 0, filter->checkpoints.number, &(Error){0});
    filter->checkpoints.number = number;
    return STATUS_OK;
}

static bool is_checkpoint_due(Filter *filter, uint64_t memory_bytes, bool is_last) {
    const RegistryOptions *options = &filter->environment->options;
    const Checkpoints *checkpoints = &filter->checkpoints;
    const JournalState journal = journal_state(filter->journal);
    const uint64_t journal_bytes = journal.bytes_written - checkpoints->journal_origin;
    const bool is_urgent = journal.is_broken || checkpoints->is_wanted_now;
    if (is_last || (!is_urgent && journal_bytes == 0)) {
        return is_urgent || journal_bytes > 0;
    }
    const uint64_t waited_ms =
        (uint64_t)(clock_monotonic_ms(options->clock) - checkpoints->last_attempt_ms);
    if (checkpoints->failures_in_a_row > 0) {
        return waited_ms >= UINT64_C(500) << MIN(checkpoints->failures_in_a_row, 6);
    }
    // At twice the filter's size, snapshots add half as much again to what the journal writes.
    const uint64_t limit = options->journal_limit_bytes
                               ? options->journal_limit_bytes
                               : MAX(2 * memory_bytes, SMALLEST_JOURNAL_LIMIT);
    return is_urgent || journal_bytes >= limit ||
           (options->snapshot_interval_ms > 0 && waited_ms >= options->snapshot_interval_ms);
}

Status filter_checkpoint(Filter *filter, bool is_last, Error *error) {
    const RegistryOptions *options = &filter->environment->options;
    Checkpoints *checkpoints = &filter->checkpoints;
    uint64_t memory_bytes;
    if (engine_bytes(filter, &memory_bytes, error) != STATUS_OK ||
        !is_checkpoint_due(filter, memory_bytes, is_last)) {
        return STATUS_OK;
    }
    const int64_t started_ms = clock_monotonic_ms(options->clock);
    SnapshotPoint point = {.preface.has_replies = true};
    const Status status = take_checkpoint(filter, &point, error);
    checkpoints->last_attempt_ms = clock_monotonic_ms(options->clock);
    if (status != STATUS_OK) {
        checkpoints->failures++;
        checkpoints->failures_in_a_row++;
        return error_wrap(error, status, "cannot save filter %s", filter->name);
    }
    checkpoints->failures_in_a_row = 0;
    checkpoints->is_wanted_now = false;
    checkpoints->journal_origin = point.journal.bytes_written;
    checkpoints->taken_unix_ms = point.header.created_unix_ms;
    checkpoints->took_ms = MAX(checkpoints->last_attempt_ms - started_ms, 1);
    log_info(options->logger, "saved filter %s: %s URIs, %s, in %s", filter->name,
             format_count(point.count).text, format_bytes(point.header.size_bytes).text,
             format_duration((uint64_t)checkpoints->took_ms).text);
    return STATUS_OK;
}

static HostsFile hosts_file_of(const Filter *filter) {
    DataDir *data = filter->environment->data;
    return (HostsFile){data, path_of("%s/hosts", data_dir_filter(data, filter->name).text),
                       .clock = filter->environment->options.clock};
}

void filter_save_hosts(Filter *filter, bool is_last) {
    if (filter_check_served(filter, &(Error){0}) == STATUS_OK) {
        const HostsFile file = hosts_file_of(filter);
        hosts_file_save(&file, &filter->hosts, is_last);
    }
}

void filter_load_hosts(Filter *filter) {
    const HostsFile file = hosts_file_of(filter);
    hosts_file_load(&file, &filter->hosts, filter->definition);
}
