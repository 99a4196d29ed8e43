// Running hashes through a fingerprint engine. Thread-safe.
#pragma once

#include "engines/fingerprint/fingerprint_engine.h"

// Every operation reads a hash's time, which is 0 if it is absent, and may give it another.
typedef enum {
    ACTION_READ,
    ACTION_ADD,    // Now, unless it is seen.
    ACTION_RAISE,  // The given time, unless it has a later one.
    ACTION_LOWER,  // The given time, unless it has an earlier one.
    ACTION_REMOVE, // 0, if it is seen.
} Action;

typedef struct {
    Action action;
    uint8_t if_seen; // The verdict.
    uint32_t seen_from;
    const Hash *hashes;
    const uint32_t *times; // NULL means now.
    uint32_t *old_times;   // May be NULL.
    uint8_t *verdicts;
    int64_t count_change;
} Run;

// Takes up to RUN_MAX hashes. Each shard answers and grows as if they had come one by one.
void fingerprint_perform(FingerprintEngine *engine, Run run, size_t count);
