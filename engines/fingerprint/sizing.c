// How large a fingerprint engine's shards are, and what a crawl will cost in one.
#include "engines/fingerprint/sizing.h"

#include <math.h>

#include "base/macros.h"
#include "base/random.h"

enum {
    // Shards that grow at different times stall no batch for long. So they start at sizes that
    // differ by up to a 64th, and each step adds from one to three eighths.
    FIRST_SPREAD_SHIFT = 6,
    STEP_SHIFT = 3,
    // With this many entries, a shard has at most CUCKOO_MAX_BUCKETS.
    FIRST_MAX_ENTRIES = 600000,
    // A shard that would grow past this splits, so that even a batch that grows two or three shards
    // is soon done.
    GROWN_MAX_BUCKETS = 1 << 15,
};

// What a shard that grows takes on average, as a multiple of the least that would do. Half steps
// take a little less.
#define MEAN_SLACK 1.125

// The smallest table for that many entries. It may have more than CUCKOO_MAX_BUCKETS.
static Cuckoo shape_for(const EngineSpec *spec, uint32_t depth, uint64_t entries) {
    uint32_t low = 1;
    uint32_t high = 2 * CUCKOO_MAX_BUCKETS;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        const Cuckoo shape = cuckoo_shape(spec, depth, middle);
        if (shape.limit >= entries) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return cuckoo_shape(spec, depth, low);
}

static uint64_t random_up_to(uint64_t most, uint64_t seed) {
    return scale_to_range(random_next(&(Random){seed}), most + 1);
}

uint32_t first_depth(uint64_t capacity, uint32_t bits) {
    uint32_t depth = MAX(bits, CUCKOO_MIN_DEPTH);
    while (depth < CUCKOO_MAX_DEPTH && capacity >> (depth - bits) > FIRST_MAX_ENTRIES) {
        depth++;
    }
    return depth;
}

static Cuckoo shape_for_share(const EngineSpec *spec, uint32_t bits, uint64_t start) {
    const uint32_t depth = first_depth(spec->capacity, bits);
    const uint64_t mean = MIN((spec->capacity >> (depth - bits)) + 1, FIRST_MAX_ENTRIES + 1);
    // Shares vary, and hardly any shard should have to grow before the capacity is reached.
    const uint64_t margin = 4 * (uint64_t)sqrt((double)mean);
    return shape_for(spec, depth, mean + margin + random_up_to(mean >> FIRST_SPREAD_SHIFT, start));
}

// The sizes repeat, so that their sum is quick to work out for any capacity.
enum { FIRST_SIZE_COUNT = 256 };

Cuckoo first_shape(const EngineSpec *spec, uint32_t bits, uint64_t start) {
    const uint64_t index = start >> (64 - first_depth(spec->capacity, bits));
    return shape_for_share(spec, bits, index % FIRST_SIZE_COUNT);
}

uint64_t first_bytes(const EngineSpec *spec, uint32_t bits) {
    const uint64_t shards = UINT64_C(1) << (first_depth(spec->capacity, bits) - bits);
    uint64_t bytes = 0;
    for (uint64_t index = 0; index < MIN(shards, FIRST_SIZE_COUNT); index++) {
        const Cuckoo shape = shape_for_share(spec, bits, index);
        bytes += cuckoo_bytes(&shape);
    }
    return bytes * howmany(shards, FIRST_SIZE_COUNT);
}

typedef enum { WHOLE_STEP, HALF_STEP } Step;

static Cuckoo shape_after(const EngineSpec *spec, const Cuckoo *table, uint64_t start, Step step) {
    const uint64_t least = ((uint64_t)table->limit >> STEP_SHIFT) + 1;
    const uint64_t more = least + random_up_to(2 * least, start + table->bucket_count);
    const uint64_t entries = table->limit + (step == HALF_STEP ? howmany(more, 2) : more);
    const Cuckoo shape = shape_for(spec, table->depth, entries);
    if (shape.bucket_count <= GROWN_MAX_BUCKETS) {
        return shape;
    }
    return table->depth < CUCKOO_MAX_DEPTH ? shape_for(spec, table->depth + 1U, entries / 2)
                                           : (Cuckoo){0};
}

// Rises with every step.
static uint64_t rank_of(const Cuckoo *table) {
    return (uint64_t)table->depth << 32 | table->bucket_count;
}

// Spare slots cost about twice as much with a side array, so such a shard stops halfway along each
// step. A shape does not tell which half is next, so the steps are retraced from the first.
static Cuckoo half_step(const EngineSpec *spec, const Cuckoo *table, uint64_t start) {
    Cuckoo from = first_shape(spec, 0, start);
    while (from.bucket_count > 0 && rank_of(&from) <= rank_of(table)) {
        const uint64_t from_start = start >> (64 - from.depth) << (64 - from.depth);
        const Cuckoo half = shape_after(spec, &from, from_start, HALF_STEP);
        if (rank_of(&from) == rank_of(table)) {
            return half;
        }
        from = shape_after(spec, &from, from_start, WHOLE_STEP);
        if (rank_of(&half) == rank_of(table) && rank_of(&half) < rank_of(&from)) {
            return from;
        }
    }
    return shape_after(spec, table, start, WHOLE_STEP); // It began on a cluster.
}

Cuckoo next_shape(const EngineSpec *spec, uint32_t bits, const Cuckoo *table, uint64_t start) {
    return table->side_bytes > 0 && bits == 0 ? half_step(spec, table, start)
                                              : shape_after(spec, table, start, WHOLE_STEP);
}

// ---- Planning

static uint64_t grown_bytes(const EngineSpec *spec, uint64_t uris) {
    const uint32_t depth = first_depth(uris, 0);
    const Cuckoo shape = shape_for(spec, depth, (uint64_t)((double)(uris >> depth) * MEAN_SLACK));
    return (uint64_t)cuckoo_bytes(&shape) << depth;
}

EnginePlan fingerprint_plan(const EngineSpec *spec, uint64_t uris) {
    const uint64_t initial = first_bytes(spec, 0);
    const uint64_t final = uris > spec->capacity ? MAX(initial, grown_bytes(spec, uris)) : initial;
    const double error_rate = ldexp((double)uris, -(int)spec->fingerprint_bits);
    // A filter that fills from empty is half full on average, and one with a window stays full.
    const double mean_rate = engine_expires(spec) ? error_rate : error_rate / 2;
    return (EnginePlan){.initial_bytes = initial,
                        .final_bytes = final,
                        .peak_bytes = final,
                        .layers = 1,
                        .lines_per_key = spec->keep_times || spec->fingerprint_bits > 64 ? 2 : 1,
                        .final_error_rate = error_rate,
                        .pages_lost = mean_rate * (double)uris};
}

uint64_t fingerprint_most_uris(const EngineSpec *spec, uint64_t bytes) {
    uint64_t low = bytes >= first_bytes(spec, 0) ? spec->capacity : 0;
    uint64_t high = ENGINE_MAX_CAPACITY;
    while (low < high) {
        const uint64_t middle = high - (high - low) / 2;
        if (grown_bytes(spec, middle) <= bytes) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}
