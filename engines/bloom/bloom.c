// One Bloom array.
#include "engines/bloom/bloom.h"

#include <sched.h>
#include <stdlib.h>

#include "base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lines are saved as they lie in memory");

enum {
    LINES_PER_PAGE = 64,
    VISITS_MAX = 4 * RUN_MAX,
};

enum PageState { PAGE_FRESH, PAGE_STALE, PAGE_BEING_WIPED };

static size_t page_count(const Bloom *bloom) {
    return howmany(geometry_lines(bloom->array.geometry), LINES_PER_PAGE);
}

// Part of the stored layout.
static Hash derive_salt(uint64_t array_salt, uint8_t purpose) {
    return hash_of((Slice){(const char *)&purpose, 1}, array_salt);
}

void bloom_set_salt(Bloom *bloom, uint64_t salt) {
    bloom->salt = salt;
    for (uint32_t nth = 0; nth < bloom->array.geometry.lines_per_key; nth++) {
        bloom->array.salts[nth].position = derive_salt(salt, (uint8_t)(2 * nth));
        bloom->array.salts[nth].pattern = derive_salt(salt, (uint8_t)(2 * nth + 1));
    }
}

Bloom *bloom_create(const BloomHeader *header, const Kernel *kernel, Allocator *allocator) {
    Bloom *bloom = aligned_alloc(_Alignof(Bloom), sizeof *bloom);
    if (!bloom) {
        return NULL;
    }
    *bloom = (Bloom){
        .array.geometry = header->geometry,
        .kernel = kernel,
        .capacity = header->capacity,
        .epoch = header->epoch,
        .inserted = header->inserted,
        .bits_set = header->bits_set,
    };
    bloom_set_salt(bloom, header->salt);
    bloom->array.lines = allocator_allocate(allocator, geometry_bytes(header->geometry));
    if (!bloom->array.lines) {
        free(bloom);
        return NULL;
    }
    return bloom;
}

void bloom_destroy(Bloom *bloom, Allocator *allocator) {
    allocator_release(allocator, bloom->array.lines, geometry_bytes(bloom->array.geometry));
    free(bloom->pages);
    free(bloom);
}

BloomHeader bloom_header(const Bloom *bloom) {
    return (BloomHeader){
        .geometry = bloom->array.geometry,
        .salt = bloom->salt,
        .capacity = bloom->capacity,
        .epoch = bloom->epoch,
        .inserted = bloom->inserted,
        .bits_set = bloom->bits_set,
    };
}

// Prefetches the visits that a kernel will not.
static void prefetch_first(const Visit *visits, size_t count) {
    for (size_t i = 0; i < MIN(count, VISITS_AHEAD); i++) {
        prefetch_line(visits[i].line);
    }
}

// Does so, and pads the list for the kernel. `count` is not 0.
static void prime(Visit *visits, size_t count) {
    prefetch_first(visits, count);
    for (size_t i = 0; i < VISITS_AHEAD; i++) {
        visits[count + i].line = visits[count - 1].line;
    }
}

static size_t page_of(const Bloom *bloom, const Visit *visit) {
    return (size_t)(visit->line - bloom->array.lines) / LINES_PER_PAGE;
}

// Sends visits to a stale page to a line with no bits instead.
static void avoid_stale_pages(const Bloom *bloom, Visit *visits, size_t count, Line *blank) {
    for (size_t i = 0; i < count; i++) {
        if (bloom->pages[page_of(bloom, &visits[i])] != PAGE_FRESH) {
            visits[i].line = blank;
        }
    }
}

// Line by line, because nearly every absent key fails on its first line and then costs one miss.
size_t bloom_sift(const Bloom *bloom, const Hash *hashes, RunIndex *order, size_t count) {
    Visit visits[RUN_MAX + VISITS_AHEAD];
    uint8_t matches[RUN_MAX];
    Line blank = {0};
    for (uint32_t nth = 0; nth < bloom->array.geometry.lines_per_key && count > 0; nth++) {
        bloom->kernel->locate(&bloom->array, (Keys){hashes, order, count}, nth, 1, visits);
        if (bloom->stale_count > 0) {
            avoid_stale_pages(bloom, visits, count, &blank);
        }
        prime(visits, count);
        bloom->kernel->test(visits, count, matches);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            order[kept] = order[i];
            kept += matches[i];
        }
        count = kept;
    }
    return count;
}

static void wipe_page(Bloom *bloom, size_t page) {
    unsigned char state = PAGE_STALE;
    if (atomic_compare_exchange_strong(&bloom->pages[page], &state, PAGE_BEING_WIPED)) {
        const uint64_t first = page * LINES_PER_PAGE;
        const uint64_t left = geometry_lines(bloom->array.geometry) - first;
        memset(bloom->array.lines + first, 0, MIN(LINES_PER_PAGE, left) * sizeof(Line));
        bloom->pages[page] = PAGE_FRESH;
        bloom->stale_count--;
    }
    while (bloom->pages[page] != PAGE_FRESH) {
        sched_yield();
    }
}

static void wipe_stale_pages(Bloom *bloom, const Visit *visits, size_t count) {
    for (size_t i = 0; i < count && bloom->stale_count > 0; i++) {
        const size_t page = page_of(bloom, &visits[i]);
        if (bloom->pages[page] != PAGE_FRESH) {
            wipe_page(bloom, page);
        }
    }
}

static void add_counts(SetCounts *total, SetCounts more) {
    total->keys += more.keys;
    total->bits += more.bits;
}

static void prepare_visits(Bloom *bloom, Keys keys, Visit *visits) {
    const uint32_t stride = bloom->array.geometry.lines_per_key;
    bloom->kernel->locate(&bloom->array, keys, 0, stride, visits);
    wipe_stale_pages(bloom, visits, keys.count * stride);
    prime(visits, keys.count * stride);
}

// Keys of different stripes share no line, so sorting them changes no answer.
static SetCounts set_by_stripe(Bloom *bloom, const Stripes *stripes, Keys keys, uint8_t *found) {
    const uint32_t stride = bloom->array.geometry.lines_per_key;
    StripeIterator at;
    stripe_iterator_start(&at, stripes, keys, ALL_STRIPES);
    Visit visits[VISITS_MAX + VISITS_AHEAD];
    prepare_visits(bloom, at.sorted, visits);

    SetCounts total = {0};
    for (const Visit *prefetched = visits; stripe_iterator_next(&at);) {
        const size_t before = (size_t)(at.keys.order - at.sorted.order);
        const Visit *first = visits + before * stride;
        if (first != prefetched) {
            prefetch_first(first, (keys.count - before) * stride);
        }
        add_counts(&total, bloom->kernel->set(first, at.keys, stride, found));
        prefetched = first + at.keys.count * stride;
    }
    return total;
}

static SetCounts set_by_line(Bloom *bloom, Keys keys, uint8_t *found) {
    Visit visits[VISITS_MAX + VISITS_AHEAD];
    prepare_visits(bloom, keys, visits);
    return bloom->kernel->set_shared(visits, keys, bloom->array.geometry.lines_per_key, found);
}

// Without a lock, two threads could each flip one of a key's bits, and both be told that they were
// first. All of a key's lines lie in one shard, so if a stripe is made of whole shards, its lock
// covers them, and costs less than theirs.
uint64_t bloom_add(Bloom *bloom, const Stripes *stripes, Keys keys, uint8_t *found) {
    const size_t most_keys = VISITS_MAX / bloom->array.geometry.lines_per_key;
    const bool has_whole_shards = bloom->array.geometry.shard_bits >= stripes->bits;
    SetCounts total = {0};
    for (size_t first = 0; first < keys.count; first += most_keys) {
        const Keys part = keys_between(keys, first, MIN(keys.count, first + most_keys));
        add_counts(&total, has_whole_shards ? set_by_stripe(bloom, stripes, part, found)
                                            : set_by_line(bloom, part, found));
    }
    if (total.bits > 0) {
        bloom->bits_set += total.bits;
    }
    return total.keys;
}

void bloom_clear(Bloom *bloom) {
    memset(bloom->array.lines, 0, geometry_bytes(bloom->array.geometry));
    bloom->stale_count = 0;
    bloom->inserted = 0;
    bloom->bits_set = 0;
}

void bloom_recycle(Bloom *bloom) {
    const size_t pages = page_count(bloom);
    if (!bloom->pages) {
        bloom->pages = malloc(pages * sizeof *bloom->pages);
    }
    if (!bloom->pages) {
        bloom_clear(bloom);
        return;
    }
    for (size_t page = 0; page < pages; page++) {
        atomic_init(&bloom->pages[page], PAGE_STALE);
    }
    bloom->stale_count = pages;
    bloom->inserted = 0;
    bloom->bits_set = 0;
}

const Line *bloom_read(const Bloom *bloom, uint64_t first, size_t count, Line *spare) {
    const Line *lines = bloom->array.lines + first;
    if (bloom->stale_count == 0) {
        return lines;
    }
    for (size_t i = 0; i < count; i++) {
        spare[i] = bloom->pages[(first + i) / LINES_PER_PAGE] == PAGE_FRESH ? lines[i] : (Line){0};
    }
    return spare;
}
