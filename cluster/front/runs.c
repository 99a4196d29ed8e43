// Grouping a batch by partition, and putting the partitions' verdicts back in its order.
#include "cluster/front/runs.h"

#include "engines/seen_set/cached_reply.h"

_Static_assert((int)BATCH_MAX_URIS <= (int)REQUEST_MAX_HASHES,
               "a batch may all be in one partition");

enum { DIGIT_BITS = 9, DIGIT_COUNT = 1 << DIGIT_BITS };

// Unless a limit is given, a filter of very many partitions still gets this much in each.
#define LEAST_RETRY_BYTES (16 * KIB)

typedef struct {
    uint32_t partition;
    uint32_t index; // In the workspace.
} Member;

// A radix sort. It is stable, so the first copy of a repeated URI is the one that is NEW.
static Member *sort_by_partition(Workspace *workspace, uint32_t bits) {
    const size_t count = workspace->hash_count;
    Member *from = arena_allocate(&workspace->arena, 2 * count * sizeof *from);
    if (!from) {
        return NULL;
    }
    Member *to = from + count;
    for (size_t i = 0; i < count; i++) {
        from[i] = (Member){(uint32_t)shard_of(workspace->hashes[i], bits), (uint32_t)i};
    }
    for (uint32_t shift = 0; shift < bits; shift += DIGIT_BITS) {
        uint32_t starts[DIGIT_COUNT + 1] = {0};
        for (size_t i = 0; i < count; i++) {
            starts[(from[i].partition >> shift) % DIGIT_COUNT + 1]++;
        }
        for (size_t digit = 1; digit < DIGIT_COUNT; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (size_t i = 0; i < count; i++) {
            to[starts[(from[i].partition >> shift) % DIGIT_COUNT]++] = from[i];
        }
        Member *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

RunRequest runs_request(const ClusterOp *op, Operation operation, const Batch *batch,
                        const Workspace *workspace) {
    const RegistryOptions *options = &op->front->options;
    const uint32_t bits = op->filter->incarnation.bits;
    const uint64_t retry_bytes = options->retry_memory_bytes
                                     ? options->retry_memory_bytes >> bits
                                     : MAX(DEFAULT_RETRY_MEMORY >> bits, LEAST_RETRY_BYTES);
    RunRequest request = {
        .operation = operation,
        .now_ms = clock_wall_ms(op->front->base.clock),
        .resend_age_ms = batch->resend_age_ms,
        .retention_ms =
            options->retry_retention_ms ? options->retry_retention_ms : DEFAULT_RETRY_RETENTION_MS,
        .retry_bytes = (uint32_t)MIN(retry_bytes, PARTITION_MAX_RETRY_BYTES),
        .position_ms = uses_position(operation, batch) ? batch->position.time_ms : 0,
        .may_stay_local = true,
        .revision = op->filter->definition->spec.changes.revision,
        .when_full = op->filter->definition->spec.when_full,
        .partition_bits = bits,
        .is_timed = op->filter->definition->spec.engine.keep_times,
        .max_age_seconds = batch->max_age_seconds,
        .has_times = batch->time_count > 0,
    };
    if (batch->request_id.size > 0 && operation != OPERATION_CONTAINS) {
        // An id that is used again for another batch gives another tag, and so does no harm.
        const uint64_t digest = workspace_digest(workspace, operation, batch);
        request.tag = hash_of(batch->request_id, digest).low | 1;
    }
    return request;
}

static Status make_commands(ClusterOp *op, Slice header, const uint64_t *term,
                            const Workspace *workspace, const Member *members, Error *error) {
    const size_t count = workspace->hash_count;
    const uint32_t *times = workspace->timing.times;
    size_t run_count = 0;
    for (size_t i = 0; i < count; i++) {
        run_count += i == 0 || members[i].partition != members[i - 1].partition;
    }
    NodeCommand *command = pipeline_begin(op->pipeline, run_count);
    char *next =
        arena_allocate(&op->pipeline->arena, run_count * (KEY_MAX_BYTES + header.size) +
                                                 count * (HASH_STORED_BYTES + sizeof *times));
    if (!command || !next) {
        return error_no_memory(error);
    }
    const Slice prefix = slice_of(op->filter->incarnation.key_prefix);
    const uint16_t prefix_crc = key_crc(0, prefix);
    for (size_t i = 0; i < count; command++) {
        const uint32_t partition = members[i].partition;
        const Slice key = incarnation_key(&op->filter->incarnation, partition, next);
        char *request = next + key.size;
        next = mempcpy(request, header.data, header.size);
        for (; i < count && members[i].partition == partition; i++) {
            store_hash(next, workspace->hashes[members[i].index]);
            next += HASH_STORED_BYTES;
            if (times) {
                store_u32(next, times[members[i].index]);
                next += sizeof *times;
            }
        }
        command->words[0] = SLICE(COMMAND_APPLY);
        command->words[1] = key;
        command->words[2] = (Slice){request, (size_t)(next - request)};
        command->flags = request + REQUEST_FLAGS_AT;
        command->term = term;
        command->prefix_crc = prefix_crc;
        command->prefix_size = (uint16_t)prefix.size;
    }
    return STATUS_OK;
}

static bool has_verdicts(const redisReply *reply, size_t count, bool has_times) {
    const size_t size = REPLY_HEADER_BYTES + count + (has_times ? count * sizeof(uint32_t) : 0);
    if (!reply_is(reply, REDIS_REPLY_STRING) || reply->len != size) {
        return false;
    }
    bool are_sound = true;
    for (size_t i = REPLY_HEADER_BYTES; i < REPLY_HEADER_BYTES + count; i++) {
        are_sound &= reply->str[i] >= VERDICT_NEW && reply->str[i] < VERDICT_LIMIT;
    }
    return are_sound;
}

static bool is_stale(const redisReply *reply) {
    return reply_is(reply, REDIS_REPLY_STRING) &&
           reply->len == REPLY_HEADER_BYTES + sizeof(int64_t) && reply->str[0] & REPLY_STALE;
}

static void catch_up_with_partition(ClusterOp *op, const redisReply *stale) {
    const int64_t position_ms = (int64_t)MIN(load_u64(stale->str + REPLY_HEADER_BYTES), LATEST_MS);
    int64_t known_ms = op->filter->least_position_ms;
    while (position_ms > known_ms &&
           !atomic_compare_exchange_weak(&op->filter->least_position_ms, &known_ms, position_ms)) {
    }
}

static void note_failure(ClusterOp *op, const NodeCommand *command, RunsOutcome *outcome) {
    if (outcome->status != STATUS_DATA_LOSS && reply_is_error(command->reply, ERROR_NO_PARTITION)) {
        outcome->status = report_missing(op, command, &outcome->cause);
    } else if (outcome->status == STATUS_OK) {
        outcome->status =
            command_failure(&op->pipeline->network->topology, command, &outcome->cause);
    }
}

static void read_replies(ClusterOp *op, const RunRequest *request, const Member *members,
                         Workspace *workspace, RunsOutcome *outcome) {
    uint8_t *verdicts = workspace->verdicts;
    uint32_t *times = request_wants_times(request) ? workspace->timing.old_times : NULL;
    const size_t header_size = workspace->frame.size;
    for (size_t run = 0; run < op->pipeline->command_count; run++) {
        const NodeCommand *command = &op->pipeline->commands[run];
        const size_t count =
            (command->words[2].size - header_size) / request_bytes_per_hash(request);
        const bool is_refused = is_stale(command->reply);
        if (!is_refused && has_verdicts(command->reply, count, times)) {
            outcome->may_have_changed = true;
            const uint8_t *reply = (const uint8_t *)command->reply->str;
            outcome->flags |= reply[0];
            outcome->load_percent = MAX(outcome->load_percent, reply[1]);
            const bool is_fresh = !(reply[0] & (REPLY_REPEATED | REPLY_UNMARKED));
            for (size_t i = 0; i < count; i++) {
                verdicts[members[i].index] = reply[REPLY_HEADER_BYTES + i];
                outcome->totals[reply[REPLY_HEADER_BYTES + i]] += is_fresh;
            }
            for (size_t i = 0; times && i < count; i++) {
                times[members[i].index] =
                    load_u32(reply + REPLY_HEADER_BYTES + count + i * sizeof *times);
            }
        } else {
            if (is_refused) {
                outcome->flags |= (uint8_t)command->reply->str[0];
                catch_up_with_partition(op, command->reply);
            } else {
                note_failure(op, command, outcome);
                outcome->totals[VERDICT_UNKNOWN] += count;
            }
            const bool is_outdated = reply_is_error(command->reply, ERROR_OUTDATED);
            outcome->is_outdated |= is_outdated;
            const bool is_untouched =
                !(*command->flags & REQUEST_REPEATED) &&
                (is_refused || is_outdated || reply_is_error(command->reply, ERROR_NO_PARTITION));
            outcome->is_in_doubt |= !is_untouched;
            outcome->may_have_changed |= !is_untouched;
            for (size_t i = 0; i < count; i++) {
                verdicts[members[i].index] = VERDICT_UNKNOWN;
            }
        }
        members += count;
    }
}

Status runs_apply(ClusterOp *op, Operation operation, const Batch *batch, Workspace *workspace,
                  RunsOutcome *outcome, Error *error) {
    const RunRequest request = runs_request(op, operation, batch, workspace);
    Buffer *header = &workspace->frame;
    buffer_reset(header);
    request_encode_header(&request, header);
    const Member *members = sort_by_partition(workspace, op->filter->incarnation.bits);
    if (!members || header->failed) {
        return error_no_memory(error);
    }
    const uint64_t term = term_with_revision(batch->position.term, op->filter);
    TRY(make_commands(op, buffer_slice(header), uses_position(operation, batch) ? &term : NULL,
                      workspace, members, error));
    pipeline_run(op->pipeline, op->pipeline->network->timeout_ms);
    *outcome = (RunsOutcome){.totals[VERDICT_INVALID] = workspace->rejection_count};
    read_replies(op, &request, members, workspace, outcome);
    return STATUS_OK;
}
