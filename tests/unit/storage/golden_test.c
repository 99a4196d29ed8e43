// What each released format stored must open, whole, for ever. The files are never rewritten.
//
// Each folder of tests/golden/format-1 is a filter of that engine, left by a crash an hour before
// GOLDEN_OPENED_MS. Pages are https://example.org/<n>; the profile is standard, with sort_query and
// strip_params "utm_*". The memory engine's files are compressed.
//   00000002.snapshot  Pages 0-299 added as request "in-snapshot", 0-9 forgotten.
//   00000002.journal   Five hours on: 300-399 added as request "in-journal", 10-19 forgotten,
//                      0-4 forced, and 400-409 noted.
//   mark.snapshot      A named snapshot of pages 0-4 alone, in the sparse encoding.
#include "tests/rig/each_engine.h"
#include "tests/rig/golden.h"

#define GOLDEN_OPENED_MS (FAKE_START_MS + 6 * HOUR_MS)

static void copy_in(Rig *rig, int format, const char *engine, const char *name,
                    const char *folder) {
    char path[128];
    snprintf(path, sizeof path, "format-%d/%s/%s", format, engine, name);
    rig_copy_golden(rig, path, folder);
}

static void copy_filter_in(Rig *rig, int format, const char *engine) {
    copy_in(rig, format, engine, "00000002.snapshot", RIG_FOLDER);
    copy_in(rig, format, engine, "00000002.journal", RIG_FOLDER);
}

EACH_BLOOM_ENGINE_AND_KERNEL(golden, format_1_opens_whole) {
    const EngineKind kind = rig->declaration.spec.engine.kind;
    copy_filter_in(rig, 1, engine_kind_name(kind));
    copy_in(rig, 1, engine_kind_name(kind), "mark.snapshot", RIG_FOLDER "snapshots/");
    rig->declaration.spec = (FilterSpec){.engine.kind = kind};
    rig->clock.wall_ms = GOLDEN_OPENED_MS;
    rig_start(rig);

    const Counts counts = rig_info(rig)->counts;
    cr_assert(counts.count == 395 && counts.added == 400 && counts.duplicates == 0);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 5, VERDICT_SEEN), 5);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 5, 15, VERDICT_NEW), 15);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 20, 390, VERDICT_SEEN), 390);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 410, 1000, VERDICT_NEW), 1000);
    cr_assert_str_eq(rig_ask(rig, OPERATION_CONTAINS, "HTTPS://example.org/50?utm_source=x"), "S");
    const Pages resends[] = {{.count = 300, .id = "in-snapshot"},
                             {.first = 300, .count = 100, .id = "in-journal"}};
    for (size_t i = 0; i < COUNT_OF(resends); i++) {
        cr_assert_eq(rig_send(rig, OPERATION_ADD, resends[i], NULL).of[VERDICT_NEW],
                     resends[i].count);
    }
    if (kind == ENGINE_ROTATING) {
        rig->clock.wall_ms = FAKE_START_MS + 29 * HOUR_MS;
        cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 410, VERDICT_SEEN), 115);
        rig->clock.wall_ms = GOLDEN_OPENED_MS;
    }
    cr_assert_eq(rig_restore(rig, "mark"), STATUS_OK);
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 410, VERDICT_SEEN), 5);
}

// 80 bits, with times and a window of a day.
//   00000002.snapshot  Pages 0-999 added at FAKE_START_MS, and 0-9 forgotten.
//   00000002.journal   Five hours on: 900-1099 added with an age of an hour as request
//   "in-journal",
//                      10-19 forgotten, and 1100-1109 noted as 0 to 9 seconds before FAKE_START_MS.
ON_ENGINE(golden, a_fingerprint_filter_of_format_2_opens_whole, ENGINE_FINGERPRINT) {
    copy_filter_in(rig, 2, "fingerprint");
    rig->declaration.spec = (FilterSpec){0};
    rig->clock.wall_ms = GOLDEN_OPENED_MS;
    rig_start(rig);
    cr_assert(rig_info(rig)->counts.count == 1090 && rig->info.spec.engine.fingerprint_bits == 80);

    uint32_t times[2000];
    rig_send(rig, OPERATION_CONTAINS, (Pages){.count = COUNT_OF(times), .times_back = times}, NULL);
    for (int64_t page = 0; page < (int64_t)COUNT_OF(times); page++) {
        const int64_t offset = page < 900 ? 0 : page < 1100 ? 5 * HOUR_MS / 1000 : 1100 - page;
        const int64_t expected = page < 20 || page >= 1110 ? 0 : FAKE_START_MS / 1000 + offset;
        REQUIRE(times[page] == expected, "page %d", (int)page);
    }
    const Pages resend = {900, 200, "in-journal", .max_age_seconds = 3600};
    cr_assert_eq(rig_send(rig, OPERATION_ADD, resend, NULL).of[VERDICT_NEW], 200);
    rig->clock.wall_ms = FAKE_START_MS + 25 * HOUR_MS;
    cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, 0, 2000, VERDICT_SEEN), 200);
}
