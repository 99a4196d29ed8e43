// The event loop.
#include "server/transport/workers.h"

#include <grpc/support/time.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "server/transport/call.h"
#include "server/transport/limits.h"
#include "server/transport/parking.h"

static const ParkingTimes PARKING_TIMES = {.poll_ns = 4 * GPR_NS_PER_MS,
                                           .linger_ns = 20 * GPR_NS_PER_MS};

typedef struct {
    Workers *workers;
    WorkerScratch scratch;
    pthread_t thread;
} Worker;

// Where gRPC puts a call that arrives, and the open calls that arrived there. gRPC fills a server's
// slots in turn, and any thread may serve any slot's calls.
typedef struct {
    IncomingCall incoming;
    Calls calls;
} CallSlot;

struct Workers {
    Transport *transport;
    grpc_completion_queue *queue;
    Parking *parking;
    // As many as there are threads, so that all can begin a call at once.
    CallSlot *slots;
    atomic_uint accepting; // Incoming calls that gRPC has been asked for, or that are being begun.
    sem_t finished;
    unsigned count;
    unsigned started;
    Worker each[];
};

static grpc_event next_event(grpc_completion_queue *queue) {
    return grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
}

void queue_destroy(grpc_completion_queue *queue) {
    grpc_completion_queue_shutdown(queue);
    while (next_event(queue).type != GRPC_QUEUE_SHUTDOWN) {
    }
    grpc_completion_queue_destroy(queue);
}

static void accept_next(Workers *workers, CallSlot *slot) {
    IncomingCall *incoming = &slot->incoming;
    grpc_call_details_init(&incoming->details);
    incoming->headers.count = 0;
    workers->accepting++;
    if (grpc_server_request_call(workers->transport->grpc, &incoming->call, &incoming->details,
                                 &incoming->headers, workers->queue, workers->queue,
                                 slot) != GRPC_CALL_OK) {
        workers->accepting--;
    }
}

// Accepting fails only when the gRPC server shuts down, and by then calls have had their time.
static void on_incoming_call(Workers *workers, CallSlot *slot, bool succeeded) {
    (void)atomic_load(&workers->accepting); // Orders this after accept_next, on whichever thread.
    if (succeeded) {
        calls_begin(&slot->calls, &slot->incoming);
        grpc_call_details_destroy(&slot->incoming.details);
        accept_next(workers, slot);
    } else {
        calls_cancel(&slot->calls);
    }
    workers->accepting--;
}

static bool is_incoming_call(const Workers *workers, const void *tag) {
    return (uintptr_t)tag - (uintptr_t)workers->slots < workers->count * sizeof(CallSlot);
}

static bool has_finished(Workers *workers) {
    bool is_over = workers->accepting == 0;
    for (unsigned i = 0; i < workers->count && is_over; i++) {
        is_over = calls_are_over(&workers->slots[i].calls);
    }
    return is_over;
}

static void *run(void *context) {
    Worker *worker = context;
    Workers *workers = worker->workers;
    for (grpc_event event; (event = next_event(workers->queue)).type != GRPC_QUEUE_SHUTDOWN;) {
        const bool is_new = is_incoming_call(workers, event.tag);
        const Dispatch dispatch = parking_begin(workers->parking, is_new ? NULL : event.tag);
        if (is_new) {
            on_incoming_call(workers, event.tag, event.success);
        } else {
            call_resume(event.tag, event.success, &worker->scratch);
        }
        if (has_finished(workers)) {
            sem_post(&workers->finished);
        }
        parking_end(workers->parking, dispatch);
    }
    return NULL;
}

static void free_workers(Workers *workers) {
    for (unsigned i = 0; i < workers->count; i++) {
        worker_scratch_free(&workers->each[i].scratch);
        if (workers->slots) {
            grpc_metadata_array_destroy(&workers->slots[i].incoming.headers);
            calls_free(&workers->slots[i].calls);
        }
    }
    free(workers->slots);
    parking_destroy(workers->parking);
    sem_destroy(&workers->finished);
    free(workers);
}

Workers *workers_create(Transport *transport, unsigned count) {
    Workers *workers = calloc(1, sizeof *workers + count * sizeof(Worker));
    if (!workers) {
        return NULL;
    }
    workers->transport = transport;
    sem_init(&workers->finished, 0, 0);
    workers->count = count;
    workers->parking = parking_create(count, PARKING_TIMES);
    workers->slots = calloc(count, sizeof(CallSlot));
    for (unsigned i = 0; i < count && workers->slots; i++) {
        calls_init(&workers->slots[i].calls, transport, UNREAD_LIMIT_BYTES);
    }
    bool has_memory = workers->parking && workers->slots;
    for (unsigned i = 0; i < count && has_memory; i++) {
        workers->each[i].workers = workers;
        has_memory = worker_scratch_init(&workers->each[i].scratch);
    }
    if (!has_memory) {
        free_workers(workers);
        return NULL;
    }
    workers->queue = grpc_completion_queue_create_for_next(NULL);
    grpc_server_register_completion_queue(transport->grpc, workers->queue, NULL);
    return workers;
}

Status workers_start(Workers *workers, Error *error) {
    for (; workers->started < workers->count; workers->started++) {
        Worker *worker = &workers->each[workers->started];
        TRY(thread_start(&worker->thread, "batches", run, worker, error));
        accept_next(workers, &workers->slots[workers->started]);
    }
    return STATUS_OK;
}

void workers_announce_state(Workers *workers) {
    for (unsigned i = 0; i < workers->count; i++) {
        calls_announce_state(&workers->slots[i].calls);
    }
}

void workers_finish(Workers *workers) {
    parking_disable(workers->parking);
    while (workers->started > 0 && sem_wait(&workers->finished) != 0) {
    }
}

void workers_destroy(Workers *workers) {
    grpc_completion_queue_shutdown(workers->queue);
    for (unsigned i = 0; i < workers->started; i++) {
        pthread_join(workers->each[i].thread, NULL);
    }
    queue_destroy(workers->queue);
    free_workers(workers);
}
