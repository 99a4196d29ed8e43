// What a front end and the module say to each other. docs/cluster-protocol.md gives the layouts.
//
// Requests and decisions reach replicas and append-only files, so they are stored formats.
#pragma once

#include "engines/seen_set/cached_reply.h"
#include "engines/seen_set/seen_set.h"

#define COMMAND_APPLY "alreadyseen.apply"
#define COMMAND_REPLAY "alreadyseen.replay"
#define COMMAND_STATS "alreadyseen.stats"
#define COMMAND_SAVE "alreadyseen.save"
#define COMMAND_LOAD "alreadyseen.load"
#define COMMAND_SWAP "alreadyseen.swap"
#define COMMAND_BARRIER "alreadyseen.barrier"
#define COMMAND_COUNT_PARTITIONS "alreadyseen.census"

// The first word of the error for a key that holds no partition.
#define ERROR_NO_PARTITION "NOPARTITION"

// And for a request that was made by an older revision of the settings than the partition knows.
#define ERROR_OUTDATED "OUTDATED"

#define PARTITION_MAX_RETRY_BYTES ((uint32_t)2 << 20)

enum {
    // Rises when front ends come to send something that an older module refuses.
    MODULE_VERSION = 4,
    // Of requests. Version 1, which has no position, is still read.
    PROTOCOL_PLAIN = 2,
    PROTOCOL_VERSION = 3,      // Has extensions, and is used only for them.
    REQUEST_HEADER_BYTES = 47, // Without extensions.
    DECISION_VERSION = 1,
    TAG_BYTES = 8,
    REQUEST_FLAGS_AT = 2,
    REQUEST_MAX_HASHES = 100000,
    REPLY_HEADER_BYTES = 2,
    SWAP_MAX_FIELDS = 8,
};

// A request's flags. The first two are set in the encoded request, as it is sent.
enum {
    REQUEST_REPEATED = 1, // It may have arrived once already.
    REQUEST_OLD_TERM = 2, // A master or the revision has changed since its position.
    // It need not be replicated if all of its hashes are seen. Nodes are upgraded before front
    // ends, so the flag also shows that the replicas know COMMAND_REPLAY.
    REQUEST_MAY_STAY_LOCAL = 4,
    REQUEST_ALL_FLAGS = 7,
};

// One operation on a run of hashes. It carries all that decides the outcome, time included.
typedef struct {
    Operation operation;
    int64_t now_ms;
    uint64_t tag;           // Tells this batch from any other; 0 if it has no request id.
    uint64_t resend_age_ms; // 0 on a first try.
    uint64_t retention_ms;  // The limits on the partition's cached replies.
    uint32_t retry_bytes;
    int64_t position_ms; // 0 if it has none.
    bool is_of_old_term;
    bool may_stay_local;
    uint64_t revision;       // Of the filter's settings; 0 if they have never changed.
    WhenFull when_full;      // As of that revision.
    uint32_t partition_bits; // The filter has 2^bits partitions. Only sent with a revision.
    bool is_timed;           // It is for a filter that keeps times.
    uint64_t max_age_seconds;
    bool has_times; // Each hash is followed by a u32: when it was fetched.
    Slice hashes;
} RunRequest;

static inline size_t request_bytes_per_hash(const RunRequest *request) {
    return HASH_STORED_BYTES + (request->has_times ? sizeof(uint32_t) : 0);
}

static inline size_t request_hash_count(const RunRequest *request) {
    return request->hashes.size / request_bytes_per_hash(request);
}

// Whether the verdicts of its reply are followed by a u32 for each hash: when it was last marked.
static inline bool request_wants_times(const RunRequest *request) {
    return request->is_timed && request->operation == OPERATION_CONTAINS;
}

// Writes all but the hashes, which follow it.
void request_encode_header(const RunRequest *request, Buffer *out);

// Returns false if the bytes are not a request.
bool request_decode(Slice bytes, RunRequest *request);

// What a master made of a request, for replicas whose cached replies are not the same as its own.
typedef struct {
    uint32_t granted;
    int64_t reserved_ms;
    int64_t horizon_ms;
    SeenSetTotals totals; // The master's, after the request.
    CachedReply reply;    // With an empty key if none was cached.
    RunRequest request;   // With no tag, and only the hashes that the replicas must apply.
} Decision;

// Room for the hashes with their times and verdicts, and ample room for the rest.
enum { DECISION_MAX_BYTES = REQUEST_MAX_HASHES * (HASH_STORED_BYTES + 5) + 1024 };

void decision_encode(const Decision *decision, Buffer *out);

// Returns false if the bytes are not a decision. Its slices point into them.
bool decision_decode(Slice bytes, Decision *decision);

// A reply is these flags, the partition's load as a percentage, and a verdict for each hash.
enum {
    REPLY_SATURATED = 1,
    REPLY_REPEATED = 2, // The verdicts are those of an earlier try.
    REPLY_LATE = 4,     // A resend whose first reply, if there was one, may have been evicted.
    // Nothing was changed. In place of the verdicts comes an i64: a position that is not stale.
    REPLY_STALE = 8,
    // Nothing was marked, because the request is of an old term. Its unseen URIs are UNKNOWN.
    REPLY_UNMARKED = 16,
};

// Each field can be added up over a filter's partitions.
typedef struct {
    int64_t count; // Below 0 if false positives have been forgotten.
    uint64_t added;
    uint64_t duplicates;
    uint64_t load;
    uint64_t saturated;
    uint64_t forgotten;
    uint64_t memory_bytes;
    uint64_t retry_bytes;
    uint64_t early_evictions;
    double fill_ratio;
    double error_rate;
} PartitionStats;

void stats_encode(const PartitionStats *stats, Buffer *out);

// Adds encoded statistics to `total`. Returns false if they are malformed.
bool stats_accumulate(Slice bytes, PartitionStats *total);
