// A run is sorted by stripe, so that each lock is taken once. Its hashes are located and prefetched
// well before they are visited, across the ends of stripes, so a thread holds a few locks at a
// time.
#include "engines/fingerprint/run.h"

#include "base/macros.h"

enum {
    MAX_STRIPES = 1 << STRIPE_BITS,
    PREFETCH_AHEAD = 16,
    // More page walks overlap when prefetches come together, but a long burst is partly dropped.
    PREFETCH_BURST = 4,
};

// ---- One hash

// Where a hash would be. It holds while its stripe is locked and its shard does not grow.
typedef struct {
    Shard *shard;
    CuckooProbe probe;
    uint16_t index; // In the run.
    bool ends_stripe;
} Located;

ALWAYS_INLINE void locate(const FingerprintEngine *engine, const Stripe *stripe, const Run *run,
                          uint16_t index, Located *located) {
    const Hash hash = run->hashes[index];
    located->shard = shard_in(engine, stripe, hash.high);
    const Cuckoo *table = &located->shard->table;
    located->probe = cuckoo_probe(table, cuckoo_entry(table, hash, 0));
    located->index = index;
}

static inline uint32_t new_time(const FingerprintEngine *engine, const Run *run, size_t i,
                                uint32_t time) {
    const uint32_t given = run->times ? MIN(run->times[i], engine->now) : engine->now;
    switch (run->action) {
    case ACTION_ADD:
        return time >= run->seen_from ? time : given;
    case ACTION_RAISE:
        return given >= engine->kept_from ? MAX(time, given) : time;
    case ACTION_LOWER:
        return MIN(time, given);
    case ACTION_REMOVE:
        return time >= run->seen_from ? 0 : time;
    default:
        return time;
    }
}

static inline void count_entry(const FingerprintEngine *engine, const Shard *shard, Run *run,
                               uint32_t time, int64_t change) {
    if (time >= engine->kept_from) {
        run->count_change += change;
        if (engine->step_seconds > 0) {
            *step_count(engine, stripe_of(engine, shard->start), time) += (uint64_t)change;
        }
    }
}

// Unless it `makes_room`, returns false for a hash that cannot simply take a free slot, or that
// would take one of the `reserved` slots that earlier hashes may need.
ALWAYS_INLINE bool visit(FingerprintEngine *engine, Run *run, const Located *located,
                         size_t reserved, bool makes_room) {
    const size_t i = located->index;
    Shard *shard = located->shard;
    Cuckoo *table = &shard->table;
    CuckooSlot slot = {0};
    const bool is_there = cuckoo_find(table, &located->probe, &slot);
    const uint32_t before = is_there ? cuckoo_time(table, slot) : 0;
    uint32_t after = new_time(engine, run, i, before);
    run->verdicts[i] = before >= run->seen_from ? run->if_seen : VERDICT_NEW;
    if (after != before) {
        if (shard->unsaved) {
            snapshot_log_change(engine, shard, run->hashes[i], before);
        }
        if (after == 0) {
            cuckoo_remove(table, slot);
        } else if (is_there) {
            cuckoo_set_time(table, slot, after);
            shard_note_time(shard, after);
        } else if (table->count + reserved < table->limit &&
                   cuckoo_place(table, &located->probe, after)) {
            shard_note_time(shard, after);
        } else if (!makes_room) {
            return false;
        } else if (!fingerprint_insert(engine, run->hashes[i], after)) {
            run->verdicts[i] = VERDICT_FULL;
            after = 0;
        }
        count_entry(engine, shard, run, before, -1);
        count_entry(engine, shard, run, after, 1);
    }
    if (run->old_times) {
        run->old_times[i] = before;
    }
    return true;
}

// ---- Taking the stripes in turn

typedef struct {
    uint16_t members[RUN_MAX]; // Indexes in the run. They keep their order within each stripe.
    uint16_t starts[MAX_STRIPES + 2];
    uint32_t waiting; // A bit for each stripe that has members and has not been locked yet.
    uint32_t untried; // Those of them that have not been found busy.
    uint32_t current;
} Schedule;

static void sort_by_stripe(const FingerprintEngine *engine, const Hash *hashes, size_t count,
                           Schedule *schedule) {
    uint16_t *starts = memset(schedule->starts, 0, sizeof schedule->starts);
    uint8_t stripes[RUN_MAX];
    uint32_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        stripes[i] =
            (uint8_t)bits_between(hashes[i].high, engine->partition_bits, engine->stripe_depth);
    }
    for (size_t i = 0; i < count; i++) {
        starts[stripes[i] + 2]++;
        waiting |= 1U << stripes[i];
    }
    for (size_t stripe = 2; stripe < COUNT_OF(schedule->starts); stripe++) {
        starts[stripe] += starts[stripe - 1];
    }
    for (size_t i = 0; i < count; i++) {
        schedule->members[starts[stripes[i] + 1]++] = (uint16_t)i;
    }
    schedule->waiting = schedule->untried = waiting;
    // Threads that all began at the first stripe would keep meeting.
    schedule->current = count > 0 ? stripes[0] : 0;
}

// Passes over the stripes that other threads hold. Only a thread that holds none `may_wait` for
// one.
static bool lock_next(FingerprintEngine *engine, Schedule *schedule, bool may_wait) {
    while (schedule->untried != 0 || (may_wait && schedule->waiting != 0)) {
        const bool waits = schedule->untried == 0;
        const uint32_t choice = waits ? schedule->waiting : schedule->untried;
        const uint32_t later = choice >> schedule->current << schedule->current;
        schedule->current = (uint32_t)__builtin_ctz(later ? later : choice);
        const uint32_t bit = 1U << schedule->current;
        schedule->untried = choice & ~bit;
        prefetch_to_write(&engine->stripes[(schedule->current + 1) & (stripe_count(engine) - 1)]);
        pthread_mutex_t *mutex = &engine->stripes[schedule->current].mutex;
        if ((waits ? pthread_mutex_lock(mutex) : pthread_mutex_trylock(mutex)) == 0) {
            schedule->waiting &= ~bit;
            return true;
        }
    }
    return false;
}

// ---- The whole run

// The hashes that have been located and not yet visited.
typedef struct {
    size_t visited;
    size_t located;
    size_t next; // The current stripe's members that are still to be located.
    size_t end;
} Window;

ALWAYS_INLINE void look_ahead(FingerprintEngine *engine, const Run *run, Schedule *schedule,
                              Window *window, Located ring[PREFETCH_AHEAD]) {
    const size_t first = window->located;
    for (; window->located < window->visited + PREFETCH_AHEAD; window->located++) {
        if (window->next == window->end) {
            if (!lock_next(engine, schedule, window->located == window->visited)) {
                break;
            }
            window->next = schedule->starts[schedule->current];
            window->end = schedule->starts[schedule->current + 1];
        }
        Located *located = &ring[window->located % PREFETCH_AHEAD];
        locate(engine, &engine->stripes[schedule->current], run, schedule->members[window->next++],
               located);
        located->ends_stripe = window->next == window->end;
    }
    for (size_t i = first; i < window->located; i++) {
        const Located *located = &ring[i % PREFETCH_AHEAD];
        cuckoo_prefetch(&located->shard->table, &located->probe);
        if (run->action != ACTION_READ) {
            prefetch_to_write(&located->shard->table.count);
        }
    }
}

// Hashes that need others moved, or a shard grown, are postponed to the end of their stripe. By
// then the buckets to move to are in the cache, and growth outdates nothing that has been located.
void fingerprint_perform(FingerprintEngine *engine, Run run, size_t count) {
    Schedule schedule;
    sort_by_stripe(engine, run.hashes, count, &schedule);
    for (uint32_t left = schedule.waiting; left != 0; left &= left - 1) {
        prefetch_to_write(&engine->stripes[__builtin_ctz(left)]);
    }
    Located ring[PREFETCH_AHEAD];
    uint16_t postponed[RUN_MAX];
    size_t postponed_count = 0;
    for (Window window = {0}; window.visited < count; window.visited++) {
        if (window.located <= window.visited + PREFETCH_AHEAD - PREFETCH_BURST) {
            look_ahead(engine, &run, &schedule, &window, ring);
        }
        Located *located = &ring[window.visited % PREFETCH_AHEAD];
        if (!visit(engine, &run, located, postponed_count, false)) {
            cuckoo_prefetch_moves(&located->shard->table, &located->probe);
            postponed[postponed_count++] = located->index;
        }
        if (located->ends_stripe) {
            Stripe *stripe = stripe_of(engine, located->shard->start);
            for (size_t i = 0; i < postponed_count; i++) {
                locate(engine, stripe, &run, postponed[i], located);
                visit(engine, &run, located, 0, true);
            }
            postponed_count = 0;
            pthread_mutex_unlock(&stripe->mutex);
        }
    }
    if (run.count_change != 0) {
        engine->count += (uint64_t)run.count_change;
    }
}
