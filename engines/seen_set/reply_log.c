// Entries lie end to end in a list of segments, and each is in the chain of one bucket.
#include "engines/seen_set/reply_log.h"

#include "engines/hash.h"

// A filter can have 100,000 partitions, each with a log, so a segment is sized to its log.
enum { SMALLEST_SEGMENT = 256, LARGEST_SEGMENT = 64 * 1024, SEGMENTS_PER_LOG = 8 };
enum { FEWEST_BUCKETS = 8, LONGEST_MEAN_CHAIN = 2 };

// Packed, because most replies on a cluster are a few bytes long.
typedef struct __attribute__((packed)) Entry {
    struct Entry *next; // In its bucket; or itself, once it has been removed.
    char stored[];
} Entry;

struct ReplySegment {
    ReplySegment *newer;
    uint64_t start; // The offset of its first entry.
    size_t used;
    size_t capacity;
    char entries[];
};

// Nearly every lookup is of a new request, and the entries of a chain are far apart and cold. The
// summary rules most such keys out without reading an entry.
typedef struct __attribute__((packed)) {
    Entry *first;
    uint16_t summary; // The bits of all of its keys.
} Bucket;

struct ReplyTable {
    Bucket *buckets;
    size_t bucket_count;
    size_t entry_count;
};

static void *take_memory(ReplyLog *log, size_t size) {
    void *memory = allocator_allocate(log->allocator, size);
    log->memory_bytes += memory ? size : 0;
    return memory;
}

static void release_memory(ReplyLog *log, void *memory, size_t size) {
    allocator_release(log->allocator, memory, size);
    log->memory_bytes -= size;
}

static CachedReply reply_in(const ReplyLog *log, const Entry *entry) {
    Decoder in = {.rest = {entry->stored, SIZE_MAX}};
    return cached_reply_decode(&in, log->key_bytes);
}

size_t reply_log_entry_bytes(const CachedReply *reply) {
    return sizeof(Entry) + reply->key.size + REPLY_FIXED_BYTES + reply->packed.size;
}

// A key is a hash already. Its top bits choose the table, and the rest the bucket.
static ReplyTable *table_of(const ReplyLog *log, const char *key) {
    return &log->tables[scale_to_range(load_u64(key), log->table_count)];
}

static Bucket *bucket_of(const ReplyLog *log, const ReplyTable *table, const char *key) {
    return &table->buckets[scale_to_range(load_u64(key) * log->table_count, table->bucket_count)];
}

// From bits that choose neither the table nor the bucket. A tag's lowest bit is always set.
static uint16_t summary_bit(const char *key) {
    return (uint16_t)(1U << (load_u64(key) >> 1) % 16);
}

static void link_entry(const ReplyLog *log, ReplyTable *table, Entry *entry) {
    Bucket *bucket = bucket_of(log, table, entry->stored);
    entry->next = bucket->first;
    bucket->first = entry;
    bucket->summary |= summary_bit(entry->stored);
    table->entry_count++;
}

static void free_buckets(ReplyLog *log, ReplyTable *table) {
    release_memory(log, table->buckets, table->bucket_count * sizeof(Bucket));
    *table = (ReplyTable){0};
}

static void unlink_entry(ReplyLog *log, Entry *entry) {
    ReplyTable *table = table_of(log, entry->stored);
    Bucket *bucket = bucket_of(log, table, entry->stored);
    bucket->first = bucket->first == entry ? entry->next : bucket->first;
    bucket->summary = 0;
    for (Entry *other = bucket->first; other; other = other->next) {
        other->next = other->next == entry ? entry->next : other->next;
        bucket->summary |= summary_bit(other->stored);
    }
    entry->next = entry;
    if (--table->entry_count == 0) {
        free_buckets(log, table);
    }
}

// Without the memory to grow, the chains just get longer.
static void grow_table(ReplyLog *log, ReplyTable *table) {
    ReplyTable larger = {.bucket_count = MAX(2 * table->bucket_count, FEWEST_BUCKETS)};
    larger.buckets = take_memory(log, larger.bucket_count * sizeof(Bucket));
    if (!larger.buckets) {
        return;
    }
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (Entry *entry = table->buckets[i].first, *next; entry; entry = next) {
            next = entry->next;
            link_entry(log, &larger, entry);
        }
    }
    free_buckets(log, table);
    *table = larger;
}

static bool add_segment(ReplyLog *log, size_t entry_size) {
    const size_t usual = MIN((log->end - log->start) / SEGMENTS_PER_LOG, LARGEST_SEGMENT);
    const size_t capacity = MAX(MAX(usual, SMALLEST_SEGMENT), entry_size);
    ReplySegment *segment = take_memory(log, sizeof *segment + capacity);
    if (segment) {
        *segment = (ReplySegment){.start = log->end, .capacity = capacity};
        *(log->newest ? &log->newest->newer : &log->oldest) = segment;
        log->newest = segment;
    }
    return segment != NULL;
}

static void free_index_if_empty(ReplyLog *log) {
    if (!log->oldest && log->tables) {
        for (size_t i = 0; i < log->table_count; i++) {
            free_buckets(log, &log->tables[i]);
        }
        release_memory(log, log->tables, log->table_count * sizeof(ReplyTable));
        log->tables = NULL;
    }
}

bool reply_log_append(ReplyLog *log, const CachedReply *reply) {
    if (!log->tables) {
        log->tables = take_memory(log, log->table_count * sizeof(ReplyTable));
    }
    if (!log->tables) {
        return false;
    }
    ReplyTable *table = table_of(log, reply->key.data);
    if (table->entry_count >= LONGEST_MEAN_CHAIN * table->bucket_count) {
        grow_table(log, table);
    }
    const size_t size = reply_log_entry_bytes(reply);
    const bool fits = log->newest && log->newest->used + size <= log->newest->capacity;
    if (table->bucket_count == 0 || !(fits || add_segment(log, size))) {
        free_index_if_empty(log);
        return false;
    }
    Entry *entry = (Entry *)(log->newest->entries + log->newest->used);
    char *fixed = mempcpy(entry->stored, reply->key.data, reply->key.size);
    store_u64(fixed, (uint64_t)reply->time_ms);
    store_u32(fixed + 8, (uint32_t)reply->packed.size);
    if (reply->packed.size > 0) {
        memcpy(fixed + REPLY_FIXED_BYTES, reply->packed.data, reply->packed.size);
    }
    link_entry(log, table, entry);
    log->oldest_ms = log->start == log->end ? reply->time_ms : log->oldest_ms;
    log->newest->used += size;
    log->end += size;
    return true;
}

static Entry *find_entry(const ReplyLog *log, Slice key) {
    const ReplyTable *table = log->tables ? table_of(log, key.data) : NULL;
    const Bucket *bucket = table && table->buckets ? bucket_of(log, table, key.data) : NULL;
    Entry *entry = bucket && bucket->summary & summary_bit(key.data) ? bucket->first : NULL;
    while (entry && memcmp(entry->stored, key.data, MIN(key.size, REPLY_ID_MAX_BYTES)) != 0) {
        entry = entry->next;
    }
    return entry;
}

bool reply_log_find(const ReplyLog *log, Slice key, CachedReply *reply) {
    // An append usually follows.
    __builtin_prefetch(log->newest);
    const Entry *entry = find_entry(log, key);
    if (entry) {
        *reply = reply_in(log, entry);
    }
    return entry != NULL;
}

void reply_log_remove(ReplyLog *log, Slice key) {
    Entry *entry = find_entry(log, key);
    if (entry) {
        unlink_entry(log, entry);
    }
}

static Entry *entry_at(const ReplySegment *segment, uint64_t offset) {
    return (Entry *)(segment->entries + (offset - segment->start));
}

static void drop_oldest_segment(ReplyLog *log) {
    ReplySegment *segment = log->oldest;
    log->oldest = segment->newer;
    log->newest = log->oldest ? log->newest : NULL;
    release_memory(log, segment, sizeof *segment + segment->capacity);
    free_index_if_empty(log);
}

void reply_log_drop_oldest(ReplyLog *log) {
    ReplySegment *segment = log->oldest;
    Entry *entry = entry_at(segment, log->start);
    const CachedReply reply = reply_in(log, entry);
    log->start += reply_log_entry_bytes(&reply);
    if (entry->next != entry) {
        unlink_entry(log, entry);
    }
    if (log->start == segment->start + segment->used) {
        drop_oldest_segment(log);
    }
    if (log->oldest) {
        log->oldest_ms = reply_in(log, entry_at(log->oldest, log->start)).time_ms;
    }
}

void reply_log_clear(ReplyLog *log) {
    while (log->oldest) {
        drop_oldest_segment(log);
    }
    log->start = log->end;
}

bool reply_log_encode_next(const ReplyLog *log, ReplyCursor *cursor, uint64_t end, Buffer *out) {
    const bool is_in_log = cursor->segment_end > log->start;
    const ReplySegment *segment = is_in_log ? cursor->segment->newer : log->oldest;
    if (!segment || cursor->segment_end >= end) {
        return false;
    }
    *cursor = (ReplyCursor){segment, segment->start + segment->used};
    for (uint64_t at = MAX(segment->start, log->start); at < MIN(cursor->segment_end, end);) {
        const Entry *entry = entry_at(segment, at);
        const CachedReply reply = reply_in(log, entry);
        if (entry->next != entry) {
            cached_reply_encode(&reply, out);
        }
        at += reply_log_entry_bytes(&reply);
    }
    return true;
}
