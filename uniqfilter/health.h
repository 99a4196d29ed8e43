// Whether a backend can serve at all. The backend says so when it finds out, so that asking never
// waits for a filter, a disk or a node. Thread-safe.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/log.h"
#include "base/status.h"

// Runs under the Health's lock, so it must be quick and must not use the Health.
typedef void HealthObserver(void *context, bool can_serve);

// A zeroed one can serve.
typedef struct {
    pthread_mutex_t mutex;
    atomic_bool is_down;
    Error reason;
    HealthObserver *observer;
    void *observer_context;
} Health;

// `reason` says why the backend cannot serve and what to do, or is NULL if it can. Only a change
// between the two is logged. This refuses no call: that is for the backend to do.
void health_report(Health *health, Logger *logger, const char *reason);

// UNAVAILABLE, with the reason, while the backend cannot serve.
Status health_check(Health *health, Error *error);

// Tells `observer` now, and after each change, until it is replaced. Accepts NULL.
void health_observe(Health *health, HealthObserver *observer, void *context);
