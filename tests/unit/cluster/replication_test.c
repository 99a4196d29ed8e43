// A master's partition and its replica's: local replies, decisions and takeovers.
#include "base/random.h"
#include "tests/unit/cluster/partition_rig.h"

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
