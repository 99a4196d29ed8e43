// A Bloom engine's forgotten hashes, when each allocation fails in turn.
#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/macros.h"
#include "engines/bloom/stripes.h"
#include "tests/rig/crawl.h"
#include "tests/rig/hashes.h"

typedef struct {
    Allocator base;
    Allocator source;
    int64_t until_failure; // The allocations that succeed first. Negative if none is to fail.
} FailingOnce;

static void *allocate_or_fail(Allocator *self, size_t size) {
    FailingOnce *failing = (FailingOnce *)self;
    return failing->until_failure-- == 0 ? NULL : allocator_allocate(&failing->source, size);
}

static void release(Allocator *self, void *memory, size_t size) {
    allocator_release(&((FailingOnce *)self)->source, memory, size);
}

Test(forgotten, a_forget_that_runs_out_of_memory_midway_changes_nothing) {
    enum { KEYS = 3000, EARLIER = 10 };
    FailingOnce allocator = {{allocate_or_fail, release}, system_allocator(), -1};
    const EngineSpec spec = {ENGINE_MEMORY, .capacity = KEYS, .error_rate = 1e-9};
    SeenSet *set = crawl_create(spec, KERNEL_AUTO, &allocator.base);
    crawl_run(set, OPERATION_ADD, 0, KEYS);
    static Hash hashes[KEYS];
    uint8_t verdicts[KEYS];
    make_hashes(0, KEYS, hashes);
    cr_assert(seen_set_forget(set, hashes, EARLIER, verdicts));
    const SeenSetStats before = seen_set_stats(set);

    int64_t failures = 0;
    for (;; failures++) {
        allocator.until_failure = failures;
        if (seen_set_forget(set, hashes, KEYS, verdicts)) {
            break;
        }
        const SeenSetStats after = seen_set_stats(set);
        cr_assert_eq(after.count, before.count);
        cr_assert_eq(after.engine.forgotten_bytes, before.engine.forgotten_bytes);
        cr_assert_eq(crawl_run(set, OPERATION_CONTAINS, 0, EARLIER), 0);
        cr_assert_eq(crawl_run(set, OPERATION_CONTAINS, EARLIER, KEYS - EARLIER), KEYS - EARLIER);
    }
    cr_assert_gt(failures, STRIPES_MAX);
    cr_assert_eq(crawl_run(set, OPERATION_CONTAINS, 0, KEYS), 0);
    seen_set_destroy(set);
}

// Small bookkeeping does not come from the Allocator, so the linker puts this around realloc.
static bool next_realloc_fails;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(realloc) __real_realloc, __wrap_realloc;

void *__wrap_realloc(void *memory, size_t size) {
    const bool fails = next_realloc_fails;
    next_realloc_fails = false;
    return fails ? NULL : __real_realloc(memory, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

Test(forgotten, a_forced_hash_that_was_told_full_is_still_new_when_its_old_slice_expires) {
    enum { SLICES = 4 };
    Allocator allocator = system_allocator();
    const EngineSpec spec = {ENGINE_ROTATING, .capacity = 1000, .error_rate = 1e-9,
                             .window_seconds = 3600, .slices = SLICES};
    SeenSet *set = crawl_create(spec, KERNEL_AUTO, &allocator);
    Hash hash;
    uint8_t verdict;
    make_hashes(0, 1, &hash);
    seen_set_mark(set, OPERATION_ADD, &hash, 1, &verdict);
    crawl_pass_slices(set, 1);
    cr_assert(seen_set_forget(set, &hash, 1, &verdict));

    cr_assert_eq(seen_set_begin_snapshot(set, 16 * MIB, &(Error){0}), STATUS_OK);
    cr_assert_eq(seen_set_admit(set, 1), ADMIT_AT_ONCE);
    next_realloc_fails = true;
    seen_set_mark(set, OPERATION_ADD_FORCE, &hash, 1, &verdict);
    cr_assert_eq(verdict, VERDICT_FULL);
    seen_set_dismiss(set, 1);
    seen_set_end_snapshot(set);

    crawl_pass_slices(set, SLICES);
    cr_assert_eq(crawl_run(set, OPERATION_CONTAINS, 0, 1), 0);
    seen_set_destroy(set);
}
