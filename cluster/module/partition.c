// One partition: the engines' SeenSet, under limits that replicas can reproduce.
#include "cluster/module/partition.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/macros.h"
#include "cluster/payload.h"
#include "engines/seen_set/apply.h"

// A reply and its resend may have been timed by different front ends.
enum { AGE_ALLOWANCE_MS = 1000 };

// How far a reservation reaches past the front end's clock. A longer one would need fewer renewals,
// and make more positions stale at a takeover.
enum { RESERVATION_MS = 1000 };

// A payload holds the reservation as a reply with this tag, which no request has.
#define RESERVATION_TAG SLICE("\0\0\0\0\0\0\0\0")

struct Partition {
    Allocator gate; // The set's: it applies `grants` on the way to `budget`.
    Budget budget;
    Grants grants;
    uint32_t asked;
    uint32_t granted;
    SeenSet *set;
    ReplyCache *replies;
    int64_t reserved_ms;  // 0 if no reply has ever stayed local.
    int64_t inherited_ms; // The latest reservation that came from another node, or from a file.
};

static void *gate_allocate(Allocator *gate, size_t size) {
    Partition *partition = (Partition *)gate;
    const bool is_within_limit = budget_used(&partition->budget) + size <= PARTITION_MAX_BYTES;
    const bool is_allowed = partition->granted < partition->grants.count &&
                            (partition->grants.is_dictated || is_within_limit);
    void *memory = is_allowed ? allocator_allocate(&partition->budget.allocator, size) : NULL;
    // Nothing is granted after a refusal, or a count would not say which were.
    partition->grants.count = memory ? partition->grants.count : 0;
    partition->asked++;
    partition->granted += memory != NULL;
    return memory;
}

static void gate_release(Allocator *gate, void *memory, size_t size) {
    allocator_release(&((Partition *)gate)->budget.allocator, memory, size);
}

static void inherit_reservation(Partition *partition, int64_t reserved_ms) {
    partition->inherited_ms = partition->reserved_ms = MAX(partition->reserved_ms, reserved_ms);
}

static Status read_payload(Partition *partition, Slice payload, Error *error) {
    Decoder in = {.rest = payload};
    TRY(payload_read_set(&in, &partition->gate, &partition->set, error));
    reply_cache_raise_horizon(partition->replies, (int64_t)decode_u64(&in));
    in.failed |= in.rest.size > PARTITION_MAX_RETRY_BYTES + TAG_BYTES + REPLY_FIXED_BYTES;
    while (!in.failed && in.rest.size > 0) {
        const CachedReply reply = cached_reply_decode(&in, TAG_BYTES);
        if (slice_equals(reply.key, RESERVATION_TAG)) {
            inherit_reservation(partition, reply.time_ms);
        } else if (!in.failed) {
            reply_cache_restore(partition->replies, &reply);
        }
    }
    return in.failed ? error_set(error, STATUS_DATA_LOSS, "its cached replies are malformed")
                     : STATUS_OK;
}

Status partition_load(Slice payload, Allocator *allocator, Partition **out, Error *error) {
    Partition *partition = malloc(sizeof *partition);
    if (!partition) {
        return error_no_memory(error);
    }
    const ReplyCacheConfig replies = {allocator, TAG_BYTES, 1, AGE_ALLOWANCE_MS};
    *partition = (Partition){.gate = {gate_allocate, gate_release},
                             .grants = {.is_dictated = true, .count = UINT32_MAX},
                             .replies = reply_cache_create(&replies)};
    budget_init(&partition->budget, allocator, PARTITION_CEILING_BYTES);
    const Status status =
        partition->replies ? read_payload(partition, payload, error) : error_no_memory(error);
    if (status != STATUS_OK) {
        partition_destroy(partition);
        return status;
    }
    *out = partition;
    return STATUS_OK;
}

Status partition_save(const Partition *partition, Buffer *out, Error *error) {
    TRY(payload_write_set(partition->set, out, error));
    encode_u64(out, (uint64_t)reply_cache_horizon(partition->replies));
    if (partition->reserved_ms != 0) {
        cached_reply_encode(&(CachedReply){RESERVATION_TAG, .time_ms = partition->reserved_ms},
                            out);
    }
    ReplyCursor cursor = {0};
    while (reply_cache_encode_next(partition->replies, &cursor, UINT64_MAX, out)) {
    }
    return out->failed ? error_no_memory(error) : STATUS_OK;
}

void partition_destroy(Partition *partition) {
    seen_set_destroy(partition->set);
    reply_cache_destroy(partition->replies);
    free(partition);
}

void partition_supersede(Partition *partition, const Partition *older) {
    reply_cache_supersede(partition->replies, older->replies);
    partition->reserved_ms = MAX(partition->reserved_ms, older->reserved_ms);
    partition->inherited_ms = MAX(partition->inherited_ms, older->inherited_ms);
    seen_set_revise(partition->set,
                    MAX(seen_set_revision(partition->set), seen_set_revision(older->set)));
}

// A batch that is resent across a change may have other hashes, and so another tag. No reply would
// be found for it, so the position of every batch that this partition has answered becomes stale.
static void adopt_revision(Partition *partition, const RunRequest *request) {
    seen_set_revise(partition->set, request->revision);
    const int64_t changed_ms = reply_cache_position(partition->replies, (int64_t)request->revision);
    reply_cache_raise_horizon(partition->replies, changed_ms + AGE_ALLOWANCE_MS);
}

static Replication pass_time(SeenSet *set, int64_t now_ms) {
    const Epoch due = seen_set_due_epoch(set, now_ms);
    if (epoch_equals(due, seen_set_epoch(set))) {
        return REPLICATE_NOTHING;
    }
    seen_set_advance(set, due);
    return REPLICATE_TIME;
}

static bool has_changed_set(const Partition *partition, Operation operation,
                            const ApplyResult *result) {
    unsigned given = 0;
    for (unsigned verdict = 0; verdict < VERDICT_LIMIT; verdict++) {
        given |= (unsigned)(result->totals[verdict] > 0) << verdict;
    }
    return partition->granted > 0 ||
           (operation != OPERATION_CONTAINS &&
            (given & seen_set_changing_verdicts(partition->set, operation)) != 0);
}

// Only its position can tell a later master that a request's reply may be missing.
static bool may_stay_local(const RunRequest *request, const ApplyResult *result) {
    return request->may_stay_local && request->position_ms != 0 && result->reply.key.size > 0;
}

// For a request that has not changed the set.
static bool is_local(const Partition *partition, const RunRequest *request,
                     const ApplyResult *result) {
    return may_stay_local(request, result) && request->position_ms <= partition->reserved_ms &&
           result->totals[VERDICT_SEEN] == request_hash_count(request);
}

// For a request that is being replicated, and so can take the reservation along. A partition that
// meets no duplicates needs none.
static void renew_reservation(Partition *partition, const RunRequest *request,
                              const ApplyResult *result) {
    if (may_stay_local(request, result) &&
        (partition->reserved_ms != 0 || result->totals[VERDICT_SEEN] > 0)) {
        const int64_t ahead_ms = MIN(request->now_ms + RESERVATION_MS, LATEST_MS);
        partition->reserved_ms = MAX(partition->reserved_ms, MAX(ahead_ms, request->position_ms));
    }
}

static bool must_not_mark(const RunRequest *request) {
    return request->is_of_old_term && request->operation != OPERATION_FORGET;
}

// Leaves out the hashes that a replica need not apply.
static Slice hashes_to_replay(const Partition *partition, const RunRequest *request,
                              const ApplyResult *result, Scratch *scratch) {
    if (result->outcome != APPLY_DONE || must_not_mark(request)) {
        return SLICE("");
    }
    // An engine that grows makes room by the size of a request, so its replicas need all of it.
    const EngineSpec *spec = seen_set_spec(partition->set);
    if (request->operation != OPERATION_ADD || engine_grows(spec) || engine_has_clock(spec) ||
        spec->has_overflow) {
        return request->hashes;
    }
    size_t size = 0;
    for (size_t i = 0; i < request_hash_count(request); i++) {
        store_hash(scratch->unseen + size, scratch->hashes[i]);
        size += result->verdicts[i] == VERDICT_SEEN ? 0 : HASH_STORED_BYTES;
    }
    return (Slice){scratch->unseen, size};
}

static void decide(const Partition *partition, const RunRequest *request, const ApplyResult *result,
                   uint32_t granted, Scratch *scratch) {
    const Slice hashes = hashes_to_replay(partition, request, result, scratch);
    scratch->decision = (Decision){.granted = granted,
                                   .reserved_ms = partition->reserved_ms,
                                   .horizon_ms = reply_cache_horizon(partition->replies),
                                   .totals = seen_set_totals(partition->set),
                                   .reply = result->reply,
                                   .request = *request};
    scratch->decision.request.tag = scratch->decision.request.resend_age_ms = 0;
    scratch->decision.request.hashes = hashes;
}

// The newest reply stays even if it is over the limit, or it would make its own position stale.
static void evict_replies(Partition *partition, const RunRequest *request,
                          const CachedReply *newest) {
    const uint64_t most_bytes = MAX(request->retry_bytes, reply_log_entry_bytes(newest));
    reply_cache_evict(partition->replies, newest->time_ms - (int64_t)request->retention_ms,
                      most_bytes, SIZE_MAX);
}

// The verdicts are in place already.
static Slice finish_reply(const Partition *partition, const ApplyRequest *request,
                          const ApplyResult *result, uint8_t *reply) {
    const SeenSet *set = partition->set;
    const EngineSpec *spec = seen_set_spec(set);
    const uint64_t percent = engine_grows(spec) ? 0 : seen_set_load(set) * 100 / spec->capacity;
    reply[0] = (seen_set_is_saturated(set) ? REPLY_SATURATED : 0) |
               (result->outcome == APPLY_REPEATED ? REPLY_REPEATED : 0) |
               (result->is_late ? REPLY_LATE : 0) |
               (result->outcome == APPLY_STALE ? REPLY_STALE : 0);
    reply[1] = (uint8_t)MIN(percent, UINT8_MAX);
    if (result->outcome != APPLY_STALE) {
        // With a position nothing else gives UNKNOWN, and this finds it in a repeated reply too.
        if (request->has_position && memchr(result->verdicts, VERDICT_UNKNOWN, request->count)) {
            reply[0] |= REPLY_UNMARKED;
        }
        return (Slice){(const char *)reply, REPLY_HEADER_BYTES + request->count};
    }
    const int64_t earliest_ms = MAX(request->now_ms, partition->inherited_ms + 1);
    store_u64(reply + REPLY_HEADER_BYTES,
              (uint64_t)reply_cache_position(partition->replies, earliest_ms));
    return (Slice){(const char *)reply, REPLY_HEADER_BYTES + sizeof(int64_t)};
}

// Returns how many hashes there are.
static size_t unpack_hashes(const RunRequest *request, Scratch *scratch) {
    const size_t stride = request_bytes_per_hash(request);
    const size_t count = request_hash_count(request);
    for (size_t i = 0; i < count; i++) {
        scratch->hashes[i] = load_hash(request->hashes.data + i * stride);
    }
    for (size_t i = 0; request->is_timed && i < count; i++) {
        const char *time = request->hashes.data + i * stride + HASH_STORED_BYTES;
        scratch->times[i] = request->has_times ? load_u32(time) : 0;
    }
    return count;
}

static void append_times(Scratch *scratch, size_t count, Slice *reply) {
    for (size_t i = 0; i < count; i++, reply->size += sizeof(uint32_t)) {
        store_u32(scratch->reply + reply->size, scratch->times[i]);
    }
}

Outcome partition_apply(Partition *partition, const RunRequest *request, Grants grants,
                        Scratch *scratch) {
    // A node has many partitions and meets each one cold, so these waits for memory overlap.
    __builtin_prefetch(partition->replies);
    __builtin_prefetch(partition->set);
    const uint64_t revision = seen_set_revision(partition->set);
    if (request->revision < revision) {
        return (Outcome){.is_outdated = true};
    }
    // Each time, since a front end that had not heard of the change may have cleared the partition.
    if (request->revision != 0 &&
        !seen_set_switch_when_full(partition->set, request->when_full, request->partition_bits)) {
        return (Outcome){0};
    }
    const size_t count = unpack_hashes(request, scratch);
    store_u64(scratch->tag, request->tag);
    const bool forgets = request->operation == OPERATION_FORGET;
    // An earlier master may have kept its reply. Unless that is found here, the request is stale.
    // One that cannot mark is safe, and a Forget's reply is never local.
    const bool is_in_doubt =
        request->position_ms <= partition->inherited_ms && !request->is_of_old_term && !forgets;
    const ApplyRequest batch = {
        .operation = request->operation,
        .hashes = scratch->hashes,
        .count = count,
        .timing = {request->max_age_seconds, request->has_times ? scratch->times : NULL,
                   request_wants_times(request) ? scratch->times : NULL},
        .key = {scratch->tag, request->tag != 0 && count > 0 ? TAG_BYTES : 0},
        .now_ms = request->now_ms,
        .has_position = request->position_ms != 0,
        .position_ms = is_in_doubt ? -LATEST_MS : request->position_ms,
        .resend_age_ms = request->resend_age_ms,
        .must_not_mark = must_not_mark(request),
    };
    // A Forget succeeds or fails whole, so a replica follows it whatever that takes.
    partition->grants = forgets && grants.is_dictated ? (Grants){true, UINT32_MAX} : grants;
    partition->asked = partition->granted = 0;

    Outcome outcome = {.replication = pass_time(partition->set, request->now_ms)};
    if (request->revision > revision) {
        adopt_revision(partition, request);
    }
    ApplyResult result = {scratch->reply + REPLY_HEADER_BYTES, .packed = scratch->packed};
    Error error;
    if (apply_batch(partition->set, partition->replies, NULL, &batch, &result, &error) !=
        STATUS_OK) {
        return outcome;
    }
    if (result.reply.key.size > 0) {
        evict_replies(partition, request, &result.reply);
    }
    outcome.granted = forgets ? 1 : partition->granted;
    // An empty request announces a revision, which a replica misses if a failed Forget brought it.
    const bool has_changed = request->revision > revision || (count == 0 && revision != 0) ||
                             has_changed_set(partition, request->operation, &result);
    if (has_changed || (result.reply.key.size > 0 && !is_local(partition, request, &result))) {
        outcome.replication =
            forgets || partition->asked > 0 ? REPLICATE_REQUEST_WITH_GRANTS : REPLICATE_REQUEST;
        renew_reservation(partition, request, &result);
        if (partition->reserved_ms != 0 && !grants.is_dictated) {
            outcome.replication = REPLICATE_DECISION;
            decide(partition, request, &result, outcome.granted, scratch);
        }
    }
    outcome.reply = finish_reply(partition, &batch, &result, scratch->reply);
    if (request_wants_times(request)) {
        append_times(scratch, count, &outcome.reply);
    }
    return outcome;
}

Outcome partition_replay(Partition *partition, const Decision *decision, Scratch *scratch) {
    const Outcome outcome =
        partition_apply(partition, &decision->request, (Grants){true, decision->granted}, scratch);
    if (decision->reply.key.size > 0) {
        reply_cache_restore(partition->replies, &decision->reply);
        evict_replies(partition, &decision->request, &decision->reply);
    }
    reply_cache_raise_horizon(partition->replies, decision->horizon_ms);
    inherit_reservation(partition, decision->reserved_ms);
    seen_set_restore_totals(partition->set, decision->totals);
    return outcome;
}

Replication partition_stats(Partition *partition, int64_t now_ms, PartitionStats *stats) {
    const Replication replication = pass_time(partition->set, now_ms);
    const SeenSetStats set = seen_set_stats(partition->set);
    const ReplyCacheStats replies = reply_cache_stats(partition->replies);
    *stats = (PartitionStats){
        .count = set.engine.count,
        .added = set.added,
        .duplicates = set.duplicates,
        .load = set.engine.load,
        .saturated = seen_set_is_saturated(partition->set),
        .forgotten = set.engine.forgotten,
        .memory_bytes = set.engine.memory_bytes,
        .retry_bytes = replies.memory_bytes,
        .early_evictions = replies.early_evictions,
        .fill_ratio = set.engine.fill_ratio,
        .error_rate = set.engine.error_rate,
    };
    return replication;
}

size_t partition_bytes(const Partition *partition) {
    const EngineStats engine = seen_set_stats(partition->set).engine;
    return sizeof *partition + engine.bookkeeping_bytes + engine.memory_bytes +
           reply_cache_stats(partition->replies).memory_bytes;
}
