// Batch, Verdicts and CanonicalKeys in protobuf's wire format.
#include "server/wire/batch_codec.h"

#include <grpc/slice.h>

#include "base/macros.h"
#include "base/units.h"
#include "engines/seen_set/cached_reply.h"
#include "server/wire/features.h"
#include "server/wire/fields.h"
#include "server/wire/utf8.h"
#include "server/wire/wire.h"

// Field numbers, from alreadyseen.proto.
enum {
    BATCH_FILTER = 1,
    BATCH_URIS = 2,
    BATCH_KEYS = 3,
    BATCH_REQUEST_ID = 4,
    BATCH_RESEND_AGE_MS = 5,
    BATCH_BASE = 6,
    BATCH_MAX_AGE_SECONDS = 7,
    BATCH_TIMES = 8,
    BATCH_POSITION = 20,
    BATCH_PAGES = 21,

    PAGE_BASE = 1,
    PAGE_COUNT = 2,

    REPLY_RESULTS = 1, // Verdicts.verdicts and CanonicalKeys.keys.
    REPLY_REJECTIONS = 2,
    REPLY_SATURATED = 3,
    REPLY_RESOLVED = 4,
    REPLY_TIMES = 5,
    REPLY_POSITION = 20,
    REPLY_STALE = 21,
    REPLY_INCOMPLETE = 22,
    REPLY_FEATURES = 23,

    REJECTION_INDEX = 1,
    REJECTION_REASON = 2,
};

enum {
    MOST_HEADER_BYTES = 2 * VARINT64_MAX_BYTES, // A tag, and a value or size.
    POSITION_BYTES = 24,
};

static Status refuse_malformed(Error *error) {
    return error_set(error, STATUS_INVALID_ARGUMENT, "the message is not a valid Batch");
}

static Status refuse_too_many(const char *things, Error *error) {
    return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                     "the batch holds more than the limit of %s %s; split it",
                     format_count(BATCH_MAX_URIS).text, things);
}

// Takes the URIs at the front of `rest` that are shorter than 16 KiB, up to the limit, and returns
// the new count. A length's second byte is too common and too random to branch on.
static size_t take_uris(Slice *rest, Slice *inputs, size_t count) {
    const uint8_t *at = (const uint8_t *)rest->data;
    size_t left = rest->size;
    while (left >= 3 && at[0] == FIELD_TAG(BATCH_URIS, FIELD_BYTES) && count < BATCH_MAX_URIS) {
        const size_t is_long = at[1] >> 7;
        const size_t high_bits = at[2] & -is_long;
        const size_t size = (at[1] & 0x7FU) | high_bits << 7;
        const size_t field_size = 2 + is_long + size;
        if (high_bits >= 0x80 || field_size > left) {
            break;
        }
        // Each length leads to the next, so a miss here would overlap nothing.
        __builtin_prefetch(at + MIN(left, 1024));
        inputs[count++] = (Slice){(const char *)at + 2 + is_long, size};
        at += field_size;
        left -= field_size;
    }
    *rest = (Slice){(const char *)at, left};
    return count;
}

// Bytes that no server of ours gave out become a position that is stale on every filter.
static Position position_decode(Slice bytes) {
    Decoder in = {.rest = bytes};
    Position position = {.incarnation = decode_u64(&in)};
    position.time_ms = (int64_t)decode_u64(&in);
    position.term = decode_u64(&in);
    const bool is_ours =
        decode_finished(&in) && position.time_ms > 0 && position.time_ms < LATEST_MS;
    return is_ours ? position : (Position){0};
}

// They may come packed or one by one. Those past the limit are only counted.
static bool take_times(const WireField *field, int64_t *times, size_t *count) {
    Decoder packed = {.rest = field->bytes};
    for (bool is_single = field->type == FIELD_VARINT;
         is_single || (packed.rest.size > 0 && !packed.failed); is_single = false) {
        const uint64_t time = is_single ? field->value : decode_varint(&packed, VARINT64_MAX_BYTES);
        if (*count < BATCH_MAX_URIS) {
            times[*count] = (int64_t)time;
        }
        ++*count;
    }
    return !packed.failed && (field->type == FIELD_VARINT || field->type == FIELD_BYTES);
}

static bool page_decode(const WireField *message, BatchPage *page) {
    *page = (BatchPage){0};
    Decoder in = {.rest = message->bytes, .failed = message->type != FIELD_BYTES};
    for (WireField field; fields_next(&in, &field);) {
        if (field.number == PAGE_BASE) {
            page->base = field.bytes;
            in.failed |= field.type != FIELD_BYTES;
        } else if (field.number == PAGE_COUNT) {
            page->count = (uint32_t)field.value;
            in.failed |= field.type != FIELD_VARINT;
        }
    }
    return !in.failed;
}

static Status take_page(const WireField *field, BatchPage *pages, size_t *count, Error *error) {
    if (*count == BATCH_MAX_URIS) {
        return refuse_too_many("pages", error);
    }
    return page_decode(field, &pages[(*count)++]) ? STATUS_OK : refuse_malformed(error);
}

Status batch_decode(Slice message, BatchArrays *arrays, Batch *batch, Error *error) {
    Slice *inputs = arrays->inputs;
    *batch = (Batch){.inputs = inputs, .pages = arrays->pages};
    size_t count = 0;
    size_t key_count = 0;
    Decoder in = {.rest = message};
    for (WireField field; fields_next(&in, &field);) {
        if (field.number == BATCH_MAX_AGE_SECONDS) {
            batch->max_age_seconds = field.value;
            in.failed |= field.type != FIELD_VARINT;
        } else if (field.number == BATCH_TIMES) {
            in.failed |= !take_times(&field, arrays->times, &batch->time_count);
            batch->times = batch->time_count > 0 ? arrays->times : NULL;
        } else if (field.number == BATCH_PAGES) {
            TRY(take_page(&field, arrays->pages, &batch->page_count, error));
        }
        if (field.number > BATCH_BASE && field.number != BATCH_POSITION) {
            continue; // Taken above, or from a newer client.
        }
        if (field.type != (field.number == BATCH_RESEND_AGE_MS ? FIELD_VARINT : FIELD_BYTES)) {
            return refuse_malformed(error);
        }
        if (field.number == BATCH_URIS || field.number == BATCH_KEYS) {
            if (count == BATCH_MAX_URIS) {
                return refuse_too_many("URIs", error);
            }
            inputs[count++] = field.bytes;
            key_count += field.number == BATCH_KEYS;
            count = take_uris(&in.rest, inputs, count);
        } else if (field.number == BATCH_FILTER) {
            batch->filter = field.bytes;
        } else if (field.number == BATCH_REQUEST_ID) {
            batch->request_id = field.bytes;
        } else if (field.number == BATCH_BASE) {
            batch->base = field.bytes;
        } else if (field.number == BATCH_POSITION) {
            batch->has_position = field.bytes.size > 0;
            batch->position = position_decode(field.bytes);
        } else {
            batch->resend_age_ms = field.value;
        }
    }
    if (in.failed) {
        return refuse_malformed(error);
    }
    if (key_count != 0 && key_count != count) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "give either uris or keys, not both");
    }
    if (batch->time_count > BATCH_MAX_URIS) {
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "marked_unix_seconds has more times than there are inputs");
    }
    batch->count = count;
    batch->are_keys = key_count != 0;
    return STATUS_OK;
}

// Each put_ function returns the end of what it wrote.
static char *put_header(char *to, int number, FieldType type, uint64_t value_or_size) {
    return store_varint(store_varint(to, (uint64_t)FIELD_TAG(number, (int)type)), value_or_size);
}

// For a field whose number is below 16.
static size_t header_size(uint64_t value_or_size) {
    char header[MOST_HEADER_BYTES];
    return (size_t)(put_header(header, 0, FIELD_VARINT, value_or_size) - header);
}

static char *put_bytes(char *to, int number, Slice bytes) {
    to = put_header(to, number, FIELD_BYTES, bytes.size);
    return bytes.size > 0 ? mempcpy(to, bytes.data, bytes.size) : to;
}

static size_t bytes_size(size_t size) {
    return header_size(size) + size;
}

static size_t rejection_size(const Rejection *rejection) {
    return header_size(rejection->index) + bytes_size(strlen(rejection->reason));
}

static char *put_rejections(char *to, const Rejection *rejections, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to = put_header(to, REPLY_REJECTIONS, FIELD_BYTES, rejection_size(&rejections[i]));
        to = put_header(to, REJECTION_INDEX, FIELD_VARINT, rejections[i].index);
        to = put_bytes(to, REJECTION_REASON, slice_of(rejections[i].reason));
    }
    return to;
}

static size_t rejections_size(const Rejection *rejections, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += bytes_size(rejection_size(&rejections[i]));
    }
    return size;
}

// Resolved URLs are ASCII, and so are valid strings as they are.
static char *put_resolved(char *to, const Slice *resolved, size_t count) {
    for (size_t i = 0; resolved && i < count; i++) {
        to = put_bytes(to, REPLY_RESOLVED, resolved[i]);
    }
    return to;
}

static size_t resolved_size(const Slice *resolved, size_t count) {
    size_t size = 0;
    for (size_t i = 0; resolved && i < count; i++) {
        size += bytes_size(resolved[i].size);
    }
    return size;
}

static size_t times_size(const uint32_t *times, size_t count) {
    size_t size = 0;
    for (size_t i = 0; times && i < count; i++) {
        size += header_size(times[i]) - 1;
    }
    return size;
}

static char *put_times(char *to, const uint32_t *times, size_t count, size_t size) {
    to = put_header(to, REPLY_TIMES, FIELD_BYTES, size);
    for (size_t i = 0; i < count; i++) {
        to = store_varint(to, times[i]);
    }
    return to;
}

static char *put_flag(char *to, int number, bool is_set) {
    return is_set ? put_header(to, number, FIELD_VARINT, true) : to;
}

// The fields that follow the rejections.
static char *put_state(char *to, const Answer *answer) {
    to = put_flag(to, REPLY_SATURATED, answer->saturated);
    if (answer->position.time_ms != 0) {
        to = put_header(to, REPLY_POSITION, FIELD_BYTES, POSITION_BYTES);
        store_u64(to, answer->position.incarnation);
        store_u64(to + 8, (uint64_t)answer->position.time_ms);
        store_u64(to + 16, answer->position.term);
        to += POSITION_BYTES;
    }
    to = put_flag(to, REPLY_STALE, answer->stale);
    to = put_flag(to, REPLY_INCOMPLETE, answer->incomplete);
    to = put_header(to, REPLY_FEATURES, FIELD_BYTES, COUNT_OF(SERVER_FEATURES));
    for (size_t i = 0; i < COUNT_OF(SERVER_FEATURES); i++) {
        *to++ = (char)SERVER_FEATURES[i];
    }
    return to;
}

grpc_byte_buffer *verdicts_encode(const Answer *answer, size_t count) {
    char state[5 * MOST_HEADER_BYTES + POSITION_BYTES + COUNT_OF(SERVER_FEATURES)];
    const size_t state_size = (size_t)(put_state(state, answer) - state);
    const size_t times_bytes = times_size(answer->times, count);
    grpc_slice message = grpc_slice_malloc(
        bytes_size(count) + rejections_size(answer->rejections, answer->rejection_count) +
        resolved_size(answer->resolved, count) + (times_bytes > 0 ? bytes_size(times_bytes) : 0) +
        state_size);
    char *to = (char *)GRPC_SLICE_START_PTR(message);
    // Every verdict is below 128, so the array is its own packed encoding.
    to = put_bytes(to, REPLY_RESULTS, (Slice){(const char *)answer->verdicts, count});
    to = put_rejections(to, answer->rejections, answer->rejection_count);
    to = put_resolved(to, answer->resolved, count);
    to = times_bytes > 0 ? put_times(to, answer->times, count, times_bytes) : to;
    memcpy(to, state, state_size);
    return wire_wrap(message);
}

grpc_byte_buffer *canonical_keys_encode(const CanonicalKeys *keys, size_t count) {
    Buffer message = {0};
    Buffer text = {0};
    for (size_t i = 0; i < count && !text.failed; i++) {
        buffer_reset(&text);
        utf8_append_escaped(&text, keys->keys[i]);
        char *to = buffer_reserve(&message, bytes_size(text.size));
        if (to) {
            message.size += (size_t)(put_bytes(to, REPLY_RESULTS, buffer_slice(&text)) - to);
        }
    }
    char *to = buffer_reserve(&message, rejections_size(keys->rejections, keys->rejection_count));
    if (to) {
        message.size += (size_t)(put_rejections(to, keys->rejections, keys->rejection_count) - to);
    }
    grpc_byte_buffer *encoded = to && !text.failed ? wire_copy(buffer_slice(&message)) : NULL;
    buffer_free(&text);
    buffer_free(&message);
    return encoded;
}
