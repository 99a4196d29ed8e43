// A log of replies under a mutex, with the requests in progress and the times that bound the log.
#include "engines/seen_set/reply_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct ReplyCache {
    int64_t age_allowance_ms;
    pthread_mutex_t mutex; // Guards the rest.
    pthread_cond_t released;
    ReplyClaim *claims;
    ReplyLog log;
    // These two only rise, so a position can be made from them without the mutex.
    _Atomic int64_t evicted_ms;
    _Atomic int64_t newest_ms; // Never below evicted_ms.
    uint64_t restored_end;     // The offset in the log after the last restored reply.
    uint64_t early_evictions;
};

ReplyCache *reply_cache_create(const ReplyCacheConfig *config) {
    ReplyCache *cache = malloc(sizeof *cache);
    if (cache) {
        *cache = (ReplyCache){
            .age_allowance_ms = config->age_allowance_ms,
            .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
            .released = PTHREAD_COND_INITIALIZER,
            .log = {config->allocator, config->key_bytes, .table_count = config->table_count},
            .evicted_ms = -LATEST_MS,
            .newest_ms = -LATEST_MS,
        };
    }
    return cache;
}

void reply_cache_destroy(ReplyCache *cache) {
    if (cache) {
        reply_cache_clear(cache);
        pthread_cond_destroy(&cache->released);
        pthread_mutex_destroy(&cache->mutex);
        free(cache);
    }
}

void reply_cache_clear(ReplyCache *cache) {
    pthread_mutex_lock(&cache->mutex);
    reply_log_clear(&cache->log);
    pthread_mutex_unlock(&cache->mutex);
}

// Needs the mutex.
static void note_eviction(ReplyCache *cache, int64_t time_ms) {
    cache->evicted_ms = MAX(cache->evicted_ms, time_ms);
    cache->newest_ms = MAX(cache->newest_ms, time_ms);
}

int64_t reply_cache_horizon(ReplyCache *cache) {
    pthread_mutex_lock(&cache->mutex);
    const int64_t horizon_ms = cache->evicted_ms + cache->age_allowance_ms;
    pthread_mutex_unlock(&cache->mutex);
    return horizon_ms;
}

void reply_cache_raise_horizon(ReplyCache *cache, int64_t horizon_ms) {
    pthread_mutex_lock(&cache->mutex);
    note_eviction(cache, MIN(MAX(horizon_ms, -LATEST_MS), LATEST_MS) - cache->age_allowance_ms);
    pthread_mutex_unlock(&cache->mutex);
}

void reply_cache_supersede(ReplyCache *cache, ReplyCache *older) {
    pthread_mutex_lock(&older->mutex);
    const int64_t horizon_ms = older->newest_ms + cache->age_allowance_ms;
    pthread_mutex_unlock(&older->mutex);
    reply_cache_raise_horizon(cache, horizon_ms);
}

int64_t reply_cache_position(ReplyCache *cache, int64_t now_ms) {
    return MAX(MAX(now_ms, cache->newest_ms), cache->evicted_ms + 1);
}

static bool is_claimed(const ReplyCache *cache, Slice key) {
    const ReplyClaim *claim = cache->claims;
    while (claim && memcmp(claim->key.data, key.data, MIN(key.size, REPLY_ID_MAX_BYTES)) != 0) {
        claim = claim->next;
    }
    return claim != NULL;
}

ReplyLookup reply_cache_claim(ReplyCache *cache, ReplyClaim *claim, Operation operation,
                              uint8_t *verdicts, size_t count) {
    pthread_mutex_lock(&cache->mutex);
    while (is_claimed(cache, claim->key)) {
        pthread_cond_wait(&cache->released, &cache->mutex);
    }
    CachedReply reply;
    const bool has_id = reply_log_find(&cache->log, claim->key, &reply);
    ReplyLookup lookup = REPLY_CLAIMED;
    const size_t named = claim->key.size - claim->revision_bytes;
    if (has_id && memcmp(reply.key.data, claim->key.data, named) != 0) {
        lookup = memcmp(reply.key.data + named, claim->key.data + named, claim->revision_bytes) == 0
                     ? REPLY_CONFLICT
                     : REPLY_OUTDATED;
    } else if (has_id && reply.packed.size == packed_size(count)) {
        verdicts_unpack(reply.packed.data, operation, verdicts, count);
        lookup = REPLY_FOUND;
    } else {
        claim->evicted_ms = cache->evicted_ms;
        claim->horizon_ms = cache->evicted_ms + cache->age_allowance_ms;
        claim->newest_ms = cache->newest_ms;
        claim->next = cache->claims;
        cache->claims = claim;
    }
    pthread_mutex_unlock(&cache->mutex);
    return lookup;
}

// Needs the mutex.
static bool keep(ReplyCache *cache, const CachedReply *reply) {
    cache->newest_ms = MAX(cache->newest_ms, reply->time_ms);
    const bool is_kept = reply_log_append(&cache->log, reply);
    if (!is_kept) {
        note_eviction(cache, reply->time_ms);
    }
    return is_kept;
}

void reply_cache_release(ReplyCache *cache, ReplyClaim *claim, const CachedReply *reply) {
    pthread_mutex_lock(&cache->mutex);
    cache->early_evictions += reply && !keep(cache, reply);
    ReplyClaim **link = &cache->claims;
    while (*link != claim) {
        link = &(*link)->next;
    }
    *link = claim->next;
    pthread_cond_broadcast(&cache->released);
    pthread_mutex_unlock(&cache->mutex);
}

void reply_cache_restore(ReplyCache *cache, const CachedReply *reply) {
    pthread_mutex_lock(&cache->mutex);
    // A journal can hold an id twice, if it was used again after it had expired.
    reply_log_remove(&cache->log, reply->key);
    keep(cache, reply);
    cache->restored_end = cache->log.end;
    pthread_mutex_unlock(&cache->mutex);
}

void reply_cache_remove(ReplyCache *cache, Slice key) {
    pthread_mutex_lock(&cache->mutex);
    reply_log_remove(&cache->log, key);
    pthread_mutex_unlock(&cache->mutex);
}

size_t reply_cache_evict(ReplyCache *cache, int64_t expiry_ms, uint64_t most_bytes,
                         size_t most_count) {
    ReplyLog *log = &cache->log;
    size_t count = 0;
    pthread_mutex_lock(&cache->mutex);
    for (; count < most_count && log->start < log->end; count++) {
        const int64_t time_ms = log->oldest_ms;
        const bool is_early = time_ms >= expiry_ms;
        if (is_early && log->end - log->start <= most_bytes) {
            break;
        }
        cache->early_evictions += is_early && log->start >= cache->restored_end;
        note_eviction(cache, time_ms);
        reply_log_drop_oldest(log);
    }
    pthread_mutex_unlock(&cache->mutex);
    return count;
}

ReplyCacheStats reply_cache_stats(ReplyCache *cache) {
    pthread_mutex_lock(&cache->mutex);
    const ReplyCacheStats stats = {.reply_bytes = cache->log.end - cache->log.start,
                                   .memory_bytes = cache->log.memory_bytes,
                                   .end = cache->log.end,
                                   .early_evictions = cache->early_evictions};
    pthread_mutex_unlock(&cache->mutex);
    return stats;
}

bool reply_cache_encode_next(ReplyCache *cache, ReplyCursor *cursor, uint64_t end, Buffer *out) {
    pthread_mutex_lock(&cache->mutex);
    const bool has_more = reply_log_encode_next(&cache->log, cursor, end, out);
    pthread_mutex_unlock(&cache->mutex);
    return has_more;
}
