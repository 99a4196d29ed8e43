// The allocator that the server runs on.
#include "base/allocator.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#define HUGE_PAGE_BYTES (2 * MIB)
// Smaller blocks come from the heap. A larger one would leave a hole there that little else fills.
#define MAPPED_MIN_BYTES (128 * KIB)
#define REGION_BYTES (64 * MIB)
#define MOST_LOOSE_BYTES (8 * MIB)

// Blocks are cut from a region one after another, so that they share huge pages, and each is
// unmapped by itself. Like the heap, there is one for the process.
static struct {
    pthread_mutex_t mutex;
    char *next;
    size_t left;
    size_t loose_bytes; // Given back lately, and not yet taken again.
} region = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map(size_t size) {
    char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
        return NULL;
    }
    madvise(mapped, size, MADV_HUGEPAGE);
    return mapped;
}

// Huge pages halve the cost of a random probe, and the kernel gives them only to aligned ranges.
static char *map_aligned(size_t size) {
    char *mapped = map(size + HUGE_PAGE_BYTES);
    if (!mapped) {
        return NULL;
    }
    const size_t lead = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    if (lead > 0) {
        munmap(mapped, lead);
    }
    munmap(mapped + lead + size, HUGE_PAGE_BYTES - lead);
    return mapped + lead;
}

// The kernel frees part of a huge page only once it has split it. Calling a part cold does that
// now, and not when memory runs short.
static void unmap(char *memory, size_t size) {
    if (size > 0) {
        madvise(memory, page_bytes(), MADV_COLD);
        madvise(memory + size - page_bytes(), page_bytes(), MADV_COLD);
        munmap(memory, size);
    }
}

// Needs the mutex.
static char *cut_from_region(size_t size) {
    if (size > region.left) {
        unmap(region.next, region.left);
        region.next = map_aligned(REGION_BYTES);
        region.left = region.next ? REGION_BYTES : 0;
    }
    if (!region.next) {
        return NULL;
    }
    region.next += size;
    region.left -= size;
    return region.next - size;
}

// A block that replaces another takes small pages, since that is what the other left behind. A
// growing filter would otherwise break up five times its size in huge pages, and wait for each.
static char *place_block(size_t size) {
    if (size > REGION_BYTES) {
        return map_aligned(size);
    }
    pthread_mutex_lock(&region.mutex);
    const bool is_replacement = size <= region.loose_bytes;
    region.loose_bytes -= is_replacement ? size : 0;
    char *block = is_replacement ? map(size) : cut_from_region(size);
    pthread_mutex_unlock(&region.mutex);
    return block;
}

static void release_block(char *block, size_t size) {
    unmap(block, size);
    pthread_mutex_lock(&region.mutex);
    region.loose_bytes = MIN(region.loose_bytes + size, MOST_LOOSE_BYTES);
    pthread_mutex_unlock(&region.mutex);
}

static void *allocate_block(size_t size) {
    char *block = place_block(size);
    // One huge page at a time, because other threads' mmap calls wait for each madvise.
    for (size_t offset = 0; block && offset < size; offset += HUGE_PAGE_BYTES) {
        madvise(block + offset, MIN(HUGE_PAGE_BYTES, size - offset), MADV_POPULATE_WRITE);
    }
    return block;
}

static void *system_allocate(Allocator *self, size_t size) {
    (void)self;
    if (size >= MAPPED_MIN_BYTES) {
        return size <= SIZE_MAX / 2 ? allocate_block(roundup(size, page_bytes())) : NULL;
    }
    void *memory = aligned_alloc(CACHE_LINE_BYTES, roundup(size, (size_t)CACHE_LINE_BYTES));
    return memory ? memset(memory, 0, size) : NULL;
}

static void system_release(Allocator *self, void *memory, size_t size) {
    (void)self;
    if (size >= MAPPED_MIN_BYTES) {
        release_block(memory, roundup(size, page_bytes()));
    } else {
        free(memory);
    }
}

Allocator system_allocator(void) {
    return (Allocator){system_allocate, system_release};
}
