// One partition, without a host: resends, limits, replay, and payloads of any content.
#include <criterion/criterion.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/random.h"
#include "cluster/module/partition.h"
#include "cluster/payload.h"
#include "engines/fingerprint/fingerprint_engine.h"
#include "engines/seen_set/partitions.h"
#include "tests/support/paths.h"
#include "uniqfilter/filter_spec.h"

#define START_MS INT64_C(1700000000000)
#define MINUTE_MS 60000
#define FREELY ((Grants){.count = UINT32_MAX})

static Allocator allocator;
static Scratch scratch;
static Error error;

static Partition *load(Slice payload) {
    Partition *partition;
    allocator = system_allocator();
    cr_assert_eq(partition_load(payload, &allocator, &partition, &error), STATUS_OK, "%s",
                 error.text);
    return partition;
}

static Partition *make(EngineSpec engine) {
    FilterSpec spec = {.engine = engine};
    Buffer payload = {0};
    cr_assert_eq(filter_spec_resolve(&spec, &error), STATUS_OK);
    allocator = system_allocator();
    const SeenSetConfig config = filter_set_config(&spec, KERNEL_AUTO, &allocator);
    SeenSet *set =
        partition_set_create(&config, engine_keeps_fingerprints(engine.kind) ? 7 : 0, START_MS);
    cr_assert_eq(payload_write_new(set, START_MS, &payload, &error), STATUS_OK);
    seen_set_destroy(set);
    Partition *partition = load(buffer_slice(&payload));
    buffer_free(&payload);
    return partition;
}

static Buffer save(const Partition *partition) {
    Buffer payload = {0};
    cr_assert_eq(partition_save(partition, &payload, &error), STATUS_OK);
    return payload;
}

// The hashes are those of the numbers from `first` on, and last until the next call.
static RunRequest request_for(Operation operation, uint64_t first, size_t count, uint64_t tag) {
    static char hashes[REQUEST_MAX_HASHES * HASH_STORED_BYTES];
    for (uint64_t i = 0; i < count; i++) {
        store_hash(hashes + i * HASH_STORED_BYTES, hash_of(SLICE("key"), first + i));
    }
    return (RunRequest){.operation = operation,
                        .now_ms = START_MS,
                        .tag = tag ? hash_of(SLICE("tag"), tag).low : 0,
                        .retention_ms = 10 * MINUTE_MS,
                        .retry_bytes = 64 * KIB,
                        .hashes = {hashes, count * HASH_STORED_BYTES}};
}

static size_t count_of(Verdict verdict, Outcome outcome) {
    size_t count = 0;
    for (size_t i = REPLY_HEADER_BYTES; i < outcome.reply.size; i++) {
        count += outcome.reply.data[i] == (char)verdict;
    }
    return count;
}

static size_t given(Verdict verdict, Partition *partition, RunRequest request) {
    return count_of(verdict, partition_apply(partition, &request, FREELY, &scratch));
}

static PartitionStats stats_of(Partition *partition) {
    PartitionStats stats;
    partition_stats(partition, START_MS, &stats);
    return stats;
}

Test(partition, passes_on_only_requests_that_change_its_set_or_its_replies) {
    Partition *partition = make((EngineSpec){.capacity = 1000});
    RunRequest request = request_for(OPERATION_ADD, 0, 10, 1);
    cr_assert_eq(partition_apply(partition, &request, FREELY, &scratch).replication,
                 REPLICATE_REQUEST);
    const uint64_t retry_bytes = stats_of(partition).retry_bytes;
    for (uint64_t round = 0; round < 1000; round++) {
        request = request_for(OPERATION_ADD, 0, 10, round % 2);
        const Outcome outcome = partition_apply(partition, &request, FREELY, &scratch);
        cr_assert_eq(outcome.replication, REPLICATE_NOTHING);
        cr_assert_eq(count_of(round % 2 ? VERDICT_NEW : VERDICT_SEEN, outcome), 10);
    }
    cr_assert_eq(stats_of(partition).retry_bytes, retry_bytes);
    request = request_for(OPERATION_ADD, 0, 10, 2);
    cr_assert_eq(partition_apply(partition, &request, FREELY, &scratch).replication,
                 REPLICATE_REQUEST);
    partition_destroy(partition);
}

Test(partition, does_not_run_again_a_request_that_changed_nothing) {
    Partition *partition = make((EngineSpec){.capacity = 1000});
    cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_FORGET, 0, 5, 1)), 5);
    cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_ADD, 0, 5, 2)), 5);
    cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_FORGET, 0, 5, 1)), 5);
    cr_assert_eq(given(VERDICT_SEEN, partition, request_for(OPERATION_ADD, 0, 5, 3)), 5);
    cr_assert_eq(given(VERDICT_FORGOTTEN, partition, request_for(OPERATION_FORGET, 0, 5, 4)), 5);
    cr_assert_eq(given(VERDICT_SEEN, partition, request_for(OPERATION_ADD, 0, 5, 3)), 5);
    cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_CONTAINS, 0, 5, 0)), 5);
    partition_destroy(partition);
}

Test(partition, marks_nothing_for_a_request_of_an_old_term_or_for_a_later_copy_of_it) {
    Partition *partition = make((EngineSpec){.capacity = 1000});
    cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_ADD, 0, 3, 1)), 3);
    RunRequest request = request_for(OPERATION_ADD, 0, 10, 2);
    request.position_ms = START_MS;
    for (int copy = 0; copy < 2; copy++) {
        request.is_of_old_term = copy == 0;
        const Outcome outcome = partition_apply(partition, &request, FREELY, &scratch);
        cr_assert(outcome.reply.data[0] & REPLY_UNMARKED);
        cr_assert(count_of(VERDICT_SEEN, outcome) == 3 && count_of(VERDICT_UNKNOWN, outcome) == 7);
    }
    cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_CONTAINS, 0, 10, 0)), 7);
    partition_destroy(partition);
}

// Returns the position that a stale request is given, or 0 if it is carried out.
static int64_t add_at(Partition *partition, uint64_t tag, int64_t now_ms, int64_t position_ms) {
    RunRequest request = request_for(OPERATION_ADD, tag, 1, tag);
    request.now_ms = now_ms;
    request.position_ms = position_ms;
    const Outcome outcome = partition_apply(partition, &request, FREELY, &scratch);
    if (!(outcome.reply.data[0] & REPLY_STALE)) {
        return 0;
    }
    cr_assert_eq(outcome.replication, REPLICATE_NOTHING);
    return (int64_t)load_u64(outcome.reply.data + REPLY_HEADER_BYTES);
}

Test(partition, refuses_a_position_whose_reply_may_be_gone_whatever_the_clocks_say) {
    const int64_t ahead_ms = START_MS + 60 * MINUTE_MS;
    Partition *partition = make((EngineSpec){.capacity = 1000});
    cr_assert_eq(add_at(partition, 1, START_MS, START_MS), 0);
    // To a front end whose clock is an hour ahead, that reply has expired.
    cr_assert_eq(add_at(partition, 2, ahead_ms, ahead_ms), 0);
    Buffer payload = save(partition);
    Partition *copy = load(buffer_slice(&payload));
    cr_assert_eq(add_at(copy, 1, ahead_ms, START_MS), ahead_ms);
    cr_assert_eq(add_at(partition, 1, START_MS, START_MS), ahead_ms);
    cr_assert_eq(add_at(partition, 3, START_MS, ahead_ms), 0);

    Partition *cleared = make((EngineSpec){.capacity = 1000});
    partition_supersede(cleared, partition);
    cr_assert_eq(add_at(cleared, 3, START_MS, ahead_ms), ahead_ms + 1);
    cr_assert_eq(stats_of(cleared).count, 0);
    cr_assert_eq(add_at(cleared, 4, START_MS, ahead_ms + 1), 0);
    buffer_free(&payload);
    partition_destroy(cleared);
    partition_destroy(copy);
    partition_destroy(partition);
}

// Runs a request as today's front ends send it, and has the replica follow as the module does.
static Outcome replicated_with(Grants grants, Partition *master, Partition *replica,
                               RunRequest request) {
    static Scratch replica_scratch;
    request.may_stay_local = true;
    const Outcome outcome = partition_apply(master, &request, grants, &scratch);
    if (outcome.replication == REPLICATE_DECISION) {
        Buffer bytes = {0};
        Decision decision;
        decision_encode(&scratch.decision, &bytes);
        cr_assert(decision_decode(buffer_slice(&bytes), &decision));
        cr_assert_gt(partition_replay(replica, &decision, &replica_scratch).reply.size, 0);
        buffer_free(&bytes);
    } else if (outcome.replication == REPLICATE_TIME) {
        partition_stats(replica, request.now_ms, &(PartitionStats){0});
    } else if (outcome.replication != REPLICATE_NOTHING) {
        const bool is_dictated = outcome.replication == REPLICATE_REQUEST_WITH_GRANTS;
        partition_apply(replica, &request, is_dictated ? (Grants){true, outcome.granted} : FREELY,
                        &replica_scratch);
    }
    return outcome;
}

static Outcome replicated(Partition *master, Partition *replica, RunRequest request) {
    return replicated_with(FREELY, master, replica, request);
}

static RunRequest positioned(RunRequest request, int64_t position_ms) {
    request.position_ms = position_ms;
    return request;
}

static Partition *reload(Partition *partition) {
    Buffer payload = save(partition);
    partition_destroy(partition);
    partition = load(buffer_slice(&payload));
    buffer_free(&payload);
    return partition;
}

Test(partition, keeps_replies_to_duplicates_local_and_a_successor_refuses_their_late_copies) {
    Partition *master = make((EngineSpec){.capacity = 1000});
    Partition *replica = make((EngineSpec){.capacity = 1000});
    for (uint64_t tag = 1; tag <= 10; tag++) {
        const RunRequest add = positioned(request_for(OPERATION_ADD, 0, 5, tag), START_MS);
        const Replication expected[] = {REPLICATE_REQUEST, REPLICATE_DECISION, REPLICATE_NOTHING};
        cr_assert_eq(replicated(master, replica, add).replication, expected[MIN(tag - 1, 2)]);
    }
    // Without a position, nothing would tell the successor that the reply is missing.
    cr_assert_eq(replicated(master, replica, request_for(OPERATION_ADD, 0, 5, 11)).replication,
                 REPLICATE_DECISION);
    cr_assert_eq(stats_of(replica).duplicates, 50);
    replicated(master, replica, request_for(OPERATION_FORGET, 0, 5, 12));

    replica = reload(replica);
    RunRequest late = positioned(request_for(OPERATION_ADD, 0, 5, 10), START_MS);
    cr_assert_eq(given(VERDICT_SEEN, master, late), 5);
    const Slice refusal = partition_apply(replica, &late, FREELY, &scratch).reply;
    cr_assert(refusal.data[0] & REPLY_STALE);
    const int64_t position_ms = (int64_t)load_u64(refusal.data + REPLY_HEADER_BYTES);
    cr_assert_eq(
        given(VERDICT_NEW, replica, positioned(request_for(OPERATION_ADD, 0, 5, 1), START_MS)), 5);
    cr_assert_eq(given(VERDICT_SEEN, replica, request_for(OPERATION_ADD, 0, 5, 11)), 5);
    cr_assert_eq(stats_of(replica).count, 0);
    cr_assert_eq(
        given(VERDICT_NEW, replica, positioned(request_for(OPERATION_ADD, 0, 5, 13), position_ms)),
        5);
    partition_destroy(master);
    partition_destroy(replica);
}

Test(partition, replicates_every_reply_for_a_front_end_whose_nodes_may_be_older) {
    Partition *partition = make((EngineSpec){.capacity = 1000});
    for (uint64_t tag = 1; tag <= 5; tag++) {
        const RunRequest add = positioned(request_for(OPERATION_ADD, 0, 5, tag), START_MS);
        cr_assert_eq(partition_apply(partition, &add, FREELY, &scratch).replication,
                     REPLICATE_REQUEST);
    }
    partition_destroy(partition);
}

enum { MODEL_HASHES = 12, MODEL_STEPS = 6000 };

// A bit for each of the model's hashes.
static unsigned seen_hashes(Partition *partition, int64_t now_ms) {
    RunRequest look_up = request_for(OPERATION_CONTAINS, 0, MODEL_HASHES, 0);
    look_up.now_ms = now_ms;
    const char *reply = partition_apply(partition, &look_up, FREELY, &scratch).reply.data;
    unsigned seen = 0;
    for (unsigned i = 0; i < MODEL_HASHES; i++) {
        seen |= (unsigned)(reply[REPLY_HEADER_BYTES + i] == VERDICT_SEEN) << i;
    }
    return seen;
}

// Clocks disagree, replies are evicted, and the two nodes change roles, restart and are cleared.
static void check_late_copies(EngineSpec spec, uint64_t seed) {
    static struct {
        RunRequest request;
        uint64_t first;
    } answered[MODEL_STEPS];
    Partition *nodes[] = {make(spec), make(spec)};
    Random random = {seed};
    size_t answered_count = 0, local_count = 0, refused_count = 0;
    int64_t least_position_ms = 0;
    for (int64_t step = 0; step < MODEL_STEPS; step++) {
        const int64_t now_ms = START_MS + step * 20 + (int64_t)random_below(&random, 1500);
        const uint64_t event = random_below(&random, 300);
        if (event < 3) {
            Partition *deposed = nodes[0];
            nodes[0] = nodes[1];
            nodes[1] = deposed;
        } else if (event == 3) {
            nodes[1] = reload(nodes[1]);
        }
        for (size_t i = 0; event == 4 && i < COUNT_OF(nodes); i++) {
            Partition *cleared = make(spec);
            partition_supersede(cleared, nodes[i]);
            partition_destroy(nodes[i]);
            nodes[i] = cleared;
        }
        const bool is_copy = event >= 200 && answered_count > 0;
        uint64_t first = random_below(&random, MODEL_HASHES - 2);
        RunRequest request = request_for(event % 8 ? OPERATION_ADD : OPERATION_FORGET, first,
                                         1 + random_below(&random, 3), (uint64_t)step + 1);
        request.position_ms = MAX(now_ms - (int64_t)random_below(&random, 50), least_position_ms);
        request.retry_bytes = KIB;
        if (is_copy) {
            const size_t nth = answered_count - 1 - random_below(&random, MIN(answered_count, 60));
            request = answered[nth].request;
            first = answered[nth].first;
        }
        request.now_ms = now_ms;
        const unsigned before = seen_hashes(nodes[0], now_ms);
        request.hashes =
            request_for(request.operation, first, request_hash_count(&request), 0).hashes;
        const Outcome outcome = replicated(nodes[0], nodes[1], request);
        if (outcome.reply.data[0] & REPLY_STALE) {
            least_position_ms =
                MAX(least_position_ms, (int64_t)load_u64(outcome.reply.data + REPLY_HEADER_BYTES));
            refused_count++;
        } else if (!is_copy) {
            local_count += outcome.replication == REPLICATE_NOTHING;
            answered[answered_count].request = request;
            answered[answered_count++].first = first;
        }
        const unsigned after = seen_hashes(nodes[0], now_ms);
        cr_assert(!is_copy || after == before, "step %d ran a request again", (int)step);
        cr_assert_eq(seen_hashes(nodes[1], now_ms), after, "step %d", (int)step);
    }
    cr_assert(local_count > MODEL_STEPS / 10 && refused_count > MODEL_STEPS / 100);
    partition_destroy(nodes[0]);
    partition_destroy(nodes[1]);
}

Test(partition, never_runs_a_late_copy_and_its_replica_follows_through_takeovers) {
    check_late_copies((EngineSpec){.capacity = 1000}, 1);
    check_late_copies((EngineSpec){.kind = ENGINE_SCALABLE, .capacity = 1000}, 2);
    check_late_copies((EngineSpec){.kind = ENGINE_FINGERPRINT, .capacity = 1000}, 3);
}

enum { POOL_HASHES = 4000 };

// Their figures, and the verdict and time of each hash.
static bool hold_the_same(Partition *master, Partition *replica, RunRequest last) {
    static char expected[REPLY_HEADER_BYTES + POOL_HASHES * (1 + sizeof(uint32_t))];
    last.operation = OPERATION_CONTAINS;
    last.hashes = request_for(OPERATION_CONTAINS, 0, POOL_HASHES, 0).hashes;
    const Slice reply = partition_apply(master, &last, FREELY, &scratch).reply;
    memcpy(expected, reply.data, reply.size);
    PartitionStats ours, theirs;
    partition_stats(master, last.now_ms, &ours);
    partition_stats(replica, last.now_ms, &theirs);
    return slice_equals(partition_apply(replica, &last, FREELY, &scratch).reply,
                        (Slice){expected, reply.size}) &&
           ours.count == theirs.count && ours.load == theirs.load && ours.added == theirs.added &&
           ours.duplicates == theirs.duplicates && ours.forgotten == theirs.forgotten;
}

// Memory runs short, `when_full` changes, some resends are late, and the replica resynchronizes.
static void check_decisions(EngineSpec spec) {
    enum { STEPS = 2000 };
    Partition *master = make(spec);
    Partition *replica = make(spec);
    Random random = {1};
    size_t decisions = 0, local_count = 0, refused = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        const uint64_t event = random_below(&random, 12);
        RunRequest request = request_for(event < 4 ? (Operation)(1 + event) : OPERATION_ADD,
                                         step + random_below(&random, 40),
                                         1 + random_below(&random, event % 2 ? 3 : 40), step + 1);
        request.now_ms += (int64_t)step * 100;
        request.position_ms = event == 4 ? 0 : request.now_ms;
        request.resend_age_ms = event == 4 ? 60 * MINUTE_MS : 0;
        request.is_of_old_term = event == 5;
        request.is_timed = spec.keep_times;
        request.max_age_seconds = spec.keep_times ? random_below(&random, 10) : 0;
        request.revision = step / 500;
        request.when_full = request.revision == 2 ? WHEN_FULL_GROW : WHEN_FULL_REFUSE;
        request.partition_bits = 7;
        const Grants grants = step / 100 % 2 ? FREELY : (Grants){0};
        const Outcome outcome = replicated_with(grants, master, replica, request);
        refused += count_of(VERDICT_FULL, outcome);
        local_count += outcome.replication == REPLICATE_NOTHING && outcome.reply.size > 0;
        if (outcome.replication == REPLICATE_DECISION && decisions++ % 8 == 0) {
            cr_assert(hold_the_same(master, replica, request), "engine %d, step %d", spec.kind,
                      (int)step);
        }
        if (step % 50 == 49) {
            Buffer payload = save(master);
            partition_destroy(replica);
            replica = load(buffer_slice(&payload));
            buffer_free(&payload);
        }
    }
    cr_assert(decisions > STEPS / 4 && local_count > STEPS / 20 && refused > 0,
              "engine %d: %zu, %zu, %zu", spec.kind, decisions, local_count, refused);
    partition_destroy(master);
    partition_destroy(replica);
}

Test(partition, a_replica_that_follows_decisions_has_its_masters_hashes_and_totals) {
    check_decisions((EngineSpec){ENGINE_MEMORY, .capacity = 700});
    check_decisions((EngineSpec){ENGINE_SCALABLE, .capacity = 30});
    check_decisions((EngineSpec){ENGINE_ROTATING, .capacity = 200, .window_seconds = 60});
    check_decisions((EngineSpec){ENGINE_FINGERPRINT, .capacity = 1});
    check_decisions(
        (EngineSpec){ENGINE_FINGERPRINT, .capacity = 1, .window_seconds = 60, .keep_times = true});
}

Test(partition, answers_a_resend_as_before_or_with_unknown_whatever_it_has_dropped) {
    enum { BATCHES = 10000 };
    Partition *partition = make((EngineSpec){.capacity = 100000, .hash_count = 40});
    for (uint64_t nth = 0; nth < BATCHES; nth++) {
        cr_assert_eq(given(VERDICT_NEW, partition, request_for(OPERATION_ADD, 5 * nth, 5, nth + 1)),
                     5);
    }
    const PartitionStats stats = stats_of(partition);
    cr_assert(stats.retry_bytes <= 2 * (64 * KIB) && stats.early_evictions > BATCHES / 2);

    Buffer payload = save(partition);
    Partition *copy = load(buffer_slice(&payload));
    // The resends go newest first, since each late one pushes out an old reply.
    for (uint64_t nth = BATCHES; nth-- > 0;) {
        RunRequest resend = request_for(OPERATION_ADD, 5 * nth, 5, nth + 1);
        resend.now_ms += (int64_t)(resend.resend_age_ms = 5000);
        const Verdict expected = nth < stats.early_evictions ? VERDICT_UNKNOWN : VERDICT_NEW;
        cr_assert_eq(given(expected, nth % 2 ? partition : copy, resend), 5);
    }
    buffer_free(&payload);
    partition_destroy(copy);
    partition_destroy(partition);
}

Test(partition, lets_answers_go_after_their_retention) {
    Partition *partition = make((EngineSpec){.capacity = 1000});
    given(VERDICT_NEW, partition, request_for(OPERATION_ADD, 0, 1, 1));
    for (uint64_t minutes = 10; minutes <= 11; minutes++) {
        RunRequest request = request_for(OPERATION_ADD, minutes, 1, minutes);
        request.now_ms += (int64_t)minutes * MINUTE_MS;
        given(VERDICT_NEW, partition, request);
        request = request_for(OPERATION_ADD, 0, 1, 1);
        request.now_ms += (int64_t)(request.resend_age_ms = minutes * MINUTE_MS);
        cr_assert_eq(given(minutes == 10 ? VERDICT_NEW : VERDICT_UNKNOWN, partition, request), 1);
    }
    cr_assert_eq(stats_of(partition).early_evictions, 0);
    partition_destroy(partition);
}

Test(partition, doubts_a_repeat_that_it_could_not_have_remembered) {
    Partition *partition = make((EngineSpec){.capacity = 1000});
    const RunRequest first = request_for(OPERATION_ADD, 0, 3, 0);
    Buffer bytes = {0};
    request_encode_header(&first, &bytes);
    cr_assert_eq(bytes.size, REQUEST_HEADER_BYTES);
    buffer_append(&bytes, first.hashes.data, first.hashes.size);
    const Verdict expected[] = {VERDICT_NEW, VERDICT_SEEN, VERDICT_UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        RunRequest request;
        bytes.data[REQUEST_FLAGS_AT] = (char)(expected[i] == VERDICT_UNKNOWN);
        cr_assert(request_decode(buffer_slice(&bytes), &request));
        cr_assert_eq(given(expected[i], partition, request), 3);
    }
    buffer_free(&bytes);
    partition_destroy(partition);
}

Test(partition, stops_growing_at_its_limit_and_a_replica_stops_at_the_same_hash) {
    const EngineSpec spec = {.kind = ENGINE_SCALABLE, .capacity = 20000, .hash_count = 64};
    Partition *master = make(spec);
    Partition *replica = make(spec);
    size_t full = 0;
    for (uint64_t first = 0; full == 0; first += REQUEST_MAX_HASHES) {
        const RunRequest request = request_for(OPERATION_NOTE, first, REQUEST_MAX_HASHES, 0);
        const Outcome outcome = partition_apply(master, &request, FREELY, &scratch);
        full = count_of(VERDICT_FULL, outcome);
        const bool has_grants = outcome.replication == REPLICATE_REQUEST_WITH_GRANTS;
        const Grants grants = has_grants ? (Grants){true, outcome.granted} : (Grants){0};
        cr_assert_eq(count_of(VERDICT_FULL, partition_apply(replica, &request, grants, &scratch)),
                     full);
    }
    const uint64_t bytes = stats_of(master).memory_bytes;
    cr_assert(bytes > PARTITION_MAX_BYTES / 3 && bytes <= PARTITION_MAX_BYTES);
    Buffer payloads[] = {save(master), save(replica)};
    cr_assert(slice_equals(buffer_slice(&payloads[0]), buffer_slice(&payloads[1])));
    buffer_free(&payloads[0]);
    buffer_free(&payloads[1]);
    partition_destroy(master);
    partition_destroy(replica);
}

// The file is never rewritten. It is a rotating partition with a window of six hours, in which hash
// n is 16 bytes of n. Hashes 0-4 were added, and an hour later 5-9 with the tag 7; 0 was forgotten.
Test(partition, format_1_opens_whole) {
    static char bytes[4 * KIB];
    FILE *file = fopen(source_path("tests/golden/format-1/rotating.partition").text, "rb");
    cr_assert_not_null(file);
    Partition *partition = load((Slice){bytes, fread(bytes, 1, sizeof bytes, file)});
    fclose(file);

    char hashes[12][HASH_STORED_BYTES];
    for (size_t n = 0; n < COUNT_OF(hashes); n++) {
        memset(hashes[n], (int)n, HASH_STORED_BYTES);
    }
    RunRequest resend = {OPERATION_ADD, START_MS + 60 * MINUTE_MS, .tag = 7,
                         .hashes = {hashes[5], 5 * sizeof *hashes}};
    RunRequest look_up = {OPERATION_CONTAINS, resend.now_ms, .hashes = {*hashes, sizeof hashes}};
    cr_assert_eq(given(VERDICT_NEW, partition, resend), 5);
    cr_assert_eq(given(VERDICT_SEEN, partition, look_up), 9);
    look_up.now_ms += 6 * 60 * MINUTE_MS;
    cr_assert_eq(given(VERDICT_SEEN, partition, look_up), 5);
    partition_destroy(partition);
}

Test(partition, a_replica_that_is_granted_what_its_master_was_has_the_same_fingerprints) {
    const EngineSpec spec = {ENGINE_FINGERPRINT, 1, .window_seconds = 600, .keep_times = true};
    Partition *master = make(spec);
    Partition *replica = make(spec);
    Random random = {2};
    size_t refused = 0;
    for (uint64_t step = 0; step < 600; step++) {
        RunRequest request = request_for((Operation)(1 + random_below(&random, 4)),
                                         step * 50 + random_below(&random, 2000), 300, step + 1);
        request.now_ms += (int64_t)(step * 3000 + random_below(&random, 9000));
        request.is_timed = true;
        request.max_age_seconds = random_below(&random, 60);
        const Grants grants = {.count = (uint32_t)random_below(&random, 9) / 4};
        const Outcome outcome = partition_apply(master, &request, grants, &scratch);
        refused += count_of(VERDICT_FULL, outcome);
        if (outcome.replication == REPLICATE_TIME) {
            partition_stats(replica, request.now_ms, &(PartitionStats){0});
        } else if (outcome.replication != REPLICATE_NOTHING) {
            const bool is_dictated = outcome.replication == REPLICATE_REQUEST_WITH_GRANTS;
            partition_apply(replica, &request,
                            is_dictated ? (Grants){true, outcome.granted} : FREELY, &scratch);
        }
        Buffer ours = save(master);
        Buffer theirs = save(replica);
        cr_assert(ours.size == theirs.size && memcmp(ours.data, theirs.data, ours.size) == 0,
                  "step %d", (int)step);
        if (step % 50 == 0) {
            partition_destroy(replica);
            replica = load(buffer_slice(&ours));
        }
        buffer_free(&ours);
        buffer_free(&theirs);
    }
    cr_assert_gt(refused, 100);
    partition_destroy(master);
    partition_destroy(replica);
}

// A stored request says only how many allocations its master granted. If another part of the table
// took them now, hashes that were answered FULL would become SEEN.
Test(partition, gives_a_grant_to_the_stripe_that_earlier_releases_gave_it_to) {
    enum { COUNT = 1000 };
    Partition *partition = make((EngineSpec){.capacity = 100});
    for (uint64_t nth = 0; nth <= 50; nth++) {
        RunRequest request = request_for(OPERATION_ADD, nth * COUNT, COUNT, 0);
        request.revision = 1;
        request.when_full = WHEN_FULL_GROW;
        const Grants grants = nth == 0 ? FREELY : (Grants){true, nth == 50};
        const Outcome outcome = partition_apply(partition, &request, grants, &scratch);
        for (size_t i = 0; nth == 50 && i < COUNT; i++) {
            const Hash hash = load_hash(request.hashes.data + i * HASH_STORED_BYTES);
            cr_assert(outcome.reply.data[REPLY_HEADER_BYTES + i] != VERDICT_NEW ||
                      shard_of(hash, STRIPE_BITS) == 0);
        }
        cr_assert(nth < 50 || count_of(VERDICT_NEW, outcome) > 0);
    }
    partition_destroy(partition);
}

Test(partition, a_fingerprint_payload_of_format_2_opens_whole) {
    // 80 bits, with times: the hashes of request_for, 0 to 49 at START_MS and 40 to 59 a minute on.
    static char bytes[4 * KIB];
    FILE *file = fopen(source_path("tests/golden/format-2/fingerprint.partition").text, "rb");
    cr_assert_not_null(file);
    Partition *partition = load((Slice){bytes, fread(bytes, 1, sizeof bytes, file)});
    fclose(file);
    RunRequest look_up = request_for(OPERATION_CONTAINS, 0, 100, 0);
    cr_assert_eq(given(VERDICT_SEEN, partition, look_up), 60);
    look_up.max_age_seconds = 59;
    cr_assert_eq(given(VERDICT_SEEN, partition, look_up), 20);
    partition_destroy(partition);
}

// Returns whether it loaded. What loads must work, and must load again once it is saved.
static bool try_payload(Slice payload, Random *random) {
    Partition *partition;
    if (partition_load(payload, &allocator, &partition, &error) != STATUS_OK) {
        return false;
    }
    for (Operation operation = OPERATION_ADD; operation <= OPERATION_CONTAINS; operation++) {
        RunRequest request = request_for(operation, random_below(random, 80), 20, operation);
        request.now_ms += (int64_t)random_below(random, 100 * MINUTE_MS);
        const size_t size = partition_apply(partition, &request, FREELY, &scratch).reply.size;
        cr_assert_eq(size, REPLY_HEADER_BYTES + 20);
    }
    stats_of(partition);
    Buffer saved = save(partition);
    partition_destroy(load(buffer_slice(&saved)));
    buffer_free(&saved);
    partition_destroy(partition);
    return true;
}

Test(partition, refuses_a_spoilt_payload_or_works_with_it) {
    const EngineSpec *specs[] = {
        &(EngineSpec){.kind = ENGINE_MEMORY, .capacity = 50, .error_rate = 0.01},
        &(EngineSpec){.kind = ENGINE_SCALABLE, .capacity = 20, .error_rate = 0.01},
        &(EngineSpec){.kind = ENGINE_ROTATING,
                      .capacity = 40,
                      .error_rate = 0.01,
                      .window_seconds = 3600,
                      .slices = 1},
        &(EngineSpec){.kind = ENGINE_FINGERPRINT, .capacity = 1},
        &(EngineSpec){.kind = ENGINE_FINGERPRINT,
                      .capacity = 1,
                      .window_seconds = 3600,
                      .fingerprint_bits = 70,
                      .keep_times = true},
    };
    Random random = {1};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        Partition *partition = make(*specs[i]);
        given(VERDICT_NEW, partition, request_for(OPERATION_ADD, 0, 50, 1));
        given(VERDICT_FORGOTTEN, partition, request_for(OPERATION_FORGET, 0, 2, 2));
        Buffer payload = save(partition);
        size_t loaded = 0;
        for (size_t at = 0; at < payload.size; at++) {
            try_payload((Slice){payload.data, at}, &random);
            const char sound = payload.data[at];
            payload.data[at] = (char)((uint8_t)sound ^ (1 + random_below(&random, 255)));
            loaded += try_payload(buffer_slice(&payload), &random);
            payload.data[at] = sound;
        }
        cr_assert(loaded > 0 && loaded < payload.size);
        buffer_free(&payload);
        partition_destroy(partition);
    }
}
