// The fingerprint engine below the registry: its width, splits, limits, and stored table.
#include <criterion/criterion.h>

#include "base/budget.h"
#include "base/macros.h"
#include "engines/fingerprint/fingerprint_engine.h"
#include "engines/fingerprint/sizing.h"
#include "engines/seen_set/internal.h"
#include "engines/seen_set/partitions.h"
#include "tests/rig/crawl.h"
#include "tests/rig/hashes.h"
#include "tests/rig/require.h"

static Allocator allocator;
static Error error;

static SeenSet *create(uint64_t capacity, uint32_t fingerprint_bits, Allocator *from) {
    allocator = system_allocator();
    const EngineSpec spec = {ENGINE_FINGERPRINT, capacity, .fingerprint_bits = fingerprint_bits};
    return crawl_create(spec, KERNEL_AUTO, from);
}

static Verdict ask(SeenSet *set, Operation operation, Hash hash) {
    uint8_t verdict;
    if (operation == OPERATION_CONTAINS) {
        seen_set_contains(set, &hash, 1, &verdict);
    } else {
        seen_set_mark(set, operation, &hash, 1, &verdict);
    }
    return verdict;
}

static uint64_t bytes_of(const SeenSet *set) {
    return seen_set_stats(set).engine.memory_bytes;
}

// Blocks in memory, each with its length.
typedef struct {
    BlockWriter writer;
    BlockReader reader;
    Buffer bytes;
} Blocks;

static Status keep_block(BlockWriter *writer, Slice block, Error *unused) {
    (void)unused;
    encode_slice(&((Blocks *)writer)->bytes, block);
    writer->offset = ((Blocks *)writer)->bytes.size;
    return STATUS_OK;
}

static Status give_block(BlockReader *reader, Slice *block, Error *unused) {
    (void)unused;
    const Buffer *bytes = &((Blocks *)((char *)reader - offsetof(Blocks, reader)))->bytes;
    Decoder in = {.rest = {bytes->data + reader->offset, bytes->size - reader->offset}};
    *block = decode_slice(&in);
    reader->offset = bytes->size - in.rest.size;
    return in.failed ? STATUS_DATA_LOSS : STATUS_OK;
}

static Blocks finish_snapshot(SeenSet *set) {
    Blocks blocks = {.writer.write = keep_block, .reader.read = give_block};
    cr_assert_eq(seen_set_write_snapshot(set, &blocks.writer, &error), STATUS_OK);
    seen_set_end_snapshot(set);
    return blocks;
}

// NULL if the blocks are refused.
static SeenSet *load(Blocks *blocks, const EngineSpec *spec) {
    const SeenSetConfig config = {.engine = {*spec, KERNEL_AUTO, &allocator}};
    StoredSet stored;
    SeenSet *set = NULL;
    blocks->reader.offset = 0;
    if (stored_set_open(&blocks->reader, spec, false, &stored, &error) == STATUS_OK) {
        stored_set_load(&stored, &config, &set, &error);
    }
    stored_set_close(&stored);
    return set;
}

Test(fingerprint, every_bit_of_the_width_tells_hashes_apart_and_no_other_does) {
    const uint32_t widths[] = {64, 65, 80, 127, 128};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        SeenSet *set = create(1, widths[i], &allocator);
        Hash hashes[200];
        make_hashes(0, COUNT_OF(hashes), hashes);
        crawl_run(set, OPERATION_ADD, 0, 30000);
        for (size_t n = 0; n < COUNT_OF(hashes) * 128; n++) {
            Hash near = hashes[n / 128];
            *(n % 128 < 64 ? &near.high : &near.low) ^= UINT64_C(1) << (63 - n % 64);
            const Verdict expected = n % 128 < widths[i] ? VERDICT_NEW : VERDICT_SEEN;
            REQUIRE(ask(set, OPERATION_CONTAINS, near) == expected, "bit %zu", n % 128);
        }
        seen_set_destroy(set);
    }
}

Test(fingerprint, a_sized_table_holds_its_capacity_in_what_was_planned) {
    SeenSet *set = create(300000, 64, &allocator);
    const uint64_t planned = engine_plan(seen_set_spec(set), 300000).final_bytes;
    cr_assert_eq(crawl_run(set, OPERATION_ADD, 0, 300000), 0);
    cr_assert_eq(bytes_of(set), planned);
    crawl_run(set, OPERATION_ADD, 300000, 700000);
    const double grown = (double)engine_plan(seen_set_spec(set), 1000000).final_bytes;
    cr_assert_float_eq((double)bytes_of(set) / grown, 1, 0.06);
    seen_set_destroy(set);
}

// The hashes all belong to one stripe, which then grows as it would in a filter 32 times the size.
static size_t count_seen_in_one_stripe(SeenSet *set, Operation operation, uint64_t first,
                                       uint64_t end) {
    size_t seen = 0;
    for (Hash hash; first < end; first++) {
        make_hashes(first, 1, &hash);
        hash.high |= UINT64_C(31) << 59;
        seen += ask(set, operation, hash) == VERDICT_SEEN;
    }
    return seen;
}

Test(fingerprint, a_shard_splits_during_a_snapshot_and_neither_loses_a_hash) {
    enum { BEFORE = 220000, AFTER = 400000 };
    SeenSet *set = create(1, 64, &allocator);
    cr_assert_eq(count_seen_in_one_stripe(set, OPERATION_ADD, 0, BEFORE), 0);
    const EngineStats before = seen_set_stats(set).engine;
    cr_assert_eq(seen_set_begin_snapshot(set, MIB, &error), STATUS_OK);
    cr_assert_eq(count_seen_in_one_stripe(set, OPERATION_ADD, BEFORE, AFTER), 0);
    cr_assert_gt(seen_set_stats(set).engine.bookkeeping_bytes, before.bookkeeping_bytes,
                 "no split");
    cr_assert_eq(seen_set_admit(set, 1), ADMIT_AFTER_SNAPSHOT);
    seen_set_dismiss(set, 1);

    const uint64_t sizes[] = {before.memory_bytes, bytes_of(set)};
    const uint64_t counts[] = {BEFORE, AFTER};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        cr_assert(i == 0 || seen_set_begin_snapshot(set, 0, &error) == STATUS_OK);
        Blocks blocks = finish_snapshot(set);
        SeenSet *loaded = load(&blocks, seen_set_spec(set));
        cr_assert(loaded && bytes_of(loaded) == sizes[i], "%s", error.text);
        cr_assert_eq(seen_set_stats(loaded).count, counts[i]);
        cr_assert_eq(count_seen_in_one_stripe(loaded, OPERATION_CONTAINS, 0, counts[i]), counts[i]);
        seen_set_destroy(loaded);
        buffer_free(&blocks.bytes);
    }
    seen_set_destroy(set);
}

Test(fingerprint, its_size_does_not_depend_on_the_order_of_the_hashes) {
    SeenSet *forwards = create(1, 64, &allocator);
    SeenSet *backwards = create(1, 64, &allocator);
    for (uint64_t end = 100; end <= 20000; end += 100) {
        crawl_run(forwards, OPERATION_ADD, end - 100, 100);
        for (uint64_t key = end; key-- > end - 100;) {
            crawl_run(backwards, OPERATION_ADD, key, 1);
        }
        cr_assert_eq(bytes_of(forwards), bytes_of(backwards));
    }
    seen_set_destroy(forwards);
    seen_set_destroy(backwards);
}

Test(fingerprint, growing_ahead_takes_little_more_memory_and_never_less_than_a_replay) {
    SeenSet *served = create(1, 64, &allocator);
    SeenSet *replayed = create(1, 64, &allocator);
    double mean_extra = 0;
    for (uint64_t first = 0; first < 400000; first += 1000) {
        crawl_run(served, OPERATION_ADD, first, 1000);
        crawl_run(replayed, OPERATION_ADD, first, 1000);
        fingerprint_grow_ahead((FingerprintEngine *)served->engine);
        cr_assert_geq(bytes_of(served), bytes_of(replayed));
        mean_extra += ((double)bytes_of(served) / (double)bytes_of(replayed) - 1) / 400;
    }
    // None of the 32 shards grows before it is within a 32nd of its limit.
    cr_assert(mean_extra > 0 && mean_extra <= 1.0 / 32, "%f", mean_extra);
    cr_assert_eq(crawl_run(served, OPERATION_CONTAINS, 0, 400000), 400000);
    seen_set_destroy(served);
    seen_set_destroy(replayed);
}

Test(fingerprint, a_snapshot_undoes_changes_in_each_of_a_stripes_shards_at_any_width) {
    enum { SPLIT = 380000, BEFORE = 20000, FORGOTTEN = 1000 };
    for (uint32_t bits = 64; bits <= 72; bits += 8) {
        SeenSet *set = create(1, bits, &allocator);
        count_seen_in_one_stripe(set, OPERATION_ADD, STRANGERS, STRANGERS + SPLIT);
        cr_assert_gt(((FingerprintEngine *)set->engine)->shard_count, 1 << STRIPE_BITS);
        crawl_run(set, OPERATION_ADD, 0, BEFORE);
        cr_assert_eq(seen_set_begin_snapshot(set, UINT64_MAX, &error), STATUS_OK);
        Hash hashes[FORGOTTEN];
        uint8_t verdicts[FORGOTTEN];
        make_hashes(0, FORGOTTEN, hashes);
        cr_assert(seen_set_forget(set, hashes, FORGOTTEN, verdicts));
        crawl_run(set, OPERATION_ADD, FORGOTTEN / 2, 2 * (uint64_t)BEFORE);
        Blocks blocks = finish_snapshot(set);
        cr_assert_eq(((FingerprintEngine *)set->engine)->snapshot.bytes, 0);
        SeenSet *loaded = load(&blocks, seen_set_spec(set));
        cr_assert(loaded && seen_set_stats(loaded).count == SPLIT + BEFORE, "%s", error.text);
        cr_assert_eq(crawl_run(loaded, OPERATION_CONTAINS, 0, BEFORE), BEFORE);
        seen_set_destroy(loaded);
        seen_set_destroy(set);
        buffer_free(&blocks.bytes);
    }
}

// A journal that was written at the limit of memory must fit when a later release replays it.
Test(fingerprint, half_steps_pass_through_every_size_that_format_2_was_released_with) {
    const uint64_t capacities[] = {1, 1000, 19000000};
    uint64_t released = 0;
    for (uint64_t i = 0; i < 60; i++) {
        const EngineSpec spec = {ENGINE_FINGERPRINT, capacities[i % COUNT_OF(capacities)],
                                 .fingerprint_bits = 64, .keep_times = true};
        const uint64_t high = random_next(&(Random){i});
        Cuckoo whole = first_shape(&spec, 0, high);
        for (Cuckoo half = whole; whole.depth < 14;) {
            const bool has_room = whole.bucket_count > 100;
            whole = next_shape(&spec, 7, &whole, high >> (64 - whole.depth) << (64 - whole.depth));
            released = released * 31 + whole.bucket_count + whole.depth;
            int steps = 0;
            for (; half.depth != whole.depth || half.bucket_count != whole.bucket_count; steps++) {
                REQUIRE(steps < 2, "%u buckets were passed over", whole.bucket_count);
                half = next_shape(&spec, 0, &half, high >> (64 - half.depth) << (64 - half.depth));
            }
            // At a power of two, each bucket may gain a slot, and that may be more than a step.
            REQUIRE(steps == 2 || !has_room || powerof2(whole.bucket_count), "%u",
                    whole.bucket_count);
        }
    }
    cr_assert_eq(released, UINT64_C(5589843261791464323));
}

Test(fingerprint, hashes_that_were_chosen_to_collide_are_refused_in_little_memory) {
    SeenSet *set = create(1, 128, &allocator);
    size_t taken = 0;
    for (uint64_t low = 0; low < 200; low++) {
        const Verdict verdict = ask(set, OPERATION_ADD, (Hash){low, 12345});
        taken += verdict == VERDICT_NEW;
        cr_assert_eq(ask(set, OPERATION_CONTAINS, (Hash){low, 12345}),
                     verdict == VERDICT_FULL ? VERDICT_NEW : VERDICT_SEEN);
    }
    cr_assert(taken >= 8 && taken < 200 && bytes_of(set) < 64 * KIB);
    for (uint64_t low = 0; low < 200; low++) {
        taken -= ask(set, OPERATION_CONTAINS, (Hash){low, 12345}) == VERDICT_SEEN;
    }
    cr_assert_eq(taken, 0);
    seen_set_destroy(set);
}

Test(fingerprint, out_of_memory_it_still_forgets_and_reuses_the_room) {
    Budget budget;
    budget_init(&budget, &allocator, 64 * KIB);
    SeenSet *set = create(1, 64, &budget.allocator);
    crawl_run(set, OPERATION_ADD, 0, 20000);
    const uint64_t held = seen_set_stats(set).count;
    cr_assert(held > 5000 && held < 10000);
    cr_assert_eq(crawl_run(set, OPERATION_CONTAINS, 0, 20000), held);
    Hash hashes[RUN_MAX];
    uint8_t verdicts[RUN_MAX];
    make_hashes(0, RUN_MAX, hashes);
    cr_assert(seen_set_forget(set, hashes, RUN_MAX, verdicts));
    crawl_run(set, OPERATION_ADD, 20000, 20000);
    cr_assert_eq(seen_set_stats(set).count, held);
    seen_set_destroy(set);
    cr_assert_eq(budget_used(&budget), 0);
}

Test(fingerprint, joining_partitions_that_were_saved_in_different_seconds_keeps_each_time) {
    enum { BITS = 7, START = 1800000000 };
    allocator = system_allocator();
    SeenSetConfig config = {
        .engine = {{ENGINE_FINGERPRINT, 1, .keep_times = true}, .allocator = &allocator}};
    EngineSpec *spec = &config.engine.spec;
    cr_assert_eq(engine_spec_resolve(spec, &error), STATUS_OK);
    Blocks spool = {.writer.write = keep_block, .reader.read = give_block};
    Blocks joined = spool;
    PartitionJoin *join = partition_join_create(spec, BITS);
    Hash hashes[1 << BITS];
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        SeenSet *partition = partition_set_create(&config, BITS, 0);
        seen_set_advance(partition, seen_set_due_epoch(partition, (START + (int64_t)i) * 1000));
        hashes[i] = (Hash){.high = (uint64_t)i << (64 - BITS) | i};
        ask(partition, OPERATION_ADD, hashes[i]);
        cr_assert_eq(partition_join_add(join, partition, &spool.writer, &error), STATUS_OK);
        seen_set_destroy(partition);
    }
    cr_assert_eq(partition_join_write(join, &spool.reader, &joined.writer, &error), STATUS_OK);
    SeenSet *whole = load(&joined, spec);
    cr_assert_not_null(whole, "%s", error.text);
    uint32_t times[COUNT_OF(hashes)];
    uint8_t verdicts[COUNT_OF(hashes)];
    seen_set_apply_timed(whole, OPERATION_CONTAINS, hashes, COUNT_OF(hashes),
                         &(Timing){.old_times = times}, verdicts);
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        cr_assert_eq(times[i], START + i);
    }
    seen_set_destroy(whole);
    partition_join_destroy(join);
    buffer_free(&spool.bytes);
    buffer_free(&joined.bytes);
}

// A second copy would outlive a Forget, and be a false SEEN.
Test(fingerprint, a_stored_table_that_holds_a_hash_twice_is_refused) {
    SeenSet *set = create(1, 64, &allocator);
    const Hash hashes[] = {{.high = UINT64_C(0x11) << 20}, {.high = UINT64_C(0x11) << 20 | 1}};
    ask(set, OPERATION_ADD, hashes[0]);
    ask(set, OPERATION_ADD, hashes[1]);
    cr_assert_eq(seen_set_begin_snapshot(set, 0, &error), STATUS_OK);
    Blocks blocks = finish_snapshot(set);
    Slice first_table;
    for (int block = 0; block < 3; block++) {
        give_block(&blocks.reader, &first_table, &error);
    }
    uint8_t *bucket = (uint8_t *)first_table.data;
    cr_assert(first_table.size == CACHE_LINE_BYTES && bucket[0] == 2 && bucket[2] == 2);
    bucket[2] = bucket[1];
    cr_assert_null(load(&blocks, seen_set_spec(set)));
    cr_assert(strstr(error.text, "cannot be there"), "%s", error.text);
    buffer_free(&blocks.bytes);
    seen_set_destroy(set);
}

// A replica must refuse the same hashes as its master, whatever it postpones within a batch.
Test(fingerprint, a_batch_is_answered_as_if_its_hashes_came_one_by_one) {
    allocator = system_allocator();
    Budget budgets[2];
    SeenSet *sets[2];
    for (size_t i = 0; i < 2; i++) {
        budget_init(&budgets[i], &allocator, 600 * KIB);
        sets[i] = create(50000, 64, &budgets[i].allocator);
    }
    size_t refused = 0;
    for (uint64_t first = 0; first < 40000; first += RUN_MAX / 2) {
        Hash hashes[RUN_MAX];
        uint8_t verdicts[RUN_MAX];
        for (size_t i = 0; i < RUN_MAX; i++) {
            // Each comes twice, and all go to one stripe.
            make_hashes(first + i % 2 + i / 4 * 2, 1, &hashes[i]);
            hashes[i].high >>= 5;
        }
        seen_set_mark(sets[0], OPERATION_ADD, hashes, RUN_MAX, verdicts);
        for (size_t i = 0; i < RUN_MAX; i++) {
            REQUIRE(verdicts[i] == ask(sets[1], OPERATION_ADD, hashes[i]), "hash %zu", i);
            refused += verdicts[i] == VERDICT_FULL;
        }
        cr_assert_eq(bytes_of(sets[0]), bytes_of(sets[1]));
    }
    cr_assert_gt(refused, 0, "the memory was not tight");
    seen_set_destroy(sets[0]);
    seen_set_destroy(sets[1]);
}
