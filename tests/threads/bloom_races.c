// Writers racing on one Bloom engine, in each of its states. The arrays are small, so that the
// writers often meet on one cache line.
#include <inttypes.h>

#include "base/macros.h"
#include "engines/bloom/bloom_engine.h"
#include "engines/seen_set/internal.h"
#include "tests/rig/crawl.h"
#include "tests/rig/hashes.h"
#include "tests/rig/require.h"

enum { WRITERS = 4, KEYS = 2400, LARGEST_BATCH = 300 };

typedef enum { NO_SNAPSHOT, SNAPSHOT_THROUGHOUT, SNAPSHOT_ENDS_MIDWAY } SnapshotState;

typedef struct {
    SeenSet *set;
    Operation operation;
    uint64_t first_key;
    atomic_uint next_writer;
    atomic_uint keys_done;
    _Atomic uint8_t told_new[KEYS];
} Race;

// Writers go in pairs, so that they meet both on the same keys and on different ones.
static void *add_every_key(void *argument) {
    Race *race = argument;
    const unsigned writer = race->next_writer++;
    Random random = {writer};
    for (size_t done = 0, count; done < KEYS; done += count) {
        count = 1 + random_below(&random, random_below(&random, 2) ? 3 : LARGEST_BATCH);
        count = MIN(count, KEYS - done);
        const size_t first = writer % 2 ? done : KEYS - done - count;
        Hash hashes[LARGEST_BATCH];
        uint8_t verdicts[LARGEST_BATCH];
        make_hashes(race->first_key + first, count, hashes);
        REQUIRE(seen_set_admit(race->set, count) <= ADMIT_SLOWLY, "a batch had to wait");
        seen_set_mark(race->set, race->operation, hashes, count, verdicts);
        seen_set_dismiss(race->set, count);
        for (size_t i = 0; i < count; i++) {
            race->told_new[first + i] += verdicts[i] == VERDICT_NEW;
        }
        REQUIRE(crawl_run(race->set, OPERATION_CONTAINS, race->first_key + first, count) == count,
                "a key that was added is not seen");
        race->keys_done += (unsigned)count;
    }
    return NULL;
}

// Every `step`th key must be NEW to one writer, and the others to none.
static void race_on(SeenSet *set, SnapshotState snapshot, Operation operation, uint64_t first_key,
                    size_t step) {
    Race race = {set, operation, .first_key = first_key};
    Error error;
    REQUIRE(snapshot == NO_SNAPSHOT ||
                seen_set_begin_snapshot(set, UINT64_MAX, &error) == STATUS_OK,
            "%s", error.text);
    pthread_t threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, add_every_key, &race) == 0, "no thread");
    }
    if (snapshot == SNAPSHOT_ENDS_MIDWAY) {
        while (race.keys_done < KEYS / 2) {
            sched_yield();
        }
        seen_set_end_snapshot(set);
    }
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    if (snapshot == SNAPSHOT_THROUGHOUT) {
        seen_set_end_snapshot(set);
    }
    for (size_t key = 0; key < KEYS; key++) {
        REQUIRE(race.told_new[key] == (key % step == 0), "key %zu was NEW %d times", key,
                race.told_new[key]);
    }
    REQUIRE(crawl_run(set, OPERATION_CONTAINS, first_key, KEYS) == KEYS, "a bit was lost");
}

static void forget_every(SeenSet *set, uint64_t first_key, size_t step) {
    for (size_t key = 0; key < KEYS; key += step) {
        Hash hash;
        uint8_t verdict;
        make_hashes(first_key + key, 1, &hash);
        REQUIRE(seen_set_forget(set, &hash, 1, &verdict) && verdict == VERDICT_FORGOTTEN, "forget");
    }
}

// A layer that took more than its capacity would make the journal's replay need one more.
static void check_totals(SeenSet *set, uint64_t insertions) {
    const Layers *layers = ((BloomEngine *)set->engine)->layers;
    uint64_t inserted = 0;
    for (size_t i = 0; i < layers_count(layers); i++) {
        const Bloom *layer = layers_at(layers, i);
        const bool is_closed =
            i + 1 < layers_count(layers) && layers_at(layers, i + 1)->epoch == layer->epoch;
        REQUIRE(is_closed ? layer->inserted == layer->capacity : layer->inserted <= layer->capacity,
                "layer %zu holds %" PRIu64 " of %" PRIu64, i, layer->inserted, layer->capacity);
        inserted += layer->inserted;
        uint64_t bits = 0;
        for (uint64_t at = 0; at < geometry_lines(layer->array.geometry); at++) {
            Line spare;
            const Line *line = bloom_read(layer, at, 1, &spare);
            for (size_t word = 0; word < WORDS_PER_LINE; word++) {
                bits += (uint64_t)__builtin_popcountll(line->words[word]);
            }
        }
        REQUIRE(bits == layer->bits_set, "%" PRIu64 " bits of %" PRIu64, bits, layer->bits_set);
    }
    const SeenSetStats stats = seen_set_stats(set);
    REQUIRE(inserted == insertions, "%" PRIu64 " insertions", inserted);
    REQUIRE(stats.count == KEYS, "a count of %" PRIu64, stats.count);
    REQUIRE(stats.engine.forgotten == 0 && stats.engine.forgotten_bytes == 0, "still forgotten");
}

static void each_key_is_new_exactly_once(EngineSpec spec, KernelChoice kernel,
                                         SnapshotState snapshot) {
    Allocator allocator = system_allocator();
    spec.error_rate = 1e-11;
    SeenSet *set = crawl_create(spec, kernel, &allocator);
    race_on(set, snapshot, OPERATION_ADD, 0, 1);
    forget_every(set, 0, 3);
    race_on(set, snapshot, OPERATION_ADD, 0, 3);
    check_totals(set, KEYS);

    if (spec.kind == ENGINE_ROTATING) {
        // Keys of an earlier slice are written again, once, whether forgotten or forced.
        crawl_pass_slices(set, 1);
        forget_every(set, 0, 2);
        race_on(set, snapshot, OPERATION_ADD_FORCE, 0, 2);
        crawl_pass_slices(set, spec.slices);
        check_totals(set, KEYS);
        // Generations that have expired are wiped as the writers come to them.
        crawl_pass_slices(set, 1);
        race_on(set, snapshot, OPERATION_ADD, 0, 1);
        check_totals(set, KEYS);
    }
    seen_set_destroy(set);
}

static void race_in_each_state(EngineSpec spec) {
    for (SnapshotState snapshot = NO_SNAPSHOT; snapshot <= SNAPSHOT_ENDS_MIDWAY; snapshot++) {
        // ThreadSanitizer sees only the scalar kernel's reads and writes.
        each_key_is_new_exactly_once(spec, KERNEL_SCALAR, snapshot);
        each_key_is_new_exactly_once(spec, KERNEL_AUTO, snapshot);
    }
}

int main(void) {
    race_in_each_state((EngineSpec){ENGINE_MEMORY, .capacity = KEYS});
    race_in_each_state((EngineSpec){ENGINE_SHARDED, .capacity = KEYS, .shards = 4});
    race_in_each_state((EngineSpec){ENGINE_SHARDED, .capacity = KEYS, .shards = 2 * STRIPES_MAX});
    race_in_each_state((EngineSpec){ENGINE_SCALABLE, .capacity = KEYS / 20});
    race_in_each_state(
        (EngineSpec){ENGINE_ROTATING, .capacity = KEYS, .window_seconds = 3600, .slices = 3});
    puts("no race changed an answer or a total");
    return 0;
}
