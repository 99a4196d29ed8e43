// Makes partitions and requests, for the tests that run a partition without a host.
#pragma once

#include <criterion/criterion.h>

#include "base/macros.h"
#include "cluster/module/partition.h"
#include "cluster/payload.h"
#include "engines/seen_set/partitions.h"
#include "uniqfilter/filter_spec.h"

#define START_MS INT64_C(1700000000000)
#define MINUTE_MS 60000
#define FREELY ((Grants){.count = UINT32_MAX})

static Allocator allocator;
static Scratch scratch;
static Error error;

static inline Partition *load(Slice payload) {
    Partition *partition;
    allocator = system_allocator();
    cr_assert_eq(partition_load(payload, &allocator, &partition, &error), STATUS_OK, "%s",
                 error.text);
    return partition;
}

static inline Partition *make(EngineSpec engine) {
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

static inline Buffer save(const Partition *partition) {
    Buffer payload = {0};
    cr_assert_eq(partition_save(partition, &payload, &error), STATUS_OK);
    return payload;
}

// The hashes are those of the numbers from `first` on, and last until the next call.
static inline RunRequest request_for(Operation operation, uint64_t first, size_t count,
                                     uint64_t tag) {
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

static inline size_t count_of(Verdict verdict, Outcome outcome) {
    size_t count = 0;
    for (size_t i = REPLY_HEADER_BYTES; i < outcome.reply.size; i++) {
        count += outcome.reply.data[i] == (char)verdict;
    }
    return count;
}

static inline size_t given(Verdict verdict, Partition *partition, RunRequest request) {
    return count_of(verdict, partition_apply(partition, &request, FREELY, &scratch));
}

static inline PartitionStats stats_of(Partition *partition) {
    PartitionStats stats;
    partition_stats(partition, START_MS, &stats);
    return stats;
}
