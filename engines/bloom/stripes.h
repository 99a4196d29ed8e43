// Lock striping: the top bits of a hash choose a lock, which is held while that hash is tested and
// changed, in an exact set or in a sharded array. So of several threads that add it, one is first.
#pragma once

#include <pthread.h>

#include "base/allocator.h"
#include "engines/keys.h"

// Few enough that a lock is held for a worthwhile part of a large batch.
enum { STRIPE_BITS_MAX = 5, STRIPES_MAX = 1 << STRIPE_BITS_MAX };

typedef uint32_t StripeMask;
#define ALL_STRIPES UINT32_MAX

typedef struct {
    _Alignas(CACHE_LINE_BYTES) pthread_mutex_t mutex;
} PaddedMutex;

typedef struct {
    uint32_t bits;
    PaddedMutex *locks;
} Stripes;

// Makes 2^bits of them. Returns false when out of memory.
bool stripes_init(Stripes *stripes, uint32_t bits);
void stripes_free(Stripes *stripes);

static inline size_t stripes_count(const Stripes *stripes) {
    return (size_t)1 << stripes->bits;
}

// Goes through some keys a stripe at a time, holding that stripe's lock and no other:
//
//     for (stripe_iterator_start(&at, stripes, keys, ALL_STRIPES); stripe_iterator_next(&at);) {
//
// The loop must run to its end. Keys keep their order within a stripe, so the first copy of a
// repeated hash is the one that is found absent.
typedef struct {
    Keys sorted; // All of the keys, in the order that they come in if no lock is busy.
    size_t stripe;
    Keys keys; // That stripe's part of them.

    // The rest is private, and numbers the stripes by their place in that order.
    const Stripes *stripes;
    size_t first_stripe;
    pthread_mutex_t *held;
    StripeMask untried;
    StripeMask busy;
    RunIndex sizes[STRIPES_MAX];
    RunIndex ends[STRIPES_MAX];
    RunIndex order[RUN_MAX];
} StripeIterator;

// Leaves out the stripes that are not `wanted`.
void stripe_iterator_start(StripeIterator *at, const Stripes *stripes, Keys keys,
                           StripeMask wanted);
bool stripe_iterator_next(StripeIterator *at);
