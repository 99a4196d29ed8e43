// A SeenSet's recent replies by request id, so that a lost reply cannot turn NEW into SEEN and a
// late request is not carried out twice. Thread-safe.
//
// A request that is not found may be new, or its reply may have been evicted. Its *position* tells
// which: a time that this cache gave out, and that every try of the request carries. A reply's time
// is never before its request's position. So if every evicted reply is older than the position,
// none of them was for this request. That holds whatever any clock says; a wrong clock only makes
// more positions stale.
//
// What is kept depends on the calls alone, so a replica that makes the same calls keeps the same.
#pragma once

#include "engines/seen_set/reply_log.h"

typedef struct ReplyCache ReplyCache;

typedef struct {
    Allocator *allocator; // Must outlive the cache.
    size_t key_bytes;
    size_t table_count; // See ReplyLog.
    // A request with no position is judged by its age instead, which is taken before it travels.
    // Its first try may have been this much earlier than it seems.
    int64_t age_allowance_ms;
} ReplyCacheConfig;

// Returns NULL when out of memory.
ReplyCache *reply_cache_create(const ReplyCacheConfig *config);
// Accepts NULL.
void reply_cache_destroy(ReplyCache *cache);

// Drops every reply.
void reply_cache_clear(ReplyCache *cache);

// The *horizon*, which is stored with the replies: a request that seems by its age to have been
// first sent before this may have lost its reply. It only ever rises.
int64_t reply_cache_horizon(ReplyCache *cache);
void reply_cache_raise_horizon(ReplyCache *cache, int64_t horizon_ms);

// Takes the place of `older`, so that the positions of all of its requests are stale.
void reply_cache_supersede(ReplyCache *cache, ReplyCache *older);

// A position that is not stale now.
int64_t reply_cache_position(ReplyCache *cache, int64_t now_ms);

// A request that is being answered. It lives on its caller's stack.
typedef struct ReplyClaim ReplyClaim;
struct ReplyClaim {
    Slice key;
    // So many of the key's last bytes name the settings that made its hashes, and not the batch.
    size_t revision_bytes;
    // Set by reply_cache_claim.
    int64_t evicted_ms; // The time of the newest reply that is gone.
    int64_t horizon_ms;
    int64_t newest_ms; // The time of the newest reply of all.
    ReplyClaim *next;
};

typedef enum {
    REPLY_CLAIMED,  // Not found: answer it, then call reply_cache_release.
    REPLY_FOUND,    // `verdicts` now holds the first reply.
    REPLY_CONFLICT, // The request id was used for another batch.
    REPLY_OUTDATED, // It was used for other hashes, which other settings made.
} ReplyLookup;

// If another thread has claimed that request id, waits for it first.
ReplyLookup reply_cache_claim(ReplyCache *cache, ReplyClaim *claim, Operation operation,
                              uint8_t *verdicts, size_t count);

// Keeps a copy of `reply`, unless that is NULL. Cannot fail: one that does not fit is evicted.
void reply_cache_release(ReplyCache *cache, ReplyClaim *claim, const CachedReply *reply);

// Keeps a reply that was read back from storage, in place of any with its request id.
void reply_cache_restore(ReplyCache *cache, const CachedReply *reply);

// For a request that was rolled back.
void reply_cache_remove(ReplyCache *cache, Slice key);

// Evicts the oldest replies: up to `most_count` of them, and only while they are older than
// `expiry_ms` or all together have more than `most_bytes`. Returns how many it evicted.
size_t reply_cache_evict(ReplyCache *cache, int64_t expiry_ms, uint64_t most_bytes,
                         size_t most_count);

typedef struct {
    uint64_t reply_bytes;  // What reply_cache_evict goes by.
    uint64_t memory_bytes; // With the index and unused room.
    uint64_t end;          // Stands for all replies so far.
    // Replies that were evicted before they expired, other than restored ones.
    uint64_t early_evictions;
} ReplyCacheStats;

ReplyCacheStats reply_cache_stats(ReplyCache *cache);

// As reply_log_encode_next, with `end` from the statistics. Read the horizon afterwards, so that it
// covers whatever was evicted meanwhile.
bool reply_cache_encode_next(ReplyCache *cache, ReplyCursor *cursor, uint64_t end, Buffer *out);
