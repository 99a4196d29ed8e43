// Sorting a run by stripe, and taking the stripes' locks in turn.
#include "engines/bloom/stripes.h"

#include <stdlib.h>

bool stripes_init(Stripes *stripes, uint32_t bits) {
    *stripes = (Stripes){bits, aligned_alloc(sizeof(PaddedMutex), sizeof(PaddedMutex) << bits)};
    for (size_t i = 0; stripes->locks && i < stripes_count(stripes); i++) {
        // Adaptive: a lock is held for microseconds, which is less than it costs to sleep.
        stripes->locks[i].mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    }
    return stripes->locks != NULL;
}

void stripes_free(Stripes *stripes) {
    for (size_t i = 0; stripes->locks && i < stripes_count(stripes); i++) {
        pthread_mutex_destroy(&stripes->locks[i].mutex);
    }
    free(stripes->locks);
}

static size_t lowest(StripeMask mask) {
    return (size_t)__builtin_ctz(mask);
}

// Each run has an order of its own, so that threads do not queue behind one another from lock to
// lock.
static size_t stripe_at(const StripeIterator *at, size_t place) {
    return place ^ at->first_stripe;
}

static pthread_mutex_t *lock_at(const StripeIterator *at, size_t place) {
    return &at->stripes->locks[stripe_at(at, place)].mutex;
}

// A counting sort.
void stripe_iterator_start(StripeIterator *at, const Stripes *stripes, Keys keys,
                           StripeMask wanted) {
    const uint32_t bits = stripes->bits;
    const size_t first_stripe = keys.count > 0 ? shard_of(keys.hashes[keys.order[0]], bits) : 0;
    at->sorted = (Keys){keys.hashes, at->order, keys.count};
    at->stripes = stripes;
    at->first_stripe = first_stripe;
    at->held = NULL;
    at->untried = 0;
    at->busy = 0;
    memset(at->sizes, 0, sizeof at->sizes);

    uint8_t places[RUN_MAX];
    StripeMask present = 0;
    for (size_t i = 0; i < keys.count; i++) {
        const size_t place = shard_of(keys.hashes[keys.order[i]], bits) ^ first_stripe;
        places[i] = (uint8_t)place;
        present |= 1U << place;
        at->sizes[place]++;
    }
    for (RunIndex start = 0; present != 0; present &= present - 1) {
        const size_t place = lowest(present);
        at->ends[place] = start;
        start += at->sizes[place];
        at->untried |= (wanted >> stripe_at(at, place) & 1) << place;
    }
    for (size_t i = 0; i < keys.count; i++) {
        at->order[at->ends[places[i]]++] = keys.order[i];
    }
}

static void enter(StripeIterator *at, size_t place) {
    at->held = lock_at(at, place);
    at->stripe = stripe_at(at, place);
    at->keys = keys_between(at->sorted, at->ends[place] - at->sizes[place], at->ends[place]);
}

// Busy stripes are left until there is nothing else to do.
bool stripe_iterator_next(StripeIterator *at) {
    if (at->held) {
        pthread_mutex_unlock(at->held);
    }
    while (at->untried != 0) {
        const size_t place = lowest(at->untried);
        at->untried &= at->untried - 1;
        if (pthread_mutex_trylock(lock_at(at, place)) == 0) {
            enter(at, place);
            return true;
        }
        at->busy |= 1U << place;
    }
    if (at->busy == 0) {
        return false;
    }
    const size_t place = lowest(at->busy);
    at->busy &= at->busy - 1;
    pthread_mutex_lock(lock_at(at, place));
    enter(at, place);
    return true;
}
