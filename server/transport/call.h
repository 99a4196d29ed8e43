// A server's calls, each driven from its arrival to its status. Thread-safe.
#pragma once

#include "server/transport/admission.h"
#include "server/transport/request.h"

typedef struct Call Call;

// Some of the calls. A server has several of these, so that no mutex is shared by all calls.
typedef struct {
    Transport *transport;
    size_t unread_limit; // In bytes.
    Error too_much_unread;
    pthread_mutex_t mutex; // Guards the rest, and the parts of each call that say so.
    LIST_HEAD(, Call) open;
    // Calls whose replies their clients have not yet taken, longest waiting first.
    TAILQ_HEAD(, Call) unread;
    size_t unread_bytes;
} Calls;

// One thread's working memory, which it lends to each call that it answers.
typedef struct {
    RequestReader reader;
    Workspace *workspace;
} WorkerScratch;

// Returns false when out of memory. worker_scratch_free is needed either way.
bool worker_scratch_init(WorkerScratch *scratch);
void worker_scratch_free(WorkerScratch *scratch);

void calls_init(Calls *calls, Transport *transport, size_t unread_limit);

// No call may be open.
void calls_free(Calls *calls);

// Takes over `incoming->call`.
void calls_begin(Calls *calls, const IncomingCall *incoming);

// Takes an event of the completion queue that belongs to a call.
void call_resume(void *tag, bool succeeded, WorkerScratch *scratch);

// Wakes the calls that wait for a change of state. On stopping, ends those that wait for a request.
void calls_announce_state(Calls *calls);

// Cancels every call. Their events must still be taken.
void calls_cancel(Calls *calls);

bool calls_are_over(Calls *calls);
