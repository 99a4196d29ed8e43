// Process-wide settings, and limits on the memory and files that gRPC takes.
#include "server/transport/runtime.h"

#include <errno.h>
#include <grpc/grpc.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/units.h"
#include "server/transport/pool.h"
#include "server/wire/batch_codec.h"
#include "server/wire/grpc_log.h"

#define MMAP_THRESHOLD_BYTES (5 * MIB)
_Static_assert(sizeof(BatchArrays) < MMAP_THRESHOLD_BYTES,
               "each call that waits for a filter would map and unmap its arrays");

enum {
    THREADS_FOR_EACH_HEAP = 8,
    TRIM_INTERVAL_SECONDS = 2,
    FILE_RESERVE_SHARE = 8, // One open file in this many is kept from connections.
};

// Global because accept4 takes no context.
static struct {
    _Atomic(Logger *) logger;
    atomic_bool refusing_connections;
    pthread_t trimmer;
    sem_t stopping;
} runtime;

// A new descriptor is the lowest that is free, so its number says how many are in use.
static bool has_room_for(int connection) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    const bool room = (rlim_t)connection < files.rlim_cur - files.rlim_cur / FILE_RESERVE_SHARE;
    if (!atomic_exchange(&runtime.refusing_connections, !room) && !room) {
        log_warning(runtime.logger, "refusing connections: the limit of %s open files is near",
                    format_count(files.rlim_cur).text);
    }
    return room;
}

// Stands in for the C library's function, which is the only hook that gRPC 1.51 leaves. gRPC has no
// limit on connections, so they could take the files that the journal needs, and after one failure
// to accept it stops listening for good.
__attribute__((visibility("default"))) int accept4(int fd, __SOCKADDR_ARG addr,
                                                   socklen_t *restrict addr_len, int flags) {
    for (;;) {
        const int connection = (int)syscall(SYS_accept4, fd, addr.__sockaddr__, addr_len, flags);
        if (connection < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
                errno = EAGAIN;
            }
            return connection;
        }
        if (has_room_for(connection)) {
            return connection;
        }
        close(connection);
    }
}

// Debian builds Abseil with its deadlock detector on, which makes each of gRPC's mutexes take a
// process-wide lock and search a graph. This is absl::SetMutexDeadlockDetectionMode in that build.
// Other builds lack the symbol, and have the detector off.
__attribute__((weak, visibility("default"))) extern void set_deadlock_detection(int mode) __asm__(
    "_ZN4absl7debian329SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE");
enum { DEADLOCKS_IGNORED };

// The usual soft limit is only 1,024.
static void raise_file_limit(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

// A huge message leaves its read buffers in malloc's free lists.
static void *trim_now_and_then(void *unused) {
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += TRIM_INTERVAL_SECONDS;
        if (sem_clockwait(&runtime.stopping, CLOCK_MONOTONIC, &until) == 0) {
            return unused;
        }
        malloc_trim(0);
    }
}

Status runtime_start(unsigned threads, Logger *logger, Error *error) {
    // gRPC frees its read buffers after each message. By default malloc would hand those pages back
    // to the kernel each time, only to fault them in again.
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    // Threads take turns at reading. With a heap each, every one would grow to hold all that gRPC
    // reads ahead of a fast stream, so a few share each. Small blocks still come from each thread's
    // own cache. jemalloc and mimalloc were no faster, and held more.
    mallopt(M_ARENA_MAX, (int)howmany(threads, THREADS_FOR_EACH_HEAP));
    sem_init(&runtime.stopping, 0, 0);
    TRY(thread_start(&runtime.trimmer, "trim", trim_now_and_then, NULL, error));
    raise_file_limit();
    runtime.logger = logger;
    forward_grpc_log(logger);
    if (set_deadlock_detection) {
        set_deadlock_detection(DEADLOCKS_IGNORED);
    }
    grpc_init();
    return STATUS_OK;
}

void runtime_stop(void) {
    grpc_shutdown_blocking();
    forward_grpc_log(NULL);
    runtime.logger = NULL;
    sem_post(&runtime.stopping);
    pthread_join(runtime.trimmer, NULL);
    sem_destroy(&runtime.stopping);
}
