// Changing, copying and checking a cuckoo table.
#include "engines/fingerprint/cuckoo.h"

#include "base/macros.h"
#include "base/random.h"

enum { SLOT_BITS_PER_LINE = 8 * (CACHE_LINE_BYTES - 1), LOAD_PERCENT = 95, MAX_EVICTIONS = 256 };

Cuckoo cuckoo_shape(const EngineSpec *spec, uint32_t depth, uint32_t bucket_count) {
    const uint32_t code_bits = 65 - depth;
    const uint32_t slot_bits = code_bits - (31 - (uint32_t)__builtin_clz(bucket_count));
    const uint32_t extra_bits = spec->fingerprint_bits - 64;
    const uint32_t slots = MIN(SLOT_BITS_PER_LINE / slot_bits, CUCKOO_MAX_SLOTS);
    return (Cuckoo){
        .limit = bucket_count * slots * LOAD_PERCENT / 100,
        .code_mask = (UINT64_C(1) << code_bits) - 1,
        .rest_mask = (UINT64_C(1) << (slot_bits - 8)) - 1,
        .bucket_count = bucket_count,
        .depth = (uint8_t)depth,
        .slots = (uint8_t)slots,
        .rest_bits = (uint8_t)(slot_bits - 8),
        .extra_bits = (uint8_t)extra_bits,
        .side_bytes = (uint8_t)(howmany(extra_bits, 8) + (spec->keep_times ? sizeof(uint32_t) : 0)),
        .keeps_times = spec->keep_times,
    };
}

// The last slot's extra bits are read as a whole word, so a word follows them.
size_t cuckoo_bytes(const Cuckoo *table) {
    return table->bucket_count * (CACHE_LINE_BYTES + (size_t)table->slots * table->side_bytes) +
           (table->extra_bits > 0 ? sizeof(uint64_t) : 0);
}

bool cuckoo_allocate(Cuckoo *table, Allocator *allocator) {
    table->memory = allocator_allocate(allocator, cuckoo_bytes(table));
    return table->memory != NULL;
}

void cuckoo_release(Cuckoo *table, Allocator *allocator) {
    allocator_release(allocator, table->memory, cuckoo_bytes(table));
    table->memory = NULL;
}

// ---- Slots

// The lowest code that is scaled to a bucket, or one just below it. The difference is far less than
// the room that a slot's bits leave beyond a bucket's codes, and is 0 if they leave none.
static inline uint64_t first_code(const Cuckoo *table, uint32_t bucket) {
    return (UINT64_C(1) << 63) / table->bucket_count * bucket >> (table->depth - 2);
}

// A bucket's codes are consecutive, and too few for two of them to end in the same bits.
ALWAYS_INLINE uint64_t read_code(const Cuckoo *table, CuckooSlot slot, uint64_t first) {
    const uint8_t *line = cuckoo_line(table, slot.bucket);
    const uint64_t ending = cuckoo_rest(table, line, slot.index) << 8 | line[1 + slot.index];
    return first + ((ending - first) & (table->rest_mask << 8 | 0xff));
}

ALWAYS_INLINE CuckooEntry read_slot(const Cuckoo *table, CuckooSlot slot, uint64_t first) {
    return (CuckooEntry){read_code(table, slot, first), cuckoo_extra(table, slot),
                         cuckoo_time(table, slot)};
}

static inline void write_slot(const Cuckoo *table, CuckooSlot slot, CuckooEntry entry) {
    uint8_t *line = cuckoo_line(table, slot.bucket);
    const CuckooField field = cuckoo_field(table, slot.index);
    const uint64_t mask = table->rest_mask << field.shift;
    const uint64_t rest = entry.code >> 8 << field.shift;
    store_u64(line + field.byte, (load_u64(line + field.byte) & ~mask) | (rest & mask));
    line[1 + slot.index] = (uint8_t)entry.code;
    cuckoo_write_side(table, slot, entry);
}

size_t cuckoo_read_bucket(const Cuckoo *table, uint32_t bucket,
                          CuckooEntry entries[CUCKOO_MAX_SLOTS]) {
    const uint64_t first = first_code(table, bucket);
    const uint32_t used = *cuckoo_line(table, bucket);
    for (uint32_t index = 0; index < used; index++) {
        entries[index] = read_slot(table, (CuckooSlot){bucket, index}, first);
    }
    return used;
}

void cuckoo_set_time(Cuckoo *table, CuckooSlot slot, uint32_t time) {
    if (table->keeps_times) {
        store_u32(cuckoo_side(table, slot), time);
    }
}

// ---- Inserting and removing

void cuckoo_prefetch_moves(const Cuckoo *table, const CuckooProbe *probe) {
    enum { LIKELY_TRIES = 4 }; // One of so many entries can nearly always move.
    const uint64_t first = first_code(table, probe->buckets[0]);
    for (uint32_t i = 0; i < LIKELY_TRIES; i++) {
        const uint64_t code = read_code(table, (CuckooSlot){probe->buckets[0], i}, first);
        __builtin_prefetch(
            cuckoo_line(table, cuckoo_bucket_of(table, cuckoo_other_code(table, code))));
    }
}

// Puts `entry` in its full bucket, in place of one whose other bucket has room.
static bool displace_one(const Cuckoo *table, CuckooEntry entry) {
    const uint32_t bucket = cuckoo_bucket_of(table, entry.code);
    const uint64_t first = first_code(table, bucket);
    for (uint32_t index = 0; index < table->slots; index++) {
        CuckooEntry moved = read_slot(table, (CuckooSlot){bucket, index}, first);
        moved.code = cuckoo_other_code(table, moved.code);
        if (cuckoo_append(table, cuckoo_bucket_of(table, moved.code), moved)) {
            write_slot(table, (CuckooSlot){bucket, index}, entry);
            return true;
        }
    }
    return false;
}

static CuckooEntry exchange(const Cuckoo *table, uint32_t index, CuckooEntry entry) {
    const CuckooSlot slot = {cuckoo_bucket_of(table, entry.code), index};
    const CuckooEntry evicted = read_slot(table, slot, first_code(table, slot.bucket));
    write_slot(table, slot, entry);
    return evicted;
}

// A random walk, seeded by the entry so that every replica takes the same one.
static bool insert_by_eviction(const Cuckoo *table, CuckooEntry entry) {
    Random random = {entry.code};
    uint8_t path[MAX_EVICTIONS];
    for (size_t step = 0; step < MAX_EVICTIONS; step++) {
        if (displace_one(table, entry)) {
            return true;
        }
        path[step] = (uint8_t)scale_to_range(random_next(&random), table->slots);
        entry = exchange(table, path[step], entry);
        entry.code = cuckoo_other_code(table, entry.code);
    }
    for (size_t step = MAX_EVICTIONS; step-- > 0;) {
        entry.code = cuckoo_other_code(table, entry.code);
        entry = exchange(table, path[step], entry);
    }
    return false;
}

bool cuckoo_insert(Cuckoo *table, CuckooEntry entry) {
    const CuckooProbe probe = cuckoo_probe(table, entry);
    if (cuckoo_place(table, &probe, entry.time)) {
        return true;
    }
    const bool is_placed = insert_by_eviction(table, entry);
    table->count += is_placed;
    return is_placed;
}

// The bucket's last entry takes its place, and leaves zeros behind.
void cuckoo_remove(Cuckoo *table, CuckooSlot slot) {
    uint8_t *used = cuckoo_line(table, slot.bucket);
    const CuckooSlot last = {slot.bucket, --*used};
    write_slot(table, slot, read_slot(table, last, 0));
    write_slot(table, last, (CuckooEntry){0});
    table->count--;
}

uint32_t cuckoo_remove_before(Cuckoo *table, uint32_t time) {
    uint32_t earliest = UINT32_MAX;
    for (uint32_t bucket = 0; bucket < table->bucket_count; bucket++) {
        for (uint32_t index = *cuckoo_line(table, bucket); index-- > 0;) {
            const CuckooSlot slot = {bucket, index};
            const uint32_t marked = cuckoo_time(table, slot);
            if (marked < time) {
                cuckoo_remove(table, slot);
            } else {
                earliest = MIN(earliest, marked);
            }
        }
    }
    return earliest;
}

// ---- Whole tables

// Tables are copied a chunk at a time, in loops that are short enough to keep all in registers.
// Shapes come by value, so that the compiler knows that no write to a bucket changes them.
enum { CHUNK_BUCKETS = 16 };

typedef struct {
    size_t count;
    CuckooEntry entries[CHUNK_BUCKETS * CUCKOO_MAX_SLOTS];
} Chunk;

// Reads unused slots too, and writes over them, since a loop up to each count would be
// mispredicted.
ALWAYS_INLINE void read_shaped(Cuckoo from, uint32_t start, Chunk *chunk) {
    size_t count = 0;
    const uint32_t end = MIN(start + CHUNK_BUCKETS, from.bucket_count);
    for (uint32_t bucket = start; bucket < end; bucket++) {
        __builtin_prefetch(cuckoo_line(&from, MIN(bucket + 2 * CHUNK_BUCKETS, from.bucket_count)));
        const uint64_t first = first_code(&from, bucket);
        for (uint32_t index = 0; index < from.slots; index++) {
            chunk->entries[count + index] = read_slot(&from, (CuckooSlot){bucket, index}, first);
        }
        count += MIN(*cuckoo_line(&from, bucket), from.slots);
    }
    chunk->count = count;
}

// Leaves in the chunk the entries whose bucket is full, and returns how many others there were.
ALWAYS_INLINE uint32_t append_shaped(Cuckoo to, Chunk *chunk) {
    const size_t count = chunk->count;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        if (!cuckoo_append(&to, cuckoo_bucket_of(&to, chunk->entries[i].code), chunk->entries[i])) {
            chunk->entries[left++] = chunk->entries[i];
        }
    }
    chunk->count = left;
    return (uint32_t)(count - left);
}

// Lets the compiler make a loop for each of the usual tables, which have no extra bits.
static inline Cuckoo known_to_be_narrow(Cuckoo table, bool keeps_times) {
    table.keeps_times = keeps_times;
    table.extra_bits = 0;
    table.side_bytes = keeps_times ? sizeof(uint32_t) : 0;
    return table;
}

__attribute__((noinline)) static void read_chunk(const Cuckoo *from, uint32_t start, Chunk *chunk) {
    if (from->extra_bits > 0) {
        read_shaped(*from, start, chunk);
    } else if (from->keeps_times) {
        read_shaped(known_to_be_narrow(*from, true), start, chunk);
    } else {
        read_shaped(known_to_be_narrow(*from, false), start, chunk);
    }
}

static bool write_chunk(Cuckoo *to, Chunk *chunk) {
    to->count += to->extra_bits > 0 ? append_shaped(*to, chunk)
                 : to->keeps_times  ? append_shaped(known_to_be_narrow(*to, true), chunk)
                                    : append_shaped(known_to_be_narrow(*to, false), chunk);
    for (size_t i = 0; i < chunk->count; i++) {
        // The codes of a table that splits are a bit longer.
        chunk->entries[i].code &= to->code_mask;
        if (!cuckoo_insert(to, chunk->entries[i])) {
            return false;
        }
    }
    return true;
}

// Moves to `upper` the entries that belong to the upper half of the table's hashes.
static void split_chunk(Cuckoo from, Chunk *lower, Chunk *upper) {
    const size_t count = lower->count;
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t is_upper = cuckoo_hash(&from, lower->entries[i]).high >> (63 - from.depth);
        upper->entries[moved] = lower->entries[i];
        lower->entries[i - moved] = lower->entries[i];
        moved += is_upper;
    }
    lower->count = count - moved;
    upper->count = moved;
}

bool cuckoo_copy_entries(const Cuckoo *from, Cuckoo *to) {
    const size_t table_count = to->depth > from->depth ? 2 : 1;
    for (uint32_t start = 0; start < from->bucket_count; start += CHUNK_BUCKETS) {
        Chunk chunks[2];
        read_chunk(from, start, &chunks[0]);
        if (table_count == 2) {
            split_chunk(*from, &chunks[0], &chunks[1]);
        }
        for (size_t i = 0; i < table_count; i++) {
            if (!write_chunk(&to[i], &chunks[i])) {
                return false;
            }
        }
    }
    return true;
}

static bool is_bucket_sound(const Cuckoo *table, uint32_t bucket, uint32_t latest) {
    CuckooEntry entries[CUCKOO_MAX_SLOTS];
    const size_t count = cuckoo_read_bucket(table, bucket, entries);
    for (size_t index = 0; index < count; index++) {
        CuckooEntry entry = entries[index];
        if (entry.code > table->code_mask || entry.time == 0 || entry.time > latest) {
            return false;
        }
        // Every copy is searched for from the same code, so a second one finds the first.
        entry.code = cuckoo_hash(table, entry).high << 1;
        const CuckooProbe probe = cuckoo_probe(table, entry);
        CuckooSlot found;
        if (!cuckoo_find(table, &probe, &found) || found.bucket != bucket || found.index != index) {
            return false;
        }
    }
    return true;
}

bool cuckoo_verify(Cuckoo *table, uint32_t latest) {
    table->count = 0;
    for (uint32_t bucket = 0; bucket < table->bucket_count; bucket++) {
        const uint8_t used = *cuckoo_line(table, bucket);
        if (used > table->slots) {
            return false;
        }
        table->count += used;
    }
    for (uint32_t bucket = 0; bucket < table->bucket_count; bucket++) {
        if (!is_bucket_sound(table, bucket, latest)) {
            return false;
        }
    }
    return true;
}
