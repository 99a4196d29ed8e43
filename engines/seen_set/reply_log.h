// The reply cache's container: replies in order of arrival, with an index by request id. Not
// thread-safe.
#pragma once

#include "base/allocator.h"
#include "engines/seen_set/cached_reply.h"

typedef struct ReplySegment ReplySegment;
typedef struct ReplyTable ReplyTable;

// With only the first three fields set, it is empty and holds no memory.
typedef struct {
    Allocator *allocator;
    size_t key_bytes; // At least 8.
    // The index has this many tables, so that growing one never stalls callers for long.
    size_t table_count;

    ReplyTable *tables;
    ReplySegment *oldest;
    ReplySegment *newest;
    // Offsets count all bytes that were ever appended. The entries lie between these two.
    uint64_t start;
    uint64_t end;
    size_t memory_bytes;
    // The oldest entry's time, if there is one. Each request asks, and the entry itself is cold.
    int64_t oldest_ms;
} ReplyLog;

// How far a reply moves `end`.
size_t reply_log_entry_bytes(const CachedReply *reply);

// Keeps a copy. Returns false when out of memory.
bool reply_log_append(ReplyLog *log, const CachedReply *reply);

// The slices of a reply that these give are valid until it is dropped.

// Finds the reply whose key has the same request id.
bool reply_log_find(const ReplyLog *log, Slice key, CachedReply *reply);
// It can no longer be found or encoded, and leaves in its turn.
void reply_log_remove(ReplyLog *log, Slice key);

// The log must not be empty.
void reply_log_drop_oldest(ReplyLog *log);

// Drops every entry, and gives all memory back.
void reply_log_clear(ReplyLog *log);

// A place in the log that stays usable when entries are dropped. Zeroed, it is at the start.
typedef struct {
    const ReplySegment *segment; // The last that was encoded; valid only while it is in the log.
    uint64_t segment_end;
} ReplyCursor;

// Appends the stored form of some more replies from before the offset `end`, at most 64 KiB of
// them unless one is larger. Returns false when none is left.
bool reply_log_encode_next(const ReplyLog *log, ReplyCursor *cursor, uint64_t end, Buffer *out);
