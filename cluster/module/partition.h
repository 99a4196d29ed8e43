// What one key holds: a SeenSet over a share of a filter's hashes, and its reply cache.
// It knows nothing of the host. Not thread-safe.
//
// Most requests of a crawl find all of their hashes seen. Their replies are cached, so that a late
// copy cannot undo a Forget, but replicating them would triple a replica's work. So they stay
// *local* to the master, under a *reservation* that it has replicated first: a time that no local
// request's position is later than. Whoever takes the partition over may lack the replies for those
// positions, and treats them as evicted. A wrong clock only makes more requests stale.
#pragma once

#include "base/allocator.h"
#include "base/status.h"
#include "cluster/protocol.h"

typedef struct Partition Partition;

// Checks every byte of `payload`. `allocator` must outlive the partition.
Status partition_load(Slice payload, Allocator *allocator, Partition **out, Error *error);
Status partition_save(const Partition *partition, Buffer *out, Error *error);
void partition_destroy(Partition *partition);

// Makes stale the positions of all requests that `older` answered, since their replies go with it.
// Takes over its revision and its reservation too.
void partition_supersede(Partition *partition, const Partition *older);

// Whether an allocation succeeds is the one thing that a request does not decide. So a master goes
// by its own limits and counts what it allowed, and its replicas allow just that many.
typedef struct {
    bool is_dictated; // By a master, whose limits then stand for this node's.
    uint32_t count;
} Grants;

// What a replica must do to follow.
typedef enum {
    REPLICATE_NOTHING,
    REPLICATE_TIME, // partition_stats, at the same time.
    REPLICATE_REQUEST,
    REPLICATE_REQUEST_WITH_GRANTS,
    REPLICATE_DECISION, // partition_replay. It takes the place of the last two under a reservation.
} Replication;

typedef struct {
    Slice reply; // Empty if there was no memory, as to forget with.
    Replication replication;
    uint32_t granted;
    bool is_outdated; // The request was refused for its revision.
} Outcome;

// Working memory, which a reply and a decision point into. One serves any number of partitions in
// turn.
typedef struct {
    Hash hashes[REQUEST_MAX_HASHES];
    char tag[TAG_BYTES];
    char packed[REQUEST_MAX_HASHES / 4];
    uint32_t times[REQUEST_MAX_HASHES]; // Those that a Note gives, or that a Contains finds.
    uint8_t reply[REPLY_HEADER_BYTES + REQUEST_MAX_HASHES * (1 + sizeof(uint32_t))];
    Decision decision; // Set with REPLICATE_DECISION.
    char unseen[REQUEST_MAX_HASHES * HASH_STORED_BYTES];
} Scratch;

Outcome partition_apply(Partition *partition, const RunRequest *request, Grants grants,
                        Scratch *scratch);

// Does what a master did, without asking the reply cache, which may differ from the master's.
// The outcome's reply is empty if it could not.
Outcome partition_replay(Partition *partition, const Decision *decision, Scratch *scratch);

// Also lets time pass.
Replication partition_stats(Partition *partition, int64_t now_ms, PartitionStats *stats);

// All that it occupies, bookkeeping included.
size_t partition_bytes(const Partition *partition);
