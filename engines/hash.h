// A key's hash, which is all that the engines ever see of it.
#pragma once

#include <stdint.h>

#include "base/bit_set.h"
#include "base/coding.h"

enum { HASH_STORED_BYTES = 16 };

// Engines work on a run of at most this many hashes, which keeps their bookkeeping on the stack.
enum { RUN_MAX = 1024 };

typedef struct {
    uint64_t low;
    uint64_t high;
} Hash;

// XXH3-128. Stored filters depend on it.
Hash hash_of(Slice key, uint64_t seed);

enum { HASH_EACH_MAX = BIT_SET_SIZE };

// The same for up to HASH_EACH_MAX keys, faster.
void hash_each(const Slice *keys, size_t count, uint64_t seed, Hash *hashes);

static inline bool hash_equals(Hash a, Hash b) {
    return a.low == b.low && a.high == b.high;
}

static inline void store_hash(void *to, Hash hash) {
    store_u64(to, hash.low);
    store_u64((char *)to + 8, hash.high);
}

static inline Hash load_hash(const void *from) {
    return (Hash){load_u64(from), load_u64((const char *)from + 8)};
}

static inline void encode_hash(Buffer *out, Hash hash) {
    encode_u64(out, hash.low);
    encode_u64(out, hash.high);
}

static inline Hash decode_hash(Decoder *in) {
    const Slice bytes = decode_bytes(in, HASH_STORED_BYTES);
    return bytes.data ? load_hash(bytes.data) : (Hash){0};
}

// The top `bits` bits. Two shifts, because one of 64 would be undefined.
static inline uint64_t shard_of(Hash hash, uint32_t bits) {
    return hash.high >> 1 >> (63 - bits);
}

// Maps a uniform 64-bit value to 0 .. range - 1, without dividing.
static inline uint64_t scale_to_range(uint64_t value, uint64_t range) {
    return (uint64_t)(((__uint128_t)value * range) >> 64);
}
