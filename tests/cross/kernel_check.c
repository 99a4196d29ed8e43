// Checks that every kernel this processor runs sets the bits that format 1 fixed. A plain program,
// so that it can be cross-compiled and run under emulation.
#include <inttypes.h>

#include "base/macros.h"
#include "engines/bloom/bloom.h"
#include "tests/rig/hashes.h"
#include "tests/rig/require.h"

// Of the bits, probe results and totals below. If this changes, stored filters no longer work.
#define EXPECTED_DIGEST UINT64_C(0xb2f1bac4fa9f047d)

static uint64_t digest_of_run(const Kernel *kernel, Geometry geometry, uint64_t digest) {
    Allocator allocator = system_allocator();
    Bloom *bloom =
        bloom_create(&(BloomHeader){.geometry = geometry, .salt = 3}, kernel, &allocator);
    REQUIRE(bloom, "out of memory");
    Stripes one;
    REQUIRE(stripes_init(&one, 0), "out of memory");
    Hash hashes[RUN_MAX];
    RunIndex order[RUN_MAX];
    uint8_t found[RUN_MAX];
    // Each run overlaps the last, and the array ends crowded, so every outcome occurs.
    for (uint64_t first = 0; first < 20000; first += 700) {
        make_hashes(first, RUN_MAX, hashes);
        bloom->inserted += bloom_add(bloom, &one, keys_in_order(hashes, RUN_MAX, order), found);
        digest = hash_of((Slice){(const char *)found, sizeof found}, digest).low;

        make_hashes(first + RUN_MAX / 2, RUN_MAX, hashes);
        const size_t kept = bloom_sift(bloom, hashes, order, RUN_MAX);
        digest = hash_of((Slice){(const char *)order, kept * sizeof *order}, digest).low;
    }
    const Slice bits = {(const char *)bloom->array.lines, geometry_bytes(geometry)};
    digest = hash_of(bits, digest + bloom->bits_set + bloom->inserted).low;
    stripes_free(&one);
    bloom_destroy(bloom, &allocator);
    return digest;
}

static void check(const Kernel *kernel, const char *name) {
    const Geometry geometries[] = {{1, 0, 301}, {3, 4, 57}, {16, 1, 2003}};
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(geometries); i++) {
        digest = digest_of_run(kernel, geometries[i], digest);
    }
    REQUIRE(digest == EXPECTED_DIGEST, "%s gives %#" PRIx64, name, digest);
}

int main(void) {
    for (int choice = KERNEL_SCALAR; choice < KERNEL_CHOICE_LIMIT; choice++) {
        const Kernel *kernel = kernel_for((KernelChoice)choice);
        if (kernel) {
            const char *name = kernel_choice_name((KernelChoice)choice);
            check(kernel, name);
            Kernel locking = *kernel;
            locking.set = kernel->set_shared;
            check(&locking, name);
            printf("the %s kernel sets the stored bits\n", name);
        }
    }
    return 0;
}
