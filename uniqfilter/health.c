// Whether a backend can serve at all.
#include "uniqfilter/health.h"

// Needs the mutex.
static void notify(const Health *health) {
    if (health->observer) {
        health->observer(health->observer_context, !health->is_down);
    }
}

void health_report(Health *health, Logger *logger, const char *reason) {
    pthread_mutex_lock(&health->mutex);
    const bool has_changed = health->is_down != (reason != NULL);
    health->is_down = reason != NULL;
    if (reason) {
        error_format(&health->reason, "%s", reason);
    }
    if (has_changed) {
        notify(health);
    }
    pthread_mutex_unlock(&health->mutex);
    if (has_changed && reason) {
        log_error(logger, "health is NOT_SERVING: %s", reason);
    } else if (has_changed) {
        log_info(logger, "health is SERVING again");
    }
}

Status health_check(Health *health, Error *error) {
    // Every batch of a front end asks, so the usual answer takes no lock.
    if (!health->is_down) {
        return STATUS_OK;
    }
    pthread_mutex_lock(&health->mutex);
    const Status status = health->is_down
                              ? error_set(error, STATUS_UNAVAILABLE, "%s", health->reason.text)
                              : STATUS_OK;
    pthread_mutex_unlock(&health->mutex);
    return status;
}

void health_observe(Health *health, HealthObserver *observer, void *context) {
    pthread_mutex_lock(&health->mutex);
    health->observer = observer;
    health->observer_context = context;
    notify(health);
    pthread_mutex_unlock(&health->mutex);
}
