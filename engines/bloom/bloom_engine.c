// Adding, finding and forgetting hashes in a Bloom engine.
#include "engines/bloom/bloom_engine.h"

#include <stdlib.h>

#include "base/macros.h"
#include "engines/bloom/stored.h"

// Allocating the layer after this many bytes takes some milliseconds.
#define SLOW_GROWTH_BYTES (4 * MIB)

static void destroy(Engine *base) {
    BloomEngine *engine = (BloomEngine *)base;
    layers_destroy(engine->layers);
    forgotten_clear(&engine->forgotten);
    stripes_free(&engine->stripes);
    free(engine);
}

BloomEngine *bloom_engine_create(const EngineConfig *config, bool is_partition, uint64_t slice,
                                 const BloomHeader *saved, size_t saved_count) {
    BloomEngine *engine = aligned_alloc(_Alignof(BloomEngine), sizeof *engine);
    if (!engine) {
        return NULL;
    }
    *engine = (BloomEngine){.base = {&bloom_ops}, .spec = config->spec, .slice = slice};
    // A partition is served by one thread, and its hashes all begin alike.
    if (stripes_init(&engine->stripes, is_partition ? 0 : STRIPE_BITS_MAX)) {
        engine->layers = layers_create(config, &engine->stripes, slice, saved, saved_count);
    }
    forgotten_init(&engine->forgotten, &engine->stripes, config->allocator);
    if (!engine->layers) {
        destroy(&engine->base);
        return NULL;
    }
    return engine;
}

static Engine *create(const EngineConfig *config, uint64_t slice) {
    return (Engine *)bloom_engine_create(config, false, slice, NULL, 0);
}

static uint64_t load(const Engine *base) {
    return layers_load(((const BloomEngine *)base)->layers);
}

static EngineStats stats(const Engine *base) {
    const BloomEngine *engine = (const BloomEngine *)base;
    EngineStats result = layers_stats(engine->layers);
    for (size_t age = 0; age <= engine->spec.slices; age++) {
        result.count += engine->seen_by_age[age];
    }
    result.load = load(base);
    result.forgotten = engine->forgotten.count;
    result.forgotten_bytes = engine->forgotten.bytes;
    result.memory_bytes += result.forgotten_bytes;
    result.bookkeeping_bytes += sizeof *engine;
    return result;
}

static Admission admit(Engine *base, uint64_t count) {
    BloomEngine *engine = (BloomEngine *)base;
    if (!layers_reserve(engine->layers, count)) {
        return ADMIT_AFTER_SNAPSHOT;
    }
    const bool is_slow = layers_may_grow(engine->layers, count) &&
                         layers_stats(engine->layers).memory_bytes >= SLOW_GROWTH_BYTES;
    return is_slow ? ADMIT_SLOWLY : ADMIT_AT_ONCE;
}

// Takes a run's forgotten hashes out of that set. Sets found[i] to FOUND_ABSENT or FOUND_NO_ROOM
// for those, and to FOUND_NOW for the rest.
static void unforget(BloomEngine *engine, const Hash *hashes, size_t count, uint8_t *found) {
    RunIndex order[RUN_MAX];
    uint8_t tags[RUN_MAX] = {0};
    forgotten_look_up(&engine->forgotten, keys_in_order(hashes, count, order), FOUND_NOW, tags);
    size_t old_count = 0;
    for (size_t i = 0; i < count; i++) {
        found[i] = tags[i] == FOUND_NOW ? FOUND_ABSENT : FOUND_NOW;
        order[old_count] = (RunIndex)i;
        old_count += tags[i] > FOUND_NOW;
    }
    if (old_count == 0) {
        return;
    }
    // A hash of an earlier slice is written in this one before it leaves the set, so that no racing
    // caller is told SEEN on the strength of its old bits.
    Hash old[RUN_MAX];
    uint8_t refreshed[RUN_MAX];
    for (size_t i = 0; i < old_count; i++) {
        old[i] = hashes[order[i]];
    }
    layers_add(engine->layers, old, old_count, true, refreshed);
    for (size_t i = 0; i < old_count; i++) {
        found[order[i]] = refreshed[i] == FOUND_NO_ROOM ? FOUND_NO_ROOM : FOUND_NOW;
        tags[order[i]] = 0;
    }
    const Keys written = {hashes, order, order_without(order, old_count, found, FOUND_NO_ROOM)};
    forgotten_look_up(&engine->forgotten, written, UINT8_MAX, tags);
    for (size_t i = 0; i < written.count; i++) {
        found[order[i]] = tags[order[i]] != 0 ? FOUND_ABSENT : FOUND_NOW;
    }
}

// layers_add, inserting at most `room` hashes.
static void add_within(Layers *layers, uint64_t room, const Hash *hashes, size_t count,
                       bool refresh, uint8_t *found) {
    size_t done = 0;
    while (done < count && room > 0) {
        const size_t step = MIN(count - done, room);
        layers_add(layers, hashes + done, step, refresh, found + done);
        if (done + step == count) {
            return;
        }
        for (const size_t end = done + step; done < end; done++) {
            room -= found[done] == FOUND_ABSENT || (refresh && found[done] != FOUND_NOW);
        }
    }
    layers_contains(layers, hashes + done, count - done, found + done);
    for (; done < count; done++) {
        found[done] = found[done] == FOUND_ABSENT ? FOUND_NO_ROOM : found[done];
    }
}

// Counts the hashes that were found in an earlier slice, and written again, in this one.
static void move_to_this_slice(BloomEngine *engine, const uint8_t *found, size_t count) {
    int64_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        if (found[i] > FOUND_NOW && found[i] != FOUND_NO_ROOM) {
            engine->seen_by_age[found[i] - FOUND_NOW]--;
            moved++;
        }
    }
    engine->seen_by_age[0] += moved;
}

static void add(Engine *base, const Hash *hashes, size_t count, bool force, uint64_t room,
                uint8_t *verdicts) {
    BloomEngine *engine = (BloomEngine *)base;
    uint8_t *found = verdicts;
    uint8_t unforgotten[RUN_MAX];
    const bool had_forgotten = engine->forgotten.occupied != 0;
    if (had_forgotten) {
        unforget(engine, hashes, count, unforgotten);
        // Were memory to come free now, a hash that is told FULL would be written all the same.
        room = memchr(unforgotten, FOUND_NO_ROOM, count) ? 0 : room;
    }
    add_within(engine->layers, room, hashes, count, force, found);
    for (size_t i = 0; had_forgotten && i < count; i++) {
        found[i] = unforgotten[i] != FOUND_NOW ? unforgotten[i] : found[i];
    }
    if (force) {
        move_to_this_slice(engine, found, count);
    }
    const uint8_t if_found = force ? VERDICT_FORCED : VERDICT_SEEN;
    uint32_t absent = 0;
    for (size_t i = 0; i < count; i++) {
        absent += found[i] == FOUND_ABSENT;
        const uint8_t unless_absent = found[i] == FOUND_NO_ROOM ? VERDICT_FULL : if_found;
        verdicts[i] = found[i] == FOUND_ABSENT ? VERDICT_NEW : unless_absent;
    }
    if (absent > 0) {
        engine->seen_by_age[0] += absent;
    }
}

// The probe results, with FOUND_ABSENT for a forgotten hash.
static void probe(BloomEngine *engine, const Hash *hashes, size_t count, uint8_t *found) {
    for (size_t first = 0; first < count; first += RUN_MAX) {
        const size_t size = MIN(RUN_MAX, count - first);
        layers_contains(engine->layers, hashes + first, size, found + first);
        if (engine->forgotten.occupied == 0) {
            continue;
        }
        RunIndex order[RUN_MAX];
        uint8_t tags[RUN_MAX] = {0};
        Keys seen = keys_in_order(hashes + first, size, order);
        seen.count = order_without(order, size, found + first, FOUND_ABSENT);
        forgotten_look_up(&engine->forgotten, seen, 0, tags);
        for (size_t i = 0; i < size; i++) {
            found[first + i] = tags[i] != 0 ? FOUND_ABSENT : found[first + i];
        }
    }
}

static void contains(Engine *base, const Hash *hashes, size_t count, uint8_t *verdicts) {
    probe((BloomEngine *)base, hashes, count, verdicts);
    for (size_t i = 0; i < count; i++) {
        verdicts[i] = verdicts[i] == FOUND_ABSENT ? VERDICT_NEW : VERDICT_SEEN;
    }
}

static void put_back(BloomEngine *engine, Hash hash) {
    const uint8_t tag = hash_set_remove(forgotten_set_of(&engine->forgotten, hash), hash);
    engine->seen_by_age[tag - FOUND_NOW]++;
}

static bool forget(Engine *base, const Hash *hashes, size_t count, uint8_t *verdicts) {
    BloomEngine *engine = (BloomEngine *)base;
    Forgotten *forgotten = &engine->forgotten;
    probe(engine, hashes, count, verdicts);
    size_t done = 0;
    for (; done < count; done++) {
        const TaggedHash next = {hashes[done], verdicts[done]};
        verdicts[done] = VERDICT_NEW;
        if (next.tag == FOUND_ABSENT ||
            hash_set_find(forgotten_set_of(forgotten, next.hash), next.hash)) {
            continue;
        }
        if (!forgotten_insert(forgotten, next)) {
            break;
        }
        engine->seen_by_age[next.tag - FOUND_NOW]--;
        verdicts[done] = VERDICT_FORGOTTEN;
    }
    for (size_t i = 0; done < count && i < done; i++) {
        if (verdicts[i] == VERDICT_FORGOTTEN) {
            put_back(engine, hashes[i]);
        }
    }
    forgotten_publish(forgotten);
    return done == count;
}

static void undo_forget(Engine *base, const Hash *hashes, size_t count) {
    BloomEngine *engine = (BloomEngine *)base;
    for (size_t i = 0; i < count; i++) {
        put_back(engine, hashes[i]);
    }
    forgotten_publish(&engine->forgotten);
}

static void advance(Engine *base, uint64_t slice) {
    BloomEngine *engine = (BloomEngine *)base;
    const uint64_t steps = slice - engine->slice;
    const uint32_t oldest = engine->spec.slices;
    engine->slice = slice;
    layers_advance(engine->layers, slice);
    forgotten_age(&engine->forgotten, steps, (uint8_t)(FOUND_NOW + oldest));
    for (size_t age = oldest + 1; age-- > 0;) {
        engine->seen_by_age[age] = age >= steps ? engine->seen_by_age[age - steps] : 0;
    }
}

static void clear(Engine *base) {
    BloomEngine *engine = (BloomEngine *)base;
    layers_clear(engine->layers);
    forgotten_clear(&engine->forgotten);
    for (size_t age = 0; age <= ENGINE_MAX_SLICES; age++) {
        engine->seen_by_age[age] = 0;
    }
}

const EngineOps bloom_ops = {
    .create = create,
    .destroy = destroy,
    .admit = admit,
    .add = add,
    .contains = contains,
    .remove = forget,
    .undo_remove = undo_forget,
    .advance = advance,
    .clear = clear,
    .load = load,
    .stats = stats,
    .begin_snapshot = bloom_begin_snapshot,
    .write_snapshot = bloom_write_snapshot,
    .end_snapshot = bloom_end_snapshot,
    .describe_stored = bloom_describe_stored,
    .read_stored = bloom_read_stored,
};
