// The counts of hosts: how long they last, and how near they are in any order of URLs.
#include <criterion/criterion.h>
#include <stdio.h>

#include "uniqfilter/host_counter.h"
#include "uniqfilter/workspace.h"

static int64_t now_ms;
static HostCounter counter = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static Definition *definition;
static Workspace *workspace;
static Arena arena;

static int64_t read_clock(Clock *self) {
    (void)self;
    return now_ms;
}

static Clock fake_clock = {read_clock, read_clock};

static void open_counter(void) {
    FilterSpec spec = {.hash_seed = 1};
    cr_assert_eq(filter_spec_resolve(&spec, &(Error){0}), STATUS_OK);
    cr_assert_eq(definition_create(&spec, &definition, &(Error){0}), STATUS_OK);
    workspace = workspace_create();
}

static void close_counter(void) {
    host_counter_destroy(&counter);
    definition_release(definition);
    workspace_destroy(workspace);
    arena_free(&arena);
}

TestSuite(host_counter, .init = open_counter, .fini = close_counter);

// Host 0 is the trap.
static void add(size_t host, size_t count) {
    char url[64];
    snprintf(url, sizeof url, "https://h%zu.example/", host);
    const Slice input = slice_of(url);
    uint8_t verdict = VERDICT_NEW;
    workspace->verdicts = &verdict;
    for (size_t i = 0; i < count; i++) {
        host_counter_add(&counter, definition, &(Batch){.inputs = &input, .count = 1}, workspace,
                         &fake_clock);
    }
    workspace->verdicts = NULL;
}

static HostList report(void) {
    HostList list;
    cr_assert_eq(host_counter_report(&counter, &fake_clock, &arena, &list, &(Error){0}), STATUS_OK);
    return list;
}

Test(host_counter, counts_last_for_one_to_two_periods) {
    add(0, 5);
    now_ms += HOST_PERIOD_MS;
    add(0, 2);
    cr_expect(report().count == 1 && report().hosts[0].new_uris == 7);
    now_ms += HOST_PERIOD_MS;
    cr_expect(report().new_uris == 2 && report().seconds == HOST_PERIOD_MS / 1000);
    add(1, 1);
    now_ms += 2 * (int64_t)HOST_PERIOD_MS;
    cr_expect(report().count == 0 && report().new_uris == 0);
}

Test(host_counter, a_busy_period_thins_the_sample_and_the_next_starts_afresh) {
    enum { BATCH = 1000, BATCHES = 100000 };
    static Slice inputs[BATCH];
    static uint8_t verdicts[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        inputs[i] = i % 10 ? SLICE("https://h1.example/") : SLICE("https://h0.example/");
        verdicts[i] = VERDICT_NEW;
    }
    size_t writers = 0;
    for (size_t i = 0; i < BATCHES; i++) {
        workspace->verdicts = verdicts;
        counter.is_unsaved = false;
        host_counter_add(&counter, definition, &(Batch){.inputs = inputs, .count = BATCH},
                         workspace, &fake_clock);
        writers += counter.is_unsaved;
    }
    cr_expect_lt(writers, BATCHES / 5);
    const double tenth = BATCH * BATCHES / 10.0;
    cr_expect_float_eq((double)report().hosts[1].new_uris, tenth, 0.2 * tenth);
    now_ms += HOST_PERIOD_MS;
    add(2, 3);
    cr_expect(report().count == 3 && report().hosts[2].new_uris == 3);
}

Test(host_counter, saved_counts_keep_their_age) {
    add(0, 5);
    now_ms += HOST_PERIOD_MS;
    add(1, 2);
    Buffer saved = {0};
    host_counter_save(&counter, &saved);
    host_counter_save(&counter, &saved); // Appends nothing.
    host_counter_clear(&counter);
    for (size_t size = 0; size <= saved.size; size++) {
        cr_expect_eq(report().count, 0);
        host_counter_load(&counter, definition, &fake_clock,
                          &(Decoder){.rest = {saved.data, size}});
    }
    add(1, 1);
    cr_expect(report().count == 2 && report().new_uris == 8 && report().hosts[1].new_uris == 3);
    now_ms += HOST_PERIOD_MS;
    host_counter_clear(&counter);
    host_counter_load(&counter, definition, &fake_clock, &(Decoder){.rest = buffer_slice(&saved)});
    cr_expect(report().count == 1 && report().new_uris == 2);
    buffer_free(&saved);
}

Test(host_counter, loaded_counts_are_added_and_end_with_their_period) {
    add(0, 5);
    add(1, 2);
    Buffer saved = {0};
    host_counter_save(&counter, &saved);
    host_counter_clear(&counter);
    now_ms += HOST_PERIOD_MS / 2;
    add(1, 4);
    host_counter_load(&counter, definition, &fake_clock, &(Decoder){.rest = buffer_slice(&saved)});
    cr_expect(report().count == 2 && report().new_uris == 11 && report().hosts[0].new_uris == 6);
    cr_expect_eq(report().seconds, HOST_PERIOD_MS / 2 / 1000);
    now_ms = 2 * (int64_t)HOST_PERIOD_MS - 1;
    cr_expect_eq(report().new_uris, 11);
    now_ms += 1;
    cr_expect_eq(report().new_uris, 0);

    host_counter_clear(&counter);
    add(2, 1);
    host_counter_load(&counter, definition, &fake_clock, &(Decoder){.rest = buffer_slice(&saved)});
    cr_expect(report().new_uris == 1 && report().seconds == 0, "expired counts change nothing");
    buffer_free(&saved);
}

Test(host_counter, loading_new_counts_again_and_again_keeps_no_old_ones) {
    add(0, 100);
    for (size_t load = 0; load < 10; load++) {
        now_ms += HOST_PERIOD_MS / 10 * 9;
        HostCounter own = {.mutex = PTHREAD_MUTEX_INITIALIZER};
        Buffer saved = {0};
        host_counter_move(&own, &counter);
        add(1, 1);
        host_counter_save(&counter, &saved);
        host_counter_move(&counter, &own);
        host_counter_load(&counter, definition, &fake_clock,
                          &(Decoder){.rest = buffer_slice(&saved)});
        cr_expect_eq(report().count, now_ms < 2 * (int64_t)HOST_PERIOD_MS ? 2 : 1);
        cr_expect_leq(report().seconds, 2 * HOST_PERIOD_MS / 1000);
        cr_expect(load == 0 || report().seconds >= HOST_PERIOD_MS / 1000);
        buffer_free(&saved);
        host_counter_destroy(&own);
    }
}

Test(host_counter, counts_outlast_a_late_thread_but_not_a_clock_that_is_set_far_back) {
    now_ms = 100 * (int64_t)HOST_PERIOD_MS - 1;
    add(0, 1);
    now_ms += 1;
    add(0, 2);
    now_ms -= 1;
    add(0, 4);
    now_ms += 1;
    cr_expect_eq(report().new_uris, 7);
    now_ms = 10 * (int64_t)HOST_PERIOD_MS;
    add(1, 1);
    cr_expect_eq(report().new_uris, 1);
    now_ms += 2 * (int64_t)HOST_PERIOD_MS;
    cr_expect_eq(report().new_uris, 0);
}

Test(host_counter, a_tenth_comes_first_whether_early_late_or_throughout) {
    enum { OTHERS = 100000, TRAP = OTHERS / 9 };
    for (size_t order = 0; order < 3; order++) {
        host_counter_clear(&counter);
        add(0, order == 0 ? TRAP : 0);
        for (size_t host = 1; host <= OTHERS; host++) {
            add(host, 1);
            add(0, order == 1 && host % 9 == 0);
        }
        add(0, order == 2 ? TRAP : 0);
        const HostList list = report();
        cr_expect_eq(list.count, HOST_LIST_MAX);
        cr_expect_str_eq(list.hosts[0].host, "h0.example");
        cr_expect_float_eq((double)list.hosts[0].new_uris, (double)TRAP, 0.2 * TRAP);
        cr_expect_float_eq((double)list.new_uris, (double)(OTHERS + TRAP), 0.05 * OTHERS);
    }
}
