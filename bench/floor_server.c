// The least that any gRPC server with a Bloom filter must do for a batch: receive it, hash each
// URI, touch three random cache lines for each, and reply. It has no canonicalization, journal,
// reply cache or lock. It answers one call at a time, on one thread, until it is killed.
#include <err.h>
#include <grpc/grpc_security.h>
#include <grpc/support/time.h>
#include <stdio.h>

#include "base/allocator.h"
#include "base/macros.h"
#include "engines/hash.h"
#include "server/transport/limits.h"
#include "server/transport/runtime.h"
#include "server/wire/batch_codec.h"
#include "server/wire/wire.h"

#define ARRAY_BYTES (500 * MIB) // About that of the default filter.

enum { LINES_PER_KEY = 3, AHEAD = 16 };

typedef struct {
    grpc_server *server;
    grpc_completion_queue *queue;
    uint8_t *array;
    Buffer bytes;
    BatchArrays arrays;
    Hash hashes[BATCH_MAX_URIS + AHEAD];
    uint8_t verdicts[BATCH_MAX_URIS];
} Floor;

static uint8_t *line_of(const Floor *floor, Hash hash, unsigned nth) {
    const uint64_t line =
        scale_to_range(hash.low + nth * hash.high, ARRAY_BYTES / CACHE_LINE_BYTES);
    return floor->array + line * CACHE_LINE_BYTES;
}

static void touch_lines(Floor *floor, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t found = 1;
        for (unsigned nth = 0; nth < LINES_PER_KEY; nth++) {
            __builtin_prefetch(line_of(floor, floor->hashes[i + AHEAD], nth));
            uint8_t *line = line_of(floor, floor->hashes[i], nth);
            found &= *line;
            *line = 1;
        }
        floor->verdicts[i] = found ? VERDICT_SEEN : VERDICT_NEW;
    }
}

static grpc_byte_buffer *answer(Floor *floor, grpc_byte_buffer *request) {
    Error error;
    Slice bytes;
    Batch batch;
    if (wire_flatten(request, MESSAGE_LIMIT_BYTES, &floor->bytes, &bytes, &error) != STATUS_OK ||
        batch_decode(bytes, &floor->arrays, &batch, &error) != STATUS_OK) {
        errx(1, "%s", error.text);
    }
    for (size_t i = 0; i < batch.count; i += HASH_EACH_MAX) {
        hash_each(batch.inputs + i, MIN(HASH_EACH_MAX, batch.count - i), 1, floor->hashes + i);
    }
    touch_lines(floor, batch.count);
    grpc_byte_buffer_destroy(request);
    return verdicts_encode(&(Answer){.verdicts = floor->verdicts}, batch.count);
}

static void await_event(const Floor *floor) {
    grpc_completion_queue_next(floor->queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
}

static void run_ops(const Floor *floor, grpc_call *call, const grpc_op *ops, size_t count) {
    if (grpc_call_start_batch(call, ops, count, NULL, NULL) != GRPC_CALL_OK) {
        errx(1, "gRPC refused an operation");
    }
    await_event(floor);
}

// A unary call's reply leaves with its status, and a stream's with the wait for the next request.
static void serve_call(Floor *floor, grpc_call *call, bool is_stream) {
    grpc_byte_buffer *request = NULL;
    int cancelled;
    const grpc_op receive = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&request}};
    run_ops(floor, call, &receive, 1);
    grpc_op ops[4] = {{.op = GRPC_OP_SEND_INITIAL_METADATA}};
    size_t count = 1;
    for (bool is_over = false; !is_over; count = 0) {
        is_over = !request || !is_stream;
        grpc_byte_buffer *reply = request ? answer(floor, request) : NULL;
        if (reply) {
            ops[count++] = (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {reply}};
        }
        if (is_over) {
            ops[count++] = (grpc_op){.op = GRPC_OP_SEND_STATUS_FROM_SERVER};
            ops[count++] = (grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                                     .data.recv_close_on_server = {&cancelled}};
        } else {
            ops[count++] = receive;
        }
        run_ops(floor, call, ops, count);
        grpc_byte_buffer_destroy(reply);
    }
}

static void serve_next_call(Floor *floor) {
    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array headers;
    grpc_call_details_init(&details);
    grpc_metadata_array_init(&headers);
    grpc_server_request_call(floor->server, &call, &details, &headers, floor->queue, floor->queue,
                             NULL);
    await_event(floor);
    const Slice stream = SLICE("/alreadyseen.v1.UriUniqFilter/AddStream");
    serve_call(floor, call, slice_equals(wire_view(&details.method), stream));
    grpc_call_unref(call);
    grpc_call_details_destroy(&details);
    grpc_metadata_array_destroy(&headers);
}

int main(void) {
    static Floor floor;
    Error error;
    Allocator allocator = system_allocator();
    floor.array = allocator_allocate(&allocator, ARRAY_BYTES);
    if (!floor.array || runtime_start(1, NULL, &error) != STATUS_OK) {
        errx(1, "cannot start");
    }
    floor.server = grpc_server_create(NULL, NULL);
    floor.queue = grpc_completion_queue_create_for_next(NULL);
    grpc_server_register_completion_queue(floor.server, floor.queue, NULL);
    const int port = grpc_server_add_http2_port(floor.server, "127.0.0.1:0",
                                                grpc_insecure_server_credentials_create());
    grpc_server_start(floor.server);
    fprintf(stderr, "serving on 127.0.0.1:%d\n", port);
    for (;;) {
        serve_next_call(&floor);
    }
}
