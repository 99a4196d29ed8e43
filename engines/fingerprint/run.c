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
            snapshot_log_change(engine, run->hashes[i], before);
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

// Once threads have met, each run takes the stripes in an order of its own, or they would meet at
// every lock. A stripe's *turn* is then its index XOR that of the first hash's stripe. Until then
// it is the index. A cluster's stored requests rely on that, since the order decides which shards
// get the allocations that a master granted.
typedef struct {
    uint16_t members[RUN_MAX]; // Indexes in the run. They keep their order within each stripe.
    uint16_t starts[MAX_STRIPES + 2];
    uint32_t first_stripe;
    uint32_t waiting; // A bit for each turn that has members and has not been taken.
    uint32_t untried; // Those of them whose stripe has not been found busy.
    uint32_t turn;    // The latest.
} Schedule;

static void sort_by_turn(const FingerprintEngine *engine, const Hash *hashes, size_t count,
                         Schedule *schedule) {
    uint16_t *starts = memset(schedule->starts, 0, sizeof schedule->starts);
    const size_t first = engine->is_contended ? stripe_index(engine, hashes[0].high) : 0;
    uint8_t turns[RUN_MAX];
    uint32_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        turns[i] = (uint8_t)(stripe_index(engine, hashes[i].high) ^ first);
    }
    for (size_t i = 0; i < count; i++) {
        starts[turns[i] + 2]++;
        waiting |= 1U << turns[i];
    }
    for (size_t turn = 2; turn < COUNT_OF(schedule->starts); turn++) {
        starts[turn] += starts[turn - 1];
    }
    for (size_t i = 0; i < count; i++) {
        schedule->members[starts[turns[i] + 1]++] = (uint16_t)i;
    }
    schedule->first_stripe = (uint32_t)first;
    schedule->waiting = schedule->untried = waiting;
}

static inline Stripe *stripe_in_turn(const FingerprintEngine *engine, const Schedule *schedule,
                                     uint32_t turn) {
    return &engine->stripes[turn ^ schedule->first_stripe];
}

static void wait_for(FingerprintEngine *engine, Stripe *stripe, bool may_grow) {
    if (may_grow && stripe->is_growing) {
        fingerprint_grow_ahead(engine);
    }
    pthread_mutex_lock(&stripe->mutex);
}

// Passes over the stripes that other threads hold. Only a thread that holds none `may_wait`.
static bool take_turn(FingerprintEngine *engine, Schedule *schedule, bool may_wait, bool may_grow) {
    while (schedule->untried != 0 || (may_wait && schedule->waiting != 0)) {
        const bool waits = schedule->untried == 0;
        const uint32_t choice = waits ? schedule->waiting : schedule->untried;
        schedule->turn = (uint32_t)__builtin_ctz(choice);
        schedule->untried = choice & (choice - 1);
        if (schedule->untried != 0) {
            const Stripe *next =
                stripe_in_turn(engine, schedule, (uint32_t)__builtin_ctz(schedule->untried));
            prefetch_to_write(next);
            if (engine->snapshot.is_writing) {
                prefetch_to_write(&next->undo_log);
            }
        }
        Stripe *stripe = stripe_in_turn(engine, schedule, schedule->turn);
        if (waits) {
            wait_for(engine, stripe, may_grow);
        } else if (pthread_mutex_trylock(&stripe->mutex) != 0) {
            if (!engine->is_contended) {
                engine->is_contended = true;
            }
            continue;
        }
        if (engine->snapshot.is_writing && stripe->undo_log.data) {
            prefetch_to_write(stripe->undo_log.data + stripe->undo_log.size);
        }
        schedule->waiting &= ~(1U << schedule->turn);
        return true;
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
            if (!take_turn(engine, schedule, window->located == window->visited,
                           run->action != ACTION_READ)) {
                break;
            }
            window->next = schedule->starts[schedule->turn];
            window->end = schedule->starts[schedule->turn + 1];
        }
        Located *located = &ring[window->located % PREFETCH_AHEAD];
        locate(engine, stripe_in_turn(engine, schedule, schedule->turn), run,
               schedule->members[window->next++], located);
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
    if (count == 0) {
        return;
    }
    Schedule schedule;
    sort_by_turn(engine, run.hashes, count, &schedule);
    Located ring[PREFETCH_AHEAD];
    uint16_t postponed[RUN_MAX];
    size_t postponed_count = 0;
    for (Window window = {0};; window.visited++) {
        if (window.located <= window.visited + PREFETCH_AHEAD - PREFETCH_BURST) {
            look_ahead(engine, &run, &schedule, &window, ring);
        }
        if (window.visited == window.located) {
            break;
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
