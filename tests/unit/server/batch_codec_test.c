// The direct reader and writers of batches, against protobuf-c.
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/random.h"
#include "server/wire/batch_codec.h"
#include "server/wire/wire.h"
#include "tests/unit/server/batch_oracle.h"

static BatchArrays arrays;

static char *random_text(Random *random, Arena *arena) {
    // Lengths on both sides of where a varint takes a second and a third byte.
    static const size_t AROUND[] = {0, 0, 20, 80, 125, 16382};
    const size_t size = AROUND[random_below(random, COUNT_OF(AROUND))] + random_below(random, 5);
    char *text = arena_allocate(arena, size + 1);
    memset(text, (int)(1 + random_below(random, 255)), size);
    text[size] = '\0';
    return text;
}

static void append_random_batch(Random *random, bool as_keys, Buffer *out) {
    Arena arena = {0};
    char *uris[8];
    ProtobufCBinaryData keys[COUNT_OF(uris)];
    const size_t count = random_below(random, COUNT_OF(uris) + 1);
    for (size_t i = 0; i < count; i++) {
        uris[i] = random_text(random, &arena);
        keys[i] = (ProtobufCBinaryData){strlen(uris[i]), (uint8_t *)uris[i]};
    }
    Alreadyseen__V1__Batch batch = ALREADYSEEN__V1__BATCH__INIT;
    batch.filter = random_text(random, &arena);
    batch.request_id = random_text(random, &arena);
    batch.resend_age_ms = random_next(random) >> random_below(random, 64);
    batch.uris = uris;
    batch.keys = keys;
    Alreadyseen__V1__Page page = ALREADYSEEN__V1__PAGE__INIT;
    page.base_url = random_text(random, &arena);
    page.count = (uint32_t)random_below(random, 300);
    Alreadyseen__V1__Page *pages[] = {&page, &page};
    batch.pages = pages;
    batch.n_pages = random_below(random, COUNT_OF(pages) + 1);
    *(as_keys ? &batch.n_keys : &batch.n_uris) = count;
    char *to = buffer_reserve(out, alreadyseen__v1__batch__get_packed_size(&batch));
    out->size += alreadyseen__v1__batch__pack(&batch, (uint8_t *)to);
    arena_free(&arena);
}

Test(batch_decode, agrees_with_protobuf_c_on_whole_and_damaged_messages) {
    Random random = {1};
    Buffer message = {0};
    size_t damaged_accepted = 0;
    size_t damaged_refused = 0;
    for (int round = 0; round < 5000; round++) {
        buffer_reset(&message);
        // Messages that are joined merge: lists add up, and the last of any other field wins.
        const bool as_keys = random_below(&random, 2);
        for (uint64_t parts = 1 + random_below(&random, 2); parts > 0; parts--) {
            append_random_batch(&random, as_keys, &message);
        }
        bool accepted;
        cr_assert(batch_decoders_agree(buffer_slice(&message), &accepted), "round %d", round);
        cr_assert(accepted, "round %d", round);

        message.data[random_below(&random, MIN(message.size, 200))] = (char)random_next(&random);
        message.size -= random_below(&random, 4) == 0 ? random_below(&random, message.size) : 0;
        cr_assert(batch_decoders_agree(buffer_slice(&message), &accepted), "round %d", round);
        *(accepted ? &damaged_accepted : &damaged_refused) += 1;
    }
    cr_assert_gt(damaged_accepted, 500);
    cr_assert_gt(damaged_refused, 500);
    buffer_free(&message);
}

Test(batch_decode, keeps_what_follows_a_nul_and_skips_unknown_fields) {
    const Slice message = SLICE("\x0a\3a\0b"
                                "\x60\x07"
                                "\x51"
                                "12345678"
                                "\x5d"
                                "1234"
                                "\x4a\1z"
                                "\x12\3x\0y");
    Batch batch;
    Error error;
    cr_assert_eq(batch_decode(message, &arrays, &batch, &error), STATUS_OK);
    cr_assert(slice_equals(batch.filter, SLICE("a\0b")));
    cr_assert_eq(batch.count, 1);
    cr_assert(slice_equals(batch.inputs[0], SLICE("x\0y")));
}

Test(batch_decode, refuses_malformed_messages) {
    const Slice messages[] = {
        SLICE("\x12"),                                           // No length.
        SLICE("\x12\5abcd"),                                     // Too short.
        SLICE("\x12\xff\xff\xff\xff\x7f"),                       // A huge length.
        SLICE("\x10\1"),                                         // A URI as a number.
        SLICE("\x2a\0"),                                         // An age as a string.
        SLICE("\x02\0"),                                         // Field 0.
        SLICE("\x82\0\0"),                                       // Field 0, padded.
        SLICE("\x33\x34"),                                       // A group.
        SLICE("\x28\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\1"), // An 11-byte varint.
        SLICE("\x12\1a\x1a\1b"),                                 // Both uris and keys.
    };
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        Batch batch;
        Error error;
        cr_assert_eq(batch_decode(messages[i], &arrays, &batch, &error), STATUS_INVALID_ARGUMENT,
                     "message %zu", i);
    }
}

Test(batch_decode, takes_exactly_the_limit_of_uris) {
    Buffer message = {0};
    for (int i = 0; i < BATCH_MAX_URIS; i++) {
        buffer_append(&message, "\x12\0", 2);
    }
    Batch batch;
    Error error;
    cr_assert_eq(batch_decode(buffer_slice(&message), &arrays, &batch, &error), STATUS_OK);
    cr_assert_eq(batch.count, BATCH_MAX_URIS);
    buffer_append(&message, "\x12\0", 2);
    cr_assert_eq(batch_decode(buffer_slice(&message), &arrays, &batch, &error),
                 STATUS_RESOURCE_EXHAUSTED);
    cr_assert(strstr(error.text, "100,000"));
    buffer_free(&message);
}

static void *decode_reply(grpc_byte_buffer *reply, const ProtobufCMessageDescriptor *type,
                          Arena *arena) {
    const Slice bytes = wire_view(&reply->data.raw.slice_buffer.slices[0]);
    void *message;
    Error error;
    cr_assert_eq(wire_decode(bytes, type, arena, &message, &error), STATUS_OK, "%s", error.text);
    grpc_byte_buffer_destroy(reply);
    return message;
}

Test(verdicts_encode, is_read_back_by_protobuf_c) {
    static const size_t COUNTS[] = {0, 1, 127, 128, 16383, 16384, BATCH_MAX_URIS};
    static uint8_t verdicts[BATCH_MAX_URIS];
    static Rejection rejections[BATCH_MAX_URIS];
    Random random = {2};
    Arena arena = {0};
    for (size_t round = 0; round < COUNT_OF(COUNTS); round++) {
        const size_t count = COUNTS[round];
        Answer answer = {.verdicts = verdicts, .rejections = rejections, .saturated = round % 2};
        for (uint32_t i = 0; i < count; i++) {
            verdicts[i] = (uint8_t)(1 + random_below(&random, VERDICT_UNKNOWN));
            if (i % 1000 == 0) {
                rejections[answer.rejection_count++] = (Rejection){i, random_text(&random, &arena)};
            }
        }
        const Alreadyseen__V1__Verdicts *read = decode_reply(
            verdicts_encode(&answer, count), &alreadyseen__v1__verdicts__descriptor, &arena);
        cr_assert_eq(read->n_verdicts, count);
        size_t wrong = 0;
        for (size_t i = 0; i < count; i++) {
            wrong += read->verdicts[i] != verdicts[i];
        }
        cr_assert_eq(wrong, 0);
        cr_assert_eq(read->n_rejections, answer.rejection_count);
        for (size_t i = 0; i < answer.rejection_count; i++) {
            cr_assert_eq(read->rejections[i]->index, rejections[i].index);
            cr_assert_str_eq(read->rejections[i]->reason, rejections[i].reason);
        }
        cr_assert_eq(read->saturated, answer.saturated);
        cr_assert_eq(read->features[0], ALREADYSEEN__V1__FEATURE__FEATURE_POSITION);
    }
    arena_free(&arena);
}

Test(canonical_keys_encode, keeps_empty_keys_and_escapes_what_is_not_utf8) {
    const CanonicalKeys keys = {
        .keys = (Slice[]){SLICE("caf\xc3\xa9"), {0}, SLICE("caf\xe9")},
        .rejections = &(Rejection){1, "no scheme"},
        .rejection_count = 1,
    };
    Arena arena = {0};
    const Alreadyseen__V1__CanonicalKeys *read = decode_reply(
        canonical_keys_encode(&keys, 3), &alreadyseen__v1__canonical_keys__descriptor, &arena);
    cr_assert_eq(read->n_keys, 3);
    cr_assert_str_eq(read->keys[0], "caf\xc3\xa9");
    cr_assert_str_eq(read->keys[1], "");
    cr_assert_str_eq(read->keys[2], "caf%E9");
    cr_assert_eq(read->n_rejections, 1);
    cr_assert_eq(read->rejections[0]->index, 1);
    arena_free(&arena);
}
