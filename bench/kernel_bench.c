// Times filling the default filter: with a loop that only touches as many random cache lines, with
// the best kernel alone, and through the whole engine. Prints "name TAB value" lines.
#include <err.h>
#include <stdio.h>

#include "bench/stopwatch.h"
#include "engines/bloom/bloom_engine.h"
#include "engines/seen_set/internal.h"
#include "tests/rig/crawl.h"
#include "tests/rig/hashes.h"

enum {
    KEYS = 125000000,
    TURN = 25000000, // The contenders take turns of this many keys, since a machine's speed drifts.
    BATCH = 1000,
    AHEAD = 16,
};

// The keys of one turn.
typedef struct {
    SeenSet *set;
    uint64_t first;
    uint64_t count;
} Share;

static Bloom *array_of(const SeenSet *set) {
    return layers_at(((BloomEngine *)set->engine)->layers, 0);
}

static Line *random_line(const BitArray *array, Hash hash, uint32_t nth) {
    return array->lines +
           scale_to_range(hash.low + nth * hash.high, geometry_lines(array->geometry));
}

// The floor for any filter that writes this many lines for a key.
static void touch_lines(Share share) {
    const BitArray *array = &array_of(share.set)->array;
    Hash hashes[BATCH + AHEAD];
    for (uint64_t done = 0; done < share.count; done += BATCH) {
        make_hashes(share.first + done, BATCH + AHEAD, hashes);
        for (size_t i = 0; i < BATCH; i++) {
            for (uint32_t nth = 0; nth < array->geometry.lines_per_key; nth++) {
                prefetch_line(random_line(array, hashes[i + AHEAD], nth));
                random_line(array, hashes[i], nth)->words[0] |= 1;
            }
        }
    }
}

// Tests and sets the bits, under one lock.
static void add_by_kernel(Share share) {
    Hash hashes[BATCH];
    RunIndex order[BATCH];
    uint8_t found[BATCH];
    const Keys keys = keys_in_order(hashes, BATCH, order);
    Stripes one;
    if (!stripes_init(&one, 0)) {
        errx(1, "out of memory");
    }
    for (uint64_t done = 0; done < share.count; done += BATCH) {
        make_hashes(share.first + done, BATCH, hashes);
        bloom_add(array_of(share.set), &one, keys, found);
    }
    stripes_free(&one);
}

static void add_by_engine(Share share) {
    crawl_run(share.set, OPERATION_ADD, share.first, share.count);
}

typedef struct {
    const char *name;
    void (*add)(Share share);
    KernelChoice kernel;
    SeenSet *set;
    double ns;
} Contender;

int main(void) {
    enum { ON_BEST_KERNEL = 3 };
    Contender contenders[ON_BEST_KERNEL + KERNEL_CHOICE_LIMIT] = {
        {.name = "kernel_only", .add = add_by_kernel},
        {.name = "touch_only", .add = touch_lines},
        {.name = "one_thread", .add = add_by_engine},
    };
    Contender *end = contenders + ON_BEST_KERNEL;
    for (KernelChoice kernel = KERNEL_SCALAR; (int)kernel < KERNEL_CHOICE_LIMIT; kernel++) {
        if (kernel_choice_is_supported(kernel) && kernel_for(kernel) != kernel_for(KERNEL_AUTO)) {
            *end++ = (Contender){kernel_choice_name(kernel), add_by_engine, .kernel = kernel};
        }
    }
    Allocator allocator = system_allocator();
    for (Contender *contender = contenders; contender < end; contender++) {
        contender->set = crawl_create((EngineSpec){0}, contender->kernel, &allocator);
    }
    for (uint64_t first = 0; first < KEYS; first += TURN) {
        for (Contender *contender = contenders; contender < end; contender++) {
            const double start = now_ns();
            contender->add((Share){contender->set, first, TURN});
            contender->ns += now_ns() - start;
        }
    }
    for (Contender *contender = contenders; contender < end; contender++) {
        printf("%s_ns\t%.1f\n", contender->name, contender->ns / KEYS);
        seen_set_destroy(contender->set);
    }
    return 0;
}
