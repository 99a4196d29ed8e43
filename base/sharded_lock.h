// A read-write lock for what every batch reads for a moment and only admin calls change. A reader
// locks the mutex of the processor that it runs on, so readers share no cache line. A writer locks
// them all.
#pragma once

#include <pthread.h>

#include "base/allocator.h"

enum { LOCK_SHARDS = 32 };

typedef struct {
    struct {
        pthread_mutex_t mutex;
        char padding[CACHE_LINE_BYTES];
    } shards[LOCK_SHARDS];
} ShardedLock;

void sharded_lock_init(ShardedLock *lock);
void sharded_lock_destroy(ShardedLock *lock);

// Returns the mutex that it locked, for the caller to unlock.
pthread_mutex_t *sharded_lock_read(ShardedLock *lock);

void sharded_lock_write(ShardedLock *lock);
void sharded_unlock_write(ShardedLock *lock);
