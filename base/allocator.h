// Where the memory that grows with a crawl comes from: bit arrays, exact sets, reply caches.
// Small bookkeeping uses malloc.
#pragma once

#include <stddef.h>

enum { CACHE_LINE_BYTES = 64 };

// Implementations are thread-safe.
typedef struct Allocator Allocator;
struct Allocator {
    // Returns zeroed memory aligned to a cache line, or NULL. `size` is not 0.
    void *(*allocate)(Allocator *self, size_t size);
    // `size` is the one that was asked for.
    void (*release)(Allocator *self, void *memory, size_t size);
};

// Takes large blocks from the kernel, on huge pages where it allows them, and faults them in at
// once: memory that was granted is really there, and no later call pays for it. They go back to the
// kernel as soon as they are released.
Allocator system_allocator(void);

static inline void *allocator_allocate(Allocator *allocator, size_t size) {
    return allocator->allocate(allocator, size);
}

// Accepts NULL.
static inline void allocator_release(Allocator *allocator, void *memory, size_t size) {
    if (memory) {
        allocator->release(allocator, memory, size);
    }
}
