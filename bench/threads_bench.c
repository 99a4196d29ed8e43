// Times two threads against one on a SeenSet, for each engine in each state, beside a floor that
// shows what the machine's two cores can give.
//
//   threads_bench [--batch HASHES] [--duplicates PERCENT] [ROW...]
//
// A ROW is any part of a row's name, such as "scalable" or "/snapshot".
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/macros.h"
#include "bench/stopwatch.h"
#include "tests/rig/crawl.h"
#include "tests/rig/hashes.h"

enum {
    // One thread and two take short turns, since a machine's speed drifts. A round's keys fit in
    // what a snapshot may hold back, and all rounds together in a layer.
    ROUNDS = 36,
    TURNS_IN_ROUND = 4,
    TURN_KEYS = 50000,
    PIECE_KEYS = 1000,
    OLD_KEYS = 1000000, // Every set starts with at least these. Duplicates are drawn from them.
    FORGOTTEN_KEYS = 100000, // These stay forgotten.
    FORGOTTEN_ONE_IN = 100,  // And so many of a round's keys are forgotten ones that come back.
    CAPACITY = 48000000,     // Several times any processor's cache.
    FLOOR_LINES = 3000000,   // The size of such a filter.
    FLOOR_LINES_PER_KEY = 3,
    FLOOR_AHEAD = 16,
};

#define FIRST_NEW_KEY (UINT64_C(1) << 40)

typedef enum { PLAIN, FORGOTTEN, SNAPSHOT } State;

static const char *const STATE_NAMES[] = {"plain", "forgotten", "snapshot"};

typedef struct {
    const char *name;
    EngineSpec spec;
    WhenFull when_full;
    uint64_t first_keys;
} Subject;

static const Subject SUBJECTS[] = {
    {"memory", {ENGINE_MEMORY, .capacity = CAPACITY}, .first_keys = OLD_KEYS},
    {"sharded", {ENGINE_SHARDED, .capacity = CAPACITY}, .first_keys = OLD_KEYS},
    // In its third layer.
    {"scalable", {ENGINE_SCALABLE, .capacity = 2000000}, .first_keys = 6100000},
    // With every slice live.
    {"rotating",
     {ENGINE_ROTATING, .capacity = CAPACITY, .window_seconds = 86400},
     .first_keys = OLD_KEYS},
    {"fingerprint", {ENGINE_FINGERPRINT, .capacity = CAPACITY}, .first_keys = OLD_KEYS},
    {"times",
     {ENGINE_FINGERPRINT, .capacity = CAPACITY, .keep_times = true},
     .first_keys = OLD_KEYS},
    // With a table so large that a snapshot can keep the shards that grow in one round.
    {"grown", {ENGINE_SHARDED, .capacity = 8000000}, WHEN_FULL_GROW, 30000000},
};

typedef struct {
    size_t batch;
    uint64_t duplicate_percent;
    SeenSet *set;    // NULL for the floor,
    uint64_t *lines; // which has these instead.
    State state;
    uint64_t next_key;
    pthread_attr_t *second_thread;
} Workload;

// Threads take pieces as they go, so that neither sits idle if its processor is the faster.
typedef struct {
    const Workload *workload;
    _Atomic uint64_t taken;
    atomic_int threads_started;
    int thread_count;
    _Atomic double start_ns;
    _Atomic double end_ns;
    atomic_bool was_interrupted; // By another process, or by a snapshot that could hold no more.
} Turn;

static void make_piece(const Workload *workload, uint64_t first, Hash *hashes) {
    make_hashes(first, PIECE_KEYS, hashes);
    for (size_t i = 0; workload->duplicate_percent > 0 && i < PIECE_KEYS; i++) {
        if (scale_to_range(hashes[i].low, 100) < workload->duplicate_percent) {
            make_hashes(FORGOTTEN_KEYS + scale_to_range(hashes[i].high, OLD_KEYS - FORGOTTEN_KEYS),
                        1, &hashes[i]);
        }
    }
}

static uint64_t *random_line(uint64_t *lines, Hash hash, uint64_t nth) {
    return lines + scale_to_range(hash.low + nth * hash.high, FLOOR_LINES) *
                       (CACHE_LINE_BYTES / sizeof *lines);
}

static void touch_lines(uint64_t *lines, const Hash *hashes, size_t count) {
    for (size_t i = 0; i < count + FLOOR_AHEAD; i++) {
        for (uint64_t nth = 0; nth < FLOOR_LINES_PER_KEY; nth++) {
            if (i < count) {
                __builtin_prefetch(random_line(lines, hashes[i], nth), 0, 2);
            }
            if (i >= FLOOR_AHEAD) {
                uint64_t *word = random_line(lines, hashes[i - FLOOR_AHEAD], nth);
                __atomic_store_n(word, __atomic_load_n(word, __ATOMIC_RELAXED) | 1,
                                 __ATOMIC_RELAXED);
            }
        }
    }
}

// All that the server asks of the set for one Add. Returns false if it would have to wait.
static bool add_batch(SeenSet *set, const Hash *hashes, size_t count) {
    uint8_t verdicts[PIECE_KEYS];
    if (seen_set_admit(set, count) > ADMIT_SLOWLY) {
        seen_set_dismiss(set, count);
        return false;
    }
    seen_set_mark(set, OPERATION_ADD, hashes, count, verdicts);
    uint32_t duplicates = 0;
    for (size_t i = 0; i < count; i++) {
        duplicates += verdicts[i] == VERDICT_SEEN;
    }
    seen_set_tally(set, count, duplicates);
    if (seen_set_is_saturated(set)) {
        errx(1, "the set is full");
    }
    seen_set_dismiss(set, count);
    return true;
}

static void add_pieces(Turn *turn) {
    const Workload *workload = turn->workload;
    Hash hashes[PIECE_KEYS];
    for (uint64_t at; (at = atomic_fetch_add(&turn->taken, PIECE_KEYS)) < TURN_KEYS;) {
        make_piece(workload, workload->next_key + at, hashes);
        for (size_t done = 0; done < PIECE_KEYS; done += workload->batch) {
            const size_t count = MIN(workload->batch, PIECE_KEYS - done);
            if (!workload->set) {
                touch_lines(workload->lines, hashes + done, count);
            } else if (!add_batch(workload->set, hashes + done, count)) {
                turn->was_interrupted = true;
            }
        }
    }
}

static long preemptions(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

static void *run_thread(void *argument) {
    Turn *turn = argument;
    turn->threads_started++;
    while (turn->threads_started < turn->thread_count) {
    }
    const long before = preemptions();
    double none = 0;
    atomic_compare_exchange_strong(&turn->start_ns, &none, now_ns());
    // A thread that comes in late was preempted while it waited.
    const bool is_late = turn->taken > (uint64_t)2 * PIECE_KEYS;
    add_pieces(turn);
    turn->end_ns = now_ns();
    if (is_late || preemptions() != before) {
        turn->was_interrupted = true;
    }
    return NULL;
}

static void add_and_forget(SeenSet *set, uint64_t first, uint64_t count, uint64_t step) {
    for (uint64_t at = 0; at < count; at += step) {
        Hash hash;
        uint8_t verdict;
        make_hashes(first + at, 1, &hash);
        seen_set_mark(set, OPERATION_ADD, &hash, 1, &verdict);
        if (!seen_set_forget(set, &hash, 1, &verdict)) {
            errx(1, "out of memory");
        }
    }
}

// Elapsed nanoseconds for each key, of the turns that were not interrupted.
typedef struct {
    double ns[ROUNDS * TURNS_IN_ROUND];
    size_t count;
} Samples;

static void time_turn(Workload *workload, int thread_count, Samples *samples) {
    Turn turn = {.workload = workload, .thread_count = thread_count};
    pthread_t thread = {0};
    if (thread_count == 2 &&
        pthread_create(&thread, workload->second_thread, run_thread, &turn) != 0) {
        errx(1, "cannot start a thread");
    }
    run_thread(&turn);
    if (thread_count == 2) {
        pthread_join(thread, NULL);
    }
    if (!turn.was_interrupted) {
        samples->ns[samples->count++] = (turn.end_ns - turn.start_ns) / TURN_KEYS;
    }
    workload->next_key += TURN_KEYS;
}

// `samples` are those of one thread and of two.
static void time_round(Workload *workload, size_t round, Samples samples[2]) {
    Error error;
    if (workload->state == FORGOTTEN) {
        add_and_forget(workload->set, workload->next_key, (uint64_t)TURNS_IN_ROUND * TURN_KEYS,
                       FORGOTTEN_ONE_IN);
    } else if (workload->state == SNAPSHOT &&
               seen_set_begin_snapshot(workload->set, UINT64_MAX, &error) != STATUS_OK) {
        errx(1, "%s", error.text);
    }
    // A snapshot holds more at each turn, so both sides take every place in the round.
    for (size_t i = 0; i < TURNS_IN_ROUND; i++) {
        const size_t side = (round + i) % 2;
        time_turn(workload, (int)side + 1, &samples[side]);
    }
    if (workload->state == SNAPSHOT) {
        seen_set_end_snapshot(workload->set);
    }
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(Samples *samples) {
    qsort(samples->ns, samples->count, sizeof *samples->ns, compare_doubles);
    return samples->count > 0 ? samples->ns[samples->count / 2] : NAN;
}

static SeenSet *make_set(const Subject *subject, Allocator *allocator) {
    SeenSet *set = crawl_create(subject->spec, KERNEL_AUTO, allocator);
    if (!seen_set_switch_when_full(set, subject->when_full, 0)) {
        errx(1, "out of memory");
    }
    const uint64_t slices = MAX(seen_set_spec(set)->slices, 1);
    const uint64_t share = howmany(subject->first_keys, slices);
    for (uint64_t slice = 0; slice < slices; slice++) {
        crawl_run(set, OPERATION_ADD, slice * share, share);
        crawl_pass_slices(set, slices > 1);
    }
    return set;
}

// The floor takes its turns between the set's, so that both meet the same machine.
static void measure(const char *name, Workload *workload, Workload *floor) {
    Samples own[2] = {0};
    Samples floors[2] = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        time_round(workload, round, own);
        time_round(floor, round, floors);
    }
    printf("%-22s %10.1f %11.1f %6.2f %9.1f %12.2f %10zu%%\n", name, median(&own[0]),
           median(&own[1]), median(&own[0]) / median(&own[1]), median(&floors[0]),
           median(&floors[0]) / median(&floors[1]),
           100 * own[1].count / (ROUNDS * TURNS_IN_ROUND / 2));
    fflush(stdout);
}

static bool is_chosen(const char *name, char **rows) {
    bool chosen = !*rows;
    for (; *rows; rows++) {
        chosen |= strstr(name, *rows) != NULL;
    }
    return chosen;
}

static Workload parse_options(int argc, char **argv) {
    static const struct option options[] = {
        {"batch", required_argument, NULL, 'b'}, {"duplicates", required_argument, NULL, 'd'}, {0}};
    Workload workload = {.batch = PIECE_KEYS, .next_key = FIRST_NEW_KEY};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        const uint64_t value = option == '?' ? 0 : strtoull(optarg, &end, 10);
        if (option == 'b' && *end == '\0' && value >= 1 && value <= PIECE_KEYS) {
            workload.batch = value;
        } else if (option == 'd' && *end == '\0' && value <= 100) {
            workload.duplicate_percent = value;
        } else {
            errx(2, "takes [--batch 1..%d] [--duplicates 0..100] [ROW...]", PIECE_KEYS);
        }
    }
    return workload;
}

// A turn is over before the scheduler would move a new thread away from its parent's processor.
static void pin_threads(pthread_attr_t *second_thread) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) {
        errx(1, "needs two processors");
    }
    cpu_set_t chosen[2] = {0};
    for (size_t cpu = 0, count = 0; count < 2; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            CPU_SET(cpu, &chosen[count]);
            count++;
        }
    }
    pthread_setaffinity_np(pthread_self(), sizeof *chosen, &chosen[0]);
    pthread_attr_init(second_thread);
    pthread_attr_setaffinity_np(second_thread, sizeof *chosen, &chosen[1]);
}

int main(int argc, char **argv) {
    Workload shape = parse_options(argc, argv);
    pthread_attr_t second_thread;
    pin_threads(&second_thread);
    shape.second_thread = &second_thread;
    Allocator allocator = system_allocator();
    Workload floor = shape;
    floor.lines = allocator_allocate(&allocator, (size_t)FLOOR_LINES * CACHE_LINE_BYTES);
    if (!floor.lines) {
        errx(1, "out of memory");
    }
    printf("Elapsed nanoseconds for each key, in batches of %zu\n", shape.batch);
    printf("%-22s %10s %11s %6s %9s %12s %11s\n", "", "one thread", "two threads", "gain",
           "the floor", "floor's gain", "undisturbed");
    size_t measured = 0;
    for (size_t i = 0; i < COUNT_OF(SUBJECTS); i++) {
        for (State state = PLAIN; state <= SNAPSHOT; state++) {
            char name[32];
            snprintf(name, sizeof name, "%s/%s", SUBJECTS[i].name, STATE_NAMES[state]);
            if (!is_chosen(name, argv + optind)) {
                continue;
            }
            Workload workload = shape;
            workload.set = make_set(&SUBJECTS[i], &allocator);
            workload.state = state;
            add_and_forget(workload.set, 0, state == FORGOTTEN ? FORGOTTEN_KEYS : 0, 1);
            measure(name, &workload, &floor);
            seen_set_destroy(workload.set);
            measured++;
        }
    }
    if (measured == 0) {
        errx(2, "no row has such a name");
    }
    return 0;
}
