// From a received message to the request that a handler takes.
#pragma once

#include "base/buffer.h"
#include "server/services/service.h"
#include "server/wire/batch_codec.h"

// One thread's working memory, reused from request to request.
typedef struct {
    Buffer bytes;
    BatchArrays *arrays;
    Batch batch;
} RequestReader;

// Returns false when out of memory. request_reader_free is needed either way.
bool request_reader_init(RequestReader *reader);
void request_reader_free(RequestReader *reader);

// Gives a Batch, which is valid while `message` is and until the reader's next use, or else a
// message of the method's request_type in `arena`. A malformed request is INVALID_ARGUMENT, and one
// past a limit RESOURCE_EXHAUSTED.
Status request_read(RequestReader *reader, const Method *method, const grpc_byte_buffer *message,
                    Arena *arena, const void **request, Error *error);
