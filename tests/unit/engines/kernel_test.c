// The parts that work on many keys at once, against the definitions for one.
#include <criterion/criterion.h>

#include "base/macros.h"
#include "engines/bloom/stored_bits.h"
#include "tests/rig/crawl.h"
#include "tests/rig/hashes.h"

Test(hash_each, agrees_with_hash_of_for_every_length) {
    enum { LONGEST = 1100 };
    Random random = {1};
    char text[LONGEST];
    for (size_t i = 0; i < LONGEST; i++) {
        text[i] = (char)random_next(&random);
    }
    // First every key of one length, which fills a group; then mixed.
    for (size_t round = 0; round < 2 * (size_t)LONGEST; round++) {
        Slice keys[HASH_EACH_MAX];
        Hash hashes[HASH_EACH_MAX];
        const size_t count = round < LONGEST ? HASH_EACH_MAX : random_below(&random, HASH_EACH_MAX);
        for (size_t i = 0; i < count; i++) {
            const size_t size = round < LONGEST ? round : random_below(&random, 300);
            keys[i] = (Slice){text + random_below(&random, LONGEST - size), size};
        }
        hash_each(keys, count, round, hashes);
        size_t agreed = 0;
        for (size_t i = 0; i < count; i++) {
            agreed += hash_equals(hashes[i], hash_of(keys[i], round));
        }
        cr_assert_eq(agreed, count, "round %zu", round);
    }
}

enum { MOST_KEYS = 40 };

static bool locates_as_stored(const Kernel *kernel, const BitArray *array, Keys keys,
                              uint32_t first_line, uint32_t stride) {
    Visit visits[MOST_KEYS * MAX_LINES_PER_KEY + 1] = {0};
    kernel->locate(array, keys, first_line, stride, visits);
    bool agrees = visits[keys.count * stride].pattern == 0;
    for (size_t i = 0; i < keys.count * stride; i++) {
        const Hash hash = keys.hashes[keys.order[i / stride]];
        const uint32_t nth = first_line + (uint32_t)(i % stride);
        agrees &= (uint64_t)(visits[i].line - array->lines) == line_index(array, hash, nth) &&
                  visits[i].pattern == remix(hash, array->salts[nth].pattern);
    }
    return agrees;
}

// Locating touches no line, so these arrays can be larger than any machine's memory.
Test(kernels, locate_the_stored_lines_in_arrays_of_any_size) {
    static Line first_line;
    Random random = {1};
    for (int round = 0; round < 5000; round++) {
        const uint32_t shard_bits = (uint32_t)random_below(&random, 23);
        const uint64_t size_bits = 1 + random_below(&random, 40 - shard_bits);
        BitArray array = {.lines = &first_line,
                          .geometry = {MAX_LINES_PER_KEY, shard_bits,
                                       1 + (random_next(&random) >> (64 - size_bits))}};
        for (size_t nth = 0; nth < MAX_LINES_PER_KEY; nth++) {
            make_hashes(random_next(&random), 1, &array.salts[nth].position);
            make_hashes(random_next(&random), 1, &array.salts[nth].pattern);
        }
        const uint32_t first = (uint32_t)random_below(&random, MAX_LINES_PER_KEY);
        const uint32_t stride = 1 + (uint32_t)random_below(&random, MAX_LINES_PER_KEY - first);

        Hash hashes[MOST_KEYS];
        RunIndex order[MOST_KEYS];
        make_hashes(random_next(&random), MOST_KEYS, hashes);
        // The largest factors, which carry at every digit.
        hashes[0] = (Hash){~array.salts[first].position.low, ~array.salts[first].position.high};
        for (size_t i = 0; i < MOST_KEYS; i++) {
            order[i] = (RunIndex)random_below(&random, MOST_KEYS);
        }
        const Keys keys = {hashes, order, random_below(&random, MOST_KEYS + 1)};
        for (int choice = KERNEL_SCALAR; choice < KERNEL_CHOICE_LIMIT; choice++) {
            const Kernel *kernel = kernel_for((KernelChoice)choice);
            cr_assert(!kernel || locates_as_stored(kernel, &array, keys, first, stride),
                      "%s, round %d", kernel_choice_name((KernelChoice)choice), round);
        }
    }
}

typedef struct {
    BlockReader reader;
    Slice block;
} OneBlock;

static Status read_one_block(BlockReader *self, Slice *block, Error *error) {
    (void)error;
    *block = ((OneBlock *)self)->block;
    return STATUS_OK;
}

Test(stored_bits, a_line_that_its_lock_cannot_guard_is_cleared) {
    const Line stored[] = {
        {{2, 2, 2, 2, 2, 2, 2, 2}},
        {{0, 2, 2, 2, 2, 2, 2, 2}}, // Looks locked, for ever.
        {{0, 0, 2, 2, 2, 2, 2, 2}}, // While it is locked, a look-up may start to wait for word 0.
        {{2, 0, 2, 2, 2, 2, 2, 2}}, // Two writers can lock it, each by a different word.
    };
    const Line expected[COUNT_OF(stored)] = {stored[0]};
    Line lines[COUNT_OF(stored)] = {0};
    OneBlock blocks = {{.read = read_one_block}, {(const char *)stored, sizeof stored}};
    cr_assert_eq(bits_read(&blocks.reader, lines, COUNT_OF(lines), &(Error){0}), STATUS_OK);
    cr_assert_arr_eq(lines, expected, sizeof lines);
}

// In a crowded array, the order decides which of two keys is taken for seen.
Test(bloom_engines, answer_a_batch_as_they_would_its_keys_one_by_one) {
    Allocator allocator = system_allocator();
    for (uint32_t shards = 1; shards <= 2 * STRIPES_MAX; shards *= 2) {
        const EngineSpec spec = {ENGINE_SHARDED, .capacity = 100, .error_rate = 0.2,
                                 .shards = shards};
        SeenSet *together = crawl_create(spec, KERNEL_AUTO, &allocator);
        SeenSet *singly = crawl_create(spec, KERNEL_AUTO, &allocator);
        enum { KEYS = 8 * RUN_MAX };
        static Hash hashes[KEYS];
        uint8_t verdicts[KEYS];
        uint8_t expected[KEYS];
        make_hashes(0, KEYS, hashes);
        seen_set_mark(together, OPERATION_ADD, hashes, KEYS, verdicts);
        for (size_t i = 0; i < KEYS; i++) {
            seen_set_mark(singly, OPERATION_ADD, &hashes[i], 1, &expected[i]);
        }
        cr_assert_not_null(memchr(expected, VERDICT_SEEN, KEYS));
        cr_assert_arr_eq(verdicts, expected, KEYS, "%u shards", shards);
        seen_set_destroy(together);
        seen_set_destroy(singly);
    }
}
