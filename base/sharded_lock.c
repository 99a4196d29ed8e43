// A mutex for each processor, up to LOCK_SHARDS of them.
#include "base/sharded_lock.h"

#include <sched.h>

void sharded_lock_init(ShardedLock *lock) {
    for (size_t i = 0; i < LOCK_SHARDS; i++) {
        pthread_mutex_init(&lock->shards[i].mutex, NULL);
    }
}

void sharded_lock_destroy(ShardedLock *lock) {
    for (size_t i = 0; i < LOCK_SHARDS; i++) {
        pthread_mutex_destroy(&lock->shards[i].mutex);
    }
}

pthread_mutex_t *sharded_lock_read(ShardedLock *lock) {
    pthread_mutex_t *mutex = &lock->shards[(unsigned)sched_getcpu() % LOCK_SHARDS].mutex;
    pthread_mutex_lock(mutex);
    return mutex;
}

void sharded_lock_write(ShardedLock *lock) {
    for (size_t i = 0; i < LOCK_SHARDS; i++) {
        pthread_mutex_lock(&lock->shards[i].mutex);
    }
}

void sharded_unlock_write(ShardedLock *lock) {
    for (size_t i = 0; i < LOCK_SHARDS; i++) {
        pthread_mutex_unlock(&lock->shards[i].mutex);
    }
}
