// One partition, without a host: resends, limits, replay, and payloads of any content.
#include <stdio.h>

#include "base/random.h"
#include "engines/fingerprint/fingerprint_engine.h"
#include "tests/support/paths.h"
#include "tests/unit/cluster/partition_rig.h"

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
