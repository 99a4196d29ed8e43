// The messages that carry URIs, read and written directly: protobuf-c would copy each URI and cut
// it at a NUL.
#pragma once

#include <grpc/byte_buffer.h>

#include "base/status.h"
#include "uniqfilter/batch.h"

// Room for a batch's repeated fields. It is megabytes, of which only what is used is touched.
typedef struct {
    Slice inputs[BATCH_MAX_URIS];
    int64_t times[BATCH_MAX_URIS];
    BatchPage pages[BATCH_MAX_URIS];
} BatchArrays;

// `batch` borrows from `message` and from `arrays`. A malformed message is INVALID_ARGUMENT, and
// one with too many URIs or pages RESOURCE_EXHAUSTED.
Status batch_decode(Slice message, BatchArrays *arrays, Batch *batch, Error *error);

// A Verdicts message for a batch of `count`. It cannot fail, since the URIs are marked by now.
grpc_byte_buffer *verdicts_encode(const Answer *answer, size_t count);

// A CanonicalKeys message for a batch of `count`, or NULL when out of memory.
grpc_byte_buffer *canonical_keys_encode(const CanonicalKeys *keys, size_t count);
