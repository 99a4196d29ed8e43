// One shard's cuckoo hash table of fingerprints. Not thread-safe. Its bytes are a stored format,
// which docs/storage.md specifies.
//
// A fingerprint's first 64 bits, less the `depth` bits that chose the shard, make two *codes*. Each
// can be turned into the other, and its lowest bit says which it is. A code is scaled to a bucket,
// so the bucket implies its top bits and a slot holds only the rest. Since scaling keeps the order
// of codes, moving to a larger table reads and writes memory from front to back.
//
// A bucket is one cache line: a count, the lowest byte of each slot, and then the slots' other
// bits. Any more bits of the fingerprint, and its time, lie in an array after the buckets.
#pragma once

#include "base/allocator.h"
#include "engines/hash.h"
#include "engines/spec.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

enum {
    CUCKOO_MIN_DEPTH = 5,
    CUCKOO_MAX_DEPTH = 28,
    CUCKOO_MAX_BUCKETS = 1 << 16,
    CUCKOO_MAX_SLOTS = 15,
    // The time of every entry in a table that keeps none. No entry has the time 0.
    UNTIMED = 1,
};

typedef struct {
    uint8_t *memory; // NULL until it is allocated.
    uint64_t code_mask;
    uint64_t rest_mask;
    uint32_t bucket_count;
    uint32_t limit; // The entries that it takes before it must grow.
    uint8_t depth;
    uint8_t slots;      // In each bucket.
    uint8_t rest_bits;  // Of a slot, beyond its lowest byte.
    uint8_t extra_bits; // Of a fingerprint, beyond the first 64.
    uint8_t side_bytes; // For each slot, in the array after the buckets.
    bool keeps_times;
    uint32_t count; // Last, because nothing before it changes.
} Cuckoo;

typedef struct {
    uint64_t code;
    uint64_t extra;
    uint32_t time;
} CuckooEntry;

typedef struct {
    uint32_t bucket;
    uint32_t index;
} CuckooSlot;

// A table of that shape, with no memory yet.
Cuckoo cuckoo_shape(const EngineSpec *spec, uint32_t depth, uint32_t bucket_count);
size_t cuckoo_bytes(const Cuckoo *table);

bool cuckoo_allocate(Cuckoo *table, Allocator *allocator);
// Accepts a table with no memory.
void cuckoo_release(Cuckoo *table, Allocator *allocator);

// `entry` must not be there yet. Returns false, having changed nothing, if there is no place for
// it.
bool cuckoo_insert(Cuckoo *table, CuckooEntry entry);
void cuckoo_remove(Cuckoo *table, CuckooSlot slot);
void cuckoo_set_time(Cuckoo *table, CuckooSlot slot, uint32_t time);

// Removes the entries from before `time`, and returns the earliest time that is left.
uint32_t cuckoo_remove_before(Cuckoo *table, uint32_t time);

// Writes a bucket's entries and returns how many there are.
size_t cuckoo_read_bucket(const Cuckoo *table, uint32_t bucket,
                          CuckooEntry entries[CUCKOO_MAX_SLOTS]);

// Copies every entry to `to`: one empty table of the same depth, or two that are one bit deeper.
// Returns false if some entry finds no place.
bool cuckoo_copy_entries(const Cuckoo *from, Cuckoo *to);

// For memory that was read from storage. Sets `count`, and returns whether each entry is where a
// search finds it, is there only once, and has a time from 1 to `latest`.
bool cuckoo_verify(Cuckoo *table, uint32_t latest);

// ---- Searching, which is inline because every hash of every batch does it

static inline CuckooEntry cuckoo_entry(const Cuckoo *table, Hash hash, uint32_t time) {
    const uint64_t extra = table->extra_bits ? hash.low >> (64 - table->extra_bits) : 0;
    return (CuckooEntry){hash.high << 1 & table->code_mask, extra, time};
}

// Bits 1 to 16 are the same in both codes, and decide how the bits above them differ.
static inline uint64_t cuckoo_other_code(const Cuckoo *table, uint64_t code) {
    uint64_t mixed = ((code & 0x1fffe) + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9;
    return code ^ (mixed & table->code_mask & ~UINT64_C(0x1ffff)) ^ 1;
}

// The hash that cuckoo_entry was given, with zeros for the bits that the table does not keep.
static inline Hash cuckoo_hash(const Cuckoo *table, CuckooEntry entry) {
    // Without a branch, since either code is as likely.
    const uint64_t difference = cuckoo_other_code(table, entry.code) ^ entry.code;
    const uint64_t first = entry.code ^ (difference & -(entry.code & 1));
    return (Hash){table->extra_bits ? entry.extra << (64 - table->extra_bits) : 0, first >> 1};
}

static inline uint32_t cuckoo_bucket_of(const Cuckoo *table, uint64_t code) {
    return (uint32_t)scale_to_range(code << (table->depth - 1), table->bucket_count);
}

static inline uint8_t *cuckoo_line(const Cuckoo *table, uint32_t bucket) {
    return table->memory + (size_t)bucket * CACHE_LINE_BYTES;
}

static inline uint8_t *cuckoo_side(const Cuckoo *table, CuckooSlot slot) {
    return cuckoo_line(table, table->bucket_count) +
           ((size_t)slot.bucket * table->slots + slot.index) * table->side_bytes;
}

// Where a slot's rest lies: in the eight bytes from `byte`, which never cross the end of the line.
typedef struct {
    uint32_t byte;
    uint32_t shift;
} CuckooField;

static inline CuckooField cuckoo_field(const Cuckoo *table, uint32_t index) {
    const uint32_t bit = 8U * (1U + table->slots) + index * table->rest_bits;
    const uint32_t byte = bit / 8 < CACHE_LINE_BYTES - 8 ? bit / 8 : CACHE_LINE_BYTES - 8;
    return (CuckooField){byte, bit - 8 * byte};
}

static inline uint64_t cuckoo_rest(const Cuckoo *table, const uint8_t *line, uint32_t index) {
    const CuckooField field = cuckoo_field(table, index);
    return load_u64(line + field.byte) >> field.shift & table->rest_mask;
}

static inline uint32_t cuckoo_time(const Cuckoo *table, CuckooSlot slot) {
    return table->keeps_times ? load_u32(cuckoo_side(table, slot)) : UNTIMED;
}

static inline uint64_t cuckoo_extra(const Cuckoo *table, CuckooSlot slot) {
    if (table->extra_bits == 0) {
        return 0;
    }
    const uint8_t *extra = cuckoo_side(table, slot) + (table->keeps_times ? sizeof(uint32_t) : 0);
    return load_u64(extra) & UINT64_MAX >> (64 - table->extra_bits);
}

// A mask with bit i set if slot i is in use and has that lowest byte.
static inline uint32_t cuckoo_match(const uint8_t *line, uint8_t byte) {
#if defined(__SSE2__)
    const __m128i bytes = _mm_loadu_si128((const __m128i *)(line + 1));
    const uint32_t equal =
        (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)byte)));
#elif defined(__aarch64__)
    const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    const uint8x16_t bits = vandq_u8(vceqq_u8(vld1q_u8(line + 1), vdupq_n_u8(byte)), weights);
    const uint32_t equal = vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits))
                                                             << 8;
#else
    uint32_t equal = 0;
    for (uint32_t i = 0; i < CUCKOO_MAX_SLOTS; i++) {
        equal |= (uint32_t)(line[1 + i] == byte) << i;
    }
#endif
    return equal & ((1U << line[0]) - 1);
}

// An entry's two codes and their buckets. It holds for as long as the table keeps its shape.
typedef struct {
    uint64_t codes[2];
    uint32_t buckets[2];
    uint64_t extra;
} CuckooProbe;

static inline CuckooProbe cuckoo_probe(const Cuckoo *table, CuckooEntry entry) {
    const uint64_t other = cuckoo_other_code(table, entry.code);
    return (CuckooProbe){{entry.code, other},
                         {cuckoo_bucket_of(table, entry.code), cuckoo_bucket_of(table, other)},
                         entry.extra};
}

// Takes the line from other cores' caches as well. For x86, compilers emit this only if told that
// every processor has it, though those that lack it just ignore it.
ALWAYS_INLINE void prefetch_to_write(const void *address) {
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

// GCC drops a call to a function that does nothing but prefetch, unless it has been inlined.
ALWAYS_INLINE void cuckoo_prefetch(const Cuckoo *table, const CuckooProbe *probe) {
    for (size_t i = 0; i < 2; i++) {
        __builtin_prefetch(cuckoo_line(table, probe->buckets[i]), 1);
        if (table->side_bytes > 0) {
            // A bucket's part of the side array often lies across two lines.
            const uint8_t *side = cuckoo_side(table, (CuckooSlot){probe->buckets[i], 0});
            __builtin_prefetch(side, 1);
            __builtin_prefetch(side + (size_t)table->slots * table->side_bytes - 1, 1);
        }
    }
}

// Prefetches what cuckoo_insert will most likely need if both of the probe's buckets are full.
void cuckoo_prefetch_moves(const Cuckoo *table, const CuckooProbe *probe);

ALWAYS_INLINE bool cuckoo_find(const Cuckoo *table, const CuckooProbe *probe, CuckooSlot *slot) {
    // One mask for both buckets, so that no branch depends on which of them holds it.
    uint32_t matches =
        cuckoo_match(cuckoo_line(table, probe->buckets[0]), (uint8_t)probe->codes[0]) |
        cuckoo_match(cuckoo_line(table, probe->buckets[1]), (uint8_t)probe->codes[1]) << 16;
    for (; matches != 0; matches &= matches - 1) {
        const uint32_t bit = (uint32_t)__builtin_ctz(matches);
        *slot = (CuckooSlot){probe->buckets[bit / 16], bit % 16};
        if (cuckoo_rest(table, cuckoo_line(table, slot->bucket), slot->index) ==
                (probe->codes[bit / 16] >> 8 & table->rest_mask) &&
            cuckoo_extra(table, *slot) == probe->extra) {
            return true;
        }
    }
    return false;
}

// ---- The usual insertion, which is inline too

ALWAYS_INLINE void cuckoo_write_side(const Cuckoo *table, CuckooSlot slot, CuckooEntry entry) {
    if (table->keeps_times) {
        store_u32(cuckoo_side(table, slot), entry.time);
    }
    if (table->extra_bits > 0) {
        uint8_t *extra = cuckoo_side(table, slot) + (table->keeps_times ? sizeof(uint32_t) : 0);
        const uint64_t mask = UINT64_MAX >> (64 - table->extra_bits);
        store_u64(extra, (load_u64(extra) & ~mask) | entry.extra);
    }
}

// Returns false if the bucket is full. Leaves `count` to the caller.
ALWAYS_INLINE bool cuckoo_append(const Cuckoo *table, uint32_t bucket, CuckooEntry entry) {
    uint8_t *line = cuckoo_line(table, bucket);
    const uint32_t index = line[0];
    if (index == table->slots) {
        return false;
    }
    const CuckooField field = cuckoo_field(table, index);
    const uint64_t rest = (entry.code >> 8 & table->rest_mask) << field.shift;
    // Reading a word that overlaps the previous slot's would wait for that store to finish.
    const uint64_t earlier = field.shift < 8 ? line[field.byte] : load_u64(line + field.byte);
    cuckoo_write_side(table, (CuckooSlot){bucket, index}, entry);
    store_u64(line + field.byte, (earlier & ((UINT64_C(1) << field.shift) - 1)) | rest);
    line[1 + index] = (uint8_t)entry.code;
    line[0] = (uint8_t)(index + 1);
    return true;
}

// Inserts an entry that is not there into the emptier of its buckets, unless both are full.
ALWAYS_INLINE bool cuckoo_place(Cuckoo *table, const CuckooProbe *probe, uint32_t time) {
    const size_t emptier =
        *cuckoo_line(table, probe->buckets[1]) < *cuckoo_line(table, probe->buckets[0]);
    const CuckooEntry entry = {probe->codes[emptier], probe->extra, time};
    const bool is_placed = cuckoo_append(table, probe->buckets[emptier], entry);
    table->count += is_placed;
    return is_placed;
}
