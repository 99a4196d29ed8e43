// Records that arrive while the journal is being written.
#include <unistd.h>

#include "tests/rig/each_engine.h"

enum { CALLERS = 4, PAGES = 10, MOST_ROUNDS = 200 };

typedef struct {
    Rig *rig;
    uint64_t first;
    Status status;
    pthread_t thread;
} Caller;

typedef struct {
    Rig *rig;
    bool groups_fail;
    size_t frame_bytes; // Of one caller's record; 0 until the first is written.
    bool saw_group;     // Of all the callers but the one that held them up.
    Caller callers[CALLERS];
} Race;

static void *add_pages(void *context) {
    Caller *caller = context;
    const Pages pages = {.first = caller->first, .count = PAGES};
    caller->status = rig_send(caller->rig, OPERATION_ADD, pages, NULL).status;
    return NULL;
}

// The first write is held up while the other callers start. A write that fails leaves its first
// half, which holds a whole record.
static void on_write(void *context, size_t size) {
    Race *race = context;
    if (race->frame_bytes == 0) {
        race->frame_bytes = size;
        for (size_t i = 1; i < CALLERS; i++) {
            pthread_create(&race->callers[i].thread, NULL, add_pages, &race->callers[i]);
        }
        usleep(20000);
    } else if (size == (CALLERS - 1) * race->frame_bytes) {
        race->saw_group = true;
        fake_disk_fail(&race->rig->disk, race->groups_fail, CALL_WRITE, false);
    }
}

// A slow thread can miss the group, so this tries until none has. It then kills the server.
static Race race_until_grouped(Rig *rig, bool groups_fail) {
    Race race = {0};
    rig_start(rig);
    for (uint64_t round = 0; !race.saw_group; round++) {
        cr_assert_lt(round, MOST_ROUNDS, "the records were never written together");
        race = (Race){.rig = rig, .groups_fail = groups_fail};
        for (size_t i = 0; i < CALLERS; i++) {
            race.callers[i] = (Caller){.rig = rig, .first = (round * CALLERS + i) * PAGES};
        }
        rig->disk.context = &race;
        rig->disk.before_write = on_write;
        add_pages(&race.callers[0]);
        for (size_t i = 1; i < CALLERS; i++) {
            pthread_join(race.callers[i].thread, NULL);
        }
        rig->disk.before_write = NULL;
    }
    rig_crash(rig, CRASH_PROCESS);
    rig_start(rig);
    return race;
}

ON_ENGINE(group_commit, is_one_write_that_survives_a_kill, ENGINE_SHARDED) {
    const Race race = race_until_grouped(rig, false);
    for (size_t i = 0; i < CALLERS; i++) {
        const Caller *caller = &race.callers[i];
        cr_assert_eq(caller->status, STATUS_OK);
        cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, caller->first, PAGES, VERDICT_SEEN), PAGES);
    }
}

ON_ENGINE(group_commit, that_failed_leaves_no_record_to_replay, ENGINE_SHARDED) {
    const Race race = race_until_grouped(rig, true);
    for (size_t i = 0; i < CALLERS; i++) {
        const Caller *caller = &race.callers[i];
        cr_assert_eq(caller->status, i == 0 ? STATUS_OK : STATUS_UNAVAILABLE);
        cr_assert_eq(rig_count(rig, OPERATION_CONTAINS, caller->first, PAGES, VERDICT_SEEN),
                     i == 0 ? PAGES : 0);
    }
}
