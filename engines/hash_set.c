// Linear hashing with chains. The members lie densely in chunks, and each chunk also brings as many
// buckets as it has room for members.
#include "engines/hash_set.h"

enum { CHUNK_HASHES = HASH_SET_CHUNK_HASHES };

// A member's number plus one, or 0 at the end of a chain.
typedef uint32_t Link;

typedef struct {
    Hash hashes[CHUNK_HASHES];
    Link next[CHUNK_HASHES];
    Link buckets[CHUNK_HASHES];
    uint8_t tags[CHUNK_HASHES];
} Chunk;

_Static_assert(sizeof(Chunk) == CHUNK_HASHES * HASH_SET_BYTES_PER_HASH, "no padding");

static Chunk *chunk_of(const HashSet *set, size_t index) {
    return ((Chunk **)set->chunks.data)[index / CHUNK_HASHES];
}

#define AT(set, array, index) (chunk_of(set, index)->array[(index) % CHUNK_HASHES])

// `value` is not 0.
static size_t top_bit(size_t value) {
    return (size_t)1 << (63 - __builtin_clzll(value));
}

// By the low half, because the high one chooses the shard and a set may hold one shard's hashes.
static Link *bucket_of(const HashSet *set, Hash hash) {
    const size_t half = top_bit(set->capacity);
    const size_t wide = hash.low & (2 * half - 1);
    const size_t bucket = wide < set->capacity ? wide : wide - half;
    return &AT(set, buckets, bucket);
}

// The link that leads to the hash, or else the one that ends its chain.
static Link *find_link(const HashSet *set, Hash hash) {
    Link *link = bucket_of(set, hash);
    while (*link != 0 && !hash_equals(AT(set, hashes, *link - 1), hash)) {
        link = &AT(set, next, *link - 1);
    }
    return link;
}

// Moves the members of a chunk's chains to the buckets where the present capacity puts them.
static void rehash(HashSet *set, Chunk *chunk) {
    for (size_t i = 0; i < CHUNK_HASHES; i++) {
        Link link = chunk->buckets[i];
        chunk->buckets[i] = 0;
        while (link != 0) {
            Link *bucket = bucket_of(set, AT(set, hashes, link - 1));
            const Link next = AT(set, next, link - 1);
            AT(set, next, link - 1) = *bucket;
            *bucket = link;
            link = next;
        }
    }
}

bool hash_set_reserve(HashSet *set, size_t count) {
    while (set->capacity < count && count <= UINT32_MAX) {
        set->chunks.failed = false;
        Chunk *chunk = buffer_reserve(&set->chunks, sizeof(Chunk *))
                           ? allocator_allocate(set->allocator, sizeof *chunk)
                           : NULL;
        if (!chunk) {
            break;
        }
        buffer_append(&set->chunks, &chunk, sizeof(Chunk *));
        const size_t first = set->capacity;
        set->capacity += CHUNK_HASHES;
        if (first > 0) {
            rehash(set, chunk_of(set, first - top_bit(first)));
        }
    }
    return set->capacity >= count;
}

static void release_last_chunk(HashSet *set) {
    set->capacity -= CHUNK_HASHES;
    Chunk *chunk = chunk_of(set, set->capacity);
    if (set->count > 0) {
        rehash(set, chunk);
    }
    allocator_release(set->allocator, chunk, sizeof *chunk);
    set->chunks.size -= sizeof(Chunk *);
}

void hash_set_trim(HashSet *set) {
    while (set->capacity - set->count >= CHUNK_HASHES) {
        release_last_chunk(set);
    }
    if (set->capacity == 0) {
        buffer_free(&set->chunks);
    }
}

bool hash_set_insert(HashSet *set, Hash hash, uint8_t tag) {
    Link *link = find_link(set, hash);
    if (*link != 0) {
        return false;
    }
    const size_t index = set->count++;
    AT(set, hashes, index) = hash;
    AT(set, next, index) = 0;
    AT(set, tags, index) = tag;
    *link = (Link)index + 1;
    return true;
}

uint8_t hash_set_find(const HashSet *set, Hash hash) {
    const Link link = set->count > 0 ? *find_link(set, hash) : 0;
    return link != 0 ? AT(set, tags, link - 1) : 0;
}

uint8_t hash_set_remove(HashSet *set, Hash hash) {
    Link *link = set->count > 0 ? find_link(set, hash) : NULL;
    if (!link || *link == 0) {
        return 0;
    }
    const size_t gap = *link - 1;
    const uint8_t tag = AT(set, tags, gap);
    *link = AT(set, next, gap);

    const size_t last = --set->count;
    if (gap != last) {
        *find_link(set, AT(set, hashes, last)) = (Link)gap + 1;
        AT(set, hashes, gap) = AT(set, hashes, last);
        AT(set, next, gap) = AT(set, next, last);
        AT(set, tags, gap) = AT(set, tags, last);
    }
    return tag;
}

void hash_set_prefetch(const HashSet *set, Keys keys) {
    for (size_t i = 0; i < keys.count && set->count > 0; i++) {
        __builtin_prefetch(bucket_of(set, keys.hashes[keys.order[i]]));
    }
    for (size_t i = 0; i < keys.count && set->count > 0; i++) {
        const Link link = *bucket_of(set, keys.hashes[keys.order[i]]);
        if (link != 0) {
            __builtin_prefetch(&AT(set, hashes, link - 1));
            __builtin_prefetch(&AT(set, next, link - 1));
        }
    }
}

TaggedHash hash_set_at(const HashSet *set, size_t index) {
    return (TaggedHash){AT(set, hashes, index), AT(set, tags, index)};
}

void hash_set_age(HashSet *set, uint64_t amount, uint8_t limit) {
    // Backwards, because a removal moves the last member into the gap.
    for (size_t i = set->count; i-- > 0;) {
        if (amount > (uint64_t)(limit - AT(set, tags, i))) {
            hash_set_remove(set, AT(set, hashes, i));
        } else {
            AT(set, tags, i) += (uint8_t)amount;
        }
    }
}

void hash_set_free(HashSet *set) {
    set->count = 0;
    hash_set_trim(set);
}
