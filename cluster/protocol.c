// The encodings of requests and statistics.
#include "cluster/protocol.h"

#include "base/extensions.h"

// The tags of the extensions, which docs/cluster-protocol.md specifies.
enum { TAG_TIMES = 1, TAG_REVISION = 20 };

static bool is_extended(const RunRequest *request) {
    return request->is_timed || request->revision != 0;
}

static void encode_extensions(const RunRequest *request, Buffer *out) {
    if (request->is_timed) {
        const size_t start = extension_begin(out, TAG_TIMES);
        encode_u64(out, request->max_age_seconds);
        encode_u8(out, request->has_times);
        extension_end(out, start);
    }
    if (request->revision != 0) {
        const size_t start = extension_begin(out, TAG_REVISION);
        encode_u64(out, request->revision);
        encode_u8(out, (uint8_t)request->when_full);
        encode_u8(out, (uint8_t)request->partition_bits);
        extension_end(out, start);
    }
}

static Status decode_extension(void *context, uint32_t tag, Decoder *value, Error *error) {
    RunRequest *request = context;
    switch (tag) {
    case TAG_TIMES:
        request->is_timed = true;
        request->max_age_seconds = decode_u64(value);
        request->has_times = decode_u8(value);
        value->failed |= request->has_times && request->operation != OPERATION_NOTE;
        return STATUS_OK;
    case TAG_REVISION:
        request->revision = decode_u64(value);
        request->when_full = decode_u8(value);
        request->partition_bits = decode_u8(value);
        value->failed |= request->revision > LATEST_MS || request->when_full > WHEN_FULL_GROW ||
                         request->partition_bits > PARTITION_MAX_BITS;
        return STATUS_OK;
    default:
        return extension_unknown(tag, error);
    }
}

void request_encode_header(const RunRequest *request, Buffer *out) {
    encode_u8(out, is_extended(request) ? PROTOCOL_VERSION : PROTOCOL_PLAIN);
    encode_u8(out, (uint8_t)request->operation);
    encode_u8(out, request->may_stay_local ? REQUEST_MAY_STAY_LOCAL : 0);
    encode_u64(out, (uint64_t)request->now_ms);
    encode_u64(out, request->tag);
    encode_u64(out, request->resend_age_ms);
    encode_u64(out, request->retention_ms);
    encode_u32(out, request->retry_bytes);
    encode_u64(out, (uint64_t)request->position_ms);
    if (is_extended(request)) {
        encode_u32(out, 0); // Their length.
        const size_t start = out->size;
        encode_extensions(request, out);
        extension_end(out, start);
    }
}

bool request_decode(Slice bytes, RunRequest *request) {
    Decoder in = {.rest = bytes};
    const uint8_t version = decode_u8(&in);
    const uint8_t operation = decode_u8(&in);
    const uint8_t flags = decode_u8(&in);
    *request = (RunRequest){.operation = operation, .now_ms = (int64_t)decode_u64(&in)};
    request->tag = decode_u64(&in);
    const uint64_t age_ms = decode_u64(&in);
    request->resend_age_ms =
        MIN(MAX(age_ms, (uint64_t)flags & REQUEST_REPEATED), (uint64_t)LATEST_MS);
    request->retention_ms = decode_u64(&in);
    request->retry_bytes = decode_u32(&in);
    request->position_ms = version >= 2 ? (int64_t)decode_u64(&in) : 0;
    request->is_of_old_term = flags & REQUEST_OLD_TERM;
    request->may_stay_local = flags & REQUEST_MAY_STAY_LOCAL;
    if (version == PROTOCOL_VERSION &&
        extensions_read(decode_slice(&in), decode_extension, request, &(Error){0}) != STATUS_OK) {
        return false;
    }
    request->hashes = in.rest;
    return !in.failed && version >= 1 && version <= PROTOCOL_VERSION && request->position_ms >= 0 &&
           request->position_ms <= LATEST_MS && operation >= OPERATION_ADD &&
           operation <= OPERATION_CONTAINS && flags <= REQUEST_ALL_FLAGS && request->now_ms >= 0 &&
           request->now_ms <= LATEST_MS && request->retention_ms <= LATEST_MS &&
           request->retry_bytes <= PARTITION_MAX_RETRY_BYTES &&
           in.rest.size % request_bytes_per_hash(request) == 0 &&
           request_hash_count(request) <= REQUEST_MAX_HASHES;
}

void decision_encode(const Decision *decision, Buffer *out) {
    encode_u8(out, DECISION_VERSION);
    encode_u32(out, decision->granted);
    encode_u64(out, (uint64_t)decision->reserved_ms);
    encode_u64(out, (uint64_t)decision->horizon_ms);
    encode_u64(out, decision->totals.added);
    encode_u64(out, decision->totals.duplicates);
    encode_u8(out, decision->reply.key.size > 0);
    if (decision->reply.key.size > 0) {
        cached_reply_encode(&decision->reply, out);
    }
    request_encode_header(&decision->request, out);
    buffer_append(out, decision->request.hashes.data, decision->request.hashes.size);
}

bool decision_decode(Slice bytes, Decision *decision) {
    Decoder in = {.rest = bytes};
    const uint8_t version = decode_u8(&in);
    decision->granted = decode_u32(&in);
    decision->reserved_ms = (int64_t)decode_u64(&in);
    decision->horizon_ms = (int64_t)decode_u64(&in);
    decision->totals.added = decode_u64(&in);
    decision->totals.duplicates = decode_u64(&in);
    decision->reply = decode_u8(&in) ? cached_reply_decode(&in, TAG_BYTES) : (CachedReply){0};
    return !in.failed && version == DECISION_VERSION && decision->reserved_ms >= 0 &&
           decision->reserved_ms <= LATEST_MS &&
           decision->reply.packed.size <= packed_size(REQUEST_MAX_HASHES) &&
           request_decode(in.rest, &decision->request) && decision->request.tag == 0;
}

void stats_encode(const PartitionStats *stats, Buffer *out) {
    encode_u64(out, (uint64_t)stats->count);
    encode_u64(out, stats->added);
    encode_u64(out, stats->duplicates);
    encode_u64(out, stats->load);
    encode_u64(out, stats->saturated);
    encode_u64(out, stats->forgotten);
    encode_u64(out, stats->memory_bytes);
    encode_u64(out, stats->retry_bytes);
    encode_u64(out, stats->early_evictions);
    encode_f64(out, stats->fill_ratio);
    encode_f64(out, stats->error_rate);
}

// Whatever follows the known fields is from a newer module, and is passed over.
bool stats_accumulate(Slice bytes, PartitionStats *total) {
    Decoder in = {.rest = bytes};
    total->count = (int64_t)((uint64_t)total->count + decode_u64(&in));
    total->added += decode_u64(&in);
    total->duplicates += decode_u64(&in);
    total->load += decode_u64(&in);
    total->saturated += decode_u64(&in);
    total->forgotten += decode_u64(&in);
    total->memory_bytes += decode_u64(&in);
    total->retry_bytes += decode_u64(&in);
    total->early_evictions += decode_u64(&in);
    total->fill_ratio += decode_f64(&in);
    total->error_rate += decode_f64(&in);
    return !in.failed;
}
