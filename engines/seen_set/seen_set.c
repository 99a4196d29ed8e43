// The contract on hashes, over any engine.
#include <stdlib.h>

#include "base/macros.h"
#include "engines/overflow/overflow.h"
#include "engines/seen_set/internal.h"

static void take_when_full(SeenSet *set, WhenFull when_full) {
    const bool applies =
        when_full == WHEN_FULL_GROW ? set->spec.has_overflow : !engine_grows(&set->spec);
    set->when_full = applies && when_full != WHEN_FULL_UNSPECIFIED ? when_full : WHEN_FULL_WARN;
    set->grows = engine_grows(&set->spec) || set->when_full == WHEN_FULL_GROW;
    if (set->spec.has_overflow) {
        overflow_switch(set->engine, set->grows);
    }
}

SeenSet *seen_set_around(Engine *engine, const EngineSpec *spec, const SeenSetConfig *config,
                         Epoch epoch) {
    SeenSet *set = engine ? aligned_alloc(_Alignof(SeenSet), sizeof *set) : NULL;
    if (set) {
        *set = (SeenSet){engine, *spec, config->engine.allocator, .epoch = epoch};
        take_when_full(set, config->when_full);
    } else if (engine) {
        engine->ops->destroy(engine);
    }
    return set;
}

SeenSet *seen_set_create(const SeenSetConfig *config, Epoch epoch) {
    const EngineSpec *spec = &config->engine.spec;
    Engine *engine = engine_type_for(spec)->ops->create(&config->engine, epoch.number);
    return seen_set_around(engine, spec, config, epoch);
}

void seen_set_destroy(SeenSet *set) {
    if (set) {
        set->engine->ops->destroy(set->engine);
        free(set);
    }
}

const EngineSpec *seen_set_spec(const SeenSet *set) {
    return &set->spec;
}

WhenFull seen_set_when_full(const SeenSet *set) {
    return set->when_full;
}

bool seen_set_switch_when_full(SeenSet *set, WhenFull when_full, uint32_t partition_bits) {
    if (when_full == WHEN_FULL_GROW && !set->spec.has_overflow && engine_can_overflow(&set->spec)) {
        const EngineConfig config = {set->spec, .allocator = set->allocator};
        Engine *engine = overflow_around(set->engine, &config, partition_bits);
        if (!engine) {
            return false;
        }
        set->engine = engine;
        set->spec.has_overflow = true;
    }
    take_when_full(set, when_full);
    return true;
}

uint64_t seen_set_revision(const SeenSet *set) {
    return set->revision;
}

void seen_set_revise(SeenSet *set, uint64_t revision) {
    set->revision = revision;
}

SeenSetStats seen_set_stats(const SeenSet *set) {
    SeenSetStats stats = {.engine = set->engine->ops->stats(set->engine)};
    stats.count = (uint64_t)MAX(stats.engine.count, 0);
    // In this order, `duplicates` never seems to exceed `added`.
    stats.duplicates = set->duplicates;
    stats.added = set->added;
    return stats;
}

uint64_t seen_set_load(const SeenSet *set) {
    return set->engine->ops->load(set->engine);
}

bool seen_set_is_saturated(const SeenSet *set) {
    return !set->grows && seen_set_load(set) > set->spec.capacity;
}

static uint64_t room_left(const SeenSet *set) {
    if (set->when_full != WHEN_FULL_REFUSE) {
        return UINT64_MAX;
    }
    const uint64_t load = seen_set_load(set);
    return load < set->spec.capacity ? set->spec.capacity - load : 0;
}

Admission seen_set_admit(SeenSet *set, size_t count) {
    const uint64_t admitted = atomic_fetch_add(&set->admitted, count) + count;
    const EngineOps *ops = set->engine->ops;
    const Admission admission = ops->admit ? ops->admit(set->engine, admitted) : ADMIT_AT_ONCE;
    const uint64_t room = room_left(set);
    const bool may_cross_limit = room > 0 && admitted > room;
    return may_cross_limit && admission != ADMIT_AFTER_SNAPSHOT ? ADMIT_EXCLUSIVELY : admission;
}

void seen_set_dismiss(SeenSet *set, size_t count) {
    set->admitted -= count;
}

void seen_set_mark(SeenSet *set, Operation operation, const Hash *hashes, size_t count,
                   uint8_t *verdicts) {
    for (size_t done = 0; done < count; done += RUN_MAX) {
        set->engine->ops->add(set->engine, hashes + done, MIN(RUN_MAX, count - done),
                              operation == OPERATION_ADD_FORCE, room_left(set), verdicts + done);
    }
}

void seen_set_contains(SeenSet *set, const Hash *hashes, size_t count, uint8_t *verdicts) {
    set->engine->ops->contains(set->engine, hashes, count, verdicts);
}

// How far the set's time has run ahead of the clock, by the clock's going back.
static int64_t lead_seconds(const SeenSet *set) {
    return (int64_t)set->epoch.number - set->epoch.start_ms / 1000;
}

static uint32_t shifted(uint32_t time, int64_t seconds) {
    return (uint32_t)MIN(MAX(time + seconds, 1), UINT32_MAX);
}

static void report_times(const SeenSet *set, uint32_t *times, size_t count) {
    const uint64_t window = set->spec.window_seconds;
    for (size_t i = 0; i < count; i++) {
        const bool is_gone = times[i] == 0 || (window > 0 && times[i] + window < set->epoch.number);
        times[i] = is_gone ? 0 : shifted(times[i], -lead_seconds(set));
    }
}

void seen_set_apply_timed(SeenSet *set, Operation operation, const Hash *hashes, size_t count,
                          const Timing *timing, uint8_t *verdicts) {
    for (size_t done = 0; done < count; done += RUN_MAX) {
        const size_t size = MIN(RUN_MAX, count - done);
        uint32_t times[RUN_MAX];
        for (size_t i = 0; timing->times && i < size; i++) {
            const uint32_t time = timing->times[done + i];
            times[i] = time == 0 ? UINT32_MAX : shifted(time, lead_seconds(set));
        }
        const Timing run = {timing->max_age_seconds, timing->times ? times : NULL,
                            timing->old_times ? timing->old_times + done : NULL};
        set->engine->ops->apply_timed(set->engine, operation, hashes + done, size, &run,
                                      verdicts + done);
    }
    if (operation == OPERATION_CONTAINS && timing->old_times) {
        report_times(set, timing->old_times, count);
    }
}

void seen_set_roll_back_times(SeenSet *set, const Hash *hashes, const uint32_t *old_times,
                              size_t count) {
    set->engine->ops->undo_timed(set->engine, hashes, old_times, count);
}

bool seen_set_forget(SeenSet *set, const Hash *hashes, size_t count, uint8_t *verdicts) {
    return set->engine->ops->remove(set->engine, hashes, count, verdicts);
}

bool seen_set_roll_back(SeenSet *set, Operation operation, const Hash *hashes, size_t count) {
    if (operation == OPERATION_FORGET) {
        set->engine->ops->undo_remove(set->engine, hashes, count);
        return true;
    }
    for (size_t done = 0; done < count; done += RUN_MAX) {
        uint8_t verdicts[RUN_MAX];
        if (!seen_set_forget(set, hashes + done, MIN(RUN_MAX, count - done), verdicts)) {
            return false;
        }
    }
    return true;
}

unsigned seen_set_changing_verdicts(const SeenSet *set, Operation operation) {
    if (operation == OPERATION_FORGET) {
        return 1U << VERDICT_FORGOTTEN;
    }
    // A Note brings a time forward. A late one's SEEN has been turned into UNKNOWN.
    if (operation == OPERATION_NOTE && set->spec.keep_times) {
        return 1U << VERDICT_NEW | 1U << VERDICT_SEEN | 1U << VERDICT_UNKNOWN;
    }
    return 1U << VERDICT_NEW | (engine_has_clock(&set->spec) ? 1U << VERDICT_FORCED : 0);
}

void seen_set_tally(SeenSet *set, uint64_t added, uint64_t duplicates) {
    set->added += added;
    if (duplicates > 0) {
        set->duplicates += duplicates;
    }
}

SeenSetTotals seen_set_totals(const SeenSet *set) {
    return (SeenSetTotals){set->added, set->duplicates};
}

void seen_set_restore_totals(SeenSet *set, SeenSetTotals totals) {
    set->added = totals.added;
    set->duplicates = totals.duplicates;
}

Epoch seen_set_epoch(const SeenSet *set) {
    return set->epoch;
}

Epoch seen_set_due_epoch(const SeenSet *set, int64_t now_ms) {
    const bool must_stay = set->is_in_snapshot && !set->spec.keep_times;
    return must_stay ? set->epoch : epoch_at(&set->spec, set->epoch, now_ms);
}

void seen_set_advance(SeenSet *set, Epoch epoch) {
    if (epoch.number != set->epoch.number) {
        set->engine->ops->advance(set->engine, epoch.number);
    }
    set->epoch = epoch;
}

void seen_set_clear(SeenSet *set) {
    set->engine->ops->clear(set->engine);
    set->added = 0;
    set->duplicates = 0;
}

Status seen_set_begin_snapshot(SeenSet *set, uint64_t spare_bytes, Error *error) {
    Buffer header = {0};
    header_start_encode(set->epoch, set->added, set->duplicates, &header);
    const Status status =
        set->engine->ops->begin_snapshot(set->engine, spare_bytes, &header, error);
    if (status != STATUS_OK) {
        buffer_free(&header);
        return status;
    }
    set->snapshot_header = header;
    set->is_in_snapshot = true;
    return STATUS_OK;
}

Status seen_set_write_snapshot(SeenSet *set, BlockWriter *writer, Error *error) {
    TRY(write_block(writer, &set->snapshot_header, error));
    return set->engine->ops->write_snapshot(set->engine, writer, error);
}

void seen_set_end_snapshot(SeenSet *set) {
    set->engine->ops->end_snapshot(set->engine);
    buffer_free(&set->snapshot_header);
    set->is_in_snapshot = false;
}
