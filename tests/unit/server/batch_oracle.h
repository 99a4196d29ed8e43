// Holds batch_decode against protobuf-c. The unit tests and the fuzzer share it.
#pragma once

#include "alreadyseen/v1/alreadyseen.pb-c.h"
#include "server/wire/batch_codec.h"
#include "server/wire/wire.h"

// protobuf-c's copy of a string has all of its bytes, but no length.
static inline bool same_string(Slice ours, const char *theirs) {
    return (ours.size == 0 || memcmp(ours.data, theirs, ours.size) == 0) && !theirs[ours.size];
}

static inline bool same_batch(const Batch *ours, const Alreadyseen__V1__Batch *theirs) {
    bool same =
        same_string(ours->filter, theirs->filter) &&
        same_string(ours->request_id, theirs->request_id) &&
        same_string(ours->base, theirs->base_url) && ours->resend_age_ms == theirs->resend_age_ms &&
        ours->has_position == (theirs->position.len > 0) &&
        ours->max_age_seconds == theirs->max_age_seconds && ours->page_count == theirs->n_pages &&
        ours->time_count == theirs->n_marked_unix_seconds &&
        ours->are_keys == (theirs->n_keys > 0) && ours->count == theirs->n_uris + theirs->n_keys;
    for (size_t i = 0; same && i < theirs->n_uris; i++) {
        same = same_string(ours->inputs[i], theirs->uris[i]);
    }
    for (size_t i = 0; same && i < theirs->n_keys; i++) {
        const Slice key = {(const char *)theirs->keys[i].data, theirs->keys[i].len};
        same = slice_equals(ours->inputs[i], key);
    }
    for (size_t i = 0; same && i < ours->time_count; i++) {
        same = ours->times[i] == theirs->marked_unix_seconds[i];
    }
    for (size_t i = 0; same && i < ours->page_count; i++) {
        same = same_string(ours->pages[i].base, theirs->pages[i]->base_url) &&
               ours->pages[i].count == theirs->pages[i]->count;
    }
    return same;
}

// There is no field 0, but protobuf-c lets it by when its tag is padded.
static inline bool has_field_zero(const ProtobufCMessage *message) {
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        if (message->unknown_fields[i].tag == 0) {
            return true;
        }
    }
    return false;
}

static inline bool is_acceptable(const Alreadyseen__V1__Batch *batch) {
    for (size_t i = 0; i < batch->n_pages; i++) {
        if (has_field_zero(&batch->pages[i]->base)) {
            return false;
        }
    }
    return !has_field_zero(&batch->base) && batch->n_pages <= BATCH_MAX_URIS &&
           (batch->n_uris == 0 || batch->n_keys == 0) &&
           batch->n_uris + batch->n_keys <= BATCH_MAX_URIS &&
           batch->n_marked_unix_seconds <= BATCH_MAX_URIS;
}

// Whether both refuse `message`, or both read the same from it. Not thread-safe.
static inline bool batch_decoders_agree(Slice message, bool *accepted) {
    static BatchArrays arrays;
    Error error;
    Batch ours;
    *accepted = batch_decode(message, &arrays, &ours, &error) == STATUS_OK;

    Arena arena = {0};
    const Alreadyseen__V1__Batch *theirs;
    const Status status =
        wire_decode(message, &alreadyseen__v1__batch__descriptor, &arena, &theirs, &error);
    const bool acceptable = status == STATUS_OK && is_acceptable(theirs);
    const bool agree = *accepted == acceptable && (!acceptable || same_batch(&ours, theirs));
    arena_free(&arena);
    return agree;
}
