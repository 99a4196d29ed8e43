// The small utilities that every layer uses.
#include <criterion/criterion.h>
#include <sys/mman.h>

#include "base/arena.h"
#include "base/budget.h"
#include "base/coding.h"
#include "base/host_port.h"
#include "base/macros.h"
#include "base/status.h"
#include "base/units.h"

Test(error, context_goes_in_front) {
    Error error;
    Status status = error_set(&error, STATUS_NOT_FOUND, "no file %d", 7);
    cr_assert_eq(error_wrap(&error, status, "filter %s", "news"), STATUS_NOT_FOUND);
    cr_assert_str_eq(error.text, "filter news: no file 7");
}

Test(coding, fields_are_little_endian_and_round_trip) {
    Buffer out = {0};
    encode_u32(&out, 0x04030201);
    encode_f64(&out, 0.25);
    encode_slice(&out, SLICE("a\0b"));
    cr_assert(slice_starts_with(buffer_slice(&out), SLICE("\1\2\3\4")));

    Decoder in = {.rest = buffer_slice(&out)};
    cr_assert_eq(decode_u32(&in), 0x04030201);
    cr_assert_eq(decode_f64(&in), 0.25);
    cr_assert(slice_equals(decode_slice(&in), SLICE("a\0b")));
    cr_assert(decode_finished(&in));
    cr_assert_eq(decode_u8(&in), 0);
    cr_assert_not(decode_finished(&in));
    buffer_free(&out);
}

Test(buffer, a_failure_sticks_until_reset) {
    Buffer buffer = {0};
    cr_assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_format(&buffer, "lost");
    cr_assert(buffer.failed && buffer.size == 0);
    buffer_reset(&buffer);
    buffer_format(&buffer, "%0300d", 1);
    cr_assert_eq(strlen(buffer.data), 300);
    buffer_free(&buffer);
}

Test(arena, stops_at_its_limit_until_reset) {
    Arena arena = {.limit = 64 * KIB};
    size_t granted = 0;
    while (arena_allocate(&arena, KIB)) {
        granted++;
    }
    cr_assert_eq(granted, 64);
    arena_reset(&arena);
    cr_assert_str_eq(arena_copy(&arena, SLICE("again")), "again");
    arena_free(&arena);
}

Test(budget, refuses_past_its_limit_and_takes_memory_back) {
    Allocator system = system_allocator();
    Budget budget;
    budget_init(&budget, &system, 5 * MIB);
    char *large = allocator_allocate(&budget.allocator, 3 * MIB + 1);
    cr_assert(large && (uintptr_t)large % (2 * MIB) == 0 && large[3 * MIB] == 0);
    cr_assert_null(allocator_allocate(&budget.allocator, 2 * MIB));
    allocator_release(&budget.allocator, large, 3 * MIB + 1);
    cr_assert_eq(budget_left(&budget), 5 * MIB);
}

Test(units, read_as_people_write_them) {
    const struct {
        UnitText actual;
        const char *expected;
    } cases[] = {
        {format_count(999), "999"},
        {format_count(UINT64_MAX), "18,446,744,073,709,551,615"},
        {format_bytes(812), "812 B"},
        {format_bytes(4 * MIB), "4.0 MiB"},
        {format_bytes(UINT64_MAX), "16.0 EiB"},
        {format_duration(250), "250ms"},
        {format_duration(1500), "1.5s"},
        {format_duration(600000), "10m"},
        {format_duration(129600000), "1d 12h"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_str_eq(cases[i].actual.text, cases[i].expected);
    }
}

Test(host_port, operators_write_a_host_and_brackets_but_redis_need_not) {
    static const struct {
        const char *text;
        const char *host; // NULL if it cannot be split.
        bool is_strict;
    } cases[] = {
        {"node:6379", "node", true}, {"[::1]:6379", "::1", true},
        {"::1:6379", "::1", false},  {":6379", "", false},
        {"node", NULL, false},       {"node:", NULL, false},
        {"node:65536", NULL, false}, {"node:63x", NULL, false},
        {"[::1:6379", NULL, false},  {"node:99999999999", NULL, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        HostPort address;
        cr_assert_eq(host_port_parse(cases[i].text, &address), cases[i].is_strict);
        cr_assert_eq(host_port_split(cases[i].text, &address), cases[i].host != NULL);
        if (cases[i].host) {
            cr_assert_str_eq(address.host, cases[i].host);
            cr_assert_eq(host_port_number(&address), 6379);
        }
    }
}

static bool is_mapped(void *page) {
    return mincore(page, 1, &(unsigned char){0}) == 0;
}

Test(allocator, a_block_of_a_shards_size_goes_back_to_the_system_and_spares_its_neighbours) {
    enum { COUNT = 8, SIZE = 700001 };
    Allocator allocator = system_allocator();
    char *blocks[COUNT] = {0};
    // The second round replaces blocks, as growth does.
    for (size_t i = 0; i < 2 * (size_t)COUNT; i++) {
        char *old = blocks[i % COUNT];
        char *block = blocks[i % COUNT] = allocator_allocate(&allocator, SIZE + i);
        cr_assert(block && block[0] == 0 && memcmp(block, block + 1, SIZE + i - 1) == 0);
        memset(block, (int)i + 1, SIZE + i);
        if (old) {
            cr_assert(is_mapped(old) && old[0] == old[SIZE - 1] && old[0] == (int)i + 1 - COUNT);
            allocator_release(&allocator, old, SIZE + i - COUNT);
            cr_assert_not(is_mapped(old));
        }
    }
    for (size_t i = 0; i < COUNT; i++) {
        allocator_release(&allocator, blocks[i], SIZE + COUNT + i);
    }
}
