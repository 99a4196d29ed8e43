// Turns a batch's inputs into keys and hashes, in memory that is reused from batch to batch.
#pragma once

#include "base/random.h"
#include "engines/engine_config.h"
#include "engines/hash.h"
#include "uniqfilter/batch.h"
#include "uniqfilter/definition.h"
#include "uniqfilter/links.h"

struct Workspace {
    CanonScratch *scratch;
    Arena group_keys; // The rewritten keys of the inputs that are being hashed.
    Arena arena;      // Holds the arrays below.

    Hash *hashes; // Of the valid inputs, in order.
    size_t hash_count;
    uint8_t *verdicts; // One for each hash, until workspace_answer spreads them over the inputs.
    Rejection *rejections;
    size_t rejection_count;
    uint64_t rejected_digest;
    size_t pattern_limit_hits; // Inputs for which a pattern was skipped.
    Timing timing; // Set by times_prepare. Its arrays are NULL unless the filter keeps times.

    Buffer key_lines; // The valid keys, one a line, if they were asked for.
    Buffer frame;     // For the batch's journal record.

    Links links;
    Random random; // For sampling hosts.
};

// INVALID_ARGUMENT or RESOURCE_EXHAUSTED if the batch is past a limit.
Status batch_check(const Batch *batch, Error *error);

Status workspace_hash(Workspace *workspace, const Definition *definition, const Batch *batch,
                      bool wants_key_lines, Error *error);

// Tells the batch that was just hashed from any other.
uint64_t workspace_digest(const Workspace *workspace, Operation operation, const Batch *batch);

// Completes the verdicts with INVALID, and points `answer` at them.
void workspace_answer(Workspace *workspace, Answer *answer);

Status workspace_keys(Workspace *workspace, const Definition *definition, const Batch *batch,
                      CanonicalKeys *keys, Error *error);
