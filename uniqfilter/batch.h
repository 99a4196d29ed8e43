// The UriUniqFilter contract's questions and answers, free of any transport.
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "engines/verdict.h"

enum {
    BATCH_MAX_URIS = 100000,
    BATCH_MAX_BYTES = 16 * 1024 * 1024, // Of the encoded message; the transport enforces it.
    BATCH_MAX_RESOLVED_BYTES = 32 * 1024 * 1024, // Of its URLs, once they have been given the base.
    BATCH_MAX_REQUEST_ID_BYTES = 64,
};

// A point in a filter's history, which each reply gives out and each batch brings back. See
// engines/seen_set/reply_cache.h.
typedef struct {
    uint64_t incarnation; // Tells these contents from any that they replaced, and from others'.
    int64_t time_ms;
    uint64_t term; // Of a cluster's masters; see cluster/net/topology.h. 0 on a single server.
} Position;

// A run of a batch's inputs that were found on one page.
typedef struct {
    Slice base; // Empty if they are absolute.
    size_t count;
} BatchPage;

// All of it is borrowed for the length of a call.
typedef struct {
    Slice filter; // Empty means "default".
    const Slice *inputs;
    size_t count;
    bool are_keys;          // The inputs are finished keys, to be used byte for byte.
    Slice base;             // If not empty, the inputs are links on the page that has this URL.
    const BatchPage *pages; // In place of a base.
    size_t page_count;
    Slice request_id;
    uint64_t resend_age_ms;
    bool has_position;
    Position position;
    uint64_t max_age_seconds;
    const int64_t *times; // For a Note: when each input was fetched, in Unix seconds.
    size_t time_count;
    bool must_not_wait; // See Answer.would_wait.
} Batch;

typedef struct {
    uint32_t index;
    const char *reason; // Static ASCII.
} Rejection;

// A promise that a batch's changes will be synced; see commit_wait.
typedef struct Commit Commit;

// The arrays belong to the Workspace that was used, and are valid until its next use.
typedef struct {
    const uint8_t *verdicts; // A Verdict for each input.
    const Rejection *rejections;
    size_t rejection_count;
    const Slice *resolved; // With a base or pages, each input's URL to fetch, if any. Or else NULL.
    // From a Contains on a filter that keeps times: each input's, in Unix seconds, or 0. Else NULL.
    const uint32_t *times;
    bool saturated;
    // The wire contract's Verdicts says what these three mean.
    Position position;
    bool stale;
    bool incomplete;
    // Set with a failure, if the batch had `must_not_wait` and its filter is busy. Nothing has
    // changed, and the batch should be applied again on a thread that can wait.
    bool would_wait;
    bool
        waits_for_node; // Not for its filter, so it need not queue behind the filter's other calls.
    // If not NULL, the answer may not be given out until commit_wait has succeeded.
    Commit *commit;
} Answer;

// The arrays belong to the Workspace that was used, and are valid until its next use.
typedef struct {
    const Slice *keys; // One for each input; empty where it was rejected. May hold any bytes.
    const Rejection *rejections;
    size_t rejection_count;
} CanonicalKeys;

// One thread's working memory, reused from batch to batch. Returns NULL when out of memory.
typedef struct Workspace Workspace;
Workspace *workspace_create(void);
void workspace_destroy(Workspace *workspace);
