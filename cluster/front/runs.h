// Sends a hashed batch to its partitions, one run of hashes to each.
#pragma once

#include "cluster/front/front_end.h"
#include "uniqfilter/workspace.h"

typedef struct {
    uint64_t totals[VERDICT_LIMIT]; // Without repeated or stale replies.
    uint8_t flags;                  // The REPLY_ flags of any partition.
    uint8_t load_percent;           // Of the fullest.
    Status status;                  // Why some verdicts are UNKNOWN: DATA_LOSS before any other.
    Error cause;
    bool may_have_changed; // Some partition carried the batch out, or may have.
    bool is_in_doubt;      // So may one whose verdicts are UNKNOWN.
    bool is_outdated;      // Some partition knows a later revision of the settings.
} RunsOutcome;

// Whether the partitions will check the batch's position.
static inline bool uses_position(Operation operation, const Batch *batch) {
    return batch->has_position && batch->request_id.size > 0 && operation != OPERATION_CONTAINS;
}

// Binds a position's term to the revision, and unbinds it again. So under any other revision its
// term has ended, and the batch marks nothing: a change may have moved its hashes to partitions
// that have no record of an earlier try.
static inline uint64_t term_with_revision(uint64_t term, const SharedFilter *filter) {
    return term ^ filter->definition->spec.changes.revision;
}

// All but the hashes. Reads `workspace` only if the batch has a request id.
RunRequest runs_request(const ClusterOp *op, Operation operation, const Batch *batch,
                        const Workspace *workspace);

// Fills in the workspace's verdicts, with UNKNOWN for each partition that gave none. Fails only
// before anything has been sent.
Status runs_apply(ClusterOp *op, Operation operation, const Batch *batch, Workspace *workspace,
                  RunsOutcome *outcome, Error *error);
