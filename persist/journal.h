// The writing end of one filter's journal. Thread-safe.
//
// After a failed sync the kernel may have dropped the data and will not say so again. The journal
// is then broken: it refuses all work until a snapshot has made its files unnecessary.
#pragma once

#include "base/clock.h"
#include "persist/journal_file.h"

typedef struct Journal Journal;

// It has no file yet. If no record is acknowledged before it is synced, say so: a failed sync then
// truncates those records, so that a restart does not bring them back. NULL when out of memory.
Journal *journal_create(Clock *clock, bool acknowledges_after_sync);
void journal_destroy(Journal *journal);

// Takes over `file`, in which the next record follows `sequence`, and ends any broken state. All
// that was written before counts as synced. No append may be under way. With NULL, only closes its
// files.
void journal_attach(Journal *journal, JournalFile *file, uint64_t sequence);

// Sets disk space aside for a record of up to `size` bytes, so that a full disk shows before
// anything has changed. Follow it with journal_append or journal_cancel.
Status journal_reserve(Journal *journal, size_t size, Error *error);
void journal_cancel(Journal *journal, size_t reserved);

// Writes `frame`, which is FRAME_HEADER_BYTES of room and then a record of `changes` changes.
// Frames that arrive during one write go together in the next (a group commit), and fail together.
//
// After a failure every append fails until the caller, having rolled its changes back, calls
// journal_resume. So nobody else's answer can rest on them meanwhile.
Status journal_append(Journal *journal, Buffer *frame, size_t reserved, uint64_t changes,
                      Error *error);
void journal_resume(Journal *journal);

// How many records this process has appended. Pass it to journal_sync.
uint64_t journal_records_written(Journal *journal);

// Returns once that many records are on disk. Callers that overlap share one sync.
Status journal_sync(Journal *journal, uint64_t record_count, Error *error);

// Checks that the next start would find all that it needs in `folder`: the current file as it was
// written, and the journals back to a snapshot. If not, or if `data` itself is lost, fails with
// UNAVAILABLE, and so does every append until a later check succeeds. Waits for a sync under way.
Status journal_check_files(Journal *journal, const DataDir *data, const Path *folder, Error *error);

// Takes over `next` and goes on there, without a sync. No append may be under way, and journal_sync
// must have been called since the last roll. The next sync covers both files.
Status journal_roll(Journal *journal, JournalFile *next, Error *error);

// Ends the broken state, once a snapshot that was taken at the last roll is on disk.
void journal_supersede(Journal *journal);

typedef struct {
    uint64_t number;        // Of the current file.
    uint64_t sequence;      // Of the last record.
    uint64_t bytes_written; // Of records, by this process.
    uint64_t pending;       // Changes that are not yet synced.
    int64_t lag_ms;         // How long the oldest unsynced record has waited.
    bool is_fresh; // The current file came from a roll, has no record, and has failed no sync.
    bool is_broken;
    bool is_suspended; // Someone has yet to call journal_resume.
    bool is_failing;   // The last attempt to write failed, or files are missing.
} JournalState;

JournalState journal_state(Journal *journal);
