// The writing end of one filter's journal.
#include "persist/journal.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/macros.h"
#include "persist/format.h"

#define SMALLEST_RESERVE_STEP (4 * KIB)
#define LARGEST_RESERVE_STEP MIB

// How far the journal has come.
typedef struct {
    uint64_t records; // By this process. Unlike the sequence, it never goes back.
    uint64_t changes;
    uint64_t sequence;
} WriteCounts;

// A record that waits to be written. It lives on its caller's stack.
typedef struct Append Append;
struct Append {
    Buffer *frame;
    FrameHeader header;
    uint64_t changes;
    uint64_t promised;
    Error *error;
    Status status;
    bool is_done;
    STAILQ_ENTRY(Append) link;
};

typedef STAILQ_HEAD(, Append) AppendQueue;

struct Journal {
    Clock *clock;
    bool acknowledges_after_sync;
    // Held through a sync, and to close a file. Taken before `mutex`.
    pthread_mutex_t sync_mutex;
    pthread_mutex_t mutex; // Guards the rest.
    AppendQueue waiting;
    bool is_writing; // A thread has let go of the mutex, to write at the end of `current`.
    bool is_paused;  // A sync waits for that write, and no other may begin.
    pthread_cond_t write_ended;
    JournalFile current;
    JournalFile previous;   // Open from a roll until the next sync.
    uint64_t allocated;     // Disk space is set aside up to this offset.
    uint64_t promised;      // Bytes reserved and not yet appended.
    bool has_partial_write; // A failed write may have left a part of its frames.
    bool is_fresh;
    WriteCounts written;
    WriteCounts synced;
    uint64_t bytes_written;
    int64_t unsynced_since_ms;
    size_t suspensions;
    bool is_broken;
    bool lacks_files; // As of the last journal_check_files.
    Status failure;   // Of the last attempt to write, with its cause below.
    Error cause;
};

Journal *journal_create(Clock *clock, bool acknowledges_after_sync) {
    Journal *journal = malloc(sizeof *journal);
    if (journal) {
        *journal = (Journal){
            .clock = clock,
            .acknowledges_after_sync = acknowledges_after_sync,
            .sync_mutex = PTHREAD_MUTEX_INITIALIZER,
            .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
            .waiting = STAILQ_HEAD_INITIALIZER(journal->waiting),
            .write_ended = PTHREAD_COND_INITIALIZER,
        };
    }
    return journal;
}

// Gives back the space that was set aside past the end.
static void trim_and_close(JournalFile *file) {
    if (file->file.system) {
        file_truncate(&file->file, file->size, &(Error){0});
        file_close(&file->file);
    }
}

static void close_files(Journal *journal) {
    if (journal->lacks_files) {
        // It may now hold someone else's bytes.
        file_close(&journal->current.file);
    }
    trim_and_close(&journal->previous);
    trim_and_close(&journal->current);
}

void journal_destroy(Journal *journal) {
    if (journal) {
        close_files(journal);
        pthread_mutex_destroy(&journal->sync_mutex);
        pthread_mutex_destroy(&journal->mutex);
        pthread_cond_destroy(&journal->write_ended);
        free(journal);
    }
}

static void take_file(Journal *journal, JournalFile *file) {
    journal->current = *file;
    journal->current.synced_size = file->size;
    journal->allocated = file->size;
    journal->is_fresh = false;
    journal->has_partial_write = false;
    *file = (JournalFile){0};
}

void journal_attach(Journal *journal, JournalFile *file, uint64_t sequence) {
    pthread_mutex_lock(&journal->sync_mutex);
    pthread_mutex_lock(&journal->mutex);
    close_files(journal);
    journal->is_broken = false;
    journal->lacks_files = false;
    journal->failure = STATUS_OK;
    if (file) {
        take_file(journal, file);
    }
    journal->written.sequence = sequence;
    journal->synced = journal->written;
    pthread_mutex_unlock(&journal->mutex);
    pthread_mutex_unlock(&journal->sync_mutex);
}

static Status refusal(const Journal *journal, Error *error) {
    *error = journal->cause;
    return journal->failure == STATUS_RESOURCE_EXHAUSTED ? STATUS_RESOURCE_EXHAUSTED
                                                         : STATUS_UNAVAILABLE;
}

// Whether a write may be tried. If not, `cause` says why.
static bool is_writable(const Journal *journal) {
    return !journal->is_broken && !journal->lacks_files && journal->suspensions == 0;
}

static Status preallocate(Journal *journal, uint64_t end) {
    const File *file = &journal->current.file;
    if (journal->has_partial_write && !journal->is_writing) {
        // Reserving did not foresee the last failure. Try a write, so that a lasting fault does not
        // fill the filter with batches that have to be rolled back.
        TRY(file_write(file, end - 1, SLICE("\0"), &journal->cause));
        TRY(file_truncate(file, journal->current.size, &journal->cause));
        journal->has_partial_write = false;
        journal->allocated = journal->current.size;
    }
    if (end <= journal->allocated) {
        return STATUS_OK;
    }
    // The step grows with the file, so that filters with few changes take little of the disk.
    const uint64_t step =
        MIN(MAX(journal->current.size, SMALLEST_RESERVE_STEP), LARGEST_RESERVE_STEP);
    // A nearly full disk may have room for the record but not for a whole step.
    uint64_t size = end - journal->allocated + step;
    if (file_reserve(file, journal->allocated, size, &journal->cause) != STATUS_OK) {
        size -= step;
        TRY(file_reserve(file, journal->allocated, size, &journal->cause));
    }
    journal->allocated += size;
    return STATUS_OK;
}

// A record's frame, and the sync mark that may follow it.
static uint64_t space_for(size_t record_size) {
    return record_size + 2 * (uint64_t)FRAME_HEADER_BYTES;
}

Status journal_reserve(Journal *journal, size_t size, Error *error) {
    pthread_mutex_lock(&journal->mutex);
    bool is_granted = is_writable(journal);
    if (is_granted) {
        const Status status =
            preallocate(journal, journal->current.size + journal->promised + space_for(size));
        is_granted = status == STATUS_OK;
        journal->failure = is_granted ? journal->failure : status;
    }
    journal->promised += is_granted ? space_for(size) : 0;
    const Status status = is_granted ? STATUS_OK : refusal(journal, error);
    pthread_mutex_unlock(&journal->mutex);
    return status;
}

void journal_cancel(Journal *journal, size_t reserved) {
    pthread_mutex_lock(&journal->mutex);
    journal->promised -= space_for(reserved);
    pthread_mutex_unlock(&journal->mutex);
}

// Numbers the frames, and writes them with one call. A frame that is alone is not copied.
static Status write_frames(const File *file, uint64_t offset, uint64_t sequence, Append *first,
                           Error *error) {
    const bool is_alone = !STAILQ_NEXT(first, link);
    Buffer joined = {0};
    for (Append *each = first; each; each = STAILQ_NEXT(each, link)) {
        each->header.sequence = ++sequence;
        frame_header_encode(each->header, each->frame->data);
        if (!is_alone) {
            buffer_append(&joined, each->frame->data, each->frame->size);
        }
    }
    const Slice bytes = buffer_slice(is_alone ? first->frame : &joined);
    const Status status =
        joined.failed ? error_no_memory(error) : file_write(file, offset, bytes, error);
    buffer_free(&joined);
    return status;
}

// Lets go of the mutex meanwhile. A failed write can leave whole frames, which are cut off so that
// a replay does not bring back changes that were rolled back.
static void write_group(Journal *journal, Append *first) {
    const File *file = &journal->current.file;
    const uint64_t offset = journal->current.size;
    const uint64_t sequence = journal->written.sequence;
    const bool follows_failure = journal->has_partial_write;
    journal->is_writing = true;
    pthread_mutex_unlock(&journal->mutex);

    Error cause;
    Status status = follows_failure ? file_truncate(file, offset, &cause) : STATUS_OK;
    if (status == STATUS_OK) {
        status = write_frames(file, offset, sequence, first, &cause);
    }
    if (status != STATUS_OK) {
        file_truncate(file, offset, &(Error){0});
    }

    pthread_mutex_lock(&journal->mutex);
    journal->is_writing = false;
    journal->failure = status;
    if (status != STATUS_OK) {
        journal->cause = cause;
        journal->has_partial_write = true;
    }
}

static void count_written(Journal *journal, const Append *append) {
    if (journal->written.records == journal->synced.records) {
        journal->unsynced_since_ms = clock_monotonic_ms(journal->clock);
    }
    journal->written =
        (WriteCounts){journal->written.records + 1, journal->written.changes + append->changes,
                      append->header.sequence};
    journal->current.size += append->frame->size;
    journal->bytes_written += append->frame->size;
    journal->is_fresh = false;
}

// Writes or refuses every record that waits, on behalf of their callers.
static void finish_waiting(Journal *journal) {
    Append *first = STAILQ_FIRST(&journal->waiting);
    STAILQ_INIT(&journal->waiting);
    bool is_written = is_writable(journal);
    if (is_written) {
        write_group(journal, first);
        is_written = journal->failure == STATUS_OK;
    }
    for (Append *each = first; each; each = STAILQ_NEXT(each, link)) {
        if (is_written) {
            count_written(journal, each);
        } else {
            journal->suspensions++;
            each->status = refusal(journal, each->error);
        }
        journal->promised -= each->promised;
        each->is_done = true;
    }
    pthread_cond_broadcast(&journal->write_ended);
}

Status journal_append(Journal *journal, Buffer *frame, size_t reserved, uint64_t changes,
                      Error *error) {
    Append append = {.frame = frame,
                     .header.size = (uint32_t)(frame->size - FRAME_HEADER_BYTES),
                     .changes = changes,
                     .promised = space_for(reserved),
                     .error = error};
    append.header.checksum = checksum_of(frame->data + FRAME_HEADER_BYTES, append.header.size, 0);

    pthread_mutex_lock(&journal->mutex);
    STAILQ_INSERT_TAIL(&journal->waiting, &append, link);
    while (!append.is_done && (journal->is_writing || journal->is_paused)) {
        pthread_cond_wait(&journal->write_ended, &journal->mutex);
    }
    if (!append.is_done) {
        finish_waiting(journal);
    }
    pthread_mutex_unlock(&journal->mutex);
    return append.status;
}

void journal_resume(Journal *journal) {
    pthread_mutex_lock(&journal->mutex);
    journal->suspensions--;
    pthread_mutex_unlock(&journal->mutex);
}

uint64_t journal_records_written(Journal *journal) {
    pthread_mutex_lock(&journal->mutex);
    const uint64_t record_count = journal->written.records;
    pthread_mutex_unlock(&journal->mutex);
    return record_count;
}

static void truncate_unsynced(JournalFile *file) {
    if (file->file.system) {
        file->size = file->synced_size;
        file_truncate(&file->file, file->size, &(Error){0});
    }
}

// `sealed` is the file that the failed sync took out of `previous`.
static void mark_broken(Journal *journal, JournalFile *sealed, Status status, const Error *cause) {
    journal->is_broken = true;
    journal->is_fresh = false;
    journal->failure = status;
    journal->cause = *cause;
    if (journal->acknowledges_after_sync) {
        truncate_unsynced(&journal->current);
        truncate_unsynced(&journal->previous);
        truncate_unsynced(sealed);
    }
}

// Needs both mutexes. On return, nothing is being written.
static void await_write(Journal *journal) {
    journal->is_paused = true;
    while (journal->is_writing) {
        pthread_cond_wait(&journal->write_ended, &journal->mutex);
    }
    journal->is_paused = false;
    pthread_cond_broadcast(&journal->write_ended);
}

// Without its mark, damage to the records that were synced would only be taken for a torn tail.
static void write_sync_mark(Journal *journal) {
    char mark[FRAME_HEADER_BYTES];
    frame_header_encode((FrameHeader){.sequence = journal->synced.sequence}, mark);
    const bool is_written = file_write(&journal->current.file, journal->current.size,
                                       (Slice){mark, sizeof mark}, &journal->cause) == STATUS_OK;
    journal->current.size += is_written ? sizeof mark : 0;
    journal->has_partial_write |= !is_written;
}

// Called with both mutexes. Lets go of the inner one meanwhile, so that appends go on.
static void sync_files(Journal *journal, JournalFile *sealed) {
    const WriteCounts target = journal->written;
    const int64_t started_ms = clock_monotonic_ms(journal->clock);
    const JournalFile current = journal->current;
    pthread_mutex_unlock(&journal->mutex);

    Error cause;
    Status status = STATUS_OK;
    if (sealed->file.system) {
        // Gives back the space that was set aside past its end.
        status = file_truncate(&sealed->file, sealed->size, &cause);
        status = status == STATUS_OK ? file_sync(&sealed->file, &cause) : status;
    }
    if (status == STATUS_OK) {
        status = file_sync(&current.file, &cause);
    }

    pthread_mutex_lock(&journal->mutex);
    await_write(journal);
    if (status != STATUS_OK) {
        mark_broken(journal, sealed, status, &cause);
        return;
    }
    const bool has_rolled = journal->current.number != current.number;
    (has_rolled ? &journal->previous : &journal->current)->synced_size = current.size;
    journal->synced = target;
    journal->unsynced_since_ms = started_ms;
    write_sync_mark(journal);
}

Status journal_sync(Journal *journal, uint64_t record_count, Error *error) {
    pthread_mutex_lock(&journal->sync_mutex);
    pthread_mutex_lock(&journal->mutex);
    JournalFile sealed = journal->previous;
    journal->previous = (JournalFile){0};
    if (!journal->is_broken && (record_count > journal->synced.records || sealed.file.system)) {
        sync_files(journal, &sealed);
    }
    const Status status =
        record_count > journal->synced.records ? refusal(journal, error) : STATUS_OK;
    pthread_mutex_unlock(&journal->mutex);
    pthread_mutex_unlock(&journal->sync_mutex);
    file_close(&sealed.file);
    return status;
}

// Needs sync_mutex, which keeps `current` open and the files before it from being trimmed.
static Status find_files(const JournalFile *current, const Path *folder, Error *error) {
    FileSystem *system = current->file.system;
    if (file_check_in_place(&current->file, error) == STATUS_NOT_FOUND) {
        return STATUS_UNAVAILABLE;
    }
    uint64_t size;
    if (file_size(&current->file, &size, error) == STATUS_OK && size < current->synced_size) {
        return error_set(error, STATUS_UNAVAILABLE, "%s was overwritten or truncated",
                         current->file.path.text);
    }
    for (uint64_t number = current->number;; number--) {
        const Path snapshot = numbered_path(folder, number, SNAPSHOT_SUFFIX);
        if (path_exists(system, snapshot.text)) {
            return STATUS_OK;
        }
        if (number == 1 ||
            !path_exists(system, numbered_path(folder, number - 1, JOURNAL_SUFFIX).text)) {
            return error_set(error, STATUS_UNAVAILABLE, "%s was removed", snapshot.text);
        }
    }
}

Status journal_check_files(Journal *journal, const DataDir *data, const Path *folder,
                           Error *error) {
    pthread_mutex_lock(&journal->sync_mutex);
    pthread_mutex_lock(&journal->mutex);
    const JournalFile current = journal->current;
    pthread_mutex_unlock(&journal->mutex);

    Status status = data_dir_check(data, error);
    if (status == STATUS_OK && current.file.system &&
        find_files(&current, folder, error) != STATUS_OK) {
        const Error cause = *error;
        status = error_set(error, STATUS_UNAVAILABLE,
                           "%s while the server ran. Move it back, or save the filter with "
                           "`alreadyseen export`, restart the server and import it",
                           cause.text);
    }

    pthread_mutex_lock(&journal->mutex);
    journal->lacks_files = status != STATUS_OK;
    if (journal->lacks_files) {
        journal->cause = *error;
    }
    pthread_mutex_unlock(&journal->mutex);
    pthread_mutex_unlock(&journal->sync_mutex);
    return status;
}

Status journal_roll(Journal *journal, JournalFile *next, Error *error) {
    pthread_mutex_lock(&journal->mutex);
    // Recovery would take a partial write for the journal's torn end, and drop the files after it.
    const Status status = journal->has_partial_write && !journal->is_broken
                              ? file_truncate(&journal->current.file, journal->current.size, error)
                              : STATUS_OK;
    if (status == STATUS_OK) {
        journal->previous = journal->current;
        take_file(journal, next);
        journal->is_fresh = true;
    }
    pthread_mutex_unlock(&journal->mutex);
    return status;
}

void journal_supersede(Journal *journal) {
    pthread_mutex_lock(&journal->mutex);
    journal->is_broken = false;
    journal->failure = STATUS_OK;
    journal->synced = journal->written;
    pthread_mutex_unlock(&journal->mutex);
}

JournalState journal_state(Journal *journal) {
    pthread_mutex_lock(&journal->mutex);
    const bool is_behind = journal->written.records > journal->synced.records;
    const JournalState state = {
        .number = journal->current.number,
        .sequence = journal->written.sequence,
        .bytes_written = journal->bytes_written,
        .pending = journal->written.changes - journal->synced.changes,
        .lag_ms = is_behind ? clock_monotonic_ms(journal->clock) - journal->unsynced_since_ms : 0,
        .is_fresh = journal->is_fresh,
        .is_broken = journal->is_broken,
        .is_suspended = journal->suspensions > 0,
        .is_failing = journal->failure != STATUS_OK || journal->lacks_files,
    };
    pthread_mutex_unlock(&journal->mutex);
    return state;
}
