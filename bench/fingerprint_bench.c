// The fingerprint engine alone, on one thread.
//
//   fingerprint_bench sizes [KEYS]
//       Lost keys, false hits and bytes a key, and how those vary with size. Load changes none.
//   fingerprint_bench growth [KEYS]
//       The longest batch while it grows, and the extra memory that growth and a snapshot take.
//   fingerprint_bench threads [KEYS]
//       Two threads against one over a whole crawl, so that every shard's growth is counted.
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/macros.h"
#include "base/units.h"
#include "bench/stopwatch.h"
#include "tests/rig/crawl.h"
#include "tests/rig/require.h"

enum { BATCH = 1000, SMALL_START = 1000, STRANGERS_PER_KEY = 4 };

static double cpu_ns(void) {
    return (double)clock() * 1e9 / CLOCKS_PER_SEC;
}

// Sizes are sampled from a twelfth of the keys upwards. Below that, entries are longer.
enum { SAMPLES = 120, FIRST_SAMPLE = 10 };

typedef struct {
    double bytes_per_key[SAMPLES + 1];
} Sizes;

static void print_range(const char *name, const Sizes *sizes, const Sizes *less) {
    double least = INFINITY;
    double most = 0;
    double bytes = 0;
    for (size_t i = FIRST_SAMPLE; i <= SAMPLES; i++) {
        bytes = sizes->bytes_per_key[i] - (less ? less->bytes_per_key[i] : 0);
        least = MIN(least, bytes);
        most = MAX(most, bytes);
    }
    printf("%-16s %5.2f bytes a key, and from %.2f to %.2f at smaller sizes\n", name, bytes, least,
           most);
}

// A sized filter takes what was planned, so the smaller ones need not be filled.
static bool measure_size(const char *name, EngineSpec spec, uint64_t keys, uint64_t strangers,
                         Sizes *sizes) {
    Allocator allocator = system_allocator();
    spec.kind = ENGINE_FINGERPRINT;
    SeenSet *set = crawl_create(spec, KERNEL_AUTO, &allocator);
    EngineStats stats;
    uint64_t lost = 0;
    for (uint64_t i = 1, added = 0; i <= SAMPLES; i++) {
        const uint64_t count = howmany(keys * i, SAMPLES);
        lost += crawl_run(set, OPERATION_ADD, added, count - added);
        added = count;
        stats = seen_set_stats(set).engine;
        EngineSpec smaller = *seen_set_spec(set);
        smaller.capacity = count;
        const uint64_t bytes = spec.capacity == keys && count < keys
                                   ? engine_plan(&smaller, count).final_bytes
                                   : stats.memory_bytes + stats.bookkeeping_bytes;
        sizes->bytes_per_key[i] = (double)bytes / (double)count;
    }
    const uint64_t false_hits = crawl_run(set, OPERATION_CONTAINS, STRANGERS, strangers);
    print_range(name, sizes, NULL);
    printf("%17s%" PRIu64 " lost", "", lost);
    if (strangers > 0) {
        printf(", %" PRIu64 " false hits in %s", false_hits, format_count(strangers).text);
    }
    putchar('\n');
    seen_set_destroy(set);
    return lost == 0 && false_hits == 0 && (uint64_t)stats.count == keys;
}

static bool measure_sizes(uint64_t keys) {
    bool is_exact = true;
    for (int grows = 0; grows <= 1; grows++) {
        const EngineSpec plain = {.capacity = grows ? SMALL_START : keys};
        EngineSpec timed = plain;
        EngineSpec wide = plain;
        timed.keep_times = true;
        wide.fingerprint_bits = ENGINE_MAX_FINGERPRINT_BITS;
        Sizes without;
        Sizes with;
        printf("%s keys, with a capacity of %s\n", format_count(keys).text,
               format_count(plain.capacity).text);
        is_exact &=
            measure_size("64 bits", plain, keys, grows ? STRANGERS_PER_KEY * keys : 0, &without);
        is_exact &= measure_size("with times", timed, keys, 0, &with);
        print_range("of which times", &with, &without);
        is_exact &= measure_size("128 bits", wide, keys, 0, &with);
    }
    return is_exact;
}

// ---- Growth

typedef struct {
    Allocator allocator;
    Allocator source;
    size_t used;
    size_t peak;
} PeakAllocator;

static void *allocate_noting_peak(Allocator *self, size_t size) {
    PeakAllocator *memory = (PeakAllocator *)self;
    memory->used += size;
    memory->peak = MAX(memory->peak, memory->used);
    return allocator_allocate(&memory->source, size);
}

static void release_noting_peak(Allocator *self, void *block, size_t size) {
    PeakAllocator *memory = (PeakAllocator *)self;
    memory->used -= size;
    allocator_release(&memory->source, block, size);
}

static double peak_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return 1024 * (double)usage.ru_maxrss;
}

// The slowest disk there could be: it takes its first block only when no batch is admitted.
typedef struct {
    BlockWriter blocks;
    SeenSet *set;
    uint64_t next_key;
} SlowDisk;

static Status add_until_refused(BlockWriter *blocks, Slice block, Error *error) {
    (void)block;
    (void)error;
    SlowDisk *disk = (SlowDisk *)blocks;
    for (bool is_admitted = blocks->offset++ == 0; is_admitted; disk->next_key += BATCH) {
        is_admitted = seen_set_admit(disk->set, BATCH) == ADMIT_AT_ONCE;
        crawl_run(disk->set, OPERATION_ADD, disk->next_key, is_admitted ? BATCH : 0);
        seen_set_dismiss(disk->set, BATCH);
    }
    return STATUS_OK;
}

static void measure_snapshot(SeenSet *set, uint64_t keys) {
    SlowDisk disk = {{add_until_refused, 0}, set, keys};
    const double before = peak_resident_bytes();
    Error error;
    REQUIRE(seen_set_begin_snapshot(set, UINT64_MAX, &error) == STATUS_OK &&
                seen_set_write_snapshot(set, &disk.blocks, &error) == STATUS_OK,
            "%s", error.text);
    seen_set_end_snapshot(set);
    printf("The process had peaked at %.2f resident bytes a key. A snapshot raised that by %.1f%%; "
           "%s adds got in before batches had to wait\n",
           before / (double)keys, 100 * (peak_resident_bytes() / before - 1),
           format_count(disk.next_key - keys).text);
}

static void measure_growth(uint64_t keys) {
    PeakAllocator memory = {{allocate_noting_peak, release_noting_peak},
                            .source = system_allocator()};
    SeenSet *set = crawl_create((EngineSpec){ENGINE_FINGERPRINT, .capacity = SMALL_START},
                                KERNEL_AUTO, &memory.allocator);
    double longest_ns = 0;
    double most_cpu_ns = 0;
    double most_extra = 0;
    const double start = cpu_ns();
    for (uint64_t first = 0; first < keys; first += BATCH) {
        const double batch_start = now_ns();
        const double cpu_start = cpu_ns();
        crawl_run(set, OPERATION_ADD, first, BATCH);
        most_cpu_ns = MAX(most_cpu_ns, cpu_ns() - cpu_start);
        longest_ns = MAX(longest_ns, now_ns() - batch_start);
        most_extra = MAX(most_extra, (double)memory.peak / (double)memory.used - 1);
    }
    printf("Grown from %d to %s keys: %.0f ns of CPU an add; the longest batch of %d took %.1f ms "
           "(the most CPU: %.1f ms); growth takes at most %.1f%% more memory\n",
           SMALL_START, format_count(keys).text, (cpu_ns() - start) / (double)keys, BATCH,
           longest_ns / 1e6, most_cpu_ns / 1e6, 100 * most_extra);
    measure_snapshot(set, keys);
    seen_set_destroy(set);
}

// ---- Two threads

typedef struct {
    SeenSet *set;
    _Atomic uint64_t next;
    uint64_t end;
    double elapsed_ns;
} SharedCrawl;

static void *add_until_end(void *context) {
    SharedCrawl *crawl = context;
    for (uint64_t first; (first = atomic_fetch_add(&crawl->next, BATCH)) < crawl->end;) {
        crawl_run(crawl->set, OPERATION_ADD, first, BATCH);
    }
    return NULL;
}

// The two crawls take turns, since a machine's speed drifts.
static void measure_threads(const char *name, EngineSpec spec, uint64_t keys) {
    enum { TURN_KEYS = 2000000 };
    Allocator allocator = system_allocator();
    // A filter that overflows does so before the clock starts, as that batch must run alone.
    const uint64_t start = spec.capacity;
    SharedCrawl crawls[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        crawls[i].set = crawl_create(spec, KERNEL_AUTO, &allocator);
        REQUIRE(seen_set_switch_when_full(crawls[i].set, WHEN_FULL_GROW, 0), "out of memory");
        crawl_run(crawls[i].set, OPERATION_ADD, 0, start);
    }
    for (uint64_t done = 0; done < keys; done += TURN_KEYS) {
        for (size_t i = 0; i < 2; i++) {
            SharedCrawl *crawl = &crawls[i];
            crawl->next = start + done;
            crawl->end = start + MIN(done + TURN_KEYS, keys);
            const double began = now_ns();
            pthread_t second = {0};
            REQUIRE(i == 0 || pthread_create(&second, NULL, add_until_end, crawl) == 0,
                    "no thread");
            add_until_end(crawl);
            REQUIRE(i == 0 || pthread_join(second, NULL) == 0, "no thread");
            crawl->elapsed_ns += now_ns() - began;
        }
    }
    printf("%-20s %4.0f ns a key on one thread, and %4.0f on two: %.2f times as fast\n", name,
           crawls[0].elapsed_ns / (double)keys, crawls[1].elapsed_ns / (double)keys,
           crawls[0].elapsed_ns / crawls[1].elapsed_ns);
    seen_set_destroy(crawls[0].set);
    seen_set_destroy(crawls[1].set);
}

int main(int count, char **words) {
    const uint64_t keys = count > 2 ? strtoull(words[2], NULL, 10) : 125000000;
    setlinebuf(stdout);
    if (count > 1 && keys > 0 && strcmp(words[1], "sizes") == 0) {
        return !measure_sizes(keys);
    }
    if (count > 1 && keys > 0 && strcmp(words[1], "growth") == 0) {
        measure_growth(keys);
        return 0;
    }
    if (count > 1 && keys > 0 && strcmp(words[1], "threads") == 0) {
        measure_threads("grown", (EngineSpec){ENGINE_FINGERPRINT, .capacity = SMALL_START}, keys);
        measure_threads("grown, with times",
                        (EngineSpec){ENGINE_FINGERPRINT, SMALL_START, .keep_times = true}, keys);
        measure_threads("sharded, set to grow",
                        (EngineSpec){ENGINE_SHARDED, .capacity = keys / 10 + 1}, keys);
        return 0;
    }
    fputs("usage: fingerprint_bench sizes|growth|threads [KEYS]\n", stderr);
    return 2;
}
