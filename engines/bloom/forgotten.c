// The hashes that have been forgotten.
#include "engines/bloom/forgotten.h"

void forgotten_init(Forgotten *forgotten, const Stripes *stripes, Allocator *allocator) {
    *forgotten = (Forgotten){.stripes = stripes};
    for (size_t i = 0; i < stripes_count(stripes); i++) {
        forgotten->sets[i].allocator = allocator;
    }
}

void forgotten_look_up(Forgotten *forgotten, Keys keys, uint8_t remove_up_to, uint8_t *tags) {
    size_t removed = 0;
    size_t freed_bytes = 0;
    StripeIterator at;
    for (stripe_iterator_start(&at, forgotten->stripes, keys, forgotten->occupied);
         stripe_iterator_next(&at);) {
        HashSet *set = &forgotten->sets[at.stripe];
        const size_t count_before = set->count;
        hash_set_prefetch(set, at.keys);
        for (size_t i = 0; i < at.keys.count; i++) {
            const RunIndex key = at.keys.order[i];
            tags[key] = hash_set_find(set, keys.hashes[key]);
            if (tags[key] != 0 && tags[key] <= remove_up_to) {
                hash_set_remove(set, keys.hashes[key]);
            }
        }
        if (set->count < count_before) {
            const size_t bytes_before = hash_set_bytes(set);
            hash_set_trim(set);
            removed += count_before - set->count;
            freed_bytes += bytes_before - hash_set_bytes(set);
        }
        if (set->count == 0) {
            forgotten->occupied &= ~(1U << at.stripe);
        }
    }
    if (removed > 0) {
        forgotten->count -= removed;
        forgotten->bytes -= freed_bytes;
    }
}

HashSet *forgotten_set_of(Forgotten *forgotten, Hash hash) {
    return &forgotten->sets[shard_of(hash, forgotten->stripes->bits)];
}

bool forgotten_insert(Forgotten *forgotten, TaggedHash member) {
    HashSet *set = forgotten_set_of(forgotten, member.hash);
    if (!hash_set_reserve(set, set->count + 1)) {
        return false;
    }
    hash_set_insert(set, member.hash, member.tag);
    return true;
}

void forgotten_publish(Forgotten *forgotten) {
    StripeMask occupied = 0;
    size_t count = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < stripes_count(forgotten->stripes); i++) {
        HashSet *set = &forgotten->sets[i];
        hash_set_trim(set);
        occupied |= (StripeMask)(set->count > 0) << i;
        count += set->count;
        bytes += hash_set_bytes(set);
    }
    forgotten->occupied = occupied;
    forgotten->count = count;
    forgotten->bytes = bytes;
}

void forgotten_age(Forgotten *forgotten, uint64_t amount, uint8_t limit) {
    for (size_t i = 0; i < stripes_count(forgotten->stripes); i++) {
        hash_set_age(&forgotten->sets[i], amount, limit);
    }
    forgotten_publish(forgotten);
}

void forgotten_clear(Forgotten *forgotten) {
    for (size_t i = 0; i < stripes_count(forgotten->stripes); i++) {
        hash_set_free(&forgotten->sets[i]);
    }
    forgotten_publish(forgotten);
}
