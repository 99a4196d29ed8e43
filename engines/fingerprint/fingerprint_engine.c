// A fingerprint engine's operations.
#include "engines/fingerprint/fingerprint_engine.h"

#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "engines/fingerprint/run.h"
#include "engines/fingerprint/sizing.h"
#include "engines/fingerprint/stored.h"

// The earliest time that is at most `age` seconds ago, and within the window.
static uint32_t earliest_within(const FingerprintEngine *engine, uint64_t age) {
    const uint64_t window = engine->spec.window_seconds;
    const uint64_t least = MIN(age ? age : UINT64_MAX, window ? window : UINT64_MAX);
    return least < engine->now ? engine->now - (uint32_t)least : 1;
}

static void apply_timed(Engine *base, Operation operation, const Hash *hashes, size_t count,
                        const Timing *timing, uint8_t *verdicts) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    const Run run = {
        .action = operation == OPERATION_CONTAINS ? ACTION_READ
                  : operation == OPERATION_ADD    ? ACTION_ADD
                                                  : ACTION_RAISE,
        .if_seen = operation == OPERATION_ADD_FORCE ? VERDICT_FORCED : VERDICT_SEEN,
        .seen_from = earliest_within(engine, timing->max_age_seconds),
        .hashes = hashes,
        .times = timing->times,
        .old_times = timing->old_times,
        .verdicts = verdicts,
    };
    fingerprint_perform(engine, run, count);
}

static void contains(Engine *base, const Hash *hashes, size_t count, uint8_t *verdicts) {
    for (size_t done = 0; done < count; done += RUN_MAX) {
        apply_timed(base, OPERATION_CONTAINS, hashes + done, MIN(RUN_MAX, count - done),
                    &(Timing){0}, verdicts + done);
    }
}

static void add(Engine *base, const Hash *hashes, size_t count, bool force, uint64_t room,
                uint8_t *verdicts) {
    const Operation operation = force ? OPERATION_ADD_FORCE : OPERATION_ADD;
    if (room >= count) {
        apply_timed(base, operation, hashes, count, &(Timing){0}, verdicts);
        return;
    }
    // One at a time, so that the room goes to the first of them.
    for (size_t i = 0; i < count; i++) {
        contains(base, &hashes[i], 1, &verdicts[i]);
        if (verdicts[i] == VERDICT_NEW && room == 0) {
            verdicts[i] = VERDICT_FULL;
        } else {
            apply_timed(base, operation, &hashes[i], 1, &(Timing){0}, &verdicts[i]);
            room -= verdicts[i] == VERDICT_NEW;
        }
    }
}

static void set_times(Engine *base, Action action, const Hash *hashes, const uint32_t *times,
                      size_t count) {
    for (size_t done = 0; done < count; done += RUN_MAX) {
        uint8_t verdicts[RUN_MAX];
        const Run run = {action, .hashes = hashes + done, .times = times ? times + done : NULL,
                         .verdicts = verdicts};
        fingerprint_perform((FingerprintEngine *)base, run, MIN(RUN_MAX, count - done));
    }
}

static void undo_timed(Engine *base, const Hash *hashes, const uint32_t *old_times, size_t count) {
    set_times(base, ACTION_LOWER, hashes, old_times, count);
}

static bool remove_each(Engine *base, const Hash *hashes, size_t count, uint8_t *verdicts) {
    FingerprintEngine *engine = (FingerprintEngine *)base;
    uint32_t *times = NULL;
    if (engine->spec.keep_times && count > 0) {
        free(engine->removed_times);
        times = engine->removed_times = malloc(count * sizeof *times);
        if (!times) {
            return false;
        }
    }
    for (size_t done = 0; done < count; done += RUN_MAX) {
        const Run run = {ACTION_REMOVE,
                         VERDICT_FORGOTTEN,
                         earliest_within(engine, 0),
                         hashes + done,
                         .old_times = times ? times + done : NULL,
                         .verdicts = verdicts + done};
        fingerprint_perform(engine, run, MIN(RUN_MAX, count - done));
    }
    for (size_t i = 0, removed = 0; times && i < count; i++) {
        if (verdicts[i] == VERDICT_FORGOTTEN) {
            times[removed++] = times[i];
        }
    }
    return true;
}

// Shards never shrink, so the room is still there.
static void undo_remove(Engine *base, const Hash *hashes, size_t count) {
    set_times(base, ACTION_RAISE, hashes, ((FingerprintEngine *)base)->removed_times, count);
}

static uint64_t load(const Engine *base) {
    return ((const FingerprintEngine *)base)->count;
}

static EngineStats stats(const Engine *base) {
    const FingerprintEngine *engine = (const FingerprintEngine *)base;
    const uint64_t count = engine->count;
    const uint32_t kept_bits = engine->spec.fingerprint_bits - engine->partition_bits;
    return (EngineStats){
        .count = (int64_t)count,
        .load = count,
        .memory_bytes = engine->memory_bytes,
        .bookkeeping_bytes = sizeof *engine + stripe_count(engine) * sizeof(Stripe) +
                             engine->shard_count * (sizeof(Shard) + sizeof(Shard *)),
        .fill_ratio = MIN((double)count / (double)MAX(engine->slot_count, 1), 1),
        .error_rate = ldexp((double)count, -(int)kept_bits),
    };
}

static Engine *create(const EngineConfig *config, uint64_t slice) {
    return (Engine *)fingerprint_create(config, 0, slice);
}

const EngineOps fingerprint_ops = {
    .create = create,
    .destroy = fingerprint_destroy,
    .admit = fingerprint_admit,
    .add = add,
    .contains = contains,
    .remove = remove_each,
    .undo_remove = undo_remove,
    .apply_timed = apply_timed,
    .undo_timed = undo_timed,
    .advance = fingerprint_advance,
    .clear = fingerprint_clear,
    .load = load,
    .stats = stats,
    .begin_snapshot = fingerprint_begin_snapshot,
    .write_snapshot = fingerprint_write_snapshot,
    .end_snapshot = fingerprint_end_snapshot,
    .describe_stored = fingerprint_describe_stored,
    .read_stored = fingerprint_read_stored,
};

const EngineType fingerprint_engine = {
    .kind = ENGINE_FINGERPRINT,
    .name = "fingerprint",
    .grows = true,
    .has_fingerprints = true,
    .plan = fingerprint_plan,
    .most_uris = fingerprint_most_uris,
    .ops = &fingerprint_ops,
    .partitions = &fingerprint_partition_ops,
};
