// Inflates and decodes requests, within limits.
#include "server/transport/request.h"

#include <stdlib.h>

#include "base/units.h"
#include "server/transport/limits.h"
#include "server/wire/fields.h"
#include "server/wire/wire.h"

bool request_reader_init(RequestReader *reader) {
    *reader = (RequestReader){.arrays = malloc(sizeof *reader->arrays)};
    return reader->arrays != NULL;
}

void request_reader_free(RequestReader *reader) {
    buffer_free(&reader->bytes);
    free(reader->arrays);
}

// protobuf-c cuts a string at a NUL, so a call about "a\0b" would act on the filter "a".
// No message of ours holds itself, so this goes no deeper than the .proto file does.
static Status check_strings(Slice bytes, const ProtobufCMessageDescriptor *type, Error *error) {
    Decoder in = {.rest = bytes};
    for (WireField field; fields_next(&in, &field);) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, field.number);
        if (!known || field.bytes.size == 0) {
            continue;
        }
        if (known->type == PROTOBUF_C_TYPE_MESSAGE) {
            TRY(check_strings(field.bytes, known->descriptor, error));
        } else if (known->type == PROTOBUF_C_TYPE_STRING &&
                   memchr(field.bytes.data, '\0', field.bytes.size)) {
            return error_set(error, STATUS_INVALID_ARGUMENT, "%s may not hold a NUL byte",
                             known->name);
        }
    }
    if (in.failed) {
        return error_set(error, STATUS_INVALID_ARGUMENT, "the message is not a valid %s",
                         type->short_name);
    }
    return STATUS_OK;
}

Status request_read(RequestReader *reader, const Method *method, const grpc_byte_buffer *message,
                    Arena *arena, const void **request, Error *error) {
    const size_t size = message->data.raw.slice_buffer.length;
    if (size > MESSAGE_LIMIT_BYTES) {
        return error_set(error, STATUS_RESOURCE_EXHAUSTED,
                         "the message has %s bytes, more than the limit of %s; split it",
                         format_count(size).text, format_bytes(MESSAGE_LIMIT_BYTES).text);
    }
    Slice bytes;
    TRY(wire_flatten(message, MESSAGE_LIMIT_BYTES, &reader->bytes, &bytes, error));
    if (!method->request_type) {
        *request = &reader->batch;
        return batch_decode(bytes, reader->arrays, &reader->batch, error);
    }
    arena->limit = DECODED_LIMIT_BYTES + (method->large_requests ? MESSAGE_LIMIT_BYTES : 0);
    const Status status = wire_decode(bytes, method->request_type, arena, request, error);
    arena->limit = 0; // The handler builds its reply there.
    return status == STATUS_OK ? check_strings(bytes, method->request_type, error) : status;
}
